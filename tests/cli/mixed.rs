//! Commands that print both a document and a log.

use uncut_testkit::{Script, World, assert_has, assert_lacks, shell};

use crate::{SMALL_LIMIT, assert_lines, document, lines_in, world};

const FAILURE: &str = "E       assert 2249 == 2149";

/// `sh tests` fails, with this many lines on each side of the failure.
fn world_with_tests(lines: usize) -> World {
    let world = world();
    world.write("plan.md", document("plan", 900));
    world.write("log", format!("{}{FAILURE}\n{}", document("test", lines), document("more", lines)));
    world.write("tests", "cat log; exit 37");
    world
}

#[test]
fn the_failure_is_in_the_first_result_and_the_document_is_paged_with_no_hole() {
    for (command, log_lines, code) in [
        ("cat plan.md; sh tests", 2, 37),
        ("nl -ba plan.md && sh tests", 1000, 37),
        ("sh tests; cat plan.md", 1000, 0),
        ("head -500 plan.md; sh tests; tail -400 plan.md", 2, 0),
        ("git add -N plan.md && git diff; sh tests", 1000, 37),
        ("cut -c 1-30 plan.md; sh tests", 2, 37),
        ("printf %s \"$(cat plan.md)\"; sh tests", 2, 37),
    ] {
        let run = world_with_tests(log_lines).exec(Script::diligent([shell(command)])).set(SMALL_LIMIT).ok();
        let first = run.requests[1].result();
        assert_has(first, &format!("exited with code {code}"));
        assert_has(first, FAILURE);
        assert!(first.starts_with("[INCOMPLETE") && first.len() <= 8400, "{command}: {first}");
        let mut lines = lines_in(&run.last().results().concat(), "plan");
        lines.sort_unstable();
        lines.dedup();
        assert!(lines.into_iter().eq(1..=900), "{command}");
        assert_lacks(&run.stderr, "unread");
    }
}

#[test]
fn only_the_document_counts_as_unread() {
    let world = world_with_tests(1000);
    let run = world.exec([shell("cat plan.md; sh tests")]).set(SMALL_LIMIT).ok();
    let left = 40 * (900 - lines_in(run.requests[1].result(), "plan").len());
    assert_has(run.last().newest(), &format!("plan.md: {left} of"));
    assert_has(run.last().newest(), r#""to_line":900"#);

    world.write("plan.md", document("plan", 20));
    let run = world.exec([shell("cat plan.md; sh tests")]).set(SMALL_LIMIT).set("on_unread=fail").ok();
    assert_lines(run.last().result(), "plan", 1..=20);
    assert_has(run.last().result(), FAILURE);
}
