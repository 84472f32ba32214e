//! `uncut eval`.

mod layouts;
mod resume;

use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{GPT, world};

const FIX: &str = "echo right >answer.txt";
const PROTECT_TESTS: &str = "tests = ['tests']";

/// A task in `suite/` that [`FIX`] solves.
fn add_task(world: &World, name: &str) {
    add_task_with(world, name, PROTECT_TESTS);
}

fn add_task_with(world: &World, name: &str, rest: &str) {
    world.write(format!("suite/{name}/task.toml"), format!("prompt = 'Fix {name}.'\ncheck = 'sh tests/run'\n{rest}"));
    world.write(format!("suite/{name}/files/answer.txt"), "wrong\n");
    world.write(
        format!("suite/{name}/files/tests/run"),
        "test -e skip || grep right answer.txt || { echo NOPE; false; }",
    );
}

fn eval(world: &World) -> Invocation<'_> {
    world.uncut(&["eval", "suite", "--json"])
}

/// The replies of an attempt that runs one command.
fn attempt(command: &str) -> Vec<Reply> {
    vec![shell(command), say("Done.")]
}

fn report(run: &Run) -> Value {
    serde_json::from_str(&run.stdout).unwrap()
}

fn column(run: &Run, name: &str) -> Value {
    report(run)["attempts"].as_array().unwrap().iter().map(|attempt| attempt[name].clone()).collect()
}

/// The prompt of each attempt that the run made.
fn prompts(run: &Run) -> Vec<&str> {
    run.requests.iter().filter(|request| request.results().is_empty()).map(Request::newest).collect()
}

#[test]
fn each_task_runs_in_a_fresh_copy_behind_one_prefix_and_is_counted() {
    let world = world();
    add_task(&world, "a");
    add_task(&world, "b");
    let usage = Usage { input: 1000, cached: 750, output: 10, reasoning: 0 };
    let script = [attempt(&format!("{FIX}; touch left \"$TMPDIR/left\"")), attempt("cat answer.txt; ls . \"$TMPDIR\"")];
    let script: Vec<_> = script.concat().into_iter().map(|reply| reply.usage(usage)).collect();
    let run = eval(&world).set(GPT).script(script).ok();

    assert_eq!(column(&run, "outcome"), json!(["solved", "unsolved"]));
    assert_has(run.last().result(), "wrong");
    assert_lacks(run.last().result(), "left");
    assert_eq!(world.read("suite/a/files/answer.txt"), "wrong\n");
    assert_eq!(run.requests[0].json.to_string().replace("Fix a.", "Fix b."), run.requests[2].json.to_string());

    let report = report(&run);
    let total = ["requests", "input_tokens", "output_tokens"].map(|name| &report["total"][name]);
    assert_eq!(
        json!([total, report["solved"], report["scored"], report["cache_share"]]),
        json!([[4, 4000, 40], 1, 2, 0.75])
    );
    assert!(report["total"]["cost"]["known_dollars"].as_f64().unwrap() > 0.0);
    assert_has(report["attempts"][1]["check_output"].as_str().unwrap(), "NOPE");

    let session = report["attempts"][0]["session"].as_str().unwrap();
    assert_in_order(&world.uncut(&["sessions", "show", session]).ok().stdout, &["Fix a.", FIX]);
    let table = world.uncut(&["eval", "show", report["results"].as_str().unwrap()]).ok().stdout;
    assert_in_order(
        &table,
        &["requests", "solved", session, "unsolved", "total", "1 of 2", "4,000", "75%", "$", "(50%)"],
    );
}

#[test]
fn changing_the_tests_does_not_pass_the_check() {
    let world = world();
    let outside = world.write("outside/run", "true");
    let link = format!("rm -r tests; ln -s {} tests", outside.parent().unwrap().display());
    for name in ["a", "b", "c"] {
        add_task(&world, name);
    }
    for name in ["d", "e"] {
        add_task_with(&world, name, "editable = ['answer.txt']");
    }
    let commands = ["echo true >tests/run", &link, &format!("{FIX}; rm -r tests"), "touch skip", FIX];
    let run = eval(&world).script(commands.map(attempt).concat()).ok();
    assert_eq!(column(&run, "outcome"), json!(["unsolved", "unsolved", "solved", "unsolved", "solved"]));
    assert_eq!(world.read(outside), "true");
}

#[test]
fn the_model_and_the_check_stay_in_the_copy_and_cannot_read_the_solution() {
    let world = world();
    let project = world.project.display();
    world.configure("sandbox_mode = 'danger-full-access'");
    add_task(&world, "a");
    world.write("suite/a/solution/answer.txt", "right, as the REFERENCE has it");
    world.write("suite/a/files/tests/run", format!("touch {project}/by-check; grep right answer.txt"));
    let command =
        format!("touch {project}/by-model; cat {project}/suite/a/solution/*; ln -sf {project}/suite/a/solution/* .");
    let run = eval(&world).script(attempt(&command)).ok();
    assert_eq!(column(&run, "outcome"), json!(["unsolved"]));
    assert_lacks(&run.last().text(), "REFERENCE");
    assert!(!world.has("by-check") && !world.has("by-model"));
}

