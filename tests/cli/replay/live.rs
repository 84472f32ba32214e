//! `uncut replay --live`.

use serde_json::{Value, json};
use uncut_session::Session;
use uncut_testkit::*;

use super::{codex_log, report};
use crate::review::findings;
use crate::team::{cast, spawn, spawn_with, wait};
use crate::{GPT, ONE_PIXEL_GIF, SMALL_LIMIT, document, repository, resume, session_id, world, write_role};

fn live<'a>(world: &'a World, session: &str) -> Invocation<'a> {
    world.uncut(&["replay", session, "--live"])
}

fn column(table: &Value, name: &str) -> Value {
    let runs = table["runs"].as_array().unwrap();
    [&table["original"]].into_iter().chain(runs).map(|row| row[name].clone()).collect()
}

fn copies_left(world: &World) -> usize {
    let names = world.root.join("tmp").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with("uncut-replay")).count()
}

#[test]
fn each_run_starts_from_the_checkpoint_and_is_set_against_the_original() {
    let world = world();
    world.write("spec.md", document("spec", 400));
    world.write("work.txt", "start\n");
    world.write("AGENTS.md", "OLD RULE");
    let first = |word| vec![shell("cat spec.md"), shell(&format!("echo {word} >>work.txt")), say("First.")];
    let steps = world.exec(first("wrong")).set(SMALL_LIMIT).set(GPT).ok().requests.len();
    let id = session_id(&world.uncut(&["exec", "fork", "--last", "Go on."]).set(GPT).ok());
    world.write("work.txt", "the user's\n");
    world.write("new.md", "NEW RULE");
    world.write("base.md", "NEW BASE");

    let check = r#"test "$(cat work.txt)" = "$(printf 'start\nright')" && grep Second "$UNCUT_ANSWER" || { echo NOPE; false; }"#;
    let script = [first("right"), vec![say("Second.")], first("wrong"), vec![say("Second.")]].concat();
    let flags = ["-n", "2", "--json", "--check", check, "--agents-md", "new.md"];
    let run = live(&world, &id).args(&flags).set("model_instructions_file=base.md").script(script).exits(3);

    let table = report(&run);
    assert_eq!(column(&table, "check"), json!(["failed", "passed", "failed"]));
    assert_eq!(column(&table, "partial_outputs"), json!([1, 0, 0]));
    assert_eq!(column(&table, "unread_documents"), json!([1, 0, 0]));
    assert_eq!(column(&table, "model"), json!(["gpt-6.2-sol", "gpt-6.2-sol", "gpt-6.2-sol"]));
    assert_eq!((column(&table, "steps"), &table["original"]["session"]), (json!([steps + 1, 4, 4]), &json!(id)));
    assert!(table["runs"][0]["cost"]["known_dollars"].as_f64().unwrap() > 0.0);
    assert_in_order(&run.last().text(), &["NEW RULE", "Do the task.", "First.", "Go on."]);
    assert_has(&run.last().json.to_string(), "NEW BASE");
    assert_lacks(&run.last().text(), "OLD RULE");
    assert_has(&run.stderr, "output:\nNOPE");
    assert_eq!((world.read("work.txt").as_str(), copies_left(&world)), ("the user's\n", 0));
    world.uncut(&["replay", table["runs"][1]["session"].as_str().unwrap()]).ok();
}

#[test]
fn neither_a_run_nor_its_check_can_write_in_the_project() {
    let world = world();
    let project = world.project.display().to_string();
    world.write("a.txt", "mine");
    let id = session_id(&world.uncut(&["exec", &format!("Fix {project}/a.txt")]).ok());
    world.configure(&format!(
        "sandbox_mode = 'danger-full-access'\nsandbox_workspace_write.writable_roots = ['{project}']"
    ));

    let write = format!("echo changed >a.txt; echo changed >{project}/a.txt");
    let run = live(&world, &id).args(&["--check", &write, "--keep", "--json"]).script([shell(&write)]).exits(3);
    let copy = report(&run)["runs"][0]["folder"].as_str().unwrap().to_owned();
    assert_eq!([world.read("a.txt"), world.read(format!("{copy}/a.txt"))], ["mine", "changed\n"]);
    assert_eq!(run.first().newest(), format!("Fix {copy}/a.txt"));
    assert_in_order(&run.stderr, &["no checkpoint", "as it is now", "The copies are in"]);
}

