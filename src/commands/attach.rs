//! `uncut attach`, `uncut send` and `uncut stop`: clients of a session that runs elsewhere.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use uncut_config::{Config, usage};
use uncut_protocol::front_end::{Choice, Order, Update};
use uncut_protocol::{Command, Event, TurnEnd};
use uncut_runtime::remote::{self, Client, Following, Role, Summary, TerminalLine};
use uncut_runtime::sessions;
use uncut_text::secrets::mask_text;

use super::interface;
use crate::exit::Exit;
use crate::print::report::{Report, never_heard};
use crate::print::terminal::{self, DIM};
use crate::signals::Signals;

const LIST_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct AttachArguments {
    /// The session's id, or its start. Without it, choose from a live list
    id: Option<String>,
    /// Print the turn's events as `exec --json` does, and exit with its status
    #[arg(long, requires = "id")]
    json: bool,
    /// With --json, print each sub-agent's events too
    #[arg(long, requires = "json")]
    child_events: bool,
}

#[derive(Args)]
pub struct SendArguments {
    /// The session's id, or its start
    id: String,
    /// The message. The model gets it at its next step
    text: String,
}

#[derive(Args)]
pub struct StopArguments {
    /// The session's id, or its start
    id: String,
}

pub async fn attach(
    config: &Config,
    AttachArguments { id, json, child_events }: AttachArguments,
) -> anyhow::Result<ExitCode> {
    let id = match id {
        Some(id) => id,
        None => match choose(config).await? {
            Some(id) => id,
            None => return Ok(Exit::Finished.into()),
        },
    };
    let session = sessions::find(config, Some(&id), true)?;
    if json {
        return print_events(config, &session, child_events).await.map(Into::into);
    }
    interface::check_terminal("uncut attach ID --json")?;
    let client = Client::connect(&config.home, &session, Role::Terminal).await?;
    let client = client.ok_or_else(|| usage!("the session is not running. To go on with it: uncut resume {id}"))?;
    let (link, line) = TerminalLine::open(client, Some(&session))?;
    interface::run(link, line, uncut_tui::Options { owns_session: false, ..interface::options(config) }).await
}

pub async fn send(config: &Config, SendArguments { id, text }: SendArguments) -> anyhow::Result<Exit> {
    if text.trim().is_empty() {
        return Err(usage!("the message is empty. Say what to do."));
    }
    let session = sessions::find(config, Some(&id), true)?;
    let not_running = || {
        usage!(
            "the session is not running, so the message was not sent. To go on with it: uncut exec resume {id} MESSAGE"
        )
    };
    let mut client = Client::connect(&config.home, &session, Role::Sender).await?.ok_or_else(not_running)?;
    client
        .order(Order::Submit(text.as_str().into()))
        .await
        .map_err(|error| usage!("the message was not sent: {error}."))?;
    Ok(Exit::Finished)
}

/// Returns once the turn has stopped. A session that is not running is as good as stopped.
pub async fn stop(config: &Config, StopArguments { id }: StopArguments) -> anyhow::Result<Exit> {
    match Client::connect(&config.home, &sessions::find(config, Some(&id), true)?, Role::Watcher).await? {
        Some(mut client) => {
            // It can only refuse because it is ending anyway.
            let _ = client.order(Order::Control(Command::Interrupt)).await;
            client.wait_until_idle().await;
            for text in &client.returned {
                terminal::warn(&never_heard(text));
            }
        }
        None => terminal::say(DIM, "The session is not running."),
    }
    Ok(Exit::Finished)
}

/// Without a terminal, it prints the list once.
async fn choose(config: &Config) -> anyhow::Result<Option<String>> {
    let list = async || remote::running(&config.home).await.iter().map(describe).collect::<Vec<_>>();
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        for Choice { id, label, detail, .. } in list().await {
            terminal::print(&uncut_text::printable(&format!("{id}  {label}  {detail}")))?;
        }
        return Ok(None);
    }
    let (lists, listed) = tokio::sync::mpsc::channel(1);
    let refresh = async {
        while lists.send(list().await).await.is_ok() {
            tokio::time::sleep(LIST_INTERVAL).await;
        }
    };
    let mut signals = Signals::listen()?;
    tokio::select! {
    biased;
    chosen = uncut_tui::choose("Running sessions", listed) => Ok(chosen?.map(|choice| choice.id)),
    () = refresh => Ok(None),
    _ = signals.next() => Ok(None),
    }
}

fn describe(summary: &Summary) -> Choice {
    let status = &summary.status;
    let project = status.cwd.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let label =
        [Some(project), status.name.clone(), Some(summary.state().into())].into_iter().flatten().collect::<Vec<_>>();
    let detail = format!("cost {} · {}", status.spent.cost, mask_text(&summary.last_action));
    Choice { id: status.session_id.clone(), label: label.join(" · "), detail, current: false }
}

/// Of a session that takes one task, the whole run. Of any other, the latest turn.
async fn print_events(config: &Config, session: &Path, child_events: bool) -> anyhow::Result<Exit> {
    let mut following = Following::start(&config.home, session).await?;
    let (mut past, is_attended) = (std::mem::take(&mut following.past), following.is_attended);
    let status = past
        .iter()
        .rev()
        .find_map(|update| if let Update::Status(status) = update { Some(status.clone()) } else { None });
    let status = status.unwrap_or_default();
    if is_attended {
        let start = past.iter().rposition(|update| matches!(update, Update::Event(Event::TurnStarted)));
        if start.is_none() && !following.is_live() {
            return Err(usage!(
                "the session has had no turn since it was last opened or rewound. `uncut sessions show` prints the earlier ones."
            ));
        }
        past.drain(..start.unwrap_or(past.len()));
    }
    let report = Report::new(&status.cwd, true, child_events)?;
    report.begin(&status.session_id, &status.cwd, status.worktree);
    let (mut past, mut end, mut has_begun) = (past.into_iter(), None, !is_attended);
    loop {
        let update = match past.next() {
            Some(update) => Some(update),
            None => following.next().await,
        };
        match update {
            None => break,
            Some(Update::Busy(false)) if is_attended && end.is_some() => break,
            Some(Update::Refused(why)) if !is_attended && end.is_none() => end = Some(TurnEnd::Failed(why)),
            Some(Update::Returned(input)) if !is_attended && !input.text.is_empty() => {
                report.on(Event::Warning(never_heard(&input.text)))
            }
            Some(Update::Event(event)) => {
                if let Event::TurnEnded { end: latest, .. } = &event {
                    end = Some(latest.clone());
                } else if matches!(event, Event::TurnStarted) {
                    (end, has_begun) = (None, true);
                }
                // While this waits for a turn, a rewind can replay the earlier ones.
                if has_begun {
                    report.on(event);
                }
            }
            Some(_) => {}
        }
    }
    let end = end.unwrap_or_else(|| {
        TurnEnd::Failed("the run ended before a turn did. `uncut exec resume` goes on with it".into())
    });
    report.finish(&end, None).await?;
    report.flush_stderr().await;
    Ok(Exit::from(&end))
}
