use std::time::Duration;

use serde_json::json;
use uncut_testkit::*;

use crate::{GPT, ONE_PIXEL_GIF, resume, world};

fn at_once(status: u16, code: &str) -> Reply {
    http_error(status, code, "Not now.").header("retry-after-ms", "1")
}

#[test]
fn passing_faults_are_retried_visibly_after_the_stated_wait() {
    let limited = http_error(429, "rate_limit_exceeded", "Slow down.").header("retry-after", "1");
    let run = world().exec([limited, at_once(500, "server_error"), at_once(503, "")]).ok();
    assert!(run.requests[1].received - run.requests[0].received >= Duration::from_secs(1));
    assert!(run.requests.iter().all(|request| request.raw == run.first().raw));
    assert_in_order(&run.stderr, &["Slow down.", "Retry 1 of 6", "Retry 3 of 6"]);
}

#[test]
fn a_fault_that_outlasts_the_retries_leaves_a_turn_that_can_be_finished() {
    let world = world();
    let failed = world.exec(Script::then([shell("echo one")], |_| at_once(503, ""))).exits(75);
    assert_eq!(failed.requests.len(), 8);
    assert_eq!(world.uncut(&["exec", "resume", "--last"]).ok().first().raw, failed.last().raw);
}

#[test]
fn lasting_faults_stop_at_once() {
    let a_day = http_error(429, "rate_limit_exceeded", "No.").header("retry-after", "86400");
    for (reply, code) in [
        (at_once(401, "invalid_api_key"), 5),
        (at_once(429, "insufficient_quota"), 5),
        (at_once(400, "cyber_policy"), 1),
        (a_day, 75),
    ] {
        assert_eq!(world().exec([reply]).exits(code).requests.len(), 1);
    }
}

#[test]
fn a_call_from_a_stream_that_drops_or_stalls_never_runs() {
    let world = world();
    let broken = || shell("echo first >> mark").and(shell("echo second >> mark"));
    let script = [broken().cut(), broken().stalled(), shell("echo whole >> mark")];
    let run = world.exec(script).set("model_providers.scripted.stream_idle_timeout_ms=1500").ok();
    assert_eq!(world.read("mark"), "whole\n");
    assert_eq!(run.requests[2].raw, run.first().raw);
}

#[test]
fn empty_and_cut_off_replies_are_asked_for_again_within_bounds() {
    let run = world().exec([Reply::default(), think("only"), say("Half").out_of_tokens(), say("Whole.")]).ok();
    run.assert_prompt_only_grew();
    assert_eq!(run.stdout, "Whole.\n");
    assert_has(&world().exec(Script::from_fn(|_| Reply::default())).exits(1).stderr, "4 empty replies");
}

#[test]
fn bad_calls_are_repaired_or_answered() {
    let world = world();
    let script = [
        call_raw("exec_command", "{\"cmd\": \"touch repaired\",}"),
        call_raw("exec_command", r#"{"cmd": "touch half; rm -r bu"#),
        call("exec_command", json!({"cmd": 5})),
        call("teleport", json!({})),
    ];
    let run = world.exec(script).ok();
    assert!(world.has("repaired") && !world.has("half"));
    for (result, expected) in
        run.last().results()[1..].iter().zip(["stop before", "cmd: invalid type", "read_file, read_output"])
    {
        assert_has(result, expected);
    }
}

#[test]
fn what_the_provider_rejects_is_set_aside_for_good() {
    let world = world();
    world.write("dot.gif", ONE_PIXEL_GIF);
    let strict = |request: &Request| {
        let poisoned = request.json["input"]
            .as_array()
            .unwrap()
            .iter()
            .position(|item| item["output"].to_string().contains("POISON"));
        match poisoned {
            _ if request.json.to_string().contains("sealed:") => {
                http_error(400, "invalid_encrypted_content", "Cannot decrypt.")
            }
            _ if request.images() > 0 => http_error(400, "invalid_image", "Bad image."),
            Some(index) => http_error(400, "invalid_value", &format!("Invalid 'input[{index}].output'.")),
            None => say("Done."),
        }
    };
    let calls = think("why").and(call("view_image", json!({"path": "dot.gif"}))).and(shell("echo poison | tr a-z A-Z"));
    let run = world.exec(Script::then([calls], strict)).set(GPT).ok();
    assert_eq!(run.stderr.matches("That item is set aside").count(), 3);
    assert_has(run.last().result(), "stored as o2");
    assert_eq!(resume(&world).script(Script::from_fn(strict)).ok().requests.len(), 1);
}

#[test]
fn a_model_that_repeats_a_failing_call_is_told_and_then_stopped() {
    let run = world().exec(Script::from_fn(|_| shell("ls no-such-file"))).exits(1);
    assert_eq!(run.requests.len(), 6);
    assert_has(run.requests[3].newest(), "repeated the same call");

    let edit_and_test = (0..8).flat_map(|n| [shell(&format!("echo {n} > code")), shell("ls no-such-file")]);
    assert_lacks(&world().exec(edit_and_test.collect::<Vec<_>>()).ok().last().text(), "repeated");
}

#[test]
fn a_413_sets_the_largest_image_aside() {
    let world = world();
    let mut random = fastrand::Rng::with_seed(1);
    let noise = image::RgbImage::from_fn(200, 200, |_, _| [(); 3].map(|()| random.u8(..)).into());
    noise.save(world.project.join("noise.png")).unwrap();
    let gateway = |request: &Request| match request.raw.len() {
        100_000.. => http_error(413, "", "Request Entity Too Large"),
        _ => say("Done."),
    };
    let run = world.exec(Script::then([call("view_image", json!({"path": "noise.png"}))], gateway)).set(GPT).ok();
    assert_eq!(run.requests.iter().map(Request::images).collect::<Vec<_>>(), [0, 1, 0]);
}
