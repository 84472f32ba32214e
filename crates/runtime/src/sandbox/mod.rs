//! The sandbox and its gateway, from configuration.

mod caches;
mod exposed;
mod git;
mod own_files;
mod registries;
mod run;
mod surroundings;
mod variables;
mod workspace;

use std::ffi::OsString;
use std::sync::Arc;

use uncut_config::{Config, SandboxMode, environment, hidden, network, requirements, usage};
use uncut_network::{Gateway, proxy_variables};
use uncut_protocol::Events;
use uncut_sandbox::{Host, Policy};
use uncut_tools::{Approvals, OpenOwnFiles, Widen};

pub(crate) use self::git::{common_folder as git_folder, named_folder as named_git_folder};
use self::surroundings::UsersSurroundings;
use self::variables::Variables;

/// The sandbox of a run.
#[derive(Default)]
pub struct Sandbox {
    pub policy: Arc<Policy>,
    /// Set if a role names the only files that may be changed. It then holds for the file tools, in place of `policy`.
    pub role_policy: Option<Arc<Policy>>,
    /// More variables for confined commands, which lead tools to the proxy and to caches that they may write.
    pub env: Vec<(OsString, OsString)>,
    /// The variables that they do not get.
    pub withheld: Vec<OsString>,
    /// Commands reach the network through the gateway.
    pub uses_gateway: bool,
    /// The sandbox's part of what the model is told about its permissions.
    pub description: String,
    /// The protections that are off on this host.
    pub warnings: Vec<String>,
}

impl Sandbox {
    /// All the variables of a confined command.
    pub fn environment(&self, config: &Config) -> Vec<(OsString, OsString)> {
        let passed = environment::for_commands(config).into_iter().filter(|(name, _)| !self.withheld.contains(name));
        passed.chain(self.env.iter().cloned()).chain([("PWD".into(), config.cwd.clone().into())]).collect()
    }

    pub(crate) fn file_policy(&self) -> Arc<Policy> {
        self.role_policy.clone().unwrap_or_else(|| self.policy.clone())
    }

    pub(crate) fn open_own_files(&self) -> Option<OpenOwnFiles> {
        Some(own_files::opener(self.role_policy.clone()?, self.policy.clone()))
    }

    pub(crate) fn widen(&self) -> Option<Widen> {
        let policy =
            Some(self.policy.clone()).filter(|policy| !policy.writable.is_empty() && self.role_policy.is_none())?;
        Some(Arc::new(move |folders| workspace::widened(&policy, folders)))
    }
}

/// Fails if the mode needs a sandbox and this host has none.
pub fn prepare(config: &Config) -> anyhow::Result<Sandbox> {
    let mode = config.values.sandbox_mode;
    if mode != SandboxMode::ReadOnly && !config.requirements.allow_policy(mode, config.values.approval_policy) {
        return Err(usage!("{} does not allow this sandbox mode or approval policy.", requirements::FILE));
    }
    match mode {
        SandboxMode::DangerFullAccess if !config.limits_writes() => Ok(unconfined(config)),
        SandboxMode::DangerFullAccess if !Host::detect().can_confine() => for_role_without_sandbox(config),
        // With full access, a role's `writes` still need a sandbox.
        _ => confined(config, mode != SandboxMode::ReadOnly),
    }
}

fn unconfined(config: &Config) -> Sandbox {
    let description = "Sandbox mode: danger-full-access. Nothing confines your commands, so take care.".into();
    let warning = |key: &str| {
        let place = config.origin(&Vec::from_iter(key.split('.')))?;
        Some(format!("{place}: `{key}` does not hold for commands, since there is no sandbox"))
    };
    let warnings = ["deny_read", "network.deny"].into_iter().filter_map(warning).collect();
    Sandbox { description, warnings, ..Sandbox::default() }
}

/// Only the file tools can be held to a role's `writes` here.
fn for_role_without_sandbox(config: &Config) -> anyhow::Result<Sandbox> {
    let anywhere = Policy { confined: true, writable: vec!["/".into()], ..Policy::default() };
    let role_policy = Some(own_files::for_tools(config, &anywhere)?.into());
    let description = format!("Commands may only read. {}", own_files::describe(config));
    Ok(Sandbox { role_policy, description, ..Sandbox::default() })
}

