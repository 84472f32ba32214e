//! The arguments of `uncut exec` and `uncut review`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::Value;
use uncut_config::input_file::read_text;
use uncut_config::{Config, SandboxMode, usage};
use uncut_protocol::Goal;
use uncut_runtime::review::Target;
use uncut_runtime::{Opening, named, sessions};

const MAX_SCHEMA_BYTES: u64 = 1 << 20;
const MAX_ATTEMPTS: i64 = 16;

#[derive(Args, Default)]
#[command(disable_help_subcommand = true, mut_subcommands = crate::options::with_overrides)]
pub struct ExecArguments {
    #[command(subcommand)]
    pub action: Option<ExecAction>,
    /// The task. Without it, or with `-`, stdin is the task. With it, piped input is added to the task
    pub prompt: Option<String>,
    /// Attach an image; repeat the flag or separate files with commas
    #[arg(short, long = "image", global = true, value_name = "FILE", value_delimiter = ',', value_parser = crate::paths::parser())]
    pub images: Vec<PathBuf>,
    /// Print events as JSON lines in place of the answer
    #[arg(long, global = true, alias = "experimental-json")]
    pub json: bool,
    /// With --json, print each sub-agent's events too
    #[arg(long, global = true)]
    pub child_events: bool,
    /// Run this check in the sandbox after each answer, and go on until it passes
    #[arg(long, global = true, value_name = "COMMAND")]
    until: Option<String>,
    /// With --until, start each round with a new context and the last round's hand-over
    #[arg(long, global = true)]
    fresh: bool,
    /// With --until, try this many times side by side in worktrees, and merge the first to pass
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_ATTEMPTS))]
    attempts: Option<u16>,
    /// With --until, stop a check after this long; by default 1800
    #[arg(long, global = true, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    check_timeout: Option<u32>,
    /// Also write the answer to this file
    #[arg(short, long, global = true, value_name = "FILE", value_parser = crate::paths::parser())]
    pub output_last_message: Option<PathBuf>,
    /// Make the answer follow this JSON Schema
    #[arg(long, global = true, value_name = "FILE", value_parser = crate::paths::parser())]
    pub output_schema: Option<PathBuf>,
    /// Name the session: start it, resume it if it was cut off, or repeat its answer if it finished
    #[arg(long, value_name = "NAME", value_parser = named::parse_name, conflicts_with = "ephemeral")]
    pub session_id: Option<String>,
    /// Codex's SDK may send these two, which mean something to OpenAI's own service alone.
    #[arg(long, global = true, hide = true)]
    thread_source: Option<String>,
    #[arg(long, global = true, hide = true)]
    cyber_access_program: Option<String>,
    /// Print the session's id and return, while the turn goes on. `uncut attach` follows it
    #[arg(long, global = true)]
    pub detach: bool,
    /// Keep no session
    #[arg(long, global = true)]
    pub ephemeral: bool,
    /// Allow a folder outside any git repository
    #[arg(long, global = true)]
    pub skip_git_repo_check: bool,
}

#[derive(Subcommand)]
pub enum ExecAction {
    /// Go on with a session. With no prompt, finish the turn that was cut off
    Resume(EarlierArguments),
    /// Go on with a copy of a session
    Fork(EarlierArguments),
    /// Review uncommitted work, a branch or a commit
    Review(ReviewSubject),
}

#[derive(Args)]
pub struct EarlierArguments {
    /// The session's id, or its start. Leave it out with --last
    #[arg(required_unless_present = "last")]
    pub id: Option<String>,
    /// The next request
    pub prompt: Option<String>,
    /// Take this folder's latest session
    #[arg(long)]
    pub last: bool,
    /// With --last, take the latest session of any folder
    #[arg(long)]
    pub all: bool,
    /// Compact the context first. With no prompt, do only that
    #[arg(long)]
    pub compact: bool,
}

