//! A whole session as Markdown, compacted parts included.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};
use uncut_protocol::{Call, Content, TurnEnd};
use uncut_session::{Entry, Record};
use uncut_text::fenced;
use uncut_text::secrets::mask_text;

use crate::print::{export, terminal};

const BRIEF_LINES: usize = 8;

pub fn save(session: &Path, path: &Path) -> anyhow::Result<()> {
    let mut file = BufWriter::new(export::create(path)?);
    write(session, false, &mut |text| writeln!(file, "{text}"))?;
    Ok(file.flush()?)
}

pub fn write(session: &Path, brief: bool, print: &mut dyn FnMut(&str) -> io::Result<()>) -> anyhow::Result<()> {
    print(&format!("# Session {}\n", session.file_name().unwrap_or_default().display()))?;
    let mut records = uncut_session::records(session)?;
    for block in records.by_ref().flat_map(|record| blocks(record, brief)) {
        print(&format!("{}\n", mask_text(&block)))?;
    }
    let damaged = records.finish()?.len();
    if damaged > 0 {
        terminal::warn(&format!("damaged lines in the log, left out: {damaged}"));
    }
    Ok(())
}

fn blocks(Record { at, entry, .. }: Record, brief: bool) -> Vec<String> {
    let output = |text: &str| fenced(&if brief { shortened(&mask_text(text)) } else { text.to_owned() });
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

/// Markdown as it was written, with its headings below ours. It becomes a code block if it could do more than stand in
/// its place: open a tag, load an image, or leave a block open for the rest of the page.
fn prose(text: &str) -> String {
    let text = text.trim_end().replace("\r\n", "\n").replace('\r', "\n");
    let followed = format!("{text}\n\n# end");
    let (mut lowered, mut copied) = (String::new(), 0);
    for (event, place) in Parser::new(&followed).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) if place.start > text.len() => return lowered + &text[copied..],
            Event::Start(Tag::Heading { level, .. }) if followed[place.start..].starts_with('#') => {
                lowered += &text[copied..place.start];
                lowered += &"#".repeat((6 - level as usize).min(3));
                copied = place.start;
            }
            Event::Start(Tag::Heading { .. } | Tag::Image { .. } | Tag::HtmlBlock) | Event::InlineHtml(_) => break,
            // Another message could say where it leads.
            Event::Text(words) if words.starts_with("![") => break,
            _ => {}
        }
    }
    fenced(&text)
}

fn aside(text: &str) -> String {
    format!("> {}", prose(text).replace('\n', "\n> "))
}
