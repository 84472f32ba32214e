//! Lets a call that only waits know that a message for the model has come, from the user or from another agent.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use uncut_protocol::Extension;

use crate::Handle;

/// Lasts from one request to the next. The default never fires.
#[derive(Default)]
pub(crate) struct MessageWatch {
    arrived: CancellationToken,
    /// Dropping it stops the task.
    task: JoinSet<()>,
}

impl MessageWatch {
    pub fn start(handle: Handle, extensions: Vec<Arc<dyn Extension>>) -> Self {
        let mut watch = Self::default();
        let arrived = watch.token();
        watch.task.spawn(async move {
            let mut others: FuturesUnordered<_> = extensions.iter().map(|each| each.message_arrives()).collect();
            tokio::select! {
                () = handle.input_arrives() => {}
                Some(()) = others.next() => {}
            }
            arrived.cancel();
        });
        watch
    }

    pub fn token(&self) -> CancellationToken {
        self.arrived.clone()
    }
}
