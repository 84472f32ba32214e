//! The AGENTS.md files of folders below the working one.

use serde_json::json;
use uncut_testkit::*;

use crate::{resume, world};

#[test]
fn they_come_once_with_the_first_read_or_edit_under_their_folder() {
    let world = world();
    for folder in ["api", "api/v2", "web", "docs", "node_modules/left-pad"] {
        world.write(format!("{folder}/AGENTS.md"), format!("RULE OF {folder}."));
        world.write(format!("{folder}/file"), "text\n");
    }
    let run = world
        .exec([
            shell("sed -n 1,20p api/v2/file"),
            call("read_file", json!({"path": "web/../api/file"})),
            shell("cat node_modules/left-pad/file"),
            call("write_file", json!({"path": "docs/new/page", "content": "a"})),
        ])
        .ok();
    assert_lacks(&run.first().text(), "RULE OF");
    assert_in_order(&run.requests[1].text(), &["RULE OF api.", "RULE OF api/v2."]);
    let text = run.last().text();
    assert!(text.contains("RULE OF docs.") && text.matches("RULE OF").count() == 3, "{text}");
    run.assert_prompt_only_grew();
}

#[test]
fn a_change_comes_at_the_next_turn_and_nothing_else_does() {
    let world = world();
    world.write("api/AGENTS.md", "\u{feff}Use tabs.\r\nBe brief.\r\n");
    world.write("api/file", "text\n");
    world.exec([shell("cat api/file")]).ok();
    assert_eq!(resume(&world).script([shell("cat api/file")]).ok().last().text().matches("Use tabs.").count(), 1);

    world.write("api/AGENTS.md", "Use tabs.");
    assert_in_order(&resume(&world).ok().first().text(), &["Be brief.", "They replace its earlier ones", "Use tabs."]);

    std::fs::remove_file(world.project.join("api/AGENTS.md")).unwrap();
    resume(&world).ok();
    assert_eq!(resume(&world).ok().first().text().matches("no longer apply").count(), 1);
}

#[test]
fn those_that_are_hidden_or_distrusted_stay_out() {
    let world = world();
    world.write("api/AGENTS.md", "RULE");
    world.write("api/file", "text\n");
    let distrust = format!("projects.{:?}.trust_level='untrusted'", world.project);
    for setting in ["deny_read=['api/AGENTS.md']", &distrust] {
        assert_lacks(&world.exec([shell("cat api/file")]).set(setting).ok().last().text(), "RULE");
    }
}
