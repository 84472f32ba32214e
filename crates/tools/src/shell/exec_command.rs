//! The tool that starts a command.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use uncut_network::Lease;
use uncut_protocol::{
    CallContext, CallKind, CallSummary, HookCall, LONGEST_WAIT, ModelTraits, OtherNames, Outcome, OutputKind, Process,
    ProcessState, ScriptResult, Tool, ToolError, ToolSpec, parse_arguments, text_argument,
};
use uncut_sandbox::{Files, Host};
use uncut_text::secrets;

use super::compartment::Compartment;
use super::denial::{Confined, DenialWatch};
use super::exec_arguments::Arguments;
use super::idle::Idle;
use super::job::{Job, Side, Task};
use super::limits::{token_limit, wait_time};
use super::named_files::NamedFiles;
use super::network_use::NetworkUse;
use super::permit::Proposal;
use super::pipes::{PipeWatch, tap_script};
use super::placeholders::Placeholders;
use super::spawn::Spawn;
use super::state::Shell;
use super::waiting::Wait;
use super::{classify, inline_patch, mixed, other_agents, reads};
use crate::hook_input::{EDIT_ALIASES, merged, rename};
use crate::support::blocking;

/// What hooks call a command.
const HOOK_NAME: &str = "Bash";
const MARK_IN_COMMAND: &str = "Not run: the command holds a `[masked…]` mark, which only stands for a secret and could \
                               overwrite it. Change such a file with an edit tool, which keeps the real value.";
const DEFAULT_WAIT: Duration = Duration::from_secs(10);

pub struct ExecCommand(pub Arc<Shell>);

#[async_trait]
impl Tool for ExecCommand {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "exec_command".into(),
            description: "Runs a command in a new shell and returns its output. One that outlasts the wait, listens \
                          on a port or wants input keeps running, and you get a session id for write_stdin."
                .into(),
            parameters: json!({
                "type": "object",
                "properties": {
                    "cmd": {"type": "string"},
                    "workdir": {"type": "string", "description": "Default: the working folder."},
                    "tty": {"type": "boolean", "description": "Give it a terminal, so that you can type into it."},
                    "yield_time_ms": {"type": "number", "description": "Longest wait. Default 10000, at most 600000."},
                    "shell": {"type": "string", "description": "Default: the user's."},
                    "login": {"type": "boolean", "description": "Load the user's profile first."},
                    "extra_folder": {"type": "string", "description": "Ask to write in this folder too."},
                    "extra_host": {"type": "string", "description": "Ask ahead to reach this HOST:PORT."},
                    "sandbox_permissions": {"type": "string", "enum": ["use_default", "require_escalated"]},
                    "justification": {"type": "string", "description": "When you ask for more: why, for the user."},
                    "prefix_rule": {
                        "type": "array",
                        "items": {"type": "string"},
                        "description": "With require_escalated: first words that the user might always allow.",
                    },
                },
                "required": ["cmd"],
            }),
            freeform: None,
        }
    }

    fn other_names(&self) -> OtherNames {
        other_agents::NAMES
    }

    fn translate(&self, _called_as: &str, arguments: &mut Map<String, Value>) -> Result<(), ToolError> {
        other_agents::translate(arguments)
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let command = text_argument(arguments, &["cmd"]);
        let looks = |script: &uncut_shell::syntax::Script| {
            let prints_files =
                || uncut_shell::printed(script, Path::new("/"), None).iter().any(uncut_shell::Part::is_document);
            uncut_shell::is_read_only(script) && (uncut_shell::is_search(script) || prints_files())
        };
        // A long script would be slow to parse, and is worth showing anyway.
        let only_looks = command.len() <= 300 && !command.contains('\n') && looks(&self.0.parse(command));
        CallSummary { only_looks, ..CallSummary::new(CallKind::Command, "Run", command) }
    }

    /// A patch that is written as a command is an edit to hooks.
    fn to_hook(&self, arguments: &Value) -> HookCall {
        let mut input = arguments.clone();
        rename(&mut input, &["cmd"], "command");
        let Ok(Some(patch)) = inline_patch::recognise(text_argument(&input, &["command"])) else {
            return HookCall::new(HOOK_NAME, &["exec_command"], input);
        };
        let folder = Path::new(text_argument(&input, &["workdir"])).join(patch.folder);
        HookCall::new(
            "apply_patch",
            EDIT_ALIASES,
            json!({ "command": patch.text, "workdir": folder.to_string_lossy() }),
        )
    }

    fn apply_hook_input(&self, call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
        let mut input = merged(call, updated)?;
        if call.name != HOOK_NAME {
            let command = inline_patch::as_command(input["command"].as_str()?);
            return Some(json!({ "cmd": command, "workdir": input["workdir"] }));
        }
        rename(&mut input, &["command"], "cmd");
        Some(input)
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Command)
    }

    fn suits(&self, _: &ModelTraits) -> bool {
        true
    }

    fn is_read_only(&self, arguments: &Value) -> bool {
        // A profile may do anything.
        Arguments::deserialize(arguments).is_ok_and(|arguments| {
            arguments.login != Some(true)
                && uncut_shell::is_read_only(&self.0.parse(&arguments.in_full(&self.0.settings.shell)))
        })
    }

    fn warm_up(&self) {
        if tokio::runtime::Handle::try_current().is_ok() {
            self.0.login_path();
        }
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let shell = &self.0;
        let arguments: Arguments = parse_arguments(arguments)?;
        let cwd: PathBuf = uncut_sandbox::join(&shell.settings.cwd, &arguments.workdir.clone().unwrap_or_default())
            .components()
            .collect();

        if let Some(patch_tool) = &shell.settings.patch_tool
            && let Some(patch) = inline_patch::recognise(&arguments.cmd)?
        {
            let workdir = uncut_shell::resolve(&cwd, &patch.folder);
            return patch_tool.call(json!({"input": patch.text, "workdir": workdir.to_string_lossy()}), context).await;
        }

        run(shell, arguments, cwd, context).await
    }
}

