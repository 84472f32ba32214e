//! Colours code by its grammar's scopes, in the terminal's own palette.

use std::sync::{LazyLock, Once};

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::worker::Worker;
use crate::keyboard;
use crate::text::Line;
use crate::theme::{self, Style};

/// A longer line is minified or data, and grammars are slow on it.
const MAX_LINE_BYTES: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static PARSER: LazyLock<Worker> = LazyLock::new(Worker::start);

/// The first that fits the innermost scope with a style wins.
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let styles = [
        ("comment", theme::DIM),
        ("string", theme::GOOD),
        ("constant", theme::WARNING),
        ("keyword.operator", theme::PLAIN),
        ("keyword", theme::SPECIAL),
        ("storage", theme::SPECIAL),
        ("entity.name", theme::ACCENT),
        ("support", theme::ACCENT),
        ("variable.function", theme::ACCENT),
        ("markup.heading", theme::BOLD),
        ("markup.inserted", theme::GOOD),
        ("markup.deleted", theme::BAD),
    ];
    styles.into_iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, style))).collect()
});

/// A grammar is compiled at its first use, and nearly every turn shows a command. This does it while the model thinks.
pub fn warm_up() {
    static STARTED: Once = Once::new();
    const SAMPLE: &str = "cd a && X=1 b -c 'd' \"$e\" $(f) | g > h; for i in j; do k; done";
    STARTED.call_once(|| {
        let _ = std::thread::Builder::new().spawn(|| Highlighter::new("bash").line(SAMPLE));
    });
}

/// Takes the lines of one text in order. It leaves an unknown language plain.
#[derive(Clone)]
pub struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    pub fn new(language: &str) -> Self {
        let syntax = match language {
            "" | "text" => None,
            "shell" | "console" => SYNTAXES.find_syntax_by_token("bash"),
            "jsx" => SYNTAXES.find_syntax_by_token("tsx"),
            "jsonc" | "jsonl" => SYNTAXES.find_syntax_by_token("json"),
            "csharp" => SYNTAXES.find_syntax_by_token("cs"),
            language => SYNTAXES.find_syntax_by_token(language),
        };
        Self(syntax.map(|syntax| (ParseState::new(syntax), ScopeStack::new())))
    }

    pub fn line(&mut self, text: &str) -> Line {
        self.coloured(text).unwrap_or_else(|| Line::new(text, theme::PLAIN))
    }

    /// A grammar's first lines can take half a second. If the user stops the turn meanwhile, this text stays plain.
    fn coloured(&mut self, text: &str) -> Option<Line> {
        let (mut state, scopes) = self.0.take_if(|_| text.len() <= MAX_LINE_BYTES)?;
        let text = format!("{text}\n");
        let parse = move || (state.parse_line(&text, &SYNTAXES), state, text);
        let (changes, state, text) = PARSER.run(parse, keyboard::is_stopping)?;
        let (_, scopes) = self.0.insert((state, scopes));
        let changes = changes.ok()?;
        let style_of = |scope: &Scope| STYLES.iter().find(|style| style.0.is_prefix_of(*scope)).map(|style| style.1);
        let mut line = Line::default();
        for (piece, change) in ScopeRegionIterator::new(&changes, &text) {
            scopes.apply(change).ok()?;
            line.push(
                piece.trim_end_matches('\n'),
                scopes.as_slice().iter().rev().find_map(style_of).unwrap_or_default(),
            );
        }
        Some(line)
    }
}
