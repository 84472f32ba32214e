use serde_json::json;
use uncut_testkit::*;

use crate::{GPT, document, lines_in, resume, world};

const LOW_LIMIT: &str = "model_auto_compact_token_limit=12000";
const OWN_PROMPT: &str = "compact_prompt=SUMMARISE NOW";

fn overflow() -> Reply {
    http_error(400, "context_length_exceeded", "Too long.")
}

/// Two steps of 6,000 tokens, which pass [`LOW_LIMIT`].
fn filling(world: &World) -> Vec<Reply> {
    world.write("a.md", document("a", 600));
    world.write("b.md", document("b", 600));
    vec![think("why").and(shell("cat a.md")), think("why").and(shell("cat b.md"))]
}

fn then(mut replies: Vec<Reply>, more: impl IntoIterator<Item = Reply>) -> Vec<Reply> {
    replies.extend(more);
    replies
}

#[test]
fn uncut_carries_the_state_over_whatever_the_summary_says() {
    let world = world();
    world.write("AGENTS.md", "THE RULE");
    let start = vec![
        call("update_plan", json!({"plan": [{"step": "THE STEP", "status": "in_progress"}]})),
        call("write_file", json!({"path": "made.txt", "content": "x"})),
        call("exec_command", json!({"cmd": "sleep 61", "yield_time_ms": 250})),
    ];
    let rest = [
        say("THE SUMMARY"),
        call("search_history", json!({"pattern": "a#77 "})),
        call("read_output", json!({"id": "o4", "from_line": 600})),
    ];
    let run = world.exec(then(then(start, filling(&world)), rest)).set(LOW_LIMIT).set(OWN_PROMPT).set(GPT).ok();

    let [.., before, summary, after, searched, reread] = &run.requests[..] else { panic!() };
    assert_extends(before, summary);
    assert_eq!(summary.newest(), "SUMMARISE NOW");
    assert_in_order(
        &after.text(),
        &["THE RULE", "Do the task.", "THE SUMMARY", "THE STEP", "made.txt", "sleep 61", "o4: cat a.md"],
    );
    assert!(lines_in(&after.text(), "a").is_empty() && lines_in(after.result(), "b").len() == 600);
    assert_lacks(&after.json.to_string(), "sealed:");
    assert_in_order(searched.result(), &["output o4, cat a.md", "77: a#77"]);
    assert_has(reread.result(), "a#600");
    assert_eq!(run.stdout, "Done.\n");
    assert_extends(run.last(), resume(&world).set(LOW_LIMIT).ok().first());
}

#[test]
fn the_providers_own_compaction_is_used_and_can_be_left_behind() {
    for (kind, mark) in [("v2", "compaction_trigger"), ("v1", "/responses/compact")] {
        let world = world();
        let remote = format!("model_providers.scripted.capabilities.remote_compaction={kind}");
        let run = world.exec(then(filling(&world), [compaction()])).set(LOW_LIMIT).set(&remote).ok();
        assert_has(&format!("{} {}", run.requests[2].path, run.requests[2].json), mark);
        assert_in_order(&run.last().json.to_string(), &["Do the task.", "sealed:history", "b#600"]);
        assert_extends(run.last(), resume(&world).set(LOW_LIMIT).set(&remote).ok().first());

        let moved = resume(&world).args(&["-m", "another"]).ok();
        assert_lacks(&moved.first().json.to_string(), "sealed:history");
        assert_has(&moved.first().text(), "cat a.md");
    }
}

#[test]
fn a_summary_that_fails_gives_way_to_a_shorter_request_and_then_to_a_digest() {
    let world = world();
    let script = then([filling(&world), filling(&world)].concat(), [overflow(), overflow(), shell("touch never")]);
    let run = world.exec(script).set(OWN_PROMPT).ok();
    let [.., full, half, after] = &run.requests[..] else { panic!() };
    assert!(half.raw.len() < full.raw.len() && half.newest() == "SUMMARISE NOW" && !world.has("never"));
    assert_in_order(&after.text(), &["Do the task.", "No summary is available", "cat a.md"]);
}

