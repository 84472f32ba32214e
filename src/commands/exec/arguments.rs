//! The arguments of `uncut exec` and `uncut review`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::Value;
use uncut_config::input_file::read_text;
use uncut_config::{Config, usage};
use uncut_runtime::review::Target;
use uncut_runtime::{Opening, named, sessions};

const MAX_SCHEMA_BYTES: u64 = 1 << 20;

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
}

impl ReviewSubject {
    pub fn target(&self) -> Target {
        match (&self.base, &self.commit) {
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
