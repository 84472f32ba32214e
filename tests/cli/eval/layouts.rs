//! The suite in this repository, and small suites in the layouts of QuixBugs and Aider's polyglot benchmark.

use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use uncut_testkit::*;

use super::{attempt, column, eval, prompts, report};
use crate::world;

/// A `PATH` on which each of `programs` runs `script`, so that no test needs the real toolchains.
fn path_with(world: &World, programs: &[&str], script: &str) -> OsString {
    for program in programs {
        let file = world.write(format!("bin/{program}"), format!("#!/bin/sh\n{script}"));
        std::fs::set_permissions(file, Permissions::from_mode(0o755)).unwrap();
    }
    format!("{}/bin:{}", world.project.display(), std::env::var("PATH").unwrap()).into()
}

#[test]
fn each_check_in_our_suite_fails_at_first_and_passes_with_its_solution() {
    let world = world();
    let has_python = world.command("python3").args(["-c", ""]).status().is_ok_and(|status| status.success());
    let (pattern, count) = if has_python { ("*", 6) } else { ("backup-script", 1) };
    let suite = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/suite");
    let report = report(&world.uncut(&["eval", suite, "--dry-run", "--json", "--task", pattern]).ok());
    let states = report.as_array().unwrap().iter().map(|task| json!([task["has_solution"], task["broken"]]));
    assert_eq!(Vec::from_iter(states), vec![json!([true, null]); count]);
}

#[test]
fn a_quixbugs_task_has_one_program_with_its_tests_and_no_correct_version() {
    let world = world();
    for name in ["double", "halve"] {
        world.write(format!("suite/python_programs/{name}.py"), "BUGGY");
        world.write(format!("suite/correct_python_programs/{name}.py"), "FIXED, the REFERENCE");
        world.write(format!("suite/python_testcases/test_{name}.py"), format!("grep FIXED python_programs/{name}.py"));
    }
    let shared = ["conftest.py", "python_testcases/load_testdata.py", "python_testcases/node.py"];
    for path in shared.into_iter().chain(["json_testcases/double.json", "python_programs/node.py"]) {
        world.write(format!("suite/{path}"), "");
    }
    let path = path_with(&world, &["python3"], r#"test "$2" = pytest && sh conftest.py && sh "$5""#);
    let look = format!("cat {}/suite/correct_python_programs/*; git ls-files", world.project.display());
    let script = [attempt(&look), attempt("echo FIXED >python_programs/halve.py; echo false >conftest.py")];
    let run = eval(&world).env("PATH", path).script(script.concat()).ok();

    assert_eq!(column(&run, "task"), json!(["double", "halve"]));
    assert_eq!(column(&run, "outcome"), json!(["unsolved", "solved"]));
    assert_has(prompts(&run)[0], "python_programs/double.py");
    let files = "conftest.py\njson_testcases/double.json\npython_programs/double.py\npython_testcases/load_testdata.py\n\
                 python_testcases/node.py\npython_testcases/test_double.py";
    assert_has(run.requests[1].result(), files);
    assert_lacks(&run.requests[1].text(), "REFERENCE");
}

#[test]
fn a_polyglot_task_has_its_instructions_and_all_its_tests_on_and_no_example() {
    let world = world();
    for (language, stubs, test, example) in [
        ("cpp", &["two_fer.cpp", "two_fer.h"][..], "two_fer_test.cpp", "example.h"),
        ("go", &["two_fer.go"], "two_fer_test.go", "example.go"),
        ("java", &["src/main/java/TwoFer.java"], "src/test/java/TwoFerTest.java", "src/reference/java/TwoFer.java"),
        ("javascript", &["two-fer.js"], "two-fer.spec.js", "proof.ci.js"),
        ("python", &["two_fer.py"], "two_fer_test.py", "example.py"),
        ("rust", &["src/lib.rs", "Cargo.toml"], "tests/two-fer.rs", "example.rs"),
    ] {
        let write =
            |path: &str, text: &str| world.write(format!("suite/{language}/exercises/practice/two-fer/{path}"), text);
        let example = format!(".meta/{example}");
        write(
            ".meta/config.json",
            &json!({"files": {"solution": stubs, "test": [test], "example": [example]}}).to_string(),
        );
        for path in [example.as_str(), ".approaches/a/snippet.txt", ".articles/a/code.txt", ".docs/hints.md"] {
            write(path, "FIXED, the REFERENCE");
        }
        for part in ["introduction", "instructions", "instructions.append"] {
            write(&format!(".docs/{part}.md"), &format!("The {part}.\n"));
        }
        for stub in stubs {
            write(stub, "STUB\n");
        }
        write(test, "  xtest('ONE', exit());\n  @Disabled(\"Remove to run test\")\n  TWO\n");
    }
    let programs = ["cmake", "go", "npm", "python3", "cargo", "gradlew"];
    let path = path_with(&world, &programs, "grep -rq --exclude-dir=.git ^FIXED .");
    std::fs::copy(
        world.project.join("bin/gradlew"),
        world.project.join("suite/java/exercises/practice/two-fer/gradlew"),
    )
    .unwrap();

    let look = format!("grep -rh --exclude-dir=.git '' . {}/suite; git ls-files", world.project.display());
    let script =
        [&look, "echo FIXED >two_fer.go", &look, &look, "echo FIXED >two_fer_test.py", "echo FIXED >Cargo.toml"];
    let run = eval(&world).env("PATH", path).script(script.map(attempt).concat()).ok();

    assert_eq!(column(&run, "task")[3], "javascript/two-fer");
    assert_eq!(column(&run, "outcome"), json!(["unsolved", "solved", "unsolved", "unsolved", "unsolved", "unsolved"]));
    let parts = [
        "The introduction.",
        "The instructions.\n",
        "The instructions.append.",
        "in src/lib.rs, and",
        "--include-ignored",
    ];
    assert_in_order(prompts(&run)[5], &parts);
    assert_has(run.requests[1].result(), "two-fer/two_fer.cpp");
    for turned_on in [run.requests[5].result(), run.requests[7].result()] {
        assert_has(turned_on, "  test('ONE', exit());\n  TWO\n");
    }
    for request in &run.requests {
        assert_lacks(&request.text(), "REFERENCE");
    }
}
