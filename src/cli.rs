//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{ArgMatches, ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::exec::{ExecArguments, ReviewArguments};
use crate::commands::interactive::{FirstMessage, Reopen};
use crate::commands::{
    acp, attach, audit, doctor, eval, import, login, mcp, models, replay, sandbox, sessions, undo, worktrees,
};
use crate::options::{OVERRIDE, Options, with_overrides};

const EXAMPLES: &str = "Examples:
  uncut                                     Open the interface in this folder
  uncut exec \"Make the failing test pass\"   Do one task unattended
  uncut login anthropic                     Store a key. With none, uncut offers a local model
  uncut doctor                              Show which model and settings would be used";

/// A terminal coding agent that cuts nothing in silence. With no command, it opens its interactive interface
#[derive(Parser)]
#[command(name = "uncut", version, max_term_width = 110, after_help = EXAMPLES)]
pub struct Cli {
    #[command(flatten)]
    pub first: FirstMessage,
    #[command(flatten)]
    pub options: Options,
    /// For the runs of `eval` and `replay --live`, which must not outlive the uncut that holds this lock.
    #[arg(long, hide = true)]
    pub end_when_unlocked: Option<PathBuf>,
    /// This is the process that a terminal or `exec --detach` has started for its session.
    #[arg(long, hide = true)]
    in_background: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

// Building the flags of every subcommand would take a tenth of the start-up time.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Do one task without interaction, and print the answer
    #[command(visible_alias = "e")]
    Exec(ExecArguments),
    /// Go on with a session in the interface
    Resume(Reopen),
    /// Go on with a copy of a session in the interface
    Fork(Reopen),
    /// Open a session that is running elsewhere, or follow its events
    Attach(attach::AttachArguments),
    /// Send a message to a running session
    Send(attach::SendArguments),
    /// Interrupt a running session's turn
    Stop(attach::StopArguments),
    /// Review uncommitted work, a branch or a commit
    Review(ReviewArguments),
    /// List, search, show, export, compress, prune and delete sessions
    Sessions(sessions::Arguments),
    /// Report what agents never read and what it cost, from the logs of uncut, Codex, Claude Code and pi
    Audit(audit::Arguments),
    /// Show what a turn or a session changed
    Diff(undo::DiffArguments),
    /// Take back what a turn changed
    Undo(undo::UndoArguments),
    /// List, show, merge and remove the worktrees that runs and sub-agents work in
    Worktrees(worktrees::Arguments),
    /// Check a session's requests against its log, or run its prompts again
    Replay(replay::Arguments),
    /// Run a suite of tasks and report how many the model solves, or compare two runs
    Eval(eval::Arguments),
    /// Run one command in the sandbox, as the model's would be run
    Sandbox(sandbox::Arguments),
    /// Store a provider's API key, from a hidden prompt or from stdin
    Login(login::LoginArguments),
    /// Remove a stored API key
    Logout(login::LogoutArguments),
    /// List the models that can be used, with windows and prices
    Models(models::Arguments),
    /// Add, list and log in to MCP servers
    Mcp(mcp::Arguments),
    /// Serve an editor over the Agent Client Protocol, on stdin and stdout
    Acp(acp::Arguments),
    /// Copy another agent's settings, and list what could not be copied
    Import(import::Arguments),
    /// Print a shell's completion script
    Completion {
        /// The shell that is to load it
        #[arg(default_value = "bash")]
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
    /// Show the settings in force and where each came from
    Doctor(doctor::Arguments),
}

impl Cli {
    /// Exits with a message if the arguments are wrong.
    pub fn from_args() -> Self {
        let matches = Self::matches(std::env::args_os().collect()).unwrap_or_else(|error| error.exit());
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if cli.command.is_some() && (cli.first.prompt.is_some() || !cli.first.images.is_empty()) {
            let message = "a prompt or an image goes after the subcommand. Put a prompt of several words in quotes";
            Self::definition().error(ErrorKind::ArgumentConflict, message).exit();
        }
        if cli.options.worktree && !cli.runs_commands() {
            let message = "this subcommand makes no worktree. Leave out --worktree, or give -C the folder of one";
            Self::definition().error(ErrorKind::ArgumentConflict, message).exit();
        }
        cli.options.in_background = cli.in_background;
        let levels = std::iter::successors(Some(&matches), |level| level.subcommand().map(|(_, next)| next));
        cli.options.overrides =
            levels.flat_map(|level| level.get_many::<String>(OVERRIDE)).flatten().cloned().collect();
        match cli.options.color {
            ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
            ColorChoice::Auto => {}
        }
        cli
    }

    /// A sentence that starts with a dash, as a list does, is the prompt.
    fn matches(mut words: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
        let texts: Vec<_> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        if let Some(flag) = texts.iter().take_while(|word| *word != "--").find(|word| has_typographic_dash(word)) {
            let message = format!("{flag} starts with a typographic dash. Type two plain ones for a flag");
            return Err(Self::definition().error(ErrorKind::UnknownArgument, message));
        }
        if let Ok(matches) = Self::definition_for(&texts).try_get_matches_from(&words) {
            return Ok(matches);
        }
        let refusal = match Self::definition().try_get_matches_from(&words) {
            Err(error) if error.kind() == ErrorKind::UnknownArgument => error,
            parsed => return parsed,
        };
        let is_flag_with_value = |word: &str| word.split(char::is_whitespace).next().is_some_and(|it| it.contains('='));
        let is_sentence =
            |word: &String| word.starts_with('-') && word.contains(char::is_whitespace) && !is_flag_with_value(word);
        let Some(at) = texts.iter().rposition(is_sentence) else { return Err(refusal) };
        let sentence = words.remove(at);
        Self::definition().try_get_matches_from(words.into_iter().chain(["--".into(), sentence]))
    }

    /// Whether it runs a session or a command in the working folder.
    pub fn runs_commands(&self) -> bool {
        use Command::{Exec, Fork, Resume, Review, Sandbox};
        matches!(self.command, None | Some(Exec(_) | Resume(_) | Fork(_) | Review(_) | Sandbox(_)))
    }

    /// For a command that opens the interface, the one that does its job without a terminal.
    pub fn headless_alternative(&self) -> Option<&'static str> {
        match self.command {
            None => Some("uncut exec"),
            Some(Command::Resume(_)) => Some("uncut exec resume"),
            Some(Command::Fork(_)) => Some("uncut exec fork"),
            Some(_) => None,
        }
    }

    /// Without the subcommands that these words do not name, so it is of no use for help or for errors.
    ///
    /// Clap copies each shared flag into every subcommand, which would take a fifth of the start-up time.
    fn definition_for(words: &[String]) -> clap::Command {
        let all = Self::command();
        let is_named = |command: &&clap::Command| {
            // With no subcommand at all, `help` would pass for a prompt.
            let mut names = command.get_all_aliases().chain([command.get_name()]);
            names.any(|name| name == "man" || words.iter().any(|word| word == name))
        };
        let named = all.get_subcommands().filter(is_named).cloned();
        with_overrides(clap::Command::new("uncut").args(all.get_arguments().cloned()).subcommands(named))
    }

    pub fn definition() -> clap::Command {
        with_overrides(Self::command())
    }
}

/// As a word processor leaves `--json`.
fn has_typographic_dash(word: &str) -> bool {
    let rest = word.trim_start_matches(['–', '—', '−']);
    rest.len() < word.len() && !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
}
