//! Two runs, task by task. Repeats of a task are averaged first, since they are not independent evidence.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use uncut_config::usage;

use crate::attempt::{Attempt, Outcome};
use crate::interval::{self, mean};
use crate::report::Report;

#[derive(Serialize)]
pub struct Comparison {
    /// The files of results.
    pub a: String,
    pub b: String,
    pub changed_settings: Vec<String>,
    /// The number of tasks that are compared.
    pub tasks: usize,
    /// Tasks that one run did not score, or that changed between the two.
    pub left_out: Vec<String>,
    pub better_in_a: Vec<String>,
    pub better_in_b: Vec<String>,
    /// As a share, from 0 to 1.
    pub solved: Measure,
    pub requests: Option<Measure>,
    pub tokens: Option<Measure>,
    /// Each of these is `None` unless it is known for every attempt.
    pub cache_share: Option<Measure>,
    pub dollars: Option<Measure>,
    pub seconds: Option<Measure>,
}

/// Means over the tasks.
#[derive(Serialize)]
pub struct Measure {
    pub a: f64,
    pub b: f64,
    /// B less A.
    pub difference: f64,
    /// The 95% confidence interval of the difference, if there are enough tasks for one.
    pub interval: Option<[f64; 2]>,
}

/// A task's scored attempts in each run.
struct Pair<'a> {
    task: &'a str,
    a: Vec<&'a Attempt>,
    b: Vec<&'a Attempt>,
}

impl Comparison {
    pub fn of(a: &Report, b: &Report) -> anyhow::Result<Self> {
        let (mut in_a, mut in_b) = (scored_by_task(a), scored_by_task(b));
        let names: BTreeSet<_> = a.attempts.iter().chain(&b.attempts).map(|attempt| attempt.task.as_str()).collect();
        let (mut pairs, mut left_out) = (Vec::new(), Vec::new());
        for task in names {
            match (in_a.remove(task), in_b.remove(task)) {
                (Some(a), Some(b)) if a[0].task_digest == b[0].task_digest => pairs.push(Pair { task, a, b }),
                _ => left_out.push(task.to_owned()),
            }
        }
        if pairs.is_empty() {
            return Err(usage!("the two runs have no scored task in common. Run both on the same version of a suite."));
        }

        let solved_share = |attempts: &[&Attempt]| {
            attempts.iter().filter(|attempt| attempt.outcome == Outcome::Solved).count() as f64 / attempts.len() as f64
        };
        let shares: Vec<_> = pairs.iter().map(|pair| (solved_share(&pair.a), solved_share(&pair.b))).collect();
        let tasks_where = |holds: fn(&(f64, f64)) -> bool| {
            pairs.iter().zip(&shares).filter(|(_, shares)| holds(shares)).map(|(pair, _)| pair.task.into()).collect()
        };
        Ok(Self {
            a: a.results.clone(),
            b: b.results.clone(),
            changed_settings: a.settings.differences(&b.settings),
            tasks: pairs.len(),
            left_out,
            better_in_a: tasks_where(|(a, b)| a > b),
            better_in_b: tasks_where(|(a, b)| a < b),
            solved: Measure::of(&shares, |differences| Some(interval::of_rates(differences))),
            requests: amount(&pairs, |attempt| Some(attempt.spent.requests as f64)),
            tokens: amount(&pairs, |attempt| {
                Some(attempt.spent.input_tokens as f64 + attempt.spent.output_tokens as f64)
            }),
            cache_share: amount(&pairs, |attempt| attempt.spent.cache_share()),
            dollars: amount(&pairs, |attempt| attempt.spent.cost.dollars()),
            seconds: amount(&pairs, |attempt| Some(attempt.spent.seconds)),
        })
    }
}

impl Measure {
    /// `values` holds each task's value in A and in B.
    fn of(values: &[(f64, f64)], interval: fn(&[f64]) -> Option<[f64; 2]>) -> Self {
        let (a, b): (Vec<_>, Vec<_>) = values.iter().copied().unzip();
        let differences: Vec<_> = values.iter().map(|(a, b)| b - a).collect();
        Self { a: mean(&a), b: mean(&b), difference: mean(&differences), interval: interval(&differences) }
    }
}

fn amount(pairs: &[Pair], value: fn(&Attempt) -> Option<f64>) -> Option<Measure> {
    let mean_of = |attempts: &[&Attempt]| Some(mean(&attempts.iter().copied().map(value).collect::<Option<Vec<_>>>()?));
    let values: Option<Vec<_>> = pairs.iter().map(|pair| mean_of(&pair.a).zip(mean_of(&pair.b))).collect();
    Some(Measure::of(&values?, interval::of_amounts))
}

fn scored_by_task(report: &Report) -> BTreeMap<&str, Vec<&Attempt>> {
    let mut tasks = BTreeMap::<_, Vec<_>>::new();
    for attempt in report.attempts.iter().filter(|attempt| attempt.outcome.is_scored()) {
        tasks.entry(attempt.task.as_str()).or_default().push(attempt);
    }
    tasks
}