#[derive(Args)]
pub struct ReviewArguments {
    #[command(flatten)]
    review: ReviewSubject,
    /// Print events as JSON lines in place of the findings
    #[arg(long)]
    json: bool,
    /// Also write the findings to this file
    #[arg(short, long, value_name = "FILE", value_parser = crate::paths::parser())]
    output_last_message: Option<PathBuf>,
}

impl From<ReviewArguments> for ExecArguments {
    fn from(ReviewArguments { review, json, output_last_message }: ReviewArguments) -> Self {
        Self { action: Some(ExecAction::Review(review)), json, output_last_message, ..Self::default() }
    }
}

#[derive(Args)]
pub struct ReviewSubject {
    /// What to look for, beyond defects. With `-`, stdin says it
    pub prompt: Option<String>,
    /// Review staged, unstaged and untracked changes (the default)
    #[arg(long, group = "target")]
    uncommitted: bool,
    /// Review all that differs from where this branch left BRANCH
    #[arg(long, group = "target", value_name = "BRANCH")]
    base: Option<String>,
    /// Review one commit
    #[arg(long, group = "target", value_name = "SHA")]
    commit: Option<String>,
    /// With --commit, what to call it
    #[arg(long, requires = "commit")]
    title: Option<String>,
    /// Exit 3 on a finding of this priority or a worse one, or if part of the diff stays unread
    #[arg(long, value_name = "P0..P3", value_parser = priority)]
    fail_on: Option<u8>,
    /// For `replay --live`: a file with the diff, and what to call it.
    #[arg(long, hide = true, group = "target", num_args = 2)]
    stored_diff: Vec<String>,
}

impl ReviewSubject {
    pub fn target(&self) -> Target {
        match (&self.base, &self.commit) {
            _ if let [file, subject] = &self.stored_diff[..] => Target::Stored(file.into(), subject.clone()),
            (Some(branch), _) => Target::Base(branch.clone()),
            (_, Some(commit)) => Target::Commit(commit.clone(), self.title.clone()),
            _ => Target::Uncommitted,
        }
    }
}

impl ExecArguments {
    /// Refuses what could only fail later, after the model has been paid.
    pub fn check(&self, config: &Config) -> anyhow::Result<()> {
        if !self.skip_git_repo_check && config.repository().is_none() {
            let cwd = config.cwd.display();
            return Err(usage!(
                "{cwd} is not in a git repository. Run `git init` there, or pass --skip-git-repo-check."
            ));
        }
        if let Some(path) = self.output_last_message.as_ref().filter(|path| !can_be_a_file(path)) {
            return Err(usage!(
                "cannot write the answer to {}. Give -o a file in a folder that exists.",
                path.display()
            ));
        }
        if self.detach && (self.json || self.ephemeral) {
            return Err(usage!(
                "--detach prints only the id of a session that is kept. Leave out --json and --ephemeral; `uncut attach ID --json` gives the events."
            ));
        }
        if self.child_events && !self.json {
            return Err(usage!("--child-events adds to the events of --json. Give that too."));
        }
        if self.session_id.is_some() && self.earlier().is_some() {
            return Err(usage!("--session-id resumes by itself. Leave out `resume` or `fork`."));
        }
        Ok(())
    }

    pub fn review_target(&self) -> anyhow::Result<Option<Target>> {
        let Some(ExecAction::Review(subject)) = &self.action else { return Ok(None) };
        if self.output_schema.is_some() {
            return Err(usage!(
                "a review has a schema of its own. Leave out --output-schema; --json gives the findings."
            ));
        }
        Ok(Some(subject.target()))
    }

    fn is_review(&self) -> bool {
        matches!(self.action, Some(ExecAction::Review(_)))
    }

    pub fn fail_on(&self) -> Option<u8> {
        match &self.action {
            Some(ExecAction::Review(subject)) => subject.fail_on,
            _ => None,
        }
    }

