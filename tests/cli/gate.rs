//! The limits: pages of documents, digests of logs, and `read_output`.

use serde_json::json;
use uncut_testkit::{Script, Usage, assert_has, assert_in_order, assert_lacks, call, shell};

use crate::{SMALL_LIMIT, assert_lines, document, lines_in, world};

const ALLOW: &str = "on_unread=allow";

#[test]
fn under_the_default_limit_a_document_arrives_whole() {
    let world = world();
    world.write("spec.md", document("spec", 4000));
    for read in [shell("cat spec.md"), call("read_file", json!({"path": "spec.md"}))] {
        let run = world.exec([read]).set("model_context_window=400000").ok();
        assert_lines(run.last().result(), "spec", 1..=4000);
        assert_lacks(run.last().result(), "INCOMPLETE");
        assert_lacks(&run.stderr, "unread");
    }
}

#[test]
fn logs_and_searches_get_less_unless_the_limit_is_set() {
    let world = world();
    world.write("src/spec.md", document("spec", 1500));
    world.write("build.sh", "cat src/spec.md");
    let script = [shell("sh build.sh"), shell("cd src && grep -rn spec . | sort -t: -k2n")];
    let run = world.exec(script.clone()).set("model_context_window=400000").set("on_unread=fail").ok();
    let results = run.last().results();
    assert!(results[0].starts_with("[DIGEST") && results[0].len() <= 40_000);
    assert!(results[1].len() <= 16_000);
    assert_in_order(
        results[1],
        &["1500 matches in 1 file", "./spec.md: 1500", "./spec.md:1:spec#1 ", "Next: read_output"],
    );

    let id = crate::session_id(&run);
    let replayed = world.uncut(&["replay", &id]).set("model_context_window=800000").ok();
    assert_has(&replayed.stdout, "With the default limits and a window of 800,000, 0 of 2 partial");

    let run = world.exec(script).set("model_context_window=400000").set("tool_output_token_limit=40000").ok();
    for result in run.last().results() {
        assert_lines(result, "spec", 1..=1500);
    }
}

