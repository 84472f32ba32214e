//! Code review. The whole diff is a document, so the gate pages it and the ledger knows how much was read.

mod diff;
pub mod findings;

use uncut_agent::OnUnread;
use uncut_config::Config;
use uncut_protocol::{Addition, Document, OutputKind};
use uncut_session::State;
use uncut_text::count;

use self::diff::Diff;
pub use self::diff::Target;

pub(crate) const MODE: &str = include_str!("../../prompts/review.md");

pub struct Review {
    diff: Diff,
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
        Ok(Self { diff: tokio::task::spawn_blocking(move || Diff::of(&config, &target)).await?? })
    }

    /// What the diff leaves out.
    pub fn warnings(&self) -> &[String] {
        &self.diff.warnings
    }

    pub fn is_empty(&self) -> bool {
        self.files() == 0
    }

    pub fn nothing(&self) -> String {
        format!("There is nothing to review: the diff of {} is empty.", self.diff.subject)
    }

    pub fn request(&self, wishes: &str) -> String {
        format!("Review {}.\n\n{wishes}", self.diff.subject).trim_end().into()
    }

    pub(crate) fn document(&self) -> Addition {
        let kind = OutputKind::Document(Document { name: self.name(), ..Document::default() });
        Addition { heading: format!("This is {}:", self.name()), bytes: self.diff.patch.clone(), kind }
    }

    /// How much of the diff was in a request that the model answered.
    pub(crate) fn coverage(&self, state: &State) -> String {
        let (name, total) = (self.name(), self.diff.patch.len() as u64);
        let debts = state.unread().into_iter().filter(|debt| debt.name == name && debt.total_bytes == total);
        let size =
            format!("{} bytes in {} {}", count(total), self.files(), if self.files() == 1 { "file" } else { "files" });
        match debts.map(|debt| debt.unread_bytes).max() {
            None => format!("The model read all of the diff: {size}."),
            Some(left) => {
                let read = total.saturating_sub(left);
                format!("The model read only {}% of the diff: {} of {size}.", read * 100 / total.max(1), count(read))
            }
        }
    }

    fn name(&self) -> String {
        format!("the diff of {}", self.diff.subject)
    }

    fn files(&self) -> usize {
        self.diff.patch.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"diff --git ")).count()
    }
}
