//! Recognising a tool call that a model wrote into its reply as text.

use serde_json::{Map, Value};
use uncut_protocol::ToolSpec;

/// How chat templates open a call. A server that does not parse its model's format passes these on.
const OPENERS: [&str; 9] = [
    "<tool_call>",
    "<tool_calls>",
    "<|tool_call|>",
    "<|tool_calls_begin|>",
    "<|python_tag|>",
    "[TOOL_CALLS]",
    "<function=",
    "<function_calls>",
    "<invoke name=",
];
const NAME_FIELDS: [&str; 3] = ["name", "tool", "tool_name"];
const ARGUMENT_FIELDS: [&str; 4] = ["arguments", "parameters", "input", "args"];

/// Whether `reply` tries to make a call, as opposed to quoting one. `is_tool` says whether a name is a tool's.
pub fn is_call(reply: &str, is_tool: &dyn Fn(&str) -> bool) -> bool {
    let reply = reply.trim();
    let unfenced = last_code_block(reply).filter(|block| block.start == 0).map_or(reply, |block| block.code.trim());
    is_json_call(unfenced, is_tool) || has_opener(unfenced)
}

/// Whether a block of code in `reply` holds a call, a tool's arguments, or a tool's name used as a command. From an able
/// model that is an example.
pub fn has_fenced_call(reply: &str, tools: &[ToolSpec]) -> bool {
    let is_tool = |name: &str| tools.iter().any(|tool| tool.name == name);
    let mut blocks = reply.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1));
    blocks.any(|code| {
        let fields = serde_json::from_str::<Map<String, Value>>(code);
        let first_word = code.trim_start().split([' ', '(', ':', '\n']).next().unwrap_or_default();
        is_json_call(code, &is_tool)
            || fields.is_ok_and(|fields| tools.iter().any(|tool| are_arguments_of(tool, &fields)))
            || is_tool(first_word)
    })
}

fn are_arguments_of(tool: &ToolSpec, fields: &Map<String, Value>) -> bool {
    let required = tool.parameters["required"].as_array().map_or(&[][..], Vec::as_slice);
    !required.is_empty() && required.iter().filter_map(Value::as_str).all(|name| fields.contains_key(name))
}

pub fn has_code_block(reply: &str) -> bool {
    reply.lines().any(is_fence)
}

/// An opener counts outside code, where it starts a line or leads straight into JSON or another tag.
fn has_opener(reply: &str) -> bool {
    let prose = prose(reply);
    OPENERS.iter().any(|opener| {
        prose.match_indices(opener).any(|(at, _)| {
            let starts_line = prose[..at].trim_end_matches(' ').ends_with('\n') || at == 0;
            let rest = prose[at + opener.len()..].trim_start();
            let leads_into_call = rest.starts_with(['{', '[', '<']) || opener.ends_with('=');
            let ends_as_a_call = prose.trim_end().ends_with(['>', '}', ']']);
            (starts_line && leads_into_call) || ((starts_line || leads_into_call) && ends_as_a_call)
        })
    })
}

/// The reply without its fenced blocks, quoted lines and spans in backticks.
fn prose(reply: &str) -> String {
    let (mut prose, mut in_block) = (String::new(), false);
    for line in reply.lines() {
        if is_fence(line) {
            in_block = !in_block;
        } else if !in_block && !line.starts_with('>') {
            prose.extend(line.split('`').step_by(2));
        }
        prose.push('\n');
    }
    prose
}

/// One call or a list of them, with nothing around it.
fn is_json_call(text: &str, is_tool: &dyn Fn(&str) -> bool) -> bool {
    let is_one = |value: &Value| {
        let call = value.get("function").filter(|function| function.is_object()).unwrap_or(value);
        let names_a_tool = NAME_FIELDS.iter().any(|field| call[field].as_str().is_some_and(is_tool));
        names_a_tool && ARGUMENT_FIELDS.iter().any(|field| call.get(field).is_some())
    };
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    let Some(first) = values.ok().and_then(|values| values.into_iter().next()) else { return false };
    match first.get("tool_calls").unwrap_or(&first) {
        Value::Array(calls) => calls.first().is_some_and(is_one),
        call => is_one(call),
    }
}

struct CodeBlock<'a> {
    /// Where its opening fence is.
    start: usize,
    code: &'a str,
}

/// The fenced block that `reply` ends in.
fn last_code_block(reply: &str) -> Option<CodeBlock<'_>> {
    let before_end = reply.strip_suffix("```")?;
    let start = before_end.rfind("```")?;
    let (_language, code) = before_end[start..].split_once('\n')?;
    Some(CodeBlock { start, code })
}

fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("```")
}

#[cfg(test)]
mod tests {
    const JSON_CALL: &str = r#"{"name": "exec_command", "arguments": {"cmd": "ls"}}"#;

    fn is_call(reply: &str) -> bool {
        super::is_call(&reply.replace("JSON_CALL", JSON_CALL), &|name| name == "exec_command")
    }

    #[test]
    fn a_call_in_any_templates_form_is_one() {
        for reply in [
            "JSON_CALL",
            "[JSON_CALL, JSON_CALL]",
            "JSON_CALL\nJSON_CALL",
            "```json\nJSON_CALL\n```",
            "```xml\n<tool_call>JSON_CALL</tool_call>\n```",
            "<tool_call>\nJSON_CALL\n</tool_call>",
            "Let me look.\r\n<tool_call>JSON_CALL</tool_call>\r\nThat should do it.",
            "Let me look. <tool_call>JSON_CALL</tool_call>",
            "<tool_call>{\"name\": \"exec_command\", \"arguments\": {\"cmd\": \"echo `date",
            "<tool_call>exec_command\n<arg_key>cmd</arg_key><arg_value>ls</arg_value></tool_call>",
            "<|tool_call|>[JSON_CALL]",
            "[TOOL_CALLS]exec_command[ARGS]{\"cmd\": \"ls\"}",
            "<function=exec_command>\n<parameter=cmd>ls</parameter>\n</function>",
            "<function_calls>\n<invoke name=\"exec_command\">\n</invoke>\n</function_calls>",
            r#"{"type": "function", "function": {"name": "exec_command", "arguments": "{}"}}"#,
            r#"{"tool_calls": [JSON_CALL]}"#,
        ] {
            assert!(is_call(reply), "{reply}");
        }
    }

    #[test]
    fn a_quoted_call_and_other_json_are_none() {
        for reply in [
            "",
            "Some models write `<tool_call>JSON_CALL</tool_call>` as text.",
            "They write <tool_call>JSON_CALL</tool_call> in place of a call.",
            "The parser looks for <tool_call> and then for JSON.",
            "<tool_call> is the tag that it looks for.",
            "It sends this:\n```\n<tool_call>JSON_CALL</tool_call>\n```",
            "It sends this:\n```json\nJSON_CALL\n```",
            "The log has:\n> <tool_call>JSON_CALL</tool_call>",
            "JSON_CALL is what it sends.",
            r#"{"name": "get_weather", "arguments": {"city": "Bern"}}"#,
            r#"{"name": "exec_command", "uses": 3}"#,
            "```",
            "```\n```",
        ] {
            assert!(!is_call(reply), "{reply}");
        }
    }
}
