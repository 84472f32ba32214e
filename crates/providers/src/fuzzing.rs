//! The decoders without a connection, for the targets in `fuzz/`.

use std::cell::RefCell;

use uncut_protocol::{Delta, Fault, Request, Response, Wire};

use crate::codec::{Decoded, Progress};
use crate::endpoint::Endpoint;
use crate::settings::ProviderSettings;
use crate::stream::Stream;
use crate::{fault, wire};

/// Reads `chunks` as the body of the answer to `request`.
pub fn decode<'a>(
    request: &Request,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> (Result<Response, Fault>, Vec<Delta>) {
    let deltas = RefCell::new(Vec::new());
    let on_delta = |delta| deltas.borrow_mut().push(delta);
    let mut stream = Stream::new(wire::codec(request.setup.origin.wire));
    let read = || {
        for chunk in chunks {
            if let Progress::Done(decoded) = stream.push(chunk, &on_delta)? {
                return Ok(decoded);
            }
        }
        stream.finish(&on_delta)
    };
    (read().map(response).map_err(|failure| fault::classify(failure, &endpoint(), request)), deltas.take())
}

/// Reads the answer of `/responses/compact`.
pub fn decode_compacted(body: &[u8]) -> Option<Response> {
    let compaction = wire::codec(Wire::Responses).facts().compaction?;
    (compaction.decode)(body).ok().map(response)
}

fn response(Decoded { parts, stop, usage }: Decoded) -> Response {
    Response { parts, stop, usage, request_hash: String::new() }
}

/// Only its name is used.
fn endpoint() -> Endpoint {
    let settings = ProviderSettings { base_url: Some("http://server.invalid".into()), ..ProviderSettings::default() };
    Endpoint::new(&settings, None, &|_| None).expect("the address is valid")
}
