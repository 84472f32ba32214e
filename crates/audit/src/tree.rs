//! Sessions under the sessions that started them.

use std::collections::HashMap;

use uncut_protocol::Cost;

use crate::{Agent, Report, Session};

pub struct Branch<'a> {
    pub session: &'a Session,
    /// Zero unless it is a sub-agent whose parent is in the report.
    pub depth: usize,
    /// Its own cost, with that of every agent under it.
    pub cost: Cost,
}

impl Report {
    /// Every session once, each followed by its sub-agents.
    pub fn tree(&self) -> Vec<Branch<'_>> {
        let sessions: Vec<_> = self.sessions.iter().filter(|session| session.agent != Agent::Unknown).collect();
        let index_of: HashMap<&str, usize> = sessions.iter().zip(0..).map(|(session, at)| (&*session.id, at)).collect();
        let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); sessions.len()]);
        for (index, session) in sessions.iter().enumerate() {
            match session.parent.as_deref().and_then(|id| index_of.get(id)) {
                Some(&parent) => children[parent].push(index),
                None => roots.push(index),
            }
        }

        let mut branches: Vec<Branch> = Vec::new();
        let mut parent_branches = Vec::new();
        let mut is_placed = vec![false; sessions.len()];
        // In damaged logs, sessions can be each other's parents. No root leads to those, so each is tried as a root.
        for root in roots.into_iter().chain(0..sessions.len()) {
            let mut pending = vec![(root, None::<usize>)];
            while let Some((index, parent_branch)) = pending.pop() {
                if is_placed[index] {
                    continue;
                }
                is_placed[index] = true;
                pending.extend(children[index].iter().rev().map(|&child| (child, Some(branches.len()))));
                let depth = parent_branch.map_or(0, |parent| branches[parent].depth + 1);
                branches.push(Branch { session: sessions[index], depth, cost: sessions[index].cost });
                parent_branches.push(parent_branch);
            }
        }
        // From the end, so that a branch's cost is complete before it is added to its parent's.
        for (index, parent_branch) in parent_branches.into_iter().enumerate().rev() {
            if let Some(parent) = parent_branch {
                let cost = branches[index].cost;
                branches[parent].cost += cost;
            }
        }
        branches
    }
}
