//! Bedrock, Vertex and Azure, each with a stand-in on loopback for the model and for the service that gives tokens.

use serde_json::json;
use uncut_testkit::*;

use crate::world_on;

/// A world whose provider is a preset, and the address of its server without `/v1`.
fn cloud(provider: &str, model: &str) -> (World, String) {
    let world = world_on(AnthropicWire);
    world.write(world.uncut_home.join("config.toml"), format!("model_provider = '{provider}'\nmodel = '{model}'\n"));
    let address = format!("http://{}", world.provider.address());
    (world, address)
}

fn on_bedrock<'a>(world: &'a World, address: &str, script: impl Into<Script>) -> Invocation<'a> {
    world.exec(script).env("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", address).env("AWS_EC2_METADATA_DISABLED", "true")
}

#[test]
fn bedrock_signs_with_a_profiles_credentials_and_region_and_hides_them() {
    let (world, address) = cloud("amazon-bedrock", "anthropic.claude-sonnet-5-5");
    let printed = json!({"Version": 1, "AccessKeyId": "FAKEID", "SecretAccessKey": "fake-secret", "SessionToken": "fake-session"});
    let file = world.write(world.home.join("printed.json"), printed.to_string());
    let profile = format!("[profile work]\r\nregion = eu-west-1\r\ncredential_process = cat {}\r\n", file.display());
    world.write(world.home.join(".aws/config"), profile);
    let script = [shell("true"), http_error(403, "denied", "The canonical string has fake-session.")];
    let run = on_bedrock(&world, &address, script).env("AWS_PROFILE", "work").exits(5);
    for request in &run.requests {
        assert_in_order(
            request.header("authorization").unwrap(),
            &["Credential=FAKEID/", "/eu-west-1/bedrock-mantle/"],
        );
        assert_eq!(request.header("x-amz-security-token"), Some("fake-session"));
        assert!(request.json["cache_control"].is_null());
    }
    assert_in_order(&run.stderr, &["[redacted]", "aws sso login"]);
}

#[test]
fn bedrock_prefers_its_bearer_token_and_says_when_it_has_nothing() {
    let (world, address) = cloud("amazon-bedrock", "anthropic.claude-sonnet-5-5");
    let run = on_bedrock(&world, &address, []).env("AWS_BEARER_TOKEN_BEDROCK", API_KEY).ok();
    assert_eq!(run.first().header("authorization"), Some(format!("Bearer {API_KEY}").as_str()));
    assert_has(&on_bedrock(&world, &address, []).exits(2).stderr, "AWS_REGION");
    let run = on_bedrock(&world, &address, []).env("AWS_REGION", "us-east-1").exits(5);
    assert_has(&run.stderr, "Cannot use AWS credentials");
    assert!(run.requests.is_empty());
}

#[test]
fn vertex_takes_the_machines_token_and_names_the_model_in_the_path() {
    let (world, address) = cloud("google-vertex", "claude-sonnet-5-5");
    let token = json!({"access_token": "fake-google-token", "expires_in": 3600, "token_type": "Bearer"});
    world.provider.serve("/computeMetadata/v1/instance/service-accounts/default/token", [token]);
    let run = world
        .exec([shell("true")])
        .env("ANTHROPIC_VERTEX_BASE_URL", format!("{address}/v1"))
        .env("GCE_METADATA_HOST", world.provider.address().to_string())
        .env("ANTHROPIC_VERTEX_PROJECT_ID", "work")
        .env("CLOUD_ML_REGION", "global")
        .ok();
    let last = run.last();
    assert_eq!(
        last.path,
        "/v1/projects/work/locations/global/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict"
    );
    assert_eq!(last.header("authorization"), Some("Bearer fake-google-token"));
    assert!(last.json["model"].is_null() && last.json["anthropic_version"].is_string());
    run.assert_prompt_only_grew();
}

#[test]
fn claude_on_azure_has_its_own_address_and_key_which_commands_do_not_get() {
    let (world, address) = cloud("azure", "claude-sonnet-5-5");
    let run = world
        .exec([shell("env | cut -d= -f1")])
        .env("ANTHROPIC_FOUNDRY_BASE_URL", format!("{address}/anthropic"))
        .env("ANTHROPIC_FOUNDRY_API_KEY", "fake-foundry-key")
        .set("sandbox_mode=danger-full-access")
        .ok();
    assert_eq!(
        (run.last().path.as_str(), run.last().header("x-api-key")),
        ("/anthropic/v1/messages", Some("fake-foundry-key"))
    );
    assert_lacks(run.last().result(), "FOUNDRY_API_KEY");
}
