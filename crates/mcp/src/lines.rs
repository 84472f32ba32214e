//! Messages over a program's stdin and stdout, a line each.
//!
//! The SDK's own reader passes over an answer that it cannot parse, and the call then waits out its time limit.

use std::io;

use rmcp::RoleClient;
use rmcp::model::{ErrorData, ServerJsonRpcMessage};
use rmcp::service::TxJsonRpcMessage;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, BufReader, Empty};
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::settings::MAX_MESSAGE_BYTES;

const MAX_DEPTH: usize = 100;
/// A value takes some hundred bytes of memory, however short its text.
const MAX_VALUES: usize = 500_000;
const MAX_OUTLINE_BYTES: usize = 1000;

pub(crate) struct Lines {
    sender: AsyncRwTransport<RoleClient, Empty, Sender>,
    output: BufReader<Receiver>,
    line: Line,
}

/// What has arrived of one line.
#[derive(Default)]
struct Line {
    /// Left empty once it is over the limit.
    bytes: Vec<u8>,
    len: usize,
    /// The line with each inner object and list emptied, so that its id can be read whatever else it holds.
    outline: Vec<u8>,
    depth: usize,
    deepest: usize,
    values: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Lines {
    pub fn new(output: Receiver, input: Sender) -> Self {
        let sender = AsyncRwTransport::new(tokio::io::empty(), input);
        Self { sender, output: BufReader::with_capacity(64 << 10, output), line: Line::default() }
    }
}

impl Transport<RoleClient> for Lines {
    type Error = io::Error;

    fn send(&mut self, item: TxJsonRpcMessage<RoleClient>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.sender.send(item)
    }

    /// Cancel-safe.
    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let arrived = self.output.fill_buf().await.ok().filter(|bytes| !bytes.is_empty())?;
            let part = arrived.split_inclusive(|byte| *byte == b'\n').next()?;
            let (len, is_whole) = (part.len(), part.ends_with(b"\n"));
            self.line.push(part);
            self.output.consume(len);
            if is_whole && let Some(message) = std::mem::take(&mut self.line).into_message() {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.sender.close().await
    }
}

impl Line {
    fn push(&mut self, part: &[u8]) {
        self.len += part.len();
        if self.len <= MAX_MESSAGE_BYTES {
            self.bytes.extend_from_slice(part);
        } else {
            self.bytes = Vec::new();
        }
        for &byte in part {
            let depth_before = self.depth;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'{' | b'[' => (self.depth, self.values) = (self.depth + 1, self.values + 1),
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                b',' => self.values += 1,
                _ => {}
            }
            self.deepest = self.deepest.max(self.depth);
            if depth_before.min(self.depth) <= 1 && self.outline.len() < MAX_OUTLINE_BYTES {
                self.outline.push(byte);
            }
        }
    }

    /// An answer that cannot be used becomes an error for its call. Any other such line, as a server's log is, is nothing.
    fn into_message(self) -> Option<ServerJsonRpcMessage> {
        let problem = if self.len > MAX_MESSAGE_BYTES {
            format!("is over the limit of {} MiB. Ask for less", MAX_MESSAGE_BYTES >> 20)
        } else if self.deepest > MAX_DEPTH {
            format!("is nested deeper than the limit of {MAX_DEPTH}")
        } else if self.values > MAX_VALUES {
            format!("holds more than the limit of {MAX_VALUES} values. Ask for less")
        } else {
            match serde_json::from_str(&uncut_text::decode(&self.bytes)) {
                Ok(message) => return Some(message),
                Err(error) => format!("is not valid: {error}"),
            }
        };
        let outline: serde_json::Value = serde_json::from_slice(&self.outline).ok()?;
        let id = serde_json::from_value(outline["id"].clone()).ok().filter(|_| outline.get("method").is_none())?;
        Some(ServerJsonRpcMessage::error(ErrorData::parse_error(format!("its answer {problem}"), None), Some(id)))
    }
}
