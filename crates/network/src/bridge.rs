//! Joining one sandbox to the gateway, from its first command that could use the network.

use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use uncut_sandbox::Spawner;

use crate::gateway::Gateway;
use crate::ports::Ports;
use crate::question::Lease;

const UPDATE_INTERVAL: Duration = Duration::from_millis(250);
/// How long a command's background child has to start listening.
const WATCH_AFTER_END: Duration = Duration::from_secs(30);

/// Dropping it closes every connection.
pub struct Bridge {
    spawner: Arc<Spawner>,
    gateway: Arc<Gateway>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    ports: Option<Ports>,
    commands: Vec<Weak<()>>,
    is_watched: bool,
}

impl Bridge {
    pub fn new(spawner: Arc<Spawner>, gateway: Arc<Gateway>) -> Self {
        Self { spawner, gateway, state: Arc::default() }
    }

    /// Comes before the command that `lease` stands for. If it fails, the user is told and the command has no network.
    pub async fn open_for(&self, lease: &Lease) {
        let mut state = self.state.lock().await;
        if let Err(error) = self.open(&mut state).await {
            self.gateway.warn_once(format!("the sandbox's network is not complete: {error}"));
        }
        state.commands.push(Arc::downgrade(&lease.0));
        if state.ports.is_some() && !std::mem::replace(&mut state.is_watched, true) {
            tokio::spawn(watch(Arc::downgrade(&self.state)));
        }
    }

    pub async fn close(&self) {
        self.state.lock().await.ports = None;
    }

    async fn open(&self, state: &mut State) -> io::Result<()> {
        state.commands.retain(|command| command.strong_count() > 0);
        let Some(loopback) = self.spawner.loopback()? else { return Ok(()) };
        let ports = match state.ports.take().filter(|ports| Arc::ptr_eq(&ports.loopback, &loopback)) {
            Some(ports) => ports,
            None => Ports::open(loopback, self.gateway.clone()).await?,
        };
        state.ports.insert(ports).update().await
    }
}

/// Follows the ports for as long as anything may be running.
async fn watch(state: Weak<Mutex<State>>) {
    let mut last_busy = Instant::now();
    loop {
        tokio::time::sleep(UPDATE_INTERVAL).await;
        let Some(state) = state.upgrade() else { return };
        let State { ports, commands, is_watched } = &mut *state.lock().await;
        let mut works = false;
        if let Some(ports) = ports {
            works = ports.update().await.is_ok();
            if ports.has_servers() || commands.iter().any(|command| command.strong_count() > 0) {
                last_busy = Instant::now();
            }
        }
        if !works || last_busy.elapsed() > WATCH_AFTER_END {
            *is_watched = false;
            return;
        }
    }
}
