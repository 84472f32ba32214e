//! Which pipelines cut what a program prints.

use uncut_shell::cutting_pipelines;
use uncut_shell::syntax::parse;

/// The text of each stage of each pipeline that is found.
fn stages(source: &str) -> Vec<&str> {
    let pipelines = cutting_pipelines(source, &parse(source));
    pipelines.iter().flat_map(|pipeline| &pipeline.stages).map(|stage| &source[stage.start..stage.end]).collect()
}

#[test]
fn each_stage_is_found_with_its_redirections_and_its_pipe() {
    for (source, expected) in [
        ("cd a && X=1 pytest -q 2>&1 | tail -5 2>/dev/null && b", &["X=1 pytest -q 2>&1 |", "tail -5 2>/dev/null"][..]),
        ("a |& grep é |\n sort; echo ${PIPESTATUS[0]}", &["a |&", "grep é |", "sort"]),
        ("time -p a | head", &["a |", "head"]),
        ("! a | rg x", &["a |", "rg x"]),
        ("(cd a; b | tail) | sed -n 1,5p", &["(cd a; b | tail) |", "sed -n 1,5p"]),
        ("python3 - <<'E' 2>&1 | tail -n 3\nprint(1)\nE", &["python3 - <<'E' 2>&1 |", "tail -n 3"]),
        ("for t in a b; do ./$t | tail; done", &["./$t |", "tail"]),
        ("f() { a | tail; }; f | head", &["f |", "head"]),
        ("git diff | head -50", &["git diff |", "head -50"]),
        ("cat f | grep x", &["cat f |", "grep x"]),
    ] {
        assert_eq!(stages(source), expected, "{source}");
    }
}

#[test]
fn anything_else_is_left_as_it_is() {
    for source in [
        "a | sort",
        "a | grep -q x",
        "a | grep x file",
        "a | tail > f",
        "{ a | tail; } > f",
        "x=$(a | tail)",
        "a | tail & kill $!",
        "echo 'a | tail'",
        "cat <<E\na | tail\nE",
        "cat f | head -40",
        "nl -ba f | sed -n '3,9p'",
        "ps aux | grep x",
        "false; echo $? | tail",
        "set -ex; a | tail",
        "trap 'echo no' ERR; a | tail",
        "exec >log; a | tail",
        "while read l; do echo $l | grep x; done",
        "a | tail (",
    ] {
        assert_eq!(stages(source), [""; 0], "{source}");
    }
}
