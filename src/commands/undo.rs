//! `uncut diff` and `uncut undo`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::bail;
use uncut_checkpoint::{Difference, FileStat};
use uncut_config::{Config, usage};
use uncut_runtime::sessions;
use uncut_runtime::undo::{self, UndoRequest, Wanted, describe_change, store};
use uncut_session::Session;

use crate::exit::Exit;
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
    if difference.files().is_empty() {
        terminal::say(DIM, "No recorded file changed.");
    } else if stat {
        print_stats(&difference.stats()?, &config.cwd)?;
    } else {
        print_patch(&difference)?;
    }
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
    let wanted = match (turn, redo) {
        (Some(_), _) => Wanted::Change,
        (None, false) => Wanted::StandingChange,
        (None, true) => Wanted::Undo,
    };
    let (folder, store) = (find(config, id, wanted)?, store(config));
    let paths = paths.iter().map(|path| real_place(&config.cwd.join(path))).collect::<io::Result<_>>()?;
    let request = UndoRequest { turn: turn.map(Into::into), paths, force, redo };
    let (verb, past) = if redo { ("redo", "Redid") } else { ("undo", "Undid") };

    let mut session = if dry_run { None } else { Some(Session::open(&folder, config.limits())?) };
    if let Some(session) = &mut session {
        terminal::warn_all(session.damage());
        terminal::warn_all(&undo::roll_back_killed_edits(config));
        undo::recover(&store, session)?;
    }
    let plan = undo::plan(&store, &folder, request, &config.cwd)?;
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
    terminal::say(DIM, &format!("session id: {}", folder.file_name().unwrap_or_default().display()));
    Ok(folder)
}

fn print_stats(stats: &[FileStat], cwd: &Path) -> io::Result<()> {
    for FileStat { change, lines } in stats {
        let lines = lines.map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"));
        terminal::print(&format!("{} | {lines}", describe_change(&change.path, change.kind, cwd)))?;
    }
    let (added, removed) = stats.iter().filter_map(|stat| stat.lines).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    terminal::print(&format!("files changed: {}, +{added} -{removed}", stats.len()))
}

fn print_patch(difference: &Difference) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    let written = if stdout.get_ref().is_terminal() {
        difference.write_patch(&mut Printable(&mut stdout))
    } else {
        difference.write_patch(&mut stdout)
    };
    terminal::unless_reader_left(written.and_then(|()| stdout.flush()))
}

/// Keeps a file's bytes from acting on the terminal.
struct Printable<W>(W);

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(uncut_text::printable(&String::from_utf8_lossy(bytes)).as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_cannot_act_on_a_terminal() {
        let mut shown = Vec::new();
        Printable(&mut shown).write_all(b"+\x1b[2J \x9b \xc2\x9b\r\n").unwrap();
        assert_eq!(String::from_utf8(shown).unwrap(), "+␛[2J \u{fffd} \u{fffd}\n");
    }
}
