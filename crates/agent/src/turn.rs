//! The loop.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use uncut_protocol::{
    Addition, Call, Checkpoints, Content, Event, Events, Extension, Fault, Input, Message, Model, Moment, OutputId,
    Response, Role, Stop, TurnEnd,
};
use uncut_session::{CompactionCause, NoteKind, Session, Showing};

use crate::checkpoint::TurnCheckpoint;
use crate::nested::Nested;
use crate::repeats::Repeats;
use crate::toolbox::Tools;
use crate::{Handle, Settings, SharedSpending, Toolbox};

/// Long enough for the first request to be on its way.
const WARM_UP_DELAY: Duration = Duration::from_millis(10);
const MAX_CUT_ANSWERS: u32 = 3;
const MAX_PAUSES: u32 = 25;

pub struct Agent {
    pub(crate) session: Session,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) tools: Arc<Tools>,
    pub(crate) nested: Nested,
    pub(crate) extensions: Vec<Arc<dyn Extension>>,
    /// What extensions have added since the last request.
    pub(crate) additions: Vec<Addition>,
    pub(crate) settings: Settings,
    pub(crate) events: Events,
    pub(crate) handle: Handle,
    pub(crate) checkpoints: Option<Arc<dyn Checkpoints>>,
    pub(crate) approver: Option<Arc<dyn uncut_protocol::Approver>>,
    pub(crate) shared_spending: SharedSpending,
    pub(crate) turn: Turn,
}

/// What lasts only as long as a turn.
#[derive(Default)]
pub(crate) struct Turn {
    pub checkpoint: TurnCheckpoint,
    pub repeats: Repeats,
    pub delivered: HashSet<OutputId>,
    /// The size of the context when a compaction last failed to shrink it.
    pub futile_compaction_at: u64,
    /// A reply came without its usage.
    pub unmetered: bool,
    pub is_missing_cache: bool,
    /// How often an extension has sent the model back to work.
    pub sent_back: u32,
}

/// A step's result. The error is a reason to end the turn early.
pub(crate) type Step<T> = Result<T, Ended>;

pub(crate) struct Ended(pub TurnEnd);

impl From<uncut_session::Error> for Ended {
    fn from(error: uncut_session::Error) -> Self {
        Self(TurnEnd::Failed(error.to_string()))
    }
}

impl From<Fault> for Ended {
    fn from(Fault { kind, message, .. }: Fault) -> Self {
        Self(TurnEnd::Fault { kind, message })
    }
}

