//! Bringing a worktree's copy of a plan up to date with the folder that it came from.

use std::io::{self, Read, Write};
use std::path::Path;

use uncut_config::instructions::MAX_INSTRUCTION_BYTES;
use uncut_config::{Config, hidden};
use uncut_protocol::Worktree;
use uncut_sandbox::{Access, Files, Policy};

use super::place::{scope, scope_of};
use super::record::{Record, SharedState};
use crate::undo;

/// Copies each of these files that has changed where `config` works, and not in the worktree. Returns a sentence for the
/// agent there on each that has changed in both.
pub(crate) fn refresh(config: &Config, worktree: &Worktree, names: &[String]) -> anyhow::Result<Vec<String>> {
    let Some(mut record) = Record::read(config, worktree)?.filter(|_| !names.is_empty()) else { return Ok(Vec::new()) };
    let policy = Policy { writable: vec![worktree.path.clone()], ..hidden::read_policy(config) };
    let (files, store, root) = (Files::new(&config.cwd, policy.into()), undo::store(config), scope(config)?.project);
    let (bases, mut copied, mut notes) = (record.bases(), Vec::new(), Vec::new());
    for path in names.iter().map(|name| files.absolute(name.as_ref())) {
        let (Ok(name), Ok(newest)) = (path.strip_prefix(&root), read(&files, &path)) else { continue };
        let Some(base) = bases.iter().rfind(|base| base.only.is_empty() || base.only.iter().any(|it| it == name))
        else {
            continue;
        };
        let (shared, copy) = (store.file_in(&base.state, name)?, worktree.path.join(name));
        let own = read(&files, &copy).unwrap_or_default();
        if newest == shared || newest == own {
            continue;
        }
        if own == shared {
            write(&files, &copy, &newest)?;
            copied.push(name.to_owned());
        } else {
            notes.push(format!("[{} has changed, and so has your copy of it. Read that file too.]", path.display()));
        }
    }
    if !copied.is_empty() {
        let state = store.take_copy(&scope_of(config, worktree)?, record.states.last().map(|state| &*state.id))?;
        record.states.push(SharedState { only: copied, ..SharedState::new(state) });
        record.save(config, worktree)?;
    }
    Ok(notes)
}

fn read(files: &Files, path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    files.locate(path, Access::Read)?.open(Access::Read)?.take(MAX_INSTRUCTION_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn write(files: &Files, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let location = files.locate(path, Access::Write)?;
    location.create_folders(&mut drop)?;
    let mut file = location.open(Access::Write).or_else(|_| location.create())?;
    file.set_len(0)?;
    file.write_all(bytes)
}
