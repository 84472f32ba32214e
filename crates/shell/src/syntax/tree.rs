//! The types of the tree.

use std::ops::Range;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Script {
    pub pipelines: Vec<Pipeline>,
    /// False after a syntax error, a construct that is not modelled, or a limit of size or nesting.
    /// The tree is then a best guess, and proves nothing safe.
    pub understood: bool,
    /// The source was read without error, so the positions in the tree hold even if it is not `understood`.
    pub(crate) is_well_formed: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pipeline {
    pub stages: Vec<Stage>,
    /// Where each `|` or `|&` is in the source.
    pub(crate) pipes: Vec<Range<usize>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stage {
    pub body: Body,
    pub redirects: Vec<Redirect>,
    /// Where it is in the source. With a heredoc, the end is that of the heredoc.
    pub(crate) span: Range<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Simple(Command),
    /// `{ ...; }`
    Group(Vec<Pipeline>),
    Subshell(Vec<Pipeline>),
    /// An `if`, `case`, `for` or `while`, any part of whose body may run any number of times.
    Control {
        /// The variable that a `for` sets.
        variable: Option<String>,
        /// The values of a `for`, or the subject and patterns of a `case`.
        words: Vec<Word>,
        body: Vec<Pipeline>,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Command {
    pub assignments: Vec<(String, Word)>,
    /// The program and its arguments. Empty if there are only assignments or redirections.
    pub words: Vec<Word>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    /// Without its quotes, unless the form is [`Form::Computed`], which is kept as written.
    pub text: String,
    pub form: Form,
    /// The commands in its `$(...)` and `<(...)`.
    pub substitutions: Vec<Pipeline>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The program receives exactly this text.
    Literal,
    /// It has a glob, braces or a leading tilde.
    Pattern,
    /// It depends on a variable or a command.
    Computed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Redirect {
    /// 0 is stdin. `&>` counts as 1.
    pub descriptor: u32,
    pub kind: RedirectKind,
    pub target: Word,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RedirectKind {
    Read,
    /// Empties the file first, as `>` does.
    Replace,
    Append,
    /// Copies or closes a descriptor, as in `2>&1`.
    Duplicate,
    /// A heredoc or here-string. The target is its text.
    Text,
}

impl RedirectKind {
    pub fn writes(self) -> bool {
        matches!(self, Self::Replace | Self::Append)
    }
}

impl Script {
    /// Every stage at any depth, those in substitutions included, in no set order.
    pub fn stages(&self) -> Vec<&Stage> {
        let mut found = Vec::new();
        let mut pending: Vec<&Pipeline> = self.pipelines.iter().collect();
        while let Some(pipeline) = pending.pop() {
            for stage in &pipeline.stages {
                let mut words: Vec<&Word> = stage.redirects.iter().map(|redirect| &redirect.target).collect();
                match &stage.body {
                    Body::Simple(command) => {
                        words.extend(command.assignments.iter().map(|(_, value)| value).chain(&command.words));
                    }
                    Body::Group(body) | Body::Subshell(body) => pending.extend(body),
                    Body::Control { words: own, body, .. } => {
                        words.extend(own);
                        pending.extend(body);
                    }
                }
                pending.extend(words.into_iter().flat_map(|word| &word.substitutions));
                found.push(stage);
            }
        }
        found
    }
}

impl Word {
    pub fn literal(&self) -> Option<&str> {
        (self.form == Form::Literal).then_some(&self.text)
    }

    /// Its last path component, if it is literal: `cat` for `/bin/cat`.
    pub fn program(&self) -> Option<&str> {
        self.literal()?.rsplit('/').next()
    }
}
