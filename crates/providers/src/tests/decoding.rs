use std::cell::RefCell;

use proptest::prelude::*;
use uncut_protocol::{Delta, Stop, Usage};

use super::*;
use crate::codec::{Decoded, Progress};
use crate::failure::Failure;
use crate::stream::Stream;
use crate::wire::codec;

pub(super) fn decode(wire: Wire, chunks: &[&[u8]]) -> Result<(Decoded, Vec<Delta>), Failure> {
    let deltas = RefCell::new(Vec::new());
    let on_delta = |delta| deltas.borrow_mut().push(delta);
    let mut stream = Stream::new(codec(wire));
    for chunk in chunks {
        if let Progress::Done(decoded) = stream.push(chunk, &on_delta)? {
            return Ok((decoded, deltas.take()));
        }
    }
    Ok((stream.finish(&on_delta)?, deltas.take()))
}

fn thought() -> Value {
    json!({"type": "reasoning", "id": "rs_1", "summary": [{"text": "Hm"}], "encrypted_content": "sealed"})
}

fn responses_sample() -> String {
    let usage = json!({
        "input_tokens": 9, "output_tokens": 4, "output_tokens_details": {"reasoning_tokens": 1},
        "input_tokens_details": {"cached_tokens": 3, "cache_write_tokens": 2},
    });
    let events = sse(&[
        json!({"type": "response.novel", "delta": {"a": 1}, "item": 7}),
        json!({"type": "response.reasoning_summary_text.delta", "delta": "Hm"}),
        done(thought()),
        json!({"type": "response.output_text.delta", "delta": "Grüß 🌍"}),
        done(said("Grüß 🌍")),
        done(called("c", "{\"cmd\":\"ls\"}")),
        json!({"type": "response.completed", "response": {"usage": usage}}),
    ]);
    format!("\u{feff}: hello\n\n{}", events.replace("\"summary\":", "\ndata:\"summary\":"))
}

fn ollama_sample() -> String {
    let calls = json!([{"id": "c", "function": {"name": "exec_command", "arguments": {"cmd": "ls"}}}]);
    let lines = [
        json!({"message": {"content": "", "thinking": "Hm"}, "done": false}),
        json!({"message": {"content": "Grüß 🌍"}, "done": false}),
        json!({"message": {"tool_calls": calls}, "done": false}),
        json!({"done": true, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 4}),
    ];
    lines.iter().map(|line| format!("{line}\n")).collect()
}

#[test]
fn a_stream_split_at_any_byte_gives_the_same_reply_and_one_cut_there_gives_none() {
    let plain = Usage { input: 9, output: 4, ..Usage::default() };
    let detailed = Usage { cached: 3, cache_write: 2, reasoning: 1, ..plain };
    for (wire, sample, usage) in
        [(Wire::Responses, responses_sample(), detailed), (Wire::Ollama, ollama_sample(), plain)]
    {
        for line_break in ["\n", "\r\n", "\r"] {
            let stream = sample.replace('\n', line_break);
            for at in 0..stream.len() {
                let (start, rest) = stream.as_bytes().split_at(at);
                let (reply, deltas) = decode(wire, &[start, rest]).unwrap();
                let expected = [Content::Reasoning("Hm".into()), text("Grüß 🌍"), call("c", "{\"cmd\":\"ls\"}")];
                assert_eq!(
                    (contents(&reply.parts), reply.stop, reply.usage),
                    (expected.into(), Stop::Finished, Some(usage))
                );
                assert_eq!(deltas, [Delta::Reasoning("Hm".into()), Delta::Text("Grüß 🌍".into())]);
                assert!(reply.parts.iter().flat_map(|part| &part.raw).all(|raw| !raw.get().contains(['\n', '\r'])));
                let broken = matches!(decode(wire, &[start]), Err(Failure::Broken(_)));
                assert_eq!(broken, at < stream.trim_end().len(), "cut at {at}");
            }
        }
    }
}

