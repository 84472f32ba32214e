//! Embeds the complete agent in another program, with the user's configuration, sandbox, undo and MCP servers.
//!
//! `cargo run --example embed -- "Make the failing test pass"`

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this is the front end")]

use anyhow::Context;
use uncut_config::{Config, Overrides};
use uncut_protocol::Event;
use uncut_protocol::front_end::Update;
use uncut_runtime::SessionOptions;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let task = std::env::args().nth(1).context("give a task")?;
    let session = uncut_runtime::start(Config::load(&Overrides::default())?, SessionOptions::default());

    let mut updates = session.subscribe();
    let turn = session.run_turn(task.as_str().into());
    session.close_when_idle();
    while let Some(update) = updates.recv().await {
        if let Update::Event(Event::CallStarted { name, input, .. }) = update {
            eprintln!("{name} {input:?}");
        }
    }

    let end = turn.await?;
    anyhow::ensure!(end.failure().is_none(), "{end:?}");
    println!("{}", uncut_text::printable(end.answer().unwrap_or_default()));
    Ok(())
}
