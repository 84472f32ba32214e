//! `uncut models`, the user's catalog, and the windows of local servers.

use serde_json::{Value, json};
use uncut_testkit::{Usage, World, assert_has, assert_in_order, assert_lacks, say, shell};

use crate::{GPT, world};

/// Each local preset leads to the scripted provider, below a path of its own, and no provider is named.
pub fn local_world() -> World {
    let world = world();
    let table = |id| {
        let path = if id == "vllm" { String::new() } else { format!("/{id}") };
        format!(
            "[model_providers.{id}]\nbase_url = 'http://{}{path}/v1'\nwire_api = 'responses'\n",
            world.provider.address()
        )
    };
    world.write(world.uncut_home.join("config.toml"), ["lmstudio", "llamacpp", "vllm"].map(table).concat());
    world
}

fn serve_lm_studio(world: &World, windows: &[Option<u64>]) {
    let listing = |window: &Option<u64>| {
        let instances =
            Vec::from_iter(window.map(|tokens| json!({"id": "scripted", "config": {"context_length": tokens}})));
        json!({"models": [{"key": "scripted", "max_context_length": 20_000, "loaded_instances": instances}]})
    };
    world.provider.serve("/v1/models", [json!({"data": [{"id": "scripted"}]})]);
    world.provider.serve("/api/v1/models", windows.iter().map(listing).collect::<Vec<_>>());
}

#[test]
fn the_list_has_what_is_usable_and_never_takes_unknown_for_zero() {
    let world = local_world();
    assert_has(&world.uncut(&["models"]).ok().stderr, "No model is usable yet");
    assert_has(&world.uncut(&["models", "--all"]).ok().stdout, "uncut login openai");

    world.provider.serve("/v1/models", [json!({"data": [{"id": "Own/M", "owned_by": "vllm", "max_model_len": 9000}]})]);
    world.write(world.uncut_home.join("catalog.toml"), "[[rules]]\nproviders = ['openai']\nnames = ['next']");
    let models = |flags: &[&str]| world.uncut(&["models"]).args(flags).env("OPENAI_API_KEY", "sk-set").ok().stdout;
    let table = models(&[]);
    let row = |name| table.lines().find(|line| line.contains(name)).unwrap().split_whitespace().collect::<Vec<_>>();
    assert_eq!(row("gpt-6.2-sol")[..7], ["openai", "gpt-6.2-sol", "922,000", "2", "0.1", "2.5", "10"]);
    assert_eq!(row("next")[2..], ["unknown"; 5]);
    assert_eq!(row("Own/M"), ["vllm", "Own/M", "9,000", "0", "0", "0", "0"]);
    assert_lacks(&table, "claude");
    let list: Vec<Value> = serde_json::from_str(&models(&["--json"])).unwrap();
    let next = list.iter().find(|model| model["model"] == "next").unwrap();
    assert_eq!([&next["prices"], &next["context_window"], &next["needs"]], [&Value::Null; 3]);
}

#[test]
fn a_catalog_of_ones_own_adds_a_provider_and_a_model() {
    let world = world();
    world.write(world.uncut_home.join("config.toml"), "");
    let catalog = format!(
        "\u{feff}[providers.work]\r\nbase_url = '{}'\r\nenv_key = 'WORK_KEY'\r\n[[rules]]\r\nproviders = ['work']\r\n\
         names = ['Team/Coder']\r\ncontext_window = 64000\r\n\
         prices = {{ input = 1000, cache_read = 0, cache_write = 0, output = 0 }}",
        world.provider.base_url()
    );
    world.write(world.uncut_home.join("catalog.toml"), catalog);
    let uncut = |arguments: &[&str]| world.uncut(arguments).args(&["-m", "Team/Coder"]).env("WORK_KEY", "sk-work");
    assert_in_order(&uncut(&["doctor"]).ok().stdout, &["work", "WORK_KEY", "64,000", "catalog.toml"]);
    let usage = Usage { input: 1000, ..Usage::default() };
    let run = uncut(&["exec", "Go."]).script([shell("env").usage(usage), say("Done.").usage(usage)]).ok();
    assert_lacks(run.last().result(), "sk-work");
    assert_has(&run.stderr, "$2.00");
}

