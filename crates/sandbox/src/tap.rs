//! A pipe beside a command's output, on which the stages of its pipelines tell what they print and how they end.
//!
//! Each message is a line that starts with the stage's number. The command can write anything there, and can
//! thereby mislead only the notes on its own output.

use std::os::fd::OwnedFd;

use rustix::io::Errno;
use tokio::io::unix::AsyncFd;

use crate::relay::{self, COPY, ENTRY_VARIABLE, MAX_COPY_BYTES, MAX_HEADER_BYTES, TAP_DESCRIPTOR};

/// As much as a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;

pub struct Tap(AsyncFd<OwnedFd>);

#[derive(Debug, PartialEq)]
pub enum StageEvent {
    /// The stage printed this much more.
    Passed {
        lines: u64,
        bytes: u64,
    },
    /// The next of the bytes that it printed.
    Copy(Vec<u8>),
    /// The next stage stopped reading before this one had closed its output.
    Closed,
    Exited(i32),
}

impl Tap {
    pub(crate) fn new(pipe: AsyncFd<OwnedFd>) -> Self {
        Self(pipe)
    }

    /// A command of bash or zsh that passes its input on as the output of `stage`. If the relay cannot start, as
    /// when the sandbox hides uncut's own file, the pipeline still works.
    pub fn relay_command(stage: usize, copies: bool) -> String {
        let (copy, program) = (if copies { COPY } else { "" }, relay::program_word());
        format!("( {ENTRY_VARIABLE}={stage}{copy} {program} 2>/dev/null || command cat )")
    }

    /// A command of bash or zsh that reports `$?` as the exit code of `stage`. It holds no quotes.
    pub fn exit_command(stage: usize) -> String {
        format!("builtin echo {stage} exited $? 2>/dev/null >&{TAP_DESCRIPTOR} || :")
    }

    /// Waits until there may be something to read. Cancel-safe.
    pub async fn readable(&self) {
        if let Ok(mut guard) = self.0.readable().await {
            guard.clear_ready();
        }
    }

    /// The events that are waiting, each with its stage. `None` once no process can send more. `unread` keeps the
    /// start of a message from one call to the next.
    pub fn read(&self, unread: &mut Vec<u8>) -> Option<Vec<(usize, StageEvent)>> {
        unread.reserve(CHUNK_BYTES);
        match rustix::io::read(&self.0, rustix::buffer::spare_capacity(unread)) {
            Ok(1..) | Err(Errno::AGAIN | Errno::INTR) => Some(take_events(unread)),
            _ => None,
        }
    }
}

fn take_events(unread: &mut Vec<u8>) -> Vec<(usize, StageEvent)> {
    let (mut events, mut rest) = (Vec::new(), &unread[..]);
    while let Some(end) = rest.iter().position(|byte| *byte == b'\n') {
        let words: Vec<&str> = str::from_utf8(&rest[..end]).unwrap_or_default().split(' ').collect();
        let mut after = &rest[end + 1..];
        let event = match words[1..] {
            ["copy", len] => {
                let len = len.parse::<usize>().unwrap_or(0).min(MAX_COPY_BYTES);
                let Some((bytes, later)) = after.split_at_checked(len) else { break };
                after = later;
                Some(StageEvent::Copy(bytes.to_vec()))
            }
            ["passed", lines, bytes] => {
                let counts = lines.parse::<u32>().ok().zip(bytes.parse::<u32>().ok());
                counts.map(|(lines, bytes)| StageEvent::Passed { lines: lines.into(), bytes: bytes.into() })
            }
            ["closed"] => Some(StageEvent::Closed),
            ["exited", code] => code.parse().ok().map(StageEvent::Exited),
            _ => None,
        };
        events.extend(words[0].parse::<usize>().ok().zip(event));
        rest = after;
    }
    // Anything longer is not the start of a message.
    let kept = if rest.len() > MAX_HEADER_BYTES + MAX_COPY_BYTES { 0 } else { rest.len() };
    unread.drain(..unread.len() - kept);
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_read_however_they_are_split_and_whatever_is_between() {
        let stream = b"0 copy 4\na\nb\n0 passed 2 4\n\n\xff\nnonsense 1 2\n0 closed\n1 exited 37\n";
        for size in 1..stream.len() {
            let (mut unread, mut events) = (Vec::new(), Vec::new());
            for piece in stream.chunks(size) {
                unread.extend(piece);
                events.extend(take_events(&mut unread));
            }
            let expected = [
                (0, StageEvent::Copy(b"a\nb\n".to_vec())),
                (0, StageEvent::Passed { lines: 2, bytes: 4 }),
                (0, StageEvent::Closed),
                (1, StageEvent::Exited(37)),
            ];
            assert_eq!(events, expected);
        }
    }
}
