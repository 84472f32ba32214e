//! Roles: Markdown files that say what an agent is for, and narrow its settings.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::de::DeserializeOwned;
use uncut_sandbox::Policy;

use crate::config::{Config, Role};
use crate::front_matter::FrontMatter;
use crate::input_file::read_text;
use crate::instructions::MAX_INSTRUCTION_BYTES;
use crate::{hidden, restrictions, usage};

const FIELDS: [&str; 8] =
    ["name", "description", "model", "reasoning_effort", "on_unread", "sandbox", "sandbox_mode", "reads"];
/// A run without one of these would have more rights, or check less, than was intended.
const BINDING: [&str; 4] = ["on_unread", "sandbox", "sandbox_mode", "reads"];
const MAX_READS: usize = 1000;

/// By name. The project's hides the home's.
fn files(config: &Config) -> BTreeMap<String, PathBuf> {
    let project = (!config.distrusts_project()).then(|| config.project_root.join(".uncut/agents"));
    let entries =
        [config.home.join("agents")].into_iter().chain(project).flat_map(std::fs::read_dir).flatten().flatten();
    let paths = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")));
    paths
        .filter(|path| path.is_file())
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
        let text = read(&policy, &path).unwrap_or_default();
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
    let text = read(&hidden::read_policy(config), path)?;
    let (front, body) = split(&text)?;
    for unknown in front.keys().filter(|key| !FIELDS.contains(key)) {
        let (path, known) = (path.display(), FIELDS.join(", "));
        let value = front.string(unknown).unwrap_or_default().into();
        let is_slip = restrictions::resembles(unknown, &["reads", "tools"]);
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
    let values = &mut config.values;
    let sandbox = setting(&front, "sandbox")?.or(setting(&front, "sandbox_mode")?);
    values.sandbox_mode = sandbox.map_or(values.sandbox_mode, |mode| values.sandbox_mode.min(mode));
    values.on_unread = setting(&front, "on_unread")?.unwrap_or(values.on_unread);
    values.model = front.string("model").filter(|model| model != "inherit").or(values.model.take());
    values.model_reasoning_effort = front.string("reasoning_effort").or(values.model_reasoning_effort.take());
    let reads = front.list("reads").unwrap_or_default();
    ensure!(reads.len() <= MAX_READS, "`reads` has more than the limit of {MAX_READS} files. List fewer");
    config.role = Some(Arc::new(Role { name: name.to_owned(), instructions: body.trim().to_owned(), reads }));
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
fn read(policy: &Policy, path: &Path) -> anyhow::Result<String> {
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
