//! What a wire must say about itself. A codec is pure: it performs no I/O.

use std::sync::Arc;

use serde_json::Value;
use uncut_protocol::{Capabilities, Delta, Item, ReplyPart, Request, Setup, Stop, Usage};

use crate::failure::Failure;

pub(crate) trait Codec: Sync {
    fn facts(&self) -> Facts;

    /// Whether the provider can be asked to search the web for a model with these capabilities.
    fn has_web_search(&self, model: &Capabilities) -> bool;

    /// Where a request goes, below the base URL.
    fn path(&self, _setup: &Setup) -> String {
        self.facts().path.to_owned()
    }

    /// A header that this request needs, beside the provider's.
    fn header(&self, _request: &Request) -> Option<(&'static str, &'static str)> {
        None
    }

    fn head(&self, setup: &Setup) -> Head;

    /// For a wire that moves items of the first run into the head.
    fn head_before(&self, setup: &Setup, _opening: &[Arc<Item>]) -> Head {
        self.head(setup)
    }

    /// An item as elements of the head's list, each in JSON. `native` says that the item, or the
    /// reply that it answers, came from `setup.origin`.
    fn item(&self, setup: &Setup, item: &Item, native: bool) -> Vec<String>;

    /// For a wire that joins, orders or marks items. Each element comes with the index in the run of its first item.
    fn run(&self, setup: &Setup, run: &Run) -> Vec<(usize, String)> {
        run.elements(|_, item| self.item(setup, item, run.native))
    }

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// What the transport and the encoder need to know about a wire.
pub(crate) struct Facts {
    /// Below the base URL.
    pub path: &'static str,
    pub framing: Framing,
    /// The headers that carry an API key.
    pub key_headers: &'static [KeyHeader],
    /// Sent with every request, unless `http_headers` gives another value.
    pub headers: &'static [(&'static str, &'static str)],
    /// The fields of the head that are left out once a server refuses them.
    pub optional_fields: &'static [OptionalField],
    /// The results of one reply are the blocks of one message.
    pub joins_results: bool,
    pub compaction: Option<Compaction>,
    /// It can run over the connection in `websocket/`.
    pub has_websocket_mode: bool,
    /// Each request tells the server to refuse input that does not fit, where it might otherwise drop some.
    pub forbids_truncation: bool,
}

impl Facts {
    /// A wire with only what every wire must have.
    pub fn basic(path: &'static str, framing: Framing, key_headers: &'static [KeyHeader]) -> Self {
        Self {
            path,
            framing,
            key_headers,
            headers: &[],
            optional_fields: &[],
            joins_results: false,
            compaction: None,
            has_websocket_mode: false,
            forbids_truncation: false,
        }
    }
}

pub(crate) struct OptionalField {
    /// Its place in the body. `*` stands for any element of a list.
    pub path: &'static str,
    /// What an error may call it, beside its last name. In lower case.
    pub phrases: &'static [&'static str],
}

pub(crate) const fn optional(path: &'static str, phrases: &'static [&'static str]) -> OptionalField {
    OptionalField { path, phrases }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    ServerSentEvents,
    JsonLines,
}

pub(crate) enum KeyHeader {
    /// `Authorization: Bearer KEY`.
    Bearer,
    /// The key alone, in the header of this name.
    Named(&'static str),
}

/// The two ways to ask a provider for its own compaction.
pub(crate) struct Compaction {
    /// For `v1`: an endpoint, the head of its request, and the reader of its answer.
    pub path: &'static str,
    pub head: fn(&Setup) -> Head,
    pub decode: fn(&[u8]) -> Result<Decoded, Failure>,
    /// For `v2`: the element that ends an ordinary request.
    pub trigger: &'static str,
}

/// One reply, or all the items between two replies.
pub(crate) struct Run<'a> {
    pub items: &'a [Arc<Item>],
    /// All the items before it.
    pub earlier: &'a [Arc<Item>],
    pub native: bool,
    /// The index of the last item that a project's sessions share.
    pub preamble_end: Option<usize>,
}

impl Run<'_> {
    pub fn elements(&self, encode: impl Fn(usize, &Item) -> Vec<String>) -> Vec<(usize, String)> {
        let items = self.items.iter().enumerate();
        items.flat_map(|(index, item)| encode(index, item).into_iter().map(move |element| (index, element))).collect()
    }
}

/// A request's body, up to the first item.
pub(crate) struct Head {
    /// An object with at least one field.
    pub fields: Value,
    /// The name of the last field, which lists the conversation.
    pub list: &'static str,
    /// What that list starts with.
    pub elements: Vec<String>,
}

/// Builds one reply from the events of its stream.
pub(crate) trait Decoder: Send {
    fn event(&mut self, data: &str, on_delta: &dyn Fn(Delta)) -> Result<Progress, Failure>;

    /// The reply, if it is whole without a terminal event.
    fn end_of_body(&mut self) -> Option<Decoded> {
        None
    }
}

#[derive(Debug)]
pub(crate) enum Progress {
    /// Nothing shows that the model is at work.
    Idle,
    /// The server says that it is still there.
    Ping,
    Advanced,
    Done(Decoded),
}

#[derive(Debug)]
pub(crate) struct Decoded {
    /// Call ids are as the server sent them, so they may be empty or repeated.
    pub parts: Vec<ReplyPart>,
    pub stop: Stop,
    pub usage: Option<Usage>,
}