#[test]
fn a_result_that_compaction_must_drop_unseen_becomes_unread() {
    let world = world();
    world.write("a.md", document("a", 3000));
    let run = world.exec([shell("cat a.md"), overflow()]).ok();
    assert!(lines_in(&run.last().text(), "a").is_empty());
    assert_has(run.last().newest(), r#"read_output {"id":"o1","from_line":1}"#);
    assert_has(&run.stderr, "unread: a.md");
}

#[test]
fn a_context_that_never_fits_stops_and_does_not_brick_the_session() {
    let world = world();
    let picky = |request: &Request| if request.raw.len() > 40_000 { overflow() } else { say("Done.") };
    let failed = world.uncut(&["exec", &"long ".repeat(12_000)]).script(Script::from_fn(picky)).exits(1);
    assert!(failed.requests.len() <= 3);
    assert_has(&failed.stderr, "Compaction cannot make it fit");
    assert_has(
        &resume(&world).script(Script::from_fn(picky)).ok().last().text(),
        "1 of the user's messages no longer fit",
    );
}

#[test]
fn compaction_can_be_asked_for() {
    let world = world();
    world.exec(filling(&world)).ok();
    let compacted = world.uncut(&["exec", "resume", "--last", "--compact"]).script([say("THE SUMMARY")]).ok();
    assert_eq!((compacted.requests.len(), compacted.stdout.as_str()), (1, ""));
    let text = resume(&world).ok().first().text();
    assert!(text.contains("THE SUMMARY") && lines_in(&text, "b").is_empty());
}

#[test]
fn an_outage_or_rate_limit_during_compaction_leaves_the_context_whole() {
    for (status, code) in [(503, "server_error"), (429, "rate_limit_exceeded")] {
        let world = world();
        let outage = move |_: &Request| http_error(status, code, "Not now.").header("retry-after-ms", "1");
        let failed = world.exec(Script::then(filling(&world), outage)).set(LOW_LIMIT).exits(75);
        let resumed = resume(&world).ok();
        assert_extends(&failed.requests[1], resumed.first());
        assert_eq!(["a", "b"].map(|tag| lines_in(&resumed.first().text(), tag).len()), [600; 2]);
    }
}

#[test]
fn a_gateways_413_is_met_by_compacting_and_leaves_the_window_as_it_was() {
    let world = world();
    world.write("long.md", document("long", 3000));
    let rest = [http_error(413, "", "Request Entity Too Large"), say("THE SUMMARY"), shell("cat long.md")];
    let run = world.exec(then(filling(&world), rest)).ok();
    assert_has(&run.last().text(), "THE SUMMARY");
    assert_eq!(lines_in(run.last().result(), "long").len(), 3000);
}

#[test]
fn many_reads_in_one_step_stay_within_the_price_tier_and_none_is_cut_in_silence() {
    let world = world();
    let tags: Vec<_> = ('a'..='l').map(|letter| format!("doc{letter}")).collect();
    let read = |tag: &String| shell(&format!("cat {}", world.write(tag, document(tag, 3900)).display()));
    let run = world.exec([tags.iter().map(read).reduce(Reply::and).unwrap()]).set(GPT).set("on_unread=allow").ok();
    assert!(run.requests.iter().all(|request| request.raw.len() / 4 <= 272_000));
    let (whole, cut): (Vec<_>, Vec<_>) = tags.iter().partition(|tag| lines_in(&run.last().text(), tag).len() == 3900);
    assert!(whole.len() >= 2 && !cut.is_empty(), "{whole:?}");
    let unread: String = run.stderr.lines().filter(|line| line.starts_with("unread")).collect();
    assert!(cut.iter().all(|tag| unread.contains(*tag)), "{unread}");
}
