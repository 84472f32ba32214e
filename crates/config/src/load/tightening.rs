//! The settings of a project's that can only take rights away. They apply whether or not the project is trusted.

use toml::{Table, Value};

use crate::layer::{get, insert};
use crate::values::Values;

enum Stricter {
    /// The values, from the strictest on.
    Earlier(&'static [&'static str]),
    /// This value is the strict one.
    Flag(bool),
    /// The user's list and the project's add up.
    Longer,
}

const KEYS: [(&str, Stricter); 10] = [
    ("web_search", Stricter::Earlier(&["disabled"])),
    ("on_unread", Stricter::Earlier(&["fail"])),
    ("agents.enabled", Stricter::Flag(false)),
    ("network.deny", Stricter::Longer),
    ("sandbox_workspace_write.network_access", Stricter::Flag(false)),
    ("sandbox_workspace_write.exclude_slash_tmp", Stricter::Flag(true)),
    ("sandbox_workspace_write.exclude_tmpdir_env_var", Stricter::Flag(true)),
    ("shell_environment_policy.exclude", Stricter::Longer),
    ("shell_environment_policy.ignore_default_excludes", Stricter::Flag(false)),
    ("shell_environment_policy.inherit", Stricter::Earlier(&["none", "core"])),
];

/// A table of settings, with the values that it gives.
pub struct Side<'a> {
    pub table: &'a Table,
    pub values: &'a Values,
}

/// Those of the project's settings that are at least as strict as the user's.
pub fn stricter_settings(project: &Side, user: &Side) -> Table {
    let mut kept = Table::new();
    let mut keep = |key: &[&str], rule: &Stricter| {
        let value = get(project.table, key).and_then(|value| rule.apply(value, get(user.table, key)));
        if let Some(value) = value {
            insert(&mut kept, key, value);
        }
    };
    for (key, rule) in &KEYS {
        keep(&Vec::from_iter(key.split('.')), rule);
    }
    for server in user.values.mcp_servers.keys() {
        keep(&["mcp_servers", server, "enabled"], &Stricter::Flag(false));
        keep(&["mcp_servers", server, "disabled_tools"], &Stricter::Longer);
    }

    let (own, users) = (project.values, user.values);
    for (key, is_strict) in [
        ("sandbox_mode", own.sandbox_mode <= users.sandbox_mode),
        ("approval_policy", own.approval_policy >= users.approval_policy),
        ("max_cost", is_within(own.max_cost.map(|cost| cost.0), users.max_cost.map(|cost| cost.0))),
        ("max_time", is_within(own.max_time.map(|time| time.0), users.max_time.map(|time| time.0))),
        ("max_tokens", is_within(own.max_tokens, users.max_tokens)),
        ("max_steps", is_within(own.max_steps, users.max_steps)),
    ] {
        if let Some(value) = project.table.get(key).filter(|_| is_strict) {
            kept.insert(key.into(), value.clone());
        }
    }
    kept
}

fn is_within<T: PartialOrd>(own: Option<T>, users: Option<T>) -> bool {
    users.is_none() || own <= users
}

impl Stricter {
    fn apply(&self, own: &Value, users: Option<&Value>) -> Option<Value> {
        match self {
            Self::Earlier(order) => {
                let rank = |value: &Value| order.iter().position(|known| value.as_str() == Some(known));
                (rank(own)? <= users.and_then(rank).unwrap_or(usize::MAX)).then(|| own.clone())
            }
            Self::Flag(strict) => (own.as_bool() == Some(*strict)).then(|| own.clone()),
            Self::Longer => {
                let users = users.and_then(Value::as_array).into_iter().flatten();
                Some(Value::Array(users.chain(own.as_array()?).cloned().collect()))
            }
        }
    }
}
