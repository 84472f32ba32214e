//! Telling a restriction that is misspelt or misplaced from an unknown key that does no harm.

use toml::{Table, Value};

/// They restrict only at the top of a file.
const TOP_LEVEL: [&str; 7] =
    ["approval_policy", "deny_read", "max_cost", "max_steps", "max_time", "on_unread", "sandbox_mode"];
/// Our other restrictions, and what other agents and people call them. Wherever one stands, it was meant to hold.
const OTHERS: [&str; 34] = [
    "allowed_tools",
    "approval",
    "approval_mode",
    "ask_for_approval",
    "budget",
    "default_permissions",
    "default_tools_approval_mode",
    "denied_domains",
    "denied",
    "deny",
    "deny_list",
    "deny_write",
    "disabled_tools",
    "disallowed_tools",
    "enabled_tools",
    "exclude_slash_tmp",
    "exclude_tmpdir_env_var",
    "hook",
    "ignore_default_excludes",
    "include_only",
    "max_budget",
    "max_budget_usd",
    "max_cost_usd",
    "max_depth",
    "max_tokens",
    "max_turns",
    "network_access",
    "permission_mode",
    "read_deny",
    "read_only",
    "sandbox",
    "sandbox_policy",
    "shell_environment_policy",
    "trust_level",
];
/// Too common to mean a restriction anywhere but in one of our own tables.
const IN_OUR_TABLES: [&str; 6] = ["allow", "disabled", "enabled", "exclude", "inherit", "filters"];
/// Codex's tables of settings that do nothing until another key chooses one.
const INACTIVE: [&str; 3] = ["features", "permissions", "profiles"];

/// For a key that uncut does not know at that place. `file` is the whole table that holds it.
pub fn is_meant_to_restrict(key: &[&str], value: &Value, file: &Table) -> bool {
    match key {
        ["features"] => value.get("shell_tool").and_then(Value::as_bool) == Some(false),
        ["permissions"] => value.get("deny").is_some(),
        ["profiles"] | [] => false,
        ["profile"] => {
            let chosen = value.as_str().and_then(|name| file.get("profiles")?.get(name));
            chosen.is_some_and(|profile| restricts("", profile))
        }
        [name] => restricts(name, value),
        [.., name] => restricts(name, value) || resembles(name, &IN_OUR_TABLES),
    }
}

/// Whether this name, this value or anything below it looks like a restriction.
pub fn restricts(name: &str, value: &Value) -> bool {
    let is_strict = |text: &str| resembles(text, &["read-only", "untrusted"]);
    resembles(name, &TOP_LEVEL)
        || resembles(name, &OTHERS)
        || value.as_str().is_some_and(is_strict)
        || value.as_table().is_some_and(|table| table.iter().any(|(name, value)| restricts(name, value)))
}

/// A top-level restriction that has slipped below a heading, even one whose table takes any name.
pub fn below_a_heading(file: &Table) -> Option<Vec<&str>> {
    let mut active = file.iter().filter(|(name, _)| !INACTIVE.contains(&name.as_str()));
    active.find_map(|(name, value)| Some([vec![name.as_str()], find_top_level(value)?].concat()))
}

fn find_top_level(value: &Value) -> Option<Vec<&str>> {
    match value {
        Value::Array(items) => items.iter().find_map(find_top_level),
        Value::Table(table) => table.iter().find_map(|(name, value)| {
            let rest = if TOP_LEVEL.contains(&name.as_str()) { Vec::new() } else { find_top_level(value)? };
            Some([vec![name.as_str()], rest].concat())
        }),
        _ => None,
    }
}

/// Apart from letter case, `_` and `-`, and a slip or two.
pub fn resembles(name: &str, known: &[&str]) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let name = letters(name);
    known.iter().map(|known| letters(known)).any(|known| {
        let slips = if known.len() < 10 { 1 } else { 2 };
        name.len().abs_diff(known.len()) <= 2 * slips && strsim::osa_distance(&name, &known) <= slips
    })
}
