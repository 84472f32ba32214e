//! The `search_history` tool: anything the session ever held, whatever compaction dropped.

use std::io;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Document, Outcome, OutputId, OutputKind, ToolError, ToolResult, ToolSpec,
    parse_arguments, text_argument,
};

use crate::gate::{compile, each_match, hits_in_line};
use crate::short_line::one_short_line;
use crate::{Entry, Record, Records, Showing, Store, records};

const SEARCH_HISTORY: &str = "search_history";
const MAX_MATCHES_PER_PLACE: usize = 20;

pub fn search_history_spec() -> ToolSpec {
    ToolSpec {
        name: SEARCH_HISTORY.into(),
        description: "Searches every message and complete output of this session, including what compaction dropped."
            .into(),
        parameters: json!({
            "type": "object",
            "properties": {
                "pattern": { "type": "string", "description": "A regular expression." },
                "message": { "type": "integer", "description": "In place of a pattern: a message to show whole." },
            },
        }),
        freeform: None,
    }
}

pub fn describe_search_history(arguments: &Value) -> CallSummary {
    match (text_argument(arguments, &["pattern"]), arguments["message"].as_u64()) {
        ("", Some(number)) => CallSummary::new(CallKind::Read, "Read", &format!("message {number}")),
        (pattern, _) => CallSummary::new(CallKind::Search, "Search the history for", pattern),
    }
}

/// Read access to all of a session's past.
#[derive(Clone)]
pub struct Recall {
    folder: PathBuf,
    store: Store,
}

#[derive(Deserialize)]
struct Arguments {
    pattern: Option<String>,
    message: Option<u64>,
}

impl Recall {
    /// Needs no lock. In a compressed session, it sees each output only as far as the model did.
    pub fn of(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), store: Store::new(folder, 0, OutputId(0)) }
    }

    /// Runs a `search_history` call. It reads the whole log, so give it a thread that may block.
    pub fn search(mut self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        self.store.interrupt = Some(context.cancel.clone());
        let Arguments { pattern, message } = parse_arguments(arguments)?;
        let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else {
            let seq = message.ok_or_else(|| ToolError("Give a `pattern`, or the number of a `message`.".into()))?;
            let record = self.records()?.find(|record| record.seq == seq);
            let Some((_, text)) = record.and_then(|record| words(&record.entry)) else {
                return Err(ToolError(format!("There is no message {seq}. Search with a pattern to find its number.")));
            };
            context.output.append(text.as_bytes())?;
            let document = Document { name: format!("message {seq}"), ..Document::default() };
            return Ok(Outcome { kind: OutputKind::Document(document), ..Outcome::default() });
        };
        let (mut found, mut stored) = (false, Ok(()));
        self.find(&pattern, |matches| {
            (found, stored) = (true, context.output.append(matches.as_bytes()));
            if stored.is_err() || context.cancel.is_cancelled() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        stored?;
        if context.cancel.is_cancelled() {
            return Err(ToolError("The search was interrupted before its end.".into()));
        }
        if !found {
            context.output.append(b"Nothing in this session matches.")?;
        }
        Ok(Outcome::default())
    }

    /// Gives `visit` the matching lines of each message or output, under a heading that names it.
    pub fn find(&self, pattern: &str, mut visit: impl FnMut(String) -> ControlFlow<()>) -> Result<(), ToolError> {
        let regex = compile(pattern)?;
        for record in self.records()? {
            if let Some(matches) = self.matches_in(&record, &regex)?
                && visit(matches).is_break()
            {
                break;
            }
        }
        Ok(())
    }

    fn records(&self) -> Result<Records, ToolError> {
        records(&self.folder).map_err(|error| ToolError(error.to_string()))
    }

    /// `shown` stands in for an output that is compressed or lost.
    fn hits_in_output(
        &self,
        output: OutputId,
        new: &Range<u64>,
        shown: &str,
        regex: &Regex,
    ) -> io::Result<Vec<String>> {
        let stored = self.store.open(output)?;
        let mut hits = if stored.len < new.end { hits_in_text(shown, regex) } else { Vec::new() };
        each_match(&stored, new.clone(), regex, |hit| {
            hits.push(hit.text);
            if hits.len() > MAX_MATCHES_PER_PLACE { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(hits)
    }

    fn matches_in(&self, record: &Record, regex: &Regex) -> io::Result<Option<String>> {
        let mut hits;
        let title = match &record.entry {
            Entry::Result { result, .. } if result.name == SEARCH_HISTORY => return Ok(None),
            Entry::Result { showing, process, result: ToolResult { text, .. }, .. }
            | Entry::Delivery { showing, process, text } => {
                let Showing { output, new, document, .. } = showing;
                hits = self.hits_in_output(*output, new, text, regex)?;
                let made_by = process.as_ref().map(|process| &process.command);
                output_title(*output, made_by.or(document.as_ref().map(|document| &document.name)))
            }
            Entry::NestedResult { name, output, new, process, .. } => {
                hits = self.hits_in_output(*output, new, "", regex)?;
                output_title(*output, Some(process.as_ref().map_or(name, |process| &process.command)))
            }
            entry => {
                let Some((speaker, text)) = words(entry) else { return Ok(None) };
                hits = hits_in_text(&text, regex);
                format!("message {}, from {speaker}", record.seq)
            }
        };
        if hits.len() > MAX_MATCHES_PER_PLACE {
            hits[MAX_MATCHES_PER_PLACE] = "[More lines here match. Open it, or narrow the pattern.]\n".into();
        }
        Ok((!hits.is_empty()).then(|| format!("== {title}\n{}", hits.concat())))
    }
}

fn hits_in_text(text: &str, regex: &Regex) -> Vec<String> {
    let lines = text.split_inclusive('\n').zip(1..);
    let hits = lines.flat_map(|(line, number)| hits_in_line(line.as_bytes(), number, 0, regex));
    hits.take(MAX_MATCHES_PER_PLACE + 1).map(|hit| hit.text).collect()
}

/// Who wrote an entry, and its text.
fn words(entry: &Entry) -> Option<(&'static str, String)> {
    match entry {
        Entry::User(message) => Some(("the user", message.text.clone())),
        Entry::Note { text, .. } | Entry::Context { text, .. } => Some(("uncut", text.clone())),
        Entry::Compacted(compaction) => Some(("a compaction", compaction.summary()?.to_owned())),
        Entry::Reply { reply, .. } => {
            let calls = reply
                .calls()
                .filter(|call| call.name != SEARCH_HISTORY)
                .map(|call| format!("{} {}", call.name, call.input));
            Some(("you", reply.texts().map(str::to_owned).chain(calls).collect::<Vec<_>>().join("\n")))
        }
        _ => None,
    }
}

fn output_title(output: OutputId, made_by: Option<&String>) -> String {
    format!("output {output}{}", made_by.map_or(String::new(), |made_by| format!(", {}", one_short_line(made_by))))
}