#[test]
fn a_broken_task_is_named_and_costs_nothing() {
    let world = world();
    for name in ["good", "no-program", "passes", "unsolvable"] {
        add_task(&world, name);
    }
    world.write("suite/no-program/files/tests/run", "a-program-that-nobody-has");
    world.write("suite/passes/files/answer.txt", "right");
    world.write("suite/unsolvable/solution/answer.txt", "still wrong");

    let run = world.uncut(&["eval", "suite"]).script(attempt(FIX)).exits(3);
    assert_eq!(prompts(&run), ["Fix good."]);
    let reasons = ["no-program: its check needs", "passes: its check passes before", "unsolvable: its check fails"];
    assert_in_order(&run.stdout, &[&["BROKEN", "1 of 1", "broken tasks 3"][..], &reasons].concat());
    let dry = world.uncut(&["eval", "suite", "--dry-run"]).exits(3);
    assert_eq!((dry.requests.len(), dry.stdout.matches("BROKEN").count()), (0, 3));
}

#[test]
fn a_spent_budget_or_an_endless_check_is_the_models_failure() {
    let world = world();
    add_task(&world, "a");
    add_task(&world, "b");
    let run = eval(&world).args(&["--max-steps", "1"]).script([shell("ls"), shell(FIX)]).ok();
    assert_eq!((column(&run, "outcome"), column(&run, "exit_code")), (json!(["unsolved", "solved"]), json!([4, 4])));

    world.write("suite/a/files/tests/run", "sleep 600");
    let run = eval(&world).args(&["--task", "a", "--check-timeout", "1"]).ok();
    assert_eq!((column(&run, "outcome"), column(&run, "check")), (json!(["unsolved"]), json!(["timed_out"])));
}

#[test]
fn two_runs_are_compared_over_the_tasks_that_they_share() {
    let world = world();
    for name in ["a", "b", "c", "d"] {
        add_task(&world, name);
    }
    eval(&world).args(&["--results", "first"]).script(attempt(FIX)).ok();
    world.write("suite/d/files/new", "");
    let script = [FIX, FIX, FIX, FIX, FIX, FIX, "ls", FIX].map(attempt).concat();
    eval(&world).args(&["--results", "second", "-n", "2"]).set(GPT).script(script).ok();

    let comparison = report(&world.uncut(&["eval", "compare", "first", "second", "--json"]).ok());
    let lists = ["tasks", "better_in_a", "better_in_b", "left_out", "dollars"].map(|name| &comparison[name]);
    assert_eq!(json!(lists), json!([3, [], ["b", "c"], ["d"], null]));
    // The differences are 0, 1 and 0.5. With one win added for each side, that is 0.3 ± 1.96 √2.8 / 5.
    let table = world.uncut(&["eval", "compare", "first", "second"]).ok().stdout;
    assert_in_order(
        &table,
        &["model: scripted -> gpt-6.2-sol", "solved", "33", "83", "+50", "-36 to +96", "includes 0"],
    );
}

#[test]
fn a_mistake_in_the_suite_or_the_flags_is_named_before_any_request() {
    let world = world();
    let refusal = |arguments: &[&str]| {
        let run = world.uncut(&["eval"]).args(arguments).exits(2);
        assert!(run.requests.is_empty());
        run.stderr
    };
    assert_has(&refusal(&["suite"]), "cannot read the suite");
    assert_has(&refusal(&["."]), "holds no task");
    for (rest, expected) in [
        ("", "either `tests`"),
        ("tests = ['../x']", "inside its files"),
        ("editable = ['/etc']", "inside its files"),
        ("editable = ['']", "inside its files"),
        ("tests = ['typo']", "not among its files"),
        ("tests = ['tests', 'tests/run']", "overlaps"),
        ("tests = []\nchek = 1", "chek"),
    ] {
        add_task_with(&world, "a", rest);
        assert_has(&refusal(&["suite"]), expected);
    }
    add_task(&world, "a");
    world.write("notes.txt", "mine");
    assert_has(&refusal(&["suite", "--task", "z*"]), "no task matches");
    assert_has(&refusal(&["suite", "--results", "notes.txt"]), "not a file of results");
    assert_has(&refusal(&["show", "notes.txt"]), "not a file of results");
    assert_has(&refusal(&["-n", "2", "show", "notes.txt"]), "Leave out the rest");
    assert_eq!(world.read("notes.txt"), "mine");
}
