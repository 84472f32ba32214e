//! Commands and scripts that outlast their call: waiting for them, and hearing of their end.

use serde_json::json;
use uncut_testkit::*;

use crate::team::spawn;
use crate::{GPT, resume, wait_until_logged, world};

/// Ends after another command has made `go`.
const FAILS_LATER: &str = "echo ear''ly; until [ -e go ]; do sleep 0.02; done; echo la''te; exit 37";
const LETS_IT_END: &str = "touch go; sleep 1";

fn start(command: &str) -> Reply {
    call("exec_command", json!({ "cmd": command, "yield_time_ms": 250 }))
}

fn poll(id: u64) -> Reply {
    call("write_stdin", json!({ "session_id": id, "yield_time_ms": 250 }))
}

fn cell(source: &str) -> Reply {
    freeform("exec", source)
}

#[test]
fn the_end_of_a_background_command_comes_once_with_its_unseen_output() {
    let world = world();
    let hook = "hooks.PostToolUse=[{hooks=[{type='command',command='grep -c \"exit_code.:37\" >> seen; true'}]}]";
    let run = world.exec([start(FAILS_LATER), shell(LETS_IT_END), poll(1)]).set(hook).ok();
    assert_in_order(run.requests[2].newest(), &["(session ID 1) has ended", "exited with code 37", "late\n"]);
    assert_has(run.last().result(), "exited with code 37 before this call");
    let text = resume(&world).ok().first().text();
    assert_eq!(["has ended in the", "early\n", "late\n"].map(|part| text.matches(part).count()), [1; 3], "{text}");
    assert_eq!(world.read("seen").matches('1').count(), 1);
    run.assert_prompt_only_grew();
}

#[test]
fn a_command_that_ends_during_the_answer_costs_no_request_and_is_not_lost() {
    let world = world();
    let go = world.project.join("go");
    let script = Script::then([start(FAILS_LATER)], move |_| {
        std::fs::write(&go, "").unwrap();
        std::thread::sleep(std::time::Duration::from_secs(1));
        say("Done.")
    });
    assert_eq!(world.exec(script).ok().requests.len(), 2);
    assert_in_order(&resume(&world).ok().first().text(), &["exited with code 37", "late\n", "Go on."]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_and_a_prompt_are_recognised_inside_the_sandbox() {
    let serve = r#"perl -MIO::Socket::INET -e 'IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1")->accept'"#;
    let patient = |cmd: &str| call("exec_command", json!({ "cmd": cmd, "tty": true, "yield_time_ms": 600_000 }));
    let run = world().exec([patient(serve), patient("read name")]).ok();
    assert_in_order(&run.last().results().concat(), &["It is listening on port ", "It is waiting for input."]);
}

#[test]
fn a_sub_agents_report_ends_a_poll() {
    let world = world();
    let mut root = vec![poll(1), spawn("a"), start("sleep 20")];
    let script = Script::from_fn(move |request| match request.text().contains("You are now the sub-agent") {
        true if request.text().contains("sleep 1.5") => say("THE REPORT"),
        true => shell("sleep 1.5"),
        false => root.pop().unwrap_or_else(|| say("Done.")),
    });
    let run = world.exec(script).ok();
    assert_has(run.last().result(), "Process running");
    assert_has(run.last().newest(), "THE REPORT");
}

#[test]
fn an_interrupt_and_the_time_limit_end_a_poll() {
    let world = world();
    let running = world.exec([start("sleep 600"), poll(1)]).spawn();
    wait_until_logged(&world, "call_started", 2);
    running.signal(Signal::INT);
    running.exits(130);
    crate::world().exec([start("sleep 600"), poll(1), poll(1)]).args(&["--max-time", "2s"]).exits(4);
}

#[test]
fn a_cell_says_which_commands_failed_and_keeps_those_that_it_still_uses() {
    let source = format!(
        "const r = await tools.exec_command({{cmd: {FAILS_LATER:?}, yield_time_ms: 250}}); yield_control();
        await tools.exec_command({{cmd: 'until [ -e more ]; do sleep 0.02; done'}});
        text((await tools.write_stdin({{session_id: r.session_id}})).output)"
    );
    let run = |cmd: &str| cell(&format!("await tools.exec_command({{cmd: '{cmd}'}})"));
    let run = world().exec([cell(&source), run(LETS_IT_END), run("touch more; sleep 1")]).set(GPT).ok();
    assert_in_order(run.last().newest(), &["cell ID 1 has ended", "exit 37` exited with code 37.", "Output:\nlate\n"]);
    assert_eq!(run.last().text().matches("late\n").count(), 1);
}

#[test]
fn an_answer_waits_for_a_cell_and_is_asked_for_again_only_if_that_printed_or_failed() {
    let late = "yield_control(); await tools.exec_command({cmd: 'sleep 1'});";
    let run = world().exec([cell(&format!("{late} text(6 * 7)")), say("Hasty.")]).set(GPT).ok();
    assert_in_order(&run.last().text(), &["Hasty.", "Script completed", "Output:\n42\n", "answer again"]);
    assert_eq!(run.stdout.trim(), "Done.");
    let piped = "yield_control(); await tools.exec_command({cmd: 'sleep 1; ls nowhere 2>&1 | tail -1', shell: 'bash'})";
    assert_in_order(
        &world().exec([cell(piped)]).set(GPT).ok().last().text(),
        &["has ended", "ls nowhere", "answer again"],
    );
    assert_eq!(world().exec([cell(late)]).set(GPT).ok().requests.len(), 2);
}
