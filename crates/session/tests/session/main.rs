#![allow(clippy::unwrap_used, clippy::panic, reason = "tests")]

mod blobs;
mod causes;
mod compaction;
mod digests;
mod interrupts;
mod kit;
mod ledger;
mod paging;
mod prefix;
mod rewind;
mod searches;
mod storage;
