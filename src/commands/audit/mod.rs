//! `uncut audit`: what agents never read, and what it cost.

mod homes;
mod summary;
mod tables;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use uncut_audit::{Agent, Filter, Report, Session};
use uncut_config::Config;

use uncut_config::usage;
use uncut_protocol::Billing;

use crate::exit::Exit;
use crate::print::terminal::{self, unless_reader_left};

const PROGRESS_AFTER: Duration = Duration::from_millis(300);
const PROBLEMS_SHOWN: usize = 5;

#[derive(Args)]
#[command(after_help = "With -m, only sessions that used that model. End it with * to match the start of a name.")]
pub struct Arguments {
    /// Logs, or folders to search for them. By default, those of uncut, Codex, Claude Code and pi
    #[arg(value_name = "PATH", value_parser = crate::paths::parser())]
    paths: Vec<PathBuf>,
    /// Only sessions begun at or after this: 2026-12-01, 2026-12-01T14:30, or a time ago such as 7d
    #[arg(long, value_name = "WHEN", value_parser = start_of)]
    since: Option<Timestamp>,
    /// Only sessions begun before this. A date includes that whole day
    #[arg(long, value_name = "WHEN", value_parser = end_of)]
    until: Option<Timestamp>,
    /// Only sessions in this folder or under it; a folder's name is enough
    #[arg(long, value_name = "DIR", value_parser = crate::paths::parser())]
    project: Option<PathBuf>,
    /// Compare the sessions begun before this with those begun since
    #[arg(long, value_name = "WHEN", value_parser = start_of)]
    compare: Option<Timestamp>,
    /// Print one whole table in place of the summary
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["json", "compare"])]
    by: Option<tables::By>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Print only totals, as JSON with no path, prompt or content
    #[arg(long, conflicts_with_all = ["json", "by", "compare"])]
    share: bool,
    /// Also write the report as one self-contained page
    #[arg(long, value_name = "FILE", value_parser = crate::paths::parser())]
    html: Option<PathBuf>,
    /// Exit 3 if any of these is found
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    fail_on: Vec<Finding>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Finding {
    /// An output that reached the model incomplete
    Cuts,
    /// A cut file, diff or other document whose rest was never read
    Unread,
    /// A request that paid again for what was in the cache
    CacheBreaks,
}

pub fn run(config: &Config, model: Option<String>, arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { paths, since, until, project, compare, by, json, share, html, fail_on } = arguments;
    if since.zip(until).is_some_and(|(since, until)| since >= until) {
        return Err(usage!("--since is not before --until, so no session can match"));
    }
    let roots = roots(config, &paths)?;
    let logs = uncut_audit::find(roots.iter().filter(|root| root.exists()));
    let page = html.map(|path| config.cwd.join(path));
    if let Some(page) = page.as_ref().and_then(|page| page.canonicalize().ok())
        && logs.iter().any(|log| page.starts_with(log))
    {
        return Err(usage!("--html would overwrite the log {}: name another file", page.display()));
    }
    let is_path = |folder: &PathBuf| folder.starts_with(".") || folder.starts_with("..");
    let project = project.map(|folder| match config.cwd.join(&folder).canonicalize() {
        Ok(full) if is_path(&folder) => full,
        _ => folder,
    });
    let (zone, has_other_filters) = (TimeZone::system(), project.is_some() || model.is_some());
    let report = Report::new(scan(config, &logs, &Filter { since, until, project, model }), compare, &zone);

    warn_of_problems(&report);
    if logs.is_empty() {
        let places: Vec<_> = roots.iter().map(|root| root.display().to_string()).collect();
        anyhow::bail!("there are no session logs in {}. Name a folder that has some.", places.join(" or "));
    }
    if json {
        print_json(&report)?;
    }
    let is_filtered = since.is_some() || until.is_some() || has_other_filters;
    let unreadable = report.sessions.iter().filter(|session| session.agent == Agent::Unknown).count();
    if report.totals.sessions == 0 && (!is_filtered || unreadable == logs.len()) {
        anyhow::bail!(
            "no session could be read in {}. uncut reads its own logs and those of Codex, Claude Code and pi.",
            summary::some(logs.len() as u64, "file")
        );
    }
    if share {
        terminal::print(&format!("{:#}", report.to_share()))?;
    } else if report.totals.sessions == 0 && !json {
        terminal::print(&format!("No readable session matches, of {}.", summary::some(logs.len() as u64, "file")))?;
    } else if !json {
        print(&by.map_or_else(|| summary::lines(&report, &zone), |by| tables::lines(&report, by, &zone)))?;
    }
    if let Some(page) = page {
        let text = uncut_audit::page(&report, &zone);
        crate::print::export::write_masked(&page, &text).with_context(|| format!("cannot write {}", page.display()))?;
        terminal::say(terminal::DIM, &format!("Wrote {}", page.display()));
    }
    Ok(check(&report, &fail_on))
}

