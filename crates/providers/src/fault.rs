//! Classifies a failed request, and words it for the user.

use uncut_protocol::{Content, Fault, FaultKind, Item, Rejected, Request};

use crate::encoder::Encoder;
use crate::endpoint::Endpoint;
use crate::failure::{Failure, ServerError};
use crate::json::{parse_raw, text_at};
use crate::{optional, wire};

/// A proxy can answer with a whole web page.
const MAX_QUOTED_CHARS: usize = 1000;

pub(crate) fn classify(failure: Failure, endpoint: &Endpoint, request: &Request) -> Fault {
    let (server, address) = (&endpoint.label, &endpoint.address_setting);
    let (kind, message) = match failure {
        Failure::Server(error) => return server_fault(&error, endpoint, request),
        Failure::Unreachable(cause) => (
            FaultKind::Unavailable,
            format!("Cannot reach {server}: {cause}. Check that it is running, the network, any proxy, and {address}."),
        ),
        Failure::Blocked(cause) => (FaultKind::Invalid, format!("Cannot connect to {server}: {cause}.")),
        Failure::Broken(cause) => (FaultKind::BrokenStream, format!("The stream from {server} broke: {cause}.")),
        Failure::Stalled(wait) => (
            FaultKind::BrokenStream,
            format!("{server} made no progress for {wait:?}. If it is only slow, raise `stream_idle_timeout_ms`."),
        ),
        Failure::NotAStream => (
            FaultKind::Invalid,
            format!("{server} did not answer with a model's stream. Check {address} and `wire_api`."),
        ),
        Failure::TooLarge => {
            (FaultKind::Invalid, format!("{server} sent more than any reply can hold. Check the server and {address}."))
        }
    };
    Fault::new(kind, endpoint.redact(&message))
}

fn server_fault(error: &ServerError, endpoint: &Endpoint, request: &Request) -> Fault {
    let kind = match (kind_of(error, request), error.should_retry) {
        (FaultKind::Invalid, Some(true)) => FaultKind::Unavailable,
        (FaultKind::Unavailable | FaultKind::RateLimited, Some(false)) => FaultKind::Invalid,
        (kind, _) => kind,
    };
    let status = error.status.map(|status| format!("HTTP {status}"));
    let tags: Vec<&str> = status.iter().chain(error.codes.first()).map(String::as_str).collect();
    let tags = if tags.is_empty() { String::new() } else { format!("[{}] ", tags.join(", ")) };
    let words = if error.message.is_empty() { "no reason given" } else { &error.message };
    let quoted = quote(&endpoint.redact(&format!("{tags}{words}")));
    let (cause, usual_advice) = explain(&kind, error.status, endpoint);
    let own_advice = error.known().filter(|known| known.kind == kind).and_then(|known| known.advice);
    let advice = own_advice.unwrap_or(&usual_advice);
    let message = format!("{} {cause}: {quoted} {advice}", endpoint.label).trim_end().to_owned();
    Fault { kind, message, retry_after: error.wait() }
}

fn kind_of(error: &ServerError, request: &Request) -> FaultKind {
    let by_code = error.codes.iter().find_map(|code| kind_of_code(code));
    // A gateway may label any error of the server behind it as a server error.
    let is_vague = matches!(by_code, None | Some(FaultKind::Unavailable)) && error.status != Some(429);
    // A spent quota often comes labelled as a rate limit, which no wait would lift.
    if let Some(known) = error.known().filter(|known| is_vague || known.kind == FaultKind::QuotaSpent) {
        return known.kind.clone();
    }
    let item = rejected_item(error, request);
    // LiteLLM has passed on such a refusal with the status 500.
    let is_refusal = matches!(error.status, None | Some(400 | 422)) || error.has_word("unsupportedparamserror");
    if is_vague && is_refusal {
        let refusals = optional::refused_by(error, request, item.is_some() || place_in_list(error).is_some());
        if !refusals.is_empty() {
            return FaultKind::Unsupported(refusals);
        }
    }
    let refused = || item.map_or(FaultKind::Invalid, |index| FaultKind::Rejected(Rejected::Item(index)));
    by_code.unwrap_or_else(|| match error.status {
        Some(401 | 403) => FaultKind::KeyRefused,
        Some(402) => FaultKind::QuotaSpent,
        Some(413) => FaultKind::TooLarge,
        Some(429) => FaultKind::RateLimited,
        Some(408 | 409 | 500 | 502..) => FaultKind::Unavailable,
        Some(_) => refused(),
        None if error.codes.iter().any(|code| code.starts_with("invalid_")) => refused(),
        None => FaultKind::BrokenStream,
    })
}

