//! The ids that a session's log holds.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, io};

use crate::hashing::hash_from_hex;
use crate::snapshot::Hash;

/// A state of the workspace, in one project's part of the store.
#[derive(Clone, Copy)]
pub(crate) struct Id {
    pub project: u64,
    pub state: State,
}

#[derive(Clone, Copy)]
pub(crate) enum State {
    Snapshot(Hash),
    /// Before the first change in this journal.
    Start(u128),
    /// After its last.
    End(u128),
    /// After this many of its records.
    Within(u128, usize),
}

impl Id {
    pub fn parse(text: &str) -> io::Result<Self> {
        let parse = || {
            let [project, kind, name] = text.split('-').collect::<Vec<_>>()[..] else { return None };
            let state = match kind {
                "start" => State::Start(u128::from_str_radix(name, 16).ok()?),
                "end" => State::End(u128::from_str_radix(name, 16).ok()?),
                _ if let Some(count) = kind.strip_prefix("at") => {
                    State::Within(u128::from_str_radix(name, 16).ok()?, count.parse().ok()?)
                }
                _ => State::Snapshot(hash_from_hex(name)?),
            };
            Some(Self { project: u64::from_str_radix(project, 16).ok()?, state })
        };
        parse().ok_or_else(|| io::Error::other(format!("{text:?} is not a checkpoint's id")))
    }

    pub fn journal(self) -> Option<u128> {
        match self.state {
            State::Start(name) | State::End(name) | State::Within(name, _) => Some(name),
            State::Snapshot(_) => None,
        }
    }

    /// The ids of a journal's start and end.
    pub fn of_journal(project: u64, name: u128) -> (String, String) {
        (Self { project, state: State::Start(name) }.to_string(), Self { project, state: State::End(name) }.to_string())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}-", self.project)?;
        match self.state {
            State::Snapshot(hash) => write!(formatter, "snapshot-{}", hex::encode(hash)),
            State::Start(name) => write!(formatter, "start-{name:032x}"),
            State::End(name) => write!(formatter, "end-{name:032x}"),
            State::Within(name, count) => write!(formatter, "at{count}-{name:032x}"),
        }
    }
}

pub(crate) fn project_key(project: &Path) -> u64 {
    xxhash_rust::xxh3::xxh3_64(project.as_os_str().as_bytes())
}
