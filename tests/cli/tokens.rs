//! A provider whose token comes from a command.

use uncut_testkit::*;

use crate::world;

/// Prints a new token each time. It runs in uncut's home.
const COUNTING: &str = "echo >> runs; echo fake-token-$(($(wc -l < runs)))$SCRIPTED_API_KEY";

fn auth(script: &str, more: &str) -> String {
    format!("model_providers.scripted.auth={{command = 'sh', args = ['-c', '{script}'], {more}}}")
}

fn tokens(run: &Run) -> Vec<&str> {
    let headers = run.requests.iter().map(|request| request.header("authorization").unwrap());
    headers.map(|header| header.trim_start_matches("Bearer fake-token-")).collect()
}

#[test]
fn a_token_is_kept_until_it_is_refused_and_is_renewed_once() {
    let (world, setting) = (world(), auth(COUNTING, "refresh_interval_ms = 0"));
    let expired = |number: u32| http_error(401, "invalid_api_key", &format!("fake-token-{number} has expired."));
    let run = world.exec([shell("true"), expired(1), shell("echo fake-token-$((1 + 1))")]).set(&setting).ok();
    assert_eq!(tokens(&run), ["1", "1", "2", "2"]);
    assert_lacks(run.last().result(), "fake-token-2");
    assert!(world.has(world.uncut_home.join("runs")));

    let run = world.exec([expired(3), expired(4), expired(5)]).set(&setting).exits(5);
    assert_eq!(tokens(&run), ["3", "4"]);
    assert_in_order(&run.stderr, &["[redacted] has expired", "auth.command"]);
}

#[test]
fn an_old_token_is_replaced() {
    let world = world();
    let run = world.exec([shell("sleep 0.01")]).set(&auth(COUNTING, "refresh_interval_ms = 1")).set(crate::CLAUDE).ok();
    assert_eq!(tokens(&run), ["1", "2"]);
}

#[test]
fn a_command_that_gives_no_token_is_named_and_nothing_is_sent() {
    let world = world();
    for (script, more, problem) in [
        ("echo $((6 * 7))hush; echo $((6 * 7))hush >&2; exit 3", "timeout_ms = 60000", "exit status: 3"),
        ("true", "timeout_ms = 60000", "printed nothing"),
        ("echo Please log in", "timeout_ms = 60000", "more than a token"),
        ("exec yes", "timeout_ms = 60000", "more than 64 KiB"),
        ("exec sleep 60", "timeout_ms = 50", "auth.timeout_ms"),
        ("echo token", r#"cwd = "missing""#, "cannot start"),
    ] {
        let run = world.exec([]).set(&auth(script, more)).exits(5);
        assert_in_order(&run.stderr, &["The token command `sh`", problem]);
        assert_lacks(&run.stderr, "42hush");
        assert!(run.requests.is_empty());
    }
}
