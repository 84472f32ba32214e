//! Which commands are known to change nothing.

use uncut_shell::is_read_only;
use uncut_shell::syntax::parse;

#[test]
fn only_commands_known_to_change_nothing_are_read_only() {
    for command in [
        "cat a *.md | wc -l",
        "cd x && /bin/ls -la 2>/dev/null",
        "rg -n 'a|b' src 2>&1 | sort -u | head",
        "nl -ba f | sed -n '1,20p;/end/q'",
        "awk 'NR>=3 && NR<=9' f",
        "find . -name '*.rs' | xargs grep x",
        "git -C x --no-pager log -p; git status --short; git branch -a",
        "for f in a b; do echo \"$(cat $f)\"; done",
        "date +%s.%N; sleep 1; pwd; printf '%s' $HOME",
        "LC_ALL=C timeout 5 bash -c 'ls'",
        "[ -f a ] && cat a",
    ] {
        assert!(is_read_only(&parse(command)), "{command}");
    }
    for command in [
        "cargo test",
        "./cat f",
        "$X f",
        "ls && rm f",
        "cat f > g",
        "cat f >> g",
        "echo $(rm f)",
        "cat <<E\n$(rm f)\nE",
        "cat f | tee g",
        "PATH=. ls",
        "env LD_PRELOAD=x ls",
        "sed -i s/a/b/ f",
        "sed -n 'w g' f",
        "sed 's/a/b/e' f",
        "awk '{print > \"g\"}' f",
        "sort -o f f",
        "uniq a b",
        "find . -delete",
        "find . -exec rm {} +",
        "find . $ACTION",
        "ls | xargs rm",
        "rg --pre ./x a",
        "git commit",
        "git branch new",
        "git diff --output=f",
        "git -c core.pager=x log",
        "date -s now",
        "bash -c 'rm f'",
        "ls 'open",
    ] {
        assert!(!is_read_only(&parse(command)), "{command}");
    }
}
