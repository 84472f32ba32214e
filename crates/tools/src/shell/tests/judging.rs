//! What is concluded from a command's text alone.

use std::path::Path;

use uncut_shell::syntax::parse;

use crate::shell::classify::document;
use crate::shell::inline_patch::recognise;

/// `NAME = FILES`, with `CMD` for the command itself and `#` after a numbered document.
fn describe(command: &str) -> Option<String> {
    let (document, _) =
        document(command, &uncut_shell::printed(&parse(command), Path::new("/w"), Some(Path::new("/h"))))?;
    let files: Vec<_> = document.files.iter().map(|file| file.to_str().unwrap()).collect();
    let name = if document.name == command { "CMD" } else { &document.name };
    Some(format!("{name} = {}{}", files.join(" "), if document.numbered { "#" } else { "" }))
}

#[test]
fn commands_that_print_one_file_are_documents() {
    for command in [
        "cat f",
        "/bin/cat -- f 2>/dev/null",
        "sed -n '1,200p' f",
        "sed -n -e 1p -e '$p' f",
        "head -n 500 f",
        "head -500 f",
        "tail -n +20 f",
        "awk -F , 'NR > 3' f",
        "bat --style plain f",
        "less f",
        "more f",
        "tac f",
        "jq --arg a b . f",
        "grep '' f",
        "rg '^' f",
        "< f",
        "cat < f",
        "tr -d '\\r' < f",
        "cat f | head -c 9000 | cut -c 1-200",
        "cat f | tee copy",
        "cat f >&2",
        "cat f; cat f",
        "wc -l f && echo --- && cat f",
        "cargo test; cat f",
        "python3 -c \"print(open('f').read())\"",
        "python -c 'import sys; sys.stdout.write(open(sys.argv[1], encoding=\"utf-8\").read())' f",
        "uv run python -c \"from pathlib import Path; print(Path('f').read_text())\"",
        "python3 - <<'EOF'\nwith open('f') as file:\n    for line in file: print(line)\nEOF",
        "node -e \"console.log(require('fs').readFileSync('f', 'utf8'))\"",
        "node -pe \"fs.readFileSync('f', 'utf8')\"",
        "[ -f f ] && cat f || true",
        "if test -e f; then cat f; fi",
        "while IFS= read -r line; do echo \"$line\"; done < f",
        "echo \"$(cat f)\"",
        "LC_ALL=C env -u X A=1 timeout -k 1 5 nice -n 3 cat f",
        "time cat f",
        "bash -lc 'cat f'",
        "(cd sub && ls); cat f",
    ] {
        assert_eq!(describe(command).as_deref(), Some("f = /w/f"), "{command}");
    }
}

#[test]
fn documents_are_named_and_located() {
    for (command, want) in [
        ("cat a 'b c' /x/../y", "a, b c, /x/../y = /w/a /w/b c /y"),
        ("cd sub/.. && cd d && cat ./a", "./a = /w/d/a"),
        ("cat ~/é.md", "~/é.md = /h/é.md"),
        ("cat a *.md", "a, *.md = "),
        ("cd $D && cat a", "a = "),
        ("if x; then cd d; fi; cat a", "a = "),
        ("cat -n a", "a = /w/a#"),
        ("nl -b a a | sed -n 1,9p", "a = /w/a#"),
        ("grep -n '' a", "a = /w/a#"),
        ("awk '{print NR \": \" $0}' a", "a = /w/a#"),
        ("cat $F", "CMD = "),
        ("python3 -c \"for p in ['a', 'b']: print(open(p).read())\"", "CMD = "),
        ("for f in *.md; do echo $f; cat \"$f\"; done", "CMD = "),
        ("ls | xargs -n 1 cat", "CMD = "),
        ("ls | xargs -I{} sh -c 'echo {}; cat -n {}'", "CMD = #"),
        ("find . -name '*.md' -exec cat {} \\;", "CMD = "),
        ("find . -exec wc {} + -exec head {} +", "CMD = "),
        ("diff -u a b", "CMD = "),
        ("git diff", "CMD = "),
        ("cat a; git diff --stat -p | head", "CMD = "),
        ("git -C x --no-pager show HEAD:a", "CMD = "),
        ("git blame a", "CMD = "),
        ("git log -n 3 -p", "CMD = "),
        ("gh pr diff 7", "CMD = "),
    ] {
        assert_eq!(describe(command).as_deref(), Some(want), "{command}");
    }
}

#[test]
fn everything_else_is_a_log() {
    let wrapped = format!("{}cat f", "env ".repeat(20_000));
    for command in [
        "",
        "cargo test 2>&1 | tail -n 50",
        "cargo test | sed s/a/b/ | cat",
        "cat f | wc -l",
        "cat f | grep x | head",
        "cat f | python3",
        "cat f > g",
        "ls && cat f >> g",
        "{ cat f; } > g",
        "x=$(cat f)",
        "sed -i s/a/b/ f",
        "sed -Ei.bak s/a/b/ f",
        "cat <<EOF > f\nhi\nEOF",
        "cat <<EOF\nhi\nEOF",
        "tail -f f",
        "head -c 100 /dev/zero",
        "yes | head -c 5000",
        "awk 'BEGIN { print 1 }'",
        "grep -n x f",
        "grep -c '' f",
        "git log --oneline",
        "git diff --stat",
        "git status",
        "find . -name cat",
        "ls | xargs wc -l",
        "echo cat f",
        "command -v cat",
        "sh build.sh",
        "python3 -c 'print(1)'",
        "python3 -c \"print(open('f', 'w').write('x'))\"",
        "python3 -c \"exec(open('f').read()); print('done')\"",
        "node -e \"fs.readFileSync('f')\"",
        &wrapped,
    ] {
        assert_eq!(describe(command), None, "{command:.60}");
    }
}

#[test]
fn a_patch_is_recognised_only_as_the_whole_command() {
    for (command, want) in [
        ("apply_patch <<'EOF'\n+$(x) `y`\n EOF\nEOF\n", Some(("", "+$(x) `y`\n EOF\n"))),
        ("\ncd 'a b' && applypatch << \"END\"\np\nEND", Some(("a b", "p\n"))),
        ("apply_patch<<EOF\r\np\r\nEOF\r\n", Some(("", "p\r\n"))),
        ("apply_patch <<EOF\np", Some(("", "p"))),
        ("cd $D && apply_patch <<EOF\np\nEOF", None),
        ("rm x; apply_patch <<EOF\np\nEOF", None),
        ("echo apply_patch <<EOF\np\nEOF", None),
        ("apply_patch <<EOF && ls\np\nEOF", None),
    ] {
        let patch = recognise(command).unwrap();
        assert_eq!(patch.as_ref().map(|patch| (&*patch.folder, &*patch.text)), want, "{command}");
    }
    assert!(recognise("apply_patch <<EOF\np\nEOF\ncargo test").unwrap_err().0.contains("separate calls"));
}
