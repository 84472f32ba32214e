//! Which lines of what a command prints.

use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uncut_shell::syntax::parse;
use uncut_shell::{Part, Source, Window, printed, replaced_files};

fn parts(command: &str) -> Vec<Part> {
    printed(&parse(command), Path::new("/p"), None)
}

#[track_caller]
fn only_part(command: &str) -> Part {
    let mut parts = parts(command);
    assert_eq!(parts.len(), 1, "{command}");
    parts.remove(0)
}

#[test]
fn the_usual_ways_to_read_a_file_give_its_lines() {
    let whole = only_part("cat a.md");
    assert_eq!(whole.source, Source::File { path: Some("/p/a.md".into()), pattern: None });
    for (command, window) in [
        ("cat a.md", Window::ALL),
        ("grep -n '' a.md", Window::ALL),
        ("sed -n 1,220p a.md", Window::Lines(0..220)),
        ("sed -ne 7p /p/a.md", Window::Lines(6..7)),
        ("sed -n '3,$p' < a.md", Window::Lines(2..u64::MAX)),
        ("cd docs && nl -b a '../a.md' | sed -n '11,20p'", Window::Lines(10..20)),
        ("tail -n +5 ./a.md 2>&1 | head -3", Window::Lines(4..7)),
        ("tail +5 a.md", Window::Lines(4..u64::MAX)),
        ("head -n50 a.md | tail --lines=10", Window::Lines(40..50)),
        ("head -120 a.md", Window::Lines(0..120)),
        ("head -5 a.md | tail -n +9", Window::Lines(5..5)),
        ("awk 'NR>=3 && NR<=9' a.md", Window::Lines(2..9)),
        ("[ -f a.md ] && bash -lc 'timeout 5 head a.md'", Window::Lines(0..10)),
        ("echo start; tail a.md", Window::Last(10)),
        ("sed -n '20,30p; 1,5p' a.md", Window::Several(vec![0..5, 19..30])),
        ("nl -ba a.md | sed -n -e 1,5p -e 4,9p", Window::Lines(0..9)),
        ("sed -n '10,+5p;15q' a.md", Window::Lines(9..15)),
        ("sed 20q a.md", Window::Lines(0..20)),
        ("sed '3,9!d' a.md", Window::Lines(2..9)),
        ("awk 'NR<21' a.md", Window::Lines(0..20)),
        ("awk 'NR==3,NR==9 {print NR, $0}' a.md", Window::Lines(2..9)),
        ("awk '(NR>1 && NR<=3) || NR==9' a.md", Window::Several(vec![1..3, 8..9])),
        ("head -c 100 a.md", Window::Unknown),
        ("head -n -5 a.md", Window::Unknown),
        ("head -n $N a.md", Window::Unknown),
        ("sed -n '/start/,/end/p' a.md", Window::Unknown),
        ("bat -r 5:9 a.md", Window::Unknown),
    ] {
        let part = only_part(command);
        assert_eq!((&part.source, part.text, part.window), (&whole.source, whole.text, window), "{command}");
    }
}

#[test]
fn lines_are_counted_in_each_file_only_where_the_program_does_so() {
    for (command, window) in [
        ("cat a b | cat", Window::ALL),
        ("head -n 3 a b", Window::Lines(0..3)),
        ("cat a b | head -n 3", Window::Unknown),
        ("sed -n 1,3p a b", Window::Unknown),
    ] {
        let windows: Vec<Window> = parts(command).into_iter().map(|part| part.window).collect();
        assert_eq!(windows, [window.clone(), window], "{command}");
    }
}

#[test]
fn a_window_can_be_of_any_commands_output() {
    for (command, is_document) in
        [("git diff", true), ("jq . a.json", true), ("cargo test", false), ("cat a | rg x", false)]
    {
        let (whole, start) = (only_part(command), only_part(&format!("{command} 2>&1 | sed -n 3,9p")));
        assert_eq!((start.text, &start.window), (whole.text, &Window::Lines(2..9)), "{command}");
        assert_eq!(start.is_document(), is_document, "{command}");
    }
}

#[test]
fn different_texts_are_told_apart() {
    for (one, other) in [
        ("cat a", "cd d; cat a"),
        ("cat a", "sort a"),
        ("git diff", "git diff HEAD"),
        ("cat a | grep x", "cat b | grep x"),
        ("head a | grep x", "tail a | grep x"),
        ("python3 - <<E\nprint(1)\nE", "python3 - <<E\nprint(2)\nE"),
    ] {
        assert_ne!(only_part(one).text, only_part(other).text, "{one}");
    }
}

#[test]
fn the_body_of_a_heredoc_is_not_run() {
    assert_eq!(parts("cat > read.sh <<'EOF'\ncat a.md\nEOF"), []);
    assert!(!only_part("python3 - <<EOF\ncat a.md; head b.md\nEOF").is_document());
}

#[test]
fn appending_to_a_file_does_not_replace_it() {
    let replaced = |command| replaced_files(&parse(command), Path::new("/p"));
    assert_eq!(replaced("echo x >> a; echo x &>> b"), [""; 0].map(PathBuf::from));
    assert_eq!(replaced("cd d && cat > a <<E\necho x >> a\nE"), [PathBuf::from("/p/d/a")]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_pipe_of_windows_keeps_the_lines_that_its_stages_keep(stages in prop::collection::vec((0..3, 1..40usize, 0..40usize), 1..4)) {
        let mut lines: Vec<u64> = (0..100).collect();
        let mut command = String::from("cat f");
        for (program, first, more) in stages {
            let (stage, skipped, taken) = match program {
                0 => (format!("head -n {more}"), 0, more),
                1 => (format!("tail -n +{first}"), first - 1, usize::MAX),
                _ => (format!("sed -n {first},{}p", first + more), first - 1, more + 1),
            };
            command += &format!(" | {stage}");
            lines = lines.into_iter().skip(skipped).take(taken).collect();
        }
        let Window::Lines(window) = only_part(&command).window else { panic!("{command}") };
        prop_assert_eq!((0..100).filter(|line| window.contains(line)).collect::<Vec<_>>(), lines, "{}", command);
    }
}
