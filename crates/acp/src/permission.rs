//! A question for the user, and the answer as a decision.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome, RequestPermissionRequest,
    ToolCallContent, ToolCallUpdate, ToolCallUpdateFields,
};
use uncut_protocol::{Action, ApprovalRequest, Decision};
use uncut_text::fenced;

use crate::editor::Editor;

const ONCE: &str = "once";
const SESSION: &str = "session";
const ALWAYS: &str = "always";
const REFUSE: &str = "refuse";
/// The protocol has only buttons for a question, so each option is one, with its label after this.
const ANSWER: &str = "answer:";
const IN_CHAT: &str = "in-chat";

/// Anything but a choice to allow is a refusal.
pub fn ask(
    editor: &Editor,
    mut call: ToolCallUpdate,
    request: &ApprovalRequest,
) -> impl Future<Output = Decision> + use<> {
    let shown = call.fields.content.unwrap_or_default();
    call.fields = ToolCallUpdateFields::new()
        .kind(call.fields.kind)
        .title(call.fields.title)
        .raw_input(call.fields.raw_input)
        .locations(call.fields.locations)
        .content([explain(request, !shown.is_empty()), shown].concat());
    let mut options = vec![PermissionOption::new(ONCE, "Allow once", Kind::AllowOnce)];
    if matches!(request.action, Action::Host(_) | Action::Folder { .. }) {
        options.push(PermissionOption::new(SESSION, "Allow for this session", Kind::AllowAlways));
    }
    if let Action::Host(host) = &request.action {
        options.push(PermissionOption::new(ALWAYS, format!("Always allow {host}"), Kind::AllowAlways));
    }
    if let Some(prefix) = request.prefix.as_ref().map(|words| words.join(" ")) {
        let name = match request.action {
            Action::ServerCall { .. } => format!("Allow {prefix} for this session"),
            _ => format!("Always allow commands that start with {prefix}"),
        };
        options.push(PermissionOption::new(ALWAYS, name, Kind::AllowAlways));
    }
    options.push(PermissionOption::new(REFUSE, "Refuse", Kind::RejectOnce));
    if let Action::Question(question) = &request.action {
        let answer =
            |(label, _): &(String, String)| PermissionOption::new(format!("{ANSWER}{label}"), label, Kind::AllowOnce);
        options = question.options.iter().map(answer).collect();
        options.push(PermissionOption::new(IN_CHAT, "Answer in the chat", Kind::RejectOnce));
    }
    let sent = editor.connection.send_request(RequestPermissionRequest::new(editor.session.clone(), call, options));
    async move {
        match sent.block_task().await.map(|response| response.outcome) {
            Ok(RequestPermissionOutcome::Selected(chosen)) => match &*chosen.option_id.0 {
                ONCE => Decision::Once,
                SESSION => Decision::Session,
                ALWAYS => Decision::Always,
                IN_CHAT => Decision::Refused(
                    "the user wants to answer in a message, so end your turn with the question".into(),
                ),
                id if let Some(label) = id.strip_prefix(ANSWER) => Decision::Answered(label.into()),
                _ => Decision::Refused("the user refused".into()),
            },
            Ok(_) => Decision::Refused("the question was cancelled".into()),
            Err(error) => Decision::Refused(format!("the editor could not ask the user: {}", error.message)),
        }
    }
}

fn explain(request: &ApprovalRequest, has_diffs: bool) -> Vec<ToolCallContent> {
    let what = match &request.action {
        Action::Command { command, cwd, outside_sandbox } => {
            let side = if *outside_sandbox { "outside" } else { "inside" };
            format!("{command}\n\nRuns in {}, {side} the sandbox.", cwd.display())
        }
        Action::ServerCall { server, tool, arguments } => format!("{server}: {tool} {arguments:#}"),
        Action::Edit { diff, .. } if !has_diffs => diff.clone(),
        Action::Edit { paths, .. } => {
            paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join("\n")
        }
        Action::Host(host) => format!("Connect to {host} from the sandbox."),
        Action::Folder { folder, command } => {
            format!("{command}\n\nStays in the sandbox, and writes in {}.", folder.display())
        }
        Action::Question(question) => {
            let options: String =
                question.options.iter().map(|(label, about)| format!("\n- {label}: {about}")).collect();
            return vec![fenced(&format!("{}{options}\nAsked by {}", question.text, request.reason)).into()];
        }
        other => format!("{other:?}"),
    };
    vec![fenced(&format!("{what}\nWhy: {}", request.reason)).into()]
}
