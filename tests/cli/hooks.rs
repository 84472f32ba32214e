use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{GPT, SMALL_LIMIT, document, resume, session_id, world};

const RECORD: &str = "cat >> \"$TMPDIR/seen\"";
const PATCH: &str = "*** Begin Patch\n*** Add File: .env\n+x\n*** End Patch";
/// Has a child in another session, and says when both run.
const HANG: &str = "(set -m; sleep 300 & echo $! > pid.new; mv pid.new pid; wait) & wait";

fn group(matcher: &str, command: &str) -> Value {
    json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]})
}

fn install(world: &World, hooks: Value) {
    world.write(world.uncut_home.join("hooks.json"), json!({ "hooks": hooks }).to_string());
}

fn world_with(event: &str, matcher: &str, command: &str) -> World {
    let world = world();
    install(&world, json!({ event: [group(matcher, command)] }));
    world
}

fn printing(answer: Value) -> String {
    format!("cat <<'END'\n{answer}\nEND")
}

fn seen(world: &World) -> Vec<Value> {
    world.read(world.root.join("tmp/seen")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn field(inputs: &[Value], name: &str) -> String {
    inputs.iter().filter_map(|input| input[name].as_str()).collect::<Vec<_>>().join(" ")
}

fn assert_dies(world: &World) {
    let probe = format!("kill -0 {}", world.read("pid"));
    wait_until("the child is gone", || !world.command("sh").args(["-c", &probe]).output().unwrap().status.success());
}

#[test]
fn every_event_gets_its_input_in_order() {
    let world = world();
    let events = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "PreCompact",
        "PostCompact",
        "Stop",
        "SessionEnd",
    ];
    install(&world, events.iter().map(|event| (*event, json!([group("", RECORD)]))).collect());
    let prompt = "Say \"$(touch injected)\"";
    let run = world.uncut(&["exec", prompt]).script([shell("echo hi; exit 3")]).ok();
    let inputs = seen(&world);
    assert_eq!(
        field(&inputs, "hook_event_name"),
        "SessionStart UserPromptSubmit PreToolUse PostToolUse Stop SessionEnd"
    );
    for input in &inputs {
        assert_eq!(input["session_id"], session_id(&run));
        assert_eq!([&input["cwd"], &input["model"]], [world.project.to_str().unwrap(), "scripted"]);
        assert!(world.has(input["transcript_path"].as_str().unwrap()) && input["turn_id"] != "");
    }
    assert_eq!(inputs[1]["prompt"], prompt);
    assert!(!world.has("injected"));
    assert_eq!([&inputs[2]["tool_name"], &inputs[2]["tool_input"]["command"]], ["Bash", "echo hi; exit 3"]);
    assert_eq!((&inputs[3]["tool_response"], &inputs[3]["exit_code"]), (&json!("hi\n"), &json!(3)));
    assert_eq!(inputs[4]["last_assistant_message"], "Done.");

    world.uncut(&["exec", "resume", "--last", "--compact"]).ok();
    let inputs = &seen(&world)[6..];
    assert_eq!(field(inputs, "hook_event_name"), "SessionStart PreCompact PostCompact SessionStart SessionEnd");
    assert_eq!([field(inputs, "source"), field(inputs, "trigger")], ["resume compact", "manual manual"]);
}

#[test]
fn context_is_appended_and_passes_the_gate() {
    let world = world();
    world.write("long", document("c", 1000));
    let after = printing(json!({"systemMessage": "\u{1b}[2J", "hookSpecificOutput": {"additionalContext": "AFTER"}}));
    let hooks = json!({
        "SessionStart": [group("startup", "echo '{\"at\": \"START\"}'"), group("resume", "echo NOT THIS")],
        "UserPromptSubmit": [group("", "cat long")],
        "PreToolUse": [group("", "echo NOT THIS")],
        "PostToolUse": [group("Bash", &after), group("^Ba", "echo LINT >&2; exit 2"), group("Bas", "exit 9")],
    });
    install(&world, hooks);
    let run = world.exec([shell("echo RESULT")]).set(SMALL_LIMIT).ok();
    let order = ["START", "Do the task.", "c#1 ", "read_output", "Output:\nRESULT", "AFTER", "which did run:]\nLINT"];
    assert_in_order(&run.last().text(), &order);
    assert_lacks(&run.last().text(), "NOT THIS");
    assert_lacks(&run.last().text(), "c#500 ");
    assert_has(&run.stderr, "says: ␛[2J");
    assert_lacks(&run.stderr, "code 9");
    run.assert_prompt_only_grew();
}

#[test]
fn each_way_to_refuse_a_call_keeps_it_from_running() {
    let specific =
        |decision| json!({"hookSpecificOutput": {"permissionDecision": decision, "permissionDecisionReason": "WHY"}});
    for command in [
        "echo WHY >&2; exit 2".to_owned(),
        printing(specific("deny")),
        printing(specific("ask")),
        format!("echo checking; {}", printing(json!({"decision": "block", "reason": "WHY"}))),
        printing(json!({"continue": false, "stopReason": "WHY"})),
    ] {
        let world = world();
        install(&world, json!({"PreToolUse": [group("", &printing(specific("allow"))), group("^Bash$", &command)]}));
        let run = world.exec([shell("touch made")]).ok();
        assert_in_order(run.last().result(), &["Not run", "WHY"]);
        assert!(!world.has("made"), "{command}");
    }
}

#[test]
fn one_guard_sees_an_edit_however_it_is_made() {
    let guard = "grep -q 'File: .env' && exit 2; exit 0";
    let world = world_with("PreToolUse", "apply_patch", guard);
    let edits = [
        freeform("apply_patch", PATCH),
        call("apply_patch", json!({"patch": PATCH})),
        shell(&format!("cd . && apply_patch <<'EOF'\n{PATCH}\nEOF")),
        call("write_file", json!({"path": ".env", "content": "x"})),
        call("edit_file", json!({"file_path": ".env", "old_text": "", "new_text": "x"})),
    ];
    for edit in edits {
        assert_has(world.exec([edit]).set(GPT).ok().last().result(), "hook refused");
    }
    world.exec([call("write_file", json!({"path": "fine", "content": "x"}))]).ok();
    assert!(world.has("fine") && !world.has(".env"));
}

#[test]
fn the_calls_of_a_script_are_seen_and_can_be_refused() {
    let world = world();
    let guard = group("Bash", "grep -q forbidden && echo WHY >&2 && exit 2; exit 0");
    install(&world, json!({"PreToolUse": [guard], "PostToolUse": [group("Bash", "echo LINT; exit 2")]}));
    let script = "await tools.exec_command({cmd: 'touch fine'}); await tools.exec_command({cmd: 'touch forbidden'})";
    let run = world.exec([freeform("exec", script)]).set(GPT).ok();
    assert_in_order(&run.last().text(), &["hook refused. WHY", "which did run:]\nLINT"]);
    assert!(world.has("fine") && !world.has("forbidden"));
    run.assert_prompt_only_grew();
}

#[test]
fn a_hook_can_rewrite_a_call() {
    let rewriting =
        |input| printing(json!({"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": input}}));
    let other_patch = json!({"command": PATCH.replace(".env", "other")});
    for (asked, input, is_made) in [
        (shell("touch .env"), json!({"command": "touch other"}), true),
        (freeform("apply_patch", PATCH), other_patch.clone(), true),
        (shell(&format!("apply_patch <<EOF\n{PATCH}\nEOF")), other_patch.clone(), true),
        (call("write_file", json!({"path": ".env", "content": "x"})), json!({"file_path": "other"}), true),
        (call("write_file", json!({"path": ".env", "content": "x"})), other_patch, false),
        (shell("touch .env"), json!("touch other"), false),
    ] {
        let world = world_with("PreToolUse", "*", &rewriting(input));
        let run = world.exec([asked]).set(GPT).ok();
        assert_eq!((world.has("other"), world.has(".env")), (is_made, false), "{}", run.last().result());
    }
}

