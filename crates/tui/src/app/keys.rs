//! Gives each key to the pager, a list, a question or the composer, in that order.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use uncut_protocol::Command;
use uncut_protocol::front_end::Order;

use super::state::{App, Effect, Purpose};
use crate::composer::{Action, Slash};
use crate::pager::{self, Pager};
use crate::picker;
use crate::screen::Size;

const QUIT_HINT: &str = "Ctrl-C again to leave";

impl App {
    pub fn input(&mut self, event: Event, now: Instant) -> Option<Effect> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key, now),
            Event::Paste(text) => {
                if self.pager.is_none() && self.picker.is_none() {
                    self.paste_begun(now)
                } else {
                    self.postpone_question(now)
                }
                match (&mut self.pager, &mut self.picker) {
                    (Some(pager), _) => pager.paste(&text),
                    (_, Some((picker, _))) => {
                        picker.paste(&text);
                        self.search_sessions();
                    }
                    _ => {
                        let action = self.composer.paste(&text);
                        return self.act(action);
                    }
                }
                None
            }
            Event::FocusGained | Event::FocusLost => {
                self.has_focus = Some(event == Event::FocusGained);
                None
            }
            Event::Resize(..) => {
                self.resize(Size::of_terminal());
                Some(Effect::Repaint)
            }
            _ => None,
        }
    }

    fn key(&mut self, key: KeyEvent, now: Instant) -> Option<Effect> {
        self.last_key = now;
        let about_to_quit = self.hint.take().is_some_and(|hint| hint == QUIT_HINT);
        let control = key.code.as_char().filter(|_| key.modifiers == KeyModifiers::CONTROL);
        let has_overlay = self.pager.is_some() || self.picker.is_some();
        if has_overlay {
            self.postpone_question(now);
        } else if self.question_takes(key, now) {
            return None;
        }
        match control {
            Some('z') => return Some(Effect::Suspend),
            Some('l') => return Some(Effect::Repaint),
            _ if has_overlay => return self.key_in_overlay(key),
            Some('o') => {
                self.pager =
                    Pager::open(&self.transcript.outputs, self.transcript.outputs.entries.len().saturating_sub(1));
                self.hint = self.pager.is_none().then(|| "There is no output yet".into());
                return None;
            }
            _ if key.code == KeyCode::Up && self.composer.is_empty() && self.take_back_waiting() => return None,
            _ if key.code == KeyCode::Esc && self.drop_plan_question() => return None,
            _ if key.code == KeyCode::BackTab => return self.slash(Slash::Plan, ""),
            _ => {}
        }
        match (self.composer.key(key), control) {
            (Action::Ignored, Some('c')) if self.activity.is_none() && about_to_quit => return Some(Effect::Quit),
            (Action::Ignored, Some('c')) if self.activity.is_none() => self.hint = Some(QUIT_HINT.into()),
            (Action::Ignored, Some('d')) => return Some(Effect::Quit),
            (Action::Ignored, _) if control == Some('c') || key.code == KeyCode::Esc => self.interrupt(),
            (action, _) => return self.act(action),
        }
        None
    }

    fn key_in_overlay(&mut self, key: KeyEvent) -> Option<Effect> {
        if let Some(pager) = &mut self.pager {
            match pager.key(key, &self.transcript.outputs, self.size) {
                pager::Action::Handled => {}
                pager::Action::Close => self.pager = None,
                pager::Action::Open(index) => self.pager = Pager::open(&self.transcript.outputs, index),
                pager::Action::List => self.list_outputs(),
            }
        } else if let Some((mut picker, purpose)) = self.picker.take() {
            let query = picker.query().to_owned();
            match picker.key(key) {
                picker::Action::Handled => {
                    let has_changed = picker.query() != query;
                    self.picker = Some((picker, purpose));
                    if has_changed {
                        self.search_sessions();
                    }
                }
                picker::Action::Chosen(choice) => self.choose(purpose, choice),
                picker::Action::Cancelled => return self.must_pick.then_some(Effect::Quit),
            }
        }
        None
    }

    fn search_sessions(&self) {
        if let Some((picker, Purpose::Session(_))) = &self.picker
            && !picker.query().trim().is_empty()
        {
            self.order(Order::SearchSessions(picker.query().into()));
        }
    }

    /// Messages come back to the composer. Returns false if nothing waits.
    fn take_back_waiting(&mut self) -> bool {
        if !self.steering.is_empty() {
            self.order(Order::Control(Command::TakeBack));
        } else if !self.waiting_orders.is_empty() {
            self.hint = Some(format!("Dropped {}", std::mem::take(&mut self.waiting_orders).join(", ")));
            self.order(Order::CancelWaiting);
        } else {
            return false;
        }
        true
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        match action {
            Action::Handled | Action::Ignored => {}
            Action::Submit(input) => self.submit(input),
            Action::Shell(command) => self.order_after_turn(Order::Shell(command)),
            Action::Slash(command, rest) => return self.slash(command, &rest),
            Action::Editor => return Some(Effect::Editor),
            Action::Problem(problem) => self.hint = Some(problem),
        }
        None
    }

    fn interrupt(&mut self) {
        if let Some(activity) = &mut self.activity {
            activity.stopping = true;
        }
        self.order(Order::Control(Command::Interrupt));
    }
}
