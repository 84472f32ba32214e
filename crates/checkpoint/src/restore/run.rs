//! Running a plan. Its journal is written first, so that it can be taken back, and so that a kill loses nothing.

use std::fs;
use std::io;

use super::apply::{apply, apply_or_roll_back, reversed};
use super::plan::Plan;
use crate::changes::Changes;
use crate::disk;
use crate::error::at_path;
use crate::id::Id;
use crate::journal::{JournalWriter, Record};
use crate::snapshot::{Change, Node};
use crate::store::Store;

impl Store {
    /// Returns the ids of the workspace before and after. Whatever it overwrites is stored first.
    ///
    /// `job` must stay the same until the caller has noted the result, and then never be used again.
    pub fn restore(&self, plan: &Plan, job: &str) -> io::Result<(String, String)> {
        let Changes { project, scope, .. } = &plan.effect;
        let objects = &plan.effect.objects;
        self.create_project(*project)?;
        let batch = objects.write(&|| false)?;
        let (mut writer, mut context) = (batch.writer()?, Vec::new());
        for Change { path, before, after } in &plan.steps {
            if disk::read(path, &mut |source| writer.put_all(source))? != *before {
                return Err(at_path(path)(io::Error::other("it changed just now. Nothing was changed, so try again")));
            }
            writer.keep(*after)?;
        }
        for path in &plan.context {
            let after = disk::read(path, &mut |source| writer.put_all(source))?;
            context.push(Change { path: path.clone(), before: Node::LeftOut, after });
        }
        batch.commit()?;

        let path = self.journal_path(*project, name_of(job));
        let mut journal = JournalWriter::create(&path, scope, None, "")?;
        let records = [Record::Outside(context), Record::Opened, Record::Own(plan.steps.clone()), Record::Closed];
        let outcome = match journal.append(&records).and_then(|()| journal.sync()) {
            Ok(()) => apply_or_roll_back(&plan.steps, scope, objects)?,
            failed => failed,
        };
        if outcome.is_err() {
            fs::remove_file(&path).map_err(at_path(&path))?;
        }
        outcome.map(|()| Id::of_journal(*project, name_of(job)))
    }

    /// If a restore for this job was killed, puts back what it had done, so that it can be planned anew. Returns whether one was.
    pub fn roll_back_unfinished(&self, turn: &str, job: &str) -> io::Result<bool> {
        let project = Id::parse(turn)?.project;
        let path = self.journal_path(project, name_of(job));
        if !path.exists() {
            return Ok(false);
        }
        // One that cannot be read was killed before it changed anything.
        if let Ok(journal) = self.journal(project, name_of(job)) {
            let objects = self.objects(project)?;
            let _alone = objects.write(&|| false)?;
            let mut back = Vec::new();
            for step in journal.records.iter().filter(|it| matches!(it, Record::Own(_))).flat_map(Record::changes) {
                let current = disk::node_at(&step.path)?;
                // Between two steps, a path can be missing or a folder can have a passing mode.
                let is_midway = current.blob().is_none() && (step.before.is_folder() || step.after.is_folder());
                if current == step.after || is_midway {
                    back.push(Change { before: current, ..reversed(step) });
                }
            }
            apply(&back, &journal.header.scope, &objects)?;
        }
        fs::remove_file(&path).map(|()| true).map_err(at_path(&path))
    }
}

fn name_of(job: &str) -> u128 {
    xxhash_rust::xxh3::xxh3_128(job.as_bytes())
}
