//! What each kind of event looks like.

use serde_json::json;
use uncut_testkit::*;

use super::{CTRL_D, CTRL_O, ESC, STATUS, assert_screen, open, settle, start};
use crate::{GPT, SMALL_LIMIT, document, lines_in, world};

fn task(world: &World) -> Vec<Reply> {
    world.write("greet.sh", "name=world\necho \"Helo, $name\"\n");
    let steps = json!([
        {"step": "Find the typo", "status": "completed"},
        {"step": "Fix it", "status": "in_progress"},
        {"step": "Run it", "status": "pending"},
    ]);
    vec![
        think("**Looking**\nThe script should show it.").and(say("I will look first.")).and(shell("seq 9; exit 3")),
        call("read_file", json!({"path": "greet.sh"})),
        call("update_plan", json!({ "plan": steps })),
        call("edit_file", json!({"path": "greet.sh", "old_string": "Helo", "new_string": "Hello"})),
        shell("sh greet.sh"),
        say("## Fixed\n\nIt was a **typo** in `greet.sh`, and the script now greets the world.\n\n- one\n- two"),
    ]
}

#[test]
fn a_task_is_told_in_cells_at_any_width() {
    for columns in [80, 40] {
        let world = world();
        let terminal = start(world.uncut(&[]).script(task(&world)), columns, 24);
        terminal.submit("Fix the greeting.");
        settle(&terminal, "two");
        assert_screen(&format!("task-{columns}"), &terminal.history());
    }
}

#[test]
fn a_picked_session_is_shown_again_and_goes_on() {
    let world = world();
    world.exec(task(&world)).ok();
    let terminal = world.uncut(&["resume"]).script([say("Gladly.")]).terminal(80, 60);
    terminal.wait_for("Do the task.");
    terminal.press("\r");
    settle(&terminal, "two");
    terminal.submit("More.");
    settle(&terminal, "Gladly.");
    assert_screen("resumed", &terminal.history());

    let mut terminal = world.uncut(&["fork"]).terminal(80, 24);
    terminal.wait_for("Fork a session");
    terminal.press(ESC);
    terminal.exits(0);
}

#[test]
fn a_script_shows_its_source_and_its_calls() {
    let world = world();
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp_server.sh");
    world.configure(&format!("[mcp_servers.box]\ncommand = 'sh'\nargs = ['{server}']\nrequired = true"));
    let source = "await tools.exec_command({cmd: 'echo one'});\n\
                  await tools.apply_patch('*** Begin Patch\\n*** Add File: a\\n+b\\n*** End Patch');\n\
                  await tools.mcp__box__say_it({to: 'me'});";
    let script = [freeform("exec", source), freeform("exec", "throw 'broken'"), say("Finished.")];
    let script = script.map(|reply| reply.usage(Usage::default()));
    let terminal = start(world.uncut(&[]).set(GPT).script(script), 100, 40);
    terminal.submit("Go.");
    settle(&terminal, "Finished.");
    assert_screen("script", terminal.history().split_once("Finished.").unwrap().0.trim_end_matches(['•', ' ', '\n']));
}

#[test]
fn a_command_shows_its_last_lines_while_it_runs() {
    let world = world();
    let terminal = open(&world, [shell("seq 20; printf '1%%\\r99%%'; until [ -e go ]; do sleep 0.02; done")]);
    terminal.submit("Go.");
    assert_screen("running", &terminal.wait_for("│ 99%"));
    world.write("go", "");
    settle(&terminal, "Done.");
    assert_eq!(terminal.history().matches("│ 99%").count(), 1);
}

#[test]
fn a_partly_read_document_says_so_and_the_pager_marks_what_was_seen() {
    let world = world();
    world.write("big.txt", document("big", 1000));
    let terminal = start(world.uncut(&[]).set(SMALL_LIMIT).script([shell("cat big.txt")]), 80, 16);
    terminal.submit("Read it.");
    settle(&terminal, "Unread: big.txt");
    let before = terminal.history();
    assert_in_order(&before, &["… 996 earlier lines", "The model has read ", "% of big.txt: ", " of 10,000 tokens."]);

    terminal.press(CTRL_O);
    assert_in_order(&terminal.wait_for("┃ big#1 "), &["$ cat big.txt", "the model saw ", "% of 40,000 bytes"]);
    let seen = lines_in(&world.provider.requests().last().unwrap().text(), "big").into_iter().max().unwrap();
    terminal.press("uk");
    terminal.wait_for(&format!("┃ {:.<39}\n  big#{} ", format!("big#{seen} "), seen + 1));
    terminal.press("G");
    terminal.wait_for("  big#1000 ");
    terminal.press("g/big#777\r");
    terminal.wait_for("bytes · o1\n  big#777 ");
    terminal.press("q");
    terminal.wait_for(STATUS);
    assert_eq!(terminal.history(), before);
}

