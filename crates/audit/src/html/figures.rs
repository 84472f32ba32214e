//! Numbers, times and logged text, as the page words them.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use uncut_text::{count, printable_line};

use crate::Session;

/// `12.3k`
pub(super) fn short(value: u64) -> String {
    match value {
        ..10_000 => count(value),
        10_000..999_950 => format!("{:.1}k", value as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1}M", value as f64 / 1e6),
        _ => format!("{:.1}B", value as f64 / 1e9),
    }
}

pub(super) fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

pub(super) fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Only none is 0%, and only all is 100%.
pub(super) fn percent(share: Option<f64>) -> String {
    match share {
        None => "–".into(),
        Some(share) if share > 0.0 && share < 0.005 => "<1%".into(),
        Some(share) if (0.995..1.0).contains(&share) => ">99%".into(),
        Some(share) => format!("{:.0}%", share * 100.0),
    }
}

pub(super) fn time(at: Option<Timestamp>, zone: &TimeZone) -> String {
    at.map_or("undated".into(), |at| zone.to_datetime(at).strftime("%Y-%m-%d %H:%M").to_string())
}

/// The start of a session's first prompt, or else its name or id.
pub(super) fn title(session: &Session) -> String {
    const MAX_BYTES: usize = 90;
    let title = session.prompts.first().or(session.name.as_ref()).unwrap_or(&session.id).trim();
    match title.len() {
        0 => "Untitled".into(),
        1..=MAX_BYTES => printable_line(title),
        _ => printable_line(&title[..title.floor_char_boundary(MAX_BYTES)]) + "…",
    }
}

/// A table's first cell: a file or a command, over the agent and the session that it is from.
pub(super) fn subject_cell(session: &Session, name: &str) -> Markup {
    let in_project = session.project.as_ref().and_then(|project| name.strip_prefix(project)?.strip_prefix('/'));
    html! {
        th scope="row" {
            code { (printable_line(in_project.unwrap_or(name))) }
            small { (session.agent.name()) " · " bdi { (title(session)) } }
        }
    }
}

/// One of the large figures at the top of a section.
pub(super) fn tile(name: &str, value: String, note: String) -> Markup {
    html! { div { dt { (name) } dd { b { (value) } small { (note) } } } }
}
