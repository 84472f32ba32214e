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

#[derive(Clone, Copy)]
pub struct Scope {
    /// The first turn to take back. Without one, only the latest is.
    pub from: Option<usize>,
    pub files: bool,
    pub conversation: bool,
    pub force: bool,
}

impl Driver {
    /// If the files cannot be restored, the conversation stays too.
    pub async fn undo(&mut self, scope: Scope) -> anyhow::Result<()> {
        ensure!(scope.files || scope.conversation, "say what to undo: files, the conversation or both");
        let store = self.stop_recording().await?;
        let work = move |session: &mut Session| {
            let mut undone = Vec::new();
            let rewound = take_back(&store, session, scope, &mut undone);
            Ok((undone, rewound))
        };
        let (undone, rewound) = self.with_session(work).await?;
        let outcome = match rewound {
            Ok(Some(rewound)) => self.follow_rewind(rewound).await,
            other => other.map(drop),
        };
        if undone.is_empty() && !scope.conversation && outcome.is_ok() {
            self.updates.notice("No file had changed since then.");
        }
        if !undone.is_empty() {
            self.undone = undone.iter().map(|plan| plan.turn).collect();
        }
        for plan in undone {
            self.tell_of("Undid", plan);
        }
        outcome
    }

    pub async fn redo(&mut self) -> anyhow::Result<()> {
        loop {
            let store = self.stop_recording().await?;
            let request = UndoRequest { turn: self.undone.pop(), redo: true, ..UndoRequest::default() };
            let plan = self.with_session(move |session| restore(&store, session, request)).await?;
            self.tell_of("Put back", plan);
            if self.undone.is_empty() {
                return Ok(());
            }
        }
    }

    async fn stop_recording(&mut self) -> anyhow::Result<Store> {
        self.ensure_open().await?;
        self.current()?.launched.processes.recorder.stop().await;
        Ok(undo::store(&self.settings.config))
    }

    fn tell_of(&self, verb: &str, UndoPlan { turn, lines, warnings, .. }: UndoPlan) {
        let lines: String = lines.iter().map(|line| format!("\n  {line}")).collect();
        self.updates.notice(format!("{verb} the file changes of turn {turn}:{lines}"));
        self.updates.warn(warnings);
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
        self.updates.notice(match rewound.turns {
            1 => "Took the latest turn out of the conversation.".into(),
            turns => format!("Took the latest {turns} turns out of the conversation."),
        });
        // The rewind also took back any change of settings since.
        let relaunched = self.change(self.settings.clone(), None).await;
        shown.and(relaunched)
    }
}

/// What was taken out of the conversation.
struct Rewound {
    turns: usize,
    /// Those of the first turn.
    messages: Vec<Message>,
    first_call: Option<OutputId>,
}

fn restore(store: &Store, session: &mut Session, request: UndoRequest) -> anyhow::Result<UndoPlan> {
    undo::recover(store, session)?;
    let plan = undo::plan(store, session.folder(), request, session.cwd())?;
    plan.run(store, session).map(|()| plan)
}

/// Each turn whose files are restored goes into `undone`, even if an earlier turn's then cannot be.
fn take_back(
    store: &Store,
    session: &mut Session,
    scope: Scope,
    undone: &mut Vec<UndoPlan>,
) -> anyhow::Result<Option<Rewound>> {
    let request = |turn| UndoRequest { turn, force: scope.force, ..UndoRequest::default() };
    if !scope.conversation && scope.from.is_none() {
        undone.push(restore(store, session, request(None))?);
        return Ok(None);
    }
    let mut turns = uncut_session::turns(session.folder())?;
    let from = scope.from.or(turns.last().map(|turn| turn.number)).context("there is no turn to take back")?;
    turns.retain(|turn| turn.number >= from);
    let first = turns.first().filter(|turn| turn.number == from).with_context(|| format!("there is no turn {from}"))?;
    let mut keeps_changes = false;
    // A turn in which the user said nothing goes on with the one before it, and can have changes too.
    for number in (from..=count_turns(session)?).rev() {
        let is_taken_back = scope.from.is_some() || number == from;
        if !is_taken_back || !undo::stands(store, session.folder(), number)? {
            continue;
        }
        if scope.files {
            undone.push(restore(store, session, request(Some(number)))?);
        }
        keeps_changes = !scope.files;
    }
    if !scope.conversation {
        return Ok(None);
    }
    let first_call = first_call(session, from)?;
    session.rewind(first)?;
    if keeps_changes {
        session.add_note(NoteKind::Undo, FILES_STAY)?;
    }
    Ok(Some(Rewound { turns: turns.len(), messages: first.messages.clone(), first_call }))
}

fn count_turns(session: &Session) -> anyhow::Result<usize> {
    Ok(uncut_session::records(session.folder())?
        .filter(|record| matches!(record.entry, Entry::TurnStarted { .. }))
        .count())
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
