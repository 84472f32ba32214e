//! A reader that stops reading holds up neither the work, nor a signal, nor the time limit.

use std::io::{PipeReader, Read};
use std::process::{Child, Stdio};

use rustix::process::{Pid, kill_process};
use uncut_testkit::*;

use crate::{resume, wait_until_logged, world};

/// Far more than a pipe holds.
const FLOOD: &str = "seq 100000";

/// Starts `uncut exec` with stdout, and perhaps stderr, on a pipe that nobody reads yet.
fn stalled(world: &World, flags: &[&str], with_stderr: bool) -> (Child, PipeReader) {
    let (reader, writer) = std::io::pipe().unwrap();
    let stderr = if with_stderr { writer.try_clone().unwrap().into() } else { Stdio::null() };
    let mut command = world.command(env!("CARGO_BIN_EXE_uncut"));
    command.arg("exec").args(flags).arg("Do the task.").stdin(Stdio::null()).stdout(writer).stderr(stderr);
    (command.spawn().unwrap(), reader)
}

fn exit_code(child: &mut Child) -> Option<i32> {
    let child = std::cell::RefCell::new(child);
    wait_until("uncut has ended", || child.borrow_mut().try_wait().unwrap().is_some());
    child.borrow_mut().wait().unwrap().code()
}

fn long_text() -> String {
    "a long answer\n".repeat(20_000)
}

#[test]
fn a_signal_ends_a_turn_whose_events_nobody_reads() {
    let world = world();
    world.provider.play([shell(FLOOD), shell("touch second; sleep 600")]);
    let (mut child, _reader) = stalled(&world, &["--json"], true);
    wait_until("the work has gone on", || world.has("second"));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(exit_code(&mut child), Some(143));
    assert_has(&resume(&world).ok().last().text(), "100000");
}

#[test]
fn a_signal_ends_a_turn_whose_progress_nobody_reads() {
    let world = world();
    world.provider.play([say(long_text()).and(shell("touch first; sleep 600"))]);
    let (mut child, _reader) = stalled(&world, &[], true);
    wait_until("the work has gone on", || world.has("first"));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(exit_code(&mut child), Some(130));
}

#[test]
fn an_answer_that_nobody_reads_is_no_success() {
    let world = world();
    world.provider.play([say(long_text())]);
    let (mut child, _reader) = stalled(&world, &["--session-id", "named"], false);
    wait_until_logged(&world, "turn_ended", 1);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(exit_code(&mut child), Some(143));

    let (mut repeated, _reader) = stalled(&world, &["--session-id", "named", "--max-time", "0.1s"], false);
    assert_eq!(exit_code(&mut repeated), Some(4));
}

#[test]
fn the_time_limit_ends_a_turn_whose_events_nobody_reads() {
    let world = world();
    world.provider.play([shell(FLOOD), shell("sleep 600")]);
    let (mut child, _reader) = stalled(&world, &["--json", "--max-time", "2s"], false);
    assert_eq!(exit_code(&mut child), Some(4));
}

#[test]
fn a_reader_that_comes_back_after_the_turn_gets_every_event() {
    let world = world();
    world.provider.play([shell(FLOOD), shell(FLOOD), say("Done.")]);
    let (mut child, mut reader) = stalled(&world, &["--json"], false);
    wait_until_logged(&world, "turn_ended", 1);
    let mut events = String::new();
    reader.read_to_string(&mut events).unwrap();
    assert_eq!(exit_code(&mut child), Some(0));
    assert_in_order(&events, &["thread.started", "\\n100000", "\\n100000", "Done.", "turn.completed"]);
}
