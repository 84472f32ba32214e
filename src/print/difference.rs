//! Changed files, as a patch or as counts of lines.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use uncut_checkpoint::{Difference, FileStat};
use uncut_runtime::undo::describe_change;

use super::terminal::{self, DIM};

/// `if_empty` goes to stderr in place of an empty one.
pub fn print(difference: &Difference, as_counts: bool, cwd: &Path, if_empty: &str) -> io::Result<()> {
    if difference.files().is_empty() {
        terminal::say(DIM, if_empty);
        Ok(())
    } else if as_counts {
        print_stats(&difference.stats()?, cwd)
    } else {
        print_patch(difference)
    }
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
