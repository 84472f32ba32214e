//! Slash commands, and the lists that they open.

use uncut_protocol::front_end::{Choice, Order, Topic};
use uncut_protocol::{Command, EFFORTS, Goal};

use super::state::{App, Effect, Purpose};
use crate::clipboard;
use crate::composer::{self, Slash};
use crate::options::Pick;
use crate::pager::Pager;
use crate::picker::Picker;
use crate::table;
use crate::transcript::inside;

const UNDO_SCOPES: [(&str, &str, &str); 3] = [
    ("both", "Files and conversation", "Your message comes back to edit"),
    ("files", "Files only", "The conversation stays"),
    ("conversation", "Conversation only", "The files stay"),
];

/// The keys that are not the composer's, for `/help`.
const KEYS: &[(&str, &str)] = &[
    ("Esc", "Stop the turn, and keep its work"),
    ("Up", "During a turn, take back what waits"),
    ("Ctrl-O", "Open any output whole"),
    ("Shift-Tab", "Turn planning on or off"),
    ("Ctrl-Z", "Suspend"),
    ("Ctrl-D", "Leave"),
];

impl App {
    pub(super) fn slash(&mut self, command: Slash, rest: &str) -> Option<Effect> {
        let given = (!rest.is_empty()).then(|| rest.to_owned());
        match (command, given) {
            (Slash::Model, None) => self.ask_for_list(Topic::Models, Purpose::Model),
            (Slash::Model, Some(_)) => self.set_model(rest),
            (Slash::Permissions, None) => self.ask_for_list(Topic::Permissions, Purpose::Permissions),
            (Slash::Permissions, Some(id)) => self.order_after_turn(Order::SetPermissions(id)),
            (Slash::Plan, None) => {
                self.order_after_turn(Order::SetPlanning(!self.status.as_ref().is_some_and(|status| status.planning)));
            }
            (Slash::Plan, Some(_)) if self.activity.is_some() => {
                self.composer.restore(format!("/plan {rest}").as_str().into());
                self.hint = Some("Planning cannot begin during a turn".into());
            }
            (Slash::Plan, Some(_)) => {
                self.order(Order::SetPlanning(true));
                self.submit(rest.into());
            }
            (Slash::Goal, None) => match self.status.as_ref().and_then(|status| status.goal.as_ref()) {
                Some(goal) => self.hint = Some(format!("The goal's check: {}", goal.check)),
                None => self.hint = Some("There is no goal. /goal COMMAND sets one".into()),
            },
            (Slash::Goal, Some(check)) => {
                self.order_after_turn(Order::SetGoal((check != "off").then(|| Goal::new(check))))
            }
            (Slash::Compact, _) => {
                self.hint = self.activity.as_ref().map(|_| "That will happen before the next request".into());
                self.order(Order::Control(Command::Compact));
            }
            (Slash::Context, _) => self.order(Order::Ask(Topic::Context)),
            (Slash::Cost, _) => self.order(Order::Ask(Topic::Cost)),
            (Slash::Diff, _) => self.order(Order::Ask(Topic::Diff)),
            (Slash::Mcp, _) => self.order(Order::Ask(Topic::Servers)),
            (Slash::Undo, None) => {
                self.order(Order::Ask(Topic::Undo));
                self.open_list(Purpose::Undo, undo_scopes());
            }
            (Slash::Undo, Some(words)) => self.undo(&words),
            (Slash::Rewind, _) => self.ask_for_list(Topic::Turns, Purpose::Turn),
            (Slash::Redo, _) => self.order_after_turn(Order::Redo),
            (Slash::Ps, _) => self.ask_for_list(Topic::Running, Purpose::Running),
            (Slash::Copy, _) if self.transcript.last_message.is_empty() => {
                self.hint = Some("There is no answer yet".into())
            }
            (Slash::Copy, _) => {
                self.sequences += &clipboard::copy(self.composer.environment(), self.transcript.last_message.clone());
                self.hint = Some("Sent the latest answer to the clipboard".into());
            }
            (Slash::Rename, None) => self.hint = Some("Give the name after it: /rename NAME".into()),
            (Slash::Rename, Some(name)) => self.order_after_turn(Order::Rename(name)),
            (Slash::Review, _) => self.order_after_turn(Order::Review(rest.into())),
            (Slash::Init, _) => self.order_after_turn(Order::Init),
            (Slash::New, _) => self.order_after_turn(Order::New),
            (Slash::Resume, None) => self.ask_for_list(Topic::Sessions, Purpose::Session(Pick::Resume)),
            (Slash::Resume, Some(id)) => self.order_after_turn(Order::Resume(id)),
            (Slash::Fork, id) => self.order_after_turn(Order::Fork(id)),
            (Slash::Skills, _) => self.ask_for_list(Topic::Skills, Purpose::Skill),
            (Slash::Help, _) => self.help(),
            (Slash::Detach, _) if self.activity.is_some() => return Some(Effect::Detach),
            (Slash::Quit | Slash::Detach, _) => return Some(Effect::Quit),
        }
        None
    }

