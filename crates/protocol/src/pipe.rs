//! What a pipeline such as `pytest | tail` kept from the model: lines, and the exit codes of its earlier stages.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{OutputId, READ_OUTPUT};

/// There is none for a pipeline in which nothing failed and nothing was dropped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PipeReport {
    pub failed: Vec<FailedStage>,
    pub cut: Option<PipeCut>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedStage {
    pub name: String,
    pub code: i32,
    /// The next stage had stopped reading, which some programs report as an error of their own.
    pub after_pipe_closed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PipeCut {
    /// The stage whose output was cut.
    pub producer: String,
    /// The programs that cut it, such as `tail` or `grep | head`.
    pub filter: String,
    pub printed: Amount,
    /// What the filter passed on. `None` if it wrote straight to a terminal.
    pub kept: Option<Amount>,
    pub progress: PipeProgress,
    /// Where the producer's output is stored.
    pub output: Option<OutputId>,
    /// Less than was printed if the disk quota was spent.
    pub stored_bytes: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    pub lines: u64,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PipeProgress {
    /// The producer still runs, or was killed with the command.
    Unfinished,
    /// The filter stopped reading, so the producer may have had more to print.
    ClosedEarly,
    Finished,
}

/// What the model is told, on one line.
impl fmt::Display for PipeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failures = self.failed.iter().map(|FailedStage { name, code, after_pipe_closed }| {
            if *after_pipe_closed {
                format!("`{name}` exited with code {code} after its pipe was closed.")
            } else {
                format!("`{name}` failed with code {code}.")
            }
        });
        write!(f, "[{}", failures.collect::<Vec<_>>().join(" "))?;
        if let Some(cut) = &self.cut {
            let is_named = matches!(&self.failed[..], [only] if only.name == cut.producer);
            let producer = if is_named { "it".into() } else { format!("`{}`", cut.producer) };
            f.write_str(if self.failed.is_empty() { "" } else { " " })?;
            cut.describe(&producer, f)?;
        }
        f.write_str("]")
    }
}

impl PipeCut {
    fn describe(&self, producer: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { filter, printed, .. } = self;
        let lines = if printed.lines == 1 { "1 line".into() } else { format!("{} lines", printed.lines) };
        let dropped = match self.kept {
            Some(kept) if kept.lines < printed.lines => Some(format!("{} of {lines}", printed.lines - kept.lines)),
            Some(kept) if kept.bytes < printed.bytes => {
                Some(format!("{} of {} bytes", printed.bytes - kept.bytes, printed.bytes))
            }
            _ => None,
        };
        match (self.progress, dropped) {
            (PipeProgress::Unfinished, _) => write!(f, "`{filter}` has had {lines} from {producer} so far.")?,
            (PipeProgress::Finished, Some(dropped)) => write!(f, "`{filter}` dropped {dropped} from {producer}.")?,
            (PipeProgress::Finished, None) => write!(f, "`{filter}` cut down {lines} from {producer}.")?,
            (PipeProgress::ClosedEarly, Some(dropped)) => {
                write!(f, "`{filter}` dropped {dropped} and stopped reading; {producer} may have had more.")?;
            }
            (PipeProgress::ClosedEarly, None) => {
                write!(f, "`{filter}` stopped reading after {lines}; {producer} may have had more.")?;
            }
        }
        let Some(id) = self.output else { return Ok(()) };
        if self.stored_bytes < printed.bytes {
            write!(f, " The first {} bytes fitted on disk:", self.stored_bytes)?;
        } else {
            write!(f, " Stored:")?;
        }
        write!(f, r#" {READ_OUTPUT} {{"id":"{id}"}}"#)
    }
}
