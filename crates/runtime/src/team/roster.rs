//! Who is in the tree, and their mail. It is kept as `team.json` in the root's session, so that the tree resumes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use uncut_agent::SharedSpending;
use uncut_config::Config;
use uncut_protocol::{AgentCost, AgentState, AgentStatus, Event, Events, OutputId, Spending, TurnEnd, Unread};

use crate::handle::SessionHandle;
use crate::sessions::TEAM_FILE;
use crate::{json_file, worktree};

pub const ROOT: &str = "/root";

#[derive(Default)]
pub struct Team {
    pub shared_spending: SharedSpending,
    /// The root's session.
    folder: Mutex<PathBuf>,
    roster: Mutex<Roster>,
    /// Held while a sub-agent starts, so that no two take one name or the last place.
    pub starting: tokio::sync::Mutex<()>,
    changed: watch::Sender<()>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Roster {
    /// By name, the root apart.
    pub members: BTreeMap<String, Member>,
    pub mailboxes: BTreeMap<String, Mailbox>,
    /// Those whose start the user took back. Their sessions and their spending stay, and their names are free.
    pub undone: Vec<Member>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    pub session_id: String,
    /// The output of the parent's call that started it.
    pub spawned_by: Option<OutputId>,
    pub role: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub worktree: Option<PathBuf>,
    pub state: AgentState,
    /// It was stopped with its parent, in an unattended run or by a budget or an outage, and goes on when the parent does.
    pub suspended: bool,
    /// Given, and not yet known to be in its log.
    pub tasks: Vec<String>,
    pub spent: Spending,
    /// What its last turn left unread, with the agents below it.
    pub unread: Vec<Unread>,
    /// It tries for its parent's goal, which no attempt has reached yet.
    pub is_attempt: bool,
    /// How its last turn in this process ended.
    #[serde(skip)]
    pub end: Option<TurnEnd>,
    /// The provider has begun to answer it in this process, and so has its prompt in the cache.
    #[serde(skip)]
    pub is_answered: bool,
    #[serde(skip)]
    pub activity: String,
    /// Set while a task of this process runs it.
    #[serde(skip)]
    pub handle: Option<SessionHandle>,
}

/// A message stays until it is known to be in the reader's log. After a kill it may come twice, and is never lost.
#[derive(Default, Serialize, Deserialize)]
pub struct Mailbox {
    #[serde(rename = "letters")]
    pub messages: Vec<AgentMessage>,
    #[serde(skip)]
    pub handed_over: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AgentMessage {
    pub from: String,
    pub heading: String,
    pub text: String,
    pub is_report: bool,
}

impl Team {
    pub fn load(&self, session: &Path) -> anyhow::Result<()> {
        self.move_to(session);
        let file = &session.join(TEAM_FILE);
        let stored = json_file::read::<Roster>(file)
            .with_context(|| format!("cannot read {}. Move it away to go on without the sub-agents", file.display()))?;
        let Some(roster) = stored else { return Ok(()) };
        for member in roster.all() {
            self.shared_spending.record(&member.session_id, member.spent);
        }
        *self.roster() = roster;
        Ok(())
    }

