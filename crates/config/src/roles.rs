//! Roles: Markdown files that say what an agent is for, and narrow its settings.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::de::DeserializeOwned;
use uncut_sandbox::{PathSet, Policy};

use crate::config::{Config, Role, RoleLimits};
use crate::front_matter::FrontMatter;
use crate::input_file::read_text;
use crate::instructions::MAX_INSTRUCTION_BYTES;
use crate::values::{Dollars, SandboxMode};
use crate::{base_files, hidden, restrictions, usage};

const FIELDS: [&str; 12] = [
    "name",
    "description",
    "model",
    "reasoning_effort",
    "on_unread",
    "sandbox",
    "sandbox_mode",
    "reads",
    "writes",
    "tools",
    "max_cost",
    "worktree",
];
/// A run without one of these would have more rights, or check less, than was intended.
const BINDING: [&str; 8] = ["on_unread", "sandbox", "sandbox_mode", "reads", "writes", "tools", "max_cost", "worktree"];
const MAX_READS: usize = 1000;

/// By name. The project's hides the home's.
fn files(config: &Config) -> BTreeMap<String, PathBuf> {
    let project = (!config.distrusts_project()).then(|| config.project_root.join(".uncut/agents"));
    let (base, mut paths) = (config.base_files.as_deref(), Vec::new());
    for folder in [config.home.join("agents")].into_iter().chain(project) {
        paths.extend(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        paths.extend(base.iter().flat_map(|base| &base.changed).filter(|path| path.parent() == Some(&folder)).cloned());
    }
    paths
        .into_iter()
        .filter(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")))
        .filter(|path| base_files::is_file(base, path))
        .filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path)))
        .collect()
}

pub fn exists(config: &Config, name: &str) -> bool {
    files(config).contains_key(name)
}

/// The name and description of each role, sorted by name.
pub fn descriptions(config: &Config) -> Vec<(String, String)> {
    let policy = LazyCell::new(|| hidden::read_policy(config));
    let describe = |(name, path): (String, PathBuf)| {
        let text = read(config, &policy, &path).unwrap_or_default();
        let description = split(&text).ok().and_then(|(front, _)| front.string("description"));
        (name, description.unwrap_or_default())
    };
    files(config).into_iter().map(describe).collect()
}

/// Applies a role to `config`. It can take rights away, and never add any.
pub fn assume(config: &mut Config, name: &str) -> anyhow::Result<()> {
    let files = files(config);
    let Some(path) = files.get(name) else {
        let known = if files.is_empty() { "none".into() } else { Vec::from_iter(files.into_keys()).join(", ") };
        return Err(usage!("there is no role {name:?}. Write .uncut/agents/{name}.md, or use one of these: {known}"));
    };
    apply(config, name, path).map_err(|error| usage!("{}: {error:#}", path.display()))
}

fn apply(config: &mut Config, name: &str, path: &Path) -> anyhow::Result<()> {
    let text = read(config, &hidden::read_policy(config), path)?;
    let (front, body) = split(&text)?;
    for unknown in front.keys().filter(|key| !FIELDS.contains(key)) {
        let (path, known) = (path.display(), FIELDS.join(", "));
        let value = front.string(unknown).unwrap_or_default().into();
        let is_slip =
            restrictions::resembles(unknown, &["reads", "writes", "writable", "tools", "worktree", "isolation"]);
        ensure!(
            !is_slip && !restrictions::restricts(unknown, &value),
            "`{unknown}` is not a field, so what it asks for would not hold. A role has {known}"
        );
        config.warnings.push(format!("{path}: the field `{unknown}` is ignored. A role has {known}."));
    }
    for field in misplaced(&text, body, &front) {
        let problem =
            format!("`{field}` is not a field there. Write `{field}: …`, unindented, between `---` lines at the top");
        ensure!(!BINDING.contains(&field), problem);
        config.warnings.push(format!("{}: {problem}.", path.display()));
    }
    let sandbox = setting::<SandboxMode>(&front, "sandbox")?.or(setting(&front, "sandbox_mode")?);
    let (writes, tools) = (front.list("writes"), front.list("tools"));
    if let Some(writes) = &writes {
        ensure!(writes.len() <= MAX_READS, "`writes` has more than the limit of {MAX_READS} names. Use a glob");
        PathSet::new(&config.cwd, writes).context("`writes`")?;
    }
    let values = &mut config.values;
    // With `writes`, a read-only role may write those files, if whoever started it may.
    let own_mode = sandbox.map(|mode| if writes.is_some() { mode.max(SandboxMode::WorkspaceWrite) } else { mode });
    values.sandbox_mode = own_mode.map_or(values.sandbox_mode, |mode| values.sandbox_mode.min(mode));
    values.on_unread = setting(&front, "on_unread")?.unwrap_or(values.on_unread);
    values.model = front.string("model").filter(|model| model != "inherit").or(values.model.take());
    values.model_reasoning_effort = front.string("reasoning_effort").or(values.model_reasoning_effort.take());
    let reads = front.list("reads").unwrap_or_default();
    ensure!(reads.len() <= MAX_READS, "`reads` has more than the limit of {MAX_READS} files. List fewer");
    let max_cost = setting::<Dollars>(&front, "max_cost")?.map(|cost| cost.0);
    let wants_worktree = front.flag("worktree");
    ensure!(wants_worktree.is_some() || front.string("worktree").is_none(), "`worktree` must be true or false");

    let is_read_only = sandbox == Some(SandboxMode::ReadOnly);
    config.role_limits.push(RoleLimits { role: name.to_owned(), writes, tools, is_read_only });
    config.role = Some(Arc::new(Role {
        name: name.to_owned(),
        instructions: body.trim().to_owned(),
        reads,
        max_cost,
        wants_worktree: wants_worktree.unwrap_or_default(),
    }));
    Ok(())
}

/// The fields that a line ahead of the body seems to set, and does not.
fn misplaced(text: &str, body: &str, front: &FrontMatter) -> Vec<&'static str> {
    // Without front matter, a fenced block further down was probably meant as that.
    let head =
        if body.len() < text.len() { &text[..text.len() - body.len()] } else { text.split("---").nth(1).unwrap_or("") };
    let sets = |line: &str, field: &str| {
        line.trim_start().strip_prefix(field).is_some_and(|rest| rest.trim_start().starts_with([':', '=']))
    };
    let missing = FIELDS.into_iter().filter(|field| !front.keys().any(|key| key == *field));
    missing.filter(|field| head.lines().any(|line| sets(line, field))).collect()
}

/// A repository could link a role to a secret.
fn read(config: &Config, policy: &Policy, path: &Path) -> anyhow::Result<String> {
    if let Some(text) = config.base_files.as_ref().and_then(|base| base.text(path)) {
        return text.context("the base of the review does not have it");
    }
    let real = path.canonicalize()?;
    ensure!(policy.check(&real, false).is_ok(), "it leads to a hidden file");
    Ok(read_text(&real, MAX_INSTRUCTION_BYTES)?)
}

/// A role needs no front matter.
fn split(text: &str) -> anyhow::Result<(FrontMatter<'_>, &str)> {
    if text.trim_start().starts_with("---") {
        Ok(FrontMatter::split(text)?)
    } else {
        Ok((FrontMatter::parse(""), text))
    }
}

fn setting<T: DeserializeOwned>(front: &FrontMatter, key: &str) -> anyhow::Result<Option<T>> {
    front.string(key).map(|value| serde_json::from_value(value.into())).transpose().with_context(|| format!("`{key}`"))
}
