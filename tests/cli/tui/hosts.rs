//! Questions about one host or one folder.

#![cfg(target_os = "linux")]

use serde_json::json;
use uncut_testkit::*;

use super::{open, settle, start};
use crate::hosts::get;
use crate::sandbox::ON;
use crate::world;

#[test]
fn a_host_is_allowed_once_then_for_the_session() {
    let (world, site) = (world(), Site::start(Vec::new()));
    let terminal = open(&world, ["/refused", "/once", "/session", "/unasked"].map(|path| get(&site, path)));
    terminal.submit("Go.");
    for (earlier, key) in ["n", "y", "s"].into_iter().enumerate() {
        wait_until("the command starts", || world.provider.requests().len() > earlier);
        terminal.wait_until("it asks", |_| terminal.history().matches("Connect to").count() > earlier);
        assert_has(&terminal.wait_for("› y  Yes"), &site.host());
        terminal.press(key);
    }
    settle(&terminal, "Done.");
    assert_eq!(site.paths(), ["/once", "/session", "/unasked"]);
    assert_lacks(&world.read("../home/.uncut/config.toml"), &site.host());
}

#[test]
fn a_host_that_is_always_allowed_is_saved() {
    let (world, site) = (world(), Site::start(Vec::new()));
    let terminal = open(&world, [get(&site, "/asked")]);
    terminal.submit("Go.");
    terminal.wait_for("› y  Yes");
    terminal.press("a");
    terminal.wait_for("› No, go back");
    terminal.press("\x1b[B\r");
    settle(&terminal, "Done.");
    world.exec([get(&site, "/later")]).ok();
    assert_eq!(site.paths(), ["/asked", "/later"]);
}

#[test]
fn one_more_folder_opens_nothing_else_and_undo_covers_it() {
    let world = world();
    world.write("../lib/a", "old");
    let widened = json!({ "cmd": "echo new >../lib/a; touch ../other", "extra_folder": "../lib" });
    let script = [call("exec_command", widened), shell("touch ../lib/later")];
    let mut terminal = start(world.uncut(&[]).set(ON).script(script), 80, 40);
    terminal.submit("Go.");
    terminal.wait_for("› y  Yes");
    terminal.press("y");
    settle(&terminal, "Done.");
    assert_eq!((&*world.read("../lib/a"), world.has("../other"), world.has("../lib/later")), ("new\n", false, false));
    terminal.press(super::CTRL_D);
    terminal.exits(0);
    world.uncut(&["undo"]).ok();
    assert_eq!(world.read("../lib/a"), "old");
}

#[test]
fn a_connection_that_no_call_waits_for_is_asked_about_at_the_prompt() {
    let (world, site) = (world(), Site::start(Vec::new()));
    let connect = format!(r"exec 3<>/dev/tcp/127.0.0.1/{}; printf 'GET /late\n\n' >&3; cat <&3", site.port);
    let script = format!("until test -e go; do sleep 0.05; done; {connect}");
    let terminal =
        open(&world, [call("exec_command", json!({ "cmd": script, "shell": "bash", "yield_time_ms": 250 }))]);
    terminal.submit("Go.");
    settle(&terminal, "Done.");
    world.write("go", "");
    terminal.wait_for("› y  Yes");
    terminal.press("y");
    wait_until("it connects", || !site.paths().is_empty());
}
