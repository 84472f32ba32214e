//! The lists that a front end offers its user.

use std::path::Path;

use uncut_config::{Config, commands};
use uncut_protocol::Content;
use uncut_protocol::front_end::Choice;
use uncut_session::{Entry, Listing};
use uncut_text::first_line;
use uncut_tools::Shell;

use crate::about::About;
use crate::{remote, sessions};

const MAX_SESSIONS: usize = 1000;

fn choice(id: impl ToString, label: &str, detail: String) -> Choice {
    Choice { id: id.to_string(), label: first_line(label.trim(), 200), detail, current: false }
}

fn listed(config: &Config, all: bool) -> anyhow::Result<impl Iterator<Item = Listing>> {
    let own =
        sessions::recent(config, all)?.into_iter().filter(|listing| uncut_session::parent_id(&listing.id).is_none());
    Ok(own.take(MAX_SESSIONS))
}

pub fn sessions(config: &Config, all: bool, current: &str) -> anyhow::Result<Vec<Choice>> {
    let running = tokio::runtime::Handle::current().block_on(remote::running(&config.home));
    let describe = |listing: Listing| {
        let about = About::of(&listing.folder);
        let age = format!("{} ago", sessions::rough_time(listing.modified.elapsed().unwrap_or_default()));
        let folder = all.then(|| listing.cwd()).flatten().map(|cwd| cwd.display().to_string());
        let label = about.title(&listing).unwrap_or_else(|| "(no request)".into());
        let facts = [Some(age), sessions::state_of(&listing.id, &about, &running), about.branch, folder];
        let detail = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        Choice { current: listing.id == current, ..choice(&listing.id, &label, detail) }
    };
    Ok(listed(config, all)?.map(describe).collect())
}

/// The sessions in whose messages each word occurs. `None` once the search is no longer wanted.
pub fn search(config: &Config, all: bool, query: &str, is_wanted: &dyn Fn() -> bool) -> Option<Vec<String>> {
    let (query, mut ids) = (query.to_lowercase(), Vec::new());
    for listing in listed(config, all).ok()? {
        let mut missing: Vec<_> = query.split_whitespace().collect();
        for record in uncut_session::records(&listing.folder).into_iter().flatten() {
            if !is_wanted() {
                return None;
            }
            let text = messages_in(record.entry).to_lowercase();
            missing.retain(|word| !text.contains(word));
            if missing.is_empty() {
                ids.push(listing.id);
                break;
            }
        }
    }
    Some(ids)
}

fn messages_in(entry: Entry) -> String {
    match entry {
        Entry::User(message) => message.text,
        Entry::Reply { reply, .. } => {
            let text = |content| match content {
                Content::Text(text) => Some(text),
                Content::Call(call) => Some(call.input),
                _ => None,
            };
            reply.parts.into_iter().filter_map(|part| text(part.content)).collect::<Vec<_>>().join("\n")
        }
        _ => String::new(),
    }
}

pub fn turns(session: &Path) -> anyhow::Result<Vec<Choice>> {
    let turns = uncut_session::turns(session)?.into_iter().rev();
    Ok(turns
        .map(|turn| {
            choice(turn.number, turn.messages.first().map_or("", |first| &first.text), format!("turn {}", turn.number))
        })
        .collect())
}

pub fn running(shell: &Shell) -> Vec<Choice> {
    let running = shell.running().into_iter();
    running.map(|(id, command, time)| choice(id, &command, format!("for {}", sessions::rough_time(time)))).collect()
}

pub fn commands(config: &Config) -> Vec<Choice> {
    commands::discover(config)
        .values()
        .map(|command| choice(&command.name, &command.name, command.description(config)))
        .collect()
}
