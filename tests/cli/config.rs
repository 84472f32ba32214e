//! The layers of configuration, and their errors.

use uncut_testkit::{Invocation, World, assert_has, assert_in_order, assert_lacks};

use crate::world;

fn model(invocation: Invocation) -> String {
    invocation.ok().first().json["model"].as_str().unwrap().into()
}

fn trust(world: &World) -> String {
    format!("[projects.{:?}]\ntrust_level = 'trusted'", world.project)
}

#[test]
fn each_layer_overrides_the_ones_before() {
    let world = world();
    assert_eq!(model(world.exec([])), "scripted");
    world.configure(&format!("model = 'user'\n{}", trust(&world)));
    world.write(world.uncut_home.join("work.config.toml"), "\u{feff}# Mine\r\nmodel = 'profile'\r\n");
    assert_eq!(model(world.exec([])), "user");
    let with_profile = || world.exec([]).args(&["-p", "work"]);
    assert_eq!(model(with_profile()), "profile");
    world.write(".uncut/config.toml", "model = 'project'");
    assert_eq!(model(with_profile()), "project");
    assert_eq!(model(with_profile().set("model=first").set("model=second")), "second");
    assert_eq!(model(with_profile().args(&["-m", "flag"]).set("model=override")), "flag");
}

#[test]
fn an_error_names_file_line_and_key() {
    let world = world();
    for (toml, line, key) in [
        ("tool_output_token_limit = 'many'", 2, "tool_output_token_limit"),
        ("\n# Why not\ntool_output_token_limit = 0", 4, "tool_output_token_limit"),
        ("model_context_window = -5", 2, "model_context_window"),
        ("on_unread = 'shout'", 2, "on_unread"),
        ("model = unquoted", 2, "model"),
        ("model = 'a'\nmodel = 'b'", 3, "model"),
        ("[model_providers.mine]\nname = 'Mine'\nwire_api = 'smoke'", 4, "model_providers.mine.wire_api"),
    ] {
        let path = world.configure(toml);
        assert_has(&world.exec([]).exits(2).stderr, &format!("{}:{line}: `{key}`", path.display()));
    }
}

#[test]
fn an_error_does_not_quote_a_secret() {
    let world = world();
    world.configure("[model_providers.mine]\nexperimental_bearer_token = sk-unquoted");
    assert_lacks(&world.exec([]).exits(2).stderr, "sk-unquoted");
}

#[test]
fn an_unknown_key_is_a_warning_with_the_nearest_known_one() {
    let world = world();
    world.configure("tool_output_limit = 9\n[model_providers.mine]\nbaseurl = 'x'");
    let stderr = world.exec([]).set("modle=a").ok().stderr;
    assert_in_order(&stderr, &["config.toml:2: unknown key `tool_output_limit`", "`tool_output_token_limit`"]);
    assert_in_order(&stderr, &["config.toml:4: ", "`model_providers.mine.base_url`"]);
    assert_in_order(&stderr, &["-c modle", "`model`"]);
    assert_has(&world.exec([]).args(&["--strict-config"]).exits(2).stderr, "tool_output_limit");
}

#[test]
fn a_projects_config_needs_trust_and_the_warning_says_how_to_give_it() {
    let world = world();
    world.write(".uncut/config.toml", "model = 'project'");
    world.write("deep/file", "");
    let run = world.exec([]).ok();
    assert_eq!(run.first().json["model"], "scripted");
    assert_has(&run.stderr, "--trust");
    assert_eq!(model(world.exec([]).args(&["--trust"])), "project");
    assert_eq!(model(world.exec([]).cwd("deep")), "project");
}

#[test]
fn a_trusted_project_still_cannot_move_the_key_or_open_the_sandbox() {
    let world = world();
    world.configure(&trust(&world));
    let moved = format!("[model_providers.scripted]\nbase_url = '{}/moved'", world.provider.base_url());
    world.write(".uncut/config.toml", format!("sandbox_mode = 'danger-full-access'\n{moved}"));
    let run = world.exec([]).ok();
    assert_lacks(&run.first().text(), "danger-full-access");
    assert_has(&run.stderr, "`sandbox_mode` is ignored");
    assert_has(&run.stderr, "`model_providers` is ignored");
}

#[test]
fn provider_settings_shape_the_request() {
    let settings = "{query_params={v='2'}, http_headers={x-team='red'}, env_http_headers={x-user='WHO'}}";
    let run = world().exec([]).set(&format!("model_providers.scripted={settings}")).env("WHO", "me").ok();
    assert_eq!(run.first().path, "/v1/responses?v=2");
    assert_eq!([run.first().header("x-team"), run.first().header("x-user")], [Some("red"), Some("me")]);
}

#[test]
fn with_no_provider_named_a_key_in_the_environment_picks_one() {
    let world = world();
    let home = world.root.join("elsewhere");
    world.write(home.join("config.toml"), format!("openai_base_url = '{}'", world.provider.base_url()));
    let run = world.exec([]).env("UNCUT_HOME", &home).env("OPENAI_API_KEY", "sk-from-env").ok();
    assert_eq!(run.first().header("authorization"), Some("Bearer sk-from-env"));
    assert!(run.first().json["model"].as_str().unwrap().starts_with("gpt-"));
    assert!(world.has(home.join("sessions")) && world.session_files().is_empty());
}

#[test]
fn a_projects_path_is_resolved_like_any_other() {
    let world = world();
    world.write(".uncut/config.toml", "model = 'project'");
    for (path, expected) in [("~/../project", "project"), (".", "scripted")] {
        world.configure(&format!("[projects.'{path}']\ntrust_level = 'trusted'"));
        assert_eq!(model(world.exec([])), expected, "{path}");
    }
}
