//! The settings that a session remembers, because a flag or a command chose them.

use serde::{Deserialize, Serialize};
use uncut_tools::ApprovalPolicy;

use crate::config::Config;
use crate::values::SandboxMode;

/// What no flag or command chose goes on following the configuration files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub effort: Option<String>,
    pub sandbox_mode: Option<SandboxMode>,
    pub approval_policy: Option<ApprovalPolicy>,
}

impl Choices {
    pub fn of_flags(config: &Config) -> Self {
        let (values, is_flag) = (&config.values, |key| config.is_from_flag(&[key]));
        Self {
            effort: values.model_reasoning_effort.clone().filter(|_| is_flag("model_reasoning_effort")),
            sandbox_mode: is_flag("sandbox_mode").then_some(values.sandbox_mode),
            approval_policy: is_flag("approval_policy").then_some(values.approval_policy),
        }
    }

    /// These, and those of `weaker` that they leave open.
    #[must_use]
    pub fn or(self, weaker: &Self) -> Self {
        Self {
            effort: self.effort.or(weaker.effort.clone()),
            sandbox_mode: self.sandbox_mode.or(weaker.sandbox_mode),
            approval_policy: self.approval_policy.or(weaker.approval_policy),
        }
    }

    /// Returns each value that changed, in words. A role or an administrator can forbid a wider policy.
    pub fn apply_to(&self, config: &mut Config) -> Vec<String> {
        let (mut changes, values) = (Vec::new(), &mut config.values);
        if let Some(effort) = self.effort.clone().filter(|_| self.effort != values.model_reasoning_effort) {
            changes.push(format!("the effort {effort}"));
            values.model_reasoning_effort = Some(effort);
        }
        let mut mode = self.sandbox_mode.unwrap_or(values.sandbox_mode);
        if config.role.is_some() {
            mode = mode.min(values.sandbox_mode);
        }
        let approvals = self.approval_policy.unwrap_or(values.approval_policy);
        if config.requirements.allow_policy(mode, approvals) {
            changes.extend((mode != values.sandbox_mode).then(|| format!("the sandbox {}", word(mode))));
            changes.extend(
                (approvals != values.approval_policy).then(|| format!("the approval policy {}", word(approvals))),
            );
            (values.sandbox_mode, values.approval_policy) = (mode, approvals);
        }
        changes
    }
}

fn word(setting: impl Serialize) -> String {
    serde_json::json!(setting).as_str().unwrap_or_default().to_owned()
}
