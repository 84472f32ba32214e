//! An agent's part in its tree during a turn: it gets its mail, and neither answers nor stops ahead of its children.

use std::sync::Arc;

use async_trait::async_trait;
use uncut_protocol::{
    Addition, AgentState, Command, Document, Event, Extension, ExtensionContext, Moment, OutputKind, Reaction,
};

use super::roster::{Letter, ROOT, Roster};
use super::{Means, Seat};

pub struct Mail(pub Arc<Seat>);

#[async_trait]
impl Extension for Mail {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        let (seat, mut reaction) = (&self.0, Reaction::default());
        if let (Moment::TurnStarted, ROOT, Some(folder)) = (moment, seat.name.as_str(), context.log.parent()) {
            seat.team.move_to(folder);
        }
        let Some(means) = seat.means.get().filter(|_| !seat.team.roster().members.is_empty()) else { return reaction };
        match moment {
            Moment::TurnStarted => {
                // The last turn may have ended between handing over and logging.
                seat.team.roster().mailboxes.entry(seat.name.clone()).or_default().handed_over = 0;
                self.resume_children(means).await;
            }
            Moment::BeforeRequest => reaction.additions = self.hand_over(),
            Moment::Added => self.confirm(means),
            Moment::BeforeCall { .. } => self.leave_failures_to_the_model(means),
            Moment::Answer { .. } => {
                self.leave_failures_to_the_model(means);
                self.wait_for_children(means).await;
                reaction.additions = self.hand_over();
            }
            Moment::TurnEnding => self.stop_children(means).await,
            _ => {}
        }
        reaction
    }
}

impl Mail {
    fn hand_over(&self) -> Vec<Addition> {
        let mut roster = self.0.team.roster();
        let letters = roster.new_letters(&self.0.name).to_vec();
        roster.mailboxes.get_mut(&self.0.name).into_iter().for_each(|mailbox| mailbox.handed_over += letters.len());
        let addition = |Letter { from, heading, text, is_report }| {
            let name = format!("the {} from {from}", if is_report { "report" } else { "message" });
            Addition {
                heading,
                bytes: text.into_bytes(),
                kind: OutputKind::Document(Document { name, ..Document::default() }),
            }
        };
        letters.into_iter().map(addition).collect()
    }

    fn confirm(&self, means: &Means) {
        let Seat { team, name, .. } = &*self.0;
        if team.roster().mailboxes.get(name).is_some_and(|mailbox| mailbox.handed_over > 0) {
            team.change(&means.events, |roster| {
                if let Some(mailbox) = roster.mailboxes.get_mut(name) {
                    mailbox.letters.drain(..std::mem::take(&mut mailbox.handed_over));
                }
            });
        }
    }

    /// The model has replied to these children's reports, so they no longer go on by themselves.
    fn leave_failures_to_the_model(&self, means: &Means) {
        let Seat { team, name, .. } = &*self.0;
        let mut known = self.0.cut_off();
        known.retain(|child| !team.roster().new_letters(name).iter().any(|letter| letter.from == *child));
        for child in known {
            team.change(&means.events, |roster| {
                roster.members.get_mut(&child).into_iter().for_each(|member| member.suspended = false);
            });
        }
    }

    async fn wait_for_children(&self, means: &Means) {
        let Seat { team, name, .. } = &*self.0;
        let can_go_on = |roster: &Roster| {
            !roster.has_running_children(name) || roster.new_letters(name).iter().any(|letter| !letter.is_report)
        };
        tokio::select! {
            () = team.until(can_go_on) => {}
            () = means.handle.input_arrives() => {}
        }
    }

    async fn resume_children(&self, means: &Means) {
        for name in self.0.cut_off() {
            let state = self.0.team.roster().members.get(&name).map(|member| member.state.clone());
            if matches!(state, Some(AgentState::Failed(_))) {
                let heading = format!("[The agent {name} goes on from where it stopped, and will report again.]");
                let letter = Letter { from: name.clone(), heading, text: String::new(), is_report: true };
                self.0.team.change(&means.events, |roster| roster.post(&self.0.name, letter));
            }
            if let Err(error) = self.0.wake(&name).await {
                means.events.emit(Event::Warning(format!("{name} cannot go on: {error:#}")));
                self.0.team.change(&means.events, |roster| {
                    super::child::conclude(roster, &name, AgentState::Failed(format!("{error:#}")), &[]);
                });
            }
        }
    }

    /// A user who stops a turn may want other work, so there the parent is told, and decides who goes on.
    async fn stop_children(&self, means: &Means) {
        let Seat { team, name, .. } = &*self.0;
        if !team.roster().has_running_children(name) {
            return;
        }
        team.change(&means.events, |roster| {
            for (_, member) in roster.members.iter_mut().filter(|(child, _)| super::roster::parent_of(child) == name) {
                member.suspended |= member.handle.is_some() && !means.inheritance.attended;
                member.handle.iter().for_each(|handle| handle.send(Command::Interrupt));
            }
        });
        team.until(|roster| !roster.has_running_children(name)).await;
    }
}

/// Shows an extension a child's calls and nothing else. Hooks for prompts and answers are about the user's own.
pub struct CallsOnly(pub Arc<dyn Extension>);

#[async_trait]
impl Extension for CallsOnly {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        match moment {
            Moment::BeforeCall { .. } | Moment::AfterCall { .. } => self.0.on(moment, context).await,
            _ => Reaction::default(),
        }
    }
}
