//! Which parts of which documents the model has never seen. It is built from logged facts alone.

mod account;
mod align;
mod files;
mod mention;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use uncut_protocol::{ChangeKind, Document, FileRead, OutputId};

pub(crate) use self::account::Account;
use self::files::FileAccount;
pub use self::files::FileCopy;
pub(crate) use self::files::owed_after_change;
pub use self::mention::names_file;
pub(crate) use self::mention::{is_tail_of, mentions};
use crate::short_line::one_short_line;
use crate::{Ranges, Showing, Store};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    accounts: BTreeMap<OutputId, Account>,
    /// In the history, and not yet in a request that worked.
    unconfirmed: Vec<Showing>,
    /// By absolute path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<String, FileAccount>,
}

impl Ledger {
    pub fn record(&mut self, showing: Showing) {
        if let Some(document) = &showing.document {
            let account =
                self.accounts.entry(showing.output).or_insert_with(|| Account::new(showing.output, document.clone()));
            account.size = account.size.max(showing.new.end);
            account.owed = account.owed.with(&showing.new.clone().into()).without(&showing.logs);
        }
        self.unconfirmed.push(showing);
    }

    /// The model replied, so it has seen all that was shown before.
    pub fn confirm(&mut self) {
        for showing in std::mem::take(&mut self.unconfirmed) {
            let Some(account) = self.accounts.get_mut(&showing.output) else { continue };
            let covered = showing.shown.with(&showing.described);
            account.owed = account.owed.without(&covered);
            account.seen = account.seen.with(&covered);
            // An output's reads count once all of it has been seen, at one time or page by page.
            let reads = match &showing.document {
                Some(document) if showing.withheld().without(&covered).without(&showing.logs).is_empty() => {
                    document.reads.clone()
                }
                None if account.is_seen_whole() => account.document.reads.clone(),
                _ => Vec::new(),
            };
            for read in &reads {
                self.add_read(read);
            }
        }
    }

    fn add_read(&mut self, read: &FileRead) {
        let file = self.files.entry(read.path.clone()).or_default();
        file.add(read);
        let Some((copy, version)) = file.copy else { return };
        let is_whole = file.seen.bytes() >= read.total_bytes;
        if let Some(account) = self.accounts.get_mut(&copy) {
            if is_whole {
                account.owed = Ranges::default();
            } else if version == read.version {
                account.owed = account.owed.without(&file.seen);
            }
        }
    }

    pub fn add_copy(&mut self, output: OutputId, FileCopy { name, path, version, size }: FileCopy) {
        let mut owed = Ranges::from(0..size);
        let file = self.files.entry(path.clone()).or_default();
        if file.version == version {
            owed = owed.without(&file.seen);
        }
        let mut reminded = false;
        // The earlier copy stays in the books, since the model may be reading it.
        if let Some(earlier) = file.copy.replace((output, version)).and_then(|(id, _)| self.accounts.get_mut(&id)) {
            (earlier.owed, reminded) = (Ranges::default(), earlier.reminded);
        }
        let (name, files) = (one_short_line(&name), vec![path.into()]);
        let document = Document { name, files, first_line: Some(1), ..Document::default() };
        self.accounts.insert(output, Account { size, owed, reminded, ..Account::new(output, document) });
    }

    /// A file that was read to its end may have changed by the time the user names it again. If the model changed it, it
    /// knows how.
    pub fn reopen_named(&mut self, message: &str, changes: &BTreeMap<PathBuf, ChangeKind>) {
        for (path, file) in &mut self.files {
            let copy = file.copy.and_then(|(copy, _)| self.accounts.get(&copy));
            if copy.is_none_or(|copy| copy.owed.is_empty())
                && names_file(message, path)
                && !changes.contains_key(Path::new(path))
            {
                (file.copy, file.was_read_whole) = (None, false);
            }
        }
    }

    pub fn file(&self, path: &str) -> Option<&FileAccount> {
        self.files.get(path)
    }

