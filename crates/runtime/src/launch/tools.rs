//! The tools of a run, under its sandbox and approval policy.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use uncut_agent::Toolbox;
use uncut_config::{Config, environment, rules};
use uncut_mcp::ServerContext;
use uncut_protocol::{Events, Tool};
use uncut_sandbox::Files;
use uncut_tools::{
    ApplyPatch, ApprovalPolicy, Approvals, EditFile, EditNotebook, ListFiles, ReadFile, RequestUserInput, Search,
    Shell, ShellSettings, UpdatePlan, ViewImage, WriteFile,
};

use crate::mcp;
use crate::processes::Processes;
use crate::sandbox::{self, Sandbox};
use crate::undo::{self, Recorder};
use crate::web_fetch::WebFetch;

pub struct ToolSetup {
    pub toolbox: Toolbox,
    pub files: Arc<Files>,
    pub processes: Processes,
    /// What the model is told about the policy.
    pub permissions: String,
    /// Whether commands can run `rg`.
    pub has_rg: bool,
    pub warnings: Vec<String>,
}

/// Who is there to be asked.
#[derive(Clone, Copy)]
pub struct Attendance {
    pub has_user: bool,
    /// A `PermissionRequest` hook can approve in the user's place.
    pub has_hook: bool,
}

pub fn assemble(
    config: &Config,
    Attendance { has_user, has_hook }: Attendance,
    mut running: Option<Processes>,
    parent: Option<&Processes>,
    events: Events,
) -> anyhow::Result<ToolSetup> {
    environment::mask_credentials(config);
    let (sandbox, rules) = (sandbox::prepare(config)?, rules::load(config)?);
    let approvals_under = |config: &Config| Approvals {
        policy: config.values.approval_policy,
        attended: (has_user || has_hook) && !config.forbids_changes(),
    };
    // The servers and the recorder outlast planning.
    let (approvals, usual) = (approvals_under(config), config.usual());
    let sibling = match &mut running {
        Some(processes) => switch_mode(processes, config, approvals, &events),
        None => None,
    };
    let permissions = permissions(config, &sandbox, approvals);
    let warnings = [sandbox.warnings.clone(), rules.warnings.clone(), undo::roll_back_killed_edits(config)].concat();

    let borrowed = parent.map(|parent| parent.recorder.clone()).filter(|recorder| recorder.covers(config));
    let (owns_recorder, recorder) = (borrowed.is_none(), borrowed.unwrap_or_else(|| Recorder::new(&usual)));
    let shared = running.as_ref().or(parent).map(|processes| processes.gateway.clone());
    let gateway = shared.unwrap_or_else(|| sandbox::gateway(config, approvals, events.clone()));
    let files = Files::new(config.cwd.clone(), sandbox.file_policy()).with_edit_journals(undo::edit_journals(config));
    let files = Arc::new(files);
    let patch: Arc<dyn Tool> = Arc::new(ApplyPatch::new(files.clone(), approvals));
    let shell_settings = |sandbox: Sandbox| ShellSettings {
        cwd: config.cwd.clone(),
        shell: environment::shell_program(),
        env: environment::for_commands(config),
        widen: sandbox.widen(),
        open_own_files: sandbox.open_own_files(),
        only_reads: (sandbox.role_policy.is_some() || config.forbids_changes()) && !sandbox.policy.confined,
        forbids_changes: config.forbids_changes(),
        sandbox: sandbox.policy,
        sandbox_env: sandbox.env,
        withheld: sandbox.withheld,
        gateway: sandbox.uses_gateway.then(|| gateway.clone()),
        must_confine: !config.may_leave_sandbox(),
        approvals,
        parent: parent.map(|parent| parent.shell.clone()),
        end_mark: recorder.end_mark(),
        ..ShellSettings::default()
    };
    let settings = ShellSettings {
        patch_tool: Some(patch.clone()),
        rules: rules.into_rules(&config.home),
        ..shell_settings(sandbox)
    };
    let mut check_shell = None;
    if config.limits_writes() && !config.forbids_changes() {
        let mut wider = config.clone();
        wider.role_limits.clear();
        check_shell = Some(Shell::new(shell_settings(sandbox::prepare(&wider)?)));
    }
    let has_rg = is_on_path("rg", &settings);
    let processes = match running {
        Some(running) if sibling.is_some() => {
            let check_shell = running.check_shell.clone().or(check_shell);
            Processes { shell: Shell::new(ShellSettings { sibling, ..settings }), check_shell, ..running }
        }
        Some(running) => running,
        None => Processes {
            shell: Shell::new(settings),
            forbids_changes: config.forbids_changes(),
            set_aside: None,
            check_shell,
            servers: match parent {
                Some(parent) => parent.servers.clone(),
                None => {
                    let context = ServerContext { has_user, ..mcp::server_context(&usual, approvals_under(&usual)) };
                    mcp::start_in(context, &usual, events.clone())?
                }
            },
            owns_servers: parent.is_none(),
            gateway: gateway.clone(),
            events,
            recorder,
            owns_recorder,
        },
    };
    let others: [Arc<dyn Tool>; 4] = [
        patch,
        Arc::new(UpdatePlan::new()),
        Arc::new(RequestUserInput { attended: has_user }),
        Arc::new(WebFetch::new(gateway)),
    ];
    let toolbox = Toolbox::new(processes.shell.tools().into_iter().chain(file_tools(&files, approvals)).chain(others));
    Ok(ToolSetup { toolbox, files, processes, permissions, has_rg, warnings })
}

