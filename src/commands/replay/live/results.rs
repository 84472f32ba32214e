//! The table of runs against the original.

use std::path::PathBuf;

use serde::Serialize;
use uncut_protocol::Cost;
use uncut_text::count;

use crate::exit::Exit;
use crate::print::table;

#[derive(Serialize)]
pub struct Row {
    run: String,
    session: String,
    model: Option<String>,
    partial_outputs: u64,
    unread_documents: usize,
    steps: u64,
    cache_hit_rate: Option<f64>,
    cost: Cost,
    /// Of the last turn that failed, or else 0. The original has none.
    pub exit_code: Option<u8>,
    pub check: Option<Check>,
    /// The copy, if it was kept.
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Passed,
    Failed,
    TimedOut,
}

impl Row {
    pub fn new(run: String, session: &uncut_audit::Session) -> Self {
        Self {
            run,
            session: session.id.clone(),
            model: session.model.as_deref().map(Into::into),
            partial_outputs: session.counts.outputs_partial(),
            unread_documents: session.cuts.iter().filter(|cut| cut.is_unread_document()).count(),
            steps: session.counts.model_requests,
            cache_hit_rate: session.counts.cache_hit_rate(),
            cost: session.cost,
            exit_code: None,
            check: None,
            folder: None,
        }
    }

    fn cells(&self) -> [String; 10] {
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        let check = self.check.map(|check| match check {
            Check::Passed => "passed",
            Check::Failed => "FAILED",
            Check::TimedOut => "TIMED OUT",
        });
        [
            self.run.clone(),
            count(self.partial_outputs),
            self.unread_documents.to_string(),
            count(self.steps),
            or_dash(self.cache_hit_rate.map(|rate| format!("{:.0}%", rate * 100.0))),
            self.cost.to_string(),
            or_dash(self.exit_code.map(|code| code.to_string())),
            or_dash(check.map(Into::into)),
            or_dash(self.model.clone()),
            self.session.clone(),
        ]
    }
}

pub fn comparison(original: &Row, runs: &[Row]) -> String {
    let headings = ["run", ">partial", ">unread", ">steps", ">cache", ">cost", ">exit", "check", "model", "session"];
    table::text(&headings, [original].into_iter().chain(runs).map(Row::cells))
}

pub fn exit(runs: &[Row]) -> Exit {
    let ends = |exit: Exit| runs.iter().any(|run| run.exit_code == Some(exit as u8));
    let fails_check = runs.iter().any(|run| run.check.is_some_and(|check| check != Check::Passed));
    match [Exit::KeyOrQuota, Exit::TryAgain, Exit::CheckFailed].into_iter().find(|&exit| ends(exit)) {
        Some(exit) => exit,
        None if fails_check => Exit::CheckFailed,
        None if ends(Exit::OverBudget) => Exit::OverBudget,
        None if runs.iter().any(|run| run.exit_code != Some(0)) => Exit::Failed,
        None => Exit::Finished,
    }
}
