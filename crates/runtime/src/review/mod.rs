//! Code review. The whole diff is a document, so the gate pages it and the ledger knows how much was read.

mod base;
mod diff;
pub mod findings;
mod patch;

use std::path::Path;
use std::sync::Arc;

use uncut_agent::OnUnread;
use uncut_config::{BaseFiles, Config, usage};
use uncut_protocol::{Addition, Document, OutputKind, Unread};
use uncut_session::State;
use uncut_text::count;

use self::diff::Diff;
pub use self::diff::Target;
use crate::git::Git;
use crate::undo::file_name;

pub(crate) const MODE: &str = include_str!("../../prompts/review.md");

/// How the name of a review's document starts. Its subject follows.
pub const DOCUMENT_NAME: &str = "the diff of ";

#[derive(Clone)]
pub struct Review {
    diff: Arc<Diff>,
    base_files: Option<Arc<BaseFiles>>,
}

/// Read-only, and with the rest of the diff sent to a model that answers early.
pub(crate) fn config(config: &Config) -> Config {
    let mut config = config.read_only();
    if config.values.on_unread != OnUnread::Fail {
        config.values.on_unread = OnUnread::Deliver;
    }
    config
}

impl Review {
    /// Runs git for the diff.
    pub async fn of(config: &Config, target: Target) -> anyhow::Result<Self> {
        let config = config.clone();
        let gather = move || {
            let git = Git::for_reading(&config, &config.cwd)
                .map_err(|error| usage!("a review needs a git repository: {error:#}"))?;
            let diff = Diff::of(&config, &git, &target)?;
            let base_files = diff.base.as_ref().map(|base| base::files_at(&git, base)).transpose()?.map(Arc::new);
            Ok(Self { diff: Arc::new(diff), base_files })
        };
        tokio::task::spawn_blocking(gather).await?
    }

    /// Has AGENTS.md files, roles and skills come from the base of the change, and never from the change itself.
    pub fn take_instructions_from_base(&self, config: &mut Config) -> anyhow::Result<()> {
        config.base_files.clone_from(&self.base_files);
        self.base_files.as_ref().map_or(Ok(()), |files| base::check_settings(config, files))
    }

    /// The root of the repository.
    pub fn root(&self) -> &Path {
        &self.diff.root
    }

    /// Each file whose change the diff does not show, from the root, with the reason.
    pub fn not_shown(&self) -> impl Iterator<Item = (String, &str)> {
        self.diff.patch.not_shown.iter().map(|(path, reason)| (file_name(path, Path::new("")), reason.as_str()))
    }

    /// The same in sentences.
    pub fn warnings(&self) -> Vec<String> {
        self.not_shown().map(|(name, reason)| format!("the review leaves out {name}: {reason}")).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.files() == 0
    }

    pub fn nothing(&self) -> String {
        let state = if self.diff.patch.not_shown.is_empty() { "is empty" } else { "has nothing that can be shown" };
        format!("There is nothing to review: {} {state}.", self.name())
    }

    pub fn request(&self, wishes: &str) -> String {
        format!("Review {}.\n\n{wishes}", self.diff.subject).trim_end().into()
    }

    pub(crate) fn document(&self) -> Addition {
        let kind = OutputKind::Document(Document { name: self.name(), ..Document::default() });
        let left_out: String =
            self.not_shown().map(|(name, reason)| format!("# Not shown, since {reason}: {name}\n")).collect();
        let bytes = [&self.diff.patch.bytes, left_out.as_bytes()].concat();
        Addition { heading: format!("This is {}:", self.name()), bytes, kind }
    }

    /// How much of the diff was in a request that the model answered, and which files it does not show.
    pub fn coverage(&self, state: &State) -> String {
        let (total, files) = (self.document().bytes.len() as u64, self.files());
        let size = format!("{} bytes in {files} {}", count(total), if files == 1 { "file" } else { "files" });
        let left_out: String = self.not_shown().map(|(name, reason)| format!("\n  {name}: {reason}")).collect();
        let (what, rest) = match left_out.as_str() {
            "" => ("the diff", String::new()),
            list => ("what could be shown", format!(" It did not see the change to:{list}")),
        };
        match self.unread_bytes(&state.unread()) {
            None => format!("The model read all of {what}: {size}.{rest}"),
            Some(left) => {
                let read = total.saturating_sub(left);
                format!(
                    "The model read only {}% of {what}: {} of {size}.{rest}",
                    read * 100 / total.max(1),
                    count(read)
                )
            }
        }
    }

    /// `None` if the diff is not among these.
    pub fn unread_bytes(&self, unread: &[Unread]) -> Option<u64> {
        unread.iter().rfind(|it| it.name == self.name() && it.agent.is_none()).map(|it| it.unread_bytes)
    }

    fn name(&self) -> String {
        format!("{DOCUMENT_NAME}{}", self.diff.subject)
    }

    fn files(&self) -> usize {
        self.diff.patch.files()
    }
}
