//! Finds the pipelines that show only part of what a program prints, such as `pytest | tail -5`.

use crate::options::{self, Options};
use crate::programs::{self, Role};
use crate::syntax::{self, Body, Form, Pipeline, RedirectKind, Script, Stage, Word};

const MAX_NAME_CHARS: usize = 60;
const GREPS: [&str; 4] = ["grep", "egrep", "fgrep", "rg"];
/// These print something else in a further subshell, or are keywords that take in the whole pipeline.
const NEED_THEIR_PLACE: [&str; 15] = [
    "ps",
    "pgrep",
    "pstree",
    "top",
    "lsof",
    "jobs",
    "trap",
    "times",
    "wait",
    "coproc",
    "repeat",
    "foreach",
    "nocorrect",
    "time",
    "!",
];
/// These have another value in a further subshell.
const SHELL_STATE: [&str; 8] = ["$?", "${?", "$_", "${_}", "PIPESTATUS", "pipestatus", "SUBSHELL", "BASH_COMMAND"];

#[derive(Debug, Clone, PartialEq)]
pub struct CuttingPipeline {
    pub stages: Vec<PipedStage>,
    /// The stage before the first one that cuts.
    pub producer: usize,
    pub last_cutter: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PipedStage {
    /// As it is written, shortened to fit a note. For a stage that cuts, only its program.
    pub name: String,
    pub cuts: bool,
    /// Where it starts in the source.
    pub start: usize,
    /// Where it ends in the source, with the `|` after it if there is one.
    pub end: usize,
    /// An exit code that is an answer and no failure, as 1 is from `grep`.
    pub answer_code: Option<i32>,
}

/// The pipelines of `script`, parsed from `source`, that cut what reaches its output. A pipeline is left out if it
/// only reads lines of one file, or if running each stage in a further subshell could change what it does.
pub fn cutting_pipelines(source: &str, script: &Script) -> Vec<CuttingPipeline> {
    let mut found = Vec::new();
    let repaired =
        (!script.is_well_formed && source.contains("<<")).then(|| syntax::parse(&blank_merges_after_heredocs(source)));
    let script = repaired.as_ref().unwrap_or(script);
    if script.is_well_formed && source.contains('|') && !script.stages().into_iter().any(watches_the_shell) {
        collect(source, &script.pipelines, false, &mut found);
    }
    found
}

/// The grammar rejects `python3 - <<EOF 2>&1 | tail`. With spaces in place of the `2>&1`, every position stays.
fn blank_merges_after_heredocs(source: &str) -> String {
    let blank = |line: &str| match line.split_once("<<") {
        Some((command, rest)) => format!("{command}<<{}", rest.replacen(" 2>&1 |", "      |", 1)),
        None => line.to_owned(),
    };
    source.split_inclusive('\n').map(blank).collect()
}

fn collect(source: &str, pipelines: &[Pipeline], may_repeat: bool, found: &mut Vec<CuttingPipeline>) {
    for pipeline in pipelines {
        let [stage] = &pipeline.stages[..] else {
            found.extend(cutting(source, pipeline, may_repeat));
            continue;
        };
        // A function's body is left alone, since its output may go anywhere.
        let text = source.get(stage.span.clone()).unwrap_or_default();
        let keyword = text.split([' ', '\t', '\n', '(']).next().unwrap_or_default();
        match (&stage.body, keyword) {
            _ if redirects(stage, 1) => {}
            (Body::Group(body) | Body::Subshell(body), _) | (Body::Control { body, .. }, "if" | "case") => {
                collect(source, body, may_repeat, found);
            }
            (Body::Control { body, .. }, "for" | "while" | "until") => collect(source, body, true, found),
            _ => {}
        }
    }
}

fn cutting(source: &str, pipeline: &Pipeline, may_repeat: bool) -> Option<CuttingPipeline> {
    let (first, last) = (pipeline.stages.first()?, pipeline.stages.last()?);
    let producer = pipeline.stages.iter().skip(1).position(cuts)?;
    let last_cutter = pipeline.stages.iter().rposition(cuts)?;

    let mut text = source.get(first.span.start..last.span.end)?;
    let mut timing_words = 0;
    for keyword in ["time ", "-p "] {
        let Some(rest) = text.strip_prefix(keyword) else { break };
        (text, timing_words) = (rest.trim_start_matches(' '), timing_words + 1);
    }
    let programs = pipeline.stages.iter().enumerate().filter_map(|(index, stage)| {
        let skipped = if index == 0 { timing_words } else { 0 };
        // With a path, `time` is a program like any other.
        words(stage).get(skipped).filter(|word| !word.text.ends_with("/time")).and_then(Word::program)
    });
    let programs: Vec<&str> = programs.collect();
    // In a loop, `echo "$line" | grep x` is a test of one line, and may run thousands of times.
    let tests_a_line = may_repeat && matches!(programs[..], ["echo" | "printf", ..]);
    // Bash does not count the lines of a heredoc that starts in a subshell and ends outside it.
    let miscounts_lines = text.contains("<<") && source.contains("LINENO");
    if redirects(last, 1)
        || !ends_in_foreground(source.get(last.span.end..)?)
        || programs.iter().any(|program| NEED_THEIR_PLACE.contains(program))
        || SHELL_STATE.iter().any(|name| text.contains(name))
        || tests_a_line
        || miscounts_lines
        || reads_lines_of_a_file(pipeline)
    {
        return None;
    }

    let mut stages = Vec::new();
    for (index, stage) in pipeline.stages.iter().enumerate() {
        let start = if index == 0 { last.span.end - text.len() } else { stage.span.start };
        let pipe = pipeline.pipes.get(index).cloned().unwrap_or(stage.span.end..stage.span.end);
        let cuts = index > 0 && cuts(stage);
        let name = if cuts { words(stage).first()?.program()? } else { source.get(start..pipe.start)? };
        let (name, answer_code) = (short_name(name), answer_code(words(stage)));
        stages.push(PipedStage { name, cuts, start, end: pipe.end, answer_code });
    }
    Some(CuttingPipeline { stages, producer, last_cutter })
}

/// Whether the stage prints only some of its input.
fn cuts(stage: &Stage) -> bool {
    let Some((first, arguments)) = words(stage).split_first() else { return false };
    let program = first.program().unwrap_or_default();
    let valued = match program {
        "head" | "tail" => options::HEAD_OR_TAIL,
        "grep" | "egrep" | "fgrep" => options::GREP,
        "rg" => options::RIPGREP,
        "sed" | "gsed" => options::SED,
        "awk" | "gawk" | "mawk" => options::AWK,
        _ => return false,
    };
    let mut options = Options::parse(arguments, valued);
    let selects = match program {
        "head" | "tail" => true,
        "sed" | "gsed" => {
            let scripts = options.take_scripts(&["e", "expression"], &["f", "file"]);
            options.has(&["n", "quiet", "silent"]) || scripts.iter().any(|script| script.ends_with(['d', 'q']))
        }
        "awk" | "gawk" | "mawk" => {
            let scripts = options.take_scripts(&[], &["f", "file"]);
            scripts.iter().any(|script| script.starts_with('/') || script.starts_with("NR"))
        }
        _ => {
            options.take_scripts(&["e", "regexp"], &["f", "file"]);
            !options.has(&["q", "quiet", "silent"])
        }
    };
    let reads_input = options.operands.iter().all(|operand| operand.text == "-" || operand.text.starts_with('+'));
    let has_heredoc = stage.redirects.iter().any(|redirect| redirect.kind == RedirectKind::Text);
    selects && reads_input && !has_heredoc && !redirects(stage, 0) && !redirects(stage, 1)
}

/// Whether it is like `nl f | sed -n 1,9p`, whose result says which lines of the file it shows.
fn reads_lines_of_a_file(pipeline: &Pipeline) -> bool {
    pipeline.stages.iter().enumerate().all(|(index, stage)| {
        let Some((first, arguments)) = words(stage).split_first() else { return false };
        let program = first.program().unwrap_or_default();
        match programs::role(program, arguments) {
            Role::Prints { files, window: Some(_), .. } => match files[..] {
                [] => index > 0 || stage.redirects.iter().any(|redirect| redirect.kind == RedirectKind::Read),
                [file] => file.form == Form::Literal || file.text.starts_with("~/"),
                _ => false,
            },
            _ => false,
        }
    })
}

/// Whether the command traces the shell or moves its output, so that added commands would show.
fn watches_the_shell(stage: &Stage) -> bool {
    let Some((first, arguments)) = words(stage).split_first() else { return false };
    let mut arguments = arguments.iter().map(|word| word.text.as_str());
    match first.text.as_str() {
        "set" | "setopt" => arguments
            .any(|text| ["xtrace", "verbose"].contains(&text) || (text.starts_with('-') && text.contains(['x', 'v']))),
        "trap" => arguments.any(|signal| ["ERR", "ZERR", "DEBUG"].contains(&signal)),
        "exec" => redirects(stage, 1),
        _ => false,
    }
}

/// After `&`, `$!` must stay the id of the last stage itself. `rest` is the source after a pipeline.
fn ends_in_foreground(rest: &str) -> bool {
    let mut rest = rest.trim_start_matches([' ', '\t']);
    while let Some(next_line) = rest.strip_prefix("\\\n") {
        rest = next_line.trim_start_matches([' ', '\t']);
    }
    rest.is_empty() || rest.starts_with([';', '\n', ')', '#']) || rest.starts_with("&&") || rest.starts_with("||")
}

fn answer_code(words: &[Word]) -> Option<i32> {
    let program = words.first()?.program()?;
    let runs_grep = words.iter().filter_map(Word::program).any(|word| GREPS.contains(&word));
    match program {
        "diff" | "cmp" => Some(1),
        "xargs" if runs_grep => Some(123),
        _ if GREPS.contains(&program) => Some(1),
        _ if runs_grep && (program == "git" || programs::is_wrapper(program)) => Some(1),
        _ => None,
    }
}

fn short_name(text: &str) -> String {
    let line = text.split_whitespace().filter(|word| !["2>&1", "\\"].contains(word)).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

fn words(stage: &Stage) -> &[Word] {
    match &stage.body {
        Body::Simple(command) => &command.words,
        _ => &[],
    }
}

fn redirects(stage: &Stage, descriptor: u32) -> bool {
    stage.redirects.iter().any(|redirect| redirect.descriptor == descriptor)
}