    /// A new interactive session is a draft elsewhere until its first turn.
    pub fn move_to(&self, session: &Path) {
        session.clone_into(&mut self.folder.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// The sessions of a tree lie side by side.
    pub fn folder_of(&self, session_id: &str) -> PathBuf {
        self.root_folder().with_file_name(session_id)
    }

    pub fn root_folder(&self) -> PathBuf {
        self.folder.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the roster, saves it, and wakes whoever waits.
    pub fn change<T>(&self, events: &Events, change: impl FnOnce(&mut Roster) -> T) -> T {
        let (value, saved) = {
            let mut roster = self.roster();
            let value = change(&mut roster);
            for member in roster.members.values_mut() {
                member.spent = self.shared_spending.of(&member.session_id).unwrap_or(member.spent);
            }
            (value, json_file::save(&self.root_folder().join(TEAM_FILE), &*roster))
        };
        if let Err(error) = saved {
            events.emit(Event::Warning(format!(
                "the sub-agents may not resume, since their list was not saved: {error}"
            )));
        }
        self.changed.send_replace(());
        self.show(events);
        value
    }

    pub fn show(&self, events: &Events) {
        events.emit(Event::Team(self.agents()));
    }

    pub fn agents(&self) -> Vec<AgentStatus> {
        let status = |(name, member): (&String, &Member)| AgentStatus {
            name: name.clone(),
            session_id: member.session_id.clone(),
            state: member.state.clone(),
            activity: member.activity.clone(),
            spent: self.shared_spending.of(&member.session_id).unwrap_or_default(),
        };
        self.roster().members.iter().map(status).collect()
    }

    /// The root first, and last those whose start was undone. Empty if there are no sub-agents.
    pub fn costs(&self, config: &Config) -> Vec<AgentCost> {
        let (roster, root) = (self.roster(), self.root_folder());
        let root_id = root.file_name().unwrap_or_default().to_string_lossy();
        let cost = |name: String, member: &Member| AgentCost {
            name,
            session_id: member.session_id.clone(),
            role: member.role.clone(),
            worktree: member.worktree.as_ref().and_then(|path| worktree::existing_around(config, path)),
            spent: self.shared_spending.of(&member.session_id).unwrap_or_default(),
        };
        let former_name =
            |member: &Member| format!("{} (undone)", member.session_id.replacen(&*root_id, ROOT, 1).replace('+', "/"));
        let undone = roster.undone.iter().map(|member| cost(former_name(member), member));
        let role = config.role.as_ref().map(|role| role.name.clone());
        let own = Member { session_id: root_id.to_string(), role, ..Member::default() };
        let own = roster.all().next().map(|_| cost(ROOT.into(), &own));
        own.into_iter()
            .chain(roster.members.iter().map(|(name, member)| cost(name.clone(), member)))
            .chain(undone)
            .collect()
    }

    pub fn spent(&self) -> Spending {
        let mut spent = Spending::default();
        for member in self.roster().all() {
            spent += self.shared_spending.of(&member.session_id).unwrap_or_default();
        }
        spent
    }

    pub async fn until(&self, holds: impl Fn(&Roster) -> bool) {
        let _ = self.changed.subscribe().wait_for(|()| holds(&self.roster())).await;
    }
}

impl Member {
    /// It had work when uncut ended or its parent stopped, and has not gone on yet.
    pub fn is_cut_off(&self) -> bool {
        self.handle.is_none() && (self.suspended || self.state == AgentState::Running)
    }
}

impl Roster {
    pub fn all(&self) -> impl Iterator<Item = &Member> {
        self.members.values().chain(&self.undone)
    }

    pub fn children<'a>(&'a self, parent: &'a str) -> impl Iterator<Item = (&'a String, &'a Member)> {
        self.members.iter().filter(move |(name, _)| parent_of(name) == parent)
    }

    pub fn has_running_children(&self, parent: &str) -> bool {
        self.children(parent).any(|(_, member)| member.handle.is_some())
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.members.get(name).is_some_and(|member| member.handle.is_some())
    }

    pub fn new_messages(&self, reader: &str) -> &[AgentMessage] {
        self.mailboxes.get(reader).map_or(&[], |mailbox| &mailbox.messages[mailbox.handed_over..])
    }

    /// Takes out the root's children that were started by the call with output `first` or a later one, with their
    /// descendants. No other agent goes on with work that may be from those calls.
    pub fn rewind(&mut self, first: OutputId) {
        let is_later = |member: &Member| member.spawned_by.is_some_and(|output| output >= first);
        let tops: Vec<_> =
            self.children(ROOT).filter(|(_, member)| is_later(member)).map(|(name, _)| format!("{name}/")).collect();
        let is_undone = |name: &str| tops.iter().any(|top| format!("{name}/").starts_with(top));
        self.undone.extend(self.members.extract_if(.., |name, _| is_undone(name)).map(|(_, member)| member));
        self.mailboxes.retain(|reader, _| !is_undone(reader));
        for mailbox in self.mailboxes.values_mut() {
            mailbox.handed_over = 0;
            mailbox.messages.retain(|message| !is_undone(&message.from));
        }
        for member in self.members.values_mut() {
            member.tasks.clear();
            if member.is_cut_off() {
                (member.state, member.suspended) = (AgentState::Interrupted, false);
            }
        }
    }

    pub fn post(&mut self, reader: &str, message: AgentMessage) {
        self.mailboxes.entry(reader.to_owned()).or_default().messages.push(message);
    }
}

pub fn parent_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(parent, _)| parent)
}
