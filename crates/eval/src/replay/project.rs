//! A copy that stands for the session's project, with its trust, hidden files, instructions and paths.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use uncut_config::{Config, instructions, usage};

use super::script::redirected;
use super::start::Start;
use crate::runner::{Prompt, WorkCopy, files, flags};

pub struct ProjectCopy<'a> {
    pub copy: WorkCopy<'a>,
    project: PathBuf,
    /// The session's folder. Prompts that name it mean the copy's, even if the files came from elsewhere.
    logged_cwd: Option<PathBuf>,
}

impl<'a> ProjectCopy<'a> {
    /// Fills an empty `copy`. `cwd` is where in the project the work goes on.
    pub fn fill(
        config: &Config,
        mut copy: WorkCopy<'a>,
        start: &Start,
        cwd: &Path,
        logged_cwd: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let root = copy.root.clone();
        let project =
            start.write_out(config, &root).context("cannot make a copy. Give -C another folder to start from")?;
        if copy.folder.starts_with(&project) {
            return Err(usage!("the temporary folder is inside {}. Set TMPDIR to another.", project.display()));
        }
        let in_copy = |path: &Path| path.strip_prefix(&project).ok().map(|rest| root.join(rest));
        // A symlink must not lead the work back to the project.
        let cwd = in_copy(cwd).and_then(|cwd| cwd.canonicalize().ok());
        copy.cwd = cwd.filter(|cwd| cwd.starts_with(&root)).unwrap_or_else(|| root.clone());

        let hidden: Vec<_> = uncut_config::hidden::denied(config).iter().filter_map(|path| in_copy(path)).collect();
        copy.flags.extend(flags::confining(config, &hidden));
        if let Some(level) = config.trust_in(&project) {
            let entry = toml::Table::from_iter([("trust_level".to_owned(), level.word().into())]);
            copy.flags.push(flags::set("projects", toml::Table::from_iter([(flags::text(&root), entry.into())])));
        }
        let logged_cwd = logged_cwd.filter(|logged| !copy.folder.starts_with(logged)).map(Path::to_owned);
        Ok(Self { copy, project, logged_cwd })
    }

    /// The project's files of instructions that this copy lacks.
    pub fn missing_instructions(&self) -> Vec<PathBuf> {
        let WorkCopy { root, cwd, .. } = &self.copy;
        let folders = cwd.ancestors().filter_map(|folder| folder.strip_prefix(root).ok());
        let files = folders.flat_map(|folder| instructions::NAMES.map(|name| folder.join(name)));
        files.filter(|file| self.project.join(file).is_file() && !root.join(file).exists()).collect()
    }

    pub fn replace_instructions(&self, text: &str) -> anyhow::Result<()> {
        // Writing would follow a symlink, and the override would win.
        for name in instructions::NAMES {
            files::remove(&self.copy.root.join(name))?;
        }
        Ok(fs::write(self.copy.root.join("AGENTS.md"), text)?)
    }

    /// `prompt` with its paths leading into the copy.
    pub fn redirect(&self, prompt: &Prompt) -> Prompt {
        let mut text = redirected(&prompt.text, &self.project, &self.copy.root);
        if let Some(logged) = &self.logged_cwd {
            text = redirected(&text, logged, &self.copy.cwd);
        }
        Prompt { text, ..prompt.clone() }
    }
}
