//! What rules conclude from a command's text. Nothing here is run.

use uncut_shell::syntax::parse;

use crate::shell::rules::Restriction;
use crate::{Rule, Rules, Verdict};

pub fn rule(verdict: Verdict, pattern: &str) -> Rule {
    let pattern = pattern.split(' ').map(|word| word.split('|').map(str::to_owned).collect()).collect();
    Rule { pattern, glob: None, verdict, justification: None }
}

fn judge(command: &str) -> &'static str {
    let list = vec![
        rule(Verdict::Allow, "git"),
        rule(Verdict::Allow, "npm ci|test"),
        rule(Verdict::Prompt, "git push|tag"),
        rule(Verdict::Forbidden, "git push"),
    ];
    let (rules, script) = (Rules::new(list, |_| Ok(())), parse(command));
    match rules.restriction(command, &script) {
        Some(Restriction::Forbid(_)) => "forbid",
        Some(Restriction::Ask(_)) => "ask",
        None if rules.allow(&script) => "allow",
        None => "sandbox",
    }
}

#[track_caller]
fn assert_judged(verdict: &str, commands: &[&str]) {
    let wrong: Vec<_> =
        commands.iter().map(|command| (command, judge(command))).filter(|(_, got)| *got != verdict).collect();
    assert!(wrong.is_empty(), "not {verdict}: {wrong:#?}");
}

#[test]
fn a_command_made_only_of_allowed_ones_is_allowed() {
    assert_judged(
        "allow",
        &[
            "npm ci",
            "'npm' \"test\" src/*.js 2>&1 >/dev/null",
            "npm ci && (npm test; git status)",
            "git commit -m push",
            "git commit -F - <<'E'\ngit push\nE",
        ],
    );
}

#[test]
fn nothing_rides_on_an_allowed_prefix() {
    assert_judged(
        "sandbox",
        &[
            "",
            "npm",
            "npm cit",
            "npm ci && touch x",
            "npm ci & touch x",
            "npm ci\ntouch x",
            "npm ci | tee x",
            "npm ci $(touch x)",
            "npm ci `touch x`",
            "npm ci <(touch x)",
            "npm ci ${X:=y}",
            "npm ci > x",
            "npm ci >& x",
            "npm ci < x",
            "{ npm ci; } > x",
            "npm ci <<E\n$(touch x)\nE",
            "PATH=. npm ci",
            "PATH=.; npm ci",
            "export PATH=.; npm ci",
            "for PATH in .; do npm ci; done",
            "npm() { touch x; }; npm ci",
            "./npm ci",
            "env X=1 npm ci",
            "sudo npm ci",
            "npm c?",
            "npm ci\r",
            "npm ci 'open",
        ],
    );
}

#[test]
fn a_forbidden_command_is_found_wherever_it_stands() {
    assert_judged(
        "forbid",
        &[
            "git push",
            "git tag x && git push -f",
            "/usr/bin/git pu'sh'",
            "\\git push",
            "~/bin/git push",
            "\"$HOME/bin/git\" push",
            "git -C x --no-pager -c a=b push",
            "X=1 git push > x",
            "echo \"$(git push)\"",
            "if true; then git push; fi",
            "f() { git push; }",
            "env - X=1 nice -n 5 timeout 9 git push",
            "sudo -u me -- git push",
            "exec -a x git push",
            "time ! git push",
            "bash -lc 'sh -c \"git push\"'",
            "eval git 'push'",
            "echo x | xargs -n 1 git push",
            "find . -exec git push ';'",
        ],
    );
}

#[test]
fn what_might_be_a_restricted_command_asks() {
    assert_judged(
        "ask",
        &[
            "git tag v1",
            "git $VERB",
            "git pus?",
            "git {push,origin}",
            "$X push",
            "gi? push",
            "env $X",
            "eval \"$X\"",
            "bash -c \"$X\"",
            "echo push | xargs git",
            "echo git push | xargs env",
            "echo 'git push' | sh",
            "sh <<E\ngit push\nE",
            "env -S 'git push'",
            "trap 'git push' EXIT",
            "git pu\\\nsh",
            &format!("{}git push", "env ".repeat(100)),
            &format!("echo {}; git push", "x".repeat(300_000)),
        ],
    );
}

#[test]
fn a_restriction_leaves_other_commands_alone() {
    assert_judged(
        "sandbox",
        &[
            "echo git push",
            "timeout 5 grep 'git push' *.md",
            "git log $RANGE",
            "[[ -f x ]] && ls",
            "sh build.sh",
            "\"$HOME/bin/tool\" push",
        ],
    );
}

#[test]
fn the_prefix_on_offer_covers_the_command_and_cannot_run_just_anything() {
    for (command, suggested, offered) in [
        ("cargo test -p x", "cargo test", "cargo test"),
        ("cargo test && cargo test -q", "cargo test", "cargo test"),
        ("python3 -m pytest -q", "python3 -m pytest", "python3 -m pytest"),
        ("uv run pytest -q", "uv run", "uv run pytest -q"),
        ("git fetch", "git", "git fetch"),
        ("git fetch", "rm", "git fetch"),
        ("bash ci.sh", "bash", "bash ci.sh"),
        ("git fetch; ls", "git fetch", ""),
        ("git fetch > x", "git fetch", ""),
        ("bash", "bash", ""),
        ("/bin/bash -lc ls", "/bin/bash -lc", ""),
        ("python3.13 -c pass", "python3.13 -c", ""),
        ("uv run python", "uv run python", ""),
        ("sudo ls", "sudo", ""),
        ("env ls", "env", ""),
        ("find . -name x", "find .", ""),
    ] {
        let suggested = Some(suggested.split(' ').map(str::to_owned).collect());
        let prefix = Rules::default().prefix_to_offer(&parse(command), suggested);
        assert_eq!(prefix.unwrap_or_default().join(" "), offered, "{command}");
    }
}
