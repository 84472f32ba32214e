use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName};
use uncut_protocol::FaultKind::*;
use uncut_protocol::{Fault, Rejected as Part};

use super::*;
use crate::endpoint::Endpoint;
use crate::failure::{Failure, ServerError};
use crate::stream::Stream;
use crate::wire::codec;

const KEY: &str = "sk-SECRET";

pub(super) fn classify(failure: Failure) -> Fault {
    let settings = toml::from_str("base_url = 'http://127.0.0.1/v1'\nenv_key = 'THE_KEY'").unwrap();
    let endpoint = Endpoint::new(&settings, Some(KEY.into()), &|_| None).unwrap();
    let parts = vec![raw(Content::Opaque, r#"{"type":"reasoning","id":"rs_1"}"#), call("call_1", "{}").into()];
    let items = vec![user("Hi"), reply(Wire::Responses, "own", parts), Item::Result(result("call_1", "ok"))];
    crate::fault::classify(failure, &endpoint, &request(setup(Wire::Responses), items))
}

pub(super) fn http(status: u16, headers: &[(&'static str, &str)], body: &str) -> Fault {
    let headers: HeaderMap =
        headers.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect();
    let now = "2026-01-01T00:00:00Z".parse().unwrap();
    classify(Failure::Server(ServerError::from_http(status, &headers, body, now)))
}

#[test]
fn the_code_decides_and_then_the_status() {
    for (status, error, kind) in [
        (400, json!({"code": "context_length_exceeded", "param": "input[1]"}), Overflow),
        (400, json!({"code": 400, "type": "exceed_context_size_error"}), Overflow),
        (500, json!({"type": "server_error", "message": "Prompt is too long"}), Overflow),
        (413, json!(null), TooLarge),
        (429, json!({"code": "insufficient_quota"}), QuotaSpent),
        (429, json!({"code": "project_spend_limit_exceeded"}), QuotaSpent),
        (422, json!({"type": "budget_exceeded"}), QuotaSpent),
        (429, json!({"type": "exceeded_current_quota_error"}), QuotaSpent),
        (402, json!({}), QuotaSpent),
        (429, json!({}), RateLimited),
        (503, json!({"code": "slow_down"}), RateLimited),
        (401, json!({}), KeyRefused),
        (403, json!({"code": "cyber_policy"}), PolicyBlock),
        (400, json!({"code": "image_content_policy_violation"}), Rejected(Part::Image)),
        (400, json!({"code": "invalid_encrypted_content"}), Rejected(Part::Sealed)),
        (400, json!({"code": "invalid_image", "param": "input[1]"}), Rejected(Part::Image)),
        (400, json!({"param": "input[1].content"}), Rejected(Part::Item(0))),
        (400, json!({"message": "Invalid 'input[3].name'"}), Rejected(Part::Item(1))),
        (400, json!({"param": "input[4]"}), Rejected(Part::Item(2))),
        (404, json!({"message": "Item with id 'rs_1' not found."}), Rejected(Part::Item(1))),
        (400, json!({"message": "Bad call call_1."}), Rejected(Part::Item(1))),
        (400, json!({"message": "Bad call call_12."}), Invalid),
        (400, json!({"param": "input[0]"}), Invalid),
        (400, json!({"param": "input[99999999999999999999999]"}), Invalid),
        (404, json!("model 'nope' not found"), Invalid),
        (400, json!({"type": "billing_error"}), QuotaSpent),
        (400, json!({"type": "invalid_request_error", "message": "Your credit balance is too low"}), QuotaSpent),
        (400, json!({"message": "messages.1: bound to a different conversation"}), Rejected(Part::Sealed)),
        (400, json!({"type": "api_error", "message": "tiny does not support tools"}), Invalid),
        (500, json!({"message": "Cannot check the thought signature."}), Unavailable),
        (408, json!({}), Unavailable),
        (529, json!({}), Unavailable),
    ] {
        assert_eq!(http(status, &[], &json!({"error": error}).to_string()).kind, kind, "{status} {error}");
    }
    assert_eq!(http(400, &[], r#"[{"error": {"code": "insufficient_quota"}}]"#).kind, QuotaSpent);
    assert_eq!(http(400, &[("x-should-retry", "true")], "").kind, Unavailable);
    assert_eq!(http(500, &[("x-should-retry", "false")], "").kind, Invalid);
}

#[test]
fn errors_inside_a_stream_are_classified_too() {
    let failed = |error: Value| json!({"type": "response.failed", "response": {"error": error}});
    let filtered =
        json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "content_filter"}}});
    for (event, kind) in [
        (json!({"type": "error", "code": "rate_limit_exceeded", "message": "Wait"}), RateLimited),
        (json!({"type": "error", "error": {"code": "context_length_exceeded"}}), Overflow),
        (json!({"error": {"code": 429}}), RateLimited),
        (failed(json!({"code": "server_is_overloaded"})), Unavailable),
        (failed(json!({"code": "invalid_value", "param": "input[1]"})), Rejected(Part::Item(0))),
        (failed(json!(null)), BrokenStream),
        (filtered, PolicyBlock),
    ] {
        let stream = sse(&[event]);
        let failure = Stream::new(codec(Wire::Responses)).push(stream.as_bytes(), &|_| {}).unwrap_err();
        assert_eq!(classify(failure).kind, kind, "{stream}");
    }
}

#[test]
fn the_servers_wait_is_found_wherever_it_is_stated() {
    for (headers, message, millis) in [
        (&[("retry-after-ms", "250"), ("retry-after", "9")][..], "", Some(250)),
        (&[("retry-after", "3")], "try again in 9s", Some(3_000)),
        (&[("retry-after", "Thu, 01 Jan 2026 00:00:07 GMT")], "", Some(7_000)),
        (&[("retry-after", "Wed, 31 Dec 2025 00:00:07 GMT")], "", Some(0)),
        (&[("retry-after", "-1"), ("retry-after-ms", "1e999")], "", None),
        (&[], "Please try again in 1.2s. Visit the site.", Some(1_200)),
        (&[], "Try again in 350ms", Some(350)),
        (&[], "try again in 1m30s", Some(90_000)),
        (&[], "Please retry after 20 seconds.", Some(20_000)),
        (&[], "Please retry in 3.5s.", Some(3_500)),
        (&[], "Try again in a moment: please wait 2 minutes", Some(120_000)),
        (&[], "try again in a while…", None),
    ] {
        assert_eq!(http(429, headers, message).retry_after, millis.map(Duration::from_millis), "{headers:?} {message}");
    }
}

#[test]
fn a_message_names_cause_and_remedy_and_is_safe_to_print() {
    let body = json!({"error": {"code": "invalid_api_key", "message": format!("Bad key {KEY}\u{1b}[2J")}});
    assert_eq!(
        http(401, &[], &body.to_string()).message,
        "http://127.0.0.1 refused the key: [HTTP 401, invalid_api_key] Bad key [redacted]␛[2J. \
         Set THE_KEY to a key that may use this model, or store one with `uncut login`."
    );
    let long = http(502, &[], &KEY.repeat(5000)).message;
    assert!(long.len() < 1200 && long.contains("more characters") && !long.contains("sk-"), "{long}");
}
