//! Decides whether a command runs, and on which side of the sandbox.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use uncut_network::{Lease, Target};
use uncut_protocol::{Action, ApprovalRequest, CallContext, Event, ToolError};
use uncut_sandbox::{join, real_path};
use uncut_shell::syntax::{self, Script};

use super::compartment::Compartment;
use super::job::Side;
use super::loss;
use super::rules::Restriction;
use super::state::{Shell, ShellSettings};
use crate::approval::{AFTER_REFUSAL, Approved};

/// The model's request to leave the sandbox.
pub struct Escalation {
    pub justification: Option<String>,
    pub prefix: Option<Vec<String>>,
}

/// The model's request for a little more, within the sandbox.
pub struct Extras<'a> {
    pub folder: Option<&'a Path>,
    pub host: Option<&'a str>,
    pub justification: Option<&'a str>,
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
        if self.settings.only_reads && !uncut_shell::is_read_only(proposal.script) {
            return Err(decline(
                proposal,
                "Your role's commands may only read here. Use an edit tool.".into(),
                context,
            ));
        }
        if by_rule.is_none() && rules.allow(proposal.script) {
            return Ok(if confined && !self.settings.must_confine { Side::Outside } else { Side::Inside });
        }
        if escalation.is_some() && self.settings.must_confine {
            let who = if self.settings.open_own_files.is_some() { "Your role" } else { "The administrator" };
            return Err(decline(proposal, format!("{who} lets no command leave the sandbox."), context));
        }
        let Some(Escalation { justification, prefix }) = escalation.filter(|_| confined) else {
            let by_policy =
                self.settings.approvals.question_for_any_change().filter(|_| !rules.spare_question(proposal.script));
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

    /// The sandbox for a command, with the folders that the user has opened. Undo then covers those too.
    pub(super) async fn permit_extras(
        &self,
        proposal: &Proposal<'_>,
        Extras { folder, host, justification }: Extras<'_>,
        lease: &Lease,
        context: &CallContext,
    ) -> Result<Arc<Compartment>, ToolError> {
        let ShellSettings { sandbox, gateway, approvals, .. } = &self.settings;
        let reason = justification.filter(|text| !text.trim().is_empty()).unwrap_or("the model asks for it");
        let refuse = |why: String| decline(proposal, why, context);
        if let Some(host) = host.filter(|_| sandbox.confined && !sandbox.network) {
            let target = Target::parse(host)
                .ok_or_else(|| ToolError("Not run: extra_host must be HOST or HOST:PORT.".into()))?;
            let gateway = gateway.as_ref().ok_or_else(|| refuse("Commands have no network in this sandbox.".into()))?;
            gateway
                .attend(&*context.approver, lease, gateway.admit(&target, reason))
                .await
                .map_err(|why| refuse(why.0))?;
        }

        let mut folders = self.opened.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let folder = folder.map(|folder| real_path(&join(proposal.cwd, folder))).transpose()?;
        let is_needed =
            |folder: &PathBuf| sandbox.check(folder, true).is_err() && !folders.iter().any(|it| folder.starts_with(it));
        if let Some(folder) = folder.filter(is_needed) {
            folders.insert(folder.clone());
            let cannot = |why| refuse(format!("{} cannot be opened: {why}.", folder.display()));
            self.compartment_with(&Vec::from_iter(folders.clone())).map_err(cannot)?;
            let action = Action::Folder { folder: folder.clone(), command: proposal.command.into() };
            let answer = approvals.ask(context, ApprovalRequest { action, reason: reason.into(), prefix: None }).await;
            let advice = |why| refuse(format!("{why} The user can allow it with --add-dir {}.", folder.display()));
            if !matches!(answer.map_err(advice)?, Approved::Once) {
                self.opened.lock().unwrap_or_else(PoisonError::into_inner).insert(folder);
            }
        }
        for folder in &folders {
            context.work.cover_folder(folder.clone()).await;
            std::fs::create_dir_all(folder)
                .map_err(|error| ToolError(format!("Not run: {}: {error}.", folder.display())))?;
        }
        self.compartment_with(&Vec::from_iter(folders)).map_err(ToolError)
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
