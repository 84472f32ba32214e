//! Giving arguments their tool's own names, and dealing with those that it does not take.
//!
//! An unknown argument may have been meant to limit the call or to aim it elsewhere, so it stops the call. Only those
//! that are known to be harmless are left out, and the model is told of them.

use serde_json::{Map, Value, json};
use uncut_protocol::{OtherNames, ToolError, ToolSpec, is_same_name};

use crate::arguments::conform;

/// With any tool, these change nothing about what a call does.
const HARMLESS: &[&str] =
    &["comment", "description", "explanation", "justification", "max_output_tokens", "reason", "thought", "title"];

pub(crate) fn rename(
    given: Map<String, Value>,
    spec: &ToolSpec,
    names: &OtherNames,
) -> Result<Map<String, Value>, ToolError> {
    let mut renamed = Map::new();
    for (name, mut value) in given {
        let Some(own) = own_name(&name, spec, names) else {
            renamed.insert(name, value);
            continue;
        };
        if value.is_null() && spec.parameters["properties"].get(&name).is_none() {
            continue;
        }
        match names.unlisted.iter().find(|(unlisted, _)| *unlisted == own) {
            Some((_, kind)) => conform(&mut value, &json!({ "type": kind })),
            None if own != name => conform(&mut value, &spec.parameters["properties"][own]),
            None => {}
        }
        // Some models fill in every name that they know, with "" for the ones they do not mean.
        match renamed.get(own).filter(|earlier| **earlier != "" && **earlier != value) {
            None => _ = renamed.insert(own.to_owned(), value),
            Some(_) if value == "" => {}
            Some(_) => {
                return Err(ToolError(format!(
                    "Nothing was run: `{own}` was given under two names, with different values. Give only `{own}`."
                )));
            }
        }
    }
    Ok(renamed)
}

fn own_name<'a>(name: &str, spec: &'a ToolSpec, names: &OtherNames) -> Option<&'a str> {
    taken(spec, names).find(|own| *own == name).or_else(|| taken(spec, names).find(|own| names.is_name_of(own, name)))
}

/// Takes out the arguments that the tool does not take, and returns their names. Fails unless all are harmless.
pub(crate) fn remove_unused(
    arguments: &mut Map<String, Value>,
    spec: &ToolSpec,
    names: &OtherNames,
) -> Result<Vec<String>, ToolError> {
    let schema = &spec.parameters;
    if !lists_every_field(schema) {
        return Ok(Vec::new());
    }
    let (mut unused, mut unknown) = (Vec::new(), Vec::new());
    for (name, value) in std::mem::take(arguments) {
        if taken(spec, names).any(|own| own == name) {
            find_unused_fields(&value, &schema["properties"][&name], &mut unused);
            arguments.insert(name, value);
        } else if value == "" || HARMLESS.iter().chain(names.unneeded).any(|harmless| is_same_name(harmless, &name)) {
            unused.push(name);
        } else if !value.is_null() {
            unknown.push(name);
        }
    }
    if unknown.is_empty() {
        return Ok(unused);
    }
    Err(ToolError(format!(
        "Nothing was run, because {} does not take {}. Its arguments are: {}.",
        spec.name,
        quoted(&unknown),
        listed(spec).collect::<Vec<_>>().join(", ")
    )))
}

/// Looks inside an argument, such as at the steps of a plan.
fn find_unused_fields(value: &Value, schema: &Value, unused: &mut Vec<String>) {
    for item in value.as_array().into_iter().flatten() {
        find_unused_fields(item, &schema["items"], unused);
    }
    for (name, field) in value.as_object().filter(|_| lists_every_field(schema)).into_iter().flatten() {
        match schema["properties"].get(name) {
            Some(schema) => find_unused_fields(field, schema, unused),
            None if unused.contains(name) => {}
            None => unused.push(name.clone()),
        }
    }
}

fn lists_every_field(schema: &Value) -> bool {
    schema["properties"].is_object() && schema.get("additionalProperties").is_none_or(|more| *more == false)
}

fn listed(spec: &ToolSpec) -> impl Iterator<Item = &str> {
    spec.parameters["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str)
}

fn taken<'a>(spec: &'a ToolSpec, names: &OtherNames) -> impl Iterator<Item = &'a str> + use<'a> {
    let unlisted: &'a [(&'a str, &'a str)] = names.unlisted;
    listed(spec).chain(unlisted.iter().map(|(name, _)| *name))
}

/// What the model is told about the arguments that [`remove_unused`] returned.
pub(crate) fn unused_note(tool: &str, unused: &[String]) -> String {
    format!("[Not used, because {tool} does not take it: {}.]", quoted(unused))
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("`{}`", name.escape_debug())).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(given: Value) -> Result<(Value, Vec<String>), String> {
        let step = json!({ "type": "object", "properties": { "step": { "type": "string" } } });
        let properties = json!({
            "path": { "type": "string" },
            "from_line": { "type": "integer" },
            "plan": { "type": "array", "items": step },
        });
        let parameters = json!({ "properties": properties });
        let spec = ToolSpec { name: "t".into(), description: String::new(), parameters, freeform: None };
        let names = OtherNames {
            arguments: &[("path", &["file_path"]), ("from_line", &["start_line"])],
            unlisted: &[("limit", "integer")],
            unneeded: &["detail"],
            ..OtherNames::default()
        };
        let mut arguments = rename(given.as_object().unwrap().clone(), &spec, &names).map_err(|error| error.0)?;
        let unused = remove_unused(&mut arguments, &spec, &names).map_err(|error| error.0)?;
        Ok((arguments.into(), unused))
    }

    #[test]
    fn other_names_become_the_tools_own() {
        for (given, expected) in [
            (json!({ "filePath": "a", "Start-Line": "5" }), json!({ "path": "a", "from_line": 5 })),
            (json!({ "PATH": "a", "Limit": "2" }), json!({ "path": "a", "limit": 2 })),
            (json!({ "path": "a", "file_path": "a" }), json!({ "path": "a" })),
            (json!({ "path": "", "file_path": "a", "filePath": "" }), json!({ "path": "a" })),
            (json!({ "path": "a", "file_path": null, "limit": null, "user": null }), json!({ "path": "a" })),
        ] {
            assert_eq!(read(given), Ok((expected, Vec::new())));
        }
    }

    #[test]
    fn harmless_arguments_are_named_and_any_other_stops_the_call() {
        let plan = json!([{ "step": "a", "id": 1 }, { "step": "b", "id": 2 }]);
        let (arguments, unused) = read(json!({ "description": "x", "detail": "high", "plan": plan })).unwrap();
        assert_eq!((arguments, unused.join(" ")), (json!({ "plan": plan }), "description detail id".into()));
        for (given, error) in [
            (json!({ "path": "a", "dry_run": true }), "does not take `dry_run`. Its arguments are: path, from_line"),
            (json!({ "overwrite": false, "host": "b" }), "`overwrite`, `host`"),
            (json!({ "path": "a", "file_path": "b" }), "two names"),
        ] {
            assert!(read(given).is_err_and(|text| text.contains(error)), "{error}");
        }
    }
}
