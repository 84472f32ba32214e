//! An agent's state. The modules above this one add what the agent does, and `turn` holds the loop.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{
    Addition, Approver, CallContext, Checkpoints, Events, Extension, Goal, Model, OutputId, Process, ToolError, TurnEnd,
};
use uncut_session::{Error, Session, Showing};

use crate::messages::MessageWatch;
use crate::repeats::Repeats;
use crate::script_channel::NestedCalls;
use crate::session_cell::SessionCell;
use crate::tools::Tools;
use crate::{CallDescriber, Handle, Settings, SharedSpending, Toolbox};

/// Runs the turns of one session.
pub struct Agent {
    pub(crate) session: SessionCell,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) tools: Arc<Tools>,
    pub(crate) nested: NestedCalls,
    pub(crate) extensions: Vec<Arc<dyn Extension>>,
    /// What extensions have added since the last request.
    pub(crate) additions: Vec<Addition>,
    pub(crate) settings: Settings,
    pub(crate) events: Events,
    pub(crate) handle: Handle,
    pub(crate) checkpoints: Option<Arc<dyn Checkpoints>>,
    /// False if they are another agent's.
    pub(crate) owns_checkpoints: bool,
    pub(crate) approver: Option<Arc<dyn Approver>>,
    pub(crate) stand_in: Option<Arc<dyn uncut_protocol::StandIn>>,
    pub(crate) answer_check: Option<Arc<dyn AnswerCheck>>,
    pub(crate) goal_runner: Option<Arc<dyn GoalRunner>>,
    pub(crate) shared_spending: SharedSpending,
    pub(crate) turn: Turn,
}

/// Judges whether a turn's answer has the form that is required.
pub trait AnswerCheck: Send + Sync {
    /// The error reads as the end of "the answer …", and goes to the model and the user.
    fn check(&self, answer: &str) -> Result<(), String>;
}

/// Does for a session's goal what takes commands, files or other agents.
#[async_trait]
pub trait GoalRunner: Send + Sync {
    /// Runs the check to its end.
    async fn check(&self, goal: &Goal, context: &CallContext) -> Result<Process, ToolError>;

    /// Takes note of the files as a round finds them. `edited` are those that count even if git ignores them.
    async fn note_files(&self, edited: BTreeSet<PathBuf>);

    /// Whether any has changed since.
    async fn has_changed_files(&self, edited: BTreeSet<PathBuf>) -> bool;

    /// Has several agents try for the goal, and merges the first that reaches it. `request` is the turn's, and may be empty.
    async fn run_attempts(&self, goal: &Goal, request: &str, context: &CallContext) -> TurnEnd;
}

/// What lasts only as long as a turn.
#[derive(Default)]
pub(crate) struct Turn {
    pub checkpoint: TurnCheckpoint,
    pub repeats: Repeats,
    pub messages: MessageWatch,
    /// The commands that a script has called on, each with the token that fires when that script ends. Until then the
    /// script may want their output.
    pub used_by_scripts: HashMap<OutputId, CancellationToken>,
    /// The scripts that still ran when the model answered, which it has been told.
    pub scripts_past_answer: HashSet<OutputId>,
    /// The documents whose unread parts were delivered.
    pub delivered: HashSet<OutputId>,
    /// The size of the context when a compaction last failed to shrink it.
    pub futile_compaction_at: u64,
    /// A reply came without its usage.
    pub unmetered: bool,
    /// The latest request missed the cache, for no reason that uncut knows.
    pub is_missing_cache: bool,
    /// How often an extension has sent the model back to work.
    pub sent_back: u32,
    /// Replies that the provider paused.
    pub pauses: u32,
    /// Answers that the provider cut off.
    pub cut_answers: u32,
    /// Replies since the last real call that held a call as text.
    pub calls_as_text: u32,
    /// The files that edit tools have changed.
    pub edited_files: BTreeSet<PathBuf>,
    /// How often the goal's check has run, and how many of the last rounds changed no file.
    pub rounds: u32,
    pub idle_rounds: u32,
    pub has_failed_edit: bool,
    pub was_told_of_no_change: bool,
    pub had_invalid_answer: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum TurnCheckpoint {
    #[default]
    NotNeededYet,
    Taken,
    Failed,
}

impl Agent {
    /// `session` must have its setup.
    pub fn new(
        mut session: Session,
        model: Arc<dyn Model>,
        toolbox: Toolbox,
        settings: Settings,
        events: Events,
    ) -> Self {
        session.set_compaction_limit(settings.auto_compact_tokens);
        let (tools, nested) = toolbox.into_parts();
        Self {
            session: SessionCell::new(session),
            model,
            tools,
            nested,
            extensions: Vec::new(),
            additions: Vec::new(),
            settings,
            events,
            handle: Handle::default(),
            checkpoints: None,
            owns_checkpoints: false,
            approver: None,
            stand_in: None,
            answer_check: None,
            goal_runner: None,
            shared_spending: SharedSpending::default(),
            turn: Turn::default(),
        }
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// For changes between turns, such as an undo or a new layer of the prompt.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.session
    }

    /// Ends the agent, so that another can take its session over.
    pub fn into_session(self) -> Session {
        self.session.into_inner()
    }

    /// Puts text ahead of the next turn's message. It passes the gate.
    pub fn attach(&mut self, addition: Addition) {
        self.additions.push(addition);
    }

    /// Describes the calls in this agent's log, for a front end that shows its past.
    pub fn call_describer(&self) -> CallDescriber {
        CallDescriber(self.tools.clone())
    }

    /// Does work that may be slow: whatever reads stored output, or waits for the disk. An interrupt cuts it short.
    pub(crate) async fn on_blocking_pool<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Session) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.session.lend(&self.handle.cancel_token(), work).await
    }

    pub(crate) fn report_showing(&self, showing: &Showing) {
        for event in showing.events() {
            self.events.emit(event);
        }
    }
}
