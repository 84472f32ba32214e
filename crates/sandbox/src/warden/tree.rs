//! Finds and kills the processes beneath this one.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions};

use super::platform::{self, Process};
use super::signals::Signals;

/// How long to keep trying on a process that may not be killed, such as one under `sudo`.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SEARCHES: usize = 16;

/// Kills and reaps every descendant. Orphans come to this process, so none is left when it has no child.
pub(super) fn kill_all(signals: &Signals) {
    let start = Instant::now();
    while reap() && start.elapsed() < KILL_TIMEOUT {
        for process in own_descendants() {
            send(process.id, Signal::KILL);
        }
        signals.wait(Duration::from_millis(50));
    }
}

/// Kills the group and session of `leader`, the writers to `output`, and their descendants.
pub fn kill_command(leader: Pid, output: Option<&Path>) {
    let leader = leader.as_raw_pid();
    let belongs = |process: &Process| {
        process.group == leader
            || process.session == leader
            || output.is_some_and(|output| platform::writes_to(process.id, output))
    };
    // Each is stopped when found, so a search that finds no more has found them all.
    let mut found = HashSet::new();
    for _ in 0..MAX_SEARCHES {
        let candidates = if platform::ADOPTS_ORPHANS { own_descendants() } else { platform::processes() };
        let before = found.len();
        for process in with_descendants(candidates, belongs) {
            if found.insert(process.id) {
                send(process.id, Signal::STOP);
            }
        }
        if found.len() == before {
            break;
        }
    }
    for id in found {
        send(id, Signal::KILL);
    }
}

/// Collects the children that have ended, and says whether any remains.
fn reap() -> bool {
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            result => return result.is_ok(),
        }
    }
}

fn own_descendants() -> Vec<Process> {
    let own = rustix::process::getpid().as_raw_pid();
    with_descendants(platform::processes(), |process| process.parent == own)
}

pub fn with_descendants(processes: Vec<Process>, is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut pending, others): (Vec<_>, Vec<_>) = processes.into_iter().partition(is_root);
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for process in others {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = Vec::new();
    while let Some(process) = pending.pop() {
        pending.extend(children.remove(&process.id).unwrap_or_default());
        found.push(process);
    }
    found
}

fn send(id: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(id) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}
