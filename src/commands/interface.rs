//! The terminal interface on a thread of its own, and its line to the session on this one.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Context;
use uncut_config::{Config, environment, usage};
use uncut_protocol::front_end::Link;
use uncut_runtime::remote::TerminalLine;
use uncut_tui::{Ending, Options};

use crate::exit::Exit;
use crate::print::terminal::{self, DIM};
use crate::signals::Signals;

pub fn check_terminal(alternative: &str) -> anyhow::Result<()> {
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        return Ok(());
    }
    Err(usage!("the interface needs a terminal for stdin and stdout. In a script or a pipe, use `{alternative}`."))
}

pub fn options(config: &Config) -> Options {
    Options {
        history: Some(config.home.join("history.jsonl")),
        editor_environment: environment::without_keys(config).collect(),
        load_image: uncut_tools::load_image_with_note,
        first_input: None,
        pick_session: None,
        owns_session: true,
    }
}

pub async fn run(link: Link, mut line: TerminalLine, options: Options) -> anyhow::Result<ExitCode> {
    let owns_session = options.owns_session;
    let (running, ended) = tokio::sync::oneshot::channel::<()>();
    let interface = std::thread::Builder::new().name("interface".into()).stack_size(8 << 20).spawn(move || {
        let _running = running;
        uncut_tui::run(link, options)
    })?;
    let _ = ended.await;
    let ending = interface
        .join()
        .ok()
        .context("the interface crashed")
        .and_then(|ending| ending.context("the interface stopped"));
    // With the terminal restored, Ctrl-C stops the wait for hooks.
    let mut signals = Signals::listen()?;
    if matches!(ending, Ok(Ending::Detach)) {
        line.detach()
    } else {
        line.close()
    }
    let stored = loop {
        tokio::select! {
        stored = &mut line.ended => break stored.unwrap_or_default(),
        _ = signals.next() => if owns_session { line.close_now() } else { break None },
        }
    };
    let goes_on = matches!(ending, Ok(Ending::Detach)) || !(owns_session || matches!(ending, Ok(Ending::HostGone)));
    match &stored {
        Some(id) if goes_on => terminal::say(DIM, &format!("Any work goes on. To come back: uncut attach {id}")),
        Some(id) => terminal::say(DIM, &format!("To go on: uncut resume {id}")),
        None => {}
    }
    Ok(match ending? {
        Ending::Quit | Ending::Detach => Exit::Finished.into(),
        Ending::HostGone if stored.is_some() && !owns_session => Exit::Finished.into(),
        Ending::HostGone => {
            return Err(anyhow::anyhow!("the session's process has ended. `uncut resume` goes on from its log"));
        }
        Ending::Signal(number) => ExitCode::from(128 + number as u8),
    })
}
