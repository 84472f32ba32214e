//! Finding a suite's layout, and choosing among its tasks.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use uncut_config::usage;
use wildmatch::WildMatch;

use super::sources::name_of;
use super::task::Task;
use super::{own, polyglot, quixbugs};

pub struct Suite {
    pub(crate) root: PathBuf,
    pub(crate) tasks: Vec<Task>,
    /// Where a solution could be read. The sandbox hides these.
    pub(crate) hidden: Vec<PathBuf>,
}

impl Suite {
    /// A mistake in any task is a [`UsageError`](uncut_config::UsageError).
    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        Self::read(folder).map_err(|error| usage!("{error:#}"))
    }

    fn read(folder: &Path) -> anyhow::Result<Self> {
        let root = folder.canonicalize().with_context(|| format!("cannot read the suite {}", folder.display()))?;
        let (tasks, mut hidden) = if quixbugs::is_at(&root) {
            (quixbugs::tasks(&root)?, quixbugs::solution_folders(&root))
        } else if polyglot::is_at(&root) {
            (polyglot::tasks(&root)?, polyglot::solution_folders(&root))
        } else {
            (own::tasks(&root)?, vec![root.clone()])
        };
        ensure!(
            !tasks.is_empty(),
            "{} holds no task. Give a folder whose folders each have a task.toml, or the top folder of a clone of \
             QuixBugs or of Aider's polyglot benchmark.",
            root.display()
        );
        for task in &tasks {
            task.validate().with_context(|| format!("the task {}", task.name))?;
        }
        // Git's history has the solutions too.
        hidden.extend(root.ancestors().map(|folder| folder.join(".git")).find(|git| git.exists()));
        Ok(Self { root, tasks, hidden })
    }

    /// Keeps the tasks whose names match one of `patterns`, if there are any.
    pub fn choose(&mut self, patterns: &[String]) -> anyhow::Result<()> {
        let matchers: Vec<_> = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
        for (pattern, matcher) in patterns.iter().zip(&matchers) {
            if !self.tasks.iter().any(|task| matcher.matches(&task.name)) {
                let names: Vec<_> = self.tasks.iter().take(5).map(|task| task.name.as_str()).collect();
                let (count, names) = (self.tasks.len(), names.join(", "));
                return Err(usage!("no task matches {pattern:?}. The suite has {count}, with names such as {names}."));
            }
        }
        self.tasks.retain(|task| matchers.is_empty() || matchers.iter().any(|matcher| matcher.matches(&task.name)));
        Ok(())
    }

    pub fn set_check_timeout(&mut self, seconds: u32) {
        for task in &mut self.tasks {
            task.check_timeout_seconds = seconds;
        }
    }

    pub(crate) fn name(&self) -> String {
        name_of(&self.root)
    }
}