    pub fn goal(&self, config: &Config) -> anyhow::Result<Option<Goal>> {
        let Some(check) = &self.until else {
            let has_terms = self.fresh || self.attempts.is_some() || self.check_timeout.is_some();
            return match has_terms {
                true => Err(usage!("--fresh, --attempts and --check-timeout need a check. Give it with --until.")),
                false => Ok(None),
            };
        };
        let attempts = self.attempts.unwrap_or(1);
        if check.trim().is_empty() {
            return Err(usage!("--until is empty. Give it a command that exits with 0 once the work is done."));
        } else if self.is_review() {
            return Err(usage!("a review changes nothing, so it cannot reach a goal. Leave out --until."));
        } else if attempts > 1 && self.output_schema.is_some() {
            return Err(usage!("attempts cannot follow an output schema. Leave out --attempts or --output-schema."));
        } else if attempts > 1 && (config.repository().is_none() || config.values.sandbox_mode == SandboxMode::ReadOnly)
        {
            return Err(usage!(
                "--attempts works in worktrees, which need a git repository and a sandbox that can write."
            ));
        } else if attempts > 1 && usize::from(attempts) > config.values.agents.max_concurrent_threads_per_session {
            return Err(usage!(
                "--attempts is over `agents.max_concurrent_threads_per_session`. Raise that, or try fewer."
            ));
        }
        let timeout = self.check_timeout.map_or(Goal::DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.into()));
        Ok(Some(Goal { check: check.clone(), timeout, is_fresh: self.fresh, attempts }))
    }

    /// The arguments of `resume` or `fork`.
    pub fn earlier(&self) -> Option<&EarlierArguments> {
        match &self.action {
            Some(ExecAction::Resume(earlier) | ExecAction::Fork(earlier)) => Some(earlier),
            _ => None,
        }
    }

    /// The prompt argument, wherever it stands. A review needs none.
    pub fn prompt(&self) -> Option<&str> {
        let after_action = match &self.action {
            Some(ExecAction::Review(subject)) => {
                return subject.prompt.as_deref().or(self.prompt.as_deref()).or(Some(""));
            }
            // With --last, the first word is not an id.
            _ => self
                .earlier()
                .and_then(|earlier| if earlier.last { earlier.id.as_deref() } else { earlier.prompt.as_deref() }),
        };
        after_action.or(self.prompt.as_deref())
    }

    pub fn opening(&self, config: &Config) -> anyhow::Result<Opening> {
        let Some(earlier) = self.earlier() else { return Ok(Opening::New) };
        if earlier.last && earlier.prompt.is_some() {
            return Err(usage!("give a session's id or --last, not both"));
        }
        let folder = sessions::find(config, earlier.id.as_deref().filter(|_| !earlier.last), earlier.all)?;
        // An ephemeral run leaves the stored session as it is.
        let forks = self.ephemeral || matches!(self.action, Some(ExecAction::Fork(_)));
        Ok(if forks { Opening::Fork(folder) } else { Opening::Resume(folder) })
    }

    pub fn read_output_schema(&self) -> anyhow::Result<Option<Value>> {
        let Some(path) = &self.output_schema else { return Ok(None) };
        let shown = path.display();
        let text = read_text(path, MAX_SCHEMA_BYTES)
            .map_err(|error| usage!("cannot read the output schema {shown}: {error}"))?;
        let schema = serde_json::from_str(&text)
            .map_err(|error| usage!("the output schema {shown} is not a JSON object: {error}"))?;
        Ok(Some(Value::Object(schema)))
    }
}

fn can_be_a_file(path: &Path) -> bool {
    !path.is_dir() && std::path::absolute(path).is_ok_and(|path| path.parent().is_some_and(Path::is_dir))
}

fn priority(text: &str) -> Result<u8, &'static str> {
    text.trim_start_matches(['P', 'p']).parse().ok().filter(|number| *number <= 3).ok_or("expected P0, P1, P2 or P3")
}
