//! A whole session as Markdown, compacted parts included.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use uncut_protocol::{Call, Content, TurnEnd};
use uncut_session::{Entry, Record};

use crate::print::terminal;

const BRIEF_LINES: usize = 8;

pub fn save(session: &Path, path: &Path) -> anyhow::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    write(session, false, &mut |text| writeln!(file, "{text}"))?;
    Ok(file.flush()?)
}

pub fn write(session: &Path, brief: bool, print: &mut dyn FnMut(&str) -> io::Result<()>) -> anyhow::Result<()> {
    print(&format!("# Session {}\n", session.file_name().unwrap_or_default().display()))?;
    let mut records = uncut_session::records(session)?;
    for block in records.by_ref().flat_map(|record| blocks(record, brief)) {
        print(&format!("{block}\n"))?;
    }
    let damaged = records.finish()?.len();
    if damaged > 0 {
        terminal::warn(&format!("damaged lines in the log, left out: {damaged}"));
    }
    Ok(())
}

fn blocks(Record { at, entry, .. }: Record, brief: bool) -> Vec<String> {
    let output = |text: &str| fenced(&if brief { shortened(text) } else { text.to_owned() });
    let block = match entry {
        Entry::Setup(setup) => aside(&format!("Model: {} ({})", setup.origin.model, setup.origin.provider)),
        Entry::Forked { from } => aside(&format!("Forked here from session {from}.")),
        Entry::User(message) => {
            let images = (!message.images.is_empty()).then(|| format!("\n\n*With {} image(s).*", message.images.len()));
            format!("## User, {at:.0}\n\n{}{}", prose(&message.text), images.unwrap_or_default())
        }
        Entry::Reply { reply, .. } => {
            let block = |content| match content {
                Content::Text(text) => Some(format!("### Assistant\n\n{}", prose(&text))),
                Content::Reasoning(text) if !brief && !text.is_empty() => Some(aside(&text)),
                Content::Call(call) => Some(format!("Call:\n\n{}", output(&describe(&call)))),
                _ => None,
            };
            return reply.parts.into_iter().filter_map(|part| block(part.content)).collect();
        }
        Entry::Result { result, showing, .. } => {
            format!("Result, stored as {}:\n\n{}", showing.output, output(&result.text))
        }
        Entry::Delivery { text, .. } => output(&text),
        Entry::Note { text, .. } => aside(&format!("uncut: {text}")),
        Entry::Fault { message, .. } => aside(&format!("A request failed: {message}")),
        Entry::Rewound(_) => aside("The user took the latest turn out of the conversation."),
        Entry::Compacted(compaction) => output(compaction.summary().unwrap_or_default()),
        Entry::TurnEnded { end, unread } => {
            let failure = end.failure().filter(|_| matches!(end, TurnEnd::Failed(_) | TurnEnd::Fault { .. }));
            let unread = unread
                .into_iter()
                .map(|u| format!("Unread: {}, {} of {} bytes", u.name, u.unread_bytes, u.total_bytes));
            return failure
                .map(|message| format!("The turn failed: {message}"))
                .into_iter()
                .chain(unread)
                .map(|text| aside(&text))
                .collect();
        }
        _ => return Vec::new(),
    };
    vec![block]
}

fn describe(call: &Call) -> String {
    let arguments = serde_json::from_str::<serde_json::Value>(&call.input).unwrap_or_default();
    arguments["cmd"].as_str().map_or_else(|| format!("{} {}", call.name, call.input), |command| format!("$ {command}"))
}

fn shortened(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().take(BRIEF_LINES).map(|line| uncut_text::first_line(line, 200)).collect();
    if let more @ 1.. = text.lines().count() - lines.len() {
        lines.push(format!("… {more} more lines, which `uncut sessions export` shows"));
    }
    lines.join("\n")
}

/// A code block that no text can close.
fn fenced(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Markdown as it was written, unless it could open a tag or leave a code block open for the rest of the page.
fn prose(text: &str) -> String {
    let has_tag =
        text.split('<').skip(1).any(|after| after.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c)));
    let leaves_open = ["```", "~~~"]
        .iter()
        .any(|fence| text.lines().filter(|line| line.trim_start().starts_with(fence)).count() % 2 == 1);
    if has_tag || leaves_open { fenced(text) } else { text.trim_end().to_owned() }
}

fn aside(text: &str) -> String {
    format!("> {}", prose(text).replace('\n', "\n> "))
}
