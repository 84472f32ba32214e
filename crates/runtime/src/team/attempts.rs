//! Several children try for their parent's goal, each in a worktree. They fork its conversation, and share its budget.

use std::time::Duration;

use anyhow::Context;
use tokio::task::spawn_blocking;
use uncut_protocol::{AgentState, CallContext, Event, Goal, TurnEnd};
use uncut_tools::Shell;

use super::node::AgentNode;
use super::place::Place;
use super::roster::{Member, Roster};
use super::spawn::Start;
use crate::worktree;

/// A provider caches a prompt only once it has read it, so the others wait up to this long for the first to be answered.
const CACHE_WAIT: Duration = Duration::from_secs(3);

impl AgentNode {
    /// Starts the attempts, or lets those of an earlier turn go on. `shell` checks the project after the merge.
    pub async fn run_attempts(
        &self,
        goal: &Goal,
        request: &str,
        shell: &Shell,
        context: &CallContext,
    ) -> anyhow::Result<TurnEnd> {
        let race = async {
            if winner(&self.team.roster()).is_none() {
                self.start_attempts(goal, request).await?;
            }
            let is_over =
                |roster: &Roster| winner(roster).is_some() || attempts(roster).all(|(_, it)| it.handle.is_none());
            self.team.until(is_over).await;
            anyhow::Ok(())
        };
        // Meanwhile the project is the user's.
        let Some(raced) = context.work.paused(context.cancel.run_until_cancelled(race)).await else {
            return Ok(TurnEnd::Interrupted);
        };
        raced?;
        let Some(winner) = winner(&self.team.roster()) else { return Ok(self.account_of_failure()) };
        self.stop_attempts().await;

        let tree = self.worktree_of(&winner)?.name;
        let left_behind = match self.merge(&winner, context).await {
            Ok((_, left_behind)) => left_behind,
            Err(error) => {
                return Ok(TurnEnd::NotAccepted(format!(
                    "{winner} passed the check in the worktree {tree}, but {error:#}"
                )));
            }
        };
        context.events.emit(Event::Notice(format!("{winner} passed the check, and is merged.")));
        // The check may rest on what no merge brings, and the user may have worked on meanwhile.
        let passes_here = shell.run_check(goal, context).await?.state.is_success();
        if context.cancel.is_cancelled() {
            return Ok(TurnEnd::Interrupted);
        }
        let (report, mut finished) = self.close_attempts(&winner, context);
        finished.retain(|worktree| worktree.name != tree || (passes_here && left_behind.is_none()));
        if let Some(left_behind) = left_behind {
            context.events.emit(Event::Warning(left_behind));
        }
        let config = self.config.clone();
        let discard = move || Vec::from_iter(finished.iter().filter_map(|it| worktree::discard(&config, it).err()));
        for failure in context.work.paused(async { spawn_blocking(discard).await }).await? {
            context.events.emit(Event::Warning(format!("{failure:#}")));
        }
        Ok(match passes_here {
            true => TurnEnd::Answered(report),
            false => TurnEnd::NotAccepted(format!(
                "the check passed in the worktree {tree}, and fails here after the merge. The worktree stays, and `uncut undo` takes the merge back."
            )),
        })
    }

    async fn start_attempts(&self, goal: &Goal, request: &str) -> anyhow::Result<()> {
        let earlier: Vec<_> = attempts(&self.team.roster()).map(|(name, _)| name.clone()).collect();
        for name in &earlier {
            match request.trim() {
                "" => self.wake(name).await?,
                _ => self.give_task(name, format!("[The user adds:]\n{request}")).await?,
            }
        }
        for started in earlier.len()..goal.attempts.into() {
            let is_free = |task: &String| !self.team.roster().members.contains_key(&format!("{}/{task}", self.name));
            let task = (1..).map(|number| format!("attempt-{number}")).find(is_free).context("no name is free")?;
            let text = format!(
                "[You are now the sub-agent {}/{task}. Carry out the user's request yourself, in your own working folder.]",
                self.name
            );
            let role = self.config.role.as_ref().map(|role| role.name.clone());
            let member = Member { is_attempt: true, role, tasks: vec![text], ..Member::default() };
            let start =
                Start { forks: true, place: Place::OwnWorktree, goal: Some(Goal { attempts: 1, ..goal.clone() }) };
            self.spawn(&task, member, start).await?;
            if started == 0 {
                let is_cached = |roster: &Roster| attempts(roster).any(|(_, it)| it.is_answered || it.handle.is_none());
                let _ = tokio::time::timeout(CACHE_WAIT, self.team.until(is_cached)).await;
            }
        }
        Ok(())
    }

    async fn stop_attempts(&self) {
        for child in attempts(&self.team.roster()).filter_map(|(_, member)| member.handle.as_ref()) {
            child.close();
        }
        self.team.until(|roster| attempts(roster).all(|(_, member)| member.handle.is_none())).await;
    }

    /// Makes them plain children, of which only the winner still counts. Returns its report, and all their worktrees.
    fn close_attempts(&self, winner: &str, context: &CallContext) -> (String, Vec<worktree::Worktree>) {
        self.team.change(&context.events, |roster| {
            let names: Vec<_> = attempts(roster).map(|(name, _)| name.clone()).collect();
            let mailbox = roster.mailboxes.entry(self.name.clone()).or_default();
            let mut reports =
                mailbox.messages.extract_if(.., |message| names.contains(&message.from)).collect::<Vec<_>>();
            reports.retain(|message| message.from == winner && message.is_report);
            let mut report = reports.pop();
            if let Some(report) = &mut report {
                report.heading =
                    format!("[{winner} did that work and passed the check. Its changes are merged. Its report:]");
                mailbox.messages.push(report.clone());
            }
            let mut worktrees = Vec::new();
            for (name, member) in roster.members.iter_mut().filter(|(_, member)| member.is_attempt) {
                (member.is_attempt, member.suspended) = (false, false);
                if member.state == AgentState::Running {
                    member.state = AgentState::Interrupted;
                }
                if name != winner {
                    member.unread.clear();
                }
                worktrees.extend(member.worktree.as_ref().and_then(|path| worktree::around(&self.config, path)));
            }
            (report.map(|report| report.text).unwrap_or_default(), worktrees)
        })
    }

    /// A budget or an outage comes first, since more of the same work may then still pass.
    fn account_of_failure(&self) -> TurnEnd {
        let roster = self.team.roster();
        let ends: Vec<_> = attempts(&roster).filter_map(|(name, member)| Some((name, member.end.as_ref()?))).collect();
        if let Some((_, end)) =
            ends.iter().find(|(_, end)| matches!(end, TurnEnd::OverBudget(_) | TurnEnd::Fault { .. }))
        {
            return (*end).clone();
        }
        let lines: String =
            ends.iter().map(|(name, end)| format!("\n{name}: {}", end.failure().unwrap_or_default())).collect();
        TurnEnd::NotAccepted(format!(
            "no attempt passed the check, so nothing was merged. `uncut worktrees list` has their work.{lines}"
        ))
    }
}

fn attempts(roster: &Roster) -> impl Iterator<Item = (&String, &Member)> {
    roster.members.iter().filter(|(_, member)| member.is_attempt)
}

/// An attempt completes only by passing the check.
fn winner(roster: &Roster) -> Option<String> {
    attempts(roster).find(|(_, member)| matches!(member.state, AgentState::Completed(_))).map(|(name, _)| name.clone())
}
