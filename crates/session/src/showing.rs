//! The record of which bytes of an output the model was shown.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use uncut_protocol::{Document, Event, OutputId};

use crate::Ranges;

/// What the gate showed of an output. All positions are byte offsets into the stored output.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Showing {
    pub output: OutputId,
    /// The bytes that reached the gate for the first time. Empty when an output is read again.
    pub new: Range<u64>,
    pub shown: Ranges,
    /// Blobs, such as binary data, that got a label in place of their bytes. They are withheld, but not owed.
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub described: Ranges,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_search: bool,
    /// The document is not valid UTF-8.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_garbled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document: Option<Document>,
    /// The parts that are not of the document but of logs printed with it. They are not owed.
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub logs: Ranges,
    /// The most bytes that the model asked to see of a log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wish: Option<u64>,
    /// With a wish, the bytes that the log was allowed otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
}

impl Showing {
    /// Of an output of which nothing is shown yet.
    pub(crate) fn new(output: OutputId, new: Range<u64>) -> Self {
        let (shown, described, logs) = Default::default();
        Self {
            output,
            new,
            shown,
            described,
            logs,
            is_search: false,
            is_garbled: false,
            document: None,
            wish: None,
            limit: None,
        }
    }

    pub fn withheld(&self) -> Ranges {
        Ranges::from(self.new.clone()).without(&self.shown)
    }

    /// Tells a front end what the model was shown, and how much was withheld if anything was.
    pub fn events(&self) -> Vec<Event> {
        let (output, shown_bytes, withheld_bytes) = (self.output, self.shown.bytes(), self.withheld().bytes());
        let mut events = vec![Event::Shown { output, ranges: self.shown.iter().collect() }];
        if withheld_bytes > 0 {
            let name = self.document.as_ref().map(|document| document.name.clone());
            events.push(Event::Withheld { output, name, shown_bytes, total_bytes: shown_bytes + withheld_bytes });
        }
        if let Some(Document { name, .. }) = self.document.as_ref().filter(|_| self.is_garbled) {
            events.push(Event::Warning(format!(
                "{name} is not valid UTF-8, so the model sees U+FFFD in place of some of its characters."
            )));
        }
        events
    }
}
