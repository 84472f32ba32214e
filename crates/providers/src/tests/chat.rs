use proptest::prelude::*;
use uncut_protocol::{Delta, Stop, Usage};

use super::decoding::decode;
use super::*;
use crate::Catalog;
use crate::codec::Decoded;
use crate::failure::Failure;

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

fn fragment(index: Option<u64>, id: &str, name: &str, arguments: &str) -> Value {
    delta(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}))
}

fn read(chunks: &[Value]) -> Result<(Decoded, Vec<Delta>), Failure> {
    decode(Wire::Chat, &[sse(chunks).as_bytes()])
}

fn finished(chunks: &[Value]) -> Vec<ReplyPart> {
    read(&[chunks, &[finish("stop")]].concat()).unwrap().0.parts
}

fn setup_for(provider: &str, model: &str) -> Setup {
    Setup { capabilities: Catalog::builtin().model(provider, model).capabilities, ..setup(Wire::Chat) }
}

fn sent_back(setup: Setup, model: &str, parts: Vec<ReplyPart>) -> Value {
    body(setup, vec![reply(Wire::Chat, model, parts)])["messages"][1].clone()
}

#[test]
fn fragments_become_the_calls_that_were_meant() {
    let (name, zero, one) = ("exec_command", Some(0), Some(1));
    let (a, b) = (r#"{"a":1}"#, r#"{"b":2}"#);
    for (case, fragments, ids) in [
        ("interleaved", vec![(zero, "x", name, "{"), (one, "y", name, b), (zero, "", "", &a[1..])], ["x", "y"]),
        ("one index", vec![(zero, "x", name, a), (zero, "y", name, "{"), (zero, "", "", &b[1..])], ["x", "y"]),
        ("no index", vec![(None, "x", name, "{"), (None, "", "", &a[1..]), (None, "y", name, b)], ["x", "y"]),
        ("repeats", vec![(zero, "x", name, "{"), (zero, "x", name, &a[1..]), (one, "y", name, b)], ["x", "y"]),
        ("one id", vec![(zero, "x", name, a), (one, "x", name, b)], ["x", "x"]),
        ("no id", vec![(None, "", name, "{"), (None, "", name, &a[1..]), (None, "", name, b)], ["", ""]),
    ] {
        let chunks: Vec<_> = fragments.into_iter().map(|(at, id, name, text)| fragment(at, id, name, text)).collect();
        assert_eq!(contents(&finished(&chunks)), [call(ids[0], a), call(ids[1], b)], "{case}");
    }
    assert_eq!(contents(&finished(&[fragment(zero, "x", name, "")])), [call("x", "{}")]);
    let flood: Vec<_> = (0..2000).map(|index| fragment(Some(index), "", name, "")).collect();
    assert!(matches!(read(&flood), Err(Failure::TooLarge)));
}

#[test]
fn a_reply_that_did_not_finish_yields_no_call() {
    let start = [delta(json!({"content": "Hi"})), fragment(None, "x", "exec_command", "{}")];
    let ending = |rest: &[Value]| read(&[&start, rest].concat()).map(|(decoded, _)| decoded);
    let cut = ending(&[finish("length"), finish("stop")]).unwrap();
    assert_eq!((contents(&cut.parts), cut.stop), (vec![text("Hi")], Stop::CutShort));
    assert!(matches!(ending(&[]), Err(Failure::Broken(_))));
    assert!(matches!(decode(Wire::Chat, &[sse(&start).as_bytes(), b"data: [DONE]\n\n"]), Err(Failure::Broken(_))));
    let error = json!({"error": {"code": 502}});
    for failure in [finish("error"), finish("content_filter"), json!([error]), json!({"choices": [error]}), error] {
        assert!(matches!(ending(&[failure, finish("stop")]), Err(Failure::Server(_))));
    }
}

#[test]
fn reasoning_is_shown_once_and_goes_back_under_its_own_name() {
    for names in [&["reasoning"][..], &["reasoning_content"], &["reasoning_content", "reasoning"]] {
        let thinking = |text: &str| names.iter().map(|name| (*name, json!(text))).collect::<Value>();
        let chunks = [delta(thinking("H")), delta(thinking("m")), delta(json!({"content": "Hi"})), finish("stop")];
        let (decoded, deltas) = read(&chunks).unwrap();
        assert_eq!(deltas, [Delta::Reasoning("H".into()), Delta::Reasoning("m".into()), Delta::Text("Hi".into())]);
        let mut expected = thinking("Hm");
        (expected["role"], expected["content"]) = (json!("assistant"), json!("Hi"));
        assert_eq!(sent_back(setup(Wire::Chat), "own", decoded.parts.clone()), expected);
        assert_eq!(sent_back(setup(Wire::Chat), "other", decoded.parts), json!({"role": "assistant", "content": "Hi"}));
    }
}

#[test]
fn reasoning_details_go_back_whole_and_in_order() {
    let entry =
        |kind: &str, name: &str, value: &str| json!({"type": format!("reasoning.{kind}"), "index": 0, name: value});
    let signed = |text: &str| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": "S"});
    let sealed = [entry("encrypted", "data", "1"), entry("encrypted", "data", "2")];
    let texts = [entry("text", "text", "a"), entry("text", "text", "b"), entry("text", "signature", "S"), signed("c")];
    let summary = [entry("summary", "summary", "d"), entry("summary", "summary", "e")];
    let pieces = [&texts[..], &summary, &sealed].concat();
    let chunks: Vec<_> = pieces.iter().map(|piece| delta(json!({"reasoning_details": [piece]}))).collect();
    let parts = finished(&[chunks, vec![delta(json!({"content": "Hi"}))]].concat());
    assert_eq!(parts[0].content, Content::Reasoning("abcde".into()));
    assert_eq!(
        sent_back(setup(Wire::Chat), "own", parts)["reasoning_details"],
        json!([signed("ab"), signed("c"), entry("summary", "summary", "de"), sealed[0], sealed[1]])
    );
}

#[test]
fn a_thought_signature_stays_with_its_call_whichever_comes_first() {
    let extra = json!({"google": {"thought_signature": "S"}});
    let signature = delta(json!({"tool_calls": [{"extra_content": extra}]}));
    let [first, second] = ["x", "y"].map(|id| fragment(None, id, "exec_command", "{}"));
    for chunks in [[first.clone(), signature.clone(), second.clone()], [signature, first, second]] {
        let calls = &sent_back(setup_for("gemini", "gemini-3.8-flash"), "own", finished(&chunks))["tool_calls"];
        assert_eq!((&calls[0]["id"], &calls[0]["extra_content"]), (&json!("x"), &extra));
        assert!(calls[1]["id"] == "y" && calls[1]["extra_content"].is_null());
    }
}

#[test]
fn usage_is_read_in_each_servers_spelling() {
    let expected = Usage { input: 9, cached: 3, output: 4, ..Usage::default() };
    let details = json!({"cached_tokens": 3, "cache_write_tokens": 2});
    for (chunk, cache_write) in [
        (json!({"usage": {"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": details}}), 2),
        (json!({"usage": {"prompt_tokens": 9, "total_tokens": 13, "prompt_cache_hit_tokens": 3}}), 0),
    ] {
        let usage = read(&[finish("stop"), chunk, json!({"usage": null})]).unwrap().0.usage;
        assert_eq!(usage, Some(Usage { cache_write, ..expected }));
    }
}

#[test]
fn images_follow_the_last_result_and_foreign_ids_are_made_acceptable() {
    let items = vec![
        reply(Wire::Responses, "other", vec![call("a:1", "{}").into(), patch("b", "P").into()]),
        Item::Result(ToolResult { images: picture(), ..result("a:1", "") }),
        Item::Result(result("b", "ok")),
    ];
    let body = body(setup(Wire::Chat), items);
    let [_, asked, first, second, shown] = &body["messages"].as_array().unwrap()[..] else { panic!("{body}") };
    assert!(asked["tool_calls"][0]["id"] == first["tool_call_id"] && first["tool_call_id"] != "a:1");
    assert_eq!(asked["tool_calls"][1]["function"]["arguments"], r#"{"patch":"P"}"#);
    assert_eq!(second, &json!({"role": "tool", "tool_call_id": "b", "content": "ok"}));
    assert_eq!(shown["content"][1]["image_url"]["url"], "data:image/png;base64,AAAA");
}

#[test]
fn a_schema_is_enforced_unless_that_would_rule_out_calls() {
    let asked = |provider, tool_mode| {
        let output_schema = Some(json!({"title": "Verdict"}));
        body(Setup { output_schema, tool_mode, ..setup_for(provider, "any") }, vec![])
    };
    let holds = |value: &Value| value.to_string().contains("Verdict");
    let (hosted, local) = (asked("openai", ToolMode::Function), asked("vllm", ToolMode::Function));
    assert!(holds(&hosted["response_format"]) && !holds(&hosted["messages"]));
    assert!(holds(&local["messages"]) && local["response_format"].is_null());
    let constrained = asked("vllm", ToolMode::Constrained);
    assert!(holds(&constrained["response_format"]) && constrained["max_tokens"] == 1024);
    assert_eq!(asked("openai", ToolMode::Constrained)["max_completion_tokens"], 1024);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_call_is_the_same_wherever_its_arguments_and_its_bytes_are_split(
        words in ".{0,30}", size in 1..9usize, chunk in 1..40usize, id in "x?",
    ) {
        let input = json!({"cmd": words, "env": {"a": {}}}).to_string();
        let chars: Vec<char> = input.chars().collect();
        let pieces = chars.chunks(size).map(|piece| fragment(None, &id, "exec_command", &String::from_iter(piece)));
        let stream = sse(&pieces.chain([finish("tool_calls")]).collect::<Vec<_>>());
        let (decoded, _) = decode(Wire::Chat, &stream.as_bytes().chunks(chunk).collect::<Vec<_>>()).unwrap();
        prop_assert_eq!(contents(&decoded.parts), [call(&id, &input)]);
    }
}

#[test]
fn mistral_gets_ids_of_nine_characters_and_no_user_message_after_a_result() {
    let calling = |id: &str| [reply(Wire::Chat, "other", vec![call(id, "{}").into()]), Item::Result(result(id, "ok"))];
    let blank = reply(Wire::Chat, "other", vec![]);
    let items =
        [&[user("Hi")][..], &calling("call_1"), &[user("Stop")], &calling("aB3456789"), &[blank, user("Go on")]];
    let (setup, items) = (setup_for("openrouter", "mistralai/devstral-medium"), items.concat());
    let sent = |count: usize| body(setup.clone(), items[..count].to_vec())["messages"].as_array().unwrap().clone();

    let messages = sent(items.len());
    let roles: Vec<_> = messages.iter().map(|message| message["role"].as_str().unwrap()).collect();
    assert_eq!(roles.join(" "), "system user assistant tool assistant user assistant tool assistant user");
    let replaced = messages[3]["tool_call_id"].as_str().unwrap();
    assert!(replaced.len() == 9 && replaced.bytes().all(|byte| byte.is_ascii_alphanumeric()), "{replaced}");
    assert_eq!(messages[2]["tool_calls"][0]["id"], replaced);
    assert_eq!(messages[7]["tool_call_id"], "aB3456789");
    assert!((1..items.len()).all(|count| messages.starts_with(&sent(count))));
}

#[test]
fn a_gateways_cost_wins_over_the_catalogs_unless_it_is_zero() {
    let prices = uncut_protocol::Prices { input: 2.0, cache_read: 0.0, cache_write: 0.0, output: 0.0 };
    let billing = uncut_protocol::Billing { prices: Some(prices), ..Default::default() };
    for (cost, is_byok, dollars) in [
        (json!(0.25), false, 0.25),
        (json!(0.25), true, 0.75),
        (json!(0), true, 0.5),
        (json!(0), false, 2.0),
        (json!(-1), false, 2.0),
        (json!(null), false, 2.0),
    ] {
        let details = json!({"upstream_inference_cost": 0.5});
        let usage = json!({"prompt_tokens": 1_000_000, "cost": cost, "is_byok": is_byok, "cost_details": details});
        let usage = read(&[finish("stop"), json!({"usage": usage})]).unwrap().0.usage.unwrap();
        let logged: Usage = serde_json::from_value(json!(usage)).unwrap();
        assert_eq!(billing.price(&logged), Some(dollars), "{cost} {is_byok}");
    }
}
