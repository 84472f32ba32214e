//! Codex's configuration and profiles, key by key. No value is printed, since any may be a secret.

use std::path::Path;

use toml::{Table, Value};
use toml_edit::{DocumentMut, Item, TableLike};

use super::outcome::Outcome;
use super::permissions;
use crate::input_file::read_text;
use crate::values::Values;
use crate::{config_file, keys, layer, usage};

/// Each entry of these is carried, or left, by itself.
const COLLECTIONS: [&str; 3] = ["mcp_servers", "model_providers", "projects"];
/// They are relative to the file that holds them.
const PATHS: [&str; 2] = ["model_instructions_file", "experimental_compact_prompt_file"];

pub(super) fn carry_all(codex: &Path, home: &Path, outcome: &mut Outcome) -> anyhow::Result<()> {
    let mut names: Vec<_> =
        std::fs::read_dir(codex)?.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name == "config.toml" || (name.ends_with(".config.toml") && !name.starts_with('.')));
    names.sort();
    let mut files = Vec::new();
    for name in names {
        let mut table = match read_table(&codex.join(&name)) {
            Ok(table) => table,
            Err(error) => {
                outcome.left.push(format!("{error:#}"));
                continue;
            }
        };
        let profiles = table.remove("profiles").and_then(|profiles| profiles.as_table().cloned()).unwrap_or_default();
        for (profile, table) in profiles {
            match table {
                Value::Table(table) if !profile.contains('/') => files.push((format!("{profile}.config.toml"), table)),
                _ => outcome.left.push(format!("{name}: the profile {profile:?} cannot be a file")),
            }
        }
        files.push((name, table));
    }
    files.sort_by_key(|(name, _)| name != "config.toml");
    // Nothing is written until every restriction is known to carry over.
    let mut defined = Table::new();
    for (name, table) in &mut files {
        defined.extend(table.remove("permissions").and_then(|all| all.as_table().cloned()).unwrap_or_default());
        let stricter = permissions::translate(table, &defined).map_err(|why| {
            usage!("nothing was imported, because uncut's sandbox would be looser than Codex's. In {name}, {why}.")
        })?;
        outcome.left.extend(stricter.iter().map(|note| format!("{name}: {note}")));
    }
    for (name, table) in files {
        carry(codex, home, &name, table, outcome)?;
    }
    Ok(())
}

fn read_table(path: &Path) -> anyhow::Result<Table> {
    let text = read_text(path, layer::MAX_FILE_BYTES);
    layer::parse(path, &text.map_err(|error| usage!("cannot read {}: {error}", path.display()))?)
}

/// Adds `table`, which was read in the folder `source`, to the file `name` in uncut's home.
pub(super) fn carry(
    source: &Path,
    home: &Path,
    name: &str,
    mut table: Table,
    outcome: &mut Outcome,
) -> anyhow::Result<()> {
    let mut unknown = Vec::new();
    keep_known(&mut table, &[], &mut unknown);
    outcome.left.extend(unknown.iter().map(|key| format!("{name}: `{key}`: uncut has no such key")));
    for key in PATHS {
        if let Some(Value::String(path)) =
            table.get_mut(key).filter(|path| path.as_str().is_some_and(|path| !path.starts_with('~')))
        {
            *path = source.join(&*path).to_string_lossy().into_owned();
        }
    }
    config_file::edit_file(&home.join(name), |document| {
        for (key, value) in units(table) {
            let alone = key.iter().rev().fold(value, |value, name| Table::from_iter([(name.clone(), value)]).into());
            let alone = alone.as_table().cloned().unwrap_or_default();
            let written: DocumentMut = alone.to_string().parse()?;
            let added = if alone.try_into::<Values>().is_ok() {
                add(document, &written, &key)
            } else {
                Err("uncut does not take that value")
            };
            match added {
                Ok(()) => outcome.carried.push(format!("{name}: `{}`", key.join("."))),
                Err(why) => outcome.left.push(format!("{name}: `{}`: {why}", key.join("."))),
            }
        }
        Ok(())
    })
}

fn keep_known(table: &mut Table, path: &[&str], unknown: &mut Vec<String>) {
    table.retain(|name, value| {
        let key = [path, &[name]].concat();
        match value.as_table_mut().filter(|_| keys::is_table(&key)) {
            Some(inner) => {
                keep_known(inner, &key, unknown);
                !inner.is_empty()
            }
            None if keys::find(&key).is_some() => true,
            None => {
                unknown.push(key.join("."));
                false
            }
        }
    });
}

fn units(table: Table) -> Vec<(Vec<String>, Value)> {
    let split = |(name, value): (String, Value)| match value {
        Value::Table(entries) if COLLECTIONS.contains(&name.as_str()) => {
            entries.into_iter().map(|(entry, value)| (vec![name.clone(), entry], value)).collect()
        }
        value => vec![(vec![name], value)],
    };
    table.into_iter().flat_map(split).collect()
}

fn add(document: &mut DocumentMut, source: &DocumentMut, key: &[String]) -> Result<(), &'static str> {
    const TAKEN: &str = "uncut's own setting stays";
    let (table, name, item): (&mut dyn TableLike, _, Option<&Item>) = match key {
        [collection, name] => (
            config_file::tables(document, collection).map_err(|_| TAKEN)?,
            name,
            source.get(collection).and_then(|all| all.get(name)),
        ),
        _ => (document.as_table_mut(), &key[0], source.get(&key[0])),
    };
    let item = item.filter(|_| !table.contains_key(name)).ok_or(TAKEN)?;
    table.insert(name, item.clone());
    Ok(())
}
