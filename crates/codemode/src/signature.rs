//! A tool's schema as a TypeScript signature, which takes far fewer tokens.

use serde_json::Value;
use uncut_protocol::ScriptTool;

use crate::results::type_name;

/// Deeper parts are `any`. This also ends a schema that refers to itself.
const MAX_DEPTH: usize = 8;
/// References can make a small schema stand for a vast one.
const MAX_REFERENCES: usize = 64;

/// The description as comment lines, then the signature.
pub fn declaration(tool: &ScriptTool) -> String {
    let comments: String = tool.spec.description.lines().map(|line| format!("// {line}\n")).collect();
    comments + &signature(tool)
}

pub fn signature(ScriptTool { spec, result }: &ScriptTool) -> String {
    let parameter = match &spec.freeform {
        Some(freeform) => format!("{}: string", freeform.argument),
        None => format!("args: {}", Types { root: &spec.parameters, references: 0 }.of(&spec.parameters, 0)),
    };
    let name = &spec.name;
    let member = if is_identifier(name) { format!(".{name}") } else { format!("[{}]", Value::from(name.as_str())) };
    format!("tools{member}({parameter}): Promise<{}>", type_name(*result))
}

struct Types<'a> {
    root: &'a Value,
    references: usize,
}

impl Types<'_> {
    fn of(&mut self, schema: &Value, depth: usize) -> String {
        if depth > MAX_DEPTH {
            return "any".into();
        }
        if let Some(pointer) = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#')) {
            self.references += 1;
            let target = self.root.pointer(pointer).filter(|_| self.references <= MAX_REFERENCES);
            return self.of(target.unwrap_or(&Value::Null), depth + 1);
        }
        if let Some(constant) = schema.get("const") {
            return constant.to_string();
        }
        if let Some(values) = schema["enum"].as_array() {
            return values.iter().map(Value::to_string).collect::<Vec<_>>().join(" | ");
        }
        for (key, operator) in [("anyOf", " | "), ("oneOf", " | "), ("allOf", " & ")] {
            if let Some(parts) = schema[key].as_array().filter(|_| schema.get("properties").is_none()) {
                return parts.iter().map(|part| self.of(part, depth + 1)).collect::<Vec<_>>().join(operator);
            }
        }
        let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        let mut names: Vec<_> = kinds.iter().map(Value::as_str).collect();
        // Each name once, since an object or an array is spelled out in full.
        names.sort_by_key(|name| (*name == Some("null"), *name));
        names.dedup();
        names.into_iter().map(|name| self.of_kind(name, schema, depth)).collect::<Vec<_>>().join(" | ")
    }

    fn of_kind(&mut self, kind: Option<&str>, schema: &Value, depth: usize) -> String {
        match kind {
            Some("integer") => "number".into(),
            Some(plain @ ("string" | "number" | "boolean" | "null")) => plain.into(),
            Some("array") => match self.of(&schema["items"], depth + 1) {
                item if item.contains(" | ") || item.contains(" & ") => format!("Array<{item}>"),
                item => format!("{item}[]"),
            },
            Some("object") => self.of_object(schema, depth),
            None if schema.get("properties").is_some() => self.of_object(schema, depth),
            _ => "any".into(),
        }
    }

    fn of_object(&mut self, schema: &Value, depth: usize) -> String {
        let Some(properties) = schema["properties"].as_object() else {
            return format!("Record<string, {}>", self.of(&schema["additionalProperties"], depth + 1));
        };
        let is_required = |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|n| n == name));
        let field = |(name, property): (&String, &Value)| {
            let key = if is_identifier(name) { name.clone() } else { Value::from(name.as_str()).to_string() };
            let mark = if is_required(name) { "" } else { "?" };
            let comment = property["description"].as_str().map(|text| format!(" /* {} */", text.replace("*/", "* /")));
            format!("{key}{mark}: {}{}", self.of(property, depth + 1), comment.unwrap_or_default())
        };
        format!("{{{}}}", properties.iter().map(field).collect::<Vec<_>>().join(", "))
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
