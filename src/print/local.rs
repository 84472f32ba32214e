//! The terminal's side of setting up a local model: questions and progress, all on stderr.

use std::fs::File;
use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use indicatif::{DecimalBytes, ProgressBar, ProgressFinish, ProgressStyle};
use uncut_local::{Bytes, Consent, Operator};
use uncut_text::printable;

/// A terminal does not prove that anyone is at it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const LINE_INTERVAL: Duration = Duration::from_secs(10);
const BAR: &str = "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {decimal_bytes_per_sec} {eta}";
const SPINNER: &str = "{spinner} {wide_msg} {elapsed}";

pub struct Terminal {
    yes: bool,
    step: Mutex<Option<Step>>,
}

struct Step {
    name: String,
    /// Hidden when stderr is not a terminal. Dropping it clears it.
    bar: ProgressBar,
    last_line: Instant,
}

#[async_trait]
impl Operator for Terminal {
    async fn consent(&self, action: &str) -> Consent {
        if self.yes {
            self.notice(&format!("Going to {action}, as --yes allows."));
            return Consent::Given;
        }
        // Stdin can be a pipe that holds the prompt.
        let Some(keyboard) = File::open("/dev/tty").ok().filter(|_| std::io::stderr().is_terminal()) else {
            return Consent::Unattended;
        };
        *self.step() = None;
        say(&format!("May uncut {action}? [y/N] "));
        match read_answer(keyboard).await {
            Some(answer) if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") => Consent::Given,
            Some(_) => Consent::Refused,
            None => {
                say("\n");
                Consent::Unattended
            }
        }
    }

    fn notice(&self, text: &str) {
        *self.step() = None;
        say(&format!("{text}\n"));
    }

    fn progress(&self, name: &str, bytes: Option<Bytes>) {
        let mut current = self.step();
        current.take_if(|step| step.name != name);
        current.get_or_insert_with(|| Step::begin(name, bytes)).advance(bytes);
    }
}

impl Terminal {
    /// `yes` consents to every download and install.
    pub fn new(yes: bool) -> Self {
        Self { yes, step: Mutex::new(None) }
    }

    fn step(&self) -> MutexGuard<'_, Option<Step>> {
        self.step.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Step {
    fn begin(name: &str, bytes: Option<Bytes>) -> Self {
        let style = ProgressStyle::with_template(if bytes.is_some() { BAR } else { SPINNER });
        let bar = ProgressBar::new(bytes.map_or(0, |bytes| bytes.total))
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_position(bytes.map_or(0, |bytes| bytes.done))
            .with_message(printable(name).into_owned())
            .with_finish(ProgressFinish::AndClear);
        if bar.is_hidden() {
            say(&format!("{name}\n"));
        } else {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self { name: name.to_owned(), bar, last_line: Instant::now() }
    }

    fn advance(&mut self, bytes: Option<Bytes>) {
        let Some(Bytes { done, total }) = bytes else { return };
        self.bar.set_position(done);
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_INTERVAL {
            self.last_line = Instant::now();
            say(&format!("{}: {} of {}\n", self.name, DecimalBytes(done), DecimalBytes(total)));
        }
    }
}

/// Reads on a plain thread, which unlike one of the runtime's does not hold up an exit on Ctrl-C.
async fn read_answer(keyboard: File) -> Option<String> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(BufReader::new(keyboard).lines().next()));
    tokio::time::timeout(ANSWER_TIMEOUT, receiver).await.ok()?.ok()??.ok()
}

fn say(text: &str) {
    // A closed stderr is no reason to abandon a download.
    let _ = std::io::stderr().write_all(printable(text).as_bytes());
}