async fn run(shell: &Shell, arguments: Arguments, cwd: PathBuf, context: &CallContext) -> Result<Outcome, ToolError> {
    let settings = &shell.settings;
    let command = arguments.in_full(&settings.shell);
    let script = shell.parse(&command);
    let only_reads = uncut_shell::is_read_only(&script);
    if !only_reads && secrets::has_mark(arguments.cmd.as_bytes()) {
        return Err(ToolError(MARK_IN_COMMAND.into()));
    }
    let proposal = Proposal { command: &command, script: &script, cwd: &cwd };
    let Place { side, compartment, placeholders, network } =
        place(shell, &proposal, &arguments, only_reads, context).await?;

    let parts = uncut_shell::printed(&script, &cwd, settings.home());
    let (kind, printed_files) = match classify::document(&arguments.cmd, &parts) {
        Some((document, files)) => (OutputKind::Document(document), files),
        None if uncut_shell::is_search(&script) => (OutputKind::Search, Vec::new()),
        None => (OutputKind::Log { max_tokens: token_limit(arguments.max_output_tokens) }, Vec::new()),
    };
    let files = Files::new(&cwd, settings.sandbox.clone());
    let named_files = NamedFiles::before_run(&files, &proposal, &printed_files, context)?;

    // With a shell that is not the system's, `script` is the call of that shell.
    let own_script = shell.parse(&arguments.cmd);
    let tapped =
        tap_script(arguments.program(&settings.shell), &arguments.cmd, &own_script, arguments.tty == Some(true));

    let started = Instant::now();
    let admission = shell.admission.lock().await;
    let spawn =
        Spawn { shell, arguments: &arguments, tapped: tapped.as_ref(), side, spawner: &compartment.spawner, cwd: &cwd };
    let Some((child, tap)) = spawn.unless_cancelled(&context.cancel).await.transpose()? else {
        return Ok(interrupted(arguments.cmd, started.elapsed(), context));
    };
    let pipes =
        tap.zip(tapped).map(|(tap, tapped)| Arc::new(PipeWatch::start(tap, tapped.pipelines, context.output.clone())));
    let watch = (settings.sandbox.confined && side == Side::Inside).then(|| {
        let confined = Confined {
            command: arguments.cmd.clone(),
            script,
            only_reads,
            cwd: cwd.clone(),
            home: settings.home().map(Path::to_owned),
            printed_files,
            policy: shell.policy_to_explain(&compartment),
            has_gateway: settings.gateway.is_some(),
            withheld: settings.withheld.clone(),
            has_namespaces: Host::detect().namespaces,
            can_escalate: settings.approvals.obstacle().is_none(),
        };
        DenialWatch::new(confined, pipes.clone())
    });
    let mixed = mixed::describe(Files::new(&cwd, settings.sandbox.clone()), &parts);
    let task = Task {
        command: arguments.cmd.clone(),
        cwd,
        side,
        is_read_only: settings.forbids_changes,
        kind,
        mixed,
        pipes,
        network,
    };
    let job = Arc::new(Job::start(child, task, watch, context, shell.closing.child_token()));
    shell.jobs().insert(context.output.id(), job.clone());
    drop(admission);

    let idle = wait(&job, &arguments, placeholders, context).await;
    named_files.after_run(&files, &*context.output);
    let mut outcome = shell.report(&job, idle, started.elapsed(), context).await;
    if let OutputKind::Document(document) = &mut outcome.kind {
        document.reads = reads::find(files, job.task.cwd.clone(), parts, context).await;
    }
    Ok(outcome)
}

