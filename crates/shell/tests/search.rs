//! Which commands print the results of a search.

use uncut_shell::is_search;
use uncut_shell::syntax::parse;

#[test]
fn searches_are_known_through_folders_wrappers_and_filters() {
    for command in [
        "rg -n 'a|b' src",
        "cd x && grep -rn --include='*.py' total . 2>/dev/null",
        "git -C app grep -n total | sort -u | head -500",
        "pwd && rg --files | sed -n 1,900p",
        "find . -name '*.rs' -not -path './target/*'",
        "find . -type f -exec grep -Hn total {} +",
        "git ls-files -z | xargs -0 grep -n total | grep -v test",
        "fd -e rs || true",
        "LC_ALL=C timeout 20 /usr/bin/grep -r total .",
        "bash -lc 'rg total; echo ---; rg tax'",
        "for word in a b; do echo $word; rg $word; done",
        "cat app.log | grep ERROR",
    ] {
        assert!(is_search(&parse(command)), "{command}");
    }
}

#[test]
fn output_that_can_hold_a_failure_is_no_search() {
    for command in [
        "pytest 2>&1 | grep -i error",
        "rg total && cargo test",
        "find . -name '*_test.py' -exec python {} ';'",
        "git ls-files | xargs eslint",
        "fd -e py -x python",
        "rg -l total | xargs cat",
        "rg total | ./check",
        "git status",
        "$TOOL total",
        "cd x",
    ] {
        assert!(!is_search(&parse(command)), "{command}");
    }
}
