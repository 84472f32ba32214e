//! `uncut exec`: one turn with nobody watching. Stdout gets the answer or the events, and nothing else.

mod answer_file;
mod arguments;
mod ending;
mod review;
mod run;
mod stdin;

use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::Context;
use tokio::time::Instant;
use uncut_config::usage;
use uncut_protocol::Input;
use uncut_protocol::front_end::Order;
use uncut_runtime::named::{self, Earlier, Terms};
use uncut_runtime::remote::{self, Owner};
use uncut_runtime::review::Review;
use uncut_runtime::{Opening, SessionOptions, worktree};
use uncut_session::Session;

use self::answer_file::AnswerFile;
pub use self::arguments::{ExecArguments, ReviewArguments};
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
    let (mut config, review);
    if let Some(target) = arguments.review_target()? {
        // The role's file is among what must come from the base.
        config = Options { agent: None, ..options.clone() }.load_config()?;
        answer_file.clear_for(&config, arguments.prompt().unwrap_or_default())?;
        let gathered = Review::of(&config, target).await?;
        gathered.take_instructions_from_base(&mut config)?;
        if let Some(role) = &options.agent {
            config.take_role(role)?;
        }
        terminal::warn_all(&gathered.warnings());
        if gathered.is_empty() {
            terminal::say(PLAIN, &gathered.nothing());
            return Ok(Exit::Finished);
        }
        review = Some(gathered);
    } else {
        (config, review) = (options.load_config()?, None);
        if let Some(prompt) = arguments.prompt().filter(|prompt| *prompt != "-") {
            answer_file.clear_for(&config, prompt)?;
        }
    }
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
    let home = config.home.clone();
    let session = uncut_runtime::start(config, session_options);
    let published = (!arguments.ephemeral).then(|| remote::publish(&session, &home, Owner::Program));
    let updates = session.subscribe();
    let opened = session.open().await?;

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
    let mut run = Run::new(session, opened, updates, report, stdin)?;
    (run.published, run.detaches) = (published, arguments.detach);
    Ok(run.finish(&arguments, compacts, has_work.then_some(input), review, &mut answer_file).await)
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
    report.begin(session.id(), session.cwd(), worktree::around(config, session.cwd()).filter(|it| it.path.exists()));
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
