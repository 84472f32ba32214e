use uncut_protocol::Stop;

use super::*;
use crate::codec::Decoded;
use crate::constrained::read;

pub fn small(wire: Wire) -> Setup {
    let (string, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let tools = vec![
        tool("exec_command", json!({"properties": {"cmd": string, "workdir": string}, "required": ["cmd"]})),
        tool("read_output", json!({"properties": {"id": string, "from_line": number}, "required": ["id"]})),
    ];
    Setup { tool_mode: ToolMode::Constrained, tools, ..setup(wire) }
}

fn choices(schema: &Value) -> Vec<String> {
    let keys = |choice: &Value| choice["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    schema["anyOf"].as_array().unwrap().iter().map(keys).collect()
}

#[test]
fn every_wire_sends_a_schema_and_a_bound_in_place_of_tools() {
    for (wire, schema, options, bound) in [
        (Wire::Ollama, "/format", "/options", "num_predict"),
        (Wire::Responses, "/text/format/schema", "", "max_output_tokens"),
    ] {
        let first = body(small(wire), vec![user("Use read_output")]);
        let options = first.pointer(options).unwrap();
        assert!(first["tools"].is_null() && options["temperature"] == 0 && options[bound] == 1024, "{first}");
        assert_eq!(choices(first.pointer(schema).unwrap()), ["tool cmd", "answer"]);
        let paged = body(small(wire), vec![Item::Result(result("c", "[INCOMPLETE: Next: read_output {}]"))]);
        assert_eq!(choices(paged.pointer(schema).unwrap()), ["tool cmd", "tool id from_line", "answer"]);
    }
}

#[test]
fn history_is_shown_as_the_model_should_write_it() {
    let items = vec![
        reply(Wire::Ollama, "own", vec![call("c", r#"{"cmd":"cat \"a\""}"#).into()]),
        Item::Result(result("c", "7")),
        reply(Wire::Ollama, "own", vec![text("It is 7.").into()]),
    ];
    let expected = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "content": r#"{"tool": "exec_command", "cmd": "cat \"a\""}"#},
        {"role": "user", "content": "Result:\n7"},
        {"role": "assistant", "content": r#"{"answer": "It is 7."}"#},
    ]);
    assert_eq!(body(small(Wire::Ollama), items)["messages"], expected);
}

#[test]
fn the_users_schema_binds_the_answer_and_its_references_still_resolve() {
    let theirs = json!({"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}});
    let schema = &body(Setup { output_schema: Some(theirs), ..small(Wire::Ollama) }, vec![])["format"];
    let follow = |from: &Value| schema.pointer(&from["$ref"].as_str().unwrap()[1..]).unwrap();
    assert_eq!(follow(&follow(&schema["anyOf"][1]["properties"]["answer"])["properties"]["n"])["type"], "integer");
}

#[test]
fn a_reply_becomes_a_call_or_text() {
    let (whole, cut) = (Stop::Finished, Stop::CutShort);
    for (written, stop, structured, expected) in [
        (r#"{"tool": "exec_command", "cmd": "ls"}"#, whole, false, vec![call("", r#"{"cmd":"ls"}"#)]),
        (r#" {"answer": "Two\nlines"} "#, whole, false, vec![text("Two\nlines")]),
        (r#"{"answer": {"n": 1}}"#, whole, true, vec![text(r#"{"n":1}"#)]),
        (r#"{"answer": "one"}"#, whole, true, vec![text("\"one\"")]),
        (r#"{"answer": "Half"#, cut, false, vec![text("Half")]),
        (r#"{"tool": "exec_command", "cmd": "rm -r build/ca"#, cut, false, vec![]),
        ("Plain words", whole, false, vec![text("Plain words")]),
        ("", whole, false, vec![]),
    ] {
        let setup = Setup { output_schema: structured.then(|| json!({})), ..small(Wire::Ollama) };
        let decoded = read(&setup, Decoded { parts: vec![text(written).into()], stop, usage: None });
        assert_eq!((contents(&decoded.parts), decoded.stop), (expected, stop), "{written}");
    }
}
