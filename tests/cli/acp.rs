//! `uncut acp`, driven as an editor drives it.

mod editor;

use serde_json::{Value, json};
use uncut_testkit::{
    Reply, Signal, World, assert_extends, assert_has, assert_in_order, assert_lacks, call, http_error, say, shell,
    think, wait_until,
};

use self::editor::Editor;
use crate::team::{cast, spawn};
use crate::{GPT, document, world};

const GIF: &str = "R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs=";
const SAID: &str = "agent_message_chunk";

fn escalate(command: &str) -> Reply {
    call(
        "exec_command",
        json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "a reason"}),
    )
}

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

fn place(world: &World) -> Value {
    json!({"cwd": world.project, "mcpServers": []})
}

#[track_caller]
fn assert_error(response: &Value, part: &str) {
    assert_has(response["error"]["message"].as_str().unwrap_or_else(|| panic!("{response}")), part);
}

#[test]
fn a_turn_shows_its_words_calls_plan_and_usage() {
    let world = world();
    let notes = world.write("notes", "one\n```\n");
    let plan = call("update_plan", json!({"plan": [{"step": "Look", "status": "in_progress"}]}));
    let read = call("read_file", json!({"path": "notes"}));
    let script = [think("Hmm.").and(plan), read, shell("printf '\\033[31mred\\n'; exit 3"), say("All is wéll.")];
    let mut editor = Editor::connect(world.uncut(&["acp"]).set(GPT).script(script));
    editor.new_session(place(&world));
    editor.prompt("Look around.");

    assert_eq!(editor.text(SAID).matches("All is wéll.").count(), 1);
    assert_eq!(editor.text("agent_thought_chunk"), "Hmm.");
    assert_eq!(
        editor.updates("plan")[0]["entries"][0],
        json!({"content": "Look", "priority": "medium", "status": "in_progress"})
    );
    let [_, read, command] = &editor.calls()[..] else { panic!() };
    assert!(read["kind"] == "read" && read["status"] == "completed" && read["locations"] == json!([{"path": notes}]));
    assert!(read["content"][0]["content"]["text"].as_str().unwrap().starts_with("````\n"));
    assert!(command["kind"] == "execute" && command["status"] == "failed");
    assert_in_order(&command["content"].to_string(), &["```\\nred\\n```", "exit 3"]);
    let usage = editor.updates("usage_update").pop().unwrap();
    assert!(usage["used"].as_u64() < usage["size"].as_u64() && usage["cost"]["amount"].as_f64() > Some(0.0), "{usage}");
    editor.close().assert_prompt_only_grew();
}

#[test]
fn a_patch_comes_as_each_files_old_and_new_text() {
    let world = world();
    let [changed, gone, moved] = ["changed", "gone", "moved"].map(|name| world.write(name, "a\nb\n"));
    let patch = "*** Begin Patch\n*** Add File: added\n+new\n*** Update File: changed\n@@\n-b\n+c\n*** Delete File: gone\n\
                 *** Update File: moved\n*** Move to: there\n@@\n-a\n+z\n*** End Patch\n";
    let mut editor = Editor::open(&world, [call("apply_patch", json!({"input": patch}))]);
    editor.prompt("Edit.");
    let diffs = editor.calls()[0]["content"].as_array().unwrap().clone();
    let seen: Vec<_> = diffs.iter().map(|diff| json!([diff["path"], diff["oldText"], diff["newText"]])).collect();
    let expected = json!([
        [world.project.join("added"), null, "new\n"],
        [changed, "a\nb\n", "a\nc\n"],
        [gone, "a\nb\n", ""],
        [moved, "a\nb\n", ""],
        [world.project.join("there"), null, "z\nb\n"],
    ]);
    assert_eq!(json!(seen), expected);
}

#[test]
fn output_is_live_and_a_long_one_says_where_the_rest_is() {
    let world = world();
    let long = document("log", 1000);
    world.write("long", &long);
    let mut editor = Editor::open(&world, [shell("cat long; until [ -e go ]; do sleep 0.02; done")]);
    let prompt = editor.start_prompt("Run.");
    let live = editor.wait_for(|message| message.to_string().contains("log#1000"));
    assert_eq!(live["params"]["update"]["status"], "in_progress");
    world.write("go", "");
    editor.ends(prompt, "end_turn");
    let text = editor.calls()[0]["content"][0]["content"]["text"].as_str().unwrap().to_owned();
    assert_eq!(world.read(text.split_once("All of it is in ").unwrap().1.split_once(']').unwrap().0), long);
}

