//! Reads of part of a file: their notes, their numbers, and when they leave the file unread.

use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{GPT, SMALL_LIMIT, assert_lines, document, lines_in, resume};

const NOTEBOOK: &str = include_str!("../../crates/tools/tests/files/notebooks/sales.ipynb");

fn world() -> World {
    let world = crate::world();
    world.write("docs/plan.md", document("plan", 731));
    world.write("a.md", document("a", 30));
    world
}

fn review(world: &World, script: impl Into<Script>) -> Invocation<'_> {
    world.uncut(&["exec", "Review `plan.md`."]).script(script)
}

fn read(mut arguments: Value) -> Reply {
    arguments["file_path"] = "docs/plan.md".into();
    call("read_file", arguments)
}

fn lines(range: &str) -> Reply {
    shell(&format!("sed -n '{range}p' docs/plan.md"))
}

fn cell(source: &str) -> Reply {
    freeform("exec", source)
}

/// Makes these replies, and then each call that it is told to.
fn heeding(replies: impl Into<Vec<Reply>>) -> Script {
    Script::then(replies, |request| request.next_call().unwrap_or_else(|| say("Informed answer.")))
}

fn notes(result: &str) -> String {
    result.lines().filter(|line| line.starts_with('[') && line.contains(".md: ")).collect()
}

#[test]
fn a_partial_read_says_which_lines_of_how_many() {
    let cases = [
        ("sed -n 1,220p docs/plan.md", "[docs/plan.md: lines 1-220 of 731]"),
        ("cd docs && sed -n 700,900p plan.md", "[plan.md: lines 700-731 of 731]"),
        ("tail a.md", "[a.md: lines 21-30 of 30]"),
        ("cat a.md | head -4", "[a.md: lines 1-4 of 30]"),
        ("nl -ba a.md | sed -n '2,3p;8,9p'", "[a.md: lines 2-3, 8-9 of 30]"),
        ("head -2 a.md; echo; tail -n 1 docs/plan.md", "[a.md: lines 1-2 of 30][docs/plan.md: lines 731-731 of 731]"),
        ("head -3 *.md docs/*.md", "[a.md: lines 1-3 of 30][docs/plan.md: lines 1-3 of 731]"),
        ("sed -n '/#5 /,/#7 /p' a.md", "[a.md: lines 5-7 of 30]"),
        ("tail -n 9 a.md | head -2", "[a.md: lines 22-23 of 30]"),
        ("head -c 50 a.md", "[a.md: bytes 0-50 of 1200, in a file of 30 lines]"),
        ("sed -n 40,50p a.md", "[a.md: the whole file has 30 lines]"),
        ("sed -n 1,220p a.md", ""),
        ("head -20 a.md; tail -n +21 a.md", ""),
        ("false && head a.md", ""),
        ("head a.md > /dev/null", ""),
        ("head absent.md", ""),
    ];
    let run = world().exec(cases.iter().map(|(command, _)| shell(command)).collect::<Vec<_>>()).ok();
    assert_eq!(run.requests.len(), cases.len() + 1, "the user named no file");
    for (result, (command, expected)) in run.last().results().into_iter().zip(cases) {
        assert_eq!(notes(result), expected, "{command}");
    }
}

#[test]
fn a_cell_gives_the_range_only_of_what_it_prints_whole() {
    let start = "const r = await tools.exec_command({cmd: 'sed -n 5,20p a.md'});";
    let script = [
        cell(&format!("{start} text(r.output)")),
        cell(&format!("{start} text(r)")),
        cell(&format!("{start} text(r.output.slice(0, 300))")),
        cell(&format!("{start} text(r.output.length)")),
        cell("text(await tools.read_file({path: 'a.md', to_line: 2}))"),
    ];
    let run = world().exec(script).set(GPT).ok();
    let (range, results) = ("[a.md: lines 5-20 of 30]", run.last().results());
    let told: Vec<_> = results.iter().map(|result| notes(result)).collect();
    assert_eq!(told, [range, range, "[a.md: the whole file has 30 lines]", "", "[a.md: lines 1-2 of 30]"]);
    assert_has(results[4], "\na#2 ");
}

#[test]
fn read_file_numbers_every_page_by_the_files_lines() {
    let script = Script::diligent([read(json!({"offset": 100, "limit": 500}))]);
    let run = world().exec(script).set(SMALL_LIMIT).ok();
    let pages = run.last().results().join("\n");
    assert_lines(&pages, "plan", 100..=599);
    assert_has(&pages, "lines 100-599 of 731");
    for line in pages.lines().filter(|line| line.contains("plan#")) {
        assert!(line.starts_with(&format!("{}\tplan#", lines_in(line, "plan")[0])), "{line}");
    }
}

#[test]
fn the_reminder_names_the_call_that_reads_just_the_rest() {
    let world = world();
    let run = review(&world, heeding([lines("1,220"), say("Hasty.")])).set("on_unread=fail").ok();
    assert_in_order(run.requests[2].newest(), &["docs/plan.md", "Next: read_output", "\"from_line\":221"]);
    assert_lines(&run.last().text(), "plan", 1..=731);
    assert_lacks(&run.stderr, "unread");
    run.assert_prompt_only_grew();
}

#[test]
fn every_policy_applies_to_a_named_file() {
    let world = world();
    for (policy, code, requests, seen) in
        [("remind", 0, 3, 10), ("fail", 3, 3, 10), ("allow", 0, 2, 10), ("deliver", 0, 3, 731)]
    {
        let run = review(&world, [shell("head docs/plan.md")]).set(&format!("on_unread={policy}")).exits(code);
        assert_eq!(run.requests.len(), requests, "{policy}");
        assert_lines(&run.last().text(), "plan", 1..=seen);
        assert_eq!(run.stderr.contains("unread: "), seen < 731, "{policy}");
    }
}

