//! Finds the cycles among a crate's imports.

use std::collections::{BTreeMap, BTreeSet};

use crate::modules::Imports;

/// One text for each group of modules that can all reach each other, with a line for each import inside the group.
pub fn describe(imports: &Imports) -> Vec<String> {
    let reach: BTreeMap<&str, BTreeSet<&str>> =
        imports.keys().map(|module| (module.as_str(), reachable(imports, module))).collect();
    // Modules of one group reach the same modules, so that set stands for the group.
    let mut groups: BTreeMap<&BTreeSet<&str>, String> = BTreeMap::new();
    for (user, definers) in imports {
        for (definer, items) in definers {
            let from_definer = &reach[definer.as_str()];
            if from_definer.contains(user.as_str()) {
                let items: Vec<&str> = items.iter().map(String::as_str).collect();
                *groups.entry(from_definer).or_default() += &format!("  {user} -> {definer} ({})\n", items.join(", "));
            }
        }
    }
    groups.into_values().collect()
}

fn reachable<'a>(imports: &'a Imports, start: &'a str) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(module) = pending.pop() {
        if reached.insert(module) {
            pending.extend(imports[module].keys().map(String::as_str));
        }
    }
    reached
}
