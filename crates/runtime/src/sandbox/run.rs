//! Running a program of uncut's own choice in a sandbox.

use std::sync::Arc;
use std::time::Duration;

use uncut_sandbox::{Launch, Policy, Spawner};

const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// Returns whether it succeeded in time, and what it printed.
pub async fn confined(policy: Arc<Policy>, launch: &Launch, limit: Duration) -> (bool, String) {
    let (spawner, mut output) = (Spawner::new(policy), Vec::new());
    let run = async {
        let child = spawner.spawn(launch).await.map_err(|error| output.extend(error.to_string().bytes())).ok()?;
        let mut buffer = [0; 4096];
        while let Ok(len @ 1..) = child.read(&mut buffer).await {
            if output.len() < MAX_OUTPUT_BYTES {
                output.extend(&buffer[..len]);
            }
        }
        child.wait().await
    };
    let code = tokio::time::timeout(limit, run).await;
    spawner.shut_down().await;
    (code == Ok(Some(0)), uncut_text::decode(&output).into_owned())
}
