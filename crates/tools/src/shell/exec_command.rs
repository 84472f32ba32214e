//! The tool that starts a command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;
use uncut_network::Lease;
use uncut_protocol::{
    CallContext, CallKind, CallSummary, HookCall, LONGEST_WAIT, ModelTraits, OtherNames, Outcome, OutputKind, Process,
    ProcessState, ScriptResult, Tool, ToolError, ToolSpec, parse_arguments, text_argument,
};
use uncut_sandbox::{Child, Files, Host, Launch, SpawnError, Tap};
use uncut_text::secrets;

use super::compartment::Compartment;
use super::denial::{Confined, DenialWatch};
use super::exec_arguments::Arguments;
use super::job::{Job, Side, Task};
use super::limits::{token_limit, wait_time};
use super::network_use::NetworkUse;
use super::permit::Proposal;
use super::pipes::{PipeWatch, TappedScript, tap_script};
use super::placeholders::Placeholders;
use super::state::Shell;
use super::waiting::Wait;
use super::{classify, environment, glob, inline_patch, mixed, other_agents, reads};
use crate::edit::encoding;
use crate::hook_input::{EDIT_ALIASES, merged, rename};
use crate::seen::SeenFiles;
use crate::support::blocking;

pub const MAX_LIVE_COMMANDS: usize = 64;
/// What hooks call a command.
const HOOK_NAME: &str = "Bash";
const MAX_NOTED_FILES: usize = 64;
const MARK_IN_COMMAND: &str = "Not run: the command holds a `[masked…]` mark, which only stands for a secret and could \
                               overwrite it. Change such a file with an edit tool, which keeps the real value.";
const DEFAULT_WAIT: Duration = Duration::from_secs(10);
/// A command cancelled as it starts may already have printed, so it is let start, and then killed like any other.
const START_GRACE: Duration = Duration::from_secs(1);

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

        let command = arguments.in_full(&shell.settings.shell);
        let script = shell.parse(&command);
        let proposal = Proposal { command: &command, script: &script, cwd: &cwd };
        if secrets::has_mark(arguments.cmd.as_bytes()) && !uncut_shell::is_read_only(&script) {
            return Err(ToolError(MARK_IN_COMMAND.into()));
        }
        let (side, lease) = (shell.permit(&proposal, arguments.escalation(), context).await?, Lease::default());
        let mut compartment = match side {
            Side::Inside => shell.permit_extras(&proposal, arguments.extras(), &lease, context).await?,
            Side::Outside => shell.unconfined.clone(),
        };
        let mut placeholders = Placeholders::default();
        if let Some(open) = shell.settings.open_own_files.clone().filter(|_| !uncut_shell::is_read_only(&script)) {
            let policy;
            let targets = uncut_shell::redirect_targets(&script, &cwd);
            (policy, placeholders) = blocking(move || Ok(open(&targets))).await?;
            compartment = shell.compartment_under(policy).await;
        }
        let mut network = None;
        if let Some((bridge, gateway)) = compartment.bridge.as_ref().zip(shell.settings.gateway.clone())
            && !uncut_shell::is_read_only(&script)
        {
            bridge.open_for(&lease).await;
            network = Some(NetworkUse::new(gateway, lease));
        }

        let (files, seen) = (Files::new(&cwd, shell.settings.sandbox.clone()), SeenFiles::of(context));
        let replaced = uncut_shell::replaced_files(&script, &cwd);
        for path in &replaced {
            seen.check_path(&files, path)?;
            encoding::check_command(&files, path, &arguments.cmd)?;
        }
        let (document, named) = classify::document(&arguments.cmd, &script, &cwd, shell.settings.home()).unzip();
        let printed_files = named.unwrap_or_default();
        let read = printed_files.iter().flat_map(|path| glob::expand(path));
        let rereads: Vec<_> = read.take(MAX_NOTED_FILES).filter_map(|path| seen.begin_read(&files, &path)).collect();

        // With a shell that is not the system's, `script` is the call of that shell.
        let own_script = shell.parse(&arguments.cmd);
        let tapped = tap_script(&self.program(&arguments), &arguments.cmd, &own_script, arguments.tty == Some(true));

        let started = Instant::now();
        let admission = shell.admission.lock().await;
        let Some((child, tap)) = self
            .spawn_unless_cancelled(&arguments, tapped.as_ref(), (side, &compartment), &cwd, &context.cancel)
            .await
            .transpose()?
        else {
            let (output, state) = (context.output.id(), ProcessState::Interrupted);
            let process = Process {
                command: arguments.cmd,
                output,
                state,
                wall_time: started.elapsed(),
                denial: None,
                pipes: Vec::new(),
                is_cell: false,
            };
            return Ok(Outcome { process: Some(process), ..Outcome::default() });
        };
        let kind = match document {
            Some(document) => OutputKind::Document(document),
            None if uncut_shell::is_search(&script) => OutputKind::Search,
            None => OutputKind::Log { max_tokens: token_limit(arguments.max_output_tokens) },
        };
        let pipes = tap
            .zip(tapped)
            .map(|(tap, tapped)| Arc::new(PipeWatch::start(tap, tapped.pipelines, context.output.clone())));
        let watch = (shell.settings.sandbox.confined && side == Side::Inside).then(|| {
            let confined = Confined {
                command: arguments.cmd.clone(),
                script: script.clone(),
                cwd: cwd.clone(),
                home: shell.settings.home().map(Path::to_owned),
                printed_files,
                policy: shell.policy_to_explain(&compartment),
                has_gateway: shell.settings.gateway.is_some(),
                withheld: shell.settings.withheld.clone(),
                has_namespaces: Host::detect().namespaces,
                can_escalate: shell.settings.approvals.obstacle().is_none(),
            };
            DenialWatch::new(confined, pipes.clone())
        });
        let parts = uncut_shell::printed(&script, &cwd, shell.settings.home());
        let mixed = mixed::describe(Files::new(&cwd, shell.settings.sandbox.clone()), parts);
        let task = Task {
            command: arguments.cmd,
            cwd,
            side,
            is_read_only: shell.settings.forbids_changes,
            kind,
            mixed,
            pipes,
            network,
        };
        let job = Arc::new(Job::start(child, task, watch, context, shell.closing.child_token()));
        shell.jobs().insert(context.output.id(), job.clone());
        drop(admission);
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
        } else {
            drop(placeholders);
        }
        for reread in rereads {
            seen.end_read(reread, &*context.output);
        }
        for path in &replaced {
            seen.note_written(&files, path);
        }
        let mut outcome = shell.report(&job, idle, started.elapsed(), context).await;
        if let OutputKind::Document(document) = &mut outcome.kind {
            let parts = uncut_shell::printed(&script, &job.task.cwd, shell.settings.home());
            document.reads = reads::find(files, job.task.cwd.clone(), parts, context).await;
        }
        Ok(outcome)
    }
}

