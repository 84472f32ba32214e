//! Judges from its syntax whether a command changes nothing, so that it can run beside others.
//!
//! It also spares a question under the `untrusted` policy. It never lifts the sandbox, because a repository's
//! configuration can make even `git status` run a program.

use crate::options::{self, Options, Valued};
use crate::programs::MAX_WRAPPERS;
use crate::syntax::{self, Body, Script, Stage, Word};

/// No argument makes these write a file or run a program.
const HARMLESS: &[&str] = &[
    ":",
    "basename",
    "cat",
    "cd",
    "cksum",
    "cmp",
    "column",
    "comm",
    "cut",
    "df",
    "diff",
    "dirname",
    "du",
    "echo",
    "egrep",
    "expand",
    "false",
    "fgrep",
    "fmt",
    "fold",
    "grep",
    "head",
    "id",
    "jq",
    "ls",
    "md5sum",
    "nl",
    "nproc",
    "od",
    "paste",
    "printenv",
    "ps",
    "pwd",
    "readlink",
    "realpath",
    "rev",
    "seq",
    "sha1sum",
    "sha256sum",
    "sleep",
    "stat",
    "strings",
    "tac",
    "tail",
    "test",
    "tr",
    "true",
    "type",
    "uname",
    "wc",
    "which",
    "whoami",
    "zcat",
];
const GIT_QUERIES: &[&str] = &[
    "blame",
    "cat-file",
    "describe",
    "diff",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "status",
];
const FIND_ACTIONS: &[&str] = &["-exec", "-ok", "-delete", "-fprint", "-fls"];

pub fn is_read_only(parsed: &Script) -> bool {
    script(parsed, 0)
}

fn script(script: &Script, wrappers: usize) -> bool {
    script.understood && script.stages().into_iter().all(|each| stage(each, wrappers))
}

fn stage(stage: &Stage, wrappers: usize) -> bool {
    let mut writes = stage.redirects.iter().filter(|redirect| redirect.kind.writes());
    writes.all(|write| matches!(write.target.literal(), Some("/dev/null" | "/dev/stdout" | "/dev/stderr")))
        && match &stage.body {
            Body::Simple(simple) => {
                simple.assignments.iter().all(|(name, _)| is_plain_variable(name))
                    && (simple.words.is_empty() || command(&simple.words, wrappers))
            }
            Body::Control { variable, .. } => variable.as_deref().is_none_or(is_plain_variable),
            Body::Group(_) | Body::Subshell(_) => true,
        }
}

/// Variables that change what runs, such as `PATH` and `LD_PRELOAD`, are in capitals, but for zsh's `path`.
fn is_plain_variable(name: &str) -> bool {
    name.starts_with("LC_") || ["LANG", "TZ"].contains(&name) || (name == name.to_lowercase() && name != "path")
}

fn command(words: &[Word], wrappers: usize) -> bool {
    let Some((program, arguments)) = words.split_first().filter(|_| wrappers <= MAX_WRAPPERS) else { return false };
    let Some(path) = program.literal() else { return false };
    let program = ["/bin/", "/usr/bin/"].iter().find_map(|folder| path.strip_prefix(folder)).unwrap_or(path);
    if HARMLESS.contains(&program) {
        return true;
    }
    if program == "printf" {
        return arguments.first().and_then(Word::literal).is_some_and(|format| format != "-v");
    }
    // For the rest it depends on the options, and a word that is not literal could be any option.
    if program.contains('/') || arguments.iter().any(|word| word.literal().is_none()) {
        return false;
    }
    if let Some(wrapped) = syntax::wrapped_script(words) {
        return script(&wrapped, wrappers + 1);
    }
    let parse = |valued| Options::parse(arguments, valued);
    match program {
        "time" | "command" | "env" => command(arguments, wrappers + 1),
        "timeout" => command(Options::leading(arguments, options::TIMEOUT).1.get(1..).unwrap_or(&[]), wrappers + 1),
        "xargs" => {
            let program = Options::leading(arguments, options::XARGS).1.first();
            program.is_some_and(|program| HARMLESS.contains(&program.text.as_str()))
        }
        "find" => !arguments.iter().any(|word| FIND_ACTIONS.iter().any(|action| word.text.starts_with(action))),
        "rg" => !parse(options::RIPGREP).has(&["pre", "hostname-bin"]),
        "sort" => !parse(options::SORT).names().any(|name| name.starts_with('o') || name.starts_with("co")),
        "uniq" => parse(options::UNIQ).operands.len() < 2,
        "tree" => !parse(Valued::default()).has(&["o", "R"]),
        "file" => !parse(Valued::default()).has(&["C", "compile"]),
        "date" => {
            let options = parse(Valued("dr", &["date"]));
            !options.has(&["s", "set"]) && options.operands.iter().all(|format| format.text.starts_with('+'))
        }
        "sed" => {
            let mut options = parse(options::SED);
            options.names().all(|name| ["n", "e", "E", "r", "quiet", "expression"].contains(&name))
                && options.take_scripts(&["e", "expression"], &[]).into_iter().all(sed_only_selects_lines)
        }
        "awk" => {
            let mut options = parse(options::AWK);
            options.names().all(|name| ["F", "v"].contains(&name))
                && options.take_scripts(&[], &[]).into_iter().all(awk_only_prints)
        }
        "git" => git_only_queries(arguments),
        _ => false,
    }
}

/// Accepts scripts like `1,20p;/end/q`, and so none with a command that writes or runs.
fn sed_only_selects_lines(script: &str) -> bool {
    let mut outside_patterns = script.split('/').step_by(2).flat_map(str::chars);
    !script.contains(['\\', '[']) && outside_patterns.all(|c| c.is_ascii_digit() || ",;$+~!=pdq ".contains(c))
}

fn awk_only_prints(script: &str) -> bool {
    !script.contains("system") && !script.replace(">=", "").replace("||", "").contains(['>', '|', '@'])
}

fn git_only_queries(arguments: &[Word]) -> bool {
    let (global, rest) = Options::leading(arguments, options::GIT);
    let Some((subcommand, arguments)) = rest.split_first() else { return false };
    let options = Options::parse(arguments, Valued::default());
    global.names().all(|name| ["C", "P", "no-pager", "no-optional-locks"].contains(&name))
        && match subcommand.text.as_str() {
            "branch" | "remote" => {
                let lists = ["a", "r", "v", "all", "list", "show-current"];
                options.operands.is_empty() && options.names().all(|name| lists.contains(&name))
            }
            query => GIT_QUERIES.contains(&query) && !options.has(&["output", "O", "open-files-in-pager", "ext-diff"]),
        }
}