#[test]
fn only_a_choice_to_allow_lets_a_call_run() {
    let world = world();
    let script =
        [escalate("touch ../yes"), escalate("touch ../no"), escalate("touch ../odd"), write("../edit", "text")];
    let mut editor = Editor::open(&world, script);
    let prompt = editor.start_prompt("Go outside.");
    let question = editor.question("../yes");
    assert_in_order(&question["params"]["toolCall"]["content"].to_string(), &["outside the sandbox", "a reason"]);
    assert_eq!(question["params"]["toolCall"]["toolCallId"], editor.calls()[0]["toolCallId"]);
    editor.choose(&question, "once");
    editor.choose(&editor.question("../no"), "refuse");
    editor.write(json!({"id": editor.question("../odd")["id"], "error": {"code": -32601, "message": "no dialogs"}}));
    let question = editor.question("newText");
    assert!(!world.has("../edit"));
    editor.choose(&question, "once");
    editor.ends(prompt, "end_turn");
    assert_eq!(["../yes", "../no", "../odd", "../edit"].map(|path| world.has(path)), [true, false, false, true]);
    let statuses: Vec<_> = editor.calls().iter().map(|call| call["status"].clone()).collect();
    assert_eq!(statuses, ["completed", "failed", "failed", "completed"]);
    assert_has(editor.close().last().results()[2], "no dialogs");
}

#[test]
fn a_scripts_question_is_about_the_call_that_it_made() {
    let world = world();
    let source = r#"await tools.write_file({path: "../edit", content: "text"})"#;
    let invocation = world.uncut(&["acp"]).set("tool_mode=code").script([call("exec", json!({"code": source}))]);
    let mut editor = Editor::connect(invocation);
    editor.new_session(place(&world));
    let prompt = editor.start_prompt("Write.");
    let question = editor.question("newText");
    editor.choose(&question, "once");
    editor.ends(prompt, "end_turn");
    let [script, edit] = &editor.calls()[..] else { panic!() };
    assert_eq!(question["params"]["toolCall"]["toolCallId"], edit["toolCallId"]);
    assert!(script["status"] == "completed" && edit["status"] == "completed" && world.has("../edit"));
}

#[test]
fn cancel_ends_a_command_a_question_and_a_turn_that_has_just_begun() {
    let world = world();
    let mut editor = Editor::open(&world, [shell("touch begun; sleep 600"), escalate("touch ../never")]);
    let prompt = editor.start_prompt("Wait.");
    wait_until("the command runs", || world.has("begun"));
    let second = editor.start_prompt("Meanwhile.");
    assert_error(&editor.response(second), "A turn is under way");
    editor.cancel();
    editor.ends(prompt, "cancelled");
    assert_eq!(editor.calls()[0]["status"], "failed");

    let prompt = editor.start_prompt("Ask.");
    let question = editor.question("../never");
    editor.cancel();
    editor.ends(prompt, "cancelled");
    editor.choose(&question, "once");
    editor.prompt("Go on.");
    assert!(!world.has("../never"));

    world.provider.play([say("Never.").stalled()]);
    let prompt = editor.start_prompt("Or not.");
    editor.cancel();
    editor.ends(prompt, "cancelled");
}

#[test]
fn a_prompt_carries_links_resources_and_images_or_is_refused_whole() {
    let world = world();
    let mut editor = Editor::connect(world.uncut(&["acp"]).set(GPT));
    editor.new_session(place(&world));
    let mut prompt =
        |blocks: Value| editor.call("session/prompt", json!({"sessionId": editor.session, "prompt": blocks}));
    let image = |data: &str| json!({"type": "image", "mimeType": "image/gif", "data": data});
    assert_error(&prompt(json!([image("AAEC")])), "image 1: it is not a PNG");
    assert_error(&prompt(json!([image("?")])), "base64");
    assert_error(&prompt(json!([{"type": "audio", "mimeType": "audio/wav", "data": "AAEC"}])), "no audio");
    assert_error(&prompt(json!([])), "empty");
    prompt(json!([
        {"type": "text", "text": "Compare "},
        {"type": "resource_link", "name": "a.rs", "uri": "file:///a.rs"},
        {"type": "text", "text": " with "},
        {"type": "resource", "resource": {"uri": "file:///b.rs", "text": "未保存\r\n"}},
        image(GIF),
    ]));
    let run = editor.close();
    assert_in_order(&run.first().text(), &["Compare [a.rs](file:///a.rs) with <file:///b.rs>", "未保存\r\n"]);
    assert_eq!((run.requests.len(), run.first().images()), (1, 1));
}

