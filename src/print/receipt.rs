//! The last lines on stderr: tokens, cache hit rate, cost, files changed and anything unread.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use uncut_protocol::{AgentCost, BYTES_PER_TOKEN, ChangeKind, Cost, Event, Spending, Unread, Usage};
use uncut_runtime::undo::describe_change;
use uncut_text::count;

use super::stderr::Stderr;
use super::terminal::{DIM, YELLOW};

const MAX_FILES_NAMED: usize = 12;

#[derive(Default)]
pub struct Receipt {
    pub cwd: PathBuf,
    run: Spending,
    session: Cost,
    agents: Vec<AgentCost>,
    misses: (u64, Cost),
    changes: BTreeMap<PathBuf, ChangeKind>,
    others: BTreeSet<String>,
    hosts: BTreeSet<String>,
    is_unrecorded: bool,
    unread: Vec<Unread>,
}

impl Receipt {
    pub fn new(cwd: &Path) -> Self {
        Self { cwd: cwd.to_owned(), ..Self::default() }
    }

    pub fn on(&mut self, event: &Event) {
        match event {
            Event::Spent(spent) => self.run += *spent,
            Event::CacheMiss { miss, .. } => {
                self.misses.0 += 1;
                self.misses.1 += miss.cost;
            }
            Event::FilesChanged { changes, applied: true, .. } => {
                for change in changes {
                    change.add_to(&mut self.changes);
                }
            }
            // The checkpoints know better than the edits, and see what commands did too.
            Event::WorkspaceChanged(changes) => self.changes.extend(changes.iter().map(|c| (c.path.clone(), c.kind))),
            Event::OthersChanged(others) => self.others.extend(others.iter().cloned()),
            Event::HostReached(host) => self.hosts.extend([host.clone()]),
            Event::AgentCosts(costs) => self.agents.clone_from(costs),
            Event::Unrecorded => self.is_unrecorded = true,
            Event::TurnEnded { spent, unread, .. } => (self.session, self.unread) = (spent.cost, unread.clone()),
            _ => {}
        }
    }

    pub fn print(&self, stderr: &Stderr) {
        let Usage { input, cached, cache_write, output, .. } = self.run.usage;
        let hit_rate = cached as f64 / input.max(1) as f64 * 100.0;
        let [input, reads, writes, output] = [input, cached, cache_write, output].map(count);
        let tokens = format!("{input} in ({reads} cache reads, {writes} cache writes), {output} out");
        stderr.say(DIM, format!("tokens: {tokens}, cache hit rate {hit_rate:.0}%"));
        let mut cost = format!("cost: {}", self.run.cost);
        if self.session.known_dollars > self.run.cost.known_dollars {
            cost += &format!(", session {}", self.session);
        }
        if let (misses @ 1.., extra) = self.misses {
            cost += &format!("; cache misses: {misses}, extra cost {extra}");
        }
        stderr.say(DIM, cost);
        for AgentCost { name, role, worktree, spent, .. } in &self.agents {
            let role = role.as_ref().map(|role| format!(" ({role})")).unwrap_or_default();
            let place = worktree.as_ref().map(|it| format!(", in the worktree {}", it.name)).unwrap_or_default();
            stderr.say(DIM, format!("  {name}{role}: {}{place}", spent.cost));
        }

        let files = in_brief(self.changes.iter().map(|(path, kind)| describe_change(path, *kind, &self.cwd)));
        let files = match (files.is_empty(), self.is_unrecorded) {
            (true, true) => "not recorded".into(),
            (false, true) => format!("{files}, and what was not recorded"),
            (true, false) => "none".into(),
            (false, false) => files,
        };
        stderr.say(DIM, format!("files changed: {files}"));
        if !self.others.is_empty() {
            stderr.say(DIM, format!("also changed: {}", in_brief(self.others.iter().cloned())));
        }
        if !self.hosts.is_empty() {
            stderr.say(DIM, format!("hosts reached: {}", Vec::from_iter(self.hosts.iter().cloned()).join(", ")));
        }

        for Unread { name, unread_bytes, total_bytes, agent, .. } in &self.unread {
            let by = agent.as_ref().map(|agent| format!(", by {agent}")).unwrap_or_default();
            let [left, total] = [unread_bytes, total_bytes].map(|bytes| count(bytes.div_ceil(BYTES_PER_TOKEN)));
            stderr.say(YELLOW, format!("unread: {name}, {left} of {total} tokens{by}"));
        }
    }
}

fn in_brief(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = (names.len() > MAX_FILES_NAMED).then(|| format!("and {} more", names.len() - MAX_FILES_NAMED));
    names.take(MAX_FILES_NAMED).chain(more).collect::<Vec<_>>().join(", ")
}
