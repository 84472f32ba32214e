use serde_json::json;
use uncut_protocol::OutputKind;

use crate::kit::*;

const FILES: [(&str, usize); 4] =
    [("src/cart.py", 700), ("docs/2024-01-15-notes.md", 500), ("logs/run-12:30:00.log", 300), ("bin/my tool", 100)];

/// Results in one form. `line` gets a file's name and a line number, and `between` goes between files.
fn results(heading: fn(&str) -> String, line: fn(&str, usize) -> String, between: &str) -> String {
    let file =
        |(name, count): (&str, usize)| heading(name) + &(1..=count).map(|n| line(name, 5 * n)).collect::<String>();
    FILES.map(file).join(between)
}

#[test]
fn every_form_gives_the_total_and_the_count_per_file() {
    let none: fn(&str) -> String = |_| String::new();
    let heading: fn(&str) -> String = |name| format!("{name}\n");
    let forms = [
        results(none, |name, n| format!("{name}:{n}:total at 12:30:45\n"), ""),
        results(none, |name, n| format!("{name}:{n}:7:total = see(a.py:3:4)\n"), ""),
        results(none, |name, _| format!("{name}:2024-01-01 12:30:45 total: 3\n"), ""),
        results(none, |f, n| format!("{f}-{}-at 12:30:45\n{f}:{n}:total\n{f}-{}-b.py:3:\n--\n", n - 1, n + 1), ""),
        results(none, |f, _| format!("{f}-def cart():\n{f}:    total = 1\n{f}-    return x\n--\n"), ""),
        results(none, |f, n| format!("\x1b[35m\x1b[K{f}\x1b[m\x1b[K\x1b[36m\x1b[K:\x1b[m\x1b[K{n}:a total\n"), ""),
        results(heading, |_, n| format!("{n}:    total = a.b + 1\n"), "\n"),
        results(heading, |_, n| format!("{}-before it\n{n}:the total\n--\n", n - 1), "\n"),
        results(heading, |_, _| "    total = price(item)\n".into(), "\n"),
        results(none, |name, n| format!("{name}\0{n}:total\n"), ""),
    ];
    for (index, form) in forms.iter().enumerate() {
        let text = Bench::with_defaults().print(form, OutputKind::Search);
        assert!(text.len() <= 16_000 && text.contains("found 1600 matches in 4 files"), "{index}: {}", &text[..500]);
        for (name, count) in FILES {
            assert!(text.contains(&format!("\n{name}: {count}\n")), "{index}: {}", &text[..500]);
        }
    }
}

#[test]
fn lists_are_counted_as_what_they_are() {
    let list = |line: fn(usize) -> String| (0..3000).map(line).collect::<String>();
    for (results, total) in [
        (list(|n| format!("./src/part{}/file-{n}-a.rs\n", n % 3)), "3000 paths in 3 folders"),
        (list(|n| format!("./src/part{}/my file {n}\0", n % 3)), "3000 paths in 3 folders"),
        (list(|n| format!("src/file{n}.rs:{}\n", n % 3)), "3000 matches in 2000 files"),
        (list(|n| format!("{n}:the total is due\n{n}-and more\n")), "3000 matches."),
        (list(|n| format!("error: the total is {n}\n")), "3000 lines."),
    ] {
        let text = Bench::with_defaults().print(results, OutputKind::Search);
        assert!(text.len() <= 16_000 && text.contains(total), "{}", &text[..500]);
    }
}

#[test]
fn the_counts_of_very_many_files_are_bounded_and_add_up() {
    let mut results: String = (0..50_000).map(|n| format!("f{n}.c:1:x\n")).collect();
    results.push_str(&"last.c:1:x\n".repeat(9));
    let text = Bench::with_defaults().print(results, OutputKind::Search);
    assert!(text.len() <= 16_000 && text.contains("50009 matches in about 50001 files"));
    assert!(text.contains("largest first:]\nlast.c: 9\n") && text.contains("f0.c:1:x\n"));
    let listed = text.lines().filter(|line| line.ends_with(".c: 1")).count();
    assert!(text.contains(&format!("and {0} in about {0} more", 50_000 - listed)));
}

#[test]
fn the_programs_messages_are_shown_and_matches_are_not_mined() {
    let half: String = (1..=2000).map(|n| format!("src/a.py:{n}:total\n")).collect();
    let middle = "src/b.py:1:raise ValueError('FATAL error: mined')\ngrep: secrets: Permission denied\n";
    let mut bench = Bench::with_defaults();
    let text = bench.print(format!("{half}{middle}{half}"), OutputKind::Search);
    assert!(text.contains("4001 matches in 2 files") && text.contains("grep: secrets: Permission denied"));
    assert!(!text.contains("mined"));
    assert!(bench.answer().is_empty());

    let (page, next) = split_page(&text).unwrap();
    let shown = page.lines().filter(|line| line.ends_with(":total")).count();
    assert_eq!(next, json!({"id": "o1", "from_line": shown + 1}));
    assert!(bench.read_output(next).contains("mined"));
}

#[test]
fn a_long_match_does_not_take_the_page() {
    let results = format!("data.json:1:{}\nsrc/a.py:3:total\n", "total, ".repeat(9000));
    let mut bench = Bench::with_defaults();
    let text = bench.print(results, OutputKind::Search);
    assert!(text.contains("[… bytes 500-63013 not shown …]\nsrc/a.py:3:total\n"), "{text}");
    assert!(text.ends_with(r#""from_byte":500}]"#), "{text}");
}
