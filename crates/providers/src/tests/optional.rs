//! Refusals of optional fields. The messages follow those in each server's source or in public bug reports.

use uncut_protocol::{FaultKind, Refusals};

use super::*;
use crate::failure::{Failure, ServerError};
use crate::{Endpoint, ProviderSettings};

fn full_setup(wire: Wire, effort: &str) -> Setup {
    let mut setup = setup(wire);
    (setup.reasoning_effort, setup.reasoning_summary) = (Some(effort.into()), Some("auto".into()));
    (setup.verbosity, setup.caches_for_an_hour) = (Some("low".into()), true);
    setup.capabilities.cache_breakpoints = true;
    setup
}

fn refusals(setup: &Setup, status: u16, error: &Value) -> Option<Refusals> {
    let settings = ProviderSettings { base_url: Some("http://127.0.0.1".into()), ..ProviderSettings::default() };
    let endpoint = Endpoint::new(&settings, None, &|_| None).unwrap();
    let error = ServerError::from_http(status, &Default::default(), &error.to_string(), jiff::Timestamp::UNIX_EPOCH);
    match crate::fault::classify(Failure::Server(error), &endpoint, &request(setup.clone(), vec![user("Hi.")])).kind {
        FaultKind::Unsupported(refusals) => Some(refusals),
        _ => None,
    }
}

fn message(text: &str) -> Value {
    json!({"error": {"type": "invalid_request_error", "message": text}})
}

fn with_param(param: &str, text: &str) -> Value {
    json!({"error": {"type": "invalid_request_error", "message": text, "param": param, "code": "unsupported_value"}})
}

#[test]
fn only_the_named_field_goes_and_it_cannot_be_refused_twice() {
    use Wire::*;
    let extra = json!([{"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted", "input": {"verbosity": 1}}]);
    let wrapped = json!({"error": {"message": "Provider returned error", "metadata": {"raw": message("Unknown parameter: 'prompt_cache_key'.").to_string()}}});
    let litellm = "litellm.UnsupportedParamsError: bedrock does not support parameters: ['verbosity'], for model=x.";
    for (wire, status, error, field, gone) in [
        (
            Responses,
            400,
            with_param("reasoning.summary", "Your organization must be verified."),
            "reasoning.summary",
            "summary",
        ),
        (
            Responses,
            400,
            with_param("include", "Encrypted content is not supported with this model."),
            "include",
            "include",
        ),
        (Responses, 400, wrapped, "prompt_cache_key", "prompt_cache_key"),
        (Chat, 422, json!({"object": "error", "message": {"detail": extra}}), "stream_options", "include_usage"),
        (Chat, 500, message(litellm), "verbosity", "verbosity"),
        (
            Anthropic,
            400,
            message("tools.0.custom.eager_input_streaming: Extra inputs are not permitted"),
            "tools.*.eager_input_streaming",
            "eager",
        ),
        (
            Anthropic,
            400,
            message("Bad request: thinking.display: Extra inputs are not permitted"),
            "thinking.display",
            "display",
        ),
        (Anthropic, 400, message("adaptive thinking is not supported on this model"), "thinking", "thinking"),
        (
            Anthropic,
            400,
            message("system.0.cache_control.ephemeral.ttl: Extra inputs are not permitted"),
            "cache_control.ttl",
            "ttl",
        ),
        (Ollama, 400, json!({"error": "\"small\" does not support thinking"}), "think", "think"),
    ] {
        let mut setup = full_setup(wire, "high");
        let refused = refusals(&setup, status, &error).unwrap_or_else(|| panic!("{error}"));
        assert_eq!((Vec::from_iter(&refused.fields), refused.efforts.len()), (vec![&field.to_owned()], 0), "{error}");
        assert!(body(setup.clone(), vec![user("Hi.")]).to_string().contains(gone));
        setup.leave_out(&refused);
        assert!(!body(setup.clone(), vec![user("Hi.")]).to_string().contains(gone), "{error}");
        assert_ne!(refusals(&setup, status, &error), Some(refused));
    }
}

#[test]
fn a_refused_effort_becomes_the_nearest_that_is_left() {
    let listing =
        "Unsupported value: 'max' is not supported. Supported values are: 'none', 'low', 'medium', and 'high'.";
    for (wire, sent, error, next) in [
        (Wire::Responses, "max", with_param("reasoning.effort", listing), Some("high")),
        (Wire::Anthropic, "xhigh", message("This model does not support effort level 'xhigh'."), Some("high")),
        (Wire::Anthropic, "high", message("This model does not support the effort parameter."), None),
        (Wire::Chat, "none", message("`reasoning_effort` must be one of `low`, `medium`, or `high`"), Some("low")),
        (Wire::Chat, "high", message("Unrecognized request argument supplied: reasoning_effort"), None),
    ] {
        let mut setup = full_setup(wire, sent);
        setup.leave_out(&refusals(&setup, 400, &error).unwrap());
        assert_eq!((setup.reasoning_effort.as_deref(), setup.refused.fields.len()), (next, 0), "{error}");
    }
}

#[test]
fn other_errors_cost_no_field() {
    for (status, error) in [
        (400, with_param("model", "The requested model does not exist.")),
        (400, message("Your request must include a summary of the temperature.")),
        (400, message("input[0].summary: is required")),
        (401, message("This key may not use 'prompt_cache_key'.")),
        (503, message("prompt_cache_key: the cache is down")),
    ] {
        assert_eq!(refusals(&full_setup(Wire::Responses, "high"), status, &error), None, "{error}");
    }
}

#[test]
fn a_refused_marker_moves_to_the_last_message_and_then_goes() {
    let mut setup = full_setup(Wire::Anthropic, "high");
    let error = message("cache_control: Extra inputs are not permitted");
    let items = || vec![user("One."), reply(Wire::Anthropic, "own", vec![text("Two.").into()]), user("Three.")];
    setup.leave_out(&refusals(&setup, 400, &error).unwrap());
    let sent = body(setup.clone(), items());
    assert!(sent["cache_control"].is_null() && sent["messages"][0]["content"][0]["cache_control"].is_null());
    assert_eq!(sent["messages"][2]["content"][0]["cache_control"], json!({"type": "ephemeral", "ttl": "1h"}));
    setup.leave_out(&refusals(&setup, 400, &error).unwrap());
    assert!(!body(setup.clone(), items()).to_string().contains("cache_control"));
    assert_eq!(refusals(&setup, 400, &error), None);
}

#[test]
fn reasoning_without_its_encrypted_content_is_not_sent_back() {
    let mut setup = setup(Wire::Responses);
    setup.refused.fields.insert("include".into());
    let parts = vec![
        raw(Content::Reasoning(String::new()), r#"{"type":"reasoning","id":"rs_1","summary":[]}"#),
        raw(
            call("c1", "{}"),
            r#"{"type":"function_call","id":"fc_1","call_id":"c1","name":"exec_command","arguments":"{}"}"#,
        ),
    ];
    let sent = body(setup, vec![reply(Wire::Responses, "own", parts), Item::Result(result("c1", "ok"))]).to_string();
    assert!(
        !sent.contains("rs_1") && !sent.contains("fc_1") && sent.matches(r#""call_id":"c1""#).count() == 2,
        "{sent}"
    );
}