/// On the way into or out of planning, sets the shell and the gateway aside for those of the other mode. The first time,
/// the caller has to make that shell, and gets the one that is to be its sibling.
fn switch_mode(
    processes: &mut Processes,
    config: &Config,
    approvals: Approvals,
    events: &Events,
) -> Option<Arc<Shell>> {
    if processes.forbids_changes == config.forbids_changes() {
        return None;
    }
    processes.forbids_changes = config.forbids_changes();
    let in_use = (processes.shell.clone(), processes.gateway.clone());
    if let Some(earlier) = processes.set_aside.replace(in_use) {
        (processes.shell, processes.gateway) = earlier;
        return None;
    }
    processes.gateway = sandbox::gateway(config, approvals, events.clone());
    Some(processes.shell.clone())
}

fn file_tools(files: &Arc<Files>, approvals: Approvals) -> [Arc<dyn Tool>; 7] {
    [
        Arc::new(EditFile::new(files.clone(), approvals)),
        Arc::new(EditNotebook::new(files.clone(), approvals)),
        Arc::new(WriteFile::new(files.clone(), approvals)),
        Arc::new(ReadFile::new(files.clone())),
        Arc::new(Search::new(files.clone())),
        Arc::new(ListFiles::new(files.clone())),
        Arc::new(ViewImage::new(files.clone())),
    ]
}

/// What only the user's profile adds to `PATH` is not known yet, so a program there counts as missing.
fn is_on_path(program: &str, ShellSettings { env, cwd, .. }: &ShellSettings) -> bool {
    let Some((_, path)) = env.iter().rfind(|(name, _)| name == "PATH") else { return false };
    let mut files = std::env::split_paths(path).filter_map(|folder| cwd.join(folder).join(program).metadata().ok());
    files.any(|file| file.is_file() && file.mode() & 0o111 != 0)
}

fn permissions(config: &Config, sandbox: &Sandbox, approvals: Approvals) -> String {
    let can_ask = approvals.obstacle().is_none();
    let changes = match (approvals.policy, can_ask) {
        (ApprovalPolicy::Untrusted, true) => {
            "The user is asked before each edit, and each command that does more than read."
        }
        (ApprovalPolicy::Untrusted, false) => {
            "Edits, and commands that do more than read, are refused unless the user's rules allow them."
        }
        _ => "",
    };
    let escalation = match (sandbox.policy.confined && !config.limits_writes(), can_ask) {
        (true, true) => {
            "A connection to another host, or an edit elsewhere, asks the user by itself. For a command that must write \
             elsewhere, set extra_folder. Only if that will not do, use sandbox_permissions \"require_escalated\"."
        }
        (true, false) => {
            "Nobody can approve an escalation in this run. If the sandbox blocks the task, say what to allow."
        }
        (false, _) => "",
    };
    let lines = ["<permissions>", sandbox.description.trim_end(), changes, escalation, "</permissions>"];
    lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
