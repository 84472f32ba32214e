//! `examples/embed.rs`, which `cargo test` builds beside the binary.

use std::path::Path;

use uncut_testkit::*;

use crate::world;

#[test]
fn the_example_runs_the_users_agent_confined_and_undoable() {
    let example = Path::new(env!("CARGO_BIN_EXE_uncut")).with_file_name("examples").join("embed");
    assert!(example.exists(), "{} is missing. Run `cargo build --examples` first", example.display());
    let world = world();
    world.write("AGENTS.md", "Write in lower case.");
    world.write("notes", "old\n");
    let outside = world.home.join("outside");
    world.provider.play([shell(&format!("echo new >notes; touch {}", outside.display())), say("done.")]);

    let output = world.command(&example).arg("Change the notes.").output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"done.\n"[..]), "{output:?}");
    assert_in_order(&world.provider.requests()[0].text(), &["Write in lower case.", "Change the notes."]);
    assert!(world.read("notes") == "new\n" && !outside.exists());
    world.uncut(&["undo"]).ok();
    assert_eq!(world.read("notes"), "old\n");
}
