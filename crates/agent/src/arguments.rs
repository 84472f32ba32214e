//! Reading a call's arguments. A slip is repaired only if it has one possible meaning, and text
//! that stops short is never completed: half a command is another command.

use serde_json::{Value, json};
use uncut_protocol::{Call, ToolError, ToolSpec};

pub(crate) fn read(call: &Call, spec: &ToolSpec) -> Result<Value, ToolError> {
    let text = without_fence(call.input.trim());
    if let Some(freeform) = spec.freeform.as_ref().filter(|_| call.freeform || !text.starts_with(['{', '"'])) {
        return Ok(json!({ &freeform.argument: call.input }));
    }
    let mut arguments = if text.is_empty() { json!({}) } else { parse(text)? };
    if let Some(quoted) = arguments.as_str() {
        arguments = parse(quoted)?;
    }
    if !arguments.is_object() {
        return Err(ToolError(format!(
            "Nothing was run: the arguments must be a JSON object, following {}",
            spec.parameters
        )));
    }
    conform(&mut arguments, &spec.parameters);
    Ok(arguments)
}

fn parse(text: &str) -> Result<Value, ToolError> {
    let error = match serde_json::from_str(text) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let repaired = serde_json::from_str::<Value>(&repair(text));
    repaired.map_err(|after_repair| {
        let problem = if after_repair.is_eof() {
            "they stop before the JSON is complete".into()
        } else {
            let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
            let [from, to] =
                [error.column().saturating_sub(30), error.column() + 10].map(|at| line.floor_char_boundary(at));
            format!("{error}, near `{}`", &line[from..to])
        };
        ToolError(format!(
            "Nothing was run, because the arguments are not valid JSON: {problem}. Send the whole call again."
        ))
    })
}

fn without_fence(text: &str) -> &str {
    let inner = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inner.map_or(text, |inner| inner.strip_prefix("json").unwrap_or(inner).trim())
}

/// Drops trailing commas, and escapes raw control characters in strings.
///
/// A bad escape such as `\d` is left to fail: where it occurs, a `\b` or `\n` beside it has two meanings.
fn repair(text: &str) -> String {
    let (mut repaired, mut in_string, mut escaped) = (String::with_capacity(text.len()), false, false);
    for (at, c) in text.char_indices() {
        match c {
            _ if std::mem::take(&mut escaped) => {}
            '\\' if in_string => escaped = true,
            '"' => in_string = !in_string,
            '\0'..='\x1f' if in_string => {
                repaired += &format!("\\u{:04x}", u32::from(c));
                continue;
            }
            ',' if !in_string && text[at + 1..].trim_start().starts_with(['}', ']']) => continue,
            _ => {}
        }
        repaired.push(c);
    }
    repaired
}

/// Gives values the type that the schema asks for, where they spell such a value: `"5"` or `5.0` for `5`.
pub(crate) fn conform(value: &mut Value, schema: &Value) {
    let is_wanted = |candidate: &Value| match schema["type"].as_str() {
        Some("integer" | "number") => candidate.is_number(),
        Some("boolean") => candidate.is_boolean(),
        Some("array") => candidate.is_array(),
        Some("object") => candidate.is_object(),
        _ => false,
    };
    if let Some(unquoted) = value.as_str().and_then(|text| serde_json::from_str(text).ok()).filter(is_wanted) {
        *value = unquoted;
    }
    match value {
        Value::Number(number) if schema["type"] == "integer" && number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15) {
                *value = json!(whole as i64);
            }
        }
        Value::Array(items) => {
            for item in items {
                conform(item, &schema["items"]);
            }
        }
        Value::Object(fields) => {
            // A null where the schema allows none means that the field was not given.
            fields.retain(|name, field| {
                !field.is_null() || schema["properties"][name]["type"].as_str().is_none_or(|kind| kind == "null")
            });
            for (name, field) in fields {
                conform(field, &schema["properties"][name]);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn read_text(input: &str) -> Result<Value, String> {
        let properties = json!({ "cmd": { "type": "string" }, "n": { "type": "integer" }, "all": { "type": "array" } });
        let spec = ToolSpec {
            name: "t".into(),
            description: String::new(),
            parameters: json!({ "properties": properties }),
            freeform: None,
        };
        read(&Call { id: "c".into(), name: "t".into(), input: input.into(), freeform: false }, &spec)
            .map_err(|error| error.0)
    }

    #[test]
    fn slips_with_one_meaning_are_repaired() {
        for (input, expected) in [
            ("", json!({})),
            (r#"{"cmd": "a, }", "all": [1, ], }"#, json!({ "cmd": "a, }", "all": [1] })),
            ("{\"cmd\": \"a\n\tb \\\" c\"}", json!({ "cmd": "a\n\tb \" c" })),
            ("```json\n{\"cmd\": \"ls\"}\n```", json!({ "cmd": "ls" })),
            (r#""{\"cmd\": \"ls\"}""#, json!({ "cmd": "ls" })),
            (r#"{"cmd": "5", "n": "5.0", "all": "[2]"}"#, json!({ "cmd": "5", "n": 5, "all": [2] })),
            (r#"{"cmd": "ls", "n": null}"#, json!({ "cmd": "ls" })),
        ] {
            assert_eq!(read_text(input), Ok(expected), "{input}");
        }
    }

    #[test]
    fn anything_else_gets_a_precise_error() {
        for (input, expected) in [
            (r#"{"cmd": "rm -r build/ca"#, "stop before"),
            (r#"{"cmd": "ls","#, "stop before"),
            (r#"{"cmd": "grep \d+"}"#, r"invalid escape at line 1 column 16, near `"),
            (r#"{"cmd": "echo "é" there"}"#, "near `"),
            (r#"{"cmd": "a"}{"cmd": "b"}"#, "trailing characters"),
            ("[1]", "must be a JSON object"),
        ] {
            assert!(read_text(input).is_err_and(|error| error.contains(expected)), "{input}: {:?}", read_text(input));
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn arguments_that_stop_short_are_never_completed(cmd in r#"[a-zé,}\]"\\\n` ]{0,20}"#, cut in 1..60usize) {
            let whole = json!({ "cmd": cmd, "all": [cmd] }).to_string();
            prop_assert_eq!(&read_text(&whole).unwrap()["cmd"], &cmd);
            prop_assert!(read_text(&whole[..whole.floor_char_boundary(cut.min(whole.len() - 1))]).is_err());
        }
    }
}