#[test]
fn the_pager_opens_an_output_of_many_gigabytes_in_one_line() {
    use std::os::unix::fs::FileExt;
    let world = world();
    let terminal = open(&world, [shell("echo first")]);
    terminal.submit("Go.");
    settle(&terminal, "Done.");
    let stored = world.session_files().into_iter().find(|path| path.ends_with("o1")).unwrap();
    std::fs::File::options().write(true).open(stored).unwrap().write_all_at(b"the far end", 8 << 30).unwrap();
    terminal.press(CTRL_O);
    terminal.wait_for("┃ first");
    terminal.press("G");
    terminal.wait_for("the far end");
}

#[test]
fn a_retry_counts_down_and_a_cut_reply_is_not_kept() {
    let world = world();
    let limited = http_error(429, "rate_limit_exceeded", "Slow down.").header("retry-after", "50");
    let terminal = open(&world, [say("Half a thought").cut(), limited]);
    terminal.submit("Go.");
    let screen = terminal.wait_for("Retry 2 of");
    assert_has(&screen, "Slow down.");
    terminal.wait_until("the countdown moves", |screen| screen.contains(" in 4"));
    terminal.press(ESC);
    settle(&terminal, "Interrupted.");
    assert_lacks(&terminal.history(), "Half a thought");
}

#[test]
fn the_status_line_and_a_cache_miss_tell_the_cost() {
    let world = world();
    let used = |input, cached| Usage { input, cached, output: 100, reasoning: 0 };
    let script = [say("One.").usage(used(50_000, 40_000)), say("Two.").usage(used(50_000, 0))];
    let terminal = start(world.uncut(&[]).set(GPT).script(script), 100, 30);
    terminal.submit("First.");
    settle(&terminal, "cache 80% · $0.");
    terminal.submit("Second.");
    settle(&terminal, "cache 40%");
    assert_in_order(&terminal.screen(), &["Two.", "Cache miss on 50", "extra cost $0.", "Likely cause"]);
}

#[test]
fn no_text_commands_the_terminal_and_no_color_means_none() {
    let world = world();
    let script = [shell(r"printf '\033]0;title\007\033[31mred\033[2J'"), say("\x1b]52;c;eA==\x07 \u{9b}2J **end**")];
    let mut terminal = start(world.uncut(&[]).env("NO_COLOR", "1").script(script), 80, 24);
    terminal.submit("Go.");
    settle(&terminal, "␛]52;c;eA==␇");
    terminal.press(CTRL_O);
    terminal.wait_for("┃ red");
    terminal.press(&format!("q{CTRL_D}"));
    terminal.exits(0);
    let written = String::from_utf8(terminal.bytes()).unwrap();
    let forbidden = regex::Regex::new("\x1b\\]|\x07|\u{9b}|\x1b\\[[23]J|\x1b\\[(3|4|9|10)[0-9][0-9;]*m").unwrap();
    let own_titles = regex::Regex::new("\x1b\\]2;(uncut · \\w+ · project)?\x07").unwrap();
    assert_eq!(forbidden.find(&own_titles.replace_all(&written, "")), None);
}

#[test]
fn an_unread_document_is_told_once_and_a_resume_miscounts_no_lines() {
    let world = world();
    world.write("big", "line\n".repeat(50_000));
    let mut terminal = open(&world, [shell("cat big"), say("One."), say("Two."), say("Three.")]);
    terminal.submit("Go.");
    settle(&terminal, "Unread: big");
    terminal.submit("More.");
    settle(&terminal, "Three.");
    assert_has(&terminal.history(), "… 49,996 earlier lines");
    assert_eq!(terminal.history().matches("Unread: big").count(), 1);
    terminal.submit("/quit");
    terminal.exits(0);
    assert_has(&start(world.uncut(&["resume", "--last"]), 80, 40).history(), "│ … earlier lines");
}
