//! An entry of `mcpServers`, as an `[mcp_servers.NAME]` table.

use serde_json::Value;
use toml::Table;

use super::key_case;

/// `expand` gives a text with its `${NAME}` parts filled in.
pub(crate) fn table(entry: &Value, expand: &dyn Fn(&str) -> Result<String, String>) -> Result<Table, String> {
    key_case::check(entry, &["type", "command", "args", "env", "url", "headers"])?;
    if !entry["args"].is_null() && !entry["args"].is_array() {
        return Err("`args` must be a list".into());
    }
    let text = |value: &Value| expand(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let texts_by_name = |key: &str| -> Result<Table, String> {
        let entries = entry[key].as_object().into_iter().flatten();
        entries.map(|(name, value)| Ok((name.clone(), text(value)?.into()))).collect()
    };
    let mut table = Table::new();
    match entry["type"].as_str().unwrap_or(if entry["url"].is_string() { "http" } else { "stdio" }) {
        "stdio" if entry["command"].is_string() => {
            let args: Result<Vec<_>, _> = entry["args"].as_array().into_iter().flatten().map(text).collect();
            table.insert("command".into(), text(&entry["command"])?.into());
            table.insert("args".into(), args?.into());
            table.insert("env".into(), texts_by_name("env")?.into());
        }
        "http" | "streamable-http" if entry["url"].is_string() => {
            table.insert("url".into(), text(&entry["url"])?.into());
            table.insert("http_headers".into(), texts_by_name("headers")?.into());
        }
        "stdio" | "http" | "streamable-http" => return Err("it needs a `command` or a `url`".into()),
        other => return Err(format!("uncut speaks stdio and streamable HTTP, and not `{other}`")),
    }
    table.retain(|_, value| {
        !value.as_array().is_some_and(Vec::is_empty) && !value.as_table().is_some_and(Table::is_empty)
    });
    Ok(table)
}

/// Fills in `${NAME}` and `${NAME:-default}`. The error is the name of a variable that has neither value nor default.
pub(crate) fn expand(mut text: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = variable(name).filter(|value| !value.is_empty() || default.is_none());
        expanded += before;
        expanded += &value.or(default.map(str::to_owned)).ok_or(name)?;
        text = after;
    }
    Ok(expanded + text)
}
