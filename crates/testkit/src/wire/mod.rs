//! The server's side of each wire. A new wire is one more module that implements [`Wire`].

mod anthropic;
mod chat;
mod contract;
mod json;
mod ollama;
mod responses;

pub use self::anthropic::AnthropicWire;
pub use self::chat::ChatWire;
pub use self::contract::{Stream, Wire};
pub use self::ollama::OllamaWire;
pub use self::responses::ResponsesWire;
