//! Which outputs another limit would have delivered whole. Each is judged alone, as the session went.

use serde::Serialize;
use serde_json::{Value, json};
use uncut_audit::{Cut, Limit};
use uncut_config::Config;
use uncut_protocol::{BYTES_PER_TOKEN, ToolResult};
use uncut_session::{Entry, OutputLimits, Record, State, output_token_limit};
use uncut_text::{count, first_line};

use crate::print::{table, terminal};

const KEYS: [&str; 2] = ["tool_output_token_limit", "model_context_window"];
/// What Codex gives a call that sets no `max_output_tokens`, and its default for the key.
const CODEX_CALL_DEFAULT: u64 = 10_000;

pub struct OtherLimit {
    /// `tool_output_token_limit`, if it is set.
    tokens: Option<u64>,
    window: Option<u64>,
    /// Those that were partial, or would be.
    outputs: Vec<Output>,
}

#[derive(Serialize)]
struct Output {
    id: String,
    /// The step whose reply it follows.
    step: Option<usize>,
    source: String,
    tokens: u64,
    was: Delivery,
    would_be: Delivery,
    /// What would keep it from being whole.
    because: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Delivery {
    Whole,
    Partial,
    /// The log does not say enough.
    Depends,
}

type Judgement = (Delivery, Option<&'static str>);

const WHOLE: Judgement = (Delivery::Whole, None);
const OVER_THE_LIMIT: Judgement = partial("the limit");

const fn partial(cause: &'static str) -> Judgement {
    (Delivery::Partial, Some(cause))
}

impl OtherLimit {
    /// `None` unless a flag sets a limit.
    pub fn from_flags(config: &Config) -> Option<Self> {
        for key in config.keys_set() {
            let key: Vec<_> = key.iter().map(String::as_str).collect();
            if config.is_from_flag(&key) && !matches!(key[..], [only] if KEYS.contains(&only)) {
                terminal::warn(&format!("`{}` has no effect without --live", key.join(".")));
            }
        }
        KEYS.iter().any(|key| config.is_from_flag(&[key])).then(|| Self {
            tokens: config.limits().output_tokens,
            window: config.values.model_context_window.filter(|_| config.is_from_flag(&[KEYS[1]])).map(Into::into),
            outputs: Vec::new(),
        })
    }

    pub fn judge(&mut self, state: &State, record: &Record, step: usize) {
        let (text, showing, process, tool) = match &record.entry {
            Entry::Result { result: ToolResult { text, name, .. }, showing, process, .. } => {
                (text, showing, process, name.as_str())
            }
            Entry::Delivery { text, showing, process } => (text, showing, process, "input"),
            _ => return,
        };
        // No limit changes what is only described, such as binary data.
        let stored = showing.new.end.saturating_sub(showing.new.start).saturating_sub(showing.described.bytes());
        let was_whole = showing.withheld().without(&showing.described).is_empty();
        let limits = OutputLimits::new(self.tokens);
        let limit = match &showing.document {
            Some(_) => limits.document,
            None if showing.is_search => limits.search,
            None => limits.log,
        };
        // A log loses its escape codes and redrawn lines ahead of the limit.
        let bytes = if was_whole { stored.min(text.len() as u64) } else { stored };
        let window = self.window.or(state.setup().map(|setup| setup.context_window)).unwrap_or(u64::MAX);
        let tier = state.setup().and_then(|setup| setup.billing.tier).map_or(u64::MAX, |tier| tier.above_input_tokens);
        let exceeds = |tokens: u64| bytes > tokens.saturating_mul(BYTES_PER_TOKEN);
        let judgement = match () {
            () if !was_whole && showing.wish.is_some_and(|wish| bytes > wish) => partial(Limit::Call.describe()),
            () if exceeds(limit) => OVER_THE_LIMIT,
            () if exceeds(output_token_limit(limit, window)) => partial("a quarter of the window"),
            () if bytes > state.room_bytes(window, tier) => partial("the room left in the window"),
            () => WHOLE,
        };
        let document = showing.document.as_ref().map(|document| document.name.as_str());
        let source = document.or(process.as_ref().map(|process| process.command.as_str())).unwrap_or(tool);
        let tokens = bytes.div_ceil(BYTES_PER_TOKEN);
        self.add(&showing.output.to_string(), Some(step), source, tokens, was_whole, judgement);
    }

    pub fn judge_codex(&mut self, session: &uncut_audit::Session) {
        if self.window.take().is_some() {
            terminal::warn("Codex's limit does not follow `model_context_window`");
        }
        let limit = *self.tokens.get_or_insert(CODEX_CALL_DEFAULT);
        let history_limit = limit.saturating_add(limit / 5);
        for output in &session.outputs {
            if let Some(cut) = output.cut.and_then(|index| session.cuts.get(index)) {
                let tokens = cut.bytes.div_ceil(BYTES_PER_TOKEN);
                let judgement = Self::judge_codex_cut(cut, tokens, limit, history_limit);
                self.add(&cut.call_id, None, cut.source(), tokens, false, judgement);
            } else if let Some(tokens) = output.tokens.filter(|&tokens| tokens > limit) {
                let near = (Delivery::Depends, Some("a command is cut at the limit, other tools at 1.2 times it"));
                self.add(
                    &output.call_id,
                    None,
                    "",
                    tokens,
                    true,
                    if tokens > history_limit { OVER_THE_LIMIT } else { near },
                );
            }
        }
    }

    fn judge_codex_cut(cut: &Cut, tokens: u64, limit: u64, history_limit: u64) -> Judgement {
        // In a cell, the limit itself cuts only the commands that it runs.
        let has_default = matches!(
            (&*cut.tool, cut.limit),
            ("exec_command" | "write_stdin", _) | ("exec" | "wait", Limit::ToolOutput)
        );
        let is_command = has_default || ["shell", "shell_command"].contains(&&*cut.tool);
        match cut.limit {
            Limit::History | Limit::ToolOutput | Limit::UnknownModel => match () {
                () if tokens > if is_command { limit } else { history_limit } => OVER_THE_LIMIT,
                () if has_default && tokens > CODEX_CALL_DEFAULT => {
                    (Delivery::Depends, Some("the call must also set max_output_tokens"))
                }
                () => WHOLE,
            },
            other => partial(other.describe()),
        }
    }

    fn add(&mut self, id: &str, step: Option<usize>, source: &str, tokens: u64, was_whole: bool, new: Judgement) {
        if !was_whole || new != WHOLE {
            let (was, (would_be, because)) = (if was_whole { Delivery::Whole } else { Delivery::Partial }, new);
            self.outputs.push(Output { id: id.into(), step, source: source.into(), tokens, was, would_be, because });
        }
    }

    pub fn to_json(&self) -> Value {
        json!({KEYS[0]: OutputLimits::new(self.tokens).document, KEYS[1]: self.window, "outputs": self.outputs})
    }

    pub fn report(&self) -> String {
        let tally = |was, would_be: &[Delivery]| {
            self.outputs.iter().filter(|output| output.was == was && would_be.contains(&output.would_be)).count()
        };
        let mended = tally(Delivery::Partial, &[Delivery::Whole]);
        let partial = mended + tally(Delivery::Partial, &[Delivery::Partial, Delivery::Depends]);
        let window = self.window.map_or(String::new(), |window| format!(" and a window of {}", count(window)));
        let limit =
            self.tokens.map_or("the default limits".into(), |tokens| format!("a limit of {} tokens", count(tokens)));
        let finding = format!(
            "With {limit}{window}, {mended} of {partial} partial outputs would have been whole, and {} \
             whole ones partial.",
            tally(Delivery::Whole, &[Delivery::Partial])
        );
        if self.outputs.is_empty() {
            return finding;
        }
        let row = |output: &Output| {
            let would_be = output.would_be.word().to_owned();
            let would_be = output.because.map_or(would_be.clone(), |because| format!("{would_be}: {because}"));
            let (id, source) = (first_line(&output.id, 32), first_line(&output.source, 60));
            [id, count(output.tokens), output.was.word().into(), would_be, source]
        };
        let rows = table::text(&["output", ">tokens", "was", "would be", "source"], self.outputs.iter().map(row));
        format!("{finding}\n\n{rows}")
    }
}

impl Delivery {
    fn word(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Partial => "partial",
            Self::Depends => "depends",
        }
    }
}
