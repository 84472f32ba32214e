//! Reading a user's own catalog.

use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use uncut_protocol::{ChatDialect, PriceTier, Prices};

use crate::settings::ProviderSettings;

/// A mistake in a catalog, to be shown after the file's name and a colon.
#[derive(Debug, thiserror::Error)]
#[error("{line}: `{key}`: {problem}")]
pub struct CatalogError {
    line: usize,
    key: String,
    problem: String,
}

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, CatalogError> {
    let line_of = |span: Option<Range<usize>>| {
        text.bytes().take(span.map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count() + 1
    };
    let table = DeTable::parse(text).map_err(|error| {
        let line = line_of(error.span());
        // Only the key is quoted: the value could be a secret.
        let key = text.lines().nth(line - 1).and_then(|line| line.split(['=', '"', '\'']).next()).unwrap_or_default();
        CatalogError { line, key: key.trim().into(), problem: error.message().into() }
    })?;
    if let Some((span, key, problem)) = flaw_in_table(table.get_ref(), &[]) {
        return Err(CatalogError { line: line_of(Some(span)), key, problem });
    }
    serde_path_to_error::deserialize(toml::Deserializer::from(table)).map_err(|error| CatalogError {
        line: line_of(error.inner().span()),
        key: error.path().to_string(),
        problem: error.inner().message().into(),
    })
}

/// A place, a key and a problem.
type Flaw = (Range<usize>, String, String);

/// Finds what the types let through: an unknown key of a provider or of a logged type, and a number that no price or size can be.
fn flaw_in_table(table: &DeTable<'_>, path: &[&str]) -> Option<Flaw> {
    table.iter().find_map(|(name, value)| {
        let path = [path, &[name.get_ref().as_ref()]].concat();
        match path[..] {
            ["providers", _, key] if key != "capabilities" && !ProviderSettings::KEYS.contains(&key) => {
                let problem = format!("unknown key, expected one of {}", ProviderSettings::KEYS.join(", "));
                Some((name.span(), path.join("."), problem))
            }
            ["rules" | "families", table, key]
                if keys_of(table).is_some_and(|keys| !keys.iter().any(|known| known == key)) =>
            {
                let problem = format!("unknown key, expected one of {}", keys_of(table)?.join(", "));
                Some((name.span(), path.join("."), problem))
            }
            _ => flaw_in_value(value, &path),
        }
    })
}

/// The keys of a rule's table whose type is also logged, and so has to accept any key.
fn keys_of(table: &str) -> Option<Vec<String>> {
    let example = match table {
        "prices" => serde_json::json!(Prices::default()),
        "price_tier" => serde_json::json!(PriceTier::default()),
        // These two are left out of the JSON unless they are set.
        "chat" => serde_json::json!(ChatDialect {
            call_id_length: Some(0),
            text_after_results: Some(String::new()),
            ..ChatDialect::default()
        }),
        _ => return None,
    };
    Some(example.as_object()?.keys().cloned().collect())
}

fn flaw_in_value(value: &Spanned<DeValue<'_>>, path: &[&str]) -> Option<Flaw> {
    let digits = match value.get_ref() {
        DeValue::Table(table) => return flaw_in_table(table, path),
        DeValue::Array(values) => return values.iter().find_map(|value| flaw_in_value(value, path)),
        DeValue::Integer(number) => number.as_str(),
        DeValue::Float(number) => number.as_str(),
        _ => return None,
    };
    let impossible = digits.parse::<f64>().is_ok_and(|number| number < 0.0 || !number.is_finite());
    impossible.then(|| (value.span(), path.join("."), "expected a number that is 0 or more".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_key_of_a_logged_type_is_an_error() {
        for table in ["prices", "price_tier", "chat"] {
            let error = parse::<toml::Table>(&format!("[[rules]]\n{table}.inptu = 1")).unwrap_err().to_string();
            assert!(error.starts_with(&format!("2: `rules.{table}.inptu`: unknown key")), "{error}");
        }
        parse::<toml::Table>(include_str!("../../catalog.toml")).unwrap();
    }
}
