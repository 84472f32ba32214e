//! From a request to its bytes.

use std::sync::Arc;

use bytes::Bytes;
use uncut_protocol::{Item, RemoteCompaction, Request, Setup};

use crate::codec::{Head, Run};
use crate::{constrained, markers, optional, wire};

/// The body that is sent for a request. It depends on nothing else.
pub fn encode(request: &Request) -> Vec<u8> {
    Encoder::default().body_for(request)
}

/// Remembers the last body, so that only the runs added since are serialised.
#[derive(Default)]
pub struct Encoder {
    /// Holding the setup and the items keeps their addresses from being reused.
    last: Option<Request>,
    /// The body, with the list of items still open.
    open_body: Vec<u8>,
    /// The last body as it was given out. While this is set, it has the buffer of `open_body`.
    sent: Option<Bytes>,
    /// For each element of that list, the index of the first item in it.
    owners: Vec<Option<usize>>,
    /// Where each element starts in the body.
    starts: Vec<usize>,
    marks: Vec<Mark>,
}

/// The state at the end of a run.
#[derive(Default, Clone, Copy)]
struct Mark {
    items: usize,
    bytes: usize,
    elements: usize,
    /// The latest reply came from the model being asked.
    native: bool,
}

impl Encoder {
    /// The same bytes as [`encode`] gives.
    pub fn body_for(&mut self, request: &Request) -> Vec<u8> {
        self.encode(&constrained::as_sent(request)).into()
    }

    /// For a request that is already rewritten for its tool mode.
    pub(crate) fn encode(&mut self, request: &Request) -> Bytes {
        let codec = wire::codec(request.setup.origin.wire);
        let compaction = codec.facts().compaction;
        if let (RemoteCompaction::V1, Some(compaction)) = (request.compaction(), &compaction) {
            // That endpoint takes no updates.
            let items = request.items.iter().filter(|item| !matches!(***item, Item::Update(_))).cloned().collect();
            let mut encoder = Self::default();
            encoder.start(&request.setup, (compaction.head)(&request.setup));
            encoder.add_runs(&Request { items, ..request.clone() });
            return encoder.close_body();
        }
        if let Some(sent) = self.sent.take() {
            // This copies nothing, unless the last request still holds its body.
            self.open_body = sent.into();
        }
        if !self.rewind_for(request) {
            let opening = runs(&request.items).next().unwrap_or_default();
            self.start(&request.setup, codec.head_before(&request.setup, opening));
        }
        self.add_runs(request);
        self.last = Some(request.clone());
        if let (RemoteCompaction::V2, Some(compaction)) = (request.compaction(), &compaction) {
            self.append(None, compaction.trigger);
        }
        match self.body_with_marker(&request.setup) {
            Some(body) => body.into(),
            None => self.close_body(),
        }
    }

    /// The index of the first item in this element of the last body's list.
    pub(crate) fn item_at(&self, element: usize) -> Option<usize> {
        *self.owners.get(element)?
    }

    /// Goes back to the end of the last run that `request` shares with the last body. False if there is none.
    fn rewind_for(&mut self, request: &Request) -> bool {
        let same_start =
            |last: &&Request| Arc::ptr_eq(&last.setup, &request.setup) && last.preamble == request.preamble;
        let Some(last) = self.last.as_ref().filter(same_start) else { return false };
        let items = &request.items;
        let shared = last.items.iter().zip(items).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
        let ends_a_run = |count: usize| items.get(count).is_none_or(|next| !share_a_run(&items[count - 1], next));
        let last_valid = self.marks.iter().rposition(|mark| mark.items <= shared && ends_a_run(mark.items));
        self.marks.truncate(last_valid.map_or(0, |index| index + 1));
        let Some(mark) = self.marks.last() else { return false };
        self.open_body.truncate(mark.bytes);
        self.owners.truncate(mark.elements);
        self.starts.truncate(mark.elements);
        true
    }

    fn start(&mut self, setup: &Setup, mut head: Head) {
        optional::remove_refused(setup, &mut head.fields);
        let mut fields = head.fields.to_string();
        fields.pop();
        *self = Self { open_body: format!("{fields},\"{}\":[", head.list).into_bytes(), ..Self::default() };
        for element in &head.elements {
            self.append(None, element);
        }
    }

    fn add_runs(&mut self, request: &Request) {
        let setup: &Setup = &request.setup;
        let Mark { items: mut start, mut native, .. } = self.marks.last().copied().unwrap_or_default();
        for items in runs(&request.items[start..]) {
            if let Item::Reply(reply) = &*items[0] {
                native = reply.origin == setup.origin;
            }
            let preamble_end = request.preamble.checked_sub(start + 1);
            let run = Run { items, earlier: &request.items[..start], native, preamble_end };
            for (index, element) in wire::codec(setup.origin.wire).run(setup, &run) {
                self.append(Some(start + index), &element);
            }
            start += items.len();
            self.marks.push(Mark { items: start, bytes: self.open_body.len(), elements: self.owners.len(), native });
        }
    }

    fn append(&mut self, owner: Option<usize>, element: &str) {
        if !self.owners.is_empty() {
            self.open_body.push(b',');
        }
        self.starts.push(self.open_body.len());
        self.open_body.extend_from_slice(element.as_bytes());
        self.owners.push(owner);
    }

    /// The body with a cache marker on the last message that can take one, if this setup wants that.
    fn body_with_marker(&self, setup: &Setup) -> Option<Vec<u8>> {
        if !markers::marks_last_message(setup) {
            return None;
        }
        let body = &self.open_body;
        self.starts.iter().enumerate().rev().find_map(|(index, &start)| {
            // A comma comes ahead of the next element.
            let end = self.starts.get(index + 1).map_or(body.len(), |next| next - 1);
            let marked = markers::marked(setup, &body[start..end])?;
            Some([&body[..start], marked.as_bytes(), &body[end..], b"]}"].concat())
        })
    }

    fn close_body(&mut self) -> Bytes {
        self.open_body.extend_from_slice(b"]}");
        self.sent.insert(std::mem::take(&mut self.open_body).into()).clone()
    }
}

fn runs(items: &[Arc<Item>]) -> impl Iterator<Item = &[Arc<Item>]> {
    items.chunk_by(|item, next| share_a_run(item, next))
}

fn share_a_run(item: &Item, next: &Item) -> bool {
    !matches!(item, Item::Reply(_)) && !matches!(next, Item::Reply(_))
}
