//! What one log says.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use uncut_protocol::{BYTES_PER_TOKEN, Billing, CacheMiss, Cost, MissCause, Usage};

use crate::{Counts, Cut, Expense, HiddenFailure, LARGE_RESULT_TOKENS, PartialRead};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    Uncut,
    Codex,
    ClaudeCode,
    Pi,
    /// The file is no log that can be read.
    #[default]
    Unknown,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Uncut => "uncut",
            Self::Codex => "Codex",
            Self::ClaudeCode => "Claude Code",
            Self::Pi => "pi",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Session {
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub agent: Agent,
    /// The agent's release.
    pub version: Option<String>,
    pub id: String,
    /// For a sub-agent, the id of the session that started it.
    pub parent: Option<String>,
    /// A sub-agent's name.
    pub name: Option<String>,
    /// The role that it last had.
    pub role: Option<String>,
    /// The working folder, or the one of the project for which a worktree's stands.
    pub project: Option<String>,
    /// The git commit that the session started from.
    pub commit: Option<String>,
    /// The first of `models`.
    pub model: Option<Arc<str>>,
    /// In order of first use.
    pub models: Vec<Arc<str>>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// The user's messages, word for word. A scan of many logs keeps only the start of the first.
    #[serde(skip)]
    pub prompts: Vec<String>,
    #[serde(flatten)]
    pub counts: Counts,
    pub cost: Cost,
    /// Every tool output. A scan of many logs keeps none.
    #[serde(skip)]
    pub outputs: Vec<Output>,
    /// Codex's `tool_output_token_limit`, where the log shows it.
    pub output_limit: Option<u64>,
    #[serde(flatten, serialize_with = "with_ids")]
    pub cuts: Vec<Cut>,
    /// Of these two, only the worst are kept. The counts are of all.
    pub partial_reads: Vec<PartialRead>,
    pub hidden_failures: Vec<HiddenFailure>,
    /// The requests that followed nothing but waits.
    pub waiting: Expense,
    /// Results over [`LARGE_RESULT_TOKENS`], each time that they were sent.
    pub large_results: Expense,
    #[serde(skip)]
    pub(crate) load: Load,
    /// A hash of each record's id, by which a fork's copies are known.
    #[serde(skip)]
    pub(crate) record_ids: Vec<u64>,
    pub requests: Vec<Request>,
    pub cache_breaks: Vec<CacheBreak>,
    /// What could not be read, in words.
    pub problems: Vec<String>,
}

/// What the next request carries.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Load {
    /// Whether every result since the last request was a wait's. `None` if there was no result.
    only_waits: Option<bool>,
    large_tokens: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    pub call_id: String,
    /// The size before any cut, where the log has it.
    pub tokens: Option<u64>,
    /// Its place in [`Session::cuts`].
    pub cut: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Request {
    pub at: Option<Timestamp>,
    pub model: Arc<str>,
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub dollars: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct CacheBreak {
    /// Its place in [`Session::requests`].
    pub request: usize,
    pub cause: MissCause,
    /// Input that the request before had put in the cache, and that was paid for again.
    pub tokens: u64,
    pub lost: Cost,
}

impl CacheBreak {
    pub fn describe(&self) -> &'static str {
        match self.cause {
            MissCause::Idle { .. } => "idle past the cache's lifetime",
            MissCause::Compaction => "compaction",
            MissCause::ModelChanged => "model changed",
            MissCause::SettingChanged => "setting changed",
            MissCause::Rewind => "rewind",
            MissCause::SetAside => "item set aside",
            _ => "provider's side",
        }
    }
}

impl Session {
    pub(crate) fn unknown(path: &Path) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    /// A fork's log has no id of its own, but starts at its own instant.
    pub(crate) fn is_copy_of(&self, other: &Self) -> bool {
        let is_named = !self.id.is_empty() || self.agent == Agent::Uncut;
        let first = |session: &Self| session.requests.first().cloned();
        is_named
            && self.started.is_some()
            && (self.agent, self.started, &self.id) == (other.agent, other.started, &other.id)
            && (first(self).is_none() || first(self) == first(other))
    }

    /// Lists a model, and gives the one shared copy of its name.
    pub(crate) fn use_model(&mut self, name: &str) -> Arc<str> {
        let known = self.models.iter().find(|model| ***model == *name).cloned();
        known.unwrap_or_else(|| {
            let model = Arc::from(name);
            self.models.push(Arc::clone(&model));
            self.model.get_or_insert_with(|| Arc::clone(&model));
            model
        })
    }

    pub(crate) fn note_result(&mut self, bytes: u64, is_wait: bool) {
        self.load.only_waits = Some(is_wait && self.load.only_waits.unwrap_or(true));
        let tokens = bytes.div_ceil(BYTES_PER_TOKEN);
        if tokens > LARGE_RESULT_TOKENS {
            self.load.large_tokens = self.load.large_tokens.saturating_add(tokens);
        }
    }

    pub(crate) fn note_compaction(&mut self) {
        self.counts.compactions += 1;
        self.load = Load::default();
    }

    /// Adds a request to the series, the counts and the cost.
    pub(crate) fn add_request(
        &mut self,
        at: Option<Timestamp>,
        model: &str,
        usage: Usage,
        billing: &Billing,
        miss: Option<CacheMiss>,
    ) {
        let (Usage { input, cached, output, .. }, dollars) = (usage, billing.price(&usage));
        if self.load.only_waits.take() == Some(true) {
            self.waiting += Expense::of_request(usage.total(), dollars.into());
        }
        if let large @ 1.. = self.load.large_tokens.min(input) {
            let of_input = billing.price(&Usage { output: 0, billed_nanodollars: None, ..usage });
            self.large_results +=
                Expense::of_request(large, of_input.map(|all| all * large as f64 / input as f64).into());
        }
        self.counts += Counts {
            model_requests: 1,
            input_tokens: input,
            cached_input_tokens: cached,
            output_tokens: output,
            ..Counts::default()
        };
        self.cost += dollars.into();
        if let Some(CacheMiss { tokens, cause, cost }) = miss {
            self.cache_breaks.push(CacheBreak { request: self.requests.len(), cause, tokens, lost: cost });
        }
        let model = self.use_model(model);
        self.requests.push(Request { at, model, input, cached, output, dollars });
    }
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

fn with_ids<S: Serializer>(cuts: &[Cut], serializer: S) -> Result<S::Ok, S::Error> {
    let ids = |marked| cuts.iter().filter(|cut| cut.marked == marked).map(|cut| &cut.call_id).collect::<Vec<_>>();
    let mut fields = serializer.serialize_map(Some(3))?;
    fields.serialize_entry("cut_call_ids", &ids(true))?;
    fields.serialize_entry("unmarked_cut_call_ids", &ids(false))?;
    fields.serialize_entry("cuts", cuts)?;
    fields.end()
}
