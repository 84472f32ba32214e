//! The role, the settings and the worktree that a session remembers, and goes on with.

use std::path::PathBuf;

use uncut_config::{Choices, Config, SandboxMode, roles, usage};
use uncut_session::{Section, Session, role_name_in};

use super::settings::Settings;
use crate::role;
use crate::worktree::{self, Made};

/// What the log of an earlier session says.
pub struct Remembered {
    id: String,
    cwd: PathBuf,
    role: Option<String>,
    role_had_limits: bool,
    /// It has a name, and has not run yet.
    is_new: bool,
}

impl Remembered {
    pub fn by(session: &Session) -> Self {
        let role = role_name_in(session.state().context(Section::Role)).map(str::to_owned);
        Self {
            id: session.id().into(),
            cwd: session.cwd().into(),
            role,
            role_had_limits: role::was_limited(session),
            is_new: session.state().setup().is_none(),
        }
    }

    /// Without this, a resume would lift what the role forbids. Returns the role in words.
    pub fn restore_role(&self, config: &mut Config) -> anyhow::Result<Option<String>> {
        let Some(role) = self.role.as_ref().filter(|_| config.role.is_none()) else { return Ok(None) };
        if roles::exists(config, role) {
            config.take_role(role)?;
            return Ok(Some(format!("the role {role}")));
        } else if self.role_had_limits {
            return Err(usage!(
                "the session's role {role} has limits, and its file is gone. Put it back, or give --agent another role."
            ));
        }
        Ok(None)
    }
}

/// Gives a session the effort and the permissions that it `remembers`, where no flag says otherwise. Returns them in words.
pub fn restore_choices(settings: &mut Settings, given: &Config, remembers: Choices) -> Vec<String> {
    // What the session before this one was given back is not this one's.
    let (values, old) = (&mut settings.config.values, &settings.restored);
    if old.effort.is_some() {
        values.model_reasoning_effort.clone_from(&given.values.model_reasoning_effort);
    }
    if old.sandbox_mode.is_some() || old.approval_policy.is_some() {
        (values.sandbox_mode, values.approval_policy) = (given.values.sandbox_mode, given.values.approval_policy);
    }
    let flags = Choices::of_flags(given);
    settings.restored = Choices {
        effort: remembers.effort.filter(|_| flags.effort.is_none()),
        sandbox_mode: remembers.sandbox_mode.filter(|_| flags.sandbox_mode.is_none()),
        approval_policy: remembers.approval_policy.filter(|_| flags.approval_policy.is_none()),
    };
    let Settings { changed, restored, config, .. } = settings;
    changed.effort.take_if(|_| restored.effort.is_some());
    changed.sandbox_mode.take_if(|_| restored.sandbox_mode.is_some());
    changed.approval_policy.take_if(|_| restored.approval_policy.is_some());
    changed.apply_to(config);
    restored.apply_to(config)
}

/// It is quick, and spares most starts a change of threads.
pub fn may_need_worktree(config: &Config, session: Option<&Remembered>, wants: bool) -> bool {
    wants || session.is_some() || config.role.is_some()
}

/// Moves `config` to the session's worktree, or to a new one if it `wants` one or its role does.
pub fn enter_worktree(config: &mut Config, session: Option<&Remembered>, wants: bool) -> anyhow::Result<Option<Made>> {
    let earlier = session.filter(|session| !session.is_new).and_then(|session| worktree::around(config, &session.cwd));
    let can_write = config.values.sandbox_mode != SandboxMode::ReadOnly;
    let wants = wants || (can_write && config.role.as_ref().is_some_and(|role| role.wants_worktree));
    let name = match (&earlier, session) {
        (Some(worktree), _) if config.cwd.starts_with(&worktree.path) => return Ok(None),
        (Some(worktree), _) if config.repository().is_none() => {
            return Err(usage!(
                "the session works in the worktree {}. Go on with it from its project.",
                worktree.path.display()
            ));
        }
        (Some(worktree), _) => worktree.name.clone(),
        (None, _) if !wants => return Ok(None),
        (None, Some(session)) if session.is_new => session.id.clone(),
        (None, _) => worktree::unique_name(),
    };
    let mut made = worktree::open_or_create(config, &name)?;
    config.warnings.extend(made.warning.take());
    if made.is_new && earlier.is_some() {
        config.warnings.push(format!("the session's worktree {name} was removed, so it goes on in a new one"));
    }
    worktree::enter(config, &made.worktree)?;
    if let Some(session) = session.filter(|session| earlier.is_some() && session.cwd.is_dir()) {
        config.cwd.clone_from(&session.cwd);
    }
    Ok(Some(made))
}
