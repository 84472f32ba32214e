//! Sessions and checkpoints that earlier releases stored. `tests/fixtures/README.md` describes them.

mod fixture;
mod record;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use uncut_session::{Entry, Record};
use uncut_testkit::*;

use self::fixture::{FIXTURES, PROJECT, SharedProject, WIRES, copy, world_for};
use crate::team::{agent, cast};
use crate::{GPT, world};

const RELEASE: &str = "0.1.0";
/// No release has written these yet. Recording the next one's fixtures empties the list.
const UNRELEASED_KINDS: [&str; 2] = ["goal", "unrecorded"];
const OTHER_FIXTURES: [&str; 5] = ["fork", "rewind", "compressed", "team", "checkpoints"];

fn folder_of(fixture: &str) -> PathBuf {
    Path::new(FIXTURES).join(RELEASE).join(fixture)
}

/// A world whose home holds the fixture.
fn install(fixture: &str) -> World {
    let world = world_for(fixture, env!("CARGO_BIN_EXE_uncut"), env!("CARGO_TARGET_TMPDIR"));
    copy(&world, &folder_of(fixture), &world.uncut_home);
    world
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).collect()
}

/// The lines of the fixture's logs, apart from a compressed one.
fn log_lines(fixture: &Path) -> Vec<Value> {
    let sessions = folders_in(&fixture.join("sessions"));
    let logs: String =
        sessions.iter().filter_map(|session| fs::read_to_string(session.join("log.jsonl")).ok()).collect();
    logs.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Checks that `next` repeats the last request that the release sent for the session, and only adds to it.
#[track_caller]
fn assert_goes_on(fixture: &str, session: &str, next: &Request) {
    let mut last = next.clone();
    last.raw = fs::read(folder_of(fixture).join(format!("requests/{session}.json"))).unwrap();
    assert_extends(&last, next);
}

#[test]
fn a_session_of_format_1_goes_on_from_its_last_request() {
    let (world, fixture) = (world(), Path::new(FIXTURES).join("format-1"));
    copy(&world, &fixture.join("session"), &world.uncut_home.join("sessions/fixture"));
    let reread = call("read_output", json!({ "id": "o2", "from_line": 600 }));
    let run =
        world.uncut(&["exec", "resume", "fixture", "Go on."]).set(GPT).set("tool_mode=function").script([reread]).ok();

    assert!(!run.stderr.contains("damaged") && !run.stderr.contains("cannot use"), "{}", run.stderr);
    let last_request = world.read(fixture.join("last-request.json"));
    assert!(run.first().raw.starts_with(last_request.strip_suffix("]}").unwrap().as_bytes()));
    assert_has(run.last().result(), "a#600");
    assert_has(&world.uncut(&["sessions", "show", "fixture"]).ok().stdout, "Read a.md and b.md");
}

#[test]
fn every_kind_of_entry_has_a_fixture_on_every_wire() {
    // Serde's complaint lists the kinds, so a new one cannot be forgotten here.
    let complaint = serde_json::from_value::<Entry>(json!({ "?": null })).unwrap_err().to_string();
    let kinds: BTreeSet<_> =
        complaint.split('`').skip(3).step_by(2).filter(|kind| !UNRELEASED_KINDS.contains(kind)).collect();
    let missing_on = |wire: &str| {
        let releases = folders_in(Path::new(FIXTURES));
        let lines: Vec<_> = releases.iter().flat_map(|release| log_lines(&release.join(wire))).collect();
        let stored: BTreeSet<_> =
            lines.iter().flat_map(|line| line["entry"].as_object().unwrap().keys()).map(String::as_str).collect();
        kinds.symmetric_difference(&stored).copied().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(WIRES.map(missing_on), [""; 4], "kinds that differ on {WIRES:?}");
}

#[test]
fn every_session_opens_whole_and_its_requests_are_rebuilt_to_the_logged_hashes() {
    for fixture in WIRES.into_iter().chain(OTHER_FIXTURES) {
        let world = install(fixture);
        let sessions = folders_in(&world.uncut_home.join("sessions"));
        assert!(!sessions.is_empty(), "{fixture}");
        for session in sessions {
            let id = session.file_name().unwrap().to_str().unwrap();
            let mut records = uncut_session::records(&session).unwrap();
            let has_request = |record: &Record| matches!(record.entry, Entry::Reply { .. } | Entry::Aside { .. });
            let requests = records.by_ref().filter(has_request).count();
            assert_eq!(records.finish().unwrap(), [0; 0], "damaged lines in {fixture}/{id}");

            // It exits 3 if any hash differs.
            let report: Value = serde_json::from_str(&world.uncut(&["replay", id, "--json"]).ok().stdout).unwrap();
            assert_eq!(report["steps"].as_array().unwrap().len(), requests, "{fixture}/{id}");
            assert_has(&world.uncut(&["sessions", "export", id]).ok().stdout, "## ");
        }
    }
}

#[test]
fn every_session_resumes_with_a_request_that_extends_its_last() {
    for fixture in WIRES.into_iter().chain(["fork", "rewind", "compressed", "checkpoints"]) {
        let world = install(fixture);
        for request in fs::read_dir(folder_of(fixture).join("requests")).unwrap().map(|entry| entry.unwrap().path()) {
            let id = request.file_stem().unwrap().to_str().unwrap();
            let run = world.uncut(&["exec", "resume", id, "Go on."]).ok();
            assert_goes_on(fixture, id, run.first());
            assert_lacks(&run.stderr, "damaged");
            assert_lacks(&run.first().text(), "Take this back.");
        }
    }
}

#[test]
fn a_compressed_session_still_has_its_outputs() {
    let world = install("compressed");
    let reread = call("read_output", json!({ "id": "o1", "from_line": 99 }));
    // The provider numbers its calls from 1 again, and the first id is taken.
    world.exec([]).ok();
    assert_has(world.uncut(&["exec", "resume", "packed", "Go on."]).script([reread]).ok().last().result(), "99\n100");
}

#[test]
fn a_team_goes_on_and_repeats_no_command_and_no_report() {
    let (world, _project) = (install("team"), SharedProject::take());
    let script = cast([("/root/busy", vec![say("THE SECOND REPORT")])]);
    let run = world.uncut(&["exec", "resume", "job", "Go on."]).cwd(PROJECT).script(script).ok();
    let of = |name| run.requests.iter().filter(|request| agent(request) == name).collect::<Vec<_>>();

    assert_goes_on("team", "job", of("/root")[0]);
    assert_goes_on("team", "job+busy", of("/root/busy")[0]);
    assert!(of("/root/done").is_empty() && !world.has(Path::new(PROJECT).join("count")));
    let told = of("/root").pop().unwrap().text();
    assert_eq!(["THE FIRST REPORT", "THE SECOND REPORT"].map(|report| told.matches(report).count()), [1, 1]);
}

/// Elsewhere `/tmp` can be a symlink, which an undo does not follow.
#[cfg(target_os = "linux")]
#[test]
fn diff_undo_and_redo_work_from_a_stored_checkpoint() {
    let (world, _project) = (install("checkpoints"), SharedProject::take());
    SharedProject::run(&fixture::TURNS.join("\n"));
    let uncut = |arguments: &[&str]| world.uncut(arguments).cwd(PROJECT).ok().stdout;

    let patch = ["+++ b/dir/new", "+three", "--- a/gone", "-two", "new mode 100755", "+more", "-kept", "+untouched"];
    assert_in_order(&uncut(&["diff", "edits"]), &patch);
    assert_eq!(uncut(&["undo", "edits"]), "Undid turn 2:\n  M kept\n  M link\n");
    assert_eq!(uncut(&["undo", "edits"]), "Undid turn 1:\n  D dir/new\n  A gone\n  M kept\n");
    SharedProject::run("test \"$(cat link gone .env | xargs)\" = 'one two key'; test ! -x kept; test ! -e dir/new");
    uncut(&["undo", "edits", "--redo"]);
    assert_eq!(world.read(Path::new(PROJECT).join("kept")), "one\nmore\n");
}

#[test]
fn every_logged_struct_accepts_a_field_that_a_later_release_adds() {
    const MAPS: [&str; 4] = ["accounts", "efforts", "running", "sections"];
    const RANGE_AND_DURATION: [[&str; 2]; 2] = [["start", "end"], ["secs", "nanos"]];
    let mut refusals = BTreeSet::new();
    let lines = WIRES.into_iter().chain(OTHER_FIXTURES).flat_map(|fixture| log_lines(&folder_of(fixture)));
    for line in lines {
        for pointer in objects_in(&line, "") {
            let mut later = line.clone();
            let object = later.pointer_mut(&pointer).unwrap().as_object_mut().unwrap();
            // A map's keys are data, and the standard library's types gain no fields.
            let is_standard = RANGE_AND_DURATION.iter().any(|keys| keys.iter().all(|key| object.contains_key(*key)));
            if is_standard || MAPS.iter().any(|map| pointer.ends_with(&format!("/{map}"))) {
                continue;
            }
            // An enum is an object with one key, which names its variant.
            let may_be_enum = object.len() == 1;
            object.insert("added_later".into(), json!({ "any": ["thing"] }));
            if let Err(error) = serde_json::from_str::<Record>(&later.to_string())
                && (!may_be_enum || error.to_string().contains("unknown field"))
            {
                refusals.insert(pointer);
            }
        }
    }
    assert_eq!(refusals, BTreeSet::new());
}

/// The JSON pointer of each object in `value`, which is at `pointer`. A tool's schema is free-form, and is left out.
fn objects_in(value: &Value, pointer: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.replace('/', "~1"), child)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let typed = children.iter().filter(|(name, _)| name != "parameters");
    let below = typed.flat_map(|(name, child)| objects_in(child, &format!("{pointer}/{name}")));
    value.is_object().then(|| pointer.to_owned()).into_iter().chain(below).collect()
}
