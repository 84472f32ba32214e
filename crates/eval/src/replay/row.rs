//! The figures of one run, or of the original.

use std::path::PathBuf;

use serde::Serialize;
use uncut_protocol::Cost;

use crate::runner::Check;

#[derive(Serialize)]
pub struct Row {
    pub run: String,
    pub session: String,
    pub model: Option<String>,
    pub partial_outputs: u64,
    pub unread_documents: usize,
    pub steps: u64,
    pub cache_hit_rate: Option<f64>,
    pub cost: Cost,
    /// Of the last turn that failed, or else 0. The original has none.
    pub exit_code: Option<u8>,
    pub check: Option<Check>,
    /// The copy, if it was kept.
    pub folder: Option<PathBuf>,
}

impl Row {
    pub(super) fn new(run: String, session: &uncut_audit::Session) -> Self {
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
}
