//! Decides whether a command runs, and on which side of the sandbox.

use std::path::Path;

use uncut_protocol::{Action, ApprovalRequest, CallContext, Event, ToolError};
use uncut_shell::syntax::{self, Script};

use super::job::Side;
use super::loss;
use super::rules::Restriction;
use super::state::Shell;
use crate::approval::{AFTER_REFUSAL, Approved};

/// The model's request to leave the sandbox.
pub struct Escalation {
    pub justification: Option<String>,
    pub prefix: Option<Vec<String>>,
}

pub struct Proposal<'a> {
    pub command: &'a str,
    pub script: &'a Script,
    pub cwd: &'a Path,
}

impl Shell {
    pub(super) async fn permit(
        &self,
        proposal: &Proposal<'_>,
        escalation: Option<Escalation>,
        context: &CallContext,
    ) -> Result<Side, ToolError> {
        let (rules, confined) = (&self.settings.rules, self.settings.sandbox.confined);
        let by_rule = self.question_by_rule(proposal, context)?;
        if by_rule.is_none() && rules.allow(proposal.script) {
            return Ok(if confined { Side::Outside } else { Side::Inside });
        }
        let Some(Escalation { justification, prefix }) = escalation.filter(|_| confined) else {
            let by_policy = self.settings.approvals.question_for_any_change();
            let by_loss =
                if confined { loss::question(proposal.script, proposal.cwd, &context.work).await } else { None };
            if let Some(reason) =
                by_rule.or(by_loss).or(by_policy.filter(|_| !uncut_shell::is_read_only(proposal.script)))
            {
                // No prefix is offered: a saved rule would also lift the sandbox, which nobody asked for.
                self.ask(proposal, Side::Inside, reason, None, context).await?;
            }
            return Ok(Side::Inside);
        };
        let Some(justification) = justification.filter(|text| !text.trim().is_empty()) else {
            return Err(ToolError(
                "Not run: require_escalated needs a justification. Say in one sentence why the sandbox is in the way."
                    .into(),
            ));
        };
        let (reason, prefix) = match by_rule {
            Some(rule) => (format!("{rule}; {justification}"), None),
            None => (justification, rules.prefix_to_offer(proposal.script, prefix)),
        };
        self.ask(proposal, Side::Outside, reason, prefix, context).await?;
        Ok(Side::Outside)
    }

    /// What is typed into a command may be a command itself, and an approval covered only what the user saw.
    pub(super) async fn permit_typing(
        &self,
        text: &str,
        side: Side,
        cwd: &Path,
        context: &CallContext,
    ) -> Result<(), ToolError> {
        // A terminal turns a carriage return into a line break.
        let proposal = Proposal { command: text, script: &syntax::parse(&text.replace('\r', "\n")), cwd };
        let reason = self
            .question_by_rule(&proposal, context)?
            .or_else(|| (side == Side::Outside).then(|| "it runs outside the sandbox".into()))
            .or_else(|| self.settings.approvals.question_for_any_change());
        let Some(reason) = reason else { return Ok(()) };
        self.ask(&proposal, side, format!("this is typed into a running command, and {reason}"), None, context).await
    }

    /// Fails if a rule forbids the command.
    fn question_by_rule(&self, proposal: &Proposal, context: &CallContext) -> Result<Option<String>, ToolError> {
        match self.settings.rules.restriction(proposal.command, proposal.script) {
            Some(Restriction::Forbid(reason)) => Err(decline(proposal, reason, context)),
            Some(Restriction::Ask(reason)) => Ok(Some(reason)),
            None => Ok(None),
        }
    }

    async fn ask(
        &self,
        proposal: &Proposal<'_>,
        side: Side,
        reason: String,
        prefix: Option<Vec<String>>,
        context: &CallContext,
    ) -> Result<(), ToolError> {
        let outside_sandbox = side == Side::Outside || !self.settings.sandbox.confined;
        let action = Action::Command { command: proposal.command.into(), cwd: proposal.cwd.into(), outside_sandbox };
        let answer = self.settings.approvals.ask(context, ApprovalRequest { action, reason, prefix: prefix.clone() });
        if let (Approved::Always, Some(prefix)) = (answer.await.map_err(|why| decline(proposal, why, context))?, prefix)
            && let Err(error) = self.settings.rules.allow_always(&prefix)
        {
            let prefix = prefix.join(" ");
            context.events.emit(Event::Warning(format!("`{prefix}` is allowed for this session only: {error}")));
        }
        Ok(())
    }
}

fn decline(proposal: &Proposal, reason: String, context: &CallContext) -> ToolError {
    let error = ToolError(format!("Not run. {reason} {AFTER_REFUSAL}"));
    context.events.emit(Event::CommandDeclined { command: proposal.command.into(), reason });
    error
}
