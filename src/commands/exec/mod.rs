//! `uncut exec`: one turn with nobody watching. Stdout gets the answer or the events, and nothing else.

mod arguments;
mod ending;
mod run;
mod stdin;

use std::io::IsTerminal;
use std::sync::Arc;

use tokio::time::Instant;
use uncut_config::{Config, usage};
use uncut_protocol::{Input, TurnEnd};
use uncut_runtime::review::Review;
use uncut_runtime::{Opening, SessionOptions, named};
use uncut_session::Session;

pub use self::arguments::{ExecArguments, ReviewArguments};
use self::ending::Ending;
use self::run::Run;
use self::stdin::Stdin;
use super::images;
use crate::exit::Exit;
use crate::print::local::Terminal;
use crate::print::report::Report;
use crate::print::terminal::{self, DIM, PLAIN};
use crate::signals::Signals;

const EMPTY_PROMPT: &str = "the prompt is empty. Give the task as an argument, or on stdin.";

pub async fn run(mut config: Config, arguments: ExecArguments) -> anyhow::Result<Exit> {
    let mut review = None;
    if let Some(target) = arguments.review_target()? {
        let review = review.insert(Review::of(&config, target).await?);
        terminal::warn_all(review.warnings());
        if review.is_empty() {
            terminal::say(PLAIN, &review.nothing());
            return Ok(Exit::Finished);
        }
    }
    arguments.check(&config)?;
    let images = images::load(&arguments.images)?;
    let output_schema = arguments.read_output_schema()?;
    let mut opening = arguments.opening(&config)?;

    let mut stdin = Stdin::new(config.budget().time);
    let mut text = match arguments.prompt() {
        None if arguments.earlier().is_some() && std::io::stdin().is_terminal() => String::new(),
        None | Some("-") => stdin.read_prompt().await?,
        Some(prompt) => prompt.to_owned(),
    };
    if let Some(review) = &review {
        text = review.request(&text);
    }
    let has_prompt = !text.trim().is_empty();
    if !has_prompt && arguments.earlier().is_none() {
        return Err(usage!("{EMPTY_PROMPT}"));
    }
    let mut input = Input { text, images, piped: None };
    let report = Report::new(&config.cwd, arguments.json)?;

    if let Some(name) = &arguments.session_id {
        config.is_durable = true;
        let (session, earlier) = named::open(&config, name)?;
        if let Some(earlier) = earlier {
            stdin.attach(&mut input, session.store(), session.window(), &report.events()).await?;
            report.flush_stderr().await;
            input = earlier.rest_of(input, &session)?;
            if let Some(end) = &earlier.end {
                return repeat(&config, session, end, report, &arguments).await;
            }
        }
        opening = Opening::Held(session.into());
    }

    let mut scratch = None;
    if arguments.ephemeral {
        config.values.checkpoints = Some(false);
        scratch = Some(tempfile::Builder::new().prefix("uncut-").tempdir()?);
    }
    let options = SessionOptions {
        opening,
        output_schema,
        for_review: review.is_some(),
        sessions_folder: scratch.as_ref().map(|scratch| scratch.path().to_owned()),
        operator: Some(Arc::new(Terminal::new(config.yes))),
        ..SessionOptions::default()
    };
    let session = uncut_runtime::start(config, options);
    let updates = session.subscribe();
    let opened = session.open().await?;

    let compacts = arguments.earlier().is_some_and(|earlier| earlier.compact);
    let has_work = has_prompt || (opened.is_unfinished && !compacts);
    if !has_work && !compacts {
        session.close();
        session.closed().await;
        return Err(usage!("{EMPTY_PROMPT}"));
    }
    let run = Run::new(session, opened, updates, report, stdin)?;
    Ok(run.finish(&arguments, compacts, has_work.then_some(input), review).await)
}

/// Gives the result of a named run that finished earlier.
async fn repeat(
    config: &Config,
    mut session: Session,
    end: &TurnEnd,
    report: Report,
    arguments: &ExecArguments,
) -> anyhow::Result<Exit> {
    report.say(DIM, format!("The session {} finished earlier. This is its answer.", session.id()));
    report.begin(session.id());
    for event in named::repeated_events(&mut session, end)? {
        report.on(event);
    }
    let deadline = config.budget().time.and_then(|limit| Instant::now().checked_add(limit));
    let ending =
        Ending { report, signals: Signals::listen()?, first_signal: None, deadline, session_id: session.id().into() };
    Ok(ending.print(Ok(end.clone()), arguments).await)
}
