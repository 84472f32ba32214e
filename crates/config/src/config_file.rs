//! Editing the user's `config.toml`. The rest of the file stays as it is, comments included.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Context;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

/// The change shows in the next [`Config`](crate::Config) that is loaded.
pub fn edit(home: &Path, change: impl FnOnce(&mut DocumentMut) -> anyhow::Result<()>) -> anyhow::Result<()> {
    edit_file(&home.join("config.toml"), change)
}

pub fn edit_file(path: &Path, change: impl FnOnce(&mut DocumentMut) -> anyhow::Result<()>) -> anyhow::Result<()> {
    // The file may be a link into the user's dotfiles.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    save(&path, change).with_context(|| format!("cannot change {}", path.display()))
}

fn save(path: &Path, change: impl FnOnce(&mut DocumentMut) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let before = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        Err(error) if error.kind() == ErrorKind::InvalidData => anyhow::bail!("it is not UTF-8. Save it as that first"),
        text => text?,
    };
    let after = edited(&before, change)?;
    if after == before {
        return Ok(());
    }
    let folder = path.parent().context("it is in no folder")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(after.as_bytes())?;
    if let Ok(metadata) = fs::metadata(path) {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

pub fn edited(text: &str, change: impl FnOnce(&mut DocumentMut) -> anyhow::Result<()>) -> anyhow::Result<String> {
    // The parser's own message would quote a line, which may hold a key.
    let mut document: DocumentMut = text.parse().ok().context("it is not valid TOML")?;
    change(&mut document)?;
    let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let edited = format!("{mark}{}", document.to_string().trim_start_matches('\u{feff}'));
    Ok(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}

/// Adds to the list at `key` those of `entries` that it lacks. `key` is a name, or a table's and a name.
pub fn add_to_list(home: &Path, key: &str, entries: &[impl AsRef<str>]) -> anyhow::Result<()> {
    edit(home, |document| {
        let empty = toml_edit::value(Array::new());
        let list = match key.split_once('.') {
            Some((table, name)) => tables(document, table)?.entry(name).or_insert(empty),
            None => document.entry(key).or_insert(empty),
        };
        let list = list.as_array_mut().with_context(|| format!("`{key}` is not a list"))?;
        for entry in entries.iter().map(AsRef::as_ref) {
            if list.iter().all(|other| other.as_str() != Some(entry)) {
                list.push(entry);
            }
        }
        Ok(())
    })
}

/// A top-level table of tables, made if it is missing.
pub fn tables<'a>(document: &'a mut DocumentMut, name: &str) -> anyhow::Result<&'a mut dyn TableLike> {
    let mut headless = Table::new();
    headless.set_implicit(true);
    let tables = document.entry(name).or_insert(Item::Table(headless));
    tables.as_table_like_mut().with_context(|| format!("`{name}` is not a table"))
}
