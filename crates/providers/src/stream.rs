//! Splits a reply's bytes into events, and feeds them to a wire's decoder.

use std::mem::take;

use uncut_protocol::Delta;

use crate::codec::{Codec, Decoded, Decoder, Framing, Progress};
use crate::failure::Failure;

/// The last event of a Responses stream repeats the whole reply, and takes a few megabytes at most.
const MAX_EVENT_BYTES: usize = 32 << 20;
/// A reply of 128,000 tokens, with an event for each, takes some 40 MB.
const MAX_STREAM_BYTES: usize = 256 << 20;

pub(crate) struct Stream {
    framing: Framing,
    decoder: Box<dyn Decoder>,
    line: Vec<u8>,
    after_carriage_return: bool,
    /// The `data` lines of the event being read.
    data: String,
    received: usize,
}

impl Stream {
    pub fn new(codec: &dyn Codec) -> Self {
        Self {
            framing: codec.facts().framing,
            decoder: codec.decoder(),
            line: Vec::new(),
            after_carriage_return: false,
            data: String::new(),
            received: 0,
        }
    }

    /// Bytes after the terminal event are ignored.
    pub fn push(&mut self, mut bytes: &[u8], on_delta: &dyn Fn(Delta)) -> Result<Progress, Failure> {
        self.received = self.received.saturating_add(bytes.len());
        let mut progress = Progress::Idle;
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let completes_crlf = self.after_carriage_return && self.line.is_empty() && end == 0 && bytes[0] == b'\n';
            self.after_carriage_return = bytes[end] == b'\r';
            self.line.extend_from_slice(&bytes[..end]);
            bytes = &bytes[end + 1..];
            if !completes_crlf {
                match self.end_line(on_delta)? {
                    Progress::Idle => {}
                    Progress::Ping if matches!(progress, Progress::Advanced) => {}
                    sign @ (Progress::Ping | Progress::Advanced) => progress = sign,
                    done @ Progress::Done(_) => return Ok(done),
                }
            }
        }
        self.line.extend_from_slice(bytes);
        if self.line.len() + self.data.len() > MAX_EVENT_BYTES || self.received > MAX_STREAM_BYTES {
            return Err(Failure::TooLarge);
        }
        Ok(progress)
    }

    /// Reads what is left when the body ends, since a last event may lack its line break.
    pub fn finish(&mut self, on_delta: &dyn Fn(Delta)) -> Result<Decoded, Failure> {
        let early = || Failure::Broken("it ended before the reply did".into());
        match self.push(b"\n\n\n", on_delta) {
            Ok(Progress::Done(decoded)) => Ok(decoded),
            Ok(_) => self.decoder.end_of_body().ok_or_else(early),
            Err(Failure::Broken(_)) => Err(early()),
            Err(failure) => Err(failure),
        }
    }

    fn end_line(&mut self, on_delta: &dyn Fn(Delta)) -> Result<Progress, Failure> {
        let line = take(&mut self.line);
        let line = uncut_text::decode(&line);
        if self.framing == Framing::JsonLines {
            return self.dispatch(&line, on_delta);
        }
        if line.is_empty() {
            let data = take(&mut self.data);
            return self.dispatch(&data, on_delta);
        }
        if let Some(data) = line.strip_prefix("data:") {
            // A line break can only fall between JSON tokens. A space means the same, and fits in a log line.
            self.data.push_str(data);
            self.data.push(' ');
        }
        Ok(Progress::Idle)
    }

    fn dispatch(&mut self, data: &str, on_delta: &dyn Fn(Delta)) -> Result<Progress, Failure> {
        match data.trim() {
            "" => Ok(Progress::Idle),
            data => self.decoder.event(data, on_delta),
        }
    }
}
