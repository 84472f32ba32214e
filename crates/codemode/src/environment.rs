//! What the cells of a run share, and the limits on each.

use std::sync::Arc;
use std::time::Duration;

use uncut_protocol::{Dispatch, LoadImage, ScriptTool};

/// What every cell of a run shares.
pub struct Environment {
    pub dispatch: Arc<dyn Dispatch>,
    pub described: Vec<ScriptTool>,
    pub load_image: LoadImage,
    pub limits: Limits,
}

pub struct Limits {
    /// Time spent running the script itself. Waiting for a call or a timer does not count.
    pub busy_time: Duration,
    pub memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { busy_time: Duration::from_secs(60), memory_bytes: 512 << 20 }
    }
}
