//! One session: the editor's requests become orders, and the host's updates become the editor's.

use std::time::Duration;

use agent_client_protocol::ErrorCode;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ConfigOptionUpdate, Cost, CurrentModeUpdate, LoadSessionResponse, NewSessionResponse, PromptResponse, SessionId,
    SessionUpdate, SetSessionConfigOptionResponse, SetSessionModeResponse, StopReason, UsageUpdate,
};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{MissedTickBehavior, interval};
use uncut_protocol::front_end::{Link, Order, Status, Topic, Update};
use uncut_protocol::{Command, Event, TurnEnd};

use crate::calls::Calls;
use crate::editor::{Connection, Editor, answer, refuse};
use crate::modes::{self, Modes};
use crate::options::Options;
use crate::prompt::Prompt;
use crate::transcript::{Speaker, Transcript};
use crate::{commands, permission};

const OUTPUT_INTERVAL: Duration = Duration::from_millis(100);

pub enum EditorRequest {
    Prompt(Prompt, Responder),
    /// An option's id and its new value.
    Set(String, String, Responder),
    Cancel,
}

struct Session<'a> {
    link: Link,
    editor: Editor,
    /// The request that opens the session, and later each prompt.
    waiting: &'a mut Option<Responder>,
    /// `None` between prompts.
    turn: Option<Turn>,
    status: Status,
    options: Options,
    transcript: Transcript,
    calls: Calls,
    questions: FuturesUnordered<LocalBoxFuture<'static, Command>>,
    /// Editors show messages only within a prompt, so these wait for the next.
    held: Vec<String>,
}

#[derive(Default)]
struct Turn {
    begun: bool,
    cancelled: bool,
    /// The host did not run it, and its next refusal says why.
    dropped: bool,
    end: Option<TurnEnd>,
}

/// Returns if the session cannot be opened. When it is dropped, an unanswered request is left in `waiting`.
pub async fn run(
    link: Link,
    connection: Connection,
    earlier: Option<SessionId>,
    waiting: &mut Option<Responder>,
    requests: &mut UnboundedReceiver<EditorRequest>,
    register: impl FnOnce(&SessionId),
) -> Option<()> {
    let is_new = earlier.is_none();
    let editor = Editor { connection, session: earlier.unwrap_or_else(|| SessionId::new("")) };
    let (status, options, transcript, calls, questions, held) = Default::default();
    let mut session =
        Session { link, editor, waiting, turn: None, status, options, transcript, calls, questions, held };
    session.open(is_new).await?;
    register(&session.editor.session);

    let mut pace = interval(OUTPUT_INTERVAL);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            update = session.link.updates.recv() => session.on_update(update?),
            Some(request) = requests.recv() => session.on_request(request),
            Some(decision) = session.questions.next() => session.order(Order::Control(decision)),
            _ = pace.tick(), if session.calls.has_new_output() => {
                session.calls.show_output(&session.status.outputs, &session.editor);
            }
        }
    }
}

/// Answers a request whose session was closed under it.
pub fn abandon(responder: Responder) {
    match responder.method() {
        "session/prompt" => answer(responder, PromptResponse::new(StopReason::Cancelled)),
        _ => refuse(responder, ErrorCode::REQUEST_CANCELLED, "The session was closed."),
    }
}

