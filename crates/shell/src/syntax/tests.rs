use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn outline(pipelines: &[Pipeline]) -> String {
    let line = |pipeline: &Pipeline| pipeline.stages.iter().map(stage).collect::<Vec<_>>().join(" | ");
    pipelines.iter().map(line).collect::<Vec<_>>().join("; ")
}

fn stage(stage: &Stage) -> String {
    let mut parts: Vec<String> = match &stage.body {
        Body::Simple(command) => {
            let assignments = command.assignments.iter().map(|(name, value)| format!("{name}={}", word(value)));
            assignments.chain(command.words.iter().map(word)).collect()
        }
        Body::Group(body) => vec![format!("{{{}}}", outline(body))],
        Body::Subshell(body) => vec![format!("({})", outline(body))],
        Body::Control { variable, words, body } => {
            variable.iter().cloned().chain(words.iter().map(word)).chain([format!("[{}]", outline(body))]).collect()
        }
    };
    parts.extend(stage.redirects.iter().map(|to| format!("{}:{:?}:{}", to.descriptor, to.kind, word(&to.target))));
    parts.join(" ")
}

fn word(word: &Word) -> String {
    match word.form {
        Form::Literal => word.text.replace(' ', "_"),
        Form::Pattern => format!("glob({})", word.text),
        Form::Computed => format!("?({})", outline(&word.substitutions)),
    }
}

#[test]
fn commands_are_read_as_a_shell_reads_them() {
    for (source, want) in [
        ("", ""),
        ("ls -l # all", "ls -l"),
        (r#"cat 'a b' "c d" e\ f "" g"h"'i' "é\"""#, "cat a_b c_d e_f  ghi é\""),
        ("ls *.rs ~/x {a,b} '*' HEAD@{1} {}", "ls glob(*.rs) glob(~/x) glob({a,b}) * HEAD@{1} {}"),
        ("echo $x \"$(rm a)\" `rm b` <(rm c)", "echo ?() ?(rm a) ?(rm b) ?(rm c)"),
        ("a && b || c; d & e\nf", "a; b; c; d; e; f"),
        ("a && b > f", "a; b 1:Replace:f"),
        ("a && b 2>&1 | c && d", "a; b 2:Duplicate:1 | c; d"),
        ("a | b >> f c", "a | b c 1:Append:f"),
        ("a \\\n  b &> f", "a b 1:Replace:f"),
        ("a >& f", "a 1:Replace:f"),
        ("< f a", "a 0:Read:f"),
        ("a; > f", "a; 1:Replace:f"),
        ("echo $(< f)", "echo ?(0:Read:f)"),
        ("X=1 Y=$(b) a", "X=1 Y=?(b) a"),
        ("export X=1", "X=1 export"),
        ("cat <<'E' > f\n$(x)\nE", "cat 0:Text:$(x)\n 1:Replace:f"),
        ("cat <<E | b && c\nsee $(x)\nE\nd", "cat 0:Text:?(x) | b; c; d"),
        ("a <<< hi", "a 0:Text:hi"),
        ("(cd x && a) | { b; c; }", "(cd x; a) | {b; c}"),
        ("for f in a $(b); do c; done > g", "f a ?(b) [c] 1:Replace:g"),
        ("if a; then b; elif c; then d; else e; fi", "[a; b; c; d; e]"),
        ("while ! a; do b; done < f", "[a; b] 0:Read:f"),
        ("case $(a) in x) b;; esac", "?(a) x [b]"),
        ("[ -f $(a) ]", "test ?(a)"),
    ] {
        let script = parse(source);
        assert_eq!((outline(&script.pipelines).as_str(), script.understood), (want, true), "{source}");
    }
}

#[test]
fn what_may_hide_a_command_is_not_understood() {
    let deep = format!("{}a{}", "( ".repeat(5000), " )".repeat(5000));
    let deep_words = format!("{}a{}", "a $(".repeat(5000), ")".repeat(5000));
    let long = "a ".repeat(200_000);
    for source in [
        "echo 'open",
        "a &&",
        "f() { rm x; }",
        "((x++))",
        "echo $((x))",
        "echo ${x@P}",
        "echo ${x:-`rm a`}",
        "echo `echo \\`rm a\\``",
        "cat <<E\n`rm a`\nE",
        "[ a > f ]",
        "ls\\\nblk",
        "ls\r\n",
        "cat <\nrm a",
        "x=$\nrm a",
        "x=$ rm a",
        &deep,
        &deep_words,
        &long,
    ] {
        assert!(!parse(source).understood, "{source:.60}");
    }
}

#[test]
fn a_long_chain_is_not_nesting() {
    let script = parse(&vec!["a > f"; 2000].join(" && "));
    assert_eq!((script.pipelines.len(), script.understood), (2000, true));
}

#[test]
fn every_stage_is_listed() {
    let script = parse("x=$(a) b $(c) > $(d); for f in $(e); do (f | { g; }); done");
    let programs = script.stages().into_iter().filter_map(|stage| match &stage.body {
        Body::Simple(command) => command.words.first()?.program(),
        _ => None,
    });
    let mut programs: Vec<_> = programs.collect();
    programs.sort_unstable();
    assert_eq!(programs, ["a", "b", "c", "d", "e", "f", "g"]);
}

#[test]
fn a_shell_is_looked_through() {
    for (source, want) in [
        ("bash -c 'a | b'", Some(("a | b", true))),
        ("/bin/sh -eu -o pipefail -c a", Some(("a", true))),
        ("bash -lc a", Some(("a", false))),
        ("bash -c \"$x\"", None),
        ("bash script.sh", None),
        ("python -c a", None),
    ] {
        let script = parse(source);
        let Body::Simple(command) = &script.pipelines[0].stages[0].body else { panic!("{source}") };
        let got = wrapped_script(&command.words).map(|inner| (outline(&inner.pipelines), inner.understood));
        assert_eq!(got, want.map(|(text, understood)| (text.to_owned(), understood)), "{source}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn quoted_words_come_back(words in prop::collection::vec("[ -~é😀\n]{0,8}", 0..5)) {
        let script = parse(&format!("echo {}", shlex::try_join(words.iter().map(String::as_str)).unwrap()));
        if script.understood && let Body::Simple(command) = &script.pipelines[0].stages[0].body {
            prop_assert_eq!(command.words.len(), words.len() + 1);
            for (got, want) in command.words[1..].iter().zip(&words) {
                prop_assert!(got.literal().is_none_or(|text| text == want));
            }
        }
    }

    #[test]
    fn any_text_gives_a_tree_no_larger_than_itself(source in "([a-cé😀 \n'\"$(){}<>|&;`\\\\#=]|<<E|for |do |done|if ){0,40}") {
        prop_assert!(parse(&source).stages().len() <= source.len());
    }
}
