//! What uncut itself tells the model after a compaction.

use uncut_protocol::{BYTES_PER_TOKEN, Content, Item, StepStatus};

use super::unread::describe_debt;
use crate::error::IoContext;
use crate::facts::Facts;
use crate::history_item::{HistoryItem, Source};
use crate::short_line::one_short_line;
use crate::{Error, Store};

const MAX_LISTED: usize = 60;
const MAX_DIGEST_BYTES: u64 = 12_000;
const DIGEST_LEAD: &str =
    "[The context was compacted. No summary is available, so here is the end of the record, in brief.]\n";

pub(super) fn written(summary: &str) -> String {
    format!("[The context was compacted. This is your own summary of the work so far.]\n{summary}")
}

/// The state of the work, from the log's facts and not from the summary.
pub(super) fn report(facts: &Facts, omitted_messages: usize, store: &Store) -> Result<String, Error> {
    let mut text = String::from(
        "[From uncut's records. Nothing is lost: search_history finds any earlier message or output, and read_output \
         opens any output. Go on with the user's latest request.]\n",
    );
    if omitted_messages > 0 {
        text += &format!("{omitted_messages} of the user's messages no longer fit. Find them with search_history.\n");
    }
    let plan = facts.plan.iter().map(|step| {
        let status = match step.status {
            StepStatus::Pending => "pending",
            StepStatus::InProgress => "in progress",
            StepStatus::Completed => "completed",
        };
        format!("- {} ({status})", step.step)
    });
    list(&mut text, "The plan", plan);
    list(
        &mut text,
        "Files changed",
        facts.changes.iter().map(|(path, kind)| format!("- {} ({kind:?})", path.display())),
    );
    let running = facts.running.iter().map(|(id, running)| {
        format!("- {} ID {id}: {}", if running.is_cell { "cell" } else { "session" }, running.command)
    });
    list(&mut text, "Commands still running", running);
    let mut unread = Vec::new();
    for debt in facts.ledger.debts_once_confirmed() {
        unread.push(describe_debt(store, &debt).at("read", &store.path(debt.output))?);
    }
    list(&mut text, "Not yet received in full", unread.into_iter());
    let title = format!("The latest stored outputs, of o1 to o{}", facts.last_output);
    list(&mut text, &title, facts.outputs.iter().map(|(id, made_by)| format!("- {id}: {made_by}")));
    Ok(text)
}

fn list(text: &mut String, title: &str, lines: impl ExactSizeIterator<Item = String>) {
    let count = lines.len();
    if count > 0 {
        *text += &format!("\n{title}:\n");
        for line in lines.take(MAX_LISTED) {
            *text += &format!("{}\n", line.trim_end());
        }
    }
    if count > MAX_LISTED {
        *text += &format!("- and at least {} more\n", count - MAX_LISTED);
    }
}

/// The earlier summary, and the model's latest words and calls, in about `max_tokens`.
pub(super) fn digest(live: &[HistoryItem], max_tokens: u64) -> String {
    let budget = (max_tokens * BYTES_PER_TOKEN).min(MAX_DIGEST_BYTES) as usize;
    let (mut earlier, mut lines) = ("", Vec::new());
    for live in live {
        match (&live.source, &*live.item) {
            (Source::OpaqueSummary(text), _)
            | (Source::Summary, Item::Message(uncut_protocol::Message { text, .. })) => earlier = text,
            (Source::Model, Item::Reply(reply)) => {
                lines.extend(reply.parts.iter().filter_map(|part| match &part.content {
                    Content::Text(text) => Some(format!("You said: {}\n", one_short_line(text))),
                    Content::Call(call) => Some(format!("You called {} {}\n", call.name, one_short_line(&call.input))),
                    _ => None,
                }))
            }
            (Source::Output(id), Item::Result(result)) => {
                lines.push(format!("  {} ({id})\n", if result.failed { "It failed" } else { "It returned" }));
            }
            _ => {}
        }
    }
    // An earlier digest is part of the same record. An earlier summary says more per line, so it gets half of the room.
    let earlier = match earlier.strip_prefix(DIGEST_LEAD) {
        Some(record) if !record.starts_with('[') => {
            lines.splice(..0, record.split_inclusive('\n').map(str::to_owned));
            ""
        }
        record => record.unwrap_or(earlier),
    };
    let mut text = format!("{DIGEST_LEAD}{}", &earlier[..earlier.floor_char_boundary(budget / 2)]);
    if !earlier.is_empty() {
        text += if earlier.len() > budget / 2 { "… [search_history finds the rest]\n" } else { "\n" };
    }
    // The latest lines, as many as fit.
    let (mut used, mut first_kept) = (text.len(), lines.len());
    while first_kept > 0 && used + lines[first_kept - 1].len() <= budget {
        first_kept -= 1;
        used += lines[first_kept].len();
    }
    text.extend(lines.drain(first_kept..));
    text
}