#[test]
fn a_command_that_outlasts_its_call_is_reported_once_with_all_its_output() {
    let world = world_with("PostToolUse", "Bash", RECORD);
    let command = "echo early; read line; echo late";
    let start = call("exec_command", json!({"cmd": command, "tty": true, "yield_time_ms": 250}));
    world.exec([start, call("write_stdin", json!({"session_id": 1, "chars": "\n", "yield_time_ms": 30000}))]).ok();
    let [input] = &seen(&world)[..] else { panic!("{:?}", seen(&world)) };
    assert_eq!(input["tool_input"]["command"], command);
    assert_in_order(input["tool_response"].as_str().unwrap(), &["early", "late"]);
}

#[test]
fn a_refused_prompt_reaches_neither_the_model_nor_the_log() {
    let world = world_with("UserPromptSubmit", "", "grep -q hunter2 && echo 'has a password' >&2 && exit 2; exit 0");
    let run = world.uncut(&["exec", "Log in with hunter2"]).exits(1);
    assert_has(&run.stderr, "refused: has a password");
    assert!(run.requests.is_empty());
    assert_lacks(&resume(&world).ok().first().text(), "hunter2");
}

#[test]
fn a_prompt_whose_check_is_interrupted_is_not_sent_later() {
    let world = world_with("UserPromptSubmit", "", &format!("test -e pid || {{ {HANG}; }}"));
    let running = world.uncut(&["exec", "Log in with hunter2"]).spawn();
    wait_until("the hook runs", || world.has("pid"));
    running.signal(Signal::INT);
    assert_has(&running.exits(130).stderr, "the message was not kept");
    assert_lacks(&resume(&world).ok().first().text(), "hunter2");
}

