//! Code mode, with the real tools behind the script.

use serde_json::json;
use uncut_testkit::*;

use crate::{GPT, ONE_PIXEL_GIF, SMALL_LIMIT, assert_lines, document, lines_in, resume, session_id};

fn world() -> World {
    let world = crate::world();
    world.configure("model = 'gpt-6.2-sol'");
    world
}

fn cell(source: &str) -> Reply {
    freeform("exec", source)
}

fn wait(id: &str) -> Reply {
    call("wait", json!({ "cell_id": id, "yield_time_ms": 60_000 }))
}

const FOREVER: &str = "await new Promise(r => setTimeout(r, 1e6))";

#[test]
fn the_model_is_offered_four_tools_and_typed_signatures_in_a_small_request() {
    let run = crate::world().exec([]).set(GPT).ok();
    let Request { tools, json, raw, .. } = run.first();
    assert_eq!(tools, &["exec", "read_output", "search_history", "wait"]);
    assert_eq!(json["tools"][0]["type"], "custom");
    let description = json["tools"][0]["description"].as_str().unwrap();
    assert_in_order(description, &["tools.apply_patch(input: string)", "tools.exec_command(args: {cmd: string, "]);
    assert_lacks(description, "edit_file");
    assert!(raw.len() < 16_000, "{}", raw.len());
}

#[test]
fn a_cell_runs_on_every_wire() {
    let code = "text((await tools.exec_command({cmd: 'echo $((6 * 7))'})).output)";
    let ollama = OllamaWire { capabilities: &["completion", "tools"], ..OllamaWire::default() };
    for world in [crate::world(), crate::world_on(ChatWire::Plain), crate::world_on(ollama)] {
        let run = world.exec([call("exec", json!({ "code": code }))]).set("tool_mode=code").ok();
        assert_in_order(run.last().result(), &["Script completed\nWall time ", " seconds\nOutput:\n42\n"]);
        assert_has(&run.first().json["tools"].to_string(), "tools.edit_file(");
        run.assert_prompt_only_grew();
    }
}

#[test]
fn a_printed_document_is_paged_whatever_the_pragma_and_owed_until_read() {
    let world = world();
    world.write("plan.md", document("plan", 500));
    for print in ["r.output", "r", "JSON.stringify([r], null, 2)", "await tools.read_file({path: 'plan.md'})"] {
        let source = format!(
            "// @exec: {{\"max_output_tokens\": 50}}\n\
             const r = await tools.exec_command({{cmd: 'cat plan.md', max_output_tokens: 50}}); text({print})"
        );
        let diligent = world.exec(Script::diligent([cell(&source)])).set(SMALL_LIMIT).ok();
        assert_lines(&diligent.last().text(), "plan", 1..=500);
        assert_lacks(&diligent.stderr, "unread");
        let hasty = world.exec([cell(&source)]).set(SMALL_LIMIT).ok();
        assert_in_order(hasty.last().newest(), &["You answered without", "plan.md"]);
    }
}

#[test]
fn reading_the_rest_of_the_file_in_another_cell_settles_the_debt() {
    let world = world();
    world.write("plan.md", document("plan", 300));
    let read = |cmd: &str| cell(&format!("text(await tools.exec_command({{cmd: '{cmd}'}}))"));
    let run = world.exec([read("cat plan.md"), read("sed -n 170,300p plan.md")]).set(SMALL_LIMIT).ok();
    assert_eq!(run.requests.len(), 3, "{}", run.last().newest());
}

#[test]
fn a_printed_log_is_digested_even_as_json() {
    let world = world();
    world.write("notes.md", document("notes", 50));
    let source = "await tools.read_file({path: 'notes.md'});
        text(JSON.stringify(await tools.exec_command({cmd: 'seq 9000; echo error: NEEDLE; seq 9000'})))";
    let run = world.exec([cell(source)]).set(SMALL_LIMIT).ok();
    assert_in_order(run.last().result(), &["[DIGEST", "error: NEEDLE"]);
    assert_eq!(run.requests.len(), 2);
}

