//! `uncut`, `uncut resume` and `uncut fork`. The session runs in a process of its own, so that the terminal can leave it.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use uncut_config::{Config, usage};
use uncut_protocol::Input;
use uncut_runtime::remote::{self, Client, Owner, TerminalLine};
use uncut_runtime::{Opening, SessionOptions, sessions};
use uncut_tui::Pick;

use super::{images, interface};
use crate::background;
use crate::exit::Exit;
use crate::options::Options;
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

pub async fn start(config: Config, first: FirstMessage, flags: &Options) -> anyhow::Result<ExitCode> {
    run(config, SessionOptions::default(), None, first, flags).await
}

pub async fn reopen(config: Config, pick: Pick, arguments: Reopen, flags: &Options) -> anyhow::Result<ExitCode> {
    let Reopen { mut id, mut first, last, all } = arguments;
    if last && first.prompt.is_some() {
        return Err(usage!("give a session's id or --last, not both"));
    } else if last {
        first.prompt = id.take();
    } else if id.is_none() {
        sessions::find(&config, None, all)?;
        return run(
            config,
            SessionOptions { lists_all_sessions: all, ..SessionOptions::default() },
            Some(pick),
            first,
            flags,
        )
        .await;
    }
    let folder = sessions::find(&config, id.as_deref(), all)?;
    let opening = if pick == Pick::Fork { Opening::Fork(folder) } else { Opening::Resume(folder) };
    run(config, SessionOptions { opening, ..SessionOptions::default() }, None, first, flags).await
}

async fn run(
    config: Config,
    options: SessionOptions,
    pick_session: Option<Pick>,
    first: FirstMessage,
    flags: &Options,
) -> anyhow::Result<ExitCode> {
    if flags.in_background {
        return serve(config, SessionOptions { attended: true, wants_worktree: flags.worktree, ..options }).await;
    }
    let input = Input { text: first.prompt.unwrap_or_default(), images: images::load(&first.images)?, piped: None };
    let first_input = (!input.text.trim().is_empty() || !input.images.is_empty()).then_some(input);
    let (stream, errors) = background::start_for_terminal()?;
    let (link, line) = TerminalLine::open(Client::over(stream), None)?;
    if let Some((errors, updates)) = errors.zip(line.updates()) {
        tokio::spawn(background::show_errors(errors, updates));
    }
    interface::run(link, line, uncut_tui::Options { first_input, pick_session, ..interface::options(&config) }).await
}

async fn serve(config: Config, options: SessionOptions) -> anyhow::Result<ExitCode> {
    let (owner, mut signals) = (Owner::Terminal(background::line_to_terminal()?), Signals::listen()?);
    let home = config.home.clone();
    let session = uncut_runtime::start(config, options);
    let published = remote::publish(&session, &home, owner);
    let on_signals = async {
        signals.next().await;
        session.close();
        loop {
            signals.next().await;
            session.close_now();
        }
    };
    tokio::select! {
    () = published.finished() => Ok(Exit::Finished.into()),
    never = on_signals => never,
    }
}
