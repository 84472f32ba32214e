//! Named sessions: running the same command again starts, resumes or repeats the answer, whichever is due.

mod project;

use std::path::Path;

use serde_json::Value;
use uncut_config::{Config, environment, usage};
use uncut_protocol::{Event, Goal, Input, Message, OutputId, TurnEnd, Unread};
use uncut_session::{Entry, Error, Listing, Section, Session, records, role_name_in};
use uncut_text::secrets;

use crate::review::{DOCUMENT_NAME, Review};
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
    let listing = Listing::of(folder.clone());
    if let Some(other) =
        listing.as_ref().filter(|it| it.first_request().is_some()).and_then(|it| project::other(config, it))
    {
        return Err(usage!(
            "the session {name} belongs to {other}. Choose another name, or go on with `uncut exec resume {name}`."
        ));
    }
    let session = match listing {
        Some(_) => Session::open(&folder, limits),
        None => Session::create_in(folder.clone(), &config.cwd, limits),
    };
    let (session, earlier) = (session.map_err(or_busy)?, Earlier::read(&folder)?);
    if earlier.is_none() {
        project::note(config, &folder)?;
    }
    Ok((session, earlier))
}

fn or_busy(error: Error) -> anyhow::Error {
    if matches!(error, Error::InUse(_)) { Busy(error.to_string()).into() } else { error.into() }
}

/// What a run is asked beside its prompt.
pub struct Terms<'a> {
    pub config: &'a Config,
    pub review: Option<&'a Review>,
    pub goal: Option<&'a Goal>,
    pub output_schema: Option<&'a Value>,
}

#[derive(Default)]
pub struct Earlier {
    request: Option<Message>,
    piped: Option<OutputId>,
    /// A review's.
    diff: Option<OutputId>,
    role: Option<String>,
    check: Option<String>,
    output_schema: Option<Value>,
    has_reply: bool,
    /// Set if the request got its answer.
    pub end: Option<TurnEnd>,
    pub unread: Vec<Unread>,
}

impl Earlier {
    fn read(folder: &Path) -> anyhow::Result<Option<Self>> {
        let mut earlier = Self::default();
        for record in records(folder)? {
            let is_opening = earlier.request.is_none();
            match record.entry {
                Entry::User(request) if is_opening => earlier.request = Some(request),
                Entry::Setup(setup) if is_opening => earlier.output_schema.clone_from(&setup.output_schema),
                Entry::Goal { goal } if is_opening => earlier.check = goal.map(|goal| goal.check),
                Entry::Context { section: Section::Role, text, .. } if is_opening => {
                    earlier.role = role_name_in(&text).map(str::to_owned);
                }
                Entry::Delivery { showing, .. } if is_opening => {
                    let is_diff = showing.document.is_some_and(|document| document.name.starts_with(DOCUMENT_NAME));
                    earlier.diff = is_diff.then_some(showing.output).or(earlier.diff);
                }
                Entry::Delivery { showing, text, .. } if !earlier.has_reply && text.contains("<stdin>\n") => {
                    earlier.piped.get_or_insert(showing.output);
                }
                Entry::Reply { .. } => earlier.has_reply = true,
                Entry::TurnEnded { end: end @ (TurnEnd::Answered(_) | TurnEnd::LeftUnread(_)), unread }
                    if !is_opening =>
                {
                    (earlier.end, earlier.unread) = (Some(end), unread);
                    break;
                }
                _ => {}
            }
        }
        Ok(earlier.request.is_some().then_some(earlier))
    }

    /// Checks that `input` is the same request, and returns the part of it that the log lacks.
    pub fn rest_of(&self, input: Input, terms: &Terms, session: &Session) -> anyhow::Result<Input> {
        if let Some(other) = self.difference(&input, terms, session)? {
            let id = session.id();
            return Err(usage!(
                "the session {id} was started with another {other}. Choose another name, or go on with `uncut exec resume {id}`."
            ));
        }
        Ok(Input { piped: input.piped.filter(|_| self.piped.is_none()), ..Input::default() })
    }

    fn difference(&self, input: &Input, terms: &Terms, session: &Session) -> anyhow::Result<Option<&'static str>> {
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
        let is_same_prompt =
            |request: &Message| (input.text.trim_end(), &input.images) == (request.text.trim_end(), &request.images);
        // What is stored has its secrets masked.
        environment::mask_credentials(terms.config);
        let stored_diff = self.diff.map(|output| std::fs::read(session.store().path(output))).transpose()?;
        let masked = |bytes: Vec<u8>| secrets::mask(&bytes).into_owned();
        let is_same_diff = stored_diff.map(masked) == terms.review.map(|review| masked(review.document().bytes));
        let sameness = [
            (self.request.as_ref().is_some_and(is_same_prompt), "prompt"),
            (is_same_input, "prompt on stdin"),
            (is_same_diff, "diff to review"),
            (self.role.as_ref() == terms.config.role.as_ref().map(|role| &role.name), "role"),
            (self.check.as_ref() == terms.goal.map(|goal| &goal.check), "check for --until"),
            (terms.review.is_some() || self.output_schema.as_ref() == terms.output_schema, "output schema"),
        ];
        Ok(sameness.into_iter().find(|(is_same, _)| !is_same).map(|(_, what)| what))
    }
}

/// The events of a turn that ended earlier, in brief.
pub fn repeated_events(
    config: &Config,
    session: &Session,
    end: &TurnEnd,
    unread: Vec<Unread>,
) -> anyhow::Result<[Event; 4]> {
    let mut spent = session.state().spent();
    spent += team::spent_below(session.folder())?;
    let answer = Event::Message(end.answer().unwrap_or_default().to_owned());
    let costs = Event::AgentCosts(team::costs(config, session)?);
    Ok([Event::TurnStarted, answer, costs, Event::TurnEnded { end: end.clone(), spent, unread }])
}