#[test]
fn only_whole_calls_survive_the_end_of_a_reply() {
    let incomplete = |output: Value| json!({"type": "response.incomplete", "response": {"output": output}});
    let listed = |output: Value| json!({"type": "response.completed", "response": {"output": output}});
    let added = |item: Value| json!({"type": "response.output_item.added", "item": item});
    let at =
        |index: u64, item: Value| json!({"type": "response.output_item.done", "output_index": index, "item": item});
    let custom = |status: &str| json!({"type": "custom_tool_call", "call_id": "p", "name": "apply_patch", "input": "P", "status": status});
    let (a, b) = (|| called("a", "{}"), || called("b", "{}"));
    let delta = json!({"type": "response.output_text.delta", "delta": "Half"});
    let refusal = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]});
    let (whole, cut) = (Stop::Finished, Stop::CutShort);
    for (events, expected, stop) in [
        (
            vec![done(a()), done(thought()), done(called("b", "{\"c")), incomplete(json!([]))],
            vec![call("a", "{}")],
            cut,
        ),
        (vec![done(thought()), added(called("b", "")), incomplete(json!([thought(), called("b", "")]))], vec![], cut),
        (vec![done(custom("incomplete")), incomplete(json!(null))], vec![], cut),
        (vec![done(custom("")), incomplete(json!(null))], vec![], cut),
        (vec![done(custom("completed")), incomplete(json!(null))], vec![patch("p", "P")], cut),
        (vec![delta, incomplete(json!([]))], vec![text("Half")], cut),
        (vec![done(said("Now")), added(a()), completed()], vec![text("Now")], cut),
        (vec![done(called("a", "{\"c")), completed()], vec![call("a", "{\"c")], whole),
        (vec![listed(json!([said("Hi"), {"type": "novel"}]))], vec![text("Hi"), Content::Opaque], whole),
        (vec![at(1, b()), at(0, a()), completed()], vec![call("a", "{}"), call("b", "{}")], whole),
        (vec![at(0, a()), at(0, b()), completed()], vec![call("a", "{}"), call("b", "{}")], whole),
        (vec![at(0, a()), at(0, a()), completed()], vec![call("a", "{}")], whole),
        (vec![done(refusal), completed()], vec![text("No.")], whole),
    ] {
        let stream = sse(&events);
        let (reply, _) = decode(Wire::Responses, &[stream.as_bytes()]).unwrap();
        assert_eq!((contents(&reply.parts), reply.stop), (expected, stop), "{stream}");
    }
}

#[test]
fn an_item_is_kept_as_it_was_written() {
    let item = r#"{"type": "reasoning",  "z": 1.50, "a": "\u00e9"}"#;
    let stream = format!("data: {{\"type\":\"response.output_item.done\",\"item\":{item}}}\n\n");
    let (reply, _) =
        decode(Wire::Responses, &[stream.as_bytes(), sse(&[done(said("Hi")), completed()]).as_bytes()]).unwrap();
    assert_eq!(reply.parts[0].raw.as_ref().unwrap().get(), item);
}

#[test]
fn ollama_at_its_limit_is_cut_short() {
    let (reply, _) =
        decode(Wire::Ollama, &[br#"{"message":{"content":"a"},"done":true,"done_reason":"length"}"#]).unwrap();
    assert_eq!((contents(&reply.parts), reply.stop, reply.usage), (vec![text("a")], Stop::CutShort, None));
}

#[test]
fn endless_and_bottomless_events_are_refused() {
    let megabyte = vec![b'x'; 1 << 20];
    assert!(matches!(decode(Wire::Responses, &[&megabyte[..]; 33]), Err(Failure::TooLarge)));
    let deep = format!("{}{}", "[".repeat(50_000), "]".repeat(50_000));
    let stream = format!("data: {{\"type\":\"response.output_item.done\",\"item\":{deep}}}\n\n");
    assert!(matches!(decode(Wire::Responses, &[stream.as_bytes()]), Err(Failure::Broken(_))));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damage_has_the_same_outcome_however_the_stream_is_split(
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        size in 1..40usize,
    ) {
        for (wire, sample) in [(Wire::Responses, responses_sample()), (Wire::Ollama, ollama_sample())] {
            let mut bytes = sample.into_bytes();
            for (at, byte) in &damage {
                *at.get_mut(&mut bytes) = *byte;
            }
            let pieces: Vec<&[u8]> = bytes.chunks(size).collect();
            prop_assert_eq!(format!("{:?}", decode(wire, &pieces)), format!("{:?}", decode(wire, &[&bytes])));
        }
    }
}
