//! What a script's thread shares with the calls that wait for it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{
    CallContext, Capture, Denial, Document, Image, Outcome, OutputId, OutputKind, PipeReport, Process, ProcessState,
};

use crate::provenance;
use crate::statuses::Statuses;
use crate::waiting::{Wait, Waiting};

const MAX_IMAGES: usize = 20;
/// A script inside one long built-in operation does not notice a stop, and is then left behind.
const STOP_GRACE: Duration = Duration::from_secs(3);

pub const COMPLETED: ProcessState = ProcessState::Exited(0);
pub const FAILED: ProcessState = ProcessState::Exited(1);

pub struct Cell {
    pub source: String,
    pub output: Arc<dyn Capture>,
    /// Stops the script and its calls.
    pub stop: CancellationToken,
    pub waiting: Waiting,
    started: Instant,
    statuses: Mutex<Statuses>,
    halt: OnceLock<Halt>,
    yielded: Notify,
    ended: CancellationToken,
    progress: Mutex<Progress>,
}

/// Why a script was stopped, if not from outside.
pub enum Halt {
    Exit,
    OutOfTime(Duration),
    OutOfSpace,
}

#[derive(Default)]
struct Progress {
    end: Option<ProcessState>,
    run_time: Option<Duration>,
    printed_bytes: u64,
    unreported: Unreported,
}

/// What has happened since the last report.
#[derive(Default)]
struct Unreported {
    documents: Vec<Document>,
    images: Vec<Image>,
    denial: Option<Denial>,
    /// Says that redrawn lines were left out.
    redraw_note: Option<String>,
    /// By command, since each report on a command replaces the one before.
    pipes: BTreeMap<OutputId, Vec<PipeReport>>,
}

impl Cell {
    pub fn new(source: String, output: Arc<dyn Capture>, stop: CancellationToken) -> Self {
        let (waiting, halt, yielded, ended, progress) = Default::default();
        let (started, statuses) = (Instant::now(), Mutex::new(Statuses::new(&source)));
        Self { source, output, stop, waiting, started, statuses, halt, yielded, ended, progress }
    }

    pub fn halt(&self, halt: Halt) {
        if !self.stop.is_cancelled() {
            let _ = self.halt.set(halt);
            self.stop.cancel();
        }
    }

    /// How the script ends, and with what error, now that it has been stopped.
    pub fn verdict_on_stop(&self) -> (ProcessState, Option<String>) {
        match self.halt.get() {
            None => (ProcessState::Interrupted, None),
            Some(Halt::Exit) => (COMPLETED, None),
            Some(Halt::OutOfSpace) => (ProcessState::OutOfSpace, None),
            Some(Halt::OutOfTime(limit)) => {
                let advice = "Look for an endless loop, or do heavy work in a command.";
                (FAILED, Some(format!("The script computed for {limit:?}, which is the limit. {advice}")))
            }
        }
    }

    /// Adds `text` on a line of its own. `documents` are those that it has a part of.
    pub fn print(&self, text: &str, documents: Vec<Document>) {
        let mut progress = self.progress();
        if progress.end.is_some() {
            return;
        }
        for document in documents {
            if !progress.unreported.documents.contains(&document) {
                progress.unreported.documents.push(document);
            }
        }
        let line = if text.ends_with('\n') { text } else { &format!("{text}\n") };
        match self.output.append(line.as_bytes()) {
            Ok(()) => progress.printed_bytes += line.len() as u64,
            Err(_) => self.halt(Halt::OutOfSpace),
        }
    }

    pub fn attach(&self, image: Image) -> Result<(), String> {
        let images = &mut self.progress().unreported.images;
        if images.len() == MAX_IMAGES {
            return Err(format!("one result takes {MAX_IMAGES} images. Show the others from another cell."));
        }
        images.push(image);
        Ok(())
    }

    pub fn note_denial(&self, denial: Denial) {
        self.progress().unreported.denial = Some(denial);
    }

    pub fn note_redraws(&self, note: String) {
        self.progress().unreported.redraw_note = Some(note);
    }

    pub fn statuses(&self) -> MutexGuard<'_, Statuses> {
        self.statuses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_pipes(&self, command: &Process) {
        self.progress().unreported.pipes.insert(command.output, command.pipes.clone());
    }

    pub fn yield_control(&self) {
        self.yielded.notify_one();
    }

    pub fn end(&self, state: ProcessState) {
        let mut progress = self.progress();
        progress.end.get_or_insert(state);
        progress.run_time.get_or_insert(self.started.elapsed());
        self.ended.cancel();
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// Waits until the script ends or yields, or the wait is over, and says what is new.
    pub async fn report(&self, wait: Wait, max_tokens: Option<u64>, context: &CallContext) -> Outcome {
        let started = Instant::now();
        tokio::select! {
            biased;
            () = self.ended.cancelled() => {}
            () = self.stop.cancelled() => {}
            () = context.cancel.cancelled() => self.stop.cancel(),
            () = self.yielded.notified() => {}
            () = self.waiting.until_over(wait, &context.message_waits) => {}
        }
        if self.stop.is_cancelled() && tokio::time::timeout(STOP_GRACE, self.ended.cancelled()).await.is_err() {
            let (state, error) = self.verdict_on_stop();
            if let Some(error) = error {
                self.print(&format!("Script error:\n{error}"), Vec::new());
            }
            self.end(state);
        }
        let outcome = self.take_outcome(started.elapsed(), max_tokens);
        Outcome { images: self.take_images(), ..outcome }
    }

    /// What is new, for a model that has not asked. Only a call's result can hold images, so they stay.
    pub fn report_unasked(&self) -> Outcome {
        let run_time = self.progress().run_time.unwrap_or_else(|| self.started.elapsed());
        let mut outcome = self.take_outcome(run_time, None);
        if !self.progress().unreported.images.is_empty() {
            outcome.notes.push("It has images to show. Call wait for them.".into());
        }
        outcome
    }

    pub fn take_images(&self) -> Vec<Image> {
        std::mem::take(&mut self.progress().unreported.images)
    }

    fn take_outcome(&self, wall_time: Duration, max_tokens: Option<u64>) -> Outcome {
        let mut progress = self.progress();
        let (documents, denial) =
            (std::mem::take(&mut progress.unreported.documents), progress.unreported.denial.take());
        let mut notes = self.statuses().take_notes(progress.end.is_some());
        notes.extend(progress.unreported.redraw_note.take());
        let pipes = std::mem::take(&mut progress.unreported.pipes);
        let process = Process {
            command: self.source.clone(),
            output: self.output.id(),
            state: progress.end.unwrap_or(ProcessState::Running),
            wall_time,
            denial,
            pipes: pipes.into_values().flatten().collect(),
            is_cell: true,
        };
        Outcome {
            kind: provenance::merge(&documents).map_or(OutputKind::Log { max_tokens }, OutputKind::Document),
            process: Some(process),
            notes,
            // What it prints from now on may be of another kind.
            ends_at: progress.end.is_none().then_some(progress.printed_bytes),
            ..Outcome::default()
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
