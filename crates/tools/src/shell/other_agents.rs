//! Commands as other agents' shell tools take them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use uncut_protocol::{Capture, OtherNames, ProcessState, ToolError};
use uncut_shell::syntax;

use super::inline_patch;
use super::job::Job;
use crate::support::take;

pub const NAMES: OtherNames = OtherNames {
    tool: &[
        "bash",
        "container.exec",
        "execute_bash",
        "execute_command",
        "local_shell",
        "run_command",
        "run_shell_command",
        "run_terminal_cmd",
        "sh",
        "shell",
        "shell_command",
        "terminal",
    ],
    arguments: &[
        ("cmd", &["command", "argv"]),
        ("workdir", &["cwd", "dir", "dir_path", "directory", "working_dir", "working_directory"]),
        ("timeout_seconds", &["timeout_s", "timeout_sec", "timeout_secs"]),
        ("run_in_background", &["background", "is_background"]),
        ("with_escalated_permissions", &["dangerously_disable_sandbox"]),
    ],
    unlisted: &[
        ("max_output_tokens", "number"),
        ("run_in_background", "boolean"),
        ("timeout", "number"),
        ("timeout_ms", "number"),
        ("timeout_seconds", "number"),
        ("with_escalated_permissions", "boolean"),
    ],
    unneeded: &[],
};

/// The wait outlasts a timeout by this much, so that the result tells of the command's end.
const KILL_TIME_MS: f64 = 1000.0;

/// Leaves the arguments of the spec, `max_output_tokens` and `timeout_ms`.
pub fn translate(arguments: &mut Map<String, Value>) -> Result<(), ToolError> {
    if arguments.get("cmd").is_some_and(Value::is_array) {
        let words: Vec<String> = take(arguments, "cmd")?.unwrap_or_default();
        set_command(arguments, &words)?;
    }
    if take(arguments, "with_escalated_permissions")? == Some(true) {
        arguments.insert("sandbox_permissions".into(), "require_escalated".into());
    }
    if take(arguments, "run_in_background")? == Some(true) {
        arguments.entry("yield_time_ms").or_insert(0.into());
    }
    let timeouts = [
        take::<f64>(arguments, "timeout_ms")?,
        take::<f64>(arguments, "timeout_seconds")?.map(|seconds| seconds * 1000.0),
        take::<f64>(arguments, "timeout")?.map(in_milliseconds),
    ];
    if let Some(timeout) = timeouts.into_iter().flatten().filter(|timeout| *timeout > 0.0).reduce(f64::min) {
        arguments.insert("timeout_ms".into(), (timeout as u64).into());
        arguments.entry("yield_time_ms").or_insert(((timeout + KILL_TIME_MS) as u64).into());
    }
    Ok(())
}

/// `timeout` is in milliseconds for Claude Code and in seconds for pi. 1,800 is half an hour, and 3,000 three seconds.
fn in_milliseconds(timeout: f64) -> f64 {
    let is_seconds = timeout < 1000.0 || (timeout % 60.0 == 0.0 && timeout % 500.0 != 0.0);
    if is_seconds { timeout * 1000.0 } else { timeout }
}

/// A script is taken out of `bash -lc`, so that rules, hooks and the user see it as they would any other.
fn set_command(arguments: &mut Map<String, Value>, words: &[String]) -> Result<(), ToolError> {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let command = match words[..] {
        [] => return Err(ToolError("Nothing was run: the command is empty.".into())),
        [command] if command.contains(' ') => command.to_owned(),
        ["apply_patch" | "applypatch", patch] => inline_patch::as_command(patch),
        [shell, flags @ ("-c" | "-lc"), script] if syntax::is_shell(shell) && !arguments.contains_key("shell") => {
            arguments.insert("shell".into(), shell.into());
            if flags == "-lc" {
                arguments.entry("login").or_insert(true.into());
            }
            script.to_owned()
        }
        _ => shlex::try_join(words).map_err(|error| ToolError(format!("Nothing was run: {error}.")))?,
    };
    arguments.insert("cmd".into(), command.into());
    Ok(())
}

/// Kills the command if it is still running after `timeout`, whether or not a call is waiting for it by then.
pub fn kill_after(timeout: Duration, job: Arc<Job>, output: Arc<dyn Capture>) {
    tokio::spawn(async move {
        _ = tokio::time::timeout(timeout, job.ended()).await;
        if let Some(child) = job.child().filter(|_| job.state() == ProcessState::Running) {
            let seconds = timeout.as_secs_f64();
            _ = output.append(format!("\n[The command was killed: its timeout of {seconds} s passed.]\n").as_bytes());
            child.kill();
        }
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn other_agents_arguments_become_ours() {
        for (given, expected) in [
            (json!({"cmd": ["bash", "-lc", "a | b"]}), json!({"cmd": "a | b", "shell": "bash", "login": true})),
            (json!({"cmd": ["echo", "a b", "$x;"]}), json!({"cmd": "echo 'a b' '$x;'"})),
            (json!({"cmd": ["ls -l"]}), json!({"cmd": "ls -l"})),
            (json!({"cmd": ["apply_patch", "P\n"]}), json!({"cmd": "apply_patch <<'PATCH'\nP\nPATCH"})),
            (json!({"timeout": 120000}), json!({"timeout_ms": 120000, "yield_time_ms": 121000})),
            (json!({"timeout": 30, "yield_time_ms": 5}), json!({"timeout_ms": 30000, "yield_time_ms": 5})),
            (json!({"timeout": 1800}), json!({"timeout_ms": 1800000, "yield_time_ms": 1801000})),
            (json!({"timeout": 0, "run_in_background": false}), json!({})),
            (json!({"with_escalated_permissions": true}), json!({"sandbox_permissions": "require_escalated"})),
        ] {
            let mut arguments = given.as_object().unwrap().clone();
            translate(&mut arguments).unwrap();
            assert_eq!(Value::from(arguments), expected);
        }
    }
}
