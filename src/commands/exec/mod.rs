//! `uncut exec`: one turn with nobody watching. Stdout gets the answer or the events, and nothing else.

mod answer_file;
mod arguments;
mod client;
mod ending;
mod review;
mod run;
mod stdin;

use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::Context;
use tokio::time::Instant;
use uncut_config::{Config, usage};
use uncut_protocol::Input;
use uncut_protocol::front_end::Order;
use uncut_runtime::named::{self, Earlier, Terms};
use uncut_runtime::remote::{self, Owner, Published};
use uncut_runtime::review::{Review, Target};
use uncut_runtime::{Opening, SessionHandle, SessionOptions, worktree};
use uncut_session::Session;

use self::answer_file::AnswerFile;
pub use self::arguments::{ExecArguments, ReviewArguments};
use self::client::Client;
use self::ending::Ending;
use self::run::Run;
use self::stdin::Stdin;
use super::images;
use crate::background;
use crate::exit::Exit;
use crate::options::Options;
use crate::print::local::Terminal;
use crate::print::report::Report;
use crate::print::terminal::{self, DIM, PLAIN};
use crate::signals::Signals;

const EMPTY_PROMPT: &str = "the prompt is empty. Give the task as an argument, or on stdin.";

pub async fn run(options: &Options, arguments: ExecArguments) -> anyhow::Result<Exit> {
    let mut answer_file = AnswerFile::new(arguments.output_last_message.as_deref());
    let (mut config, review) = match arguments.review_target()? {
        Some(target) => {
            let (config, review) = load_for_review(options, &arguments, target, &mut answer_file).await?;
            if review.is_empty() {
                terminal::say(PLAIN, &review.nothing());
                return Ok(Exit::Finished);
            }
            (config, Some(review))
        }
        None => {
            let config = options.load_config()?;
            if let Some(prompt) = arguments.prompt().filter(|prompt| *prompt != "-") {
                answer_file.clear_for(&config, prompt)?;
            }
            (config, None)
        }
    };
    let goal = arguments.goal(&config)?;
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
    answer_file.clear_for(&config, &text)?;
    if let Some(review) = &review {
        text = review.request(&text);
    }
    let has_prompt = !text.trim().is_empty();
    if !has_prompt && arguments.earlier().is_none() {
        return Err(usage!("{EMPTY_PROMPT}"));
    }
    let mut input = Input { text, images, piped: None };
    let report = Report::new(&config.cwd, arguments.json, arguments.child_events)?;

    if let Some(name) = &arguments.session_id {
        config.is_durable = true;
        let (session, earlier) = named::open(&config, name)?;
        if let Some(earlier) = earlier {
            stdin.attach(&mut input, session.store(), session.window(), &report.events()).await?;
            report.flush_stderr().await;
            let terms = Terms {
                config: &config,
                review: review.as_ref(),
                goal: goal.as_ref(),
                output_schema: output_schema.as_ref(),
            };
            input = earlier.rest_of(input, &terms, &session)?;
            if earlier.end.is_some() {
                return repeat(&terms, &session, earlier, report, &arguments, &mut answer_file).await;
            }
        }
        opening = Opening::Held(session.into());
    }

    let mut scratch = None;
    if arguments.ephemeral {
        config.values.checkpoints = Some(false);
        scratch = Some(tempfile::Builder::new().prefix("uncut-").tempdir()?);
    }
    let session_options = SessionOptions {
        opening,
        output_schema,
        wants_worktree: options.worktree,
        for_review: review.is_some(),
        sessions_folder: scratch.as_ref().map(|scratch| scratch.path().to_owned()),
        operator: Some(Arc::new(Terminal::new(config.yes))),
        ..SessionOptions::default()
    };
    let (home, mut signals) = (config.home.clone(), Signals::listen()?);
    let session = uncut_runtime::start(config, session_options);
    let published = (!arguments.ephemeral).then(|| remote::publish(&session, &home, Owner::Program));
    let updates = session.subscribe();
    let opened = tokio::select! {
        biased;
        exit = signals.next() => {
            abandon(&session, published, &mut signals).await;
            return Ok(exit);
        }
        opened = session.open() => opened?,
    };

    let compacts = arguments.earlier().is_some_and(|earlier| earlier.compact);
    let has_work = has_prompt || ((opened.is_unfinished || goal.is_some()) && !compacts);
    if !has_work && !compacts {
        session.close();
        session.closed().await;
        return Err(usage!("{EMPTY_PROMPT}"));
    }
    if goal.is_some() {
        session.send(Order::SetGoal(goal));
    }
    let run = Run::new(Client::new(session, updates, signals, report), opened, stdin, published, arguments.detach);
    Ok(run.finish(&arguments, compacts, has_work.then_some(input), review, &mut answer_file).await)
}

async fn load_for_review(
    options: &Options,
    arguments: &ExecArguments,
    target: Target,
    answer_file: &mut AnswerFile,
) -> anyhow::Result<(Config, Review)> {
    // The role's file is among what must come from the base.
    let mut config = Options { agent: None, ..options.clone() }.load_config()?;
    answer_file.clear_for(&config, arguments.prompt().unwrap_or_default())?;
    let review = Review::of(&config, target).await?;
    review.take_instructions_from_base(&mut config)?;
    if let Some(role) = &options.agent {
        config.take_role(role)?;
    }
    terminal::warn_all(&review.warnings());
    Ok((config, review))
}

/// Lets a session that is still opening take back what it has made, such as a worktree. A further signal ends the wait.
async fn abandon(session: &SessionHandle, published: Option<Published>, signals: &mut Signals) {
    session.close();
    let closed = async {
        session.closed().await;
        if let Some(published) = published {
            published.finished().await;
        }
    };
    tokio::select! {
        () = closed => {}
        _ = signals.next() => {}
    }
}

/// Gives the result of a named run that finished earlier.
async fn repeat(
    Terms { config, review, .. }: &Terms<'_>,
    session: &Session,
    Earlier { end, unread, .. }: Earlier,
    report: Report,
    arguments: &ExecArguments,
    answer_file: &mut AnswerFile,
) -> anyhow::Result<Exit> {
    let mut end = end.context("the session has not finished")?;
    report.say(DIM, format!("The session {} finished earlier. This is its answer.", session.id()));
    if arguments.detach {
        report.flush_stderr().await;
        background::let_go(session.id())?;
    }
    report.begin(session.id(), session.cwd(), worktree::existing_around(config, session.cwd()));
    for event in named::repeated_events(config, session, &end, unread.clone())? {
        report.on(event);
    }
    let failed_gate = review.and_then(|review| {
        review::conclude(review, &review.coverage(session.state()), &mut end, &unread, arguments.fail_on(), &report)
    });
    let deadline = config.budget().time.and_then(|limit| Instant::now().checked_add(limit));
    let (signals, session_id) = (Signals::listen()?, session.id().into());
    let ending = Ending { report, signals, first_signal: None, deadline, session_id, failed_gate };
    Ok(ending.print(Ok(end), arguments, answer_file).await)
}
