//! One source of configuration, checked alone so that an error can name its place.

use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::input_file::read_if_present;
use crate::values::Values;
use crate::{keys, restrictions, usage};

pub const MAX_FILE_BYTES: u64 = 4 << 20;
/// A key can be a project's path.
const MAX_KEY_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Layer {
    source: Source,
    pub table: Table,
}

#[derive(Clone)]
enum Source {
    File { path: PathBuf, text: String },
    Flag(String),
    Role(String),
}

impl Layer {
    /// `None` if there is no such file.
    pub fn from_file(path: &Path) -> anyhow::Result<Option<Self>> {
        let Some(text) = read_if_present(path, MAX_FILE_BYTES)? else { return Ok(None) };
        let table = parse(path, &text)?;
        Self { source: Source::File { path: path.to_owned(), text }, table }.checked().map(Some)
    }

    /// Reads the `KEY=VALUE` of a `-c`.
    pub fn from_override(text: &str) -> anyhow::Result<Self> {
        let malformed = || usage!("-c needs KEY=VALUE, as in -c on_unread=fail, but got {text:?}");
        let (key, value) = text.split_once('=').ok_or_else(malformed)?;
        let value = value.trim().parse().unwrap_or_else(|_| Value::from(value));
        let table = format!("{key} = {value}").parse().map_err(|_| malformed())?;
        Self::from_flag(format!("-c {}", key.trim()), table)
    }

    pub fn from_flag(flag: String, table: Table) -> anyhow::Result<Self> {
        Self { source: Source::Flag(flag), table }.checked()
    }

    pub fn from_role(name: &str, table: Table) -> Self {
        Self { source: Source::Role(name.to_owned()), table }
    }

    fn checked(self) -> anyhow::Result<Self> {
        if let Some(key) = self.leaf_keys().into_iter().find(|key| key.iter().any(|name| name.len() > MAX_KEY_BYTES)) {
            let place = self.place(&key.iter().map(String::as_str).collect::<Vec<_>>());
            return Err(usage!("{place}: a key is longer than the limit of {MAX_KEY_BYTES} bytes. Correct that line."));
        }
        let Err(error) = serde_path_to_error::deserialize::<_, Values>(self.table.clone()) else { return Ok(self) };
        let key: Vec<_> = error.path().iter().map(ToString::to_string).collect();
        let place = self.place(&key.iter().map(String::as_str).collect::<Vec<_>>());
        Err(usage!("{place}: `{}`: {}", error.path(), error.inner().message()))
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::File { path, .. } => Some(path),
            Source::Flag(_) | Source::Role(_) => None,
        }
    }

    pub fn is_flag(&self) -> bool {
        matches!(self.source, Source::Flag(_))
    }

    pub fn get(&self, key: &[&str]) -> Option<&Value> {
        get(&self.table, key)
    }

    /// The file and line, the flag or the role that sets `key`.
    pub fn place(&self, key: &[&str]) -> String {
        match &self.source {
            Source::Flag(flag) => flag.clone(),
            Source::Role(name) => format!("the role {name}"),
            Source::File { path, text } => {
                let offset = DeTable::parse(text).ok().and_then(|table| offset_of(table.get_ref(), key));
                format!("{}:{}", path.display(), line_at(text, offset.unwrap_or(0)))
            }
        }
    }

    /// Each key that is set, down to the depth at which the reference lists it or stops knowing it.
    pub fn leaf_keys(&self) -> Vec<Vec<String>> {
        fn collect<'a>(table: &'a Table, path: &mut Vec<&'a str>, found: &mut Vec<Vec<String>>) {
            for (name, value) in table {
                path.push(name);
                match value.as_table().filter(|_| keys::is_table(path)) {
                    Some(inner) => collect(inner, path, found),
                    None => found.push(path.iter().map(|&name| name.to_owned()).collect()),
                }
                path.pop();
            }
        }
        let mut found = Vec::new();
        collect(&self.table, &mut Vec::new(), &mut found);
        found
    }

    /// A warning for each. One that was meant as a restriction is an error, since a run would have more rights than intended.
    pub fn unknown_keys(&self) -> anyhow::Result<Vec<String>> {
        const MAX_REPORTED: usize = 50;
        let describe = |key: &[&str]| {
            let hint =
                keys::nearest(key).map_or(String::new(), |known| format!(" The nearest known key is `{known}`."));
            format!("{}: unknown key `{}`.{hint}", self.place(key), key.join("."))
        };
        let leaves = self.leaf_keys();
        let leaves = leaves.iter().map(|key| key.iter().map(String::as_str).collect::<Vec<_>>());
        let unknown: Vec<_> = leaves.filter(|key| keys::find(key).is_none()).collect();
        let restricts = |key: &&Vec<&str>| {
            self.get(key).is_some_and(|value| restrictions::is_meant_to_restrict(key, value, &self.table))
        };
        if let Some(key) =
            restrictions::below_a_heading(&self.table).or_else(|| unknown.iter().find(restricts).cloned())
        {
            return Err(usage!(
                "{} It looks like a restriction, which would not hold. Correct or remove it.",
                describe(&key)
            ));
        }
        Ok(unknown.iter().take(MAX_REPORTED).map(|key| describe(key)).collect())
    }
}

pub fn get<'a>(table: &'a Table, key: &[&str]) -> Option<&'a Value> {
    let (first, rest) = key.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, name| value.get(name))
}

pub fn insert(table: &mut Table, key: &[&str], value: Value) {
    let nested = key.iter().rev().fold(value, |value, name| Table::from_iter([(name.to_string(), value)]).into());
    if let Value::Table(nested) = nested {
        overlay(table, &nested);
    }
}

pub fn overlay(base: &mut Table, top: &Table) {
    for (key, value) in top {
        match (base.get_mut(key), value) {
            (Some(Value::Table(base)), Value::Table(top)) => overlay(base, top),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

pub fn merge_tables(layers: &[Layer]) -> Table {
    let mut merged = Table::new();
    for layer in layers {
        overlay(&mut merged, &layer.table);
    }
    merged
}

/// The values that these layers give, weakest first.
pub fn merge(layers: &[Layer]) -> anyhow::Result<Values> {
    merge_tables(layers).try_into().map_err(|error| usage!("the configuration's layers do not fit together: {error}"))
}

pub fn parse(path: &Path, text: &str) -> anyhow::Result<Table> {
    text.parse().map_err(|error: toml::de::Error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        // Only the key is quoted: the value could be a secret.
        let key = text.lines().nth(line - 1).and_then(|line| line.split_once('='));
        let key = key.map_or(String::new(), |(key, _)| format!("`{}`: ", uncut_text::first_line(key.trim(), 200)));
        usage!("{}:{line}: {key}{}. Correct the TOML on that line.", path.display(), error.message())
    })
}

/// Where the deepest part of `key` that exists is written.
fn offset_of(table: &DeTable<'_>, key: &[&str]) -> Option<usize> {
    let (first, rest) = key.split_first()?;
    let (name, value) = table.iter().find(|(name, _)| name.get_ref() == first)?;
    match value.get_ref() {
        DeValue::Table(inner) => offset_of(inner, rest).or(Some(name.span().start)),
        DeValue::Array(items) => {
            let mut tables = items.iter().filter_map(|item| item.get_ref().as_table());
            tables.find_map(|inner| offset_of(inner, rest)).or(Some(name.span().start))
        }
        _ => Some(name.span().start),
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}
