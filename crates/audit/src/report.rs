//! Sessions, summed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;
use uncut_text::secrets::mask_text;

use crate::{Advice, Agent, HiddenFailure, Limit, PartialRead, Session, Totals};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    /// Oldest first, with the files that could not be read.
    pub sessions: Vec<Session>,
    pub totals: Totals,
    pub by_agent: BTreeMap<Agent, Totals>,
    /// Tokens and cost go to each request's day, and the rest to the day that the session began.
    pub by_day: BTreeMap<Date, Totals>,
    /// Tokens and cost go to each request's model, and the rest to the session's first.
    pub by_model: BTreeMap<String, Totals>,
    pub by_project: BTreeMap<String, Totals>,
    pub by_role: BTreeMap<String, Totals>,
    pub by_limit: BTreeMap<Limit, Tally>,
    /// The files and commands that were cut, with the most tokens first.
    pub sources: Vec<Source>,
    pub comparison: Option<Comparison>,
    pub advice: Advice,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Tally {
    pub outputs: u64,
    pub tokens_cut: u64,
    pub tokens_unread: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Source {
    pub name: String,
    #[serde(flatten)]
    pub tally: Tally,
}

/// The sessions that began before a moment, and the others.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    pub at: Timestamp,
    pub before: Totals,
    pub after: Totals,
}

impl Report {
    /// Days are those of `zone`.
    pub fn new(mut sessions: Vec<Session>, compare_at: Option<Timestamp>, zone: &TimeZone) -> Self {
        // Of a session's copies, the one that goes furthest counts.
        let order =
            |session: &Session| (session.started, session.id.clone(), Reverse(session.ended), session.path.clone());
        sessions.sort_by_cached_key(order);
        sessions.dedup_by(|copy, kept| copy.is_copy_of(kept));
        for cut in sessions.iter_mut().flat_map(|session| &mut session.cuts) {
            (cut.command, cut.file) = (cut.command.as_deref().map(mask_text), cut.file.as_deref().map(mask_text));
        }
        let comparison = compare_at.map(|at| Comparison {
            at,
            before: Totals::of(sessions.iter().filter(|session| session.started.is_some_and(|start| start < at))),
            after: Totals::of(sessions.iter().filter(|session| session.started.is_some_and(|start| start >= at))),
        });
        let advice = Advice::for_sessions(&sessions);
        let mut report = Self { totals: Totals::of(&sessions), comparison, advice, ..Self::default() };
        let mut sources = BTreeMap::<&str, Tally>::new();
        for session in sessions.iter().filter(|session| session.agent != Agent::Unknown) {
            report.group(session, zone);
            for cut in &session.cuts {
                for tally in [report.by_limit.entry(cut.limit).or_default(), sources.entry(cut.source()).or_default()] {
                    tally.outputs += 1;
                    tally.tokens_cut = tally.tokens_cut.saturating_add(cut.tokens_cut());
                    tally.tokens_unread = tally.tokens_unread.saturating_add(cut.tokens_unread());
                }
            }
        }
        report.sources = sources.into_iter().map(|(name, tally)| Source { name: name.into(), tally }).collect();
        report.sources.sort_by_key(|source| Reverse(source.tally.tokens_cut));
        Self { sessions, ..report }
    }

    /// Those that nothing made good come first, and of them the latest.
    pub fn worst_hidden_failures(&self) -> Vec<(&Session, &HiddenFailure)> {
        self.worst_first(|session| &session.hidden_failures, HiddenFailure::rank)
    }

    /// Those that the user named come first.
    pub fn worst_partial_reads(&self) -> Vec<(&Session, &PartialRead)> {
        self.worst_first(|session| &session.partial_reads, PartialRead::rank)
    }

    /// Numbers under fixed names, and no text from any log.
    pub fn to_share(&self) -> serde_json::Value {
        serde_json::json!({"uncut": env!("CARGO_PKG_VERSION"), "totals": self.totals, "by_agent": self.by_agent, "by_limit": self.by_limit})
    }

    /// The cases of all sessions, from the highest rank down. Among equals, later sessions come first.
    fn worst_first<T, R: Ord>(&self, cases: fn(&Session) -> &[T], rank: fn(&T) -> R) -> Vec<(&Session, &T)> {
        let sessions = self.sessions.iter().rev();
        let mut all: Vec<_> =
            sessions.flat_map(|session| cases(session).iter().map(move |case| (session, case))).collect();
        all.sort_by_key(|(_, case)| Reverse(rank(case)));
        all
    }

    fn group(&mut self, session: &Session, zone: &TimeZone) {
        let day = |at: Option<Timestamp>| at.or(session.started).map(|at| zone.to_datetime(at).date());
        let name = |name: Option<&str>| name.unwrap_or("unknown").to_owned();
        self.by_project.entry(name(session.project.as_deref())).or_default().add(session);
        self.by_agent.entry(session.agent).or_default().add(session);
        self.by_role.entry(session.role.clone().unwrap_or("(none)".into())).or_default().add(session);
        self.by_model.entry(name(session.model.as_deref())).or_default().add_all_but_requests(session);
        if let Some(day) = day(None) {
            self.by_day.entry(day).or_default().add_all_but_requests(session);
        }
        for request in &session.requests {
            self.by_model.entry(request.model.to_string()).or_default().add_request(request);
            if let Some(day) = day(request.at) {
                self.by_day.entry(day).or_default().add_request(request);
            }
        }
    }
}
