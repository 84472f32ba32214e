//! Makes a release's fixtures with that release's binary. `tests/fixtures/README.md` says when and how.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde_json::json;
use uncut_testkit::*;

use super::fixture::{FIXTURES, PROJECT, SharedProject, TURNS, WIRES, copy, world_for};
use crate::team::{agent, cast, long, spawn, wait};
use crate::{ONE_PIXEL_GIF, document, session_id};

#[test]
#[ignore = "it writes fixtures, and needs a released binary"]
fn record_fixtures() {
    let binary = PathBuf::from(std::env::var_os("RELEASED_UNCUT").expect("RELEASED_UNCUT must name the binary"));
    let version = world_for("responses", &binary, "/tmp").uncut(&["--version"]).ok().stdout;
    let release = Path::new(FIXTURES).join(version.split_whitespace().nth(1).unwrap());
    fs::create_dir(&release).expect("a release's fixtures are never made again");
    let record = |name: &str, make: fn(&Recording)| {
        let _project = SharedProject::take();
        let recording = Recording { world: world_for(name, &binary, "/tmp"), fixture: release.join(name) };
        make(&recording);
        copy(&recording.world, &recording.world.uncut_home.join("sessions"), &recording.fixture.join("sessions"));
    };
    for wire in WIRES {
        record(wire, every_kind);
    }
    record("fork", fork);
    record("rewind", rewind);
    record("compressed", compressed);
    record("team", team);
    record("checkpoints", checkpoints);
}

struct Recording {
    world: World,
    fixture: PathBuf,
}

impl Recording {
    fn uncut(&self, arguments: &[&str]) -> Invocation<'_> {
        self.world.uncut(arguments).cwd(PROJECT)
    }

    fn resume(&self, prompt: &str) -> Invocation<'_> {
        self.uncut(&["exec", "resume", "--last", prompt])
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.world.write(Path::new(PROJECT).join(name), content);
    }

    /// Keeps the request that the session's next one must extend.
    fn keep_request(&self, session: &str, request: &Request) {
        self.world.write(self.fixture.join(format!("requests/{session}.json")), &request.raw);
    }

    /// Adds a turn and takes it back.
    fn rewind_a_turn(&self) {
        self.resume("Take this back.").script([shell("touch regretted")]).ok();
        let mut terminal = self.uncut(&["resume", "--last"]).terminal(80, 40);
        terminal.wait_for("context ");
        terminal.submit("/undo both");
        terminal.wait_for("Undid the file changes");
        let is_rewound =
            |file: &PathBuf| file.ends_with("log.jsonl") && self.world.read(file).contains(r#"{"rewound":"#);
        wait_until("it is rewound", || self.world.session_files().iter().any(is_rewound));
        terminal.signal(Signal::TERM);
        terminal.exits(143);
    }
}

fn every_kind(recording: &Recording) {
    let code = call("exec", json!({ "code": "text(await tools.exec_command({cmd: 'echo made | tee made'}))" }));
    let start = recording.uncut(&["exec", "Make a file.", "--max-steps", "99"]).set("tool_mode=code");
    let origin = session_id(&start.stdin("Piped in.").script([think("A script.").and(code)]).ok());
    let compact = recording.uncut(&["exec", "resume", "--last", "--compact"]).set("tool_mode=code");
    compact.script([say("A file was made.")]).ok();

    recording.write("a.md", document("a", 40));
    recording.write("dot.gif", ONE_PIXEL_GIF);
    let root = vec![
        http_error(500, "server_error", "Not now.").header("retry-after-ms", "1"),
        Reply::default(),
        call("update_plan", json!({ "plan": [{ "step": "Read", "status": "in_progress" }] })),
        think("Grüß 🌍").and(say("Reading.")).and(shell("cat a.md")),
        shell("sed -n 11,25p a.md").and(shell("sed -n 26,40p a.md")),
        call("view_image", json!({ "path": "dot.gif" })),
        http_error(400, "invalid_image", "Could not process image."),
        call("spawn_agent", json!({ "task_name": "a", "message": "Report.", "fork_turns": "none" })).and(wait()),
    ];
    let fork = recording.uncut(&["exec", "fork", "--last", "Read a.md."]).set("tool_output_token_limit=300");
    let id = session_id(&fork.script(cast([("/root", root)])).ok());
    fs::remove_dir_all(recording.world.uncut_home.join("sessions").join(origin)).unwrap();
    recording.rewind_a_turn();
    recording.resume("Leave no record.").set("checkpoints=false").script([shell("touch unrecorded")]).ok();

    // Each wire can append one of these two settings.
    recording.write("schema.json", r#"{"type": "object"}"#);
    let setting = match recording.world.provider.wire_api() {
        "responses" | "anthropic" => ["-c", "model_reasoning_effort=high"],
        _ => ["--output-schema", "schema.json"],
    };
    recording.resume("Change a setting.").args(&setting).script([say("{}")]).ok();
    let last = recording.resume("Finish.").script([think("Last.").and(shell("echo end"))]).ok();
    recording.keep_request(&id, last.last());
}

fn fork(recording: &Recording) {
    let origin = recording.uncut(&["exec", "Start."]).script([think("Why.").and(shell("echo shared"))]).ok();
    let fork = recording.uncut(&["exec", "fork", "--last", "Go another way."]).script([shell("echo own")]).ok();
    for run in [origin, fork] {
        recording.keep_request(&session_id(&run), run.last());
    }
}

/// The log ends with the rewind.
fn rewind(recording: &Recording) {
    let kept = recording.uncut(&["exec", "Keep this."]).script([shell("echo kept")]).ok();
    recording.keep_request(&session_id(&kept), kept.last());
    recording.rewind_a_turn();
}

fn compressed(recording: &Recording) {
    let run = recording.uncut(&["exec", "Count.", "--session-id", "packed"]).script([shell("seq 100")]).ok();
    recording.keep_request("packed", run.last());
    recording.uncut(&["sessions", "compress"]).ok();
}

/// One sub-agent has reported, and a signal stops the other in the middle of a command.
fn team(recording: &Recording) {
    let script = cast([
        ("/root", vec![spawn("done").and(wait()), spawn("busy"), wait()]),
        ("/root/done", vec![say("THE FIRST REPORT")]),
        ("/root/busy", vec![long("echo once >>count; sleep 300")]),
    ]);
    let running = recording.uncut(&["exec", "Share the work.", "--session-id", "job"]).script(script).spawn();
    wait_until("the command runs", || recording.world.has_content(Path::new(PROJECT).join("count")));
    running.wait_for_requests(5);
    running.signal(Signal::TERM);
    let run = running.exits(143);
    for (session, name) in [("job", "/root"), ("job+busy", "/root/busy")] {
        recording.keep_request(session, run.requests.iter().rfind(|request| agent(request) == name).unwrap());
    }
}

fn checkpoints(recording: &Recording) {
    let [setup, first, second] = TURNS;
    SharedProject::run(setup);
    // Only a file that has been left alone for three seconds is stored with its size and times.
    let written = Path::new(PROJECT).join("untouched").metadata().unwrap().ctime();
    wait_until("the files are old enough", || UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 > written + 3);
    recording.uncut(&["exec", "Change files.", "--session-id", "edits"]).script([shell(first)]).ok();
    recording.keep_request("edits", recording.resume("Change more.").script([shell(second)]).ok().last());
    copy(&recording.world, &recording.world.uncut_home.join("checkpoints"), &recording.fixture.join("checkpoints"));
}
