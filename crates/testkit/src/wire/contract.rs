//! What the server's side of a wire must provide.

use serde_json::Value;

use crate::request::Item;
use crate::script::Reply;

pub trait Wire: Send + Sync + 'static {
    /// As `wire_api` spells it.
    fn name(&self) -> &'static str;
    /// The path in `base_url`.
    fn base_path(&self) -> &'static str;
    /// Where replies are asked for, below the base.
    fn reply_path(&self) -> &'static str;
    /// The field of a request that holds the history.
    fn history_field(&self) -> &'static str;
    fn items(&self, body: &Value) -> Vec<Item>;
    fn tools(&self, body: &Value) -> Vec<String>;
    /// This wire's own rules. The pairing of calls and results is checked for all wires.
    fn check(&self, body: &Value) -> Result<(), String>;
    /// `serial` differs for each reply, to make ids from.
    fn stream(&self, reply: &Reply, body: &Value, serial: usize) -> Stream;
    /// The reply as plain JSON, if `path` is one that does not stream.
    fn whole(&self, _path: &str, _reply: &Reply, _serial: usize) -> Option<Value> {
        None
    }
    fn error(&self, code: &str, message: &str) -> Value;
    fn other_endpoint(&self, _path: &str) -> Option<Value> {
        None
    }
}

/// A streamed reply, in two pieces. Between them it can be cut, stalled or held.
pub struct Stream {
    pub content_type: &'static str,
    /// Everything before the last part is finished.
    pub opening: String,
    pub keep_alive: &'static str,
    pub closing: String,
}
