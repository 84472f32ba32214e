//! Builds an agent of your own from the lower crates: a reader with one tool, and no configuration.
//!
//! `OPENAI_API_KEY=... cargo run --example reader -- "What does README.md promise?"`

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this is the front end")]

use std::sync::Arc;

use anyhow::Context;
use uncut_agent::{Agent, Settings, Toolbox};
use uncut_protocol::{Event, Events, Origin, Setup, Tool};
use uncut_providers::Catalog;
use uncut_sandbox::Files;
use uncut_session::{Limits, Session};
use uncut_tools::ReadFile;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let question = std::env::args().nth(1).context("give a question")?;
    let (cwd, sessions, catalog) = (std::env::current_dir()?, tempfile::tempdir()?, Catalog::builtin());

    let provider = catalog.provider("openai").context("no such preset")?;
    let model = uncut_providers::connect(&provider, std::env::var("OPENAI_API_KEY").ok(), &|_| None)?;
    let origin = Origin { provider: "openai".into(), wire: provider.wire(), model: "gpt-6.2-sol".into() };
    let info = catalog.model(&origin.provider, &origin.model);
    let toolbox =
        Toolbox::new([Arc::new(ReadFile::new(Arc::new(Files::new(cwd.clone(), Arc::default())))) as Arc<dyn Tool>]);

    let mut session = Session::create(sessions.path(), &cwd, Limits::default())?;
    session.set_setup(Setup {
        origin,
        tools: toolbox.specs(),
        base_prompt: "Answer from the files that you read.".into(),
        cache_key: session.id().into(),
        context_window: info.context_window,
        capabilities: info.capabilities,
        ..Setup::default()
    })?;

    let events = Events::new(|event| {
        if let Event::CallStarted { name, input, .. } = event {
            eprintln!("{name} {input:?}");
        }
    });
    let end = Agent::new(session, model, toolbox, Settings::default(), events).run_turn(question.as_str().into()).await;
    println!("{end:?}");
    Ok(())
}
