//! Tells whether what a script prints is the result of a search: matching lines, or a list of files.

use crate::options::{self, Options};
use crate::programs::{self, MAX_WRAPPERS, Role};
use crate::syntax::{self, Body, Pipeline, Script, Stage, Word};

/// Whether the script searches, and runs nothing else whose output could hold a failure.
pub fn is_search(script: &Script) -> bool {
    sequence(&script.pipelines, Stream::Little, 0) == Stream::Results
}

/// What flows through a pipe. Several commands in a row print the greatest of their streams.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stream {
    /// Nothing, or text that only sets the scene, as that of `cd` and `echo`.
    Little,
    Results,
    /// The text of files.
    Files,
    Other,
}

fn sequence(pipelines: &[Pipeline], input: Stream, wrappers: usize) -> Stream {
    let pipe = |pipeline: &Pipeline| pipeline.stages.iter().fold(input, |input, next| stage(next, input, wrappers));
    pipelines.iter().map(pipe).max().unwrap_or(Stream::Little)
}

fn stage(stage: &Stage, input: Stream, wrappers: usize) -> Stream {
    match &stage.body {
        Body::Simple(simple) => command(&simple.words, input, wrappers),
        Body::Group(body) | Body::Subshell(body) | Body::Control { body, .. } => sequence(body, input, wrappers),
    }
}

fn command(words: &[Word], input: Stream, wrappers: usize) -> Stream {
    let Some((first, arguments)) = words.split_first() else { return Stream::Little };
    let Some(program) = first.program().filter(|_| wrappers <= MAX_WRAPPERS) else { return Stream::Other };
    if let Some(script) = syntax::wrapped_script(words) {
        return sequence(&script.pipelines, input, wrappers + 1);
    }
    match program {
        "cd" | "pushd" | "popd" | "pwd" | "ls" | "echo" | "printf" | "true" | ":" | "test" | "export" | "set"
        | "read" => Stream::Little,
        // `pytest | grep FAILED` is still a log.
        _ if input == Stream::Other => Stream::Other,
        "rg" | "grep" | "egrep" | "fgrep" | "zgrep" | "ggrep" | "ugrep" | "ag" | "ack" | "locate" => Stream::Results,
        "fd" | "fdfind" if !runs_commands(arguments) => Stream::Results,
        "git" if git_searches(arguments) => Stream::Results,
        "wc" => Stream::Little,
        _ => match programs::role(program, arguments) {
            Role::Prints { files, .. } if files.is_empty() => input,
            Role::Prints { .. } => Stream::Files,
            Role::Runs { commands, .. } if commands.is_empty() => Stream::Results,
            Role::Runs { commands, opaque } => {
                // `xargs` and `find -exec` give their command files to work on.
                let input = if opaque { Stream::Files } else { input };
                commands.into_iter().map(|words| command(words, input, wrappers + 1)).max().unwrap_or(input)
            }
            _ => Stream::Other,
        },
    }
}

fn runs_commands(fd_arguments: &[Word]) -> bool {
    Options::parse(fd_arguments, options::Valued("eEtdS", &[])).has(&["x", "X", "exec", "exec-batch"])
}

fn git_searches(arguments: &[Word]) -> bool {
    let subcommand = Options::leading(arguments, options::GIT).1.first();
    subcommand.is_some_and(|word| ["grep", "ls-files", "ls-tree"].contains(&word.text.as_str()))
}
