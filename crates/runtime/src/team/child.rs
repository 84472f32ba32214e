//! Following a running sub-agent, as a client of its session, and posting its report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::spawn_blocking;
use uncut_protocol::front_end::Update;
use uncut_protocol::{AgentCall, AgentState, BYTES_PER_TOKEN, CallKind, Event, Events, Item, TurnEnd, Unread};
use uncut_text::first_line;

use super::roster::{AgentMessage, Roster, Team, parent_of};

pub struct Child {
    pub team: Arc<Team>,
    pub name: String,
    pub is_in_worktree: bool,
    pub front_end: Events,
}

impl Child {
    /// Returns when the child's session has closed. `finished_earlier` is its folder, if it had no work left to do.
    pub async fn follow(self, mut updates: UnboundedReceiver<Update>, finished_earlier: Option<PathBuf>) {
        let mut last = (TurnEnd::Failed("the agent stopped without a result".into()), Vec::new());
        while let Some(update) = updates.recv().await {
            if let Update::Event(event) = &update {
                if matches!(event, Event::TurnEnded { .. }) {
                    self.team.show(&self.front_end);
                }
                self.forward(event);
            }
            match update {
                Update::Event(Event::TurnEnded { end, unread, .. }) => last = (end, unread),
                Update::Event(event) => self.pass_on(event),
                Update::Refused(why) => last.0 = TurnEnd::Failed(why),
                _ => {}
            }
        }
        if let Some(folder) = finished_earlier
            && let Ok(Some(logged)) = spawn_blocking(move || logged_answer(&folder)).await
        {
            last = logged;
        }
        self.report(&last.0, &last.1);
    }

    fn report(&self, end: &TurnEnd, unread: &[Unread]) {
        let (name, answer) = (&self.name, end.answer().unwrap_or_default());
        let failure = end.failure().filter(|_| *end != TurnEnd::Interrupted);
        let state = match failure {
            Some(failure) => AgentState::Failed(format!("{failure}\n\n{answer}")),
            None if *end == TurnEnd::Interrupted => AgentState::Interrupted,
            None => AgentState::Completed(answer.to_owned()),
        };
        let spent =
            self.team.roster().members.get(name).and_then(|member| self.team.shared_spending.of(&member.session_id));
        let mut notice = format!("{name} {}, cost {}.", state.word(), spent.unwrap_or_default().cost);
        if let Some(failure) = failure {
            notice += &format!("\n{failure}");
        }
        self.front_end.emit(Event::Notice(notice));
        for unread in unread.iter().filter(|unread| unread.agent.is_none()) {
            self.front_end.emit(Event::Warning(format!("{name} left unread: {}", describe(unread))));
        }

        let may_go_on_later = match end {
            TurnEnd::OverBudget(_) => true,
            TurnEnd::Fault { kind, .. } => kind.is_passing() || kind.is_about_the_account(),
            _ => false,
        };
        self.team.change(&self.front_end, |roster| {
            conclude(roster, name, state, unread);
            // The same is likely to stop its parent. If it does not, the parent decides who goes on.
            if let Some(member) = roster.members.get_mut(name) {
                member.suspended |= may_go_on_later;
                (member.end, member.unread) = (Some(end.clone()), unread.to_vec());
            }
        });
    }

    fn forward(&self, event: &Event) {
        match event {
            Event::Delta(_) | Event::Spent(_) => self.note_answered(),
            Event::CommandOutput { .. } | Event::EditStaged { .. } => {}
            _ => self.front_end.emit(Event::OfAgent { name: self.name.clone(), event: Box::new(event.clone()) }),
        }
    }

    fn note_answered(&self) {
        let is_awaited = self.team.roster().members.get(&self.name).is_some_and(|it| it.is_attempt && !it.is_answered);
        if is_awaited {
            self.team.change(&self.front_end, |roster| {
                if let Some(member) = roster.members.get_mut(&self.name) {
                    member.is_answered = true;
                }
            });
        }
    }

