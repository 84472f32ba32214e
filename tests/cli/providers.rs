//! Refused fields, cache markers, unknown models and the live check.

use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{CLAUDE, resume, world, world_on};

#[test]
fn a_refused_field_and_effort_are_left_out_for_the_whole_session() {
    let world = world();
    world.configure("model = 'gpt-5.5'\nmodel_reasoning_effort = 'xhigh'");
    let script = [
        http_error(400, "unsupported_value", "You must be verified to generate reasoning summaries."),
        http_error(400, "unsupported_value", "This deployment does not support effort level 'xhigh'."),
        shell("true"),
    ];
    let run = world.exec(script).ok();
    assert_in_order(&run.stderr, &["goes on without `reasoning.summary`", "goes on at high effort"]);
    let again = resume(&world).ok();
    assert_extends(run.last(), again.first());
    assert_eq!(again.first().json["reasoning"], json!({"effort": "high"}));
    assert_lacks(&again.stderr, "goes on");
    let other_model = resume(&world).set("model=gpt-5.4").ok();
    assert_eq!(other_model.first().json["reasoning"], json!({"effort": "xhigh", "summary": "auto"}));
}

#[test]
fn an_effort_that_the_model_lacks_is_never_sent() {
    let world = world_on(AnthropicWire);
    let ask = |model: &str| world.exec([]).args(&["-m", model]).set("model_reasoning_effort=xhigh").ok();
    let (sonnet, haiku) = (ask("claude-sonnet-4-6"), ask("claude-haiku-4-5"));
    assert_eq!(sonnet.first().json["output_config"]["effort"], "high");
    assert_has(&sonnet.stderr, "does not take the effort `xhigh`");
    assert!(haiku.first().json["output_config"].is_null() && haiku.first().json["thinking"].is_null());
}

fn last_marker(request: &Request) -> Value {
    let last = request.json["messages"].as_array().unwrap().last().unwrap();
    last["content"].as_array().map_or(Value::Null, |parts| parts.last().unwrap()["cache_control"].clone())
}

#[test]
fn through_a_gateway_the_marker_follows_the_last_message() {
    for world in [world_on(AnthropicWire), world_on(ChatWire::default())] {
        let run = world.exec([shell("echo one"), shell("echo two")]).set(CLAUDE).ok();
        run.assert_prompt_only_grew();
        for request in &run.requests {
            assert_eq!(last_marker(request), json!({"type": "ephemeral"}));
            assert!(request.json.to_string().matches("cache_control").count() <= 3);
        }
        let again = resume(&world).set(CLAUDE).set("prompt_cache_ttl=1h").ok();
        assert_extends(run.last(), again.first());
        assert_eq!(last_marker(again.first())["ttl"], "1h");
        assert!(last_marker(world.exec([]).set("model=gpt-5.5").ok().first()).is_null());
    }
}

#[test]
fn a_terminal_session_asks_for_the_one_hour_cache() {
    let world = world_on(AnthropicWire);
    let terminal = world.uncut(&["Hello."]).set(CLAUDE).terminal(80, 24);
    terminal.wait_for("Done.");
    assert_eq!(last_marker(&world.provider.requests()[0])["ttl"], "1h");
}

#[test]
fn an_hour_is_assumed_only_where_the_wire_can_ask_for_it() {
    for (world, is_assumed) in [(world_on(AnthropicWire), true), (world(), false)] {
        world.exec([]).set(CLAUDE).set("prompt_cache_ttl=1h").ok();
        let log = world.session_files().into_iter().find(|file| file.ends_with("log.jsonl")).unwrap();
        assert_eq!(world.read(log).contains(r#""cache_lifetime_minutes":60"#), is_assumed);
    }
}

#[test]
fn an_unknown_model_is_looked_up_once_and_again_on_request() {
    let world = world();
    let listing = |price: &str| json!({"data": [{"id": "scripted", "context_length": 50_000, "pricing": {"prompt": price, "completion": "0"}}]});
    world.provider.serve("/v1/models", [listing("0.001"), listing("0.002")]);
    let hosted = "model_providers.scripted.local=false";
    let cost = || {
        let reply = say("Done.").usage(Usage { input: 1000, ..Usage::default() });
        world.exec([reply]).args(&["--json"]).set(hosted).ok().events().pop().unwrap()["cost_usd"].clone()
    };
    assert_eq!((cost(), cost()), (json!(1.0), json!(1.0)));
    assert!(world.provider.side_requests().is_empty());
    assert_in_order(&world.uncut(&["models", "--refresh"]).set(hosted).ok().stdout, &["scripted", "50,000", "2000"]);
    assert_eq!(cost(), json!(2.0));
}

#[test]
fn the_live_check_says_what_works_and_never_shows_the_key() {
    let world = world_on(AnthropicWire);
    let check = |script: Vec<Reply>| world.uncut(&["doctor", "--live"]).set(CLAUDE).script(script);
    let calling = || think("Hm.").and(call("get_code_word", json!({"name": "test"})));
    let cached = Usage { input: 5000, cached: 4800, ..Usage::default() };
    let run = check(vec![calling(), say("It is."), calling(), say("It is.").usage(cached)]).ok();
    assert_in_order(
        &run.stdout,
        &["key        works", "tools      works", "reasoning  works", "4,800 of 5,000", "window"],
    );
    assert_eq!(run.requests.len(), 4);
    assert_has(&check(Vec::new()).exits(1).stdout, "the model made no call");
    let run = check(vec![http_error(401, "authentication_error", &format!("Unknown: {API_KEY}"))]).exits(5);
    assert_in_order(&run.stdout, &["key        FAILS", "[redacted]"]);
}
