//! A request's body for reading. It is made from the bytes, so it holds whatever a wire added or left out.

use serde_json::Value;
use uncut_text::count;

/// These hold a JSON Schema, which would fill pages.
const SCHEMAS: [&str; 4] = ["parameters", "input_schema", "schema", "format"];
/// These hold images and sealed reasoning.
const ENCODED: [&str; 6] = ["data", "encrypted_content", "image_url", "images", "signature", "url"];
const MAX_ENCODED_BYTES: usize = 400;

pub fn outline(body: &[u8]) -> serde_json::Result<String> {
    let mut text = String::new();
    write(&mut text, "", &serde_json::from_slice(body)?, 0);
    Ok(text.trim_start().to_owned())
}

/// Goes on from a label. `key` is that of the nearest field.
fn write(text: &mut String, key: &str, value: &Value, depth: usize) {
    let new_line = format!("\n{}", "  ".repeat(depth));
    match value {
        Value::Object(fields) if !fields.is_empty() && !SCHEMAS.contains(&key) => {
            for (key, value) in fields {
                *text += &format!("{new_line}{key}:");
                write(text, key, value, depth + 1);
            }
        }
        Value::Array(values) if !values.is_empty() => {
            for (index, value) in values.iter().enumerate() {
                *text += &format!("{new_line}[{index}]");
                write(text, key, value, depth + 1);
            }
        }
        Value::String(data) if data.len() > MAX_ENCODED_BYTES && ENCODED.contains(&key) => {
            *text += &format!(" ({} encoded bytes, which --json shows)", count(data.len() as u64));
        }
        // The bar keeps a result's own lines from passing for the request's.
        Value::String(lines) if lines.contains('\n') => {
            for line in lines.split('\n') {
                *text += &format!("{new_line}| {line}");
            }
        }
        Value::String(line) => *text += &format!(" {line}"),
        other => *text += &format!(" {other}"),
    }
}