impl Agent {
    /// `session` must have its setup.
    pub fn new(session: Session, model: Arc<dyn Model>, toolbox: Toolbox, settings: Settings, events: Events) -> Self {
        let (tools, nested) = toolbox.into_parts();
        Self {
            session,
            model,
            tools,
            nested,
            extensions: Vec::new(),
            additions: Vec::new(),
            settings,
            events,
            handle: Handle::default(),
            checkpoints: None,
            approver: None,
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
        self.session
    }

    /// Puts text ahead of the next turn's message. It passes the gate.
    pub fn attach(&mut self, addition: Addition) {
        self.additions.push(addition);
    }

    /// Works on `input` until the model answers or the turn fails. Needs a tokio runtime.
    pub async fn run_turn(&mut self, input: Input) -> TurnEnd {
        self.turn = Turn::default();
        self.events.emit(Event::TurnStarted);
        let tools = self.tools.clone();
        let warm_up = tokio::spawn(async move {
            tokio::time::sleep(WARM_UP_DELAY).await;
            tools.warm_up();
        });
        let timer = self.start_timer();
        let end = match self.work(input).await.unwrap_or_else(|Ended(end)| end) {
            TurnEnd::Interrupted if timer.as_ref().is_some_and(JoinHandle::is_finished) => self.out_of_time(),
            end => end,
        };
        timer.iter().chain([&warm_up]).for_each(JoinHandle::abort);
        // A script must not run on with nobody to log its calls.
        self.handle.cancel_token().cancel();
        self.handle.finish_turn();
        self.active_extensions().tell(&Moment::TurnEnding).await;
        let (end, unread) = match self.close(&end).await {
            Ok(unread) => (end, unread),
            Err(error) => (TurnEnd::Failed(error.to_string()), Vec::new()),
        };
        self.active_extensions().tell(&Moment::TurnEnded(&end)).await;
        self.events.emit(Event::TurnEnded { end: end.clone(), spent: self.spent(), unread });
        end
    }

    /// Compacts the context between turns. Returns false if there was nothing to compact.
    pub async fn compact(&mut self) -> Result<bool, TurnEnd> {
        let compacted = self.compact_for(CompactionCause::Requested).await;
        self.handle.finish_turn();
        compacted.map_err(|Ended(end)| end)
    }

    async fn work(&mut self, input: Input) -> Step<TurnEnd> {
        self.begin().await.inspect_err(|_| self.events.emit(Event::Unused(input.clone())))?;
        if let Some(refusal) = self.add_input(input).await? {
            return Ok(TurnEnd::Failed(refusal));
        }
        let (mut cut_answers, mut pauses) = (0, 0);
        loop {
            while let Some(input) = self.handle.next_input() {
                self.add_input(input).await?.into_iter().for_each(|refusal| self.events.emit(Event::Warning(refusal)));
            }
            if let Some(refusal) = self.announce(Moment::BeforeRequest).await? {
                return Ok(TurnEnd::Failed(refusal));
            }
            if !self.additions.is_empty() {
                self.log_additions()?;
                self.active_extensions().tell(&Moment::Added).await;
            }
            self.compact_if_due().await?;
            let response = self.ask().await?;
            let stop = response.stop;
            let (answer, calls) = self.add_reply(response)?;
            if !calls.is_empty() {
                self.dispatch(&calls).await?;
            } else if stop == Stop::Paused {
                pauses += 1;
                if pauses > MAX_PAUSES {
                    return Ok(TurnEnd::Failed("the provider keeps pausing its searches. Resume to go on.".into()));
                }
            } else if stop == Stop::CutShort {
                cut_answers += 1;
                if cut_answers == MAX_CUT_ANSWERS {
                    return Ok(TurnEnd::Failed(
                        "the provider keeps cutting the model's answer off. Ask for less at a time.".into(),
                    ));
                }
                self.events
                    .emit(Event::Warning("the provider cut the model's answer off. Asking for it again.".into()));
                self.note_cut_short()?;
            } else if !self.handle.has_inputs()
                && let Some(end) = self.accept_answer(answer)?
                && !self.is_sent_back(&end).await?
            {
                return Ok(end);
            }
        }
    }

    async fn begin(&mut self) -> Step<()> {
        self.session.start_turn()?;
        self.announce_or_end(Moment::TurnStarted).await?;
        Ok(self.log_additions()?)
    }

    /// Returns the reason if an extension refuses the input.
    async fn add_input(&mut self, input: Input) -> Step<Option<String>> {
        let refusal = self.log_input(input.clone()).await;
        if !matches!(refusal, Ok(None)) {
            self.events.emit(Event::Unused(input));
        }
        refusal
    }

    async fn log_input(&mut self, Input { text, images, piped }: Input) -> Step<Option<String>> {
        if !text.is_empty()
            && let Some(refusal) = self.announce(Moment::Prompt(&text)).await?
        {
            return Ok(Some(refusal));
        }
        if !text.is_empty() || !images.is_empty() {
            self.session.add_user_message(Message { role: Role::User, text: text.clone(), images })?;
            self.events.emit(Event::Heard(text));
        }
        if let Some(output) = piped {
            let showing = self.session.add_piped_input(output)?;
            self.report_showing(&showing);
        }
        Ok(None)
    }

    /// Logs a reply, and returns its last message and its calls.
    fn add_reply(&mut self, response: Response) -> Step<(String, Vec<Call>)> {
        let contents: Vec<_> = response.parts.iter().map(|part| part.content.clone()).collect();
        self.session.add_reply(response)?;
        self.shared_spending.record(self.session.id(), self.session.state().spent());
        self.report_cache_miss();
        self.events
            .emit(Event::Context { tokens: self.session.state().context_tokens(), window: self.session.window() });
        let (mut answer, mut calls) = (String::new(), Vec::new());
        for content in contents {
            match content {
                Content::Text(text) if !text.trim().is_empty() => {
                    self.events.emit(Event::Message(text.clone()));
                    answer = text;
                }
                Content::Reasoning(text) if !text.is_empty() => self.events.emit(Event::Reasoning(text)),
                Content::Call(call) => calls.push(call),
                Content::Search(search) => self.events.emit(Event::Searched(search)),
                _ => {}
            }
        }
        Ok((answer, calls))
    }

    pub(crate) fn report_showing(&self, showing: &Showing) {
        for event in showing.events() {
            self.events.emit(event);
        }
    }

    async fn close(&mut self, end: &TurnEnd) -> Result<Vec<uncut_protocol::Unread>, uncut_session::Error> {
        self.wind_up_nested().await?;
        self.after_changes().await?;
        if *end == TurnEnd::Interrupted {
            self.session
                .add_note(NoteKind::Interrupted, "[The user interrupted this turn. Its work may be unfinished.]")?;
        }
        self.session.end_turn(end.clone())
    }
}
