//! Finishing the journal of a turn that was killed while its work ran.
//!
//! The process that supervises a run's commands appends to the run's file once they are all dead. What changed before
//! that moment is the turn's. It then tidies up folders, and marks the end of that in the file's change time.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::id::{Id, State};
use crate::journal::{JournalWriter, Record};
use crate::scope::Limits;
use crate::store::Store;
use crate::tracker::Tracker;

impl Store {
    /// Done before a new turn changes anything, since that would overwrite the times that tell.
    pub(crate) fn settle_killed_runs(&self, project: u64) {
        for (_, id) in self.runs().filter(|(_, id)| id.project == project) {
            if let State::Start(name) = id.state {
                // Whoever asks for that turn's changes tries again, and gets the error.
                let _ = self.settle(project, name);
            }
        }
    }

    /// Does nothing if the journal's run lives.
    pub(crate) fn settle(&self, project: u64, name: u128) -> io::Result<()> {
        let Some((journal, mut writer)) = JournalWriter::take_over(&self.journal_path(project, name))? else {
            return Ok(());
        };
        let run_file = self.run_file(&journal.header.run);
        let run = fs::read_to_string(&run_file).ok().filter(|text| text.trim_end() == Id::of_journal(project, name).0);
        if let Some(open_work) = journal.open_work() {
            let last_write = change_time(&writer.metadata()?);
            let mark = run.as_ref().filter(|text| text.ends_with('\n')).and_then(|_| run_file.metadata().ok());
            let mark = mark.filter(|mark| change_time(mark) >= last_write);
            let files_end = mark.as_ref().map_or(last_write, |mark| (mark.mtime(), mark.mtime_nsec()));
            let folders_end = mark.as_ref().map_or(last_write, change_time);
            let touched = open_work.iter().flat_map(|record| match record {
                Record::Touched(paths) => &paths[..],
                _ => &[],
            });
            let touched: HashSet<_> = touched.map(|path| path.as_path()).collect();

            let state = self.state(Id { project, state: State::End(name) })?;
            let limits = Limits { free_bytes: 0, ..self.limits };
            let (mut own, mut unclear, mut outside) = (Vec::new(), Vec::new(), Vec::new());
            for change in Tracker::resume(state, self.objects(project)?, limits).look()? {
                let was_touched = change.path.ancestors().any(|path| touched.contains(path));
                // A folder's time also moves with any name in it, and of a path that is gone there is only that.
                let has_own_time = change.after.blob().is_some();
                let end = if has_own_time { files_end } else { folders_end };
                if last_change(&change.path) < end || (was_touched && !has_own_time) {
                    own.push(change);
                } else if mark.is_some() && has_own_time && !touched.contains(change.path.as_path()) {
                    outside.push(change);
                } else {
                    unclear.push(change);
                }
            }
            writer.append(&[Record::Own(own), Record::Unclear(unclear), Record::Outside(outside), Record::Closed])?;
            writer.sync()?;
        }
        if run.is_some() {
            fs::remove_file(run_file)?;
        }
        Ok(())
    }
}

/// For a path that is gone, that of the nearest folder that is left.
fn last_change(path: &Path) -> (i64, i64) {
    path.ancestors().find_map(|path| path.symlink_metadata().ok()).as_ref().map(change_time).unwrap_or_default()
}

fn change_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}
