//! Makes the stages of a script's cutting pipelines report to a tap.
//!
//! Each stage becomes a subshell that runs it, relays its output and exits with its code. The pipeline keeps its number
//! of stages and their codes, so `$?`, `PIPESTATUS`, `pipefail` and `set -e` see no difference. Text is only inserted,
//! and never a line break, so heredocs stay as they are.

use std::path::Path;

use uncut_sandbox::Tap;
use uncut_shell::CuttingPipeline;
use uncut_shell::syntax::{self, Body, Script, Word};

/// Linux takes no longer argument.
const MAX_SCRIPT_BYTES: usize = (128 << 10) - 1;

pub struct TappedScript {
    pub source: String,
    /// Their stages are numbered in order from zero, through all of them.
    pub pipelines: Vec<CuttingPipeline>,
}

/// `None` if the script is to run as it is written.
pub fn tap_script(shell: &Path, source: &str, script: &Script, has_terminal: bool) -> Option<TappedScript> {
    let tapped = tap_own_pipelines(shell, source, script, has_terminal);
    tapped
        .or_else(|| tap_inner_shell(source, script, has_terminal))
        .filter(|tapped| tapped.source.len() <= MAX_SCRIPT_BYTES)
}

fn tap_own_pipelines(shell: &Path, source: &str, script: &Script, has_terminal: bool) -> Option<TappedScript> {
    let codes = match shell.file_name()?.to_str()? {
        "bash" => "PIPESTATUS",
        "zsh" => "pipestatus",
        _ => return None,
    };
    let pipelines = uncut_shell::cutting_pipelines(source, script);
    if pipelines.is_empty() {
        return None;
    }
    let (mut tapped, mut copied, mut first_number) = (String::new(), 0, 0);
    for pipeline in &pipelines {
        for (index, stage) in pipeline.stages.iter().enumerate() {
            let is_last = index + 1 == pipeline.stages.len();
            // Any other last stage may set the variables of zsh, and a filter prints later if it has no terminal.
            if is_last && (!stage.cuts || has_terminal) {
                continue;
            }
            let number = first_number + index;
            let (report, relay) = (Tap::exit_command(number), Tap::relay_command(number, index == pipeline.producer));
            let (before, text) = (source.get(copied..stage.start)?, source.get(stage.start..stage.end)?);
            // The text of any stage but the last ends in its own `|` or `|&`.
            let (inner_pipe, outer_pipe) = if is_last { (" |", "") } else { ("", " |") };
            // It takes a trap to report even when `set -e` ends the subshell.
            tapped.push_str(&format!(
                r#"{before} ( trap '{report}' EXIT; {text}{inner_pipe} {relay}; set -- "${{{codes}[@]}}"; exit $1 ){outer_pipe} "#
            ));
            copied = stage.end;
        }
        first_number += pipeline.stages.len();
    }
    tapped.push_str(source.get(copied..)?);
    Some(TappedScript { source: tapped, pipelines })
}

/// For a script that is only `bash -lc 'SCRIPT'` or the like.
fn tap_inner_shell(source: &str, script: &Script, has_terminal: bool) -> Option<TappedScript> {
    let [pipeline] = &script.pipelines[..] else { return None };
    let [stage] = &pipeline.stages[..] else { return None };
    let Body::Simple(command) = &stage.body else { return None };
    let words: Vec<&str> = command.words.iter().map(Word::literal).collect::<Option<_>>()?;
    let [shell, flags @ ("-c" | "-lc" | "-ec"), inner] = words[..] else { return None };
    // The command is written anew from its words, so there must be nothing else, such as a `!` or a redirection.
    if !script.understood || shlex::split(source)? != words {
        return None;
    }
    let inner = tap_own_pipelines(Path::new(shell), inner, &syntax::parse(inner), has_terminal)?;
    Some(TappedScript { source: shlex::try_join([shell, flags, &inner.source]).ok()?, ..inner })
}