#[test]
fn planning_is_a_mode_that_keeps_the_cache() {
    let world = world();
    let script = [say("Hello."), write("early", "x"), say("A plan."), write("late", "x")];
    let mut editor = Editor::connect(world.uncut(&["acp"]).script(script));
    let usual = editor.new_session(place(&world))["modes"]["currentModeId"].clone();
    editor.prompt("Hi.");
    assert_error(&editor.call("session/set_mode", json!({"sessionId": editor.session, "modeId": "odd"})), "plan");
    for mode in [json!("plan"), usual] {
        editor.call("session/set_mode", json!({"sessionId": editor.session, "modeId": mode}));
        editor.prompt("Write.");
        assert_eq!(editor.updates("current_mode_update").pop().unwrap()["currentModeId"], mode);
    }
    assert!(!world.has("early") && world.has("late"));
    editor.close().assert_prompt_only_grew();
}

#[test]
fn the_editors_mcp_server_is_used_and_asked_about() {
    let world = world();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp_server.sh");
    let env = json!([{"name": "LOG", "value": world.root.join("heard")}]);
    let server = json!({"name": "my box", "command": "sh", "args": [script], "env": env});
    let tool = || call("call_tool", json!({"name": "mcp__my_box__write", "arguments": {}}));
    let mut editor = Editor::connect(world.uncut(&["acp"]).script([tool(), tool()]));
    editor.new_session(json!({"cwd": world.project, "mcpServers": [server]}));
    let prompt = editor.start_prompt("Use it.");
    editor.choose(&editor.question("my box"), "always");
    editor.ends(prompt, "end_turn");
    assert_has(&editor.calls()[1].to_string(), "write ran");
    assert_has(&world.read("../heard"), "tools/call");
}

#[test]
fn sessions_run_at_once_each_with_its_own_folder_and_settings() {
    let world = world();
    assert!(world.command("git").args(["init", "--quiet", "../other"]).status().unwrap().success());
    world.write("../other/.uncut/config.toml", "model = 'theirs'");
    let script = [write("../outside", "x"), write("edited", "x"), shell("touch made")];
    let mut editor = Editor::connect(world.uncut(&["acp"]).script(script));
    world.configure(&format!("[projects.{:?}]\ntrust_level = 'trusted'", world.root.join("other")));
    editor.new_session(place(&world));
    let first = editor.start_prompt("First task.");
    let question = editor.question("outside");

    editor.new_session(json!({"cwd": world.root.join("other"), "mcpServers": []}));
    editor.prompt("Second task.");
    assert!(world.has("../other/edited") && world.has("../other/made") && editor.calls().len() == 2);
    editor.choose(&question, "once");
    editor.ends(first, "end_turn");
    let run = editor.close();
    assert_eq!([&run.requests[1].json["model"], &run.last().json["model"]], ["theirs", "scripted"]);
    assert_lacks(&run.last().text(), "Second task.");
}

#[test]
fn a_loaded_session_shows_its_past_and_goes_on() {
    let world = world();
    let mut editor = Editor::open(&world, [shell("echo $((6 * 7))"), say("It is 42.")]);
    editor.prompt("Multiply.");
    let session = editor.session.clone();
    let before = editor.close();

    let mut editor = Editor::connect(world.uncut(&["acp"]));
    let load = json!({"sessionId": session, "cwd": world.project, "mcpServers": []});
    editor.session = session;
    assert!(editor.call("session/load", load.clone())["result"]["modes"].is_object());
    assert_eq!([editor.text("user_message_chunk"), editor.text(SAID)], ["Multiply.", "It is 42."]);
    assert!(editor.calls()[0]["status"] == "completed" && editor.calls()[0]["content"].to_string().contains("42"));
    assert!(editor.call("session/load", load)["result"].is_object());
    editor.prompt("Go on.");

    assert!(editor.call("session/close", json!({"sessionId": editor.session}))["result"].is_object());
    let late = editor.start_prompt("Still there?");
    assert_error(&editor.response(late), "is not open");
    assert_extends(before.last(), editor.close().first());
}

#[test]
fn errors_name_their_cause_and_the_connection_goes_on() {
    let world = world();
    let mut editor = Editor::connect(world.uncut(&["acp"]).env("SCRIPTED_API_KEY", ""));
    assert_error(&editor.call("session/new", place(&world)), "SCRIPTED_API_KEY");
    editor.close();

    let mut editor = Editor::connect(world.uncut(&["acp"]).script([http_error(401, "invalid_api_key", "A stale key")]));
    editor.process.write_stdin("not JSON\n");
    editor.wait_for(|message| message["error"]["code"] == -32700);
    assert_eq!(editor.call("session/dance", json!({}))["error"]["code"], -32601);
    assert_eq!(editor.call("session/new", json!({}))["error"]["code"], -32602);
    assert_error(&editor.call("session/new", json!({"cwd": ".", "mcpServers": []})), "absolute");
    let load = json!({"sessionId": "nonesuch", "cwd": world.project, "mcpServers": []});
    assert_error(&editor.call("session/load", load), "there is no session \"nonesuch\"");
    world.configure("model = [");
    assert_error(&editor.call("session/new", place(&world)), "config.toml");
    world.configure("");
    editor.new_session(place(&world));
    let prompt = editor.start_prompt("Try.");
    assert_error(&editor.response(prompt), "A stale key");
    editor.prompt("Try again.");
}

