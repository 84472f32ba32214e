//! The configuration in force, and where each value came from.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Value;
use uncut_network::HostPattern;
use uncut_protocol::Budget;
use uncut_providers::Catalog;
use uncut_session::Limits;
use uncut_tools::ApprovalPolicy;

use crate::base_files::BaseFiles;
use crate::layer::Layer;
use crate::requirements::Requirements;
use crate::values::{SandboxMode, Trust, Values};
use crate::{claude, keys};

#[derive(Clone)]
pub struct Config {
    pub values: Values,
    /// The built-in catalog, with the user's `catalog.toml`.
    pub catalog: Arc<Catalog>,
    /// uncut's own folder.
    pub home: PathBuf,
    pub cwd: PathBuf,
    /// The project's folder for which `cwd` stands. They differ only in a worktree.
    pub project_cwd: PathBuf,
    pub project_root: PathBuf,
    /// The root of the files being worked on: the project's, or a worktree of it.
    pub work_root: PathBuf,
    pub role: Option<Arc<Role>>,
    /// Those of its role, and of the roles of the agents above it. All of them hold.
    pub role_limits: Vec<RoleLimits>,
    /// Set for a review, whose instructions must not come from the change that it is about.
    pub base_files: Option<Arc<BaseFiles>>,
    /// Each call is synced to disk before it runs.
    pub is_durable: bool,
    /// From `--add-dir`.
    pub added_folders: Vec<PathBuf>,
    /// The user has agreed to downloads.
    pub yes: bool,
    pub warnings: Vec<String>,
    /// Warnings that `--strict-config` makes errors.
    pub(crate) unknown_keys: Vec<String>,
    /// No rules file is read.
    pub(crate) ignores_rules: bool,
    /// What the user has said of the project.
    pub(crate) trust: Option<Trust>,
    /// The project is trusted, and its hooks or servers are not those that the user agreed to.
    pub(crate) has_unapproved_commands: bool,
    /// The project's own `network.allow`.
    pub(crate) project_hosts: Option<Vec<HostPattern>>,
    pub requirements: Arc<Requirements>,
    pub claude: Arc<claude::Project>,
    /// Set for planning and reviews, in which nothing may change. It holds the policy that applies at other times.
    pub(crate) usual_policy: Option<(SandboxMode, ApprovalPolicy)>,
    /// Weakest first.
    pub(crate) layers: Vec<Layer>,
}

/// What a role tells the model. Its settings are among the [`Values`].
pub struct Role {
    pub name: String,
    pub instructions: String,
    /// The files that the model gets whole, ahead of the instructions.
    pub reads: Vec<String>,
    /// In US dollars, with the agents below it.
    pub max_cost: Option<f64>,
    /// It works in a worktree of its own.
    pub wants_worktree: bool,
}

/// What a role takes away from an agent and from those that it starts.
#[derive(Clone)]
pub struct RoleLimits {
    pub role: String,
    /// Paths and globs, from the working folder.
    pub writes: Option<Vec<String>>,
    pub tools: Option<Vec<String>>,
    pub denied_tools: Vec<String>,
    /// Apart from what it `writes`, its sandbox is read-only.
    pub is_read_only: bool,
}

impl Config {
    /// For planning and reviews. Whatever the rules allow and whoever could approve it, the model can change nothing.
    pub fn read_only(&self) -> Self {
        let mut config = self.clone();
        config.usual_policy.get_or_insert((self.values.sandbox_mode, self.values.approval_policy));
        if self.values.sandbox_mode == SandboxMode::DangerFullAccess && !uncut_sandbox::Host::detect().can_confine() {
            // With no sandbox to be had, whatever does more than read needs an approval, and none is given.
            config.values.approval_policy = ApprovalPolicy::Untrusted;
            return config;
        }
        config.values.sandbox_mode = SandboxMode::ReadOnly;
        if config.values.approval_policy == ApprovalPolicy::OnRequest {
            config.values.approval_policy = ApprovalPolicy::Never;
        }
        config
    }

    /// Whether this came from [`Self::read_only`].
    pub fn forbids_changes(&self) -> bool {
        self.usual_policy.is_some()
    }

