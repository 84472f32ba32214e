//! Taking back a turn's files, its part of the conversation, or both.

use anyhow::{Context, ensure};
use uncut_checkpoint::Store;
use uncut_protocol::front_end::Update;
use uncut_protocol::{Input, Message, OutputId};
use uncut_session::{Entry, NoteKind, Session};

use super::state::Driver;
use crate::undo::{self, UndoPlan, UndoRequest};

const FILES_STAY: &str = "[The user took a turn out of this conversation and kept its changes to files, so read a file \
                          again before you rely on it.]";

impl Driver {
    /// If the files cannot be restored, the conversation stays too.
    pub async fn undo(&mut self, files: bool, conversation: bool, force: bool) -> anyhow::Result<()> {
        ensure!(files || conversation, "say what to undo: files, the conversation or both");
        self.ensure_open().await?;
        self.current()?.launched.processes.recorder.stop().await;
        let store = undo::store(&self.settings.config);
        let (undone, rewound) =
            self.with_session(move |session| take_back(&store, session, files, conversation, force)).await?;

        let mut outcome = Ok(());
        if let Some(rewound) = rewound {
            outcome = self.follow_rewind(rewound).await;
        }
        if let Some(UndoPlan { turn, lines, warnings, .. }) = undone {
            let lines: String = lines.iter().map(|line| format!("\n  {line}")).collect();
            self.updates.notice(format!("Undid the file changes of turn {turn}:{lines}"));
            self.updates.warn(warnings);
        }
        outcome
    }

    /// Brings the sub-agents, the clients and the agent in line with the shorter conversation.
    async fn follow_rewind(&mut self, rewound: Rewound) -> anyhow::Result<()> {
        if let Some(first) = rewound.first_call {
            self.current()?.launched.node.clone().rewind(first, &self.updates.events());
        }
        let shown = self.show_past().await;
        for Message { text, images, .. } in rewound.messages {
            self.updates.send(Update::Returned(Input { text, images, piped: None }));
        }
        self.updates.notice("Took the latest turn out of the conversation.");
        // The rewind also took back any change of settings since.
        let relaunched = self.change(self.settings.clone(), None).await;
        shown.and(relaunched)
    }
}

/// A turn that was taken out of the conversation.
struct Rewound {
    messages: Vec<Message>,
    first_call: Option<OutputId>,
}

fn take_back(
    store: &Store,
    session: &mut Session,
    files: bool,
    conversation: bool,
    force: bool,
) -> anyhow::Result<(Option<UndoPlan>, Option<Rewound>)> {
    let undo = |session: &mut Session, turn| {
        undo::recover(store, session)?;
        let plan =
            undo::plan(store, session.folder(), UndoRequest { turn, force, ..UndoRequest::default() }, session.cwd())?;
        plan.run(store, session).map(|()| plan)
    };
    if !conversation {
        return Ok((Some(undo(session, None)?), None));
    }
    let turn = session.latest_turn()?.context("there is no turn to take back")?;
    let has_changes = undo::stands(store, session.folder(), turn.number)?;
    let mut undone = None;
    if has_changes && files {
        undone = Some(undo(session, Some(turn.number))?);
    }
    let first_call = first_call(session, turn.number)?;
    session.rewind(&turn)?;
    if has_changes && !files {
        session.add_note(NoteKind::Undo, FILES_STAY)?;
    }
    Ok((undone, Some(Rewound { messages: turn.messages, first_call })))
}

/// The output of the first call in the turn with this number, or after it.
fn first_call(session: &Session, turn: usize) -> anyhow::Result<Option<OutputId>> {
    let mut turns = 0;
    for record in uncut_session::records(session.folder())? {
        match record.entry {
            Entry::TurnStarted { .. } => turns += 1,
            Entry::CallStarted { output, .. } if turns >= turn => return Ok(Some(output)),
            _ => {}
        }
    }
    Ok(None)
}
