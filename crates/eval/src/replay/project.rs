//! A copy that stands for the session's project, with its trust, hidden files, instructions and paths.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use uncut_config::{Config, instructions, usage};

use super::script::{Script, redirected};
use super::start::Start;
use crate::runner::{Prompt, WorkCopy, files, flags};

const ROLES: &str = ".uncut/agents";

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
        script: &Script,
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

        // The settings that stood for a worktree are those of its project.
        let is_worktree = script.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(&project));
        let own_root =
            script.project_cwd.as_deref().filter(|_| is_worktree).map(|cwd| config.values.project_root_of(cwd));
        let settings_root = own_root.unwrap_or(&project).to_owned();
        let denied = uncut_config::hidden::denied(config);
        let hidden: Vec<_> =
            denied.iter().filter_map(|path| Some(root.join(path.strip_prefix(&settings_root).ok()?))).collect();
        copy.flags.extend(flags::confining(config, &hidden));
        if let Some(level) = config.trust_in(&settings_root) {
            let entry = toml::Table::from_iter([("trust_level".to_owned(), level.word().into())]);
            copy.flags.push(flags::set("projects", toml::Table::from_iter([(flags::text(&root), entry.into())])));
        }
        copy_roles(config, &settings_root, &root).context("cannot copy the project's roles")?;
        let logged_cwd = script.cwd.as_deref().filter(|logged| !copy.folder.starts_with(logged)).map(Path::to_owned);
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

/// A replay is for trying today's instructions, so today's roles take the place of the session's.
fn copy_roles(config: &Config, project: &Path, copy: &Path) -> io::Result<()> {
    let (from, to) = (project.join(ROLES), copy.join(ROLES));
    if !project.exists() || !(from.exists() || to.exists()) {
        return Ok(());
    }
    if copy.join(".uncut").is_symlink() {
        files::remove(&copy.join(".uncut"))?;
    }
    files::remove(&to)?;
    fs::create_dir_all(&to)?;
    let policy = uncut_config::hidden::read_policy(config);
    for entry in from.read_dir().into_iter().flatten().flatten() {
        if entry.path().canonicalize().is_ok_and(|real| real.is_file() && policy.check(&real, false).is_ok()) {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
