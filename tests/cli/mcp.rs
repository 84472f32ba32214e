//! MCP servers over stdio, and `uncut mcp`.

use serde_json::{Value, json};
use uncut_testkit::{
    API_KEY, AnthropicWire, ChatWire, OllamaWire, Reply, Request, Script, Signal, World, assert_extends, assert_has,
    assert_lacks, call, freeform, say, wait_until,
};

use crate::{GPT, SMALL_LIMIT, assert_lines, resume, world, world_on};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp_server.sh");
const REQUIRED: &str = "required = true";

fn server(name: &str, keys: &str) -> String {
    format!("[mcp_servers.{name}]\ncommand = 'sh'\nargs = ['{SCRIPT}']\n{keys}\n")
}

fn world_with(keys: &str) -> World {
    let world = world();
    world.configure(&server("my-box", keys));
    world
}

fn tool(name: &str) -> Reply {
    call("call_tool", json!({"name": format!("mcp__my_box__{name}"), "arguments": {}}))
}

fn search(query: &str) -> Reply {
    call("tool_search", json!({"query": query}))
}

fn notices(request: &Request) -> usize {
    request.text().matches("[MCP server `my-box`").count()
}

#[test]
fn a_new_tool_is_announced_and_usable_on_every_wire_and_in_each_lifecycle() {
    for (world, mode) in [
        (world(), "old"),
        (world(), "new"),
        (world_on(ChatWire::Plain), "strict"),
        (world_on(OllamaWire::default()), "old"),
        (world_on(AnthropicWire), "new"),
    ] {
        world.configure(&server("my-box", &format!("{REQUIRED}\nenv.MODE = '{mode}'")));
        let run = world.exec([tool("grow"), tool("latecomer"), call("mcp__my_box__say_it", json!({}))]).ok();
        assert_has(run.first().newest(), r#"{"name":"mcp__my_box__write","description":"Runs write.""#);
        assert_has(run.requests[1].newest(), "New or changed:\n{\"name\":\"mcp__my_box__latecomer\"");
        assert_eq!(run.last().results(), ["grown", "latecomer ran", "say-it ran"], "{mode}");
        assert_eq!(notices(run.last()), 2);
        assert_has(&run.stderr, "mcp my-box: say-it {}\n  say-it ran");
        run.assert_prompt_only_grew();
    }
}

#[test]
fn a_script_gets_raw_results_and_new_tools_even_on_a_resume_that_keeps_the_cache() {
    let world = world();
    let before = world.exec([]).set("tool_mode=code").ok();
    world.configure(&server("my-box", ""));
    let source = "const failed = await tools.mcp__my_box__fail({}); await tools.mcp__my_box__grow({});
        text([failed.isError, (await tools.mcp__my_box__mixed({})).structuredContent.sum].join());
        text((await tools.mcp__my_box__latecomer({})).content[0].text);
        await tools.mcp__my_box__write({}).catch(text)";
    let run = resume(&world).set("tool_mode=code").script([freeform("exec", source)]).ok();
    for part in ["true,3", "latecomer ran", "needs approval"] {
        assert_has(run.last().result(), part);
    }
    assert_extends(before.last(), run.last());
}

#[test]
fn a_constrained_model_reaches_the_tools() {
    let world = world_with("");
    let reply = say(r#"{"tool": "call_tool", "name": "mcp__my_box__say_it", "arguments": {}}"#);
    let run = world.exec([reply]).set("tool_mode=constrained").ok();
    assert_has(&run.first().json["text"].to_string(), r#""required":["tool","name","arguments"]"#);
    assert_has(&run.last().text(), "say-it ran");
}

#[test]
fn a_slow_server_holds_up_no_request_and_a_search_waits_for_it() {
    let world = world_with("env.GATE = 'gate'");
    let gate = world.project.join("gate");
    let mut replies = vec![say("Done."), search("say")];
    let slow =
        world.exec(Script::from_fn(move |_| std::fs::write(&gate, "").map(|()| replies.pop().unwrap()).unwrap())).ok();
    assert_has(slow.first().newest(), "Do the task.");
    assert_has(&slow.first().text(), "<mcp_servers>\nmy-box\n");
    assert_has(slow.last().result(), "mcp__my_box__say_it");
    assert_has(slow.last().result(), "Be gentle.");

    let quick = world_with(REQUIRED).exec([]).ok();
    assert_eq!(slow.first().json["tools"].to_string(), quick.first().json["tools"].to_string());
}

#[test]
fn five_hundred_tools_add_under_a_thousand_tokens() {
    let bare = world().exec([]).ok().first().raw.len();
    let run =
        world_with("required = true\nenv.TOOLS = '490'").exec([search("many 377"), search(""), tool("many_377")]).ok();
    assert_has(run.first().newest(), "has 500 tools");
    assert!(run.first().raw.len() - bare < 4000, "{} bytes", run.first().raw.len() - bare);
    let [found, names, result] = run.last().results()[..] else { panic!() };
    assert_has(found, "The best 8 of 490 matches. Raise `limit` for more.\n{\"name\":\"mcp__my_box__many_377\"");
    assert_eq!((names.matches("mcp__my_box__").count(), result), (500, "many_377 ran"));
}

#[test]
fn a_resume_repeats_a_notice_only_if_it_changed_or_was_compacted() {
    let world = world_with(REQUIRED);
    let (first, same) = (world.exec([]).ok(), resume(&world).ok());
    assert_eq!(notices(same.last()), 1);
    let changed = resume(&world).set("mcp_servers.my-box.env.TOOLS='1'").ok();
    assert_has(changed.last().newest(), "mcp__my_box__many_1");
    assert_extends(first.last(), changed.last());
    let compacted = resume(&world).args(&["--compact"]).script([say("A summary."), say("Done.")]).ok();
    assert_has(&compacted.last().text(), "mcp__my_box__say_it");
}

#[test]
fn a_first_server_on_a_resume_is_a_logged_cache_break() {
    let world = world();
    assert!(!world.exec([]).ok().first().tools.contains(&"call_tool".into()));
    world.configure(&server("my-box", ""));
    let gained = resume(&world).script([tool("say_it")]).ok();
    assert!(gained.first().tools.contains(&"call_tool".into()));
    assert_eq!(gained.last().result(), "say-it ran");
    assert_has(&gained.stderr, "cannot use the provider's cache");
    assert!(world.session_files().iter().any(|file| world.read(file).contains(r#""cache_break":"setting_changed""#)));

    world.configure("");
    let lost = resume(&world).ok();
    assert_extends(gained.last(), lost.first());
    assert_has(&lost.first().text(), "The earlier MCP servers no longer apply.");
}

#[test]
fn results_are_documents_and_images_stay_images() {
    let world = world_with("");
    let run = world.exec(Script::diligent([tool("long")])).set(SMALL_LIMIT).ok();
    assert_has(run.requests[1].result(), "INCOMPLETE");
    assert_lines(&run.last().results().concat(), "long", 1..=600);

    let run = world.exec([tool("mixed")]).set(GPT).ok();
    assert_eq!(run.last().images(), 1);
    assert_has(run.last().result(), "{\"sum\":3}");
    let saved = run.last().result().split_once("They are in ").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(std::fs::read(saved).unwrap(), [0, 1, 2]);
}

#[test]
fn resources_are_listed_and_read() {
    let read = |server| call("read_mcp_resource", json!({"server": server, "uri": "note://a"}));
    let lists = ["list_mcp_resources", "list_mcp_resource_templates"].map(|name| call(name, json!({})));
    let [resources, templates] = lists;
    let run = world_with("").exec([resources, templates, read("my-box"), read("other")]).ok();
    let [resources, templates, note, other] = run.last().results()[..] else { panic!() };
    assert_has(resources, r#"{"server":"my-box","uri":"note://a""#);
    assert_has(templates, "note://{id}");
    assert_has(note, "the note");
    assert_has(other, "The servers are: my-box.");
}

#[test]
fn calls_are_items_in_the_event_stream() {
    let say_it = call("mcp__my_box__say_it", json!({"word": 1}));
    let events = world_with("").exec([say_it, tool("fail"), tool("write")]).args(&["--json"]).ok().events();
    let items: Vec<_> =
        events.iter().map(|event| &event["item"]).filter(|item| item["type"] == "mcp_tool_call").collect();
    let [started, done, _, failed, _, refused] = items[..] else { panic!("{items:?}") };
    let mut expected = json!({
        "id": started["id"], "type": "mcp_tool_call", "server": "my-box", "tool": "say-it", "arguments": {"word": 1},
        "result": null, "error": null, "status": "in_progress",
    });
    assert_eq!(*started, expected);
    expected["result"] = json!({"content": [{"type": "text", "text": "say-it ran"}], "structured_content": null});
    expected["status"] = "completed".into();
    assert_eq!(*done, expected);
    assert_eq!(
        (&failed["status"], &failed["result"]["content"][0]["text"]),
        (&"failed".into(), &"no such city".into())
    );
    assert_has(refused["error"]["message"].as_str().unwrap(), "unattended");
}

#[test]
fn the_mode_and_the_policy_decide_which_tools_run_unasked() {
    for (mode, flags, expected) in [
        ("auto", &["-a", "never"][..], [true, false]),
        ("auto", &["--yolo"], [true, true]),
        ("auto", &["-s", "danger-full-access", "-a", "untrusted"], [true, false]),
        ("writes", &["--yolo"], [true, false]),
        ("prompt", &[], [false, false]),
        ("approve", &[], [true, true]),
    ] {
        let world = world_with(&format!("default_tools_approval_mode = '{mode}'\nenv.LOG = 'log'"));
        world.exec([tool("say_it"), tool("write")]).args(flags).ok();
        assert_eq!(["say-it", "write"].map(|name| world.read("log").contains(name)), expected, "{mode} {flags:?}");
    }
}

#[test]
fn a_tools_own_approval_mode_wins_over_its_servers() {
    let world =
        world_with("default_tools_approval_mode = 'approve'\ntools.say-it.approval_mode = 'prompt'\nenv.LOG = 'log'");
    world.exec([tool("say_it"), tool("write")]).args(&["--strict-config"]).ok();
    assert_eq!(["say-it", "write"].map(|name| world.read("log").contains(name)), [false, true]);
}

#[test]
fn filtered_tools_cannot_be_found_or_called() {
    let world = world_with("enabled_tools = ['say-it', 'env']\ndisabled_tools = ['env']");
    let run = world.exec([search(""), tool("env")]).ok();
    assert_eq!(run.last().results()[0].matches("mcp__").count(), 1);
    assert_has(run.last().result(), "has no tool \"mcp__my_box__env\"");
}

#[test]
fn a_server_gets_only_the_variables_named_and_never_a_providers_key() {
    let world = world_with("env.OWN = 'own'\nenv_vars = ['NAMED', 'SCRIPTED_API_KEY']");
    let run = world.exec([tool("env")]).env("NAMED", "named").env("UNNAMED", "unnamed").ok();
    for part in ["OWN=own", "NAMED=named", "HOME="] {
        assert_has(run.last().result(), part);
    }
    for part in ["unnamed", API_KEY] {
        assert_lacks(run.last().result(), part);
    }
}

#[test]
fn a_crash_or_a_timeout_costs_one_call() {
    let world = world_with("tool_timeout_sec = 2\nenv.LOG = 'log'");
    let run = world.exec([tool("crash"), tool("say_it"), tool("hang"), tool("say_it")]).ok();
    let [crashed, "say-it ran", late, "say-it ran"] = run.last().results()[..] else {
        panic!("{:?}", run.last().results())
    };
    assert_has(crashed, "it closed the connection");
    assert_has(&run.stderr, "(exit code 3). Its stderr ends: out of cheese");
    assert_has(late, "no answer came within 2 s");
    assert_has(&world.read("log"), "notifications/cancelled");
}

#[test]
fn a_server_that_cannot_start_fails_the_turn_only_if_it_is_required() {
    let world = world();
    world.configure("[mcp_servers.my-box]\ncommand = 'no-such-program'");
    let run = world.exec([tool("say_it")]).ok();
    assert_has(run.last().result(), "cannot run `no-such-program`");
    assert_eq!(run.stderr.matches("warning: MCP server `my-box` is not available").count(), 1);

    world.configure(&server("my-box", "required = true\nstartup_timeout_sec = 0.2\nenv.GATE = 'never'"));
    let run = world.exec([]).exits(1);
    assert_has(&run.stderr, "the required MCP server `my-box` is not available: it did not start within 0.2 s");
    assert!(run.requests.is_empty());
}

#[test]
fn no_process_of_a_server_outlives_uncut() {
    for (signal, code) in [(None, 0), (Some(Signal::INT), 130), (Some(Signal::KILL), -9)] {
        let world = world_with("env.LOG = 'log'");
        let running = world.exec([tool("fork"), tool(if signal.is_some() { "hang" } else { "say_it" })]).spawn();
        if let Some(signal) = signal {
            wait_until("the call hangs", || world.has("log") && world.read("log").contains("hang"));
            running.signal(signal);
        }
        let run = running.exits(code);
        for id in run.last().results()[0].split(' ') {
            let id = rustix::process::Pid::from_raw(id.parse().unwrap()).unwrap();
            wait_until("the process is gone", || rustix::process::test_kill_process(id).is_err());
        }
    }
}

#[test]
fn a_projects_servers_wait_for_trust() {
    let world = world();
    world.write(".uncut/config.toml", server("my-box", "required = true\nenv.LOG = 'log'"));
    assert_lacks(&world.exec([]).ok().first().text(), "my-box");
    assert_lacks(&world.uncut(&["doctor"]).ok().stdout, "my-box");
    assert!(!world.has("log"));
    assert_eq!(world.exec([tool("say_it")]).args(&["--trust"]).ok().last().result(), "say-it ran");
    assert_has(&world.uncut(&["mcp", "remove", "my-box"]).exits(2).stderr, ".uncut/config.toml:1. Remove it there.");
}

#[test]
fn servers_are_added_shown_and_removed_and_comments_stay() {
    let world = world();
    let path = world.configure("# mine\n[mcp_servers.old]\ncommand = 'old'");
    let mcp = |arguments: &[&str]| world.uncut(&["mcp"]).args(arguments);
    mcp(&["add", "my-box", "--env", "PASS=a=secret", "--", "sh", SCRIPT, "--json"]).ok();
    mcp(&["add", "web", "--url", "http://127.0.0.1:1/mcp", "--bearer-token-env-var", "WEB"]).ok();
    let listed: Value = serde_json::from_str(&mcp(&["list", "--json"]).ok().stdout).unwrap();
    assert_eq!(listed[0]["transport"]["args"], json!([SCRIPT, "--json"]));
    assert_eq!(
        (&listed[2]["transport"]["type"], &listed[2]["auth_status"]),
        (&"streamable_http".into(), &"bearer_token".into())
    );
    mcp(&["remove", "old"]).ok();
    mcp(&["remove", "web"]).ok();
    assert_eq!(mcp(&["list"]).ok().stdout, "my-box  enabled   sh\n");
    assert_has(&world.read(&path), "# mine");
    assert_has(&world.read(&path), "a=secret");

    let (got, doctor) = (mcp(&["get", "my-box"]).ok().stdout, world.uncut(&["doctor"]).ok().stdout);
    assert_has(&got, "command: sh");
    assert_has(&doctor, "mcp server    my-box, 10 tools");
    assert_lacks(&(got + &doctor), "secret");
    for wrong in [
        &["get", "old"][..],
        &["add", "a b", "--", "x"],
        &["add", "a"],
        &["add", "a", "--url", "x"],
        &["login", "my-box"],
    ] {
        mcp(wrong).exits(2);
    }
    assert_has(&world.exec([]).set("mcp_servers.my_box.command=sh").exits(2).stderr, "the same names");
    assert_has(&world.exec([]).set("mcp_servers.my-box.tool_timeout_sec=-1").exits(2).stderr, "expected seconds");
}

fn result_of(raw: &str) -> String {
    let world = world_with("env.RESULT = 'result'");
    world.write("result", raw);
    world.exec([tool("say_it")]).set("on_unread=allow").ok().last().result().to_owned()
}

#[test]
fn a_list_is_shown_once_and_an_odd_entry_costs_only_itself() {
    let rows = [json!({"name": "ONE"}), json!("TWO")];
    let content = [json!({"type": "text", "text": format!("{:#}", rows[0])}), json!({"type": "text", "text": "TWO"})];
    assert_eq!(
        result_of(&json!({"content": content, "structuredContent": {"result": rows}}).to_string())
            .matches("ONE")
            .count(),
        1
    );
    assert_has(&result_of(&json!({"content": content[..1], "structuredContent": {"result": rows}}).to_string()), "TWO");
    let odd = result_of(&json!({"content": [content[1], {"type": "video", "caption": "CLIP"}]}).to_string());
    assert!(odd.contains("TWO") && odd.contains("CLIP"), "{odd}");

    let run = world_with(r#"env.ODD = '{"name":"bare"},{"name":7},'"#).exec([tool("say_it"), search("bare")]).ok();
    assert_eq!(run.last().results()[0], "say-it ran");
    assert_has(run.last().result(), "mcp__my_box__bare");
    assert_has(&run.stderr, "1 of its `tools` are malformed");
}

#[test]
fn an_answer_that_cannot_be_used_fails_its_call_at_once() {
    for (value, problem) in [
        ("[".repeat(300) + &"]".repeat(300), "nested deeper than the limit"),
        (format!("[{}0]", "0,".repeat(600_000)), "more than the limit of 500000 values"),
        (format!("\"{}\"", "a".repeat(17 << 20)), "limit of 16 MiB"),
        ("NaN".into(), "is not valid"),
    ] {
        assert_has(&result_of(&format!(r#"{{"content":[],"structuredContent":{{"a":{value}}}}}"#)), problem);
    }
}

#[test]
fn a_script_carries_a_large_id_and_a_fraction_exactly() {
    const VALUES: &str = r#"{"id":9007199254740993,"x":0.30000000000000004}"#;
    let world = world_with("env = { RESULT = 'result', LOG = 'log' }");
    world.write("result", format!(r#"{{"content":[],"structuredContent":{VALUES}}}"#));
    let source = "const { structuredContent } = await tools.mcp__my_box__say_it({});
        await tools.mcp__my_box__say_it(structuredContent); text(JSON.stringify(structuredContent))";
    assert_has(world.exec([freeform("exec", source)]).set("tool_mode=code").ok().last().result(), VALUES);
    assert_has(&world.read("log"), VALUES);
}

#[test]
fn a_server_that_ignores_the_probe_is_probed_only_once_and_gets_time_to_save() {
    let world = world_with(
        "startup_timeout_ms = 2000\nrequired = true\nenv = { MODE = 'silent', LOG = 'log', STAY = '~/saved' }",
    );
    for _ in 0..2 {
        assert_eq!(world.exec([tool("say_it")]).ok().last().result(), "say-it ran");
    }
    assert_eq!(world.read("log").matches("server/discover").count(), 1);
    assert!(world.has("../home/saved"));
}