#[test]
fn a_mistake_in_the_catalog_names_file_line_and_key() {
    let world = world();
    for (text, key) in [
        ("[[rules]]\n\ncontext_windw = 1", "context_windw"),
        ("[[rules]]\n\ncontext_window = 'big'", "rules[0].context_window"),
        ("[[rules]]\n\nprices = { input = 1 }", "rules[0].prices"),
        ("[[rules]]\n\nprices = { input = -1, cache_read = 0, cache_write = 0, output = 0 }", "rules.prices.input"),
        ("[[rules]]\n\nprices = { input = 1, cache_read = 0, cache_write = 0, output = nan }", "rules.prices.output"),
        ("[providers.a]\n\nbase_uri = 'hush'", "providers.a.base_uri"),
        ("[providers.a]\n\nexperimental_bearer_token = hush", "experimental_bearer_token"),
    ] {
        world.write(world.uncut_home.join("catalog.toml"), text);
        let stderr = world.exec([]).exits(2).stderr;
        assert_in_order(&stderr, &["catalog.toml:3: `", key]);
        assert_lacks(&stderr, "hush");
    }
}

#[test]
fn a_running_server_supplies_model_and_window() {
    let world = local_world();
    let model = json!({"id": "Own/M", "owned_by": "vllm", "max_model_len": 9000});
    world.provider.serve("/v1/models", [json!({"data": [model]})]);
    for flags in [&[][..], &["-m", "Own/M"], &["-c", "model_provider=vllm"]] {
        let report = world.uncut(&["doctor"]).args(flags).ok().stdout;
        assert_in_order(&report, &["vllm", "Own/M", "9,000 tokens  (the local server)"]);
        assert_eq!(world.exec([]).args(flags).ok().last().json["model"], "Own/M");
    }
}

#[test]
fn a_hosted_model_costs_no_extra_request() {
    let world = world();
    world.exec([]).set(GPT).ok();
    assert_eq!(world.provider.side_requests(), []);
    world.exec([]).set(GPT).set("model_providers.scripted.local=false").ok();
    assert_eq!(world.provider.side_requests(), []);
}

#[test]
fn what_does_not_fit_is_not_sent_to_a_server_that_would_trim_it() {
    let world = world();
    serve_lm_studio(&world, &[Some(8192)]);
    let run = world.uncut(&["exec", &"word ".repeat(8000)]).set("model_context_window=100000").exits(1);
    assert!(run.requests.is_empty());
    assert_in_order(&run.stderr, &["loaded the model with 8,192", "window is 8192, so it was not sent"]);
}

#[test]
fn the_servers_count_takes_the_place_of_the_estimate() {
    let world = world();
    serve_lm_studio(&world, &[Some(16_000)]);
    // Each result is some 4,000 tokens by the estimate, and 2,000 by the server's count.
    let step = |number: u64| {
        let usage = Usage { input: 3000 + 2000 * number, ..Usage::default() };
        shell(&format!("printf '%04000d' {number}")).usage(usage)
    };
    let run = world.exec((0..5).map(step).collect::<Vec<_>>()).ok();
    assert_eq!(run.last().results().len(), 5);
    run.assert_prompt_only_grew();
}

#[test]
fn a_model_is_loaded_to_learn_its_window() {
    let studio = world();
    serve_lm_studio(&studio, &[None, Some(1024)]);
    studio.provider.serve("/api/v1/models/load", [json!({})]);
    let ollama = world();
    let loaded = |tokens: u64| json!({"models": [{"name": "scripted:latest", "context_length": tokens}]});
    ollama.provider.serve("/v1/models", [json!({"data": []})]);
    ollama.provider.serve("/api/tags", [loaded(0)]);
    ollama.provider.serve("/api/ps", [loaded(99_000), loaded(1024)]);
    ollama.provider.serve("/api/generate", [json!({})]);
    for world in [&studio, &ollama] {
        assert_has(&world.exec([]).exits(1).stderr, "window is 1024");
    }
    let load = ("/api/v1/models/load".to_owned(), json!({"model": "scripted", "context_length": 20_000}));
    assert!(studio.provider.side_requests().contains(&load));
}

#[test]
fn a_local_server_that_states_no_window_gets_a_warning() {
    assert_has(&world().exec([]).set("model_providers.scripted.local=true").ok().stderr, "set `model_context_window`");
}

#[test]
fn a_server_that_is_loading_its_model_is_waited_for() {
    let world = local_world();
    let loading = json!({"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}});
    let ready = json!({"data": [{"id": "Own/M", "owned_by": "vllm", "max_model_len": 9000}]});
    world.provider.serve("/v1/models", [loading.clone(), loading.clone(), loading, ready]);
    let run = world.exec([]).set("model_provider=vllm").ok();
    assert_has(&run.stderr, "Waiting for the server to load its model.");
    assert_eq!(run.last().json["model"], "Own/M");
}