fn roots(config: &Config, paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let checked = |path: &PathBuf| {
        let full = config.cwd.join(path);
        full.metadata().map(|_| full).map_err(|error| usage!("cannot read {}: {error}", path.display()))
    };
    if !paths.is_empty() {
        return paths.iter().map(checked).collect();
    }
    Ok(homes::all(config))
}

pub fn billing(config: &Config, provider: &str, model: &str) -> Billing {
    // A provider of the user's own is most often a proxy for the model's maker.
    let maker = if model.contains("claude") { "anthropic" } else { "openai" };
    let provider = if config.catalog.provider(provider).is_some() { provider } else { maker };
    let info = config.catalog.model(provider, model);
    Billing { prices: info.prices, tier: info.price_tier, cache_lifetime_minutes: info.cache_lifetime_minutes }
}

fn scan(config: &Config, logs: &[PathBuf], filter: &Filter) -> Vec<Session> {
    let prices = |provider: &str, model: &str| billing(config, provider, model);
    let style = ProgressStyle::with_template("Reading logs {bar:30} {human_pos} of {human_len}, {eta} left");
    let bar = ProgressBar::new(logs.len() as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let (start, done) = (Instant::now(), AtomicU64::new(1));
    let sessions = uncut_audit::scan(logs, filter, &prices, &|| {
        let done = done.fetch_add(1, Ordering::Relaxed);
        if start.elapsed() > PROGRESS_AFTER {
            bar.set_position(done);
        }
    });
    bar.finish_and_clear();
    sessions
}

fn warn_of_problems(report: &Report) {
    let mut troubled = report.sessions.iter().filter(|session| !session.problems.is_empty());
    for session in troubled.by_ref().take(PROBLEMS_SHOWN) {
        terminal::warn(&format!("{}: {}", session.path.display(), session.problems.join("; ")));
    }
    let more = troubled.count() as u64;
    if more > 0 {
        terminal::warn(&format!("problems in {}; --json lists them all", summary::some(more, "more file")));
    }
}

fn print_json(report: &Report) -> io::Result<()> {
    let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = serde_json::to_writer(&mut stdout, report).map_err(io::Error::from);
    unless_reader_left(written.and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()))
}

fn print(lines: &[tables::Line]) -> io::Result<()> {
    let styled = lines.iter().map(|(style, text)| format!("{style}{}{style:#}\n", uncut_text::printable(text)));
    unless_reader_left(anstream::stdout().write_all(styled.collect::<String>().as_bytes()))
}

fn check(report: &Report, findings: &[Finding]) -> Exit {
    let totals = &report.totals;
    let found = findings.iter().map(|finding| match finding {
        Finding::Cuts => (totals.counts.outputs_partial(), "cut output"),
        Finding::Unread => (totals.unread_documents, "unread document"),
        Finding::CacheBreaks => (totals.cache_breaks, "cache break"),
    });
    let found: Vec<_> = found.filter(|(count, _)| *count > 0).map(|(count, what)| summary::some(count, what)).collect();
    if found.is_empty() {
        return Exit::Finished;
    }
    terminal::error(&format!("--fail-on found {}", found.join(" and ")));
    Exit::CheckFailed
}

fn start_of(text: &str) -> Result<Timestamp, &'static str> {
    let local = || text.parse::<DateTime>()?.to_zoned_datetime(TimeZone::system());
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>()?.abs());
    let moment = text.parse().or_else(|_| local().or_else(|_| ago()).map(|zoned| zoned.timestamp()));
    moment.map_err(|_| "expected a date such as 2026-12-01, a time such as 2026-12-01T14:30, or an age such as 7d")
}

fn end_of(text: &str) -> Result<Timestamp, &'static str> {
    let day = text.parse::<jiff::civil::Date>().ok().filter(|day| day.to_string() == text);
    start_of(&day.and_then(|day| day.tomorrow().ok()).map_or(text.into(), |next| next.to_string()))
}