#[test]
fn a_retry_says_that_the_streamed_part_is_void() {
    let world = world();
    let mut editor = Editor::open(&world, [say("Half of it").cut(), say("Whole.")]);
    editor.prompt("Speak.");
    assert_in_order(&editor.text(SAID), &["Half", "\n\n> uncut: ", "is void.\n\nWhole."]);
}

#[test]
fn closing_stdin_or_a_signal_stops_the_turn_and_keeps_it() {
    for signal in [None, Some(Signal::TERM)] {
        let world = world();
        let mut editor = Editor::open(&world, [shell("echo so far; touch begun; sleep 600")]);
        editor.start_prompt("Wait.");
        wait_until("the command runs", || world.has("begun"));
        match signal {
            Some(signal) => editor.process.signal(signal),
            None => editor.process.close_stdin(),
        }
        editor.process.exits(if signal.is_some() { 143 } else { 0 }).events();
        let result = crate::resume(&world).ok().first().result().to_lowercase();
        assert!(result.contains("so far") && result.contains("interrupt"), "{result}");
    }
}

#[test]
fn a_sub_agents_question_comes_as_a_call_of_its_own_with_the_diff() {
    let world = world();
    let script = cast([("/root", vec![spawn("a")]), ("/root/a", vec![write("../edit", "the text\n")])]);
    let mut editor = Editor::open(&world, script);
    let prompt = editor.start_prompt("Delegate.");
    let question = editor.question("+the text");
    editor.choose(&question, "once");
    editor.ends(prompt, "end_turn");
    let call =
        editor.calls().into_iter().find(|call| call["toolCallId"] == question["params"]["toolCall"]["toolCallId"]);
    assert_eq!(call.unwrap()["status"], "completed");
    assert!(world.has("../edit"));
}

#[test]
fn a_prompt_that_cannot_be_stored_gets_an_error() {
    let world = world();
    let mut editor = Editor::open(&world, []);
    std::fs::remove_dir_all(world.uncut_home.join("sessions")).unwrap();
    let prompt = editor.start_prompt("Hello.");
    assert_error(&editor.response(prompt), "sessions");
}

#[test]
fn an_editor_has_commands_options_questions_and_the_list_of_sessions() {
    let world = world();
    world.write(world.uncut_home.join("commands/explain.md"), "Explain <$ARGUMENTS>.\n");
    let ask =
        call("request_user_input", json!({"questions": [{"question": "Which?", "options": [{"label": "This"}]}]}));
    let mut editor = Editor::connect(world.uncut(&["acp"]).set(GPT).script([ask]));
    let session = editor.new_session(place(&world));
    assert_has(&session.to_string(), "\"category\":\"model\"");
    editor.call(
        "session/set_config_option",
        json!({"sessionId": session["sessionId"], "configId": "effort", "value": "high"}),
    );
    let prompt = editor.start_prompt("/explain the cache");
    let question = editor.question("Which?");
    editor.choose(&question, "answer:This");
    editor.ends(prompt, "end_turn");
    let requests = world.provider.requests();
    assert_has(&requests[0].text(), "Explain <the cache>.");
    assert_has(&requests[0].json.to_string(), "\"effort\":\"high\"");
    assert_has(requests[1].result(), "This");
    assert_in_order(&editor.updates("available_commands_update")[0].to_string(), &["compact", "explain"]);

    editor.prompt("/review no-such-branch");
    assert_has(&editor.text(SAID), "no-such-branch");
    assert_has(&editor.call("session/list", json!({"cwd": world.project})).to_string(), "Explain <the cache>.");
}

#[test]
fn a_missing_key_asks_the_editor_to_authenticate() {
    let world = world();
    let mut editor = Editor::connect(world.uncut(&["acp"]).set("model_provider=anthropic"));
    let refusal = editor.call("session/new", place(&world));
    assert_error(&refusal, "ANTHROPIC_API_KEY");
    assert_eq!(refusal["error"]["code"], -32000);
}
