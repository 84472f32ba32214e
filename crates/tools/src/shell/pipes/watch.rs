//! Follows a command's tap, stores what its producers print, and sums up each pipeline.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::{CancellationToken, DropGuard};
use uncut_protocol::{Amount, Capture, FailedStage, PipeCut, PipeProgress, PipeReport};
use uncut_sandbox::{StageEvent, Tap};
use uncut_shell::CuttingPipeline;

/// Up to this much waits in memory, since an output of which nothing is dropped needs no second copy.
const MAX_HELD_BYTES: usize = 64 << 10;
/// Enough to empty a pipe, and few enough that a stage which never pauses cannot hold up a report.
const MAX_READS: usize = 4;
const KILLED_BY_SIGPIPE: i32 = 128 + 13;

/// Dropping it stops the watching, and not the pipelines.
pub struct PipeWatch {
    shared: Arc<Shared>,
    _stop: DropGuard,
}

impl PipeWatch {
    /// What producers print is stored in siblings of `output`, which is the command's own.
    pub fn start(tap: Tap, pipelines: Vec<CuttingPipeline>, output: Arc<dyn Capture>) -> Self {
        let pipelines = pipelines.into_iter().map(Watched::new).collect();
        let shared = Arc::new(Shared { tap, output, state: Mutex::new(State { unread: Vec::new(), pipelines }) });
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(shared.clone().follow()));
        Self { shared, _stop: stop.drop_guard() }
    }

    pub fn has_failure(&self) -> bool {
        self.reports().iter().any(|report| !report.failed.is_empty())
    }

    /// What there is to say by now. A stage reports before it ends, so nothing is missing once the shell has ended.
    pub fn reports(&self) -> Vec<PipeReport> {
        for _ in 0..MAX_READS {
            self.shared.read();
        }
        let output = &*self.shared.output;
        self.shared.state().pipelines.iter_mut().filter_map(|pipeline| pipeline.report(output)).collect()
    }
}

struct Shared {
    tap: Tap,
    output: Arc<dyn Capture>,
    state: Mutex<State>,
}

struct State {
    unread: Vec<u8>,
    pipelines: Vec<Watched>,
}

impl Shared {
    async fn follow(self: Arc<Self>) {
        while let Some(count) = self.read() {
            if count == 0 {
                self.tap.readable().await;
            }
            // A stage that never pauses must not starve the other tasks on this thread.
            tokio::task::yield_now().await;
        }
    }

    /// Handles the events that are waiting, and says how many there were. `None` once no more can come.
    fn read(&self) -> Option<usize> {
        let state = &mut *self.state();
        let events = self.tap.read(&mut state.unread)?;
        let count = events.len();
        for (mut number, event) in events {
            for pipeline in &mut state.pipelines {
                if number < pipeline.stages.len() {
                    pipeline.add(number, event, &*self.output);
                    break;
                }
                number -= pipeline.stages.len();
            }
        }
        Some(count)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One pipeline. If it is in a loop, its runs add up.
struct Watched {
    syntax: CuttingPipeline,
    stages: Vec<StageRecord>,
    copy: ProducerCopy,
}

#[derive(Clone, Default)]
struct StageRecord {
    printed: Amount,
    is_running: bool,
    /// Whether its pipe was closed in the current run.
    is_closed: bool,
    was_ever_closed: bool,
    /// Each code that it has exited with, and whether its pipe was closed by then.
    exits: BTreeSet<(u8, bool)>,
}

impl Watched {
    fn new(syntax: CuttingPipeline) -> Self {
        Self { stages: vec![StageRecord::default(); syntax.stages.len()], syntax, copy: ProducerCopy::default() }
    }

    fn add(&mut self, index: usize, event: StageEvent, output: &dyn Capture) {
        let stage = &mut self.stages[index];
        match event {
            StageEvent::Passed { lines, bytes } => {
                stage.is_running = true;
                stage.printed.lines = stage.printed.lines.saturating_add(lines);
                stage.printed.bytes = stage.printed.bytes.saturating_add(bytes);
            }
            StageEvent::Copy(bytes) => self.copy.add(&bytes, output),
            StageEvent::Closed => (stage.is_closed, stage.was_ever_closed) = (true, true),
            StageEvent::Exited(code) => {
                stage.exits.insert((code as u8, stage.is_closed));
                (stage.is_running, stage.is_closed) = (false, false);
            }
        }
    }

    fn report(&mut self, output: &dyn Capture) -> Option<PipeReport> {
        let mut failed = Vec::new();
        for (syntax, stage) in self.syntax.stages.iter().zip(&self.stages) {
            for &(code, after_pipe_closed) in &stage.exits {
                let code = i32::from(code);
                if ![0, KILLED_BY_SIGPIPE].contains(&code) && syntax.answer_code != Some(code) {
                    failed.push(FailedStage { name: syntax.name.clone(), code, after_pipe_closed });
                }
            }
        }
        let cut = self.cut(output);
        (cut.is_some() || !failed.is_empty()).then_some(PipeReport { failed, cut })
    }

    fn cut(&mut self, output: &dyn Capture) -> Option<PipeCut> {
        let (producer, cutter) = (&self.stages[self.syntax.producer], &self.stages[self.syntax.last_cutter]);
        let printed = producer.printed;
        let progress = match producer {
            StageRecord { was_ever_closed: true, .. } => PipeProgress::ClosedEarly,
            StageRecord { is_running: true, .. } => PipeProgress::Unfinished,
            _ => PipeProgress::Finished,
        };
        let kept = (cutter.is_running || !cutter.exits.is_empty()).then_some(cutter.printed);
        let drops = match kept {
            Some(kept) => kept.lines < printed.lines || kept.bytes < printed.bytes,
            // A terminal adds a byte to each line.
            None => output.path().metadata().map_or(0, |file| file.len()) < printed.bytes + printed.lines,
        };
        let was_stopped = producer.exits.iter().any(|&(code, was_closed)| was_closed && code != 0);
        if printed.bytes == 0 || !(drops || was_stopped) {
            return None;
        }
        self.copy.store(output);
        let filters = self.syntax.stages.iter().filter(|stage| stage.cuts).map(|stage| stage.name.as_str());
        Some(PipeCut {
            producer: self.syntax.stages[self.syntax.producer].name.clone(),
            filter: filters.collect::<Vec<_>>().join(" | "),
            printed,
            kept,
            progress,
            output: self.copy.stored.as_ref().map(|stored| stored.id()),
            stored_bytes: self.copy.stored_bytes,
        })
    }
}

#[derive(Default)]
struct ProducerCopy {
    held: Vec<u8>,
    stored: Option<Arc<dyn Capture>>,
    stored_bytes: u64,
    /// The pipeline then goes on uncopied, since `zcat huge.gz | grep x` needs no disk.
    is_out_of_space: bool,
}

impl ProducerCopy {
    fn add(&mut self, bytes: &[u8], output: &dyn Capture) {
        if !self.is_out_of_space {
            self.held.extend_from_slice(bytes);
        }
        if self.held.len() > MAX_HELD_BYTES {
            self.store(output);
        }
    }

    fn store(&mut self, output: &dyn Capture) {
        if self.stored.is_none() {
            self.stored = output.sibling();
        }
        if let Some(stored) = &self.stored {
            self.stored_bytes += self.held.len() as u64;
            if stored.append(&self.held).is_err() {
                self.is_out_of_space = true;
                self.stored_bytes = stored.path().metadata().map_or(0, |file| file.len());
            }
        }
        self.held.clear();
    }
}