impl Session<'_> {
    async fn open(&mut self, is_new: bool) -> Option<()> {
        // The past waits for the status, which says where its outputs are.
        let mut past = Vec::new();
        self.status = loop {
            match self.link.updates.recv().await? {
                Update::Status(status) => break status,
                Update::Refused(why) => {
                    refuse(self.waiting.take()?, ErrorCode::INTERNAL_ERROR, why);
                    return None;
                }
                other => past.push(other),
            }
        };
        if is_new {
            self.editor.session = SessionId::new(self.status.session_id.as_str());
        }
        for update in past {
            match update {
                Update::Event(Event::Notice(text) | Event::Warning(text)) if !is_new => {
                    self.transcript.remark(&text, &self.editor);
                }
                other => self.on_update(other),
            }
        }
        self.calls.settle(&self.status.outputs, &self.editor);
        let mut awaited = vec![Topic::Permissions, Topic::Models, Topic::Commands];
        for topic in &awaited {
            self.order(Order::Ask(*topic));
        }
        let mut own_commands = Vec::new();
        while !awaited.is_empty() {
            match self.link.updates.recv().await? {
                Update::Choices(topic, choices) => {
                    awaited.retain(|it| *it != topic);
                    match topic {
                        Topic::Permissions => self.options.modes = Modes(choices),
                        Topic::Models => self.options.models = choices,
                        _ => own_commands = choices,
                    }
                }
                // Only the list of models can fail.
                Update::Refused(why) => {
                    awaited.retain(|it| *it != Topic::Models);
                    self.remark(why);
                }
                other => self.on_update(other),
            }
        }
        let (modes, options) = (self.options.modes.state(&self.status), self.options.list(&self.status, None));
        let responder = self.waiting.take()?;
        if is_new {
            answer(
                responder,
                NewSessionResponse::new(self.editor.session.clone()).modes(modes).config_options(options),
            );
        } else {
            self.tell_usage();
            answer(responder, LoadSessionResponse::new().modes(modes).config_options(options));
        }
        // An editor knows a new session only once it has the answer.
        self.editor.tell(commands::offer(&own_commands));
        Some(())
    }

    fn on_request(&mut self, request: EditorRequest) {
        match request {
            EditorRequest::Prompt(_, responder) if self.turn.is_some() => {
                refuse(responder, ErrorCode::INVALID_REQUEST, "A turn is under way. Wait for its end, or cancel it.");
            }
            EditorRequest::Prompt(Prompt { input, notes }, responder) => {
                let command = commands::built_in(&input.text).filter(|_| input.images.is_empty());
                // A command may end well without a turn.
                let end = command.as_ref().map(|_| TurnEnd::Answered(String::new()));
                (*self.waiting, self.turn) = (Some(responder), Some(Turn { end, ..Turn::default() }));
                self.transcript = Transcript::default();
                for text in std::mem::take(&mut self.held).into_iter().chain(notes) {
                    self.remark(text);
                }
                self.order(command.unwrap_or(Order::Submit(input)));
            }
            EditorRequest::Set(id, value, responder) => match self.options.orders(&id, &value) {
                Ok(orders) => {
                    for order in orders {
                        self.order(order);
                    }
                    if self.turn.is_some() {
                        self.remark(format!("The new {id} applies once this turn has ended."));
                    }
                    if responder.method() == "session/set_mode" {
                        answer(responder, SetSessionModeResponse::new());
                    } else {
                        answer(
                            responder,
                            SetSessionConfigOptionResponse::new(self.options.list(&self.status, Some((&id, &value)))),
                        );
                    }
                }
                Err(why) => refuse(responder, ErrorCode::INVALID_PARAMS, why),
            },
            EditorRequest::Cancel => {
                if let Some(turn) = &mut self.turn {
                    turn.cancelled = true;
                    self.order(Order::Control(Command::Interrupt));
                }
            }
        }
    }

    fn on_update(&mut self, update: Update) {
        match update {
            Update::Event(event) => self.on_event(event),
            Update::Said(text) => self.transcript.paragraph(Speaker::User, &text, &self.editor),
            Update::Choices(Topic::Commands, own) => self.editor.tell(commands::offer(&own)),
            Update::Status(status) => {
                let settings = |it: &Status| (modes::current(it), it.model.clone(), it.effort.clone());
                let changed = settings(&status) != settings(&self.status);
                self.status = status;
                if changed {
                    self.tell_settings();
                }
            }
            Update::Refused(why) if self.turn.as_ref().is_some_and(|turn| turn.dropped) => {
                self.end_turn(TurnEnd::Failed(why));
            }
            Update::Refused(why) => {
                self.remark(why);
                self.tell_settings();
            }
            other => match (other, &mut self.turn) {
                (Update::Busy(true), Some(turn)) => turn.begun = true,
                (Update::Busy(false), Some(turn)) if turn.begun => match turn.end.take() {
                    Some(end) => self.end_turn(end),
                    None => turn.dropped = true,
                },
                (Update::Returned(_), Some(Turn { begun: false, cancelled: true, .. })) => {
                    self.end_turn(TurnEnd::Interrupted);
                }
                (Update::Returned(_), Some(turn)) if !turn.begun => turn.dropped = true,
                _ => {}
            },
        }
    }

    fn on_event(&mut self, event: Event) {
        self.transcript.on(&event, &self.editor);
        self.calls.on(&event, &self.status, &self.editor);
        match event {
            Event::Notice(text) | Event::Warning(text) => self.remark(text),
            Event::Spent(spent) if self.turn.is_some() => self.status.spent.cost += spent.cost,
            Event::Context { tokens, window } if self.turn.is_some() => {
                (self.status.context_tokens, self.status.window) = (tokens, window);
                self.tell_usage();
            }
            Event::ApprovalNeeded { id, call_id, request } => {
                let call = self.calls.asking(id, &call_id, &self.status.outputs, &self.editor);
                let decision = permission::ask(&self.editor, call, &request);
                self.questions.push(decision.map(move |decision| Command::Decide { id, decision }).boxed_local());
            }
            Event::TurnEnded { end, .. } => {
                if let Some(turn) = &mut self.turn {
                    turn.end = Some(end);
                }
            }
            _ => {}
        }
    }

    fn end_turn(&mut self, end: TurnEnd) {
        let Some((Turn { cancelled, .. }, responder)) = self.turn.take().zip(self.waiting.take()) else { return };
        self.questions.clear();
        let (reason, why) = match end {
            _ if cancelled => (StopReason::Cancelled, None),
            TurnEnd::Interrupted => (StopReason::Cancelled, None),
            TurnEnd::Answered(_) | TurnEnd::LeftUnread(_) => (StopReason::EndTurn, None),
            TurnEnd::NotAccepted(why) => (StopReason::EndTurn, Some(why)),
            TurnEnd::OverBudget(why) => (StopReason::MaxTurnRequests, Some(why)),
            // Not `refusal` or `auth_required`: editors take the first to drop the prompt, and the second to offer a login.
            TurnEnd::Fault { message, .. } | TurnEnd::Failed(message) => {
                return refuse(responder, ErrorCode::INTERNAL_ERROR, message);
            }
        };
        if let Some(why) = why {
            self.transcript.remark(&why, &self.editor);
        }
        answer(responder, PromptResponse::new(reason));
    }

    fn remark(&mut self, text: String) {
        match self.turn {
            Some(_) => self.transcript.remark(&text, &self.editor),
            None if self.held.contains(&text) => {}
            None => self.held.push(text),
        }
    }

    fn tell_settings(&self) {
        self.editor
            .tell(SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(self.options.list(&self.status, None))));
        self.editor.tell(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(modes::current(&self.status))));
    }

    fn tell_usage(&self) {
        let Status { context_tokens, window, spent, .. } = self.status;
        let cost = spent.cost.dollars().map(|dollars| Cost::new(dollars, "USD"));
        self.editor.tell(SessionUpdate::UsageUpdate(UsageUpdate::new(context_tokens, window).cost(cost)));
    }

    /// If the host has ended, its updates end too, and so does the session.
    fn order(&self, order: Order) {
        self.link.orders.send(order).ok();
    }
}
