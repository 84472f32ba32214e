//! Named sessions: running the same command again starts, resumes or repeats the answer, whichever is due.

use std::path::Path;

use uncut_config::{Config, usage};
use uncut_protocol::{Event, Input, Message, OutputId, TurnEnd};
use uncut_session::{Entry, Error, Listing, Session, records};

use crate::{sessions, team};

const MAX_NAME_BYTES: usize = 100;

/// An earlier attempt with this name has yet to end, so the same command may work later.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Busy(String);

pub fn parse_name(name: &str) -> Result<String, String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let is_valid =
        is_plain && name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.len() <= MAX_NAME_BYTES;
    let rule =
        || format!("use up to {MAX_NAME_BYTES} letters, digits, `.`, `_` and `-`, starting with a letter or digit");
    is_valid.then(|| name.to_owned()).ok_or_else(rule)
}

/// The session, and what an earlier run was asked if one got that far.
pub fn open(config: &Config, name: &str) -> anyhow::Result<(Session, Option<Earlier>)> {
    parse_name(name).map_err(|rule| usage!("{name:?} cannot name a session: {rule}"))?;
    let (folder, limits) = (sessions::folder(config).join(name), config.limits());
    if Listing::of(folder.clone()).is_none() {
        return Ok((Session::create_in(folder, &config.cwd, limits).map_err(or_busy)?, None));
    }
    let session = Session::open(&folder, limits).map_err(or_busy)?;
    Ok((session, Earlier::read(&folder)?))
}

fn or_busy(error: Error) -> anyhow::Error {
    if matches!(error, Error::InUse(_)) { Busy(error.to_string()).into() } else { error.into() }
}

pub struct Earlier {
    request: Message,
    piped: Option<OutputId>,
    has_reply: bool,
    /// Set if the request got its answer.
    pub end: Option<TurnEnd>,
}

impl Earlier {
    fn read(folder: &Path) -> anyhow::Result<Option<Self>> {
        let mut entries = records(folder)?.map(|record| record.entry);
        let Some(Entry::User(request)) = entries.find(|entry| matches!(entry, Entry::User(_))) else { return Ok(None) };
        let mut earlier = Self { request, piped: None, has_reply: false, end: None };
        for entry in entries {
            match entry {
                Entry::Delivery { showing, text, .. } if !earlier.has_reply && text.contains("<stdin>\n") => {
                    earlier.piped.get_or_insert(showing.output);
                }
                Entry::Reply { .. } => earlier.has_reply = true,
                Entry::TurnEnded { end: end @ (TurnEnd::Answered(_) | TurnEnd::LeftUnread(_)), .. } => {
                    earlier.end = Some(end);
                    break;
                }
                _ => {}
            }
        }
        Ok(Some(earlier))
    }

    /// Checks that `input` is the same request, and returns the part of it that the log lacks.
    pub fn rest_of(&self, input: Input, session: &Session) -> anyhow::Result<Input> {
        let digest = |output| -> anyhow::Result<u128> {
            let mut hasher = xxhash_rust::xxh3::Xxh3::new();
            std::io::copy(&mut std::fs::File::open(session.store().path(output))?, &mut hasher)?;
            Ok(hasher.digest128())
        };
        let is_same_input = match (self.piped, input.piped) {
            (Some(earlier), Some(now)) => digest(earlier)? == digest(now)?,
            (None, Some(_)) => !self.has_reply,
            (_, None) => true,
        };
        if !is_same_input
            || (input.text.trim_end(), &input.images) != (self.request.text.trim_end(), &self.request.images)
        {
            let id = session.id();
            return Err(usage!(
                "the session {id} was started with another prompt. Choose another name, or go on with `uncut exec resume {id}`."
            ));
        }
        Ok(Input { piped: input.piped.filter(|_| self.piped.is_none()), ..Input::default() })
    }
}

/// The events of a turn that ended earlier, in brief.
pub fn repeated_events(session: &mut Session, end: &TurnEnd) -> anyhow::Result<[Event; 3]> {
    let mut spent = session.state().spent();
    spent += team::spent_below(session.folder())?;
    let answer = Event::Message(end.answer().unwrap_or_default().to_owned());
    Ok([Event::TurnStarted, answer, Event::TurnEnded { end: end.clone(), spent, unread: session.unread()? }])
}