    /// As it was before [`Self::read_only`].
    pub fn usual(&self) -> Cow<'_, Self> {
        let Some(policy) = self.usual_policy else { return Cow::Borrowed(self) };
        let mut config = Self { usual_policy: None, ..self.clone() };
        (config.values.sandbox_mode, config.values.approval_policy) = policy;
        Cow::Owned(config)
    }

    /// Whether the project's own config, rules, hooks and servers may be used.
    pub fn trusts_project(&self) -> bool {
        self.trust == Some(Trust::Trusted)
    }

    /// Whether the project's hooks and servers may run.
    pub fn trusts_project_commands(&self) -> bool {
        self.trusts_project() && !self.has_unapproved_commands
    }

    pub fn distrusts_project(&self) -> bool {
        self.trust == Some(Trust::Untrusted)
    }

    /// The project's `.uncut`, if it has one that is not uncut's home.
    pub fn project_folder(&self) -> Option<PathBuf> {
        let folder = self.project_root.join(".uncut");
        folder.canonicalize().is_ok_and(|real| Some(real) != self.home.canonicalize().ok()).then_some(folder)
    }

    pub(crate) fn untrusted_warning(ignored: &Path) -> String {
        format!("{} is ignored, because the project is not trusted. To trust it, run with --trust.", ignored.display())
    }

    pub fn trust_in(&self, project_root: &Path) -> Option<Trust> {
        let is_this =
            |path: &Path| self.resolve_path(&["projects"], path).canonicalize().is_ok_and(|path| path == project_root);
        self.values.projects.iter().find(|(path, _)| is_this(path)).and_then(|(_, project)| project.trust_level)
    }

    pub fn limits(&self) -> Limits {
        let default = Limits::default();
        Limits {
            output_tokens: self.values.tool_output_token_limit.map(Into::into),
            output_quota_bytes: self.values.tool_output_quota_bytes.map_or(default.output_quota_bytes, Into::into),
        }
    }

    pub fn budget(&self) -> Budget {
        Budget {
            dollars: self.values.max_cost.map(|cost| cost.0),
            tokens: self.values.max_tokens.map(Into::into),
            steps: self.values.max_steps.map(Into::into),
            time: self.values.max_time.map(|time| time.0),
        }
    }

    /// The folders of `--add-dir` and `writable_roots`, which may not exist.
    pub fn other_writable_folders(&self) -> Vec<PathBuf> {
        let key = ["sandbox_workspace_write", "writable_roots"];
        let roots = self.values.sandbox_workspace_write.writable_roots.iter();
        self.added_folders.iter().cloned().chain(roots.map(|root| self.resolve_path(&key, root))).collect()
    }

    /// Whether approvals and rules can let a command out of the sandbox.
    pub fn may_leave_sandbox(&self) -> bool {
        !self.requirements.need_sandbox() && !self.limits_writes() && !self.forbids_changes()
    }

    /// Whether a role names the only files that may be changed.
    pub fn limits_writes(&self) -> bool {
        self.role_limits.iter().any(|limits| limits.writes.is_some())
    }

    /// The working folder, then each folder above it up to the root of the work.
    pub(crate) fn folders_up_to_root(&self) -> impl Iterator<Item = &Path> {
        self.cwd.ancestors().take_while(|folder| folder.starts_with(&self.work_root))
    }

    /// The root of the git work tree that `cwd` is in.
    pub fn repository(&self) -> Option<&Path> {
        self.cwd.ancestors().find(|folder| uncut_sandbox::is_work_tree(folder))
    }

    /// Where a key got its value: a file and line, a flag or a role. `None` if nothing set it.
    pub fn origin(&self, key: &[&str]) -> Option<String> {
        self.deciding_layer(key).map(|layer| layer.place(key))
    }

    pub fn is_from_flag(&self, key: &[&str]) -> bool {
        self.deciding_layer(key).is_some_and(Layer::is_flag)
    }

    fn deciding_layer(&self, key: &[&str]) -> Option<&Layer> {
        self.layers.iter().rfind(|layer| layer.get(key).is_some())
    }

    /// A path that `key` holds, with `~` expanded. In a file it is relative to that file, in a flag to the working folder.
    pub fn resolve_path(&self, key: &[&str], path: &Path) -> PathBuf {
        if let (Ok(rest), Some(home)) = (path.strip_prefix("~"), std::env::home_dir()) {
            return home.join(rest);
        }
        self.deciding_layer(key).and_then(Layer::path).and_then(Path::parent).unwrap_or(&self.cwd).join(path)
    }

    /// A key's value in each layer that sets it, weakest first, with its place.
    pub(crate) fn in_each_layer(&self, key: &[&str]) -> Vec<(String, &Value)> {
        self.layers.iter().filter_map(|layer| layer.get(key).map(|value| (layer.place(key), value))).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.layers.iter().filter_map(Layer::path)
    }

    /// Every key that a layer sets, as its path.
    pub fn keys_set(&self) -> Vec<Vec<String>> {
        let mut keys: Vec<_> = self.layers.iter().flat_map(Layer::leaf_keys).collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// The value in force for a key, unless it may be a secret.
    pub fn shown_value(&self, key: &[&str]) -> Option<&Value> {
        keys::find(key).filter(|key| !key.secret)?;
        self.deciding_layer(key)?.get(key)
    }
}
