//! Running one call, the model's or a script's.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{
    Addition, Call, CallContext, CallKind, Capture, Event, Outcome, OutputId, OutputKind, ToolError, Work,
};
use uncut_session::{Error, Recall, Session};

use crate::agent::Agent;
use crate::checkpoint::PausingApprover;
use crate::tools::{Finished, ReadyCall, Resolved, Runner, not_run};

impl Agent {
    /// Logs, with `start`, that a call is about to run. Only a durable session waits for the disk here, and the others
    /// are spared a change of threads.
    pub(crate) async fn log_start(
        &mut self,
        call: &Call,
        start: impl FnOnce(&mut Session, &Call) -> Result<Arc<dyn Capture>, Error> + Send + 'static,
    ) -> Result<Arc<dyn Capture>, Error> {
        if !self.session.is_durable() {
            return start(&mut self.session, call);
        }
        let call = call.clone();
        self.on_blocking_pool(move |session| start(session, &call)).await
    }

    /// Tells the model, after this step's results, of arguments that a call did not use. A script's loop is told once.
    pub(crate) fn note_unused_arguments(&mut self, resolved: &Resolved) {
        if let Ok(ReadyCall { note: Some(note), .. }) = resolved
            && !self.additions.iter().any(|addition| addition.heading == *note)
        {
            self.additions.push(Addition { heading: note.clone(), bytes: Vec::new(), kind: OutputKind::default() });
        }
    }

    /// Runs a call that is in the log.
    pub(crate) fn run(
        &self,
        call: &Call,
        resolved: Resolved,
        output: Arc<dyn Capture>,
        cancel: CancellationToken,
    ) -> BoxFuture<'static, Finished> {
        let (id, events, extensions) = (output.id(), self.events.clone(), self.active_extensions());
        self.report_start(call, &resolved, Some(id));
        let resolved = if cancel.is_cancelled() { Err(not_run()) } else { resolved };
        let (approver, checkpoints) = (self.approver(&call.id), self.checkpoints_for(&resolved));
        let (call_id, message_waits) = (call.id.clone(), self.turn.messages.token());
        let recall = Recall::of(self.session.folder());
        Box::pin(async move {
            let work = match checkpoints {
                Some(checkpoints) => cancel.run_until_cancelled(checkpoints.begin_work()).await,
                None => Some(Work::default()),
            };
            let Some(work) = work else {
                return Finished { output: id, outcome: Err(not_run()), additions: Vec::new() };
            };
            let approver = Arc::new(PausingApprover { approver, work: work.clone() });
            let context = CallContext { call_id, output, events, cancel, message_waits, approver, work };
            let mut additions = Vec::new();
            let run = async {
                let ReadyCall { runner, arguments, .. } = resolved?;
                match runner {
                    Runner::Tool(name, tool) => {
                        extensions.call((&name, &*tool), arguments, &context, &mut additions).await
                    }
                    _ => spawn_blocking(move || recall.search(arguments, &context)).await.map_err(|_| crashed())?,
                }
            };
            let outcome = AssertUnwindSafe(run).catch_unwind().await.unwrap_or_else(|_| Err(crashed()));
            Finished { output: id, outcome, additions }
        })
    }

    /// Reports a call's end, and keeps what the extensions added.
    pub(crate) fn report_end(&mut self, call: &Call, finished: Finished) -> (OutputId, Result<Outcome, ToolError>) {
        if let Err(ToolError(error)) = &finished.outcome {
            self.events.emit(Event::CallFailed { name: call.name.clone(), error: error.clone() });
        }
        let failed = !finished.outcome.as_ref().is_ok_and(|outcome| !outcome.failed);
        self.events.emit(Event::CallEnded { id: call.id.clone(), failed });
        let changes = finished.outcome.iter().flat_map(|outcome| &outcome.changes);
        self.turn.edited_files.extend(changes.map(|change| change.path.clone()));
        self.turn.has_failed_edit |= failed && self.tools.describe(call).kind == CallKind::Edit;
        self.additions.extend(finished.additions);
        (finished.output, finished.outcome)
    }

    pub(crate) fn report_start(&self, call: &Call, resolved: &Resolved, output: Option<OutputId>) {
        let summary = match resolved {
            Ok(ready) => ready.runner.describe(&ready.arguments),
            Err(_) => self.tools.describe(call),
        };
        self.events.emit(Event::CallStarted {
            id: call.id.clone(),
            name: call.name.clone(),
            input: call.input.clone(),
            summary,
            output,
        });
    }
}

fn crashed() -> ToolError {
    ToolError("The tool crashed, and may have done part of its work.".into())
}
