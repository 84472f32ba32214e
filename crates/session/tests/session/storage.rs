use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use proptest::prelude::*;
use serde_json::json;
use uncut_protocol::{Item, OutputKind};
use uncut_session::{CompactionCause, Error, Keep, Limits, Session, Summary};

use crate::kit::*;

fn three_turns() -> Bench {
    let mut bench = Bench::new(5000);
    for turn in 1..=3 {
        bench.say(&format!("ASK {turn}"));
        bench.print(format!("RESULT {turn}"), OutputKind::default());
        bench.answer();
    }
    bench
}

fn edit_log(folder: &Path, edit: impl FnOnce(&mut Vec<Vec<u8>>)) {
    let log = fs::read(folder.join("log.jsonl")).unwrap();
    let mut lines = log.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
    edit(&mut lines);
    fs::write(folder.join("log.jsonl"), lines.concat()).unwrap();
}

#[test]
fn a_byte_order_mark_is_no_damage_but_a_byte_that_is_not_text_is() {
    let bench =
        three_turns().reopen(|folder| edit_log(folder, |lines| lines[0] = [b"\xEF\xBB\xBF", &lines[0][..]].concat()));
    assert_eq!(bench.session.damage(), [""; 0]);

    let bench = bench.reopen(|folder| {
        edit_log(folder, |lines| {
            let at = lines[2].windows(5).position(|bytes| bytes == b"ASK 1").unwrap();
            lines[2][at] = 0xFF;
        })
    });
    assert!(bench.session.damage()[0].contains("log.jsonl:3:"));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_damaged_line_costs_only_itself(at in 2..17usize, kept in 1..40usize, junk in "[\\x00a-z{\"]{0,9}\n?") {
        let mut lost = String::new();
        let bench = three_turns().reopen(|folder| edit_log(folder, |lines| {
            lost = String::from_utf8_lossy(&lines[at]).into_owned();
            lines[at].splice(kept.., junk.bytes());
        }));
        prop_assert_eq!(bench.session.damage().len(), 1);
        let place = format!("log.jsonl:{}:", at + 1);
        prop_assert!(bench.session.damage()[0].contains(&place));
        for text in ["ASK 1", "ASK 2", "ASK 3", "RESULT 1", "RESULT 2", "RESULT 3"] {
            prop_assert_eq!(bench.history().contains(text), !lost.contains(text), "{}", text);
        }
        let items = bench.session.request().unwrap().items;
        let calls: usize = items.iter().map(|item| if let Item::Reply(reply) = &**item { reply.calls().count() } else { 0 }).sum();
        prop_assert_eq!(calls, items.iter().filter(|item| matches!(***item, Item::Result(_))).count());
        prop_assert!(bench.reopen(|_| ()).session.damage().is_empty());
    }
}

#[test]
fn a_compacted_log_survives_damage_that_moves_its_records() {
    let mut bench = three_turns();
    bench.session.compact(CompactionCause::Requested, Summary::None, Keep::Usual).unwrap();
    let history = bench.history();
    assert_eq!(bench.reopen(|folder| edit_log(folder, |lines| lines.insert(1, b"junk\r\n".into()))).history(), history);
}

#[test]
fn a_compacted_log_survives_an_offset_that_no_file_can_have() {
    let mut bench = three_turns();
    bench.session.compact(CompactionCause::Requested, Summary::None, Keep::Usual).unwrap();
    let history = bench.history();
    let spoil = |folder: &Path| {
        let log = fs::read_to_string(folder.join("log.jsonl")).unwrap();
        let (before, rest) = log.split_once(r#""offset":"#).unwrap();
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        fs::write(folder.join("log.jsonl"), format!(r#"{before}"offset":{}{after}"#, u64::MAX)).unwrap();
    };
    assert_eq!(bench.reopen(spoil).history(), history);
}

#[test]
fn a_killed_call_is_answered_with_its_output_so_far() {
    let mut bench = Bench::new(5000);
    let call = bench.call("tool");
    bench.session.start_call(&call).unwrap().append(b"HALF WAY").unwrap();
    let text = bench.reopen(|_| {}).last_text();
    assert!(text.contains("outcome unknown") && text.ends_with("HALF WAY"), "{text}");
}

#[test]
fn a_session_is_private_and_has_one_writer() {
    let bench = three_turns();
    let folder = bench.session.folder();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(matches!(Session::open(folder, Limits::default()), Err(Error::InUse(_))));
    assert!(matches!(uncut_session::compress(folder), Err(Error::InUse(_))));
    assert!(matches!(uncut_session::delete(folder), Err(Error::InUse(_))));
}

#[test]
fn a_compressed_session_can_be_forked_and_resumed() {
    let (bench, elsewhere) = (three_turns(), tempfile::tempdir().unwrap());
    let history = bench.history();
    let mut bench = bench.reopen(|folder| {
        assert!(uncut_session::compress(folder).unwrap() && !folder.join("outputs").exists());
        let fork = Session::fork(folder, elsewhere.path(), Limits::default()).unwrap();
        assert_eq!(serde_json::to_string(&fork.request().unwrap().items).unwrap(), history);
    });
    assert_eq!(bench.history(), history);
    assert!(bench.read_output(json!({ "id": "o2" })).ends_with("RESULT 2"));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let log = "{\"seq\":0,\"entry\":{\"start\":{\"format\":99}}}\n";
    fs::write(folder.path().join("log.jsonl"), log).unwrap();
    assert!(matches!(Session::open(folder.path(), Limits::default()), Err(Error::NewerFormat { format: 99, .. })));
    assert_eq!(fs::read_to_string(folder.path().join("log.jsonl")).unwrap(), log);
}
