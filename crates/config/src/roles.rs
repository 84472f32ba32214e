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
use crate::{base_files, claude, hidden, markdown_files, restrictions, usage};

/// Fields of Claude Code's agents that only say how it shows or runs them.
const COSMETIC: [&str; 4] = ["color", "background", "memory", "maxturns"];
/// Claude Code's words for the session's model, and for a size of model.
const MODEL_ALIASES: [&str; 5] = ["inherit", "sonnet", "opus", "haiku", "fable"];
/// Claude Code's names for what a role has under another.
const CLAUDE_FIELDS: [&str; 4] = ["effort", "disallowedtools", "permissionmode", "isolation"];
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
/// In `reads`, and in `writes`.
const MAX_LISTED: usize = 1000;

struct RoleFile {
    path: PathBuf,
    /// It is in one of Claude Code's folders.
    is_claudes: bool,
}

/// By name. The project's hides the home's, and uncut's hides Claude Code's.
fn files(config: &Config) -> BTreeMap<String, RoleFile> {
    let project = (!config.distrusts_project()).then_some(&config.project_root);
    let (base, mut roles) = (config.base_files.as_deref(), BTreeMap::new());
    let folders = [
        (claude::home().map(|home| home.join("agents")), true),
        (Some(config.home.join("agents")), false),
        (project.map(|root| root.join(".claude/agents")), true),
        (project.map(|root| root.join(".uncut/agents")), false),
    ];
    for (folder, is_claudes) in folders {
        let Some(folder) = folder else { continue };
        let mut paths = markdown_files::below(&folder);
        let changed = base.iter().flat_map(|base| &base.changed);
        paths.extend(changed.filter(|path| path.starts_with(&folder) && markdown_files::is_markdown(path)).cloned());
        paths.retain(|path| (is_claudes || path.parent() == Some(&folder)) && base_files::is_file(base, path));
        for path in paths {
            let name = if is_claudes { stated_name(config, &path) } else { file_stem(&path) };
            roles.extend(name.map(|name| (name, RoleFile { path, is_claudes })));
        }
    }
    roles
}

/// Claude Code goes by the `name`, and takes a file without one for notes. A file that cannot be read keeps its own
/// name, so that whoever asks for the role is told why.
pub(crate) fn stated_name(config: &Config, path: &Path) -> Option<String> {
    let at_base = config.base_files.as_ref().and_then(|base| base.text(path));
    let text = at_base.unwrap_or_else(|| read_text(path, MAX_INSTRUCTION_BYTES).ok());
    match text.as_deref().map(split) {
        Some(Ok((front, _))) => front.string("name").filter(|name| !name.contains(['/', '\0'])),
        _ => file_stem(path),
    }
}

fn file_stem(path: &Path) -> Option<String> {
    Some(path.file_stem()?.to_str()?.to_owned())
}

pub fn exists(config: &Config, name: &str) -> bool {
    files(config).contains_key(name)
}

/// The name and description of each role, sorted by name.
pub fn descriptions(config: &Config) -> Vec<(String, String)> {
    let policy = LazyCell::new(|| hidden::read_policy(config));
    let describe = |(name, file): (String, RoleFile)| {
        let text = read(config, &policy, &file.path).unwrap_or_default();
        let description = split(&text).ok().and_then(|(front, _)| front.string("description"));
        (name, description.unwrap_or_default())
    };
    files(config).into_iter().map(describe).collect()
}

/// Applies a role to `config`. It can take rights away, and never add any.
pub fn assume(config: &mut Config, name: &str) -> anyhow::Result<()> {
    let files = files(config);
    let Some(file) = files.get(name) else {
        let known = if files.is_empty() { "none".into() } else { Vec::from_iter(files.into_keys()).join(", ") };
        let misnamed: String = config.claude.misnamed.iter().map(|sentence| format!(" {sentence}")).collect();
        return Err(usage!(
            "there is no role {name:?}.{misnamed} Write .uncut/agents/{name}.md, or use one of these: {known}"
        ));
    };
    apply(config, name, file).map_err(|error| usage!("{}: {error:#}", file.path.display()))
}

