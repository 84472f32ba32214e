//! What the user can change in a running session. None of it is saved in the configuration.

use anyhow::{Context, ensure};
use uncut_config::SandboxMode::{self, DangerFullAccess, ReadOnly, WorkspaceWrite};
use uncut_config::{Choices, Config, Provider};
use uncut_protocol::front_end::Choice;
use uncut_tools::ApprovalPolicy::{self, Never, OnRequest, Untrusted};

use crate::review;

struct Preset {
    id: &'static str,
    label: &'static str,
    detail: &'static str,
    policy: (SandboxMode, ApprovalPolicy),
}

const PRESETS: [Preset; 4] = [
    Preset {
        id: "read-only",
        label: "Read only",
        detail: "Reads freely, and asks before any change",
        policy: (ReadOnly, OnRequest),
    },
    Preset {
        id: "untrusted",
        label: "Ask first",
        detail: "Asks before each edit, and each command that does more than read",
        policy: (WorkspaceWrite, Untrusted),
    },
    Preset {
        id: "workspace-write",
        label: "Workspace",
        detail: "Works in this project, and asks to leave the sandbox",
        policy: (WorkspaceWrite, OnRequest),
    },
    Preset {
        id: "danger-full-access",
        label: "Full access",
        detail: "No sandbox and no questions",
        policy: (DangerFullAccess, Never),
    },
];

#[derive(Clone)]
pub struct Settings {
    pub config: Config,
    pub planning: bool,
    pub reviewing: bool,
    /// The effort that the configuration gave, which applies again when the model changes.
    pub first_effort: Option<String>,
    /// What the user has changed since the start. It holds for a new session too.
    pub changed: Choices,
    /// What the open session was given in its earlier runs.
    pub restored: Choices,
}

impl Settings {
    pub fn new(config: Config, reviewing: bool) -> Self {
        Self {
            first_effort: config.values.model_reasoning_effort.clone(),
            config,
            planning: false,
            reviewing,
            changed: Choices::default(),
            restored: Choices::default(),
        }
    }

    /// The configuration to launch with.
    pub fn in_force(&self) -> Config {
        if self.reviewing {
            review::config(&self.config)
        } else if self.planning {
            self.config.read_only()
        } else {
            self.config.clone()
        }
    }

    /// Apart from planning.
    pub fn policy(&self) -> (SandboxMode, ApprovalPolicy) {
        let values = &self.config.values;
        (values.sandbox_mode, values.approval_policy)
    }

    /// What the session is to go on with in its next run.
    pub fn choices(&self) -> Choices {
        self.changed.clone().or(&self.restored).or(&Choices::of_flags(&self.config))
    }

    pub fn mode(&self) -> &'static str {
        if self.reviewing {
            review::MODE
        } else if self.planning {
            include_str!("../../prompts/plan.md").trim_end()
        } else {
            ""
        }
    }

    /// `name` is `PROVIDER MODEL`, or a model alone. That stays with the `current` provider unless only another serves it.
    pub fn with_model(&self, name: &str, current: Option<&Provider>) -> anyhow::Result<Self> {
        let (config, name) = (&self.config, name.trim());
        ensure!(!name.is_empty(), "name a model");
        let (provider, model) = match name.split_once(' ').filter(|(id, _)| Provider::ids(config).contains(id)) {
            Some((id, model)) => (Some(id.to_owned()), model.trim()),
            None => {
                let all = Provider::all(config)?;
                let others = all.iter().filter(|other| !other.lacks_key() && !other.lacks_address());
                let serving = current.into_iter().chain(others).find(|provider| provider.serves(config, name));
                (serving.or(current).map(|provider| provider.id.clone()), name)
            }
        };
        let mut new = self.clone();
        (new.changed.effort, new.restored.effort) = (None, None);
        let values = &mut new.config.values;
        (values.model, values.model_reasoning_effort) = (Some(model.into()), self.first_effort.clone());
        values.model_provider = provider.or(values.model_provider.take());
        Ok(new)
    }

    pub fn with_effort(&self, effort: &str) -> anyhow::Result<Self> {
        let is_word = !effort.is_empty() && effort.bytes().all(|byte| byte.is_ascii_lowercase());
        ensure!(is_word, "{effort:?} is not an effort. Give one word, such as low, medium or high");
        let mut new = self.clone();
        new.config.values.model_reasoning_effort = Some(effort.into());
        new.changed.effort = Some(effort.into());
        Ok(new)
    }

    pub fn with_permissions(&self, id: &str) -> anyhow::Result<Self> {
        let unknown =
            || format!("there are no permissions {id:?}. Use one of {}", PRESETS.map(|preset| preset.id).join(", "));
        let preset = PRESETS.into_iter().find(|preset| preset.id == id).with_context(unknown)?;
        ensure!(self.allows(&preset), "{} does not allow the permissions {id:?}", uncut_config::requirements::FILE);
        let mut new = self.clone();
        (new.config.values.sandbox_mode, new.config.values.approval_policy) = preset.policy;
        (new.changed.sandbox_mode, new.changed.approval_policy) = (Some(preset.policy.0), Some(preset.policy.1));
        Ok(new)
    }

    /// The preset that is nearest to the configuration.
    pub fn permissions(&self) -> &'static str {
        match (self.config.values.sandbox_mode, self.config.values.approval_policy) {
            (ReadOnly, _) => "read-only",
            (WorkspaceWrite, Untrusted) => "untrusted",
            (WorkspaceWrite, _) => "workspace-write",
            (DangerFullAccess, _) => "danger-full-access",
        }
    }

    pub fn permission_choices(&self) -> Vec<Choice> {
        let choice = |Preset { id, label, detail, .. }| Choice {
            id: id.into(),
            label: label.into(),
            detail: detail.into(),
            current: id == self.permissions(),
        };
        PRESETS.into_iter().filter(|preset| self.allows(preset)).map(choice).collect()
    }

    fn allows(&self, &Preset { policy: (mode, approvals), .. }: &Preset) -> bool {
        self.config.requirements.allow_policy(mode, approvals)
    }
}
