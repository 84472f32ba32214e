//! Connects the runner of `eval` and `replay --live` to the flags, the signals and the terminal.

use uncut_config::{Config, usage};
use uncut_eval::{Progress, Runner, UserFlags};

use crate::exit::Exit;
use crate::options::Options;
use crate::print::terminal::{self, BOLD, DIM};
use crate::signals::Signals;

/// `subject` is what messages call the work, such as "an eval".
pub fn new<'a>(config: &'a Config, options: &Options, subject: &str) -> anyhow::Result<Runner<'a>> {
    if !options.added_folders.is_empty() {
        return Err(usage!("{subject} writes only in its copies. Leave out --add-dir."));
    }
    let lifts_sandbox =
        options.dangerously_bypass_approvals_and_sandbox || options.sandbox.as_deref() == Some("danger-full-access");
    if lifts_sandbox {
        terminal::warn("without the sandbox, nothing keeps the model's commands inside the copies");
    }
    let flags = UserFlags { arguments: arguments_for_runs(options), profile: options.profile.clone(), lifts_sandbox };
    Ok(Runner { config, flags, stop: Default::default(), progress: &show })
}

/// Waits for `work`. A signal stops it in good order, and its exit code is then the error.
pub async fn unless_signalled<T>(
    runner: &Runner<'_>,
    signals: &mut Signals,
    work: impl Future<Output = T>,
) -> Result<T, Exit> {
    let mut work = Box::pin(work);
    // Ctrl-C reaches the run in the copy too. The signal comes first, so that the run's end is not taken for a result.
    let exit = tokio::select! {
        biased;
        exit = signals.next() => exit,
        done = &mut work => return Ok(done),
    };
    runner.stop.cancel();
    work.await;
    Err(exit)
}

/// Prints to stdout. Returns the exit code of a signal that comes while the reader is not reading.
pub async fn print(text: String, signals: &mut Signals) -> anyhow::Result<Option<Exit>> {
    tokio::select! {
        printed = tokio::task::spawn_blocking(move || terminal::print(&text)) => printed??,
        exit = signals.next() => return Ok(Some(exit)),
    }
    Ok(None)
}

fn arguments_for_runs(options: &Options) -> Vec<String> {
    let valued = [
        ("model", options.model.clone()),
        ("local-provider", options.local_provider.clone()),
        ("agent", options.agent.clone()),
        ("profile", options.profile.clone()),
        ("max-cost", options.max_cost.clone()),
        ("max-tokens", options.max_tokens.map(|tokens| tokens.to_string())),
        ("max-steps", options.max_steps.map(|steps| steps.to_string())),
        ("max-time", options.max_time.clone()),
    ];
    let switches = [
        ("--oss", options.oss),
        ("--yes", options.yes),
        ("--search", options.search),
        ("--ignore-user-config", options.ignore_user_config),
        ("--ignore-rules", options.ignore_rules),
    ];
    let mut flags: Vec<_> = options.overrides.iter().map(|setting| format!("--config={setting}")).collect();
    flags.extend(valued.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
    flags.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.to_owned()));
    flags
}

fn show(progress: Progress) {
    match progress {
        Progress::Heading(text) => terminal::say(BOLD, &text),
        Progress::Note(text) => terminal::say(DIM, &text),
        Progress::Warning(text) => terminal::warn(&text),
    }
}
