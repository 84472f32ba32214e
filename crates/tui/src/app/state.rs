//! All that the interface remembers, and its orders to the host.

use std::collections::VecDeque;
use std::time::Instant;

use tokio::sync::mpsc::UnboundedSender;
use uncut_protocol::front_end::{Order, Status, Topic};
use uncut_protocol::{AgentStatus, ApprovalRequest, Input};

use crate::approval::Question;
use crate::composer::{Composer, Wake};
use crate::options::{Options, Pick};
use crate::pager::Pager;
use crate::picker::Picker;
use crate::screen::Size;
use crate::status::Activity;
use crate::transcript::Transcript;

pub struct App {
    pub(super) orders: UnboundedSender<Order>,
    pub(super) size: Size,
    pub(super) transcript: Transcript,
    pub(super) composer: Composer,
    pub(super) status: Option<Status>,
    pub(super) activity: Option<Activity>,
    pub(super) first_input: Option<Input>,
    /// The message that is shown already, and that the host has yet to hear.
    pub(super) shown_ahead: Option<String>,
    /// The text and the number of images of each message that waits for the turn's next step.
    pub(super) steering: VecDeque<(String, usize)>,
    /// The commands that wait for the turn's end, as they were typed.
    pub(super) waiting_orders: Vec<String>,
    /// The turn under way has given an answer.
    pub(super) has_answered: bool,
    /// This terminal asked to take a turn back, so the turn's message comes back here.
    pub(super) has_rewound: bool,
    pub(super) team: Vec<AgentStatus>,
    pub(super) question: Option<Question>,
    pub(super) later_questions: VecDeque<(Question, ApprovalRequest)>,
    /// The list that the host has been asked for, and why.
    pub(super) awaited: Option<(Topic, Purpose)>,
    pub(super) picker: Option<(Picker, Purpose)>,
    pub(super) pager: Option<Pager>,
    /// No session has been picked yet, and the user came to pick one.
    pub(super) must_pick: bool,
    /// Takes the place of the status line until the next key.
    pub(super) hint: Option<String>,
    pub(super) last_key: Instant,
    /// `None` if the terminal has not said.
    pub(super) has_focus: Option<bool>,
    /// For the terminal itself, with the next frame.
    pub(super) sequences: String,
}

/// What a choice from a list is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Model,
    Effort,
    Permissions,
    Session(Pick),
    Skill,
    Undo,
    Turn,
    Rewind(usize),
    Running,
    Output,
}

/// What only the owner of the terminal can do.
pub enum Effect {
    Quit,
    Detach,
    Repaint,
    Suspend,
    Editor,
}

impl App {
    pub fn new(orders: UnboundedSender<Order>, options: Options, size: Size, wake: Wake) -> Self {
        let mut app = Self {
            orders,
            size,
            transcript: Transcript::new(size.width),
            composer: Composer::new(options.history, options.editor_environment, options.load_image, wake),
            status: None,
            activity: None,
            first_input: options.first_input,
            shown_ahead: None,
            steering: VecDeque::new(),
            waiting_orders: Vec::new(),
            has_answered: false,
            has_rewound: false,
            has_focus: None,
            sequences: String::new(),
            team: Vec::new(),
            question: None,
            later_questions: VecDeque::new(),
            awaited: None,
            picker: None,
            pager: None,
            must_pick: options.pick_session.is_some(),
            hint: None,
            last_key: Instant::now(),
        };
        if let Some(pick) = options.pick_session {
            app.ask_for_list(Topic::Sessions, Purpose::Session(pick));
        }
        app
    }

    pub(super) fn submit(&mut self, input: Input) {
        crate::markdown::warm_up();
        if self.activity.is_some() {
            self.steering.push_back((input.text.clone(), input.images.len()));
        } else {
            self.transcript.said(&input.text, input.images.len());
            self.shown_ahead = Some(input.text.clone());
        }
        self.order(Order::Submit(input));
    }

    pub(super) fn ask_for_list(&mut self, topic: Topic, purpose: Purpose) {
        self.awaited = Some((topic, purpose));
        self.order(Order::Ask(topic));
    }

    pub fn refresh(&mut self) {
        self.composer.refresh();
    }

    pub fn edit_externally(&mut self) {
        if let Err(error) = self.composer.edit_externally() {
            self.transcript.fail(&error.to_string());
        }
    }

    /// If the host is gone, the end of its updates says so.
    pub(super) fn order(&self, order: Order) {
        let _ = self.orders.send(order);
    }
}