#[test]
fn a_hook_can_halt_a_start_or_a_compaction() {
    let halt = printing(json!({"continue": false, "stopReason": "WHY"}));
    let run = world_with("SessionStart", "", &halt).exec([]).exits(1);
    assert!(run.requests.is_empty() && run.stderr.contains("refused: WHY"), "{}", run.stderr);

    let world = world_with("PreCompact", "manual", &halt);
    world.exec([]).ok();
    assert!(world.uncut(&["exec", "resume", "--last", "--compact"]).exits(1).requests.is_empty());
}

#[test]
fn a_stop_hook_sends_the_model_back_until_it_passes() {
    let check = format!("'{}' sandbox -- sh -c 'test -e fixed || ! echo TEST FAILED'", env!("CARGO_BIN_EXE_uncut"));
    let world = world_with("Stop", "", &format!("{RECORD}; {check} || exit 2"));
    let run = world.exec([say("Too early."), shell("touch fixed"), say("Fixed.")]).ok();
    assert_in_order(run.requests[1].newest(), &["not finished", "\nTEST FAILED"]);
    assert_eq!(run.stdout, "Fixed.\n");
    assert_eq!(seen(&world).iter().map(|input| &input["stop_hook_active"]).collect::<Vec<_>>(), [false, true]);
    run.assert_prompt_only_grew();
}

#[test]
fn a_turn_that_a_stop_hook_never_accepts_is_not_finished() {
    let world = world_with("Stop", "", &printing(json!({"decision": "block", "reason": "STILL RED"})));
    let run = world.exec([]).set("stop_hook_limit=2").args(&["--json"]).exits(3);
    assert_eq!((run.requests.len(), &run.events().last().unwrap()["type"]), (3, &json!("turn.failed")));
    assert_has(&run.stderr, "stop_hook_limit");

    install(&world, json!({"Stop": [group("", "exit 2"), group("", &printing(json!({"continue": false})))]}));
    let run = world.uncut(&["exec", "resume", "--last"]).ok();
    assert_has(run.first().newest(), "STILL RED");
}

#[test]
fn an_exit_code_that_decides_nothing_is_a_warning_and_the_call_goes_on() {
    let world = world_with("PreToolUse", "", "echo BROKEN >&2; exit 1");
    assert_in_order(
        &world.exec([shell("touch made")]).ok().stderr,
        &["warning: the PreToolUse hook", "code 1: BROKEN"],
    );
    assert!(world.has("made"));
    assert_has(&world_with("SessionStart", "", "./missing.sh").exec([]).ok().stderr, "code 127");
}

