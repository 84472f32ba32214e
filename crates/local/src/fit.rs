//! Keeping requests that are too long from a server that would drop part of them and answer all the same.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use uncut_protocol::{Content, Delta, Fault, FaultKind, Item, Message, Model, Request, Response, Setup, ToolResult};

use uncut_providers::{as_sent, asking_for_update};

const TOKENS_PER_IMAGE: u64 = 2500;
/// What a chat template puts around a message or a tool.
const FRAMING_TOKENS: u64 = 8;

/// `model`, but a request that may not fit its setup's window is an overflow and is not sent.
pub fn within_window(model: Arc<dyn Model>) -> Arc<dyn Model> {
    Arc::new(WithinWindow { model, counted: Mutex::default() })
}

struct WithinWindow {
    model: Arc<dyn Model>,
    /// The last request that the server counted, with its tokens.
    counted: Mutex<Option<(Request, u64)>>,
}

#[async_trait]
impl Model for WithinWindow {
    async fn respond(&self, request: &Request, on_delta: &(dyn Fn(Delta) + Sync)) -> Result<Response, Fault> {
        let sent = as_sent(request);
        let guess = setup_tokens(&sent.setup) + items_tokens(&sent.items);
        let (tokens, window) = (self.refine(guess, request), request.setup.context_window);
        if tokens > window {
            let message = format!(
                "The request may take {tokens} tokens and the model's window is {window}, so it was not sent: the \
                 server could drop part of it and not say so. Load the model with a larger context."
            );
            return Err(Fault::new(FaultKind::Overflow, message));
        }
        let response = self.model.respond(request, on_delta).await?;
        // Some servers leave cached tokens out of their count, so one far below the guess is not used.
        let count = response.usage.map(|usage| usage.input).filter(|&count| count >= guess / 2);
        *self.counted() = count.map(|count| (request.clone(), count));
        Ok(response)
    }
}

impl WithinWindow {
    /// Puts the server's own count in place of the guess for the items that it has seen.
    fn refine(&self, guess: u64, request: &Request) -> u64 {
        let counted = self.counted();
        let Some((last, count)) = counted.as_ref().filter(|(last, _)| Arc::ptr_eq(&last.setup, &request.setup)) else {
            return guess;
        };
        let shared = last.items.iter().zip(&request.items).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
        let at_most = count.saturating_add(items_tokens(&request.items[shared..]));
        if shared == last.items.len() { at_most } else { at_most.min(guess) }
    }

    fn counted(&self) -> MutexGuard<'_, Option<(Request, u64)>> {
        self.counted.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn setup_tokens(setup: &Setup) -> u64 {
    let tools = setup.tools.iter().map(|tool| {
        text_tokens(&tool.name) + text_tokens(&tool.description) + text_tokens(&tool.parameters.to_string())
    });
    text_tokens(&setup.base_prompt) + tools.map(|tokens| tokens + FRAMING_TOKENS).sum::<u64>()
}

fn items_tokens(items: &[Arc<Item>]) -> u64 {
    let content_tokens = |content: &Content| match content {
        Content::Text(text) | Content::Reasoning(text) => text_tokens(text),
        Content::Call(call) => text_tokens(&call.name) + text_tokens(&call.input) + FRAMING_TOKENS,
        _ => 0,
    };
    let tokens = items.iter().map(|item| match &**item {
        Item::Message(Message { text, images, .. }) | Item::Result(ToolResult { text, images, .. }) => {
            text_tokens(text) + images.len() as u64 * TOKENS_PER_IMAGE
        }
        Item::Reply(reply) => reply.parts.iter().map(|part| content_tokens(&part.content)).sum(),
        Item::Update(update) => text_tokens(&asking_for_update(update)),
    });
    tokens.map(|tokens| tokens + FRAMING_TOKENS).sum()
}

/// Three bytes a token, except that most open models spend a token on each digit.
fn text_tokens(text: &str) -> u64 {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    (digits + (text.len() - digits).div_ceil(3)) as u64
}
