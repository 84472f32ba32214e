//! An agent's part in its tree during a turn: it gets its mail, and neither answers nor stops ahead of its children.

use std::sync::Arc;

use async_trait::async_trait;
use uncut_protocol::{
    Addition, AgentState, Document, Event, Extension, ExtensionContext, Moment, OutputKind, Reaction, Unread,
};

use super::child::conclude;
use super::node::{AgentLinks, AgentNode};
use super::roster::{AgentMessage, Member, ROOT, Roster};

pub struct Mail(pub Arc<AgentNode>);

#[async_trait]
impl Extension for Mail {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        let (node, mut reaction) = (&self.0, Reaction::default());
        if let (Moment::TurnStarted, ROOT, Some(folder)) = (moment, node.name.as_str(), context.log.parent()) {
            node.team.move_to(folder);
        }
        let Some(links) = node.links.get().filter(|_| !node.team.roster().members.is_empty()) else { return reaction };
        match moment {
            Moment::TurnStarted => {
                // The last turn may have ended between handing over and logging.
                node.team.roster().mailboxes.entry(node.name.clone()).or_default().handed_over = 0;
                self.resume_children(links).await;
            }
            Moment::BeforeRequest => reaction.additions = self.hand_over(),
            Moment::Added => self.confirm(links),
            Moment::BeforeCall { .. } => self.leave_failures_to_the_model(links),
            Moment::Answer { .. } => {
                self.leave_failures_to_the_model(links);
                self.wait_for_children(links).await;
                reaction.additions = self.hand_over();
            }
            Moment::TurnEnding => self.stop_children(links).await,
            Moment::TurnEnded(_) if node.name == ROOT => {
                context.events.emit(Event::AgentCosts(node.team.costs(&node.config)))
            }
            _ => {}
        }
        reaction
    }

    fn unread(&self) -> Vec<Unread> {
        let roster = self.0.team.roster();
        let of_child = |(name, member): (&String, &Member)| {
            let named =
                |unread: &Unread| Unread { agent: unread.agent.clone().or(Some(name.clone())), ..unread.clone() };
            member.unread.iter().map(named).collect::<Vec<_>>()
        };
        roster.children(&self.0.name).flat_map(of_child).collect()
    }

    async fn message_arrives(&self) {
        self.0.team.until(|roster| !roster.new_messages(&self.0.name).is_empty()).await;
    }
}

impl Mail {
    fn hand_over(&self) -> Vec<Addition> {
        let mut roster = self.0.team.roster();
        let messages = roster.new_messages(&self.0.name).to_vec();
        if let Some(mailbox) = roster.mailboxes.get_mut(&self.0.name) {
            mailbox.handed_over += messages.len();
        }
        let addition = |AgentMessage { from, heading, text, is_report }| {
            let name = format!("the {} from {from}", if is_report { "report" } else { "message" });
            Addition {
                heading,
                bytes: text.into_bytes(),
                kind: OutputKind::Document(Document { name, ..Document::default() }),
            }
        };
        messages.into_iter().map(addition).collect()
    }

    fn confirm(&self, links: &AgentLinks) {
        let AgentNode { team, name, .. } = &*self.0;
        if team.roster().mailboxes.get(name).is_some_and(|mailbox| mailbox.handed_over > 0) {
            team.change(&links.shared.events, |roster| {
                if let Some(mailbox) = roster.mailboxes.get_mut(name) {
                    mailbox.messages.drain(..std::mem::take(&mut mailbox.handed_over));
                }
            });
        }
    }

    /// The model has replied to these children's reports, so they no longer go on by themselves.
    fn leave_failures_to_the_model(&self, links: &AgentLinks) {
        let AgentNode { team, name, .. } = &*self.0;
        let mut known = self.0.cut_off();
        known.retain(|child| !team.roster().new_messages(name).iter().any(|message| message.from == *child));
        for child in known {
            team.change(&links.shared.events, |roster| {
                if let Some(member) = roster.members.get_mut(&child) {
                    member.suspended = false;
                }
            });
        }
    }

    async fn wait_for_children(&self, links: &AgentLinks) {
        let AgentNode { team, name, .. } = &*self.0;
        let can_go_on = |roster: &Roster| {
            !roster.has_running_children(name) || roster.new_messages(name).iter().any(|message| !message.is_report)
        };
        tokio::select! {
            () = team.until(can_go_on) => {}
            () = links.handle.input_arrives() => {}
        }
    }

    async fn resume_children(&self, links: &AgentLinks) {
        for name in self.0.cut_off() {
            let member = self.0.team.roster().members.get(&name).cloned().unwrap_or_default();
            // The goal decides whether these go on.
            if member.is_attempt {
                continue;
            }
            if matches!(member.state, AgentState::Failed(_)) {
                let heading = format!("[The agent {name} goes on from where it stopped, and will report again.]");
                let message = AgentMessage { from: name.clone(), heading, text: String::new(), is_report: true };
                self.0.team.change(&links.shared.events, |roster| roster.post(&self.0.name, message));
            }
            if let Err(error) = self.0.wake(&name).await {
                links.shared.events.emit(Event::Warning(format!("{name} cannot go on: {error:#}")));
                self.0.team.change(&links.shared.events, |roster| {
                    conclude(roster, &name, AgentState::Failed(format!("{error:#}")), &[]);
                });
            }
        }
    }

    /// A user who stops a turn may want other work, so there the parent is told, and decides who goes on.
    async fn stop_children(&self, links: &AgentLinks) {
        let AgentNode { team, name, .. } = &*self.0;
        if !team.roster().has_running_children(name) {
            return;
        }
        team.change(&links.shared.events, |roster| {
            for (_, member) in roster.members.iter_mut().filter(|(child, _)| super::roster::parent_of(child) == name) {
                if let Some(child) = &member.handle {
                    member.suspended |= !links.shared.attended;
                    child.close();
                }
            }
        });
        team.until(|roster| !roster.has_running_children(name)).await;
    }
}
