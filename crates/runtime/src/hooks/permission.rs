//! `PermissionRequest` hooks, which may answer a request for approval in the user's place.

use async_trait::async_trait;
use serde_json::json;
use uncut_config::hooks::HookEvent;
use uncut_protocol::{Action, ApprovalRequest, Decision, Event, StandIn};

use super::Hooks;

#[async_trait]
impl StandIn for Hooks {
    /// A hook that is silent or broken leaves the question to the user. One refusal outweighs any approval.
    async fn answer(&self, request: &ApprovalRequest) -> Option<Decision> {
        let context = self.state().context.clone()?;
        let server_tool;
        let (names, input, paths): (&[&str], _, &[_]) = match &request.action {
            Action::Command { command, outside_sandbox, .. } => {
                (&["Bash", "exec_command"], json!({"command": command, "outside_sandbox": outside_sandbox}), &[])
            }
            Action::Folder { folder, command } => {
                (&["Bash", "exec_command"], json!({"command": command, "extra_folder": folder.to_string_lossy()}), &[])
            }
            Action::Edit { paths, diff } => (&["apply_patch", "Edit", "Write"], json!({ "diff": diff }), paths),
            Action::ServerCall { server, tool, arguments } => {
                server_tool = format!("mcp__{server}__{tool}");
                (&[&*server_tool], arguments.clone(), &[])
            }
            Action::Host(host) => (&["WebFetch"], json!({ "host": host }), &[]),
            _ => return None,
        };
        let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        let fields = json!({"tool_name": names[0], "tool_input": input, "tool_paths": paths, "reason": request.reason});
        let answers = self.run(HookEvent::PermissionRequest, names, &context, fields).await;
        if let Some(reason) = answers.iter().find_map(|(_, answer)| answer.objection.as_ref()) {
            return Some(Decision::Refused(format!("the user's hook said no. {reason}")));
        }
        let (hook, _) = answers.iter().find(|(_, answer)| answer.approves)?;
        // One that ran for each of several files must have approved them all.
        let mut own = answers.iter().filter(|(other, _)| std::ptr::eq(*other, *hook));
        let runs = if hook.is_per_file { paths.len().max(1) } else { 1 };
        if own.clone().count() < runs || !own.all(|(_, answer)| answer.approves) {
            return None;
        }
        context.events.emit(Event::Notice(format!("The {hook} approved a call.")));
        Some(Decision::Once)
    }
}
