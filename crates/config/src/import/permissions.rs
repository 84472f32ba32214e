//! Codex's permission profiles, as uncut's keys. What has no equal here becomes something stricter, or an error.

use toml::{Table, Value};

use crate::codex;

const MAX_DEPTH: usize = 16;
const IN_WORKSPACE: &str = ":workspace_roots";

#[derive(Default)]
struct Profile {
    /// One of Codex's own, such as `:workspace`.
    base: String,
    /// By path, `read`, `write` or `deny`. Those under [`IN_WORKSPACE`] are relative.
    files: Table,
    roots: Table,
    has_network: bool,
    domains: Table,
}

/// Replaces `default_permissions` in `settings`. Returns where the result is stricter than the profile.
pub(super) fn translate(settings: &mut Table, defined: &Table) -> Result<Vec<String>, String> {
    let Some(name) = settings.remove("default_permissions") else { return Ok(Vec::new()) };
    let profile = Profile::resolve(name.as_str().unwrap_or_default(), defined, MAX_DEPTH)?;
    let mut notes = Vec::new();
    let (mut denied, mut workspace) = (Vec::new(), Table::new());
    let mut writable: Vec<_> =
        profile.roots.iter().filter(|(_, on)| on.as_bool() == Some(true)).map(|(it, _)| it.clone()).collect();
    let mut can_write = profile.base == ":workspace";
    let mut kept_read_only = Vec::new();
    for (path, access) in &profile.files {
        let is_special = path.starts_with(':');
        let is_relative = !is_special && !path.starts_with(['/', '~']);
        match (path.as_str(), access.as_str().unwrap_or_default()) {
            (".", access @ ("read" | "write")) => can_write = access == "write",
            (":root" | ":minimal", "read") | (":tmpdir" | ":slash_tmp", "write") | ("glob_scan_max_depth", _) => {}
            (":tmpdir", "read") => drop(workspace.insert("exclude_tmpdir_env_var".into(), true.into())),
            (":slash_tmp", "read") => drop(workspace.insert("exclude_slash_tmp".into(), true.into())),
            // A plain relative path would start at uncut's home, and a glob starts at the project.
            (_, "deny" | "none") if is_relative && path != "." => {
                denied.push(format!("**/{}", path.trim_start_matches("**/")))
            }
            (_, "deny" | "none") if !is_relative && !is_special => denied.push(path.clone()),
            (_, "write") if !is_relative && !is_special => writable.push(path.clone()),
            (_, "write") => notes.push(format!("`{path}` is only writable if the whole project is")),
            (_, "read") if !is_special => kept_read_only.push((path, is_relative)),
            _ => return Err(format!("`{path} = {access}` has no equal. Name the paths to deny in its place")),
        }
    }
    let is_in_writable = |path: &str| writable.iter().any(|root| std::path::Path::new(path).starts_with(root));
    if let Some((path, _)) =
        kept_read_only.iter().find(|(path, is_relative)| can_write && (*is_relative || is_in_writable(path)))
    {
        notes.push(format!("`{path}` cannot be kept read-only by itself, so the whole sandbox is read-only"));
        can_write = false;
    }

    let hosts = |wanted: &str| -> Vec<String> {
        let listed = profile.domains.iter().filter(|(_, verdict)| verdict.as_str() == Some(wanted));
        listed.flat_map(|(domain, _)| codex::hosts(domain)).collect()
    };
    let is_open = profile.has_network && profile.domains.is_empty();
    workspace.extend([("writable_roots".into(), writable.into()), ("network_access".into(), is_open.into())]);
    let allowed = if profile.has_network { hosts("allow") } else { Vec::new() };
    let is_unconfined = profile.base == ":danger-full-access" && profile.files.is_empty() && profile.domains.is_empty();
    let mode = match (is_unconfined, can_write) {
        (true, _) => "danger-full-access",
        (false, true) => "workspace-write",
        (false, false) => "read-only",
    };
    let network = Table::from_iter([("allow".into(), allowed.into()), ("deny".into(), hosts("deny").into())]);
    settings.extend([
        ("sandbox_mode".into(), mode.into()),
        ("sandbox_workspace_write".into(), workspace.into()),
        ("deny_read".into(), denied.into()),
        ("network".into(), network.into()),
    ]);
    Ok(notes)
}

impl Profile {
    fn resolve(name: &str, defined: &Table, depth: usize) -> Result<Self, String> {
        if [":read-only", ":workspace", ":danger-full-access"].contains(&name) {
            return Ok(Self { base: name.to_owned(), ..Self::default() });
        }
        let own =
            defined.get(name).filter(|_| depth > 0).ok_or(format!("the permission profile {name:?} is not defined"))?;
        let mut profile = match own.get("extends").and_then(Value::as_str) {
            Some(parent) => Self::resolve(parent, defined, depth - 1)?,
            None => Self::default(),
        };
        let table = |value: Option<&Value>| value.and_then(Value::as_table).cloned().unwrap_or_default();
        for (path, access) in table(own.get("filesystem")) {
            match access {
                Value::Table(inner) if path == IN_WORKSPACE || path == ":project_roots" => profile.files.extend(inner),
                Value::Table(inner) => {
                    profile.files.extend(inner.into_iter().map(|(rest, access)| (format!("{path}/{rest}"), access)))
                }
                access if path == IN_WORKSPACE => drop(profile.files.insert(".".into(), access)),
                access => drop(profile.files.insert(path, access)),
            }
        }
        let network = table(own.get("network"));
        profile.roots.extend(table(own.get("workspace_roots")));
        profile.has_network = network.get("enabled").and_then(Value::as_bool).unwrap_or(profile.has_network);
        profile.domains.extend(table(network.get("domains")));
        Ok(profile)
    }
}
