//! The agent's checkpoints. A thread of their own does the work, in the order in which it was asked for.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use uncut_config::Config;
use uncut_protocol::{Checkpoints, RecordedWork, TurnChanges, Work};

use super::scope::store;
use super::worker::{Flags, Worker};

/// How often running work's activity is noted.
const NOTE_INTERVAL: Duration = Duration::from_millis(50);

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

#[derive(Clone)]
pub struct Recorder(Arc<Shared>);

struct Shared {
    config: Config,
    run: String,
    flags: Arc<Flags>,
    jobs: OnceLock<Sender<Job>>,
    claims: AtomicU64,
}

impl Recorder {
    /// Starts nothing until it is used.
    pub fn new(config: &Config) -> Self {
        let run = uuid::Uuid::now_v7().to_string();
        Self(Arc::new(Shared {
            config: config.clone(),
            run,
            flags: Arc::default(),
            jobs: OnceLock::new(),
            claims: 0.into(),
        }))
    }

    /// Whether it covers the folder that `config` works in.
    pub fn covers(&self, config: &Config) -> bool {
        self.0.config.work_root == config.work_root
    }

    /// The file in which the time of the last command's death is to be left.
    pub fn end_mark(&self) -> Option<PathBuf> {
        self.is_on().then(|| store(&self.0.config).run_file(&self.0.run))
    }

    /// The id of the workspace as it is now, if a turn is being recorded.
    pub async fn present(&self) -> Option<String> {
        self.0.jobs.get()?;
        self.ask(Worker::present).await?
    }

    /// Stops recording what the last turn left running. Call it between turns.
    pub async fn stop(&self) {
        if self.0.flags.has_late_work.swap(false, SeqCst) {
            self.ask(Worker::stop).await;
        }
    }

    fn is_on(&self) -> bool {
        self.0.config.values.checkpoints.unwrap_or(true)
    }

    fn turn(&self) -> u64 {
        self.0.flags.turn.load(SeqCst)
    }

    /// `None` if the thread has failed.
    async fn ask<T: Send + 'static>(&self, work: impl FnOnce(&mut Worker) -> T + Send + 'static) -> Option<T> {
        let (answer, answered) = tokio::sync::oneshot::channel();
        self.tell(move |worker| drop(answer.send(work(worker))));
        answered.await.ok()
    }

    fn tell(&self, job: impl FnOnce(&mut Worker) + Send + 'static) {
        let Shared { config, run, flags, jobs, .. } = &*self.0;
        let jobs = jobs.get_or_init(|| {
            let ((sender, receiver), config, run, flags) =
                (mpsc::channel(), config.clone(), run.clone(), flags.clone());
            let work = move || serve(Worker::new(config, run, flags), &receiver);
            // Without the thread, each job is dropped, and so fails.
            let _ = std::thread::Builder::new().name("checkpoints".into()).spawn(work);
            sender
        });
        let _ = jobs.send(Box::new(job));
    }
}

fn serve(mut worker: Worker, jobs: &Receiver<Job>) {
    loop {
        match jobs.recv_timeout(if worker.is_working() { NOTE_INTERVAL } else { Duration::MAX }) {
            Ok(job) => job(&mut worker),
            Err(RecvTimeoutError::Timeout) => worker.note_activity(),
            Err(RecvTimeoutError::Disconnected) => return worker.stop(),
        }
    }
}

fn thread_failed<T>() -> io::Result<T> {
    Err(io::Error::other("the thread that records has failed"))
}

#[async_trait]
impl Checkpoints for Recorder {
    fn warm_up(&self) {
        let turn = self.turn();
        if self.is_on() {
            self.tell(move |worker| worker.warm_up(turn));
        }
    }

    async fn checkpoint(&self) -> io::Result<String> {
        if !self.is_on() {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "`checkpoints` was off"));
        }
        let turn = self.turn();
        self.ask(move |worker| worker.checkpoint(turn)).await.unwrap_or_else(thread_failed)
    }

    async fn begin_work(&self) -> Work {
        if !self.is_on() {
            return Work::default();
        }
        let number = self.0.claims.fetch_add(1, SeqCst);
        let claim = Claim { recorder: self.clone(), number, is_held: AtomicBool::new(false) };
        claim.resume().await;
        Work::new(Arc::new(claim))
    }

    async fn end_turn(&self) -> io::Result<Option<TurnChanges>> {
        // This stops a scan that the turn did not need after all.
        self.0.flags.turn.fetch_add(1, SeqCst);
        if self.0.flags.has_worked.swap(false, SeqCst) {
            return self.ask(Worker::end_turn).await.unwrap_or_else(thread_failed).map(Some);
        }
        if self.0.jobs.get().is_some() {
            self.tell(Worker::leave_turn);
        }
        Ok(None)
    }
}

/// One call's or command's share in the work.
struct Claim {
    recorder: Recorder,
    number: u64,
    is_held: AtomicBool,
}

#[async_trait]
impl RecordedWork for Claim {
    async fn cover(&self, paths: Vec<PathBuf>) {
        self.recorder.ask(move |worker| worker.cover(&paths)).await;
    }

    async fn cover_folder(&self, folder: PathBuf) {
        self.recorder.ask(move |worker| worker.cover_folder(&folder)).await;
    }

    async fn changed_git_controls(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        self.recorder.ask(Worker::changed_git_controls).await.unwrap_or_default()
    }

    async fn unrecorded(&self) -> Vec<PathBuf> {
        self.recorder.ask(|worker| worker.unrecorded()).await.unwrap_or_default()
    }

    fn pause(&self) {
        if self.is_held.swap(false, SeqCst) {
            let number = self.number;
            self.recorder.tell(move |worker| worker.end_work(number));
        }
    }

    async fn resume(&self) {
        let (turn, number) = (self.recorder.turn(), self.number);
        if !self.is_held.swap(true, SeqCst) {
            self.recorder.ask(move |worker| worker.begin_work(turn, number)).await;
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.pause();
    }
}