    pub(super) fn order_after_turn(&mut self, order: Order) {
        self.has_rewound |= matches!(order, Order::Undo { .. } | Order::Rewind { .. });
        if self.activity.is_some() {
            self.waiting_orders.push(as_typed(&order));
        }
        self.order(order);
    }

    /// `words` are a model, perhaps after its provider, or an effort, or both.
    fn set_model(&mut self, words: &str) {
        let mut words: Vec<_> = words.split_whitespace().collect();
        let effort = words.pop_if(|last| EFFORTS.contains(last));
        if !words.is_empty() {
            self.order_after_turn(Order::SetModel(words.join(" ")));
        }
        if let Some(effort) = effort {
            self.order_after_turn(Order::SetEffort(effort.into()));
        }
    }

    fn undo(&mut self, words: &str) {
        let has = |wanted| words.split_whitespace().any(|word| word == wanted);
        let is_known = |word| word == "force" || UNDO_SCOPES.iter().any(|(id, ..)| *id == word);
        if !words.split_whitespace().all(is_known) {
            return self.transcript.fail("/undo takes `files`, `conversation` or `both`, and `force`.");
        }
        let (files, conversation) = (has("files") || !has("conversation"), has("conversation") || !has("files"));
        self.order_after_turn(Order::Undo { files, conversation, force: has("force") });
    }

    fn help(&mut self) {
        let commands = composer::COMMANDS.iter().map(|(_, name, about)| vec![format!("/{name}"), about.to_string()]);
        let commands = commands
            .chain(self.composer.own_commands().iter().map(|own| vec![format!("/{}", own.id), own.detail.clone()]));
        let keys = composer::KEYS.iter().chain(KEYS).map(|(key, about)| vec![key.to_string(), about.to_string()]);
        for (title, rows) in [("Commands", commands.collect::<Vec<_>>()), ("Keys", keys.collect())] {
            self.transcript.titled(title, table::rows(&rows, inside(self.size.width)));
        }
    }

    pub(super) fn offer(&mut self, topic: Topic, mut choices: Vec<Choice>) {
        choices.retain(|choice| topic != Topic::Sessions || !choice.current);
        match topic {
            Topic::Skills => self.composer.set_skills(choices.clone()),
            Topic::Commands => self.composer.set_commands(choices.clone()),
            _ => {}
        }
        if let Some((_, purpose)) = self.awaited.take_if(|(awaited, _)| *awaited == topic) {
            match purpose {
                Purpose::Running if choices.is_empty() => self.hint = Some("Nothing runs in the background".into()),
                Purpose::Turn if choices.is_empty() => self.hint = Some("There is no earlier message".into()),
                _ => self.open_list(purpose, choices),
            }
        }
    }

