//! Follows text through a script's pipes and redirections, to tell what its output is made of.

use std::path::{Path, PathBuf};

use crate::inline_script;
use crate::part::{Part, Source, TextId};
use crate::paths::resolve;
use crate::programs::{self, MAX_WRAPPERS, Role};
use crate::syntax::{self, Body, Form, Pipeline, RedirectKind, Script, Stage, Word};
use crate::window::Window;

/// What a script prints when it runs in `cwd`, in order. The fixed text of an `echo` is left out.
pub fn printed(script: &Script, cwd: &Path, home: Option<&Path>) -> Vec<Part> {
    Shell { cwd: Some(cwd.to_owned()), home, wrappers: 0 }.sequence(&script.pipelines, Vec::new())
}

/// What a shell knows at some point of a script. A copy is a subshell.
///
/// Each method takes the parts on standard input, and returns those on standard output.
#[derive(Clone)]
struct Shell<'a> {
    /// `None` once it cannot be known.
    cwd: Option<PathBuf>,
    home: Option<&'a Path>,
    wrappers: usize,
}

impl Shell<'_> {
    fn sequence(&mut self, pipelines: &[Pipeline], mut input: Vec<Part>) -> Vec<Part> {
        let mut output = Vec::new();
        for pipeline in pipelines {
            let parts = self.pipeline(pipeline, input.clone());
            // Input can be read once. A document is taken to wait for the pipeline that prints it.
            let was_read = if has_document(&input) { has_document(&parts) } else { !parts.is_empty() };
            if was_read {
                input.clear();
            }
            output.extend(parts);
        }
        output
    }

    fn pipeline(&mut self, pipeline: &Pipeline, mut parts: Vec<Part>) -> Vec<Part> {
        if let [only] = &pipeline.stages[..] {
            return self.stage(only, parts);
        }
        for stage in &pipeline.stages {
            parts = self.clone().stage(stage, parts);
        }
        parts
    }

    fn stage(&mut self, stage: &Stage, mut input: Vec<Part>) -> Vec<Part> {
        let mut is_shown = true;
        for redirect in &stage.redirects {
            let target = &redirect.target;
            match (redirect.descriptor, redirect.kind) {
                (0, RedirectKind::Read) => input = self.file(target),
                (0, RedirectKind::Text) => input = vec![Part::whole(Source::Log, "", TextId::of(&target.text))],
                (0, _) => input.clear(),
                (1, kind) if kind.writes() => is_shown = ["/dev/stdout", "/dev/stderr"].contains(&target.text.as_str()),
                _ => {}
            }
        }
        let output = match &stage.body {
            Body::Simple(command) => match inline_script::printed_by_heredoc(&command.words, &stage.redirects) {
                Some(files) => self.printed_by_script(&command.words, &files),
                None => self.command(&command.words, input),
            },
            Body::Group(body) => self.sequence(body, input),
            Body::Subshell(body) => self.clone().sequence(body, input),
            Body::Control { body, .. } if has_document(&input) && echoes_lines(body) => input,
            Body::Control { body, .. } => self.loop_or_branch(body, input),
        };
        if is_shown { output } else { Vec::new() }
    }

    fn loop_or_branch(&mut self, body: &[Pipeline], input: Vec<Part>) -> Vec<Part> {
        let mut inner = self.clone();
        let mut output = inner.sequence(body, input);
        if inner.cwd != self.cwd {
            // Whether and how often its `cd` ran is not known, so neither is which files it printed.
            self.cwd = None;
            for part in output.iter_mut().filter(|part| part.is_document()) {
                part.source = Source::OtherDocument;
            }
        }
        output
    }

    fn command(&mut self, words: &[Word], input: Vec<Part>) -> Vec<Part> {
        let Some((first, arguments)) = words.split_first() else { return input };
        let Some(program) = first.program().filter(|_| self.wrappers <= MAX_WRAPPERS) else {
            return vec![made_by(words, &input, Source::Log)];
        };
        let mut inner = Shell { wrappers: self.wrappers + 1, ..self.clone() };
        if let Some(script) = syntax::wrapped_script(words) {
            return inner.sequence(&script.pipelines, input);
        }
        if let Some(files) = inline_script::printed_by_argument(words) {
            return self.printed_by_script(words, &files);
        }
        match program {
            "cd" | "pushd" | "popd" => {
                self.cwd = arguments.last().filter(|folder| folder.text != "-").and_then(|folder| self.path(folder));
                Vec::new()
            }
            "test" | "true" | "export" => Vec::new(),
            "echo" | "printf" => arguments.iter().flat_map(|word| self.substituted(word)).collect(),
            _ => match programs::role(program, arguments) {
                Role::Prints { files, window, numbered } => {
                    let mut parts = self.read(&files, input, window.as_ref().unwrap_or(&Window::ALL));
                    let command = TextId::of(spelling(words));
                    for part in &mut parts {
                        part.numbered |= numbered;
                        if window.is_none() {
                            part.text = TextId::of((part.text, &part.window, command));
                            part.window = Window::ALL;
                        }
                    }
                    if parts.is_empty() { vec![made_by(words, &[], Source::Log)] } else { parts }
                }
                Role::PrintsDiff => vec![made_by(words, &input, Source::OtherDocument)],
                Role::Runs { commands, opaque: false } => match commands.first() {
                    Some(command) if !command.is_empty() => inner.command(command, input),
                    _ => vec![made_by(words, &input, Source::Log)],
                },
                Role::Runs { commands, opaque: true } => {
                    // Operands that arrive at run time are like an input that we cannot name.
                    let unnamed = made_by(words, &input, Source::OtherDocument);
                    let commands = commands.into_iter().filter(|command| !command.is_empty());
                    let parts: Vec<Part> =
                        commands.flat_map(|command| inner.command(command, vec![unnamed.clone()])).collect();
                    let source = if has_document(&parts) { Source::OtherDocument } else { Source::Log };
                    vec![Part {
                        source,
                        numbered: parts.iter().any(|part| part.is_document() && part.numbered),
                        ..unnamed
                    }]
                }
                Role::Other => vec![made_by(words, &input, Source::Log)],
            },
        }
    }

    /// A script may print any part of its files, in any form.
    fn printed_by_script(&self, words: &[Word], files: &[Word]) -> Vec<Part> {
        if files.is_empty() {
            return vec![made_by(words, &[], Source::OtherDocument)];
        }
        let parts = files.iter().flat_map(|file| self.file(file));
        parts.map(|part| Part { text: TextId::of((part.text, spelling(words))), ..part }).collect()
    }

    /// That window of each of the files, and of the input if the program reads it.
    fn read(&self, files: &[&Word], input: Vec<Part>, window: &Window) -> Vec<Part> {
        let mut streams: Vec<Vec<Part>> = files.iter().map(|file| self.file(file)).collect();
        if files.is_empty() || files.iter().any(|file| file.text == "-") {
            streams.push(input);
        }
        for stream in &mut streams {
            // In a stream of several parts, it is not known where each begins.
            let window = if stream.len() > 1 && *window != Window::ALL { &Window::Unknown } else { window };
            for part in stream {
                part.window = part.window.narrow(window);
            }
        }
        streams.into_iter().flatten().collect()
    }

    fn file(&self, word: &Word) -> Vec<Part> {
        let name = word.text.as_str();
        if name.starts_with("<(") {
            return self.substituted(word);
        }
        let is_device = name == "-" || (name.starts_with("/dev/") && !name.starts_with("/dev/shm/"));
        if is_device {
            return Vec::new();
        }
        if word.form == Form::Computed {
            return vec![Part::whole(Source::OtherDocument, name, TextId::of((&self.cwd, name)))];
        }
        let path = self.path(word);
        let pattern = self.cwd.as_ref().filter(|_| word.form == Form::Pattern).map(|cwd| resolve(cwd, name));
        let text = TextId::of(path.as_deref().or(pattern.as_deref()).unwrap_or(Path::new(name)));
        vec![Part::whole(Source::File { path, pattern }, name, text)]
    }

    fn substituted(&self, word: &Word) -> Vec<Part> {
        self.clone().sequence(&word.substitutions, Vec::new())
    }

    fn path(&self, word: &Word) -> Option<PathBuf> {
        match (word.form, word.text.strip_prefix("~/")) {
            (Form::Literal, _) if word.text.starts_with('/') => Some(resolve(Path::new("/"), &word.text)),
            (Form::Literal, _) => Some(resolve(self.cwd.as_ref()?, &word.text)),
            (Form::Pattern, Some(rest)) if !rest.contains(['*', '?', '[', '{']) => Some(resolve(self.home?, rest)),
            _ => None,
        }
    }
}

/// All of the new text that a command makes from its input.
fn made_by(words: &[Word], input: &[Part], source: Source) -> Part {
    let input: Vec<_> = input.iter().map(|part| (part.text, &part.window)).collect();
    let program = words.first().map_or("", |word| &word.text);
    Part::whole(source, program, TextId::of((spelling(words), input)))
}

fn spelling(words: &[Word]) -> Vec<&str> {
    words.iter().map(|word| word.text.as_str()).collect()
}

fn has_document(parts: &[Part]) -> bool {
    parts.iter().any(Part::is_document)
}

/// Whether a loop is of the form `while read line; do echo "$line"; done`.
fn echoes_lines(body: &[Pipeline]) -> bool {
    let programs = body.iter().flat_map(|pipeline| &pipeline.stages).map(|stage| match &stage.body {
        Body::Simple(command) => command.words.first().and_then(Word::program),
        _ => None,
    });
    let programs: Vec<_> = programs.filter(|program| *program != Some("test")).collect();
    matches!(programs[..], [Some("read"), Some("echo" | "printf")])
}