#[test]
fn following_the_notices_yields_the_whole_document_once() {
    let world = world();
    world.write("spec.md", document("spec", 900));
    assert!(world.command("git").args(["add", "--intent-to-add", "spec.md"]).status().unwrap().success());
    let commands = ["cat spec.md", "nl -ba spec.md", "sed -n '1,$p' spec.md", "cd . && cat < spec.md", "git diff"];
    for read in commands.map(shell).into_iter().chain([call("read_file", json!({"path": "spec.md"}))]) {
        let run = world.exec(Script::diligent([read])).set(SMALL_LIMIT).ok();
        let (pages, page) = (run.last().results(), run.requests[1].result());
        assert!(page.starts_with("[INCOMPLETE"), "{page}");
        assert_in_order(page.lines().last().unwrap(), &["[INCOMPLETE: lines 1-", r#"Next: read_output {"id":"o1","#]);
        assert!(pages.iter().all(|page| page.len() <= 8200));
        assert_lines(&pages.concat(), "spec", 1..=900);
        assert_lacks(&run.stderr, "unread");
        run.assert_prompt_only_grew();
    }
}

#[test]
fn a_line_longer_than_a_page_is_paged_by_position() {
    let world = world();
    let line: String = (0..3000).map(|n| format!("{n}é🙂,")).collect();
    world.write("data.json", &line);
    let run = world.exec(Script::diligent([call("read_file", json!({"path": "data.json"}))])).set(SMALL_LIMIT).ok();
    assert_has(run.requests[1].result(), "from_byte");
    let pages = run.last().results().join("\n");
    assert!(pages.lines().filter(|line| !line.starts_with('[')).collect::<String>() == line);
}

#[test]
fn a_long_log_becomes_a_digest_with_its_failures() {
    let world = world();
    let log = document("head", 2000) + "error: the widget is missing\n" + &document("tail", 2000);
    world.write("log", &log);
    world.write("build.sh", "cat log; exit 1");
    let run = world.exec([shell("sh build.sh")]).set("tool_output_token_limit=4000").ok();
    let digest = run.last().result();
    assert!(digest.starts_with("[DIGEST") && digest.len() <= 4000, "{digest}");
    let parts = ["code 1", "head#1 ", "not shown", "head#2000 ", "2001: error: the widget", "not shown", "tail#2000 "];
    assert_in_order(digest, &parts);
    assert_has(digest.lines().last().unwrap(), "read_output");
    assert_eq!(run.requests.len(), 2, "a log need not be read to its end");
    assert_lacks(&run.stderr, "unread");
    assert!(world.session_files().iter().any(|file| world.read(file) == log));
}

#[test]
fn a_log_is_tidied_for_the_model_and_stored_as_it_was() {
    let world = world();
    let run = world.exec([shell(r"printf '\033[32mok\033[0m\n10%%\r100%%\n'")]).ok();
    assert_in_order(run.last().result(), &["\nok\n100%\n", "Raw bytes: read_output"]);
    assert!(world.session_files().iter().any(|file| world.read(file) == "\x1b[32mok\x1b[0m\n10%\r100%\n"));
}

#[test]
fn read_output_takes_ranges_and_patterns() {
    let world = world();
    world.write("log", document("log", 1000));
    world.write("build.sh", "cat log; rm log");
    let reads = [
        json!({"id": "o1", "from_line": 400, "to_line": 410}),
        json!({"id": "o1", "pattern": "#77[0-2] "}),
        json!({"id": "o1", "pattern": "5 ", "from_line": 500, "to_line": 520}),
        json!({"id": "o1", "from_line": 1001}),
        json!({"id": "o1", "pattern": "("}),
        json!({"id": "../o1"}),
    ];
    let script: Vec<_> =
        [shell("sh build.sh")].into_iter().chain(reads.map(|read| call("read_output", read))).collect();
    let run = world.exec(script).set(SMALL_LIMIT).ok();
    let results = run.last().results();
    assert_lines(results[1], "log", 400..=410);
    assert_lines(results[2], "log", 770..=772);
    assert_has(results[2], "771: log#771");
    assert_eq!(lines_in(results[3], "log"), [505, 515]);
    assert_has(results[4], "1000 lines");
    assert_has(results[5], "Correct the pattern");
    assert_has(results[6], "There is no output");
}

#[test]
fn a_search_with_many_matches_is_paged_too() {
    let world = world();
    world.write("log", document("log", 600));
    let search = call("read_output", json!({"id": "o1", "pattern": "log#"}));
    let script = Script::then([shell("grep . log"), search], |request| {
        request.next_call().unwrap_or_else(|| uncut_testkit::say("Done."))
    });
    let run = world.exec(script).set(SMALL_LIMIT).ok();
    assert_lines(&run.last().results()[1..].concat(), "log", 1..=600);
}

#[test]
fn max_output_tokens_shortens_only_a_log_and_raises_nothing() {
    let world = world();
    world.write("short.md", document("short", 150));
    world.write("long.md", document("long", 600));
    world.write("build.sh", "cat short.md");
    let with = |cmd: &str, tokens: u64| call("exec_command", json!({"cmd": cmd, "max_output_tokens": tokens}));
    let script = [with("cat short.md", 300), with("sh build.sh", 300), with("cat long.md", 100_000)];
    let run = world.exec(script).set(SMALL_LIMIT).set(ALLOW).ok();
    let results = run.last().results();
    assert_lines(results[0], "short", 1..=150);
    assert!(results[1].starts_with("[DIGEST") && results[1].len() <= 1200, "{}", results[1]);
    assert!(results[2].starts_with("[INCOMPLETE") && results[2].len() <= 8000);
}

#[test]
fn a_page_is_at_most_a_quarter_of_the_window_or_the_room_left() {
    let world = world();
    world.write("spec.md", document("spec", 3000));
    let page_lines = |used| {
        let read = shell("cat spec.md").usage(Usage { input: used, ..Usage::default() });
        let run = world.exec([read]).set("model_context_window=40000").set(ALLOW).ok();
        assert_has(run.last().result(), "Next: read_output");
        lines_in(run.last().result(), "spec").len()
    };
    assert!((950..=1000).contains(&page_lines(2000)));
    assert!((100..=600).contains(&page_lines(34_000)));
}

#[test]
fn results_of_one_reply_share_the_room() {
    let world = world();
    world.write("spec.md", document("spec", 990));
    let reads = (1..8).fold(shell("cat spec.md"), |reply, _| reply.and(shell("cat spec.md")));
    let run = world.exec([reads]).set("model_context_window=40000").set(ALLOW).ok();
    assert!(run.last().text().len() / 4 < 40_000);
    assert_has(run.last().result(), "Next: read_output");
}

#[test]
fn the_label_of_a_blob_is_never_written_over_it() {
    let world = world();
    let mut random = fastrand::Rng::with_seed(1);
    let blob: String = (0..8000).map(|_| random.alphanumeric()).collect();
    let page = format!("<h1>Old</h1>\n<img src=\"data:image/png;base64,{blob}\">\n");
    world.write("page.html", &page);
    let read = world.exec([shell("cat page.html")]).ok();
    let seen = read.last().result();
    assert_has(seen, "bytes of base64 not shown");

    let rewritten = seen[seen.find("<h1>").unwrap()..].replace("Old", "New");
    let write = call("write_file", serde_json::json!({"path": "page.html", "content": rewritten}));
    let run =
        world.exec([shell("cat page.html"), write, shell(&format!("cat >page.html <<'END'\n{rewritten}\nEND"))]).ok();
    for result in &run.last().results()[1..] {
        assert_has(result, "would destroy that part");
    }
    assert_eq!(world.read("page.html"), page);
}