fn confined(config: &Config, can_write: bool) -> anyhow::Result<Sandbox> {
    let host = Host::detect();
    if !host.can_confine() {
        return Err(usage!(
            "commands cannot be confined here: this host offers neither Landlock nor namespaces. If it is already \
             isolated, as a throwaway container is, pass --sandbox danger-full-access (or --dangerously-bypass-approvals-and-sandbox)."
        ));
    }
    let mut policy = hidden::read_policy(config);
    if policy.check(&config.cwd, false).is_err() {
        return Err(usage!(
            "{} is hidden by `deny_read`. Work elsewhere, or list it in `allow_read`.",
            config.cwd.display()
        ));
    }
    let (mut warnings, mut description) = (Vec::new(), "Sandbox mode: read-only. No file can be changed.".to_owned());
    let rules = network::rules(config);
    let has_network =
        can_write && !config.role_limits.iter().any(|limits| limits.is_read_only && limits.writes.is_some());
    if can_write {
        let folders = workspace::folders(config, &mut warnings);
        let names: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
        description = format!(
            "Sandbox mode: workspace-write. You can write in {} and the temporary folder, apart from git's hooks and \
             config, and .uncut.",
            names.join(", ")
        );
        workspace::open(config, &folders, &mut policy);
        policy.network = has_network && rules.is_open && !rules.restrict();
    }
    let mut role_policy = None;
    if config.limits_writes() {
        role_policy = Some(own_files::for_tools(config, &policy)?.into());
        if can_write {
            (policy, description) = (own_files::for_commands(config, &policy), own_files::describe(config));
        }
    }
    exposed::mask_or_refuse(config, host, &policy)?;
    let uses_gateway = has_network && !policy.network && host.namespaces;
    description += match (policy.network, host.namespaces) {
        (true, _) => " Commands can use the network.",
        _ if uses_gateway => {
            " Commands reach the hosts that the user allows through an HTTP proxy. The user can open a server that you start."
        }
        (false, true) => " Commands have no network, only a loopback that they share.",
        (false, false) => " Commands have no network.",
    };

    let inherited = environment::for_commands(config);
    let mut variables = Variables::new(&inherited);
    caches::provide(&mut policy, host, &mut variables);
    if uses_gateway {
        let (proxies, for_java) = proxy_variables();
        variables.added.extend(proxies);
        variables.append("GRADLE_OPTS", &for_java);
        variables.append("MAVEN_OPTS", &format!("{for_java} -Daether.connector.http.useSystemProperties=true"));
    }
    warnings.extend(gaps(host, &policy));
    if host.seatbelt && !policy.network && !rules.allow.is_empty() {
        warnings.push("macOS has no network namespaces, so `network.allow` holds only for web_fetch, and commands have no network".into());
    }
    let withheld = environment::withheld(config, &inherited);
    Ok(Sandbox {
        policy: Arc::new(policy),
        role_policy,
        env: variables.added,
        withheld,
        uses_gateway,
        description,
        warnings,
    })
}

/// Starts nothing until a connection needs it.
pub fn gateway(config: &Config, approvals: Approvals, events: Events) -> Arc<Gateway> {
    Arc::new(Gateway::new(
        network::rules(config),
        approvals.obstacle(),
        Box::new(UsersSurroundings::new(config)),
        events,
    ))
}

fn gaps(host: Host, policy: &Policy) -> Option<String> {
    let gaps = Some(host.gaps(policy).join("; ")).filter(|gaps| !gaps.is_empty())?;
    Some(match host.namespaces {
        true => format!("this kernel is older than Linux 6.12, so {gaps}"),
        false if host.needs_apparmor_profile() => {
            format!("AppArmor forbids namespaces here, and `uncut doctor` prints the cure. Until then {gaps}")
        }
        false => format!("this host forbids namespaces, so the sandbox is {host} alone: {gaps}"),
    })
}
