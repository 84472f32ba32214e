//! Standard input, as the prompt and as an addition to it.

use uncut_testkit::{Hold, Script, assert_has, assert_in_order, assert_lacks, say};

use crate::{SMALL_LIMIT, assert_lines, document, world};

#[test]
fn with_no_prompt_or_a_dash_stdin_is_the_prompt() {
    let world = world();
    for arguments in [&["exec"][..], &["exec", "-"]] {
        assert_eq!(world.uncut(arguments).stdin("\u{feff}Fix\r\nça").ok().first().newest(), "Fix\r\nça");
    }
}

#[test]
fn an_empty_prompt_is_refused() {
    let world = world();
    for invocation in [world.uncut(&["exec"]), world.uncut(&["exec"]).stdin(" \n"), world.uncut(&["exec", ""])] {
        assert_has(&invocation.exits(2).stderr, "prompt is empty");
    }
}

#[test]
fn a_pipe_or_a_file_is_added_to_the_prompt() {
    let world = world();
    world.write("input", b"caf\xe9 data");
    for invocation in [world.exec([]).stdin(*b"caf\xe9 data"), world.exec([]).stdin_file("input")] {
        assert_in_order(&invocation.ok().first().text(), &["Do the task.", "<stdin>\ncaf\u{fffd} data\n</stdin>"]);
    }
}

#[test]
fn no_input_adds_nothing() {
    let world = world();
    for invocation in [world.exec([]), world.exec([]).stdin("")] {
        let run = invocation.ok();
        assert_eq!(run.first().newest(), "Do the task.");
        assert_lacks(&run.stderr, "stdin");
    }
}

#[test]
fn long_input_is_a_document_like_any_other() {
    let (world, input) = (world(), document("in", 600));
    let diligent = world.exec(Script::diligent([])).stdin(&*input).set(SMALL_LIMIT).ok();
    assert_has(diligent.first().newest(), "[INCOMPLETE");
    assert_lines(&diligent.last().text(), "in", 1..=600);
    let hasty = world.exec([]).stdin(input).set(SMALL_LIMIT).set("on_unread=fail").exits(3);
    assert_has(&hasty.stderr, "unread: the piped input");
}

#[test]
fn a_prompt_too_long_for_the_window_is_paged() {
    let world = world();
    let invocation = world.uncut(&["exec"]).script(Script::diligent([])).stdin(document("in", 1100));
    let run = invocation.set("model_context_window=20000").ok();
    assert_has(run.first().newest(), "[INCOMPLETE");
    assert_lines(&run.last().text(), "in", 1..=1100);
}

#[test]
fn a_silent_pipe_is_not_waited_for_and_late_input_is_appended() {
    let (world, hold) = (world(), Hold::default());
    let mut running = world.exec([say("Early.").held(&hold), say("With the input.")]).stdin_open().spawn();
    running.wait_for_requests(1);
    assert_has(&running.stderr(), "stdin is still open");
    running.write_stdin("late data");
    running.close_stdin();
    running.wait_for_stderr("More input arrived");
    hold.release();
    let run = running.exits(0);
    assert_has(run.last().newest(), "late data");
    assert_eq!(run.stdout, "With the input.\n");
    run.assert_prompt_only_grew();
}

#[test]
fn a_pipe_that_never_closes_does_not_hold_up_the_exit() {
    assert_has(&world().exec([]).stdin_open().ok().stderr, "still open at the end");
}

#[test]
fn input_that_has_begun_is_read_to_its_end_or_fails_the_run() {
    let world = world();
    let mut running = world.exec([]).stdin_open().set("max_time=1s").spawn();
    running.write_stdin("the first half");
    let run = running.exits(1);
    assert!(run.requests.is_empty() && run.stderr.contains("has not ended"));

    let hold = Hold::default();
    let mut running = world.exec([say("Early.").held(&hold)]).stdin_open().spawn();
    running.wait_for_requests(1);
    running.write_stdin("the first half");
    let is_stored = |file: &std::path::PathBuf| std::fs::read(file).is_ok_and(|bytes| bytes == b"the first half");
    uncut_testkit::wait_until("both runs have stored it", || {
        world.session_files().iter().filter(|it| is_stored(it)).count() == 2
    });
    hold.release();
    assert_has(&running.exits(1).stderr, "never got the input");
}

#[cfg(target_os = "linux")]
#[test]
fn a_slow_program_ahead_in_the_pipeline_is_waited_for() {
    let world = world();
    world.provider.play([]);
    let script = "(until grep -qs Waiting errors; do sleep 0.05; done; echo slow data) | \"$0\" exec Go. 2>errors";
    assert!(world.command("sh").args(["-c", script, env!("CARGO_BIN_EXE_uncut")]).output().unwrap().status.success());
    assert_has(world.provider.requests()[0].newest(), "slow data");
}