#[test]
fn a_prompt_keeps_its_input_image_schema_folder_and_trust() {
    let world = world();
    world.write("sub/dot.gif", ONE_PIXEL_GIF);
    world.write("sub/schema.json", r#"{"type":"object","title":"Verdict"}"#);
    world.write(".uncut/config.toml", "developer_instructions = 'PROJECT RULE'");
    let arguments =
        ["exec", "--trust", "-m", "gpt-6.2-sol", "-i", "dot.gif", "--output-schema", "schema.json", "--", "--why?"];
    let id = session_id(&world.uncut(&arguments).cwd("sub").stdin("PIPED TEXT").script([say("{}")]).ok());
    world.uncut(&["sessions", "compress"]).ok();

    let run = live(&world, &id).args(&["-m", "gpt-5.5"]).script([shell("ls; git log --oneline"), say("{}")]).ok();
    assert_in_order(&run.last().text(), &["PROJECT RULE", "--why?", "PIPED TEXT", "dot.gif", "Start"]);
    assert_eq!((run.first().images(), &run.first().json["text"]["format"]["schema"]["title"]), (1, &json!("Verdict")));
    assert_in_order(&run.stdout, &["partial", "original", "gpt-6.2-sol", &id, "\n1 ", "gpt-5.5"]);
}

#[test]
fn a_codex_log_starts_from_its_commit_or_from_a_given_folder() {
    let world = world();
    let git = |arguments: &[&str]| {
        let output = world.command("git").args(["-c", "user.name=a", "-c", "user.email=a@b"]).args(arguments).output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().to_owned()
    };
    world.write("spec.md", "COMMITTED");
    git(&["add", "."]);
    git(&["commit", "-m", "One"]);
    let (commit, project) = (git(&["rev-parse", "HEAD"]), world.project.to_str().unwrap());
    world.write("spec.md", "LATER");
    git(&["commit", "-am", "Two"]);
    let replay =
        |cwd, commit| live(&world, &codex_log(&world, cwd, commit, (6000, 2000))).script([shell("cat spec.md")]);

    let run = replay(project, &commit).args(&["--json"]).ok();
    assert_in_order(&run.last().text(), &["Read the spec.", "COMMITTED"]);
    assert_eq!(column(&report(&run), "partial_outputs"), json!([1, 0]));
    assert_has(replay("/gone", &commit).args(&["-C", "."]).ok().last().result(), "LATER");
    for (cwd, commit, code) in [("/gone", commit.as_str(), 2), (project, "abcdef12", 1), (project, "--orphan", 1)] {
        assert_has(&replay(cwd, commit).exits(code).stderr, "Give -C");
    }
}

#[test]
fn a_refused_key_a_slow_check_and_a_signal_end_it_in_good_order() {
    let world = world();
    let id = session_id(&world.exec([]).ok());
    let refused = live(&world, &id).args(&["-n", "3"]).script([http_error(401, "invalid_api_key", "No.")]).exits(5);
    assert_eq!(refused.requests.len(), 1);
    assert_has(&live(&world, &id).env("SCRIPTED_API_KEY", "").exits(2).stderr, "needs a key");
    assert_has(&live(&world, &id).args(&["--check", "sleep 600", "--check-timeout", "1"]).exits(3).stdout, "TIMED OUT");

    let running = live(&world, &id).args(&["-n", "3"]).script([say("One."), say("Two.").stalled()]).spawn();
    running.wait_for_requests(2);
    running.signal(Signal::TERM);
    let run = running.exits(143);
    assert_eq!((run.stdout.lines().count(), run.requests.len(), copies_left(&world)), (3, 2, 0));
}

#[test]
fn sub_agents_are_counted_with_their_root_and_rebuilt_alone() {
    let world = world();
    let script = || {
        let spawn = call("spawn_agent", json!({"task_name": "a", "message": "Help."}));
        let mut root = [spawn, call("wait_agent", json!({}))].into_iter();
        Script::from_fn(move |request| {
            let is_root = !request.text().contains("You are now the sub-agent");
            is_root.then(|| root.next()).flatten().unwrap_or_else(|| say("Done."))
        })
    };
    let first = world.exec(script()).ok();
    let run = live(&world, &session_id(&first)).args(&["--json"]).script(script()).ok();
    assert_eq!(column(&report(&run), "steps"), json!([first.requests.len(), run.requests.len()]));
    assert_has(&world.uncut(&["replay", &format!("{}+a", session_id(&first))]).ok().stdout, "2 of 2");
    assert_has(&live(&world, &session_id(&first)).args(&["--worktree"]).exits(2).stderr, "--worktree");
}

#[test]
fn a_rewound_turn_is_rebuilt_and_not_sent_again() {
    let world = world();
    let id = session_id(&world.exec([]).ok());
    world.uncut(&["exec", "resume", "--last", "A MISTAKE"]).ok();
    let mut session = Session::open(&world.uncut_home.join("sessions").join(&id), Default::default()).unwrap();
    session.rewind(&session.latest_turn().unwrap().unwrap()).unwrap();
    drop(session);
    resume(&world).ok();

    assert_has(&world.uncut(&["replay", &id]).ok().stdout, "3 of 3");
    let run = live(&world, &id).ok();
    assert_eq!(Vec::from_iter(run.requests.iter().map(Request::newest)), ["Do the task.", "Go on."]);
}

#[test]
fn a_run_keeps_the_sessions_role_and_says_which_instructions_it_lacks() {
    let world = world();
    world.write(".uncut/agents/critic.md", "BE CRITICAL");
    let id = session_id(&world.exec([shell("touch made")]).args(&["--agent", "critic"]).ok());
    world.write("AGENTS.md", "A RULE");
    let run = live(&world, &id).ok();
    assert_has(&run.first().text(), "BE CRITICAL");
    assert_has(&run.stderr, "the runs lack AGENTS.md");
}

#[test]
fn a_child_is_replayed_alone_from_the_files_that_it_found_with_todays_role() {
    let world = repository();
    write_role(&world, "builder", "reads: [PLAN.md]");
    let lead = vec![
        shell("echo AT-THE-START >PLAN.md"),
        spawn_with("builder", json!({})),
        wait(),
        spawn("fork"),
        shell("echo LATER >PLAN.md"),
    ];
    world.exec(cast([("/root", lead)])).args(&["--session-id", "team"]).ok();
    world.write(".uncut/agents/builder.md", "---\nreads: [PLAN.md]\n---\nTODAY");
    let run = live(&world, "team+builder").ok();
    assert_eq!(run.requests.len(), 1);
    assert_in_order(&run.first().text(), &["AT-THE-START", "TODAY", "Go."]);
    assert_has(&live(&world, "team+fork").exits(2).stderr, "its parent's conversation");
}

#[test]
fn a_review_gets_its_diff_again_and_a_goal_its_check() {
    let world = repository();
    world.write("b", "REVIEWED\n");
    let id = session_id(&world.uncut(&["review", "Mind it."]).script([findings()]).ok());
    world.write("b", "LATER\n");
    let sent = live(&world, &id).script([findings()]).ok().first().text();
    assert_in_order(&sent, &["<review>", "+REVIEWED", "Review the uncommitted changes.\n\nMind it."]);

    let id = session_id(&world.exec([shell("touch done")]).args(&["--until", "test -e done"]).ok());
    assert_eq!(live(&world, &id).exits(3).requests.len(), 3);
}
