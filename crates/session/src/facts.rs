//! What a session knows apart from its conversation.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use uncut_protocol::{ChangeKind, FileChange, Goal, OutputId, PlanStep, Process};

use crate::Showing;
use crate::ledger::Ledger;
use crate::meter::Meter;
use crate::short_line::one_short_line;

const MAX_INDEXED_OUTPUTS: usize = 40;

/// What outlasts a compaction. Each compaction logs a copy, so that a resume need read nothing older.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Facts {
    pub meter: Meter,
    pub plan: Vec<PlanStep>,
    pub changes: BTreeMap<PathBuf, ChangeKind>,
    pub running: BTreeMap<u64, Running>,
    /// The calls of scripts that have no result yet, by output.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub open_nested_calls: BTreeMap<u64, String>,
    pub ledger: Ledger,
    pub last_output: u64,
    pub is_unfinished: bool,
    /// How the last turn ended, if it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<Goal>,
    /// The latest outputs, each with what made it.
    pub outputs: VecDeque<(OutputId, String)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Running {
    pub command: String,
    /// How far its output has been through the gate.
    pub gated_bytes: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cell: bool,
}

impl Facts {
    pub fn add_effects(&mut self, changes: &[FileChange], plan: Option<Vec<PlanStep>>) {
        for change in changes {
            change.add_to(&mut self.changes);
        }
        if let Some(plan) = plan {
            self.plan = plan;
        }
    }

    pub fn show(&mut self, showing: Showing, process: Option<Process>, made_by: impl FnOnce() -> String) {
        self.track(&showing, process, made_by);
        self.ledger.record(showing);
    }

    /// Keeps the index of outputs, and the list of running commands.
    pub fn track(&mut self, showing: &Showing, process: Option<Process>, made_by: impl FnOnce() -> String) {
        self.last_output = self.last_output.max(showing.output.0);
        for cut in process.iter().flat_map(|process| &process.pipes).filter_map(|pipe| pipe.cut.as_ref()) {
            self.last_output = self.last_output.max(cut.output.map_or(0, |id| id.0));
        }
        let command = process.as_ref().map(|process| one_short_line(&process.command));
        if !showing.new.is_empty() && self.outputs.iter().all(|(id, _)| *id != showing.output) {
            let name = command.clone().or_else(|| showing.document.as_ref().map(|document| document.name.clone()));
            self.outputs.push_back((showing.output, name.unwrap_or_else(made_by)));
            self.outputs.drain(..self.outputs.len().saturating_sub(MAX_INDEXED_OUTPUTS));
        }
        match process.zip(command) {
            Some((process, command)) if process.state.is_live() => {
                self.running.insert(
                    process.output.0,
                    Running { command, gated_bytes: showing.new.end, is_cell: process.is_cell },
                );
            }
            Some((process, _)) => {
                self.running.remove(&process.output.0);
            }
            None => {}
        }
    }
}
