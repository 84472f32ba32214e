//! Judges from a command's activity over time whether it has stopped working, and waits for someone else.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::time::Duration;

use uncut_sandbox::Activity;

/// A program also reads its terminal in passing, to ask for the cursor's place or to take what was just typed.
const PROMPT_TIME: Duration = Duration::from_millis(200);
/// For a prompt that is only known by its looks.
const GUESSED_PROMPT_TIME: Duration = Duration::from_secs(1);
/// Tests open ports too, but close them sooner or keep the processor busy.
const SERVER_TIME: Duration = Duration::from_millis(1500);
/// A command that starts a server and then does something else usually ends within this time.
const SERVER_BESIDE_WORK_TIME: Duration = Duration::from_secs(15);
/// The share of one processor from which a command counts as working.
const BUSY_SHARE: f64 = 0.2;

/// What a command waits for.
#[derive(Debug, Clone, PartialEq)]
pub enum Idle {
    Typing,
    Connections(BTreeSet<u16>),
    FileChanges,
}

/// What the model is told.
impl fmt::Display for Idle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Typing => write!(f, "It is waiting for input."),
            Self::Connections(ports) => {
                let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
                write!(f, "It is listening on port {}.", ports.join(", "))
            }
            Self::FileChanges => write!(f, "It is watching for changes to files."),
        }
    }
}

pub struct Sample {
    /// Since the command started.
    pub at: Duration,
    pub activity: Activity,
    pub printed: Printed,
}

/// A command's output so far.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Printed {
    pub bytes: u64,
    pub ends_mid_line: bool,
}

/// The latest samples of one command, oldest first.
#[derive(Default)]
pub struct Samples(VecDeque<Sample>);

impl Samples {
    pub fn add(&mut self, sample: Sample) {
        while self.0.get(1).is_some_and(|second| second.at + SERVER_BESIDE_WORK_TIME <= sample.at) {
            self.0.pop_front();
        }
        self.0.push_back(sample);
    }

    /// `None` while the command works, or sleeps.
    pub fn idle(&self) -> Option<Idle> {
        let Sample { activity: now, printed, .. } = self.0.back()?;
        let is_unchanged =
            |then: &Sample| then.printed == *printed && then.activity.reads_terminal == now.reads_terminal;
        let is_prompt = match now.reads_terminal {
            Some(reads) => reads && self.has_rested(PROMPT_TIME, is_unchanged),
            None => printed.ends_mid_line && self.has_rested(GUESSED_PROMPT_TIME, is_unchanged),
        };
        let time = if now.has_other_work { SERVER_BESIDE_WORK_TIME } else { SERVER_TIME };
        let is_kept = |port: &u16| self.has_rested(time, |then| then.activity.ports.contains(port));
        let ports: BTreeSet<_> = now.ports.iter().copied().filter(is_kept).collect();
        if !ports.is_empty() {
            Some(Idle::Connections(ports))
        } else if is_prompt {
            Some(Idle::Typing)
        } else {
            self.has_rested(time, |then| then.activity.watches_files).then_some(Idle::FileChanges)
        }
    }

    /// Whether `holds` was true for the last `time`, and the command hardly used the processor.
    fn has_rested(&self, time: Duration, holds: impl Fn(&Sample) -> bool) -> bool {
        let Some(now) = self.0.back() else { return false };
        let mut earlier = self.0.iter().rev().take_while(|sample| holds(sample));
        earlier.find(|then| then.at + time <= now.at).is_some_and(|then| {
            now.activity.cpu_time.saturating_sub(then.activity.cpu_time) < (now.at - then.at).mul_f64(BUSY_SHARE)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples a command ten times a second for a minute. Returns the first tenth at which it is idle.
    fn first_idle(at_tenth: impl Fn(u32, &mut Activity, &mut Printed)) -> Option<(u32, Idle)> {
        let mut samples = Samples::default();
        for tenth in 0..600 {
            let mut activity = Activity { reads_terminal: Some(false), ..Activity::default() };
            let mut printed = Printed::default();
            at_tenth(tenth, &mut activity, &mut printed);
            samples.add(Sample { at: Duration::from_millis(100) * tenth, activity, printed });
            if let Some(idle) = samples.idle() {
                return Some((tenth, idle));
            }
        }
        None
    }

    #[test]
    fn a_server_is_idle_once_it_has_kept_its_port_even_if_it_logs() {
        let idle = first_idle(|tenth, activity, printed| {
            activity.ports.extend((tenth >= 20).then_some(8000));
            printed.bytes = tenth.into();
        });
        assert_eq!(idle, Some((35, Idle::Connections([8000].into()))));
        assert_eq!(first_idle(|_, activity, _| activity.watches_files = true), Some((15, Idle::FileChanges)));
    }

    #[test]
    fn tests_that_open_ports_are_still_working() {
        assert_eq!(first_idle(|tenth, activity, _| activity.ports.extend([40_000 + tenth as u16 / 10])), None);
        let busy = first_idle(|tenth, activity, _| {
            activity.ports.insert(8000);
            activity.cpu_time = Duration::from_millis(50) * tenth;
        });
        assert_eq!(busy, None);
        let beside_a_server =
            first_idle(|_, activity, _| (activity.ports, activity.has_other_work) = ([80].into(), true));
        assert_eq!(beside_a_server.map(|(tenth, _)| tenth), Some(150));
    }

    #[test]
    fn a_prompt_is_idle_once_it_is_quiet() {
        let idle = first_idle(|tenth, activity, printed| {
            (activity.reads_terminal, printed.bytes) = (Some(true), tenth.min(30).into());
        });
        assert_eq!(idle, Some((32, Idle::Typing)));
        for (reads, ends_mid_line, wanted) in [(None, true, Some(10)), (None, false, None), (Some(false), true, None)] {
            let idle = first_idle(|_, activity, printed| {
                (activity.reads_terminal, printed.ends_mid_line) = (reads, ends_mid_line)
            });
            assert_eq!(idle.map(|(tenth, _)| tenth), wanted);
        }
    }
}