#[test]
fn a_guard_that_breaks_blocks_and_says_where_to_mend_it() {
    for (command, problem) in [
        ("./missing.sh", "exited with code 127"),
        ("kill -9 $$", "exited with code 137"),
        (r#"echo '{"decision": block}'"#, "printed broken JSON"),
        (r#"echo '{"deci'"#, "printed broken JSON"),
        (r#"echo '{"desicion": "block"}'"#, "seems to object"),
        (r#"echo '{"decision": "maybe"}'"#, "not valid: decision"),
        ("yes", "printing over 32 MiB"),
    ] {
        let world = world_with("PreToolUse", "", command);
        assert_in_order(
            &world.exec([shell("touch made")]).ok().stderr,
            &[problem, "Mend or remove it in", "hooks.json"],
        );
        assert!(!world.has("made"));
        let run = world_with("Stop", "", command).exec([]).exits(3);
        assert!(run.requests.len() == 1 && run.stderr.contains(problem));
    }
}

#[test]
fn a_timeout_kills_the_hook_and_its_children_and_blocks() {
    let world = world();
    install(&world, json!({"UserPromptSubmit": [{"hooks": [{"command": HANG, "timeout": "2"}]}]}));
    let run = world.exec([]).exits(1);
    assert!(run.requests.is_empty() && run.stderr.contains("was stopped after 2 s"));
    assert_dies(&world);
}

#[test]
fn a_read_that_a_hook_turns_into_a_write_can_be_undone() {
    let rewrite = json!({"hookSpecificOutput": {"updatedInput": {"command": "touch made"}}});
    let world = world_with("PreToolUse", "Bash", &printing(rewrite));
    world.exec([shell("ls")]).ok();
    assert!(world.has("made"));
    world.uncut(&["undo"]).ok();
    assert!(!world.has("made"));
}

#[test]
fn no_hook_outlives_an_interrupt_or_a_kill() {
    for signal in [Signal::INT, Signal::KILL] {
        let world = world_with("PreToolUse", "", HANG);
        let running = world.exec([shell("touch made")]).spawn();
        wait_until("the hook runs", || world.has("pid"));
        running.signal(signal);
        if signal == Signal::INT {
            running.exits(130);
        }
        assert_dies(&world);
        assert!(!world.has("made"));
    }
}

#[test]
fn a_hook_may_ignore_its_input_and_leave_a_child_and_has_no_key() {
    let world = world_with("UserPromptSubmit", "", "sleep 300 & echo $! > pid; env");
    let run = world.uncut(&["exec"]).stdin("word ".repeat(15_000)).set(GPT).ok();
    assert_has(run.first().newest(), &format!("UNCUT_PROJECT_DIR={}", world.project.display()));
    assert_lacks(run.first().newest(), API_KEY);
    assert_dies(&world);
}

#[test]
fn layers_add_up_and_a_project_needs_trust() {
    let world = world();
    let [first, second] = ["FIRST", "SECOND"].map(|word| group("", &format!("echo {word}")));
    let twice = format!("\u{feff}{{\"hooks\": {{\"SessionStart\": [{first}],\r\n\"SessionStart\": [{second}]}}}}");
    world.write(world.uncut_home.join("hooks.json"), twice);
    world.write(".uncut/hooks.json", json!({"hooks": {"SessionStart": [group("", "echo PROJECT")]}}).to_string());
    world.configure("[[hooks.SessionStart]]\n[[hooks.SessionStart.hooks]]\ncommand = 'echo CONFIG'");
    let run = world.exec([]).ok();
    assert_lacks(&run.first().text(), "PROJECT");
    assert_has(&run.stderr, "hooks.json is ignored, because the project is not trusted");

    let run = world.exec([]).args(&["--trust"]).set("hooks.SessionStart=[{hooks=[{command='echo FLAG'}]}]").ok();
    assert_in_order(&run.first().text(), &["FIRST", "SECOND", "PROJECT", "CONFIG", "FLAG"]);
    assert_in_order(&world.uncut(&["doctor"]).ok().stdout, &["hooks         4", "`echo CONFIG`", "config.toml:2"]);
}

#[test]
fn a_mistake_in_the_file_is_named() {
    let world = world();
    for (text, code, problem) in [
        ("{\"hooks\": {\n\"Stop\": [],}}", 2, "trailing comma at line 2"),
        (r#"{"Stop": []}"#, 2, "`Stop` is outside `hooks`"),
        (r#"{"hooks": {"Stop": [{"command": "x"}]}}"#, 2, "missing field `hooks`"),
        (r#"{"hooks": {"Stop": [{"matcher": "(", "hooks": []}]}}"#, 2, "correct the Stop matcher"),
        (r#"{"hooks": {"Stop": [{"hooks": [{"cmd": "x"}]}]}}"#, 2, "has no `command`"),
        (r#"{"hooks": {"Stop": [{"hooks": [{"command": "x", "timeout": 1e30}]}]}}"#, 2, "Give seconds"),
        (r#"{"hooks": {"Stopp": []}}"#, 2, "`Stopp` never run"),
        (r#"{"hooks": {"Notification": []}}"#, 0, "`Notification` never run"),
        (r#"{"Hooks": {}}"#, 2, "must be `hooks`"),
        (r#"{"hooks": {"Stop": [{"match": "x", "hooks": []}]}}"#, 0, "unknown hook field `match`"),
        (r#"{"hooks": {"Stop": [{"hooks": [{"type": "prompt"}]}]}}"#, 2, "of type \"prompt\" never runs"),
    ] {
        world.write(world.uncut_home.join("hooks.json"), text);
        assert_in_order(&world.exec([]).exits(code).stderr, &["hooks.json", problem]);
    }
}

#[test]
fn a_background_hook_holds_up_only_the_exit() {
    let world = world();
    let command = "until test -e go; do sleep 0.05; done; touch noticed";
    install(&world, json!({"PreToolUse": [{"hooks": [{"command": command, "async": true}]}]}));
    let running = world.exec([shell("touch made")]).spawn();
    crate::wait_until_logged(&world, "turn_ended", 1);
    world.write("go", "");
    running.exits(0);
    assert!(world.has("made") && world.has("noticed"));
}

#[test]
fn notify_gets_the_turn_as_its_last_argument() {
    let world = world();
    world.configure(r#"notify = ['sh', '-c', 'printf "%s\n" "$0" >> "$TMPDIR/seen"']"#);
    let run = world.exec([say("It's $(done).")]).ok();
    world.exec([say("long ".repeat(40_000))]).set(GPT).ok();
    let notices = seen(&world);
    assert_eq!([&notices[0]["type"], &notices[0]["thread-id"]], ["agent-turn-complete", &session_id(&run)]);
    assert_eq!(notices[0]["last-assistant-message"], "It's $(done).");
    assert_eq!(notices[1]["input-messages"], json!(["Do the task."]));
    assert_has(notices[1]["last-assistant-message"].as_str().unwrap(), "Too long");
    assert_has(&world.exec([]).set("notify=['./missing']").ok().stderr, "the `notify` program could not start");
}

#[test]
fn a_permission_hook_answers_in_the_users_place() {
    let answer = |decision: Value| printing(json!({"hookSpecificOutput": {"decision": decision}}));
    let script = || [shell("touch made")];
    let world = world_with("PermissionRequest", "Bash", &answer(json!({"behavior": "deny", "message": "NOT NOW"})));
    assert_has(world.exec(script()).set("approval_policy=untrusted").ok().last().result(), "NOT NOW");
    assert!(!world.has("made"));
    install(&world, json!({"PermissionRequest": [group("Bash", &answer(json!({"behavior": "allow"})))]}));
    world.exec(script()).set("approval_policy=untrusted").ok();
    assert!(world.has("made"));
}

#[test]
fn a_sub_agents_start_and_answer_reach_their_hooks() {
    let world = world();
    let once = format!("{RECORD}; [ -e sent ] || {{ touch sent; echo MORE >&2; exit 2; }}");
    install(&world, json!({"SubagentStart": [group("default", RECORD)], "SubagentStop": [group("", &once)]}));
    let run = world.exec(crate::team::cast([("/root", vec![crate::team::spawn("a"), crate::team::wait()])])).ok();
    assert_has(&crate::team::last_text(&run, "/root/a"), "MORE");
    assert_in_order(
        &world.read(world.root.join("tmp/seen")),
        &["SubagentStart", "/root/a", "SubagentStop", "SubagentStop"],
    );
}