#[test]
fn stored_values_outlast_the_run_and_stay_documents() {
    let world = world();
    world.write("plan.md", document("plan", 100));
    let first = world.exec([cell("store('plan', await tools.read_file({path: 'plan.md'}))")]).ok();
    let id = session_id(&first);
    let fork =
        world.uncut(&["exec", "fork", &id, "Go on."]).script([cell("text(load('plan')); store('plan', 0)")]).ok();
    assert_lines(fork.last().result(), "plan", 1..=100);
    let load = cell("// @exec: {\"max_output_tokens\": 50}\ntext(load('plan'))");
    let resumed = world.uncut(&["exec", "resume", &id, "Go on."]).script([load]).ok();
    assert_lines(resumed.last().result(), "plan", 1..=100);
}

#[test]
fn images_stay_images() {
    let world = world();
    world.write("dot.gif", ONE_PIXEL_GIF);
    let source = "const r = await tools.view_image({path: 'dot.gif'}); image(r); text(r); image('data:;base64,AAAA')";
    let run = world.exec([cell(source)]).ok();
    assert_eq!(run.last().images(), 2);
    assert_in_order(run.last().result(), &["[attached as an image]", "The image cannot be shown: it is not a PNG"]);
}

#[test]
fn the_sandbox_holds_and_its_denial_is_seen_by_script_and_model() {
    let world = world();
    let source = "const r = await tools.exec_command({cmd: 'touch inside ../outside'}); text('sandbox_denial' in r)";
    let run = world.exec([cell(source)]).ok();
    assert_in_order(run.last().result(), &["The sandbox appears to have denied", "Output:\ntrue"]);
    assert!(world.has("inside") && !world.has("../outside"));
}

#[test]
fn the_approval_policy_applies_to_each_call() {
    let world = world();
    let source = "text(await Promise.allSettled([tools.write_file({path: 'made', content: ''})]));
        await tools.exec_command({cmd: 'touch made'})";
    let run = world.exec([cell(source)]).args(&["-a", "untrusted"]).ok();
    assert_in_order(
        run.last().result(),
        &["Script failed", "rejected", "`untrusted`", "exec_command failed", "line 2"],
    );
    assert!(!world.has("made"));
}

#[test]
fn commands_run_together_and_edits_of_one_file_all_land() {
    let world = world();
    world.write("list", (0..40).map(|n| format!("old {n};\n")).collect::<String>());
    let source = r"const meet = (a, b) => tools.exec_command({cmd: `touch ${a}; until [ -e ${b} ]; do sleep 0.01; done`});
        text((await Promise.all([meet('a', 'b'), meet('b', 'a')])).map(r => r.exit_code));
        await Promise.all(Array.from({length: 40}, (_, n) => n % 2
            ? tools.edit_file({path: 'list', old_string: `old ${n};`, new_string: `new ${n};`})
            : tools.apply_patch(`*** Begin Patch\n*** Update File: list\n@@\n-old ${n};\n+new ${n};\n*** End Patch`)))";
    assert_in_order(world.exec([cell(source)]).ok().last().result(), &["Script completed", "[0,0]"]);
    assert_eq!(world.read("list"), (0..40).map(|n| format!("new {n};\n")).collect::<String>());
    world.uncut(&["undo"]).ok();
    assert!(world.read("list").starts_with("old 0;") && !world.has("a"));
}

#[test]
fn a_cell_yields_runs_on_and_is_waited_for() {
    let world = world();
    world.write("plan.md", document("plan", 100));
    let source = "// @exec: {\"max_output_tokens\": 50}
        const plan = await tools.read_file({path: 'plan.md'}); text('FIRST'); yield_control(); text(plan);
        await tools.exec_command({cmd: 'until [ -e go ]; do sleep 0.01; done', yield_time_ms: 30000}); text('LAST')";
    let run =
        world.exec([cell(source), cell("await tools.exec_command({cmd: 'touch go'})"), wait("1"), wait("1")]).ok();
    let [first, _, _, third] = run.last().results()[..] else { panic!() };
    // The end comes with `wait`, or ahead of it.
    let second = run.last().items.iter().map(Item::text).find(|text| text.contains("LAST\n")).unwrap();
    assert_in_order(first, &["Script running with cell ID 1\n", "FIRST"]);
    assert_in_order(second, &["Script completed", "LAST"]);
    assert_lacks(second, "FIRST");
    assert_lines(&run.last().text(), "plan", 1..=100);
    assert_has(third, "No running script has the cell ID \"1\"");
}