    fn pass_on(&self, event: Event) {
        let name = &self.name;
        match event {
            Event::Spent(_) => self.front_end.emit(event),
            // What it does in a worktree changes the project only with a merge.
            Event::FilesChanged { applied: true, .. } if !self.is_in_worktree => self.front_end.emit(event),
            // The front end only counts it, since the notice can say whose it is.
            Event::CacheMiss { miss, repeated } => {
                self.front_end.emit(Event::CacheMiss { miss, repeated: true });
                if !repeated {
                    self.front_end.emit(Event::Notice(format!("{name}: {miss}")));
                }
            }
            Event::Warning(text) => self.front_end.emit(Event::Warning(format!("{name}: {text}"))),
            Event::Heard(text) => self.team.change(&self.front_end, |roster| {
                if let Some(member) = roster.members.get_mut(name) {
                    member.tasks.retain(|task| !text.contains(task));
                }
            }),
            Event::CallStarted { summary, .. } if summary.kind == CallKind::Agent(AgentCall::Wait) => {
                self.show("waiting".into())
            }
            Event::CallStarted { name: tool, .. } => self.show(tool),
            Event::CommandStarted { command, .. } => self.show(format!("$ {}", first_line(&command, 80))),
            Event::Retrying { cause, .. } => self.show(format!("retrying: {}", first_line(&cause, 80))),
            _ => {}
        }
    }

    fn show(&self, activity: String) {
        if let Some(member) = self.team.roster().members.get_mut(&self.name) {
            member.activity = activity;
        }
        self.team.show(&self.front_end);
    }
}

/// Marks a child as stopped, and reports to its parent unless it is to go on later.
pub(super) fn conclude(roster: &mut Roster, name: &str, mut state: AgentState, unread: &[Unread]) {
    let Some(member) = roster.members.get_mut(name) else { return };
    member.suspended &= state == AgentState::Interrupted;
    let mut heading = format!("[The agent {name} {}.", state.word());
    if state == AgentState::Interrupted {
        heading += " It keeps its work, and followup_task lets it go on.";
    }
    if let Some(tree) = &member.worktree {
        heading += &format!(
            " Its work is in the git worktree {}, and not in your files until agent_worktree merges it.",
            tree.display()
        );
    }
    if !unread.is_empty() {
        let unread: Vec<_> = unread.iter().map(describe).collect();
        heading += &format!(" It left unread: {}. Its report cannot rest on those parts.", unread.join("; "));
    }
    let text = match &mut state {
        // The roster is written at each change, so it keeps only the start.
        AgentState::Completed(text) | AgentState::Failed(text) => std::mem::replace(text, first_line(text, 200)),
        _ => String::new(),
    };
    (member.state, member.handle, member.activity) = (state, None, String::new());
    if !member.suspended {
        heading += if text.is_empty() { "]" } else { " Its report:]" };
        roster.post(parent_of(name), AgentMessage { from: name.to_owned(), heading, text, is_report: true });
    }
}

fn describe(Unread { name, unread_bytes, total_bytes, .. }: &Unread) -> String {
    format!("{name}, {} of {} tokens", unread_bytes.div_ceil(BYTES_PER_TOKEN), total_bytes.div_ceil(BYTES_PER_TOKEN))
}

/// The answer of a child that was killed just after it gave it, and what it left unread.
fn logged_answer(folder: &Path) -> Option<(TurnEnd, Vec<Unread>)> {
    let state = uncut_session::state(folder).ok()?;
    let text = |item: &Arc<Item>| match &**item {
        Item::Reply(reply) => reply.texts().last().map(str::to_owned),
        _ => None,
    };
    let answer = state.request()?.items.iter().rev().find_map(text).unwrap_or_default();
    Some((TurnEnd::Answered(answer), state.unread()))
}