fn apply(config: &mut Config, name: &str, RoleFile { path, is_claudes }: &RoleFile) -> anyhow::Result<()> {
    let text = read(config, &hidden::read_policy(config), path)?;
    let (front, body) = split(&text)?;
    config.warnings.extend(check_fields(path, &text, &front, body)?);

    let sandbox = setting::<SandboxMode>(&front, "sandbox")?.or(setting(&front, "sandbox_mode")?);
    let only_plans = front.string("permissionmode").is_some_and(|mode| mode.eq_ignore_ascii_case("plan"));
    let sandbox = sandbox.or(only_plans.then_some(SandboxMode::ReadOnly));
    let (writes, tools) = (front.list("writes"), front.list("tools"));
    if let Some(writes) = &writes {
        ensure!(writes.len() <= MAX_LISTED, "`writes` has more than the limit of {MAX_LISTED} names. Use a glob");
        PathSet::new(&config.cwd, writes).context("`writes`")?;
    }
    let values = &mut config.values;
    // With `writes`, a read-only role may write those files, if whoever started it may.
    let own_mode = sandbox.map(|mode| if writes.is_some() { mode.max(SandboxMode::WorkspaceWrite) } else { mode });
    values.sandbox_mode = own_mode.map_or(values.sandbox_mode, |mode| values.sandbox_mode.min(mode));
    values.on_unread = setting(&front, "on_unread")?.unwrap_or(values.on_unread);
    // The session's provider may not have Claude, and a size is no model's name.
    let has_claude = values.model.as_ref().is_some_and(|model| model.contains("claude"));

    let is_usable =
        |model: &String| !MODEL_ALIASES.contains(&model.to_lowercase().as_str()) && (has_claude || !is_claudes);
    values.model = front.string("model").filter(is_usable).or(values.model.take());
    values.model_reasoning_effort =
        front.string("reasoning_effort").or(front.string("effort")).or(values.model_reasoning_effort.take());
    let reads = front.list("reads").unwrap_or_default();
    ensure!(reads.len() <= MAX_LISTED, "`reads` has more than the limit of {MAX_LISTED} files. List fewer");
    let max_cost = setting::<Dollars>(&front, "max_cost")?.map(|cost| cost.0);
    let isolation = front.string("isolation");
    ensure!(isolation.as_ref().is_none_or(|kind| kind == "worktree"), "`isolation` can only be `worktree`");
    let wants_worktree = front.flag("worktree").or(isolation.map(|_| true));
    ensure!(wants_worktree.is_some() || front.string("worktree").is_none(), "`worktree` must be true or false");

    let is_read_only = sandbox == Some(SandboxMode::ReadOnly);
    let denied_tools = front.list("disallowedtools").unwrap_or_default();
    config.role_limits.push(RoleLimits { role: name.to_owned(), writes, tools, denied_tools, is_read_only });
    config.role = Some(Arc::new(Role {
        name: name.to_owned(),
        instructions: body.trim().to_owned(),
        reads,
        max_cost,
        wants_worktree: wants_worktree.unwrap_or_default(),
    }));
    Ok(())
}

/// Warns of each field that has no effect. One that was meant to restrict is an error.
fn check_fields(path: &Path, text: &str, front: &FrontMatter, body: &str) -> anyhow::Result<Vec<String>> {
    let mut warnings = Vec::new();
    for unknown in front.keys().filter(|key| ![&FIELDS[..], &COSMETIC, &CLAUDE_FIELDS].concat().contains(key)) {
        let (path, known) = (path.display(), FIELDS.join(", "));
        let value = front.string(unknown).unwrap_or_default().into();
        let is_slip =
            restrictions::resembles(unknown, &["reads", "writes", "writable", "tools", "worktree", "isolation"]);
        ensure!(
            !is_slip && !restrictions::restricts(unknown, &value),
            "`{unknown}` is not a field, so what it asks for would not hold. A role has {known}"
        );
        warnings.push(format!("{path}: the field `{unknown}` is ignored. A role has {known}."));
    }
    for field in misplaced(text, body, front) {
        let problem =
            format!("`{field}` is not a field there. Write `{field}: …`, unindented, between `---` lines at the top");
        ensure!(!BINDING.contains(&field), problem);
        warnings.push(format!("{}: {problem}.", path.display()));
    }
    Ok(warnings)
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
