//! The last output of a run. It waits for a slow reader, but not past a signal or `--max-time`.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};
use uncut_protocol::TurnEnd;

use super::answer_file::AnswerFile;
use super::arguments::ExecArguments;
use crate::exit::Exit;
use crate::print::report::Report;
use crate::print::terminal::{DIM, RED};
use crate::signals::Signals;

/// How long a reader has to take the last output, once a signal has come or the time is up.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(2);
const LAST_ERROR_WAIT: Duration = Duration::from_millis(500);

pub struct Ending {
    pub report: Report,
    pub signals: Signals,
    /// One that came during the run.
    pub first_signal: Option<Exit>,
    /// When `--max-time` runs out.
    pub deadline: Option<Instant>,
    pub session_id: String,
    /// Why a review that has its verdict still fails.
    pub failed_gate: Option<String>,
}

impl Ending {
    pub async fn print(
        mut self,
        outcome: anyhow::Result<TurnEnd>,
        arguments: &ExecArguments,
        answer_file: &mut AnswerFile,
    ) -> Exit {
        if outcome.as_ref().is_ok_and(|end| end.answer().is_some()) {
            answer_file.keep();
        }
        let (report, id) = (&self.report, &self.session_id);
        let print = async {
            let printed = print_outcome(report, outcome, arguments).await;
            let exit = match printed {
                Ok(TurnEnd::Interrupted) => self.first_signal.unwrap_or(Exit::Interrupted),
                Ok(_) if let Some(reason) = &self.failed_gate => {
                    report.say(RED, format!("error: {reason}"));
                    Exit::CheckFailed
                }
                Ok(end) => Exit::from(&end),
                Err(error) => {
                    report.say(RED, format!("error: {error:#}"));
                    Exit::of_error(&error)
                }
            };
            let can_resume = matches!(exit, Exit::TryAgain | Exit::Interrupted | Exit::Terminated | Exit::OverBudget);
            if can_resume && !arguments.ephemeral {
                report.say(DIM, format!("The session is saved. To go on: uncut exec resume {id}"));
            }
            report.flush_stderr().await;
            exit
        };
        let exit = tokio::select! {
            exit = print => return exit,
            exit = end_of_waiting(&mut self.signals, self.first_signal, self.deadline) => exit,
        };
        let mut error = "error: the output is incomplete, because its reader stopped reading.".to_owned();
        if !arguments.ephemeral {
            error += &format!(" `uncut sessions show {id}` prints the session.");
        }
        report.say(RED, error);
        let _ = timeout(LAST_ERROR_WAIT, report.flush_stderr()).await;
        exit
    }
}

async fn print_outcome(
    report: &Report,
    outcome: anyhow::Result<TurnEnd>,
    arguments: &ExecArguments,
) -> anyhow::Result<TurnEnd> {
    let end = outcome?;
    report.finish(&end, arguments.output_last_message.as_deref()).await?;
    Ok(end)
}

/// Returns the exit status, a short while after a signal or the deadline. With neither, it waits for ever.
async fn end_of_waiting(signals: &mut Signals, first_signal: Option<Exit>, deadline: Option<Instant>) -> Exit {
    let exit = match first_signal {
        Some(exit) => exit,
        None => tokio::select! {
            exit = signals.next() => exit,
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => Exit::OverBudget,
        },
    };
    sleep(LAST_OUTPUT_WAIT).await;
    exit
}
