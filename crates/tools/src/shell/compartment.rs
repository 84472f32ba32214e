//! One sandbox that commands run in, with its way out.

use std::path::PathBuf;
use std::sync::Arc;

use uncut_network::{Bridge, Gateway};
use uncut_sandbox::{Policy, Spawner};

pub struct Compartment {
    pub policy: Arc<Policy>,
    pub spawner: Arc<Spawner>,
    pub bridge: Option<Bridge>,
}

impl Compartment {
    /// Starts nothing yet.
    pub fn new(policy: Arc<Policy>, gateway: Option<Arc<Gateway>>, end_mark: Option<PathBuf>) -> Arc<Self> {
        let spawner = Arc::new(Spawner::new(policy.clone()).with_end_mark(end_mark));
        Arc::new(Self { policy, bridge: gateway.map(|gateway| Bridge::new(spawner.clone(), gateway)), spawner })
    }

    pub async fn shut_down(&self) {
        if let Some(bridge) = &self.bridge {
            bridge.close().await;
        }
        self.spawner.shut_down().await;
    }
}