    /// The path, version and account of each copied file with unread parts.
    pub fn unread_copies(&self) -> impl Iterator<Item = (&str, u64, &Account)> {
        self.files.iter().filter_map(|(path, file)| {
            let (copy, version) = file.copy?;
            Some((path.as_str(), version, self.accounts.get(&copy).filter(|account| !account.owed.is_empty())?))
        })
    }

    /// The number that the model sees in front of an output's first line, if it sees any.
    pub fn first_line(&self, output: OutputId) -> Option<u64> {
        self.accounts.get(&output)?.document.first_line
    }

    /// What was shown of `output` since the last reply is no longer in the history.
    pub fn withdraw(&mut self, output: OutputId) {
        self.unconfirmed.retain(|showing| showing.output != output);
    }

    /// Keeps only debts across a compaction. Results that it drops before the model saw them become debts, logs too.
    pub fn carry_over(&mut self, keeps_unseen: bool, output_names: &VecDeque<(OutputId, String)>) {
        if !keeps_unseen {
            for showing in std::mem::take(&mut self.unconfirmed) {
                let made_by =
                    output_names.iter().find(|(id, _)| *id == showing.output).map_or("a call", |(_, made_by)| made_by);
                let document = Document { name: format!("the output of {made_by}"), ..Document::default() };
                let size = showing.shown.iter().last().map_or(0, |last| last.end);
                let account = Account { size, owed: showing.shown, ..Account::new(showing.output, document) };
                self.accounts.entry(showing.output).or_insert(account);
            }
        }
        self.accounts.retain(|_, account| !account.owed.is_empty());
    }

    /// The debts that will be left when the model has seen what is in the history now.
    pub fn debts_once_confirmed(&self) -> Vec<Account> {
        let mut ledger = self.clone();
        ledger.confirm();
        ledger.debts().cloned().collect()
    }

    pub fn settle(&mut self, output: OutputId, ranges: &Ranges) {
        if let Some(account) = self.accounts.get_mut(&output) {
            account.owed = account.owed.without(ranges);
        }
    }

    pub fn mark_reminded(&mut self, output: OutputId) {
        if let Some(account) = self.accounts.get_mut(&output) {
            account.reminded = true;
        }
    }

    pub fn debts(&self) -> impl Iterator<Item = &Account> {
        self.accounts.values().filter(|account| !account.owed.is_empty())
    }

    /// Owed text that the model saw in another output of the same file, or that an earlier, identical output owes too.
    pub fn find_settlements(&self, store: &Store) -> io::Result<Vec<(OutputId, Ranges)>> {
        let mut found = Vec::new();
        for debt in self.debts() {
            // A copy was credited with the exact ranges. In text that repeats itself, a search could add wrong ones.
            let copy = self.unread_copies().find(|(.., copy)| copy.output == debt.output);
            let is_credited =
                |other: &Account| copy.is_some_and(|(path, version, _)| other.has_exact_reads(path, version));
            let others = (self.accounts.values())
                .filter(|other| other.output != debt.output && other.may_share_text_with(debt) && !is_credited(other));
            let settled = align::covered_elsewhere(store, debt, others)?.within(&debt.owed);
            if !settled.is_empty() {
                found.push((debt.output, settled));
            }
        }
        Ok(found)
    }

    /// Owed text of a long range that the copy of its file owes too. It is asked for once.
    pub fn find_parts_owed_by_copies(&self, store: &Store) -> io::Result<Vec<(OutputId, Ranges)>> {
        let mut found = Vec::new();
        for (path, _, copy) in self.unread_copies() {
            let owed_as_seen = Account { seen: copy.owed.clone(), ..copy.clone() };
            for debt in self.debts().filter(|debt| debt.document.reads.iter().any(|read| read.path == path)) {
                let settled = align::covered_elsewhere(store, debt, [&owed_as_seen].into_iter())?.within(&debt.owed);
                if !settled.is_empty() {
                    found.push((debt.output, settled));
                }
            }
        }
        Ok(found)
    }
}
