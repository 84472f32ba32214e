//! The results of evals, for a person to read.

use uncut_eval::{Attempt, Check, Comparison, Measure, Outcome, Report, Spent, Verified};
use uncut_text::{count, printable_line};

use crate::print::table;

pub fn report(report: &Report) -> String {
    let has_repeats = report.attempts.iter().any(|attempt| attempt.repeat > 1);
    let name = |attempt: &Attempt| match has_repeats {
        true => format!("{} #{}", attempt.task, attempt.repeat),
        false => attempt.task.clone(),
    };
    let mut rows = Vec::new();
    for attempt in &report.attempts {
        let mut row = vec![name(attempt), result(attempt).into()];
        if let Some(session) = &attempt.session {
            row.extend(spent(&attempt.spent));
            row.push(session.clone());
        }
        rows.push(row);
    }
    let score = format!("{} of {}", report.solved, report.scored);
    rows.push(["total".into(), score.clone()].into_iter().chain(spent(&report.total)).collect());
    let headings = ["task", "result", ">requests", ">tokens in", ">tokens out", ">cache", ">cost", ">time", "session"];

    let share = percent((report.scored > 0).then(|| report.solved as f64 / report.scored as f64));
    let (model, provider) = (report.settings.get("model"), report.settings.get("model_provider"));
    let mut notes = vec![format!("{model} ({provider}) solved {score} ({share}).")];
    if report.faults + report.broken.len() + report.not_run > 0 {
        let (faults, broken, not_run) = (report.faults, report.broken.len(), report.not_run);
        notes.push(format!("Left out of that score: faults {faults}, broken tasks {broken}, not run {not_run}."));
    }
    if let Spent { requests: requests @ 1.., cost, .. } = report.not_scored {
        notes.push(format!("Spent on attempts outside the score: requests {requests}, cost {cost}."));
    }
    for attempt in &report.attempts {
        notes.extend(attempt.reason.as_ref().map(|reason| format!("{}: {reason}", name(attempt))));
    }
    notes.push(format!("The results are in {}. `uncut sessions show SESSION` prints a transcript.", report.results));
    format!("{}\n\n{}", table::text(&headings, rows), lines(&notes))
}

pub fn comparison(comparison: &Comparison) -> String {
    let mut header = vec![format!("A: {}", comparison.a), format!("B: {}", comparison.b)];
    header.extend(comparison.changed_settings.iter().cloned());

    let rows = [
        measure("solved, %", Some(&comparison.solved), 100.0, 0),
        measure("requests", comparison.requests.as_ref(), 1.0, 1),
        measure("tokens", comparison.tokens.as_ref(), 1.0, 0),
        measure("cache, %", comparison.cache_share.as_ref(), 100.0, 0),
        measure("cost, $", comparison.dollars.as_ref(), 1.0, 4),
        measure("time, s", comparison.seconds.as_ref(), 1.0, 1),
    ];
    let table = table::text(&["mean of a task", ">A", ">B", ">B - A", "95% interval"], rows);

    let verdict = match comparison.solved.interval {
        Some([low, _]) if low > 0.0 => "B solves more.",
        Some([_, high]) if high < 0.0 => "A solves more.",
        _ => "The interval includes 0, so these runs do not show that either solves more.",
    };
    let mut notes = vec![format!("Tasks compared: {}. {verdict}", comparison.tasks)];
    for (label, tasks) in [
        ("Better in A", &comparison.better_in_a),
        ("Better in B", &comparison.better_in_b),
        ("Left out, as changed or not scored in both", &comparison.left_out),
    ] {
        if !tasks.is_empty() {
            notes.push(format!("{label}: {}", tasks.join(", ")));
        }
    }
    format!("{}\n\n{table}\n\n{}", lines(&header), lines(&notes))
}

pub fn verified(tasks: &[Verified]) -> String {
    let state = |task: &Verified| match &task.broken {
        Some(reason) => format!("BROKEN: {reason}"),
        None if task.has_solution => "fails at first, and passes with the solution".into(),
        None => "fails at first, and there is no solution to try".into(),
    };
    table::text(&["task", "check"], tasks.iter().map(|task| [task.task.clone(), state(task)]))
}

fn result(attempt: &Attempt) -> &'static str {
    match attempt.outcome {
        Outcome::Solved => "solved",
        Outcome::Unsolved if attempt.check == Some(Check::TimedOut) => "unsolved (check timed out)",
        Outcome::Unsolved => "unsolved",
        Outcome::Fault => "FAULT",
        Outcome::Broken => "BROKEN",
    }
}

fn spent(spent: &Spent) -> [String; 6] {
    let time = match spent.seconds.round() as u64 {
        ..60 => format!("{:.1}s", spent.seconds),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    };
    let [requests, input, output] = [spent.requests, spent.input_tokens, spent.output_tokens].map(count);
    [requests, input, output, percent(spent.cache_share()), spent.cost.to_string(), time]
}

fn measure(name: &str, measure: Option<&Measure>, scale: f64, decimals: usize) -> Vec<String> {
    let Some(Measure { a, b, difference, interval }) = measure else { return vec![name.into(), "unknown".into()] };
    let plain = |value: &f64| format!("{:.decimals$}", value * scale);
    let signed = |value: &f64| format!("{:+.decimals$}", value * scale);
    let interval = interval.map_or("-".into(), |[low, high]| format!("{} to {}", signed(&low), signed(&high)));
    vec![name.into(), plain(a), plain(b), signed(difference), interval]
}

fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.0}%", share * 100.0))
}

/// These quote servers and files, and a line break in one would forge a line.
fn lines(notes: &[String]) -> String {
    notes.iter().map(|note| printable_line(note)).collect::<Vec<_>>().join("\n")
}
