//! All that `uncut exec` prints. Threads of their own do the writing, so nothing here waits for a reader unless it is awaited.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anstyle::Style;
use anyhow::Context;
use serde_json::Value;
use uncut_protocol::{Event, Events, TurnEnd, Worktree};

use super::json::JsonEvents;
use super::progress::Progress;
use super::receipt::Receipt;
use super::stderr::Stderr;
use super::terminal::{self, RED};
use super::worker::Worker;

#[derive(Clone)]
pub struct Report {
    stderr: Stderr,
    /// Set with `--json`.
    json: Option<Worker<JsonEvents>>,
    has_child_events: bool,
    summaries: Arc<Mutex<(Progress, Receipt)>>,
}

impl Report {
    pub fn new(cwd: &Path, json: bool, has_child_events: bool) -> io::Result<Self> {
        let stderr = Stderr::start()?;
        let summaries = Arc::new(Mutex::new((Progress::new(stderr.clone(), cwd, json), Receipt::new(cwd))));
        let json = json.then(|| Worker::start("stdout", JsonEvents::new())).transpose()?;
        Ok(Self { stderr, json, has_child_events, summaries })
    }

    pub fn say(&self, style: Style, text: String) {
        self.stderr.say(style, text);
    }

    /// Files are named from `cwd`.
    pub fn begin(&self, session_id: &str, cwd: &Path, worktree: Option<Worktree>) {
        let (progress, receipt) = &mut *self.summaries();
        (progress.cwd, receipt.cwd) = (cwd.to_owned(), cwd.to_owned());
        if let Some(json) = &self.json {
            let session_id = session_id.to_owned();
            json.queue(move |json| json.begin(&session_id, worktree.as_ref()));
        }
    }

    pub fn add_to_last_event(&self, key: &'static str, value: Value) {
        if let Some(json) = &self.json {
            json.queue(move |json| drop(json.extras.insert(key.into(), value)));
        }
    }

    pub fn on(&self, event: Event) {
        let (progress, receipt) = &mut *self.summaries();
        progress.on(&event);
        receipt.on(&event);
        // These are in no line of JSON, and would pile up in memory behind a reader that has stopped.
        let is_bulk = matches!(event, Event::CommandOutput { .. } | Event::Delta(_) | Event::EditStaged { .. });
        let is_unwanted = matches!(event, Event::OfAgent { .. }) && !self.has_child_events;
        if let Some(json) = self.json.as_ref().filter(|_| !is_bulk && !is_unwanted) {
            json.queue(move |json| json.on(&event));
        }
    }

    pub fn events(&self) -> Events {
        let report = self.clone();
        Events::new(move |event| report.on(event))
    }

    /// Writes the answer, the failure if there is one, and the receipt. Returns once stdout has taken all that is its.
    pub async fn finish(&self, end: &TurnEnd, answer_file: Option<&Path>) -> anyhow::Result<()> {
        let answer = end.answer();
        self.summaries().0.finish(answer.is_some());
        // The file comes first, for whoever acts on the last event.
        let mut saved = Ok(());
        if let Some((answer, path)) = answer.zip(answer_file) {
            saved = tokio::fs::write(path, answer)
                .await
                .with_context(|| format!("cannot write the answer to {}", path.display()));
        }
        let printed = self.finish_stdout(end).await;

        if let Some(message) = end.failure() {
            self.say(RED, format!("error: {message}"));
        }
        self.summaries().1.print(&self.stderr);
        printed.context("cannot write to stdout").and(saved)
    }

    pub async fn flush_stderr(&self) {
        self.stderr.flush().await;
    }

    async fn finish_stdout(&self, end: &TurnEnd) -> io::Result<()> {
        let end = end.clone();
        let printed = match (&self.json, end.answer().unwrap_or_default().to_owned()) {
            (Some(json), _) => json.run(move |json| json.finish(&end)).await,
            (None, answer) if answer.is_empty() => return Ok(()),
            (None, answer) => {
                // Both may go to one place, where the answer belongs after the progress.
                self.flush_stderr().await;
                tokio::task::spawn_blocking(move || terminal::print(&answer)).await.ok()
            }
        };
        printed.unwrap_or_else(|| Err(io::Error::other("its thread has crashed")))
    }

    fn summaries(&self) -> MutexGuard<'_, (Progress, Receipt)> {
        self.summaries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn never_heard(message: &str) -> String {
    format!("the model never got this message: {message}")
}
