//! The wire formats, each in a module that implements [`Codec`].

mod anthropic;
mod chat;
mod ollama;
mod responses;

use uncut_protocol::Wire;

use crate::codec::Codec;

pub(crate) fn codec(wire: Wire) -> &'static dyn Codec {
    match wire {
        Wire::Responses => &responses::Responses,
        Wire::Chat => &chat::Chat,
        Wire::Anthropic => &anthropic::Anthropic,
        Wire::Ollama => &ollama::Ollama,
    }
}
