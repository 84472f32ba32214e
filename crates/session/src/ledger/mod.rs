//! Which parts of which documents the model has never seen. It is built from logged facts alone.

mod account;
mod align;

use std::collections::{BTreeMap, VecDeque};
use std::io;

use serde::{Deserialize, Serialize};
use uncut_protocol::{Document, OutputId};

pub(crate) use self::account::Account;
use crate::{Ranges, Showing, Store};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    accounts: BTreeMap<OutputId, Account>,
    /// In the history, and not yet in a request that worked.
    unconfirmed: Vec<Showing>,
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
        for showing in self.unconfirmed.drain(..) {
            if let Some(account) = self.accounts.get_mut(&showing.output) {
                account.owed = account.owed.without(&showing.shown);
                account.seen = account.seen.with(&showing.shown);
            }
        }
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
            let others =
                self.accounts.values().filter(|other| other.output != debt.output && other.may_share_text_with(debt));
            let settled = align::covered_elsewhere(store, debt, others)?.within(&debt.owed);
            if !settled.is_empty() {
                found.push((debt.output, settled));
            }
        }
        Ok(found)
    }
}
