//! What Anthropic's server refuses.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::wire::json::{list, require, text};

const MAX_BREAKPOINTS: usize = 4;

/// Signs thinking together with the system prompt, the tools, the earlier messages and the thinking before it.
pub(super) struct Signer {
    prefix: DefaultHasher,
    previous: Option<String>,
}

impl Signer {
    /// For the reply to this request.
    pub fn after(body: &Value) -> Self {
        verify(body).expect("the request was checked")
    }

    pub fn sign(&mut self, thinking: &str) -> String {
        let mut hasher = self.prefix.clone();
        thinking.hash(&mut hasher);
        let own = format!("{:x}", hasher.finish());
        format!("{own}:{}", self.previous.replace(own.clone()).unwrap_or_default())
    }

    fn cover<'a>(&mut self, blocks: impl IntoIterator<Item = &'a Value>) {
        let fields = blocks.into_iter().filter_map(Value::as_object).flatten();
        for field in fields.filter(|(name, _)| *name != "cache_control") {
            field.hash(&mut self.prefix);
        }
    }
}

fn verify(body: &Value) -> Result<Signer, String> {
    let mut signer = Signer { prefix: DefaultHasher::new(), previous: None };
    signer.cover(list(&body["tools"]).iter().chain(list(&body["system"])));
    for message in list(&body["messages"]) {
        let (thinking, rest): (Vec<_>, Vec<_>) =
            list(&message["content"]).iter().partition(|block| is(block, "thinking"));
        for block in thinking {
            let (expected, signature) = (signer.sign(&text(&block["thinking"])), text(&block["signature"]));
            // Thinking may be removed from the start of the history, so the first block left can have any forerunner.
            let holds = signature == expected || (expected.ends_with(':') && signature.starts_with(&expected));
            require(holds, "a `thinking` block is bound to a different conversation")?;
        }
        (&message["role"], &message["output_config"]).hash(&mut signer.prefix);
        signer.cover(rest);
    }
    Ok(signer)
}

pub(super) fn check(body: &Value) -> Result<(), String> {
    require(body["stream"] == true && body["max_tokens"].as_u64() > Some(0), "`stream` or `max_tokens` is missing")?;
    require(body["temperature"].is_null(), "`temperature` is not accepted")?;
    let messages = list(&body["messages"]);
    require(messages.first().is_some_and(|first| first["role"] == "user"), "the first message is not the user's")?;
    for (index, message) in messages.iter().enumerate() {
        let before = index.checked_sub(1).map_or(&Value::Null, |index| &messages[index]);
        check_message(before, message, messages.get(index + 1))
            .map_err(|fault| format!("messages.{index}: {fault}"))?;
    }
    let blocks = messages.iter().flat_map(|message| list(&message["content"]));
    let markable = blocks.chain(list(&body["system"])).chain(list(&body["tools"])).chain([body]);
    let breakpoints = markable.filter(|block| !block["cache_control"].is_null()).count();
    require(breakpoints <= MAX_BREAKPOINTS, "there are too many cache breakpoints")?;
    verify(body).map(drop)
}

fn check_message(before: &Value, message: &Value, after: Option<&Value>) -> Result<(), String> {
    let blocks = list(&message["content"]);
    require(!blocks.is_empty() || !message["output_config"].is_null(), "the content is empty")?;
    for block in blocks.iter().chain(blocks.iter().flat_map(|block| list(&block["content"]))) {
        require(!is(block, "text") || !text(&block["text"]).is_empty(), "a text block is empty")?;
    }
    if message["role"] == "system" {
        let is_placed = before["role"] == "user" && after.is_none_or(|after| after["role"] == "assistant");
        require(is_placed, "a system message must follow the user's, and be last or come before the model's")?;
    } else if message["role"] == "assistant" {
        let ends_in = |kind| blocks.last().is_some_and(|last| is(last, kind));
        require(!ends_in("thinking"), "the last block is `thinking`")?;
        require(after.is_some() || ends_in("web_search_tool_result"), "prefill is not supported")?;
    }
    let answers =
        after.map_or(&[][..], |after| list(&after["content"])).iter().take_while(|block| is(block, "tool_result"));
    let answered: Vec<_> = answers.map(|block| &block["tool_use_id"]).collect();
    for call in blocks.iter().filter(|block| is(block, "tool_use")) {
        require(
            text(&call["id"]).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            "a call's id is malformed",
        )?;
        require(call["input"].is_object(), "a call's input is not an object")?;
        require(answered.contains(&&call["id"]), "a call has no result at the start of the next message")?;
    }
    Ok(())
}

fn is(block: &Value, kind: &str) -> bool {
    block["type"] == kind
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn misplaced_messages_and_edited_prefixes_are_refused() {
        let says = |role: &str, text: &str| json!({"role": role, "content": [{"type": "text", "text": text}]});
        let body = |messages: Value| json!({"stream": true, "max_tokens": 1, "messages": messages});
        let (user, system) = (says("user", "hi"), says("system", "rule"));
        let signature = Signer::after(&body(json!([user]))).sign("hm");
        let thinking = json!({"type": "thinking", "thinking": "hm", "signature": signature});
        let reply = json!({"role": "assistant", "content": [thinking, {"type": "text", "text": "ok"}]});
        let call = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a", "input": {}}]});

        assert_eq!(check(&body(json!([user, reply, user, system]))), Ok(()));
        for (messages, expected) in [
            (json!([says("user", "edited"), reply, user]), "different conversation"),
            (json!([user, reply]), "prefill"),
            (json!([user, reply, system, user]), "system message"),
            (json!([user, system, user]), "system message"),
            (json!([user, call, user]), "no result"),
            (json!([says("user", "")]), "empty"),
        ] {
            crate::assert_has(&check(&body(messages)).unwrap_err(), expected);
        }
    }
}
