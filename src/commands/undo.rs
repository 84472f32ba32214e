//! `uncut diff` and `uncut undo`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use uncut_checkpoint::{Difference, FileStat};
use uncut_config::Config;
use uncut_runtime::sessions;
use uncut_runtime::undo::{self, UndoRequest, describe_change, store};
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
    /// A session's id or its start; by default this project's latest session that changed files
    id: Option<String>,
    /// This turn, counting from 1; by default the latest whose changes still stand
    #[arg(long, value_name = "N")]
    turn: Option<NonZeroUsize>,
    /// Overwrite files that were edited since. --redo brings the edits back
    #[arg(long)]
    force: bool,
    /// Take back an undo
    #[arg(long)]
    redo: bool,
}

pub fn diff(config: &Config, DiffArguments { id, turn, stat }: DiffArguments) -> anyhow::Result<Exit> {
    let session = find(config, id)?;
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

pub fn undo(config: &Config, UndoArguments { id, turn, force, redo }: UndoArguments) -> anyhow::Result<Exit> {
    let mut session = Session::open(&find(config, id)?, config.limits())?;
    terminal::warn_all(session.damage());
    let done = undo::undo(&store(config), &mut session, UndoRequest { turn: turn.map(Into::into), force, redo })?;
    terminal::print(&format!("{} turn {}:", if redo { "Redid" } else { "Undid" }, done.turn))?;
    for change in &done.files {
        terminal::print(&format!("  {}", describe_change(&change.path, change.kind, &config.cwd)))?;
    }
    terminal::warn_all(&done.warnings);
    if !redo {
        terminal::say(DIM, "Add --redo to take this back.");
    }
    Ok(Exit::Finished)
}

/// The named session, or else the latest of the project's that has changes.
fn find(config: &Config, id: Option<String>) -> anyhow::Result<PathBuf> {
    if id.is_some() {
        return sessions::find(config, id.as_deref(), false);
    }
    let folder = undo::latest_session_with_changes(config)?;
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
