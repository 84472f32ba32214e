use uncut_testkit::*;

use crate::{repository, sh, world};

fn job<'a>(world: &'a World, prompt: &str) -> Invocation<'a> {
    world.uncut(&["exec", "--session-id", "job-1", prompt])
}

#[test]
fn the_same_command_starts_resumes_and_then_repeats_the_answer() {
    let world = world();
    let running = job(&world, "Count.").stdin("data").script([shell("echo once >>count; sleep 300")]).spawn();
    wait_until("the command runs", || world.has_content("count"));
    assert_has(&world.uncut(&["exec", "--session-id", "job-1", "Count."]).exits(75).stderr, "job-1");
    running.signal(Signal::KILL);
    running.exits(-9);

    let run = job(&world, "Count.").stdin("data").script([say("One.")]).ok();
    assert_has(run.last().result(), "outcome unknown");
    assert_eq!([run.last().text().matches("Count.").count(), run.last().text().matches("<stdin>").count()], [1, 1]);

    let again = job(&world, "Count.").stdin("data").env("SCRIPTED_API_KEY", "").ok();
    assert_eq!((again.stdout.as_str(), again.requests.len(), world.read("count").as_str()), ("One.\n", 0, "once\n"));
    let events = job(&world, "Count.").args(&["--json", "-o", "answer"]).ok();
    assert_in_order(
        &events.stdout,
        &[r#""thread_id":"job-1""#, r#""text":"One.""#, "turn.completed", r#""output_tokens":20"#],
    );
    assert_eq!(world.read("answer"), "One.");

    for other in [job(&world, "Other."), job(&world, "Count.").stdin("other data")] {
        assert_has(&other.exits(2).stderr, "another prompt");
    }
    assert_has(&world.uncut(&["exec", "--session-id", "../up", "x"]).exits(2).stderr, "letters");
}

#[test]
fn a_session_moved_to_another_host_keeps_its_prefix() {
    let (here, there) = (world(), world());
    let first = job(&here, "Work.").script([shell("echo a"), http_error(401, "invalid_api_key", "No.")]).exits(5);
    std::fs::rename(here.uncut_home.join("sessions"), there.uncut_home.join("sessions")).unwrap();
    assert_extends(first.last(), job(&there, "Work.").ok().first());
}

#[test]
fn a_name_belongs_to_its_folder_and_its_repository() {
    let world = repository();
    job(&world, "Work.").script([say("STORED")]).ok();
    sh(&world, "mkdir sub; git commit -qm later --allow-empty");
    assert_has(&job(&world, "Work.").cwd(world.project.join("sub")).exits(2).stderr, "the project folder");
    assert_has(&job(&world, "Work.").ok().stdout, "STORED");
    sh(&world, "rm -rf .git; git init -q; git commit -qm other --allow-empty");
    assert_has(&job(&world, "Work.").exits(2).stderr, "another repository");
}