#[test]
fn what_is_unread_follows_the_file_through_changes() {
    let edit = |line: u32| {
        let old = format!("plan#{line} ");
        call("edit_file", json!({"path": "docs/plan.md", "old_string": old, "new_string": "one\ntwo\n"}))
    };
    let cases = [
        (vec![lines("1,400"), shell("nl -ba docs/plan.md | sed -n 300,600p"), read(json!({"offset": 601}))], None),
        (vec![lines("1,400"), edit(100), lines("403,$")], None),
        (vec![lines("1,400"), shell("sed -i 's/#100 /!/' docs/plan.md"), lines("401,$")], None),
        (vec![read(json!({})), edit(100), lines("95,105")], None),
        (vec![lines("1,400"), shell("rm docs/plan.md")], None),
        (vec![lines("1,400"), call("write_file", json!({"path": "docs/plan.md", "content": "New.\n"}))], None),
        (vec![lines("1,400"), edit(100)], Some(403)),
        (vec![lines("1,400"), shell("seq 9 >> docs/plan.md"), lines("401,731")], Some(732)),
        (vec![lines("1,400"), shell("sed -i 1,50d docs/plan.md"), lines("401,$")], Some(351)),
    ];
    for (number, (script, first_unread)) in cases.into_iter().enumerate() {
        let (world, steps) = (world(), script.len());
        let run = review(&world, script).ok();
        assert_eq!(run.requests.len(), steps + 1 + usize::from(first_unread.is_some()), "case {number}");
        if let Some(line) = first_unread {
            assert_has(run.last().newest(), &format!("\"from_line\":{line}"));
        }
    }
}

#[test]
fn equal_lines_elsewhere_in_the_file_do_not_count_as_read() {
    let world = world();
    world.write("docs/plan.md", "same\n".repeat(100));
    let run = review(&world, [lines("51,100")]).ok();
    assert_has(run.last().newest(), "\"from_line\":1,\"to_line\":50");
}

#[test]
fn a_long_range_and_its_file_are_reported_once() {
    let run = review(&world(), [lines("1,600")]).set(SMALL_LIMIT).ok();
    assert_eq!(run.last().newest().matches("Next: ").count(), 1);
    assert_eq!(run.stderr.matches("unread: ").count(), 1);
}

#[test]
fn a_name_means_the_working_folders_file_if_there_is_one() {
    let world = world();
    world.write("plan.md", "Short.\n");
    assert_eq!(review(&world, [lines("1,9")]).set("on_unread=fail").ok().requests.len(), 2);
}

#[test]
fn a_skills_file_is_required_reading() {
    let world = world();
    world.write(".agents/skills/a/SKILL.md", format!("---\ndescription: A.\n---\n{}", document("step", 50)));
    let run = world.exec([shell("head .agents/skills/a/SKILL.md")]).set("on_unread=fail").exits(3);
    assert_in_order(run.last().newest(), &["SKILL.md", "\"from_line\":11"]);
}

#[test]
fn ranges_add_up_across_a_compaction_and_a_resume() {
    let world = world();
    world.write("long.md", document("long", 1000));
    let script = [lines("1,300"), shell("cat long.md"), say("A summary."), lines("301,500")];
    let run = review(&world, script).set("on_unread=allow").set("model_auto_compact_token_limit=17000").ok();
    assert_in_order(&run.last().text(), &["Not yet received in full", "docs/plan.md", "\"from_line\":301"]);
    let run = resume(&world).script([lines("501,700")]).set("on_unread=fail").exits(3);
    assert_has(run.last().newest(), "\"from_line\":701");
    resume(&world).script([lines("701,731")]).set("on_unread=fail").ok();
}

#[test]
fn a_file_that_changed_is_read_anew_when_the_user_names_it_again() {
    let world = world();
    review(&world, [read(json!({}))]).ok();
    let again =
        || world.uncut(&["exec", "resume", "--last", "And plan.md now?"]).script([lines("1,9")]).set("on_unread=fail");
    again().ok();
    world.write("docs/plan.md", document("plan", 800));
    assert_has(again().exits(3).last().newest(), "\"from_line\":732");
}

#[test]
fn a_script_gets_a_notebooks_json_and_prints_its_cells() {
    let world = world();
    world.write("a.ipynb", NOTEBOOK);
    let source =
        "const s = await tools.read_file({path: 'a.ipynb'}); text('count ' + JSON.parse(s).cells.length); text(s);";
    let run = world.exec([cell(source)]).set(GPT).ok();
    assert_in_order(run.last().result(), &["count 4", "--- cell 1 ", "mean is 41.5"]);
    assert_lacks(run.last().result(), "AAAANSUhEUg");
}

#[test]
fn a_cell_is_edited_by_a_tool_that_no_request_lists_and_the_edit_can_be_undone() {
    let world = world();
    world.write("a.ipynb", NOTEBOOK);
    let edit =
        || call("NotebookEdit", json!({"notebook_path": "a.ipynb", "cell_id": "title", "new_source": "# Costs"}));
    world.exec([edit()]).set("sandbox_mode=read-only").ok();
    assert_eq!(world.read("a.ipynb"), NOTEBOOK);
    let run = world.exec([edit()]).ok();
    assert_lacks(&run.first().json.to_string(), "edit_notebook");
    assert_has(&world.read("a.ipynb"), "\"# Costs\"\n");
    world.uncut(&["undo"]).ok();
    assert_eq!(world.read("a.ipynb"), NOTEBOOK);
}
