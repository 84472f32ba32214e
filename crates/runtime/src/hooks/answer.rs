//! What a hook says, by its exit code and its output.

use anyhow::{anyhow, bail};
use serde::Deserialize;
use serde_json::Value;
use uncut_config::hooks::HookEvent;

use super::process::Exited;

#[derive(Debug, Default)]
pub struct Answer {
    /// The reason for exit code 2, `block` or `deny`.
    pub objection: Option<String>,
    /// It answers a `PermissionRequest` with `allow`.
    pub approves: bool,
    /// The reason for `"continue": false`.
    pub halt: Option<String>,
    /// For the model.
    pub context: Option<String>,
    /// For the user.
    pub message: Option<String>,
    pub new_input: Option<Value>,
    /// It failed in a way that the protocol says decides nothing.
    pub failure: Option<String>,
    /// It could not decide, and the objection says why.
    pub is_broken: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Output {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
    /// Where people put them by mistake.
    #[serde(flatten)]
    at_top: Specific,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Specific {
    additional_context: Option<String>,
    permission_decision: Option<Decision>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    #[serde(alias = "approve")]
    Allow,
    /// A call that someone should have been asked about must not run.
    #[serde(alias = "deny", alias = "ask")]
    Block,
}

impl Answer {
    /// It is an error if the hook broke. That reads as the end of "the hook …".
    pub fn read(event: HookEvent, exited: &Exited) -> anyhow::Result<Self> {
        use HookEvent::{SessionStart, UserPromptSubmit};
        let stdout = exited.stdout.trim();
        let can_object = event.can_block() || event == HookEvent::PermissionRequest;
        match exited.code {
            0 => {}
            2 if can_object => {
                // Test runners print their failures on stdout.
                let said = format!("{stdout}\n{}", exited.stderr.trim());
                return Ok(Self { objection: Some(reason(Some(said))), ..Self::default() });
            }
            // How a shell reports a program that it cannot run, cannot find, or that a signal has killed.
            126 | 127 | 129..=192 => bail!(exited.complaint()),
            _ => return Ok(Self { failure: Some(exited.complaint()), ..Self::default() }),
        }
        let is_context = matches!(event, SessionStart | UserPromptSubmit | HookEvent::SubagentStart);
        let as_text =
            Self { context: (is_context && !stdout.is_empty()).then(|| stdout.to_owned()), ..Self::default() };
        // A script often lets other programs print before it gives its answer.
        let last_object = stdout.rfind("\n{").map(|at| &stdout[at + 1..]).filter(|_| !is_context);
        let Some(json) = last_object.or(stdout.starts_with('{').then_some(stdout)) else { return Ok(as_text) };
        let parsed = serde_json::from_str::<Value>(stdout).or_else(|_| serde_json::from_str(json));
        let value = match parsed {
            Ok(value) if value.as_object().is_some_and(|fields| fields.is_empty()) => return Ok(Self::default()),
            Ok(value) if FIELDS.iter().any(|field| value.get(field).is_some()) => value,
            Ok(value) if !is_context && says_no(&value) => value,
            Err(error) if FIELDS.iter().any(|field| json.contains(field)) || (error.is_eof() && !is_context) => {
                bail!("printed broken JSON: {error}")
            }
            _ => return Ok(as_text),
        };
        if event == HookEvent::PermissionRequest && value["hookSpecificOutput"]["decision"].is_object() {
            return Self::of_permission(&value["hookSpecificOutput"]["decision"]);
        }
        let seems_to_object = says_no(&value);
        let output: Output = serde_path_to_error::deserialize(value)
            .map_err(|error| anyhow!("gave an answer that is not valid: {error}"))?;
        let specific = output.hook_specific_output.unwrap_or(output.at_top);
        let objects = [output.decision, specific.permission_decision].contains(&Some(Decision::Block));
        if seems_to_object && !objects {
            bail!("seems to object, in a field that is not `decision` or `permissionDecision`");
        }
        if objects && !can_object {
            bail!("cannot block, though `\"continue\": false` can end the turn");
        }
        Ok(Self {
            objection: objects.then(|| reason(specific.permission_decision_reason.or(output.reason))),
            halt: (output.r#continue == Some(false)).then(|| reason(output.stop_reason)),
            context: specific.additional_context.filter(|context| !context.trim().is_empty()),
            message: output.system_message,
            new_input: specific.updated_input,
            ..Self::default()
        })
    }

    fn of_permission(decision: &Value) -> anyhow::Result<Self> {
        match decision["behavior"].as_str() {
            // The call would run as it is, and not as the hook approved it.
            Some("allow") if !decision["updatedInput"].is_null() => {
                bail!("cannot rewrite a call here. Use `PreToolUse`")
            }
            Some("allow") => Ok(Self { approves: true, ..Self::default() }),
            Some("deny") => {
                Ok(Self { objection: Some(reason(decision["message"].as_str().map(str::to_owned))), ..Self::default() })
            }
            _ => bail!("gave a `behavior` that is neither `allow` nor `deny`"),
        }
    }
}

/// JSON with none of these is text like any other.
const FIELDS: [&str; 8] = [
    "continue",
    "systemMessage",
    "suppressOutput",
    "decision",
    "hookSpecificOutput",
    "additionalContext",
    "permissionDecision",
    "updatedInput",
];

fn says_no(value: &Value) -> bool {
    let fields = [value, &value["hookSpecificOutput"], &value["hook_specific_output"]];
    let mut texts =
        fields.into_iter().filter_map(Value::as_object).flat_map(|fields| fields.values()).filter_map(Value::as_str);
    texts.any(|text| ["block", "deny"].contains(&text))
}

fn reason(text: Option<String>) -> String {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).unwrap_or("It gave no reason.").to_owned()
}