impl ExecCommand {
    async fn spawn_unless_cancelled(
        &self,
        arguments: &Arguments,
        tapped: Option<&TappedScript>,
        place: (Side, &Compartment),
        cwd: &Path,
        cancel: &CancellationToken,
    ) -> Option<Result<(Child, Option<Tap>), ToolError>> {
        let path = cancel.run_until_cancelled(self.0.login_path().get()).await?;
        if cancel.is_cancelled() || self.0.closing.is_cancelled() {
            return None;
        }
        let give_up = async {
            cancel.cancelled().await;
            tokio::time::sleep(START_GRACE).await;
        };
        tokio::select! {
            biased;
            spawned = self.spawn(arguments, tapped, place, cwd, path) => Some(spawned),
            () = give_up => None,
        }
    }

    async fn spawn(
        &self,
        arguments: &Arguments,
        tapped: Option<&TappedScript>,
        (side, Compartment { spawner, .. }): (Side, &Compartment),
        cwd: &Path,
        path: Option<OsString>,
    ) -> Result<(Child, Option<Tap>), ToolError> {
        let shell = &self.0;
        let live = shell.live_ids();
        if live.len() >= MAX_LIVE_COMMANDS {
            return Err(ToolError(format!(
                "{MAX_LIVE_COMMANDS} commands are still running, which is the limit. Wait for one, or stop one by \
                 sending \"\\u0003\" with write_stdin. Their session ids: {}.",
                live.join(", ")
            )));
        }
        let program = self.program(arguments);
        let mut argv = vec![OsString::from(&program)];
        if arguments.login == Some(true) {
            argv.push("-l".into());
        }
        argv.extend(["-c".into(), tapped.map_or(&arguments.cmd, |tapped| &tapped.source).into()]);
        let env = environment::for_command(shell.settings.env_on(side), cwd, path);
        let launch = Launch { argv, cwd: cwd.into(), env, terminal: arguments.tty == Some(true) };
        let is_login = arguments.login == Some(true);
        let is_in_doubt = is_login || (arguments.shell().is_none() && shell.login_path().has_failed());
        if is_in_doubt && !environment::reaches_its_command(spawner, &launch).await {
            let cure = if is_login { "Leave out `login`" } else { "Name another `shell`" };
            return Err(ToolError(format!(
                "Not run: the user's profile for {} starts another program or exits, so no command gets its turn. {cure}.",
                program.display()
            )));
        }

        let spawned = match tapped {
            Some(_) => spawner.spawn_tapped(&launch).await.map(|(child, tap)| (child, Some(tap))),
            None => spawner.spawn(&launch).await.map(|child| (child, None)),
        };
        spawned.map_err(|error| {
            ToolError(match error {
                SpawnError::Exec(_) if !cwd.is_dir() => {
                    format!("There is no folder {}. Set workdir to one that exists.", cwd.display())
                }
                SpawnError::Exec(error) => format!(
                    "The shell {} could not start in {}: {error}. Name another shell or workdir.",
                    program.display(),
                    cwd.display()
                ),
                error => format!("The command could not start: {error}."),
            })
        })
    }

    fn program(&self, arguments: &Arguments) -> PathBuf {
        arguments.shell().map_or_else(|| self.0.settings.shell.clone(), PathBuf::from)
    }
}
