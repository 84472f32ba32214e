//! What confinement adds to a command: `cargo bench -p uncut-sandbox`.

#![allow(clippy::print_stdout, clippy::unwrap_used)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use uncut_sandbox::{Host, Launch, Policy, Spawner};

const RUNS: usize = 1000;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let folders = |kind: &str| {
        let paths: Vec<_> = (0..20).map(|number| root.join(format!("{kind}{number}"))).collect();
        for path in &paths {
            std::fs::create_dir(path).unwrap();
        }
        paths
    };
    let (protected, hidden) = (folders("protected"), folders("hidden"));
    let policy = Policy { confined: true, writable: vec![root.clone()], protected, hidden, ..Policy::default() };
    let argv = ["/bin/sh", "-c", "true"].map(Into::into).into();
    let launch = Launch { argv, cwd: root, env: Vec::new(), terminal: false };

    let start = Instant::now();
    println!("{}, found in {:.2?}", Host::detect(), start.elapsed());
    for (name, policy) in [("unconfined", Policy::unconfined()), ("confined", policy)] {
        let spawner = Spawner::new(Arc::new(policy));
        let mut times: Vec<Duration> = Vec::new();
        for _ in 0..RUNS {
            let start = Instant::now();
            assert_eq!(spawner.spawn(&launch).await.unwrap().wait().await, Some(0));
            assert!(spawner.take_warnings().is_empty());
            times.push(start.elapsed());
        }
        let first = times[0];
        times.sort();
        println!("{name}: first {first:.2?}, median {:.2?}", times[RUNS / 2]);
        spawner.shut_down().await;
    }
}
