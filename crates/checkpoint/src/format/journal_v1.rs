//! Format 1 of a journal. Users have these types on disk, so their fields and variants must stay as they are, in this order.

use std::ffi::OsString;
use std::io;

use serde::{Deserialize, Serialize};

use super::encoding::{decode as decode_one, encode as encode_one, split_version};
use super::record;
use super::v1::{Node, from_raw, to_raw};
use crate::scope::Scope;
use crate::snapshot::{self, Hash};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    project: OsString,
    other_folders: Vec<OsString>,
    git_folders: Vec<OsString>,
    excluded: Vec<OsString>,
    hidden: Vec<OsString>,
    base: Option<Hash>,
    run: String,
}

#[derive(Serialize, Deserialize)]
enum Record {
    Outside(Vec<Change>),
    Opened,
    Touched(Vec<OsString>),
    Own(Vec<Change>),
    Unclear(Vec<Change>),
    Closed,
}

#[derive(Serialize, Deserialize)]
struct Change {
    path: OsString,
    before: Node,
    after: Node,
}

pub fn encode_header(record::Header { scope, base, run }: &record::Header) -> io::Result<Vec<u8>> {
    let header = Header {
        project: scope.project.clone().into(),
        other_folders: to_raw(&scope.other_folders),
        git_folders: to_raw(&scope.git_folders),
        excluded: to_raw(&scope.excluded),
        hidden: to_raw(&scope.hidden),
        base: *base,
        run: run.clone(),
    };
    encode_one(&(VERSION - 1, header))
}

pub fn encode(record: &record::Record) -> io::Result<Vec<u8>> {
    let store = |snapshot::Change { path, before, after }: &snapshot::Change| Change {
        path: path.into(),
        before: (*before).into(),
        after: (*after).into(),
    };
    let changes = record.changes().iter().map(store).collect();
    encode_one(&match record {
        record::Record::Outside(_) => Record::Outside(changes),
        record::Record::Opened => Record::Opened,
        record::Record::Touched(paths) => Record::Touched(to_raw(paths)),
        record::Record::Own(_) => Record::Own(changes),
        record::Record::Unclear(_) => Record::Unclear(changes),
        record::Record::Closed => Record::Closed,
    })
}

pub fn decode(frames: &[&[u8]]) -> io::Result<(record::Header, Vec<record::Record>)> {
    let (first, rest) =
        frames.split_first().ok_or_else(|| io::Error::other("the checkpoint is damaged: it is empty"))?;
    let Header { project, other_folders, git_folders, excluded, hidden, base, run } =
        decode_one(split_version(first, VERSION)?)?;
    let scope = Scope {
        project: project.into(),
        other_folders: from_raw(other_folders),
        git_folders: from_raw(git_folders),
        excluded: from_raw(excluded),
        hidden: from_raw(hidden),
    };
    let records = rest.iter().map(|frame| decode_one(frame).map(migrate)).collect::<io::Result<_>>()?;
    Ok((record::Header { scope, base, run }, records))
}

fn migrate(record: Record) -> record::Record {
    let change = |Change { path, before, after }| snapshot::Change {
        path: path.into(),
        before: before.into(),
        after: after.into(),
    };
    let all = |changes: Vec<Change>| changes.into_iter().map(change).collect();
    match record {
        Record::Outside(changes) => record::Record::Outside(all(changes)),
        Record::Opened => record::Record::Opened,
        Record::Touched(paths) => record::Record::Touched(from_raw(paths)),
        Record::Own(changes) => record::Record::Own(all(changes)),
        Record::Unclear(changes) => record::Record::Unclear(all(changes)),
        Record::Closed => record::Record::Closed,
    }
}
