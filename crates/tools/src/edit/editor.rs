//! Runs an edit: stages it, asks for approval if it needs that, and commits it.

use std::sync::Arc;

use uncut_protocol::{ApprovalRequest, CallContext, Event, Outcome, ToolError};
use uncut_sandbox::Files;

use super::excerpt;
use super::transaction::Transaction;
use crate::approval::{AFTER_REFUSAL, Approvals};
use crate::seen::SeenFiles;
use crate::support::{blocking, interruptible};

pub(super) struct Editor {
    pub files: Arc<Files>,
    pub approvals: Approvals,
    pub excerpt_size: excerpt::Size,
}

impl Editor {
    pub async fn run(
        &self,
        context: &CallContext,
        stage: impl Fn(&mut Transaction) -> Result<(), ToolError> + Send + 'static,
    ) -> Result<Outcome, ToolError> {
        let turn = context.cancel.run_until_cancelled(self.files.turn_to_edit()).await;
        let _turn = turn.ok_or_else(|| ToolError("Interrupted.".to_owned()))?;
        let Self { files, approvals, excerpt_size } = self;
        let (files, approvals, seen) = (files.clone(), *approvals, SeenFiles::of(context));
        let (events, output) = (context.events.clone(), context.output.id());
        let (staged, transaction) = interruptible(context, move || {
            let mut transaction = Transaction::new(files.clone());
            let mut staged = stage(&mut transaction);
            let mut question = approvals.question_for_any_change();
            // Staging writes nothing, so it can look past the sandbox to show the user the whole change.
            if let Some(denial) = transaction.denial() {
                transaction = Transaction::new(Arc::new(files.approved()));
                (staged, question) = (stage(&mut transaction), Some(denial));
            }
            let staged = staged.and_then(|()| transaction.check(&seen));
            if staged.is_ok() {
                events.emit(Event::EditStaged { output, files: transaction.texts() });
            }
            let request = |reason| ApprovalRequest { action: transaction.describe(), reason, prefix: None };
            Ok((staged.map(|()| question.map(request)), transaction))
        })
        .await?;
        let permitted = match staged {
            Ok(None) => Ok(()),
            Ok(Some(request)) => {
                approvals.ask(context, request).await.map(drop).map_err(|why| format!("{why} {AFTER_REFUSAL}"))
            }
            Err(ToolError(error)) => Err(error),
        };
        let (changes, mut summary) = (transaction.changes(), transaction.summary());
        let result = match permitted {
            Ok(()) => {
                context.work.cover(transaction.real_paths()).await;
                let (seen, excerpt_size) = (SeenFiles::of(context), *excerpt_size);
                blocking(move || {
                    let shown = (transaction.diff(), transaction.excerpts(excerpt_size));
                    transaction.commit(&seen).map(|()| shown)
                })
                .await
            }
            Err(error) => Err(ToolError(format!("{error}\nNo file was changed."))),
        };
        let (diff, excerpts) = result.as_ref().cloned().unwrap_or_default();
        context.events.emit(Event::FilesChanged { changes: changes.clone(), diff, applied: result.is_ok() });
        result?;
        summary += &excerpts;
        context.output.append(summary.as_bytes()).map_err(|error| {
            ToolError(format!("The files were changed, but the result could not be stored: {error}"))
        })?;
        Ok(Outcome { changes, ..Outcome::default() })
    }
}