/// Where a command may run, and what is opened for it there.
struct Place {
    side: Side,
    compartment: Arc<Compartment>,
    placeholders: Placeholders,
    network: Option<NetworkUse>,
}

async fn place(
    shell: &Shell,
    proposal: &Proposal<'_>,
    arguments: &Arguments,
    only_reads: bool,
    context: &CallContext,
) -> Result<Place, ToolError> {
    let (side, lease) = (shell.permit(proposal, arguments.escalation(), context).await?, Lease::default());
    let compartment = match side {
        Side::Inside => shell.permit_extras(proposal, arguments.extras(), &lease, context).await?,
        Side::Outside => shell.unconfined.clone(),
    };
    let mut place = Place { side, compartment, placeholders: Placeholders::default(), network: None };
    if only_reads {
        return Ok(place);
    }
    if let Some(open) = shell.settings.open_own_files.clone() {
        let targets = uncut_shell::redirect_targets(proposal.script, proposal.cwd);
        let (policy, placeholders) = blocking(move || Ok(open(&targets))).await?;
        place.placeholders = placeholders;
        place.compartment = shell.compartment_under(policy).await;
    }
    if let Some((bridge, gateway)) = place.compartment.bridge.as_ref().zip(shell.settings.gateway.clone()) {
        bridge.open_for(&lease).await;
        place.network = Some(NetworkUse::new(gateway, lease));
    }
    Ok(place)
}

/// Waits for as long as the call may. The placeholders stay until the job ends, which can be later.
async fn wait(
    job: &Arc<Job>,
    arguments: &Arguments,
    placeholders: Placeholders,
    context: &CallContext,
) -> Option<Idle> {
    if let Some(timeout) = arguments.timeout_ms {
        other_agents::kill_after(Duration::from_millis(timeout), job.clone(), context.output.clone());
    }
    let limit = wait_time(arguments.yield_time_ms, DEFAULT_WAIT, LONGEST_WAIT);
    let idle = job.wait(ProcessState::Running, Wait::AtMost(limit), context).await;
    if idle.is_none() {
        job.record_while_busy(&context.work);
    }
    if job.state().is_live() {
        let job = job.clone();
        tokio::spawn(async move {
            job.ended().await;
            drop(placeholders);
        });
    }
    idle
}

/// The outcome of a call that was cancelled before its command started.
fn interrupted(command: String, wall_time: Duration, context: &CallContext) -> Outcome {
    let (output, state) = (context.output.id(), ProcessState::Interrupted);
    let process = Process { command, output, state, wall_time, denial: None, pipes: Vec::new(), is_cell: false };
    Outcome { process: Some(process), ..Outcome::default() }
}
