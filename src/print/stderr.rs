//! Lines on stderr, under a status line if that is a terminal. A thread of its own writes them.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};

use super::terminal;
use super::worker::Worker;

#[derive(Clone)]
pub struct Stderr {
    /// It holds the status line while there is one.
    worker: Worker<Option<ProgressBar>>,
    pub is_terminal: bool,
}

impl Stderr {
    pub fn start() -> io::Result<Self> {
        Ok(Self { worker: Worker::start("stderr", None)?, is_terminal: io::stderr().is_terminal() })
    }

    pub fn say(&self, style: Style, text: String) {
        self.worker.queue(move |status| match status {
            Some(status) => status.suspend(|| terminal::say(style, &text)),
            None => terminal::say(style, &text),
        });
    }

    pub fn start_status(&self) {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg:.dim}");
        if let (true, Ok(style)) = (self.is_terminal, style) {
            self.worker.queue(|status| {
                let status = status.get_or_insert_with(|| ProgressBar::new_spinner().with_style(style));
                status.enable_steady_tick(Duration::from_millis(120));
            });
        }
    }

    pub fn show_status(&self, text: &str) {
        if self.is_terminal {
            let line = uncut_text::printable_line(text);
            self.worker.queue(|status| {
                if let Some(status) = status {
                    status.set_message(line);
                }
            });
        }
    }

    pub fn end_status(&self) {
        self.worker.queue(|status| {
            if let Some(status) = status.take() {
                status.finish_and_clear();
            }
        });
    }

    pub async fn flush(&self) {
        self.worker.run(|_| ()).await;
    }
}
