//! A run's attempts, with their sums.

use std::path::Path;

use serde::Serialize;

use crate::attempt::{Attempt, Outcome, Spent};
use crate::results::Results;
use crate::settings::Settings;

#[derive(Serialize)]
pub struct Report {
    pub suite: String,
    /// The file of results.
    pub results: String,
    pub settings: Settings,
    pub solved: usize,
    /// The attempts that are solved or unsolved.
    pub scored: usize,
    pub faults: usize,
    /// The names of the broken tasks.
    pub broken: Vec<String>,
    /// Attempts that were asked for and not reached.
    pub not_run: usize,
    /// Of the scored attempts.
    pub total: Spent,
    pub cache_share: Option<f64>,
    /// Of the attempts that met a fault, or whose task has changed since.
    pub not_scored: Spent,
    /// By task, then by repeat.
    pub attempts: Vec<Attempt>,
}

impl Report {
    /// Of everything in a file of results.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(Self::of(&Results::read(path)?, |_| true))
    }

    pub(crate) fn of(results: &Results, is_wanted: impl Fn(&Attempt) -> bool) -> Self {
        let mut attempts: Vec<_> = results.attempts.iter().filter(|attempt| is_wanted(attempt)).cloned().collect();
        attempts.sort_by(|a, b| (&a.task, a.repeat).cmp(&(&b.task, b.repeat)));
        let (mut total, mut not_scored) = (Spent::default(), results.replaced);
        for attempt in &attempts {
            if attempt.outcome.is_scored() {
                total += attempt.spent;
            } else {
                not_scored += attempt.spent;
            }
        }
        let with = |outcome| attempts.iter().filter(move |attempt| attempt.outcome == outcome);
        let mut broken: Vec<_> = with(Outcome::Broken).map(|attempt| attempt.task.clone()).collect();
        broken.dedup();
        Self {
            suite: results.header.suite.clone(),
            results: results.path.display().to_string(),
            settings: results.header.settings.clone(),
            solved: with(Outcome::Solved).count(),
            scored: with(Outcome::Solved).count() + with(Outcome::Unsolved).count(),
            faults: with(Outcome::Fault).count(),
            broken,
            not_run: 0,
            total,
            cache_share: total.cache_share(),
            not_scored,
            attempts,
        }
    }
}
