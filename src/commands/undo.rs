//! `uncut diff` and `uncut undo`.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::bail;
use uncut_config::{Config, usage};
use uncut_runtime::undo::{self, UndoRequest, Wanted, store};
use uncut_runtime::{sessions, worktree};
use uncut_session::Session;

use crate::exit::Exit;
use crate::print::difference;
use crate::print::terminal::{self, DIM};

#[derive(clap::Args)]
pub struct DiffArguments {
    /// A session's id or its start; by default this project's latest session that changed files
    id: Option<String>,
    /// Only this turn, counting from 1
    #[arg(long, value_name = "N")]
    turn: Option<NonZeroUsize>,
    /// List the files, with counts of lines
    #[arg(long)]
    stat: bool,
}

#[derive(clap::Args)]
pub struct UndoArguments {
    /// A session's id or its start, by default this project's latest that changed files; then any files or folders to
    /// limit the undo to
    #[arg(value_name = "ID or PATH", value_parser = crate::paths::parser())]
    words: Vec<PathBuf>,
    /// List what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// This turn, counting from 1; by default the latest whose changes still stand
    #[arg(long, value_name = "N")]
    turn: Option<NonZeroUsize>,
    /// Overwrite later edits that cannot be merged. --redo brings them back
    #[arg(long)]
    force: bool,
    /// Take back an undo
    #[arg(long)]
    redo: bool,
}

pub fn diff(config: &Config, DiffArguments { id, turn, stat }: DiffArguments) -> anyhow::Result<Exit> {
    let session = find(config, id, Wanted::Change)?;
    let (difference, warnings) = undo::diff(&store(config), &session, turn.map(Into::into))?;
    terminal::warn_all(&warnings);
    difference::print(&difference, stat, &sessions::files_folder(config, &session), "No recorded file changed.")?;
    Ok(Exit::Finished)
}

pub fn undo(
    config: &Config,
    UndoArguments { words, dry_run, turn, force, redo }: UndoArguments,
) -> anyhow::Result<Exit> {
    let (id, paths) = split_words(config, &words);
    if redo && let Some(path) = paths.first() {
        return Err(usage!("{} is no session, and --redo takes no paths: it takes back a whole undo.", path.display()));
    }
    // The user most likely means that merge, and an older change must not go in its place.
    if !dry_run && let Some(name) = worktree::roll_back_killed_merges(config)?.first() {
        terminal::print(&format!("Undid the merge of the worktree {name}, which was cut off."))?;
        return Ok(Exit::Finished);
    }
    let wanted = match (turn, redo) {
        (Some(_), _) => Wanted::Change,
        (None, false) => Wanted::StandingChange,
        (None, true) => Wanted::Undo,
    };
    let (folder, store) = (find(config, id, wanted)?, store(config));
    let cwd = sessions::files_folder(config, &folder);
    if cwd != config.cwd {
        terminal::say(DIM, &format!("worktree: {}", cwd.display()));
    }
    let paths = paths.iter().map(|path| real_place(&cwd.join(path))).collect::<io::Result<_>>()?;
    let request = UndoRequest { turn: turn.map(Into::into), paths, force, redo };
    let (verb, past) = if redo { ("redo", "Redid") } else { ("undo", "Undid") };

    let mut session = if dry_run { None } else { Some(Session::open(&folder, config.limits())?) };
    if let Some(session) = &mut session {
        terminal::warn_all(session.damage());
        terminal::warn_all(&undo::roll_back_killed_edits(config));
        undo::recover(&store, session)?;
    }
    let plan = undo::plan(&store, &folder, request, &cwd)?;
    let list = |heading: String| {
        terminal::print(&plan.lines.iter().fold(heading, |text, line| format!("{text}\n  {line}")))?;
        terminal::warn_all(&plan.warnings);
        io::Result::Ok(())
    };
    let asks = io::stdin().is_terminal() && io::stdout().is_terminal() && !config.yes;
    if dry_run || (asks && plan.obstacle.is_none()) {
        list(format!("To {verb} turn {} would change:", plan.turn))?;
    }
    if let Some(obstacle) = &plan.obstacle {
        bail!("{obstacle}");
    }
    let Some(session) = &mut session else { return Ok(Exit::Finished) };
    if asks && !confirm()? {
        terminal::say(DIM, "Nothing was changed.");
        return Ok(Exit::Failed);
    }
    plan.run(&store, session)?;
    if asks {
        terminal::print(&format!("{past} turn {}.", plan.turn))?
    } else {
        list(format!("{past} turn {}:", plan.turn))?
    }
    if !redo {
        terminal::say(DIM, "`uncut undo --redo` takes this back.");
    }
    Ok(Exit::Finished)
}

/// The first word is a session if it is one's whole id, or the start of one and no file's name.
fn split_words<'a>(config: &Config, words: &'a [PathBuf]) -> (Option<String>, &'a [PathBuf]) {
    let Some((id, rest)) = words.split_first().and_then(|(first, rest)| Some((first.to_str()?, rest))) else {
        return (None, words);
    };
    let is_file = config.cwd.join(id).symlink_metadata().is_ok();
    let sessions = sessions::recent(config, true).unwrap_or_default();
    let is_session = sessions.iter().any(|session| session.id == id || (!is_file && session.id.starts_with(id)));
    if is_session { (Some(id.to_owned()), rest) } else { (None, words) }
}

/// Follows the symlinks on the way to `path`, but not one at its end.
fn real_place(path: &Path) -> io::Result<PathBuf> {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => Ok(uncut_sandbox::real_path(folder).unwrap_or_else(|_| folder.into()).join(name)),
        None => uncut_sandbox::real_path(path),
    }
}

fn confirm() -> io::Result<bool> {
    let mut answer = String::new();
    io::stdout().write_all(b"Go ahead? [y/N] ").and_then(|()| io::stdout().flush())?;
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// The named session, or else the latest of the project's that has what is wanted.
fn find(config: &Config, id: Option<String>, wanted: Wanted) -> anyhow::Result<PathBuf> {
    if id.is_some() {
        return sessions::find(config, id.as_deref(), false);
    }
    let folder = undo::latest_session(config, wanted)?;
    if folder.starts_with(sessions::folder(config)) {
        terminal::say(DIM, &format!("session id: {}", folder.file_name().unwrap_or_default().display()));
    }
    Ok(folder)
}