    pub(super) fn list_outputs(&mut self) {
        let entries = self.transcript.outputs.entries.iter().enumerate().rev();
        let choices = entries.map(|(index, entry)| choice(&index.to_string(), &entry.title, "")).collect();
        self.pager = None;
        self.open_list(Purpose::Output, choices);
    }

    fn open_list(&mut self, purpose: Purpose, choices: Vec<Choice>) {
        let title = match purpose {
            Purpose::Model => "Model",
            Purpose::Effort => "Reasoning effort",
            Purpose::Permissions => "Permissions",
            Purpose::Session(Pick::Resume) => "Resume a session",
            Purpose::Session(Pick::Fork) => "Fork a session",
            Purpose::Skill => "Skills",
            Purpose::Undo => "Undo the latest turn",
            Purpose::Turn => "Go back to before this message",
            Purpose::Rewind(_) => "Take back, from that message on",
            Purpose::Running => "Running in the background · choose one to stop it",
            Purpose::Output => "Outputs",
        };
        self.picker = Some((Picker::new(title, choices), purpose));
    }

    pub(super) fn choose(&mut self, purpose: Purpose, Choice { id, .. }: Choice) {
        match purpose {
            Purpose::Model => {
                self.order_after_turn(Order::SetModel(id));
                let efforts = EFFORTS.map(|effort| choice(effort, effort, ""));
                self.open_list(Purpose::Effort, [choice("", "default", "")].into_iter().chain(efforts).collect());
            }
            Purpose::Effort if id.is_empty() => {}
            Purpose::Effort => self.order_after_turn(Order::SetEffort(id)),
            Purpose::Permissions => self.order_after_turn(Order::SetPermissions(id)),
            Purpose::Session(pick) => {
                self.must_pick = false;
                self.order_after_turn(if pick == Pick::Resume { Order::Resume(id) } else { Order::Fork(Some(id)) });
            }
            Purpose::Skill => {
                self.composer.paste(&format!("${id} "));
            }
            Purpose::Undo => self.undo(&id),
            Purpose::Turn => {
                if let Ok(turn) = id.parse() {
                    self.open_list(Purpose::Rewind(turn), undo_scopes());
                }
            }
            Purpose::Rewind(turn) => {
                self.order_after_turn(Order::Rewind { turn, files: id != "conversation", conversation: id != "files" });
            }
            Purpose::Running => {
                if let Ok(output) = id.parse() {
                    self.order(Order::StopCommand(output));
                }
            }
            Purpose::Output => {
                self.pager = id.parse().ok().and_then(|index| Pager::open(&self.transcript.outputs, index))
            }
        }
    }
}

/// How an order shows while it waits.
fn as_typed(order: &Order) -> String {
    match order {
        Order::Shell(command) => format!("!{command}"),
        Order::SetModel(name) | Order::SetEffort(name) => format!("/model {name}"),
        Order::SetPermissions(id) => format!("/permissions {id}"),
        Order::SetPlanning(_) => "/plan".into(),
        Order::SetGoal(_) => "/goal".into(),
        Order::Review(name) => format!("/review {name}"),
        Order::Rename(name) => format!("/rename {name}"),
        Order::Undo { .. } => "/undo".into(),
        Order::Rewind { .. } => "/rewind".into(),
        Order::Redo => "/redo".into(),
        Order::Init => "/init".into(),
        Order::Resume(_) => "/resume".into(),
        Order::Fork(_) => "/fork".into(),
        Order::New => "/new".into(),
        _ => "a command".into(),
    }
}

fn undo_scopes() -> Vec<Choice> {
    UNDO_SCOPES.map(|(id, label, detail)| choice(id, label, detail)).into()
}

fn choice(id: &str, label: &str, detail: &str) -> Choice {
    Choice { id: id.into(), label: label.into(), detail: detail.into(), current: false }
}
