//! `uncut`, `uncut resume` and `uncut fork`: the terminal interface on one thread, and its session on this one.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use uncut_config::{Config, environment, usage};
use uncut_protocol::Input;
use uncut_runtime::{Opening, SessionOptions, sessions};
use uncut_tui::{Ending, Pick};

use super::images;
use crate::exit::Exit;
use crate::print::terminal;
use crate::signals::Signals;

#[derive(Args)]
pub struct FirstMessage {
    /// The first message to send in the interface
    pub prompt: Option<String>,
    /// Attach an image to the first message; repeat the flag or separate files with commas
    // With `exec`'s id, it would be given that flag's values too.
    #[arg(id = "first_images", short = 'i', long = "image", value_name = "FILE", value_delimiter = ',', value_parser = crate::paths::parser())]
    pub images: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Reopen {
    /// The session's id, or its start. Without it or --last, choose from a list
    pub id: Option<String>,
    #[command(flatten)]
    pub first: FirstMessage,
    /// Take this folder's latest session
    #[arg(long)]
    pub last: bool,
    /// Consider the sessions of every folder
    #[arg(long)]
    pub all: bool,
}

pub async fn start(config: Config, first: FirstMessage, wants_worktree: bool) -> anyhow::Result<ExitCode> {
    run(config, SessionOptions { wants_worktree, ..SessionOptions::default() }, None, first).await
}

pub async fn reopen(config: Config, pick: Pick, arguments: Reopen, wants_worktree: bool) -> anyhow::Result<ExitCode> {
    let options = SessionOptions { wants_worktree, ..SessionOptions::default() };
    let Reopen { mut id, mut first, last, all } = arguments;
    if last && first.prompt.is_some() {
        return Err(usage!("give a session's id or --last, not both"));
    } else if last {
        first.prompt = id.take();
    } else if id.is_none() {
        sessions::find(&config, None, all)?;
        return run(config, SessionOptions { lists_all_sessions: all, ..options }, Some(pick), first).await;
    }
    let folder = sessions::find(&config, id.as_deref(), all)?;
    let opening = if pick == Pick::Fork { Opening::Fork(folder) } else { Opening::Resume(folder) };
    run(config, SessionOptions { opening, ..options }, None, first).await
}

pub fn check_terminal(alternative: &str) -> anyhow::Result<()> {
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        return Ok(());
    }
    Err(usage!("the interface needs a terminal for stdin and stdout. In a script or a pipe, use `{alternative}`."))
}

async fn run(
    config: Config,
    session_options: SessionOptions,
    pick_session: Option<Pick>,
    FirstMessage { prompt, images }: FirstMessage,
) -> anyhow::Result<ExitCode> {
    let images = images::load(&images)?;
    let input = Input { text: prompt.unwrap_or_default(), images, piped: None };
    let first_input = (!input.text.trim().is_empty() || !input.images.is_empty()).then_some(input);
    let history = Some(config.home.join("history.jsonl"));
    let editor_environment = environment::without_keys(&config).collect();
    let load_image = uncut_tools::load_image_with_note;
    let options = uncut_tui::Options { history, editor_environment, load_image, first_input, pick_session };

    let session = uncut_runtime::start(config, SessionOptions { attended: true, ..session_options });
    let link = session.link();
    let (running, ended) = tokio::sync::oneshot::channel::<()>();
    let interface = std::thread::Builder::new().name("interface".into()).stack_size(8 << 20).spawn(move || {
        let _running = running;
        uncut_tui::run(link, options)
    })?;
    let _ = ended.await;

    // With the terminal restored, Ctrl-C stops the wait for hooks.
    let mut signals = Signals::listen()?;
    session.close();
    let stored = loop {
        tokio::select! {
            stored = session.closed() => break stored,
            _ = signals.next() => session.close_now(),
        }
    };
    let ending = interface.join().ok().context("the interface crashed");
    if let Some(id) = stored {
        terminal::say(terminal::DIM, &format!("To go on: uncut resume {id}"));
    }
    Ok(match ending?.context("the interface stopped")? {
        Ending::Quit => Exit::Finished.into(),
        Ending::HostGone => Exit::Failed.into(),
        Ending::Signal(number) => ExitCode::from(128 + number as u8),
    })
}
