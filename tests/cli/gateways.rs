//! The variables with which the official SDKs are pointed at a gateway.

use uncut_testkit::*;

use crate::{CLAUDE, GPT, document, session_id, world_on};

const TOKEN: &str = "gateway-token-41c9";

/// A world whose provider is the gateway, and a server that stands in for the presets' own hosts.
struct Gateway {
    world: World,
    default_host: Provider,
}

impl Gateway {
    fn on(wire: impl Wire) -> Self {
        let (world, default_host) = (world_on(wire), Provider::start(ResponsesWire));
        let table = |id| format!("[model_providers.{id}]\ndefault_base_url = '{}'\n", default_host.base_url());
        world.write(world.uncut_home.join("config.toml"), table("openai") + &table("anthropic"));
        Self { world, default_host }
    }

    fn origin(&self) -> String {
        format!("http://{}", self.world.provider.address())
    }

    fn openai<'a>(&self, run: Invocation<'a>) -> Invocation<'a> {
        run.env("OPENAI_BASE_URL", self.world.provider.base_url()).env("OPENAI_API_KEY", API_KEY)
    }

    fn anthropic<'a>(&self, run: Invocation<'a>) -> Invocation<'a> {
        run.env("ANTHROPIC_BASE_URL", self.origin()).env("ANTHROPIC_AUTH_TOKEN", TOKEN)
    }
}

fn key_headers(request: &Request) -> [Option<&str>; 2] {
    let bearer = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    [bearer, request.header("x-api-key")]
}

#[test]
fn an_address_and_a_token_are_all_the_set_up_and_commands_do_not_see_the_token() {
    let gateway = Gateway::on(AnthropicWire);
    let world = &gateway.world;
    world.uncut(&["login", "anthropic"]).stdin(API_KEY).ok();
    let run = gateway.anthropic(world.exec([shell("env")])).ok();
    assert_eq!((run.last().path.as_str(), key_headers(run.last())), ("/v1/messages", [Some(TOKEN), None]));
    assert_has(run.last().result(), "ANTHROPIC_BASE_URL=");
    assert_lacks(run.last().result(), TOKEN);
    assert!(gateway.default_host.requests().is_empty());
}

#[test]
fn an_api_key_wins_over_the_token_with_a_warning() {
    let gateway = Gateway::on(AnthropicWire);
    let run = gateway.anthropic(gateway.world.exec([])).env("ANTHROPIC_API_KEY", API_KEY).ok();
    assert_eq!(key_headers(run.first()), [Some(API_KEY); 2]);
    assert_in_order(&run.stderr, &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]);

    let run = gateway.anthropic(gateway.world.exec([])).env("ANTHROPIC_API_KEY", "").ok();
    assert_eq!(key_headers(run.first()), [Some(TOKEN), None]);
    assert_lacks(&run.stderr, "ANTHROPIC_API_KEY");
}

#[test]
fn a_configured_address_wins_and_an_empty_variable_is_refused() {
    let gateway = Gateway::on(ResponsesWire);
    let exec = || gateway.openai(gateway.world.exec([]));
    assert_has(&exec().env("OPENAI_BASE_URL", "").exits(2).stderr, "OPENAI_BASE_URL");
    assert!(gateway.default_host.requests().is_empty());

    for key in ["openai_base_url", "model_providers.openai.base_url"] {
        let own = Provider::start(ResponsesWire);
        let run = exec().set(&format!("{key}={}", own.base_url())).ok();
        assert_eq!((run.requests.len(), own.requests().len()), (0, 1));
    }
}

#[test]
fn errors_name_the_variables_and_hide_the_token() {
    let gateway = Gateway::on(AnthropicWire);
    let refusal = http_error(401, "authentication_error", &format!("{TOKEN} has expired"));
    let run = gateway.anthropic(gateway.world.exec([refusal])).exits(5);
    assert_in_order(&run.stderr, &["[redacted] has expired", "Set ANTHROPIC_AUTH_TOKEN"]);
    assert!(gateway.world.session_files().iter().all(|file| !gateway.world.read(file).contains(TOKEN)));

    let with_version = gateway.world.provider.base_url();
    let run = gateway.anthropic(gateway.world.exec([])).env("ANTHROPIC_BASE_URL", with_version).exits(1);
    assert_has(&run.stderr, "ANTHROPIC_BASE_URL (to which uncut adds /v1)");
}

#[test]
fn doctor_and_login_status_show_the_sources_and_no_secret() {
    let gateway = Gateway::on(AnthropicWire);
    let address = format!("http://me:hush@{}/?key=hush", gateway.world.provider.address());
    for command in [&["doctor"][..], &["login", "status"]] {
        let run = gateway.anthropic(gateway.world.uncut(command)).env("ANTHROPIC_BASE_URL", &address).ok();
        for part in ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", &gateway.origin()] {
            assert_has(&run.stdout, part);
        }
        assert_lacks(&run.stdout, TOKEN);
        assert_lacks(&run.stdout, "hush");
    }
}

#[test]
fn an_address_on_this_machine_is_asked_for_the_window_unless_the_model_is_a_hosted_one() {
    let gateway = Gateway::on(ResponsesWire);
    let provider = &gateway.world.provider;
    let listing = serde_json::json!({"data": [{"id": "unlisted", "owned_by": "vllm", "max_model_len": 20_000}]});
    provider.serve("/v1/models", [listing]);
    let doctor = |model| gateway.openai(gateway.world.uncut(&["doctor", "-m", model])).ok();
    doctor("gpt-6.2-sol");
    assert_eq!(provider.side_requests(), []);
    assert_has(&doctor("unlisted").stdout, "20,000 tokens");
}

#[test]
fn a_websocket_goes_to_the_gateway() {
    let gateway = Gateway::on(ResponsesWire);
    let run = gateway.openai(gateway.world.exec([])).set("model_providers.openai.supports_websockets=true").ok();
    assert!(run.first().socket.is_some());
    assert_eq!(key_headers(run.first()), [Some(API_KEY), None]);
}

#[test]
fn the_model_writes_the_summary_if_the_gateway_cannot_compact() {
    let gateway = Gateway::on(ResponsesWire);
    gateway.world.write("a.md", document("a", 600));
    let refusal = http_error(400, "invalid_request_error", "Unknown item type.");
    let script = [shell("cat a.md"), shell("cat ./a.md"), refusal, say("THE SUMMARY")];
    let exec = gateway.openai(gateway.world.exec(script)).set(GPT).set("tool_mode=function");
    let run = exec.set("model_auto_compact_token_limit=13000").ok();
    assert_has(&run.requests[2].json.to_string(), "compaction_trigger");
    assert_has(&run.last().text(), "THE SUMMARY");
}

#[test]
fn a_live_replay_goes_through_the_gateway() {
    let gateway = Gateway::on(AnthropicWire);
    let id = session_id(&gateway.anthropic(gateway.world.exec([])).set(CLAUDE).ok());
    let run = gateway.anthropic(gateway.world.uncut(&["replay", &id, "--live", "-n", "1", "--yes"])).ok();
    assert_eq!(key_headers(run.first()), [Some(TOKEN), None]);
}
