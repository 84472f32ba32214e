//! What the scripted model says, on any wire.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::Request;

/// Answers each request in turn. A list of replies becomes one, and says "Done." once it has run out.
pub struct Script(Box<dyn FnMut(&Request) -> Reply + Send>);

impl Script {
    pub fn from_fn(reply: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        Self(Box::new(reply))
    }

    /// Gives `replies`, and then asks `rest`.
    pub fn then(replies: impl Into<Vec<Reply>>, mut rest: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let mut replies = replies.into().into_iter();
        Self::from_fn(move |request| replies.next().unwrap_or_else(|| rest(request)))
    }

    /// Like `script`, but first makes each call that the newest item names after `Next:`.
    pub fn diligent(script: impl Into<Self>) -> Self {
        let mut script = script.into();
        Self::from_fn(move |request| request.next_call().unwrap_or_else(|| script.reply(request)))
    }

    pub(crate) fn reply(&mut self, request: &Request) -> Reply {
        self.0(request)
    }
}

impl From<Vec<Reply>> for Script {
    fn from(replies: Vec<Reply>) -> Self {
        Self::then(replies, |_| say("Done."))
    }
}

impl<const N: usize> From<[Reply; N]> for Script {
    fn from(replies: [Reply; N]) -> Self {
        Vec::from(replies).into()
    }
}

/// One response. The default is a finished reply with nothing in it.
#[derive(Clone, Default)]
pub struct Reply {
    pub(crate) parts: Vec<Part>,
    pub(crate) usage: Option<Usage>,
    pub(crate) ending: Ending,
    pub(crate) hold: Option<Hold>,
    pub(crate) error: Option<HttpError>,
    pub(crate) headers: Vec<(String, String)>,
}

#[derive(Clone)]
pub(crate) enum Part {
    Say(String),
    Think(String),
    Compaction,
    Search(String),
    Call { name: String, input: String, freeform: bool },
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Finished,
    OutOfTokens,
    Cut,
    Stalled,
}

#[derive(Clone)]
pub(crate) struct HttpError {
    pub status: u16,
    pub code: String,
    pub message: String,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub reasoning: u64,
}

/// Keeps a stream from ending until the test lets it.
#[derive(Clone, Default)]
pub struct Hold(Arc<AtomicBool>);

impl Hold {
    pub fn release(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_released(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

pub fn say(text: impl Into<String>) -> Reply {
    Part::Say(text.into()).into()
}

/// Reasoning. Where the wire has encrypted content, that is `sealed:` and the same text.
pub fn think(text: impl Into<String>) -> Reply {
    Part::Think(text.into()).into()
}

/// The provider's own compaction, on the Responses wire. Its encrypted content is `sealed:history`.
pub fn compaction() -> Reply {
    Part::Compaction.into()
}

/// The provider's own web search. On the Anthropic wire, a reply that ends in one is paused.
pub fn search(query: &str) -> Reply {
    Part::Search(query.into()).into()
}

pub fn call(name: &str, arguments: Value) -> Reply {
    call_raw(name, &arguments.to_string())
}

/// A call whose arguments need not be JSON.
pub fn call_raw(name: &str, arguments: &str) -> Reply {
    Part::Call { name: name.into(), input: arguments.into(), freeform: false }.into()
}

/// A call to a tool that takes plain text.
pub fn freeform(name: &str, input: &str) -> Reply {
    Part::Call { name: name.into(), input: input.into(), freeform: true }.into()
}

pub fn shell(command: &str) -> Reply {
    call("exec_command", json!({ "cmd": command }))
}

pub fn http_error(status: u16, code: &str, message: &str) -> Reply {
    Reply { error: Some(HttpError { status, code: code.into(), message: message.into() }), ..Reply::default() }
}

impl From<Part> for Reply {
    fn from(part: Part) -> Self {
        Self { parts: vec![part], ..Self::default() }
    }
}

impl Reply {
    /// Adds what `other` says or calls to this reply.
    pub fn and(mut self, other: Self) -> Self {
        self.parts.extend(other.parts);
        self
    }

    /// Without this, the input is a quarter of the request's bytes.
    pub fn usage(self, usage: Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Ends in good order, but at the output limit.
    pub fn out_of_tokens(self) -> Self {
        Self { ending: Ending::OutOfTokens, ..self }
    }

    /// Drops the connection before the last part is finished.
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Goes no further than [`Reply::cut`], but sends keep-alives until the client leaves.
    pub fn stalled(self) -> Self {
        Self { ending: Ending::Stalled, ..self }
    }

    /// Waits before the last part is finished, until `hold` is released.
    pub fn held(self, hold: &Hold) -> Self {
        Self { hold: Some(hold.clone()), ..self }
    }
}

impl Request {
    /// The call that the newest item names after its last `Next:`.
    pub fn next_call(&self) -> Option<Reply> {
        let (name, rest) = self.newest().rsplit_once("Next: ")?.1.split_once(' ')?;
        Some(call(name, serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()?))
    }
}
