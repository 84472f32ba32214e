//! Sending back a reply that has no call and is no answer either.

use std::sync::Arc;

use uncut_protocol::{CallKind, Event, ToolMode, ToolSpec, TurnEnd};
use uncut_session::NoteKind;

use crate::agent::{Agent, AnswerCheck};
use crate::step::{EarlyEnd, Step};
use crate::text_call;

const MAX_CALLS_AS_TEXT: u32 = 2;

impl Agent {
    /// An answer that fails `check` is sent back once. If the next fails too, the turn ends as not accepted.
    #[must_use]
    pub fn with_answer_check(self, check: Arc<dyn AnswerCheck>) -> Self {
        Self { answer_check: Some(check), ..self }
    }

    /// Returns true after telling the model that what it wrote has done nothing.
    pub(crate) fn correct_inaction(&mut self, reply: &str) -> Step<bool> {
        let Some(setup) = self.session.state().setup().cloned() else { return Ok(false) };
        let is_required_form = self.answer_check.as_ref().is_some_and(|check| check.check(reply).is_ok());
        if is_required_form || setup.tool_mode == ToolMode::Constrained {
            return Ok(false);
        }
        let is_tool = |name: &str| self.tools.knows(name);
        let (is_weak, has_edited) = (self.settings.is_weak_model, !self.turn.edited_files.is_empty());
        // After an edit, a block may only recount what was done, so it is questioned once.
        let doubts_blocks = is_weak && (!has_edited || self.turn.calls_as_text == 0);
        if text_call::is_call(reply, &is_tool) || (doubts_blocks && text_call::has_fenced_call(reply, &setup.tools)) {
            self.correct_call_as_text()?;
            return Ok(true);
        }
        // A weak model often shows a fix, or fails to make one, and then reports it as made.
        let seems_to_have_acted = self.turn.has_failed_edit || text_call::has_code_block(reply);
        if is_weak && seems_to_have_acted && !has_edited && !self.turn.was_told_of_no_change {
            self.turn.was_told_of_no_change = true;
            self.events.emit(Event::Notice("The model answered, but has edited no file. Telling it so.".into()));
            let edits = |spec: &&ToolSpec| self.tools.kind_of(&spec.name) == Some(CallKind::Edit);
            let editors: Vec<_> = setup.tools.iter().filter(edits).map(|spec| spec.name.as_str()).collect();
            let call = if editors.is_empty() { "a tool".into() } else { editors.join(" or ") };
            let note = format!(
                "[No edit has been applied in this turn. Code in a reply is neither run nor saved. If the task needs \
                 no change, give your answer again. If it needs one, call {call} now, and write nothing else.]"
            );
            self.session.add_note(NoteKind::NothingChanged, note)?;
            return Ok(true);
        }
        Ok(false)
    }

    fn correct_call_as_text(&mut self) -> Step<()> {
        self.turn.calls_as_text += 1;
        if self.turn.calls_as_text > MAX_CALLS_AS_TEXT {
            let message = "the model keeps writing its tool calls as text, so none of them ran. Check that the server \
                           parses this model's calls, or set tool_mode = \"constrained\".";
            return Err(EarlyEnd(TurnEnd::Failed(message.into())));
        }
        self.events.emit(Event::Notice("The model wrote a tool call as text. Asking it to make the call.".into()));
        let note = "[Your reply holds a tool call written as text, which was not run. Make it as a real tool call. If \
                    you only meant to show it, put it in backticks within a sentence.]";
        Ok(self.session.add_note(NoteKind::CallAsText, note)?)
    }

    /// Returns true after sending back an answer that fails the check.
    pub(crate) fn send_back_invalid_answer(&mut self, answer: &str) -> Step<bool> {
        let Some(Err(problem)) = self.answer_check.as_ref().map(|check| check.check(answer)) else { return Ok(false) };
        if std::mem::replace(&mut self.turn.had_invalid_answer, true) {
            return Err(EarlyEnd(TurnEnd::NotAccepted(format!("the answer was sent back once, and still {problem}"))));
        }
        self.events.emit(Event::Notice(format!("Sending the answer back, because it {problem}")));
        let note = format!(
            "[Your answer {problem}\nGive the whole answer again, in the required form and with nothing around it.]"
        );
        self.session.add_note(NoteKind::InvalidAnswer, note)?;
        Ok(true)
    }
}