#[test]
fn a_busy_cell_blocks_nothing_and_can_be_terminated() {
    let busy = cell("// @exec: {\"yield_time_ms\": 50}\nfor (;;);");
    let run = world().exec([busy, cell("text('other')"), call("wait", json!({"cell_id": 1, "terminate": true}))]).ok();
    assert_in_order(&run.last().results().join("\n"), &["cell ID 1", "other", "Script terminated"]);
}

#[test]
fn limits_give_errors_and_never_a_shortened_value() {
    let world = world();
    let big = cell("text((await tools.exec_command({cmd: 'head -c 34000000 /dev/zero'})).output.length)");
    assert_in_order(world.exec([big]).ok().last().result(), &["Script failed", "34000000 bytes", "stored as o2"]);

    let calls = [cell("await tools.exec_command({cmd: 'yes'})"), cell("for (;;) text('spam')")];
    let run = world.exec(calls).set("tool_output_quota_bytes=5000").ok();
    assert_in_order(run.last().results()[0], &["Script failed", "disk quota", "o2"]);
    assert_in_order(run.last().results()[1], &["Script stopped", "disk quota", "spam"]);

    let run = world.exec(vec![cell(&format!("yield_control(); {FOREVER}")); 9]).ok();
    assert_has(run.last().result(), "8 cells are still running");
    assert_has(world.exec([cell("await tools.exec('1')")]).ok().last().result(), "There is no tool \"exec\"");
}

#[test]
fn an_interrupt_stops_the_script_and_its_commands_and_keeps_the_output() {
    for rest in ["await slow", "await tools.read_file({path: 'none'}).catch(() => {}); for (;;);"] {
        let world = world();
        let source =
            format!("text('SO FAR'); const slow = tools.exec_command({{cmd: 'touch mark; sleep 60'}}); {rest}");
        let running = world.exec([cell(&source)]).spawn();
        wait_until("the command runs", || world.has("mark"));
        running.signal(Signal::INT);
        running.exits(130);
        let resumed = resume(&world).ok();
        assert_in_order(resumed.first().result(), &["Script terminated", "SO FAR", "exec_command", "o2"]);
        assert_lacks(&resumed.first().text(), "outcome unknown");
    }
}

#[test]
fn a_killed_cell_is_reported_with_its_calls_and_never_run_again() {
    let world = world();
    let source = "text('SO' + 'FAR'); await tools.exec_command({cmd: 'echo x >> mark; echo $((6 * 7))!; sleep 60'})";
    let running = world.exec([cell(source)]).spawn();
    wait_until("the output is stored", || world.session_files().iter().any(|path| path.ends_with("o2")));
    running.signal(Signal::KILL);
    running.exits(-9);
    let (resumed, again) = (resume(&world).ok(), resume(&world).ok());
    assert_in_order(&resumed.first().text(), &["outcome unknown", "SOFAR", "script's call", "42!", "Go on."]);
    assert_eq!(again.first().text().matches("42!").count(), 1);
    assert_eq!(world.read("mark"), "x\n");
}

#[test]
fn a_cell_ends_with_its_turn_and_the_next_run_says_so() {
    let world = world();
    world.exec([cell(&format!("yield_control(); {FOREVER}"))]).ok();
    assert_has(&resume(&world).ok().first().text(), "(cell ID 1) was running when");
}

#[test]
fn progress_shows_a_cell_briefly_and_json_only_its_calls() {
    let source =
        "// @exec: {}\nconst r = await tools.exec_command({cmd: 'echo line#1 x'});\ntext('LATER LINE');\nnull.x";
    let run = world().exec([cell(source)]).ok();
    assert_in_order(&run.stderr, &["exec const r = await", "(4 lines)", "$ echo", "exec failed: TypeError"]);
    assert_lacks(&run.stderr, "LATER LINE");
    let events = world().exec([cell(source)]).args(&["--json"]).ok().events();
    let items: Vec<_> = events.iter().filter(|event| event["type"] == "item.completed").map(|e| &e["item"]).collect();
    assert_eq!(Vec::from_iter(items.iter().map(|item| &item["type"])), ["command_execution", "agent_message"]);
    assert_eq!(lines_in(items[0]["aggregated_output"].as_str().unwrap(), "line"), [1]);
}