/// The index of the item that the error names, by its place in the wire's list or by an id.
fn rejected_item(error: &ServerError, request: &Request) -> Option<usize> {
    let message = &error.message;
    if let Some(element) = place_in_list(error) {
        let mut encoder = Encoder::default();
        encoder.encode(request);
        let first = encoder.item_at(element)?;
        if !wire::codec(request.setup.origin.wire).facts().joins_results {
            return Some(first);
        }
        let block = number_after(message, ".content.").unwrap_or_default();
        let results = request.items[first..].iter().take_while(|item| matches!(***item, Item::Result(_))).count();
        return Some(if block < results { first + block } else { first });
    }
    // An appended change of effort is the only thing that needs a beta header.
    let about_updates = ["configuration_update", "mid-conversation-output-config", "anthropic-beta", "beta flag"];
    if about_updates.iter().any(|name| message.contains(name)) {
        return request.items.iter().position(|item| matches!(**item, Item::Update(_)));
    }
    let words: Vec<&str> = message.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').collect();
    // Without the underscore, an id such as `1` would match by chance.
    let named = |id: &str| id.contains('_') && words.contains(&id);
    request.items.iter().position(|item| {
        let Item::Reply(reply) = &**item else { return false };
        reply.parts.iter().any(|part| {
            parse_raw(part).is_some_and(|raw| named(text_at(&raw, "id")))
                || matches!(&part.content, Content::Call(call) if named(&call.id))
        })
    })
}

/// What happened, and what to do about it.
fn explain(kind: &FaultKind, status: Option<u16>, endpoint: &Endpoint) -> (&'static str, String) {
    let address = &endpoint.address_setting;
    match kind {
        FaultKind::KeyRefused => ("refused the key", endpoint.key_advice.clone()),
        FaultKind::Unavailable | FaultKind::BrokenStream => ("failed", String::new()),
        FaultKind::RateLimited => ("is limiting the rate of requests", String::new()),
        FaultKind::Overflow => (
            "says that the request does not fit the model's window",
            "Check `model_context_window`, or start a new session.".into(),
        ),
        FaultKind::TooLarge => {
            ("refused a request of this size", "Raise its limit on a request's body, or send less.".into())
        }
        FaultKind::QuotaSpent => ("says that the quota is spent", "Add credit, or raise the spending limit.".into()),
        FaultKind::PolicyBlock => ("blocked the request under its policy", "Reword it, or use another model.".into()),
        FaultKind::Rejected(_) => ("refused part of the conversation", String::new()),
        FaultKind::Unsupported(_) => ("refused an optional part of the request", String::new()),
        FaultKind::Invalid => match status {
            Some(300..400) => ("redirected the request elsewhere", format!("Set {address} to the final address.")),
            Some(404 | 405) => {
                ("has no such model or path", format!("Check the model's name, {address} and `wire_api`."))
            }
            _ => ("refused the request", "Check the model and its settings.".into()),
        },
    }
}

fn kind_of_code(code: &str) -> Option<FaultKind> {
    Some(match code {
        "context_length_exceeded" | "exceed_context_size_error" => FaultKind::Overflow,
        "rate_limit_exceeded" | "rate_limit_error" | "slow_down" => FaultKind::RateLimited,
        "insufficient_quota"
        | "credit_balance_exhausted"
        | "billing_not_active"
        | "billing_error"
        | "budget_exceeded"
        | "exceeded_current_quota_error" => FaultKind::QuotaSpent,
        _ if code.ends_with("_spend_limit_exceeded") => FaultKind::QuotaSpent,
        "server_error" | "server_is_overloaded" | "overloaded_error" | "api_error" | "timeout_error" => {
            FaultKind::Unavailable
        }
        "invalid_api_key" | "authentication_error" | "permission_error" => FaultKind::KeyRefused,
        "invalid_prompt" | "content_filter" | "cyber_policy" | "bio_policy" | "refusal" => FaultKind::PolicyBlock,
        "invalid_encrypted_content" => FaultKind::Rejected(Rejected::Sealed),
        _ if code.split('_').any(|word| word == "image") => FaultKind::Rejected(Rejected::Image),
        _ if code.ends_with("_policy_violation") => FaultKind::PolicyBlock,
        _ => return None,
    })
}

fn place_in_list(error: &ServerError) -> Option<usize> {
    list_index(&error.param).or_else(|| list_index(&error.message))
}

/// The 7 of `input[7].content` or `messages.7.content`.
fn list_index(text: &str) -> Option<usize> {
    ["input[", "input.", "messages[", "messages."].iter().find_map(|start| number_after(text, start))
}

fn number_after(text: &str, start: &str) -> Option<usize> {
    text.split_once(start)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// A server's words as one sentence of bounded length, with nothing that a terminal would act on.
fn quote(words: &str) -> String {
    let words = uncut_text::printable_line(words);
    let mut chars = words.chars();
    let quoted: String = chars.by_ref().take(MAX_QUOTED_CHARS).collect();
    match chars.count() {
        0 if quoted.ends_with(['.', '!', '?']) => quoted,
        0 => quoted + ".",
        more => format!("{quoted}... ({more} more characters)."),
    }
}
