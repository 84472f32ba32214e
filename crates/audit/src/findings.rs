//! All that is looked for in the tool outputs of a session.

use crate::Session;
use crate::hidden_failures::HiddenFailures;
use crate::label::shorten;
use crate::partial_reads::PartialReads;
use crate::rereads::Rereads;
use crate::tool_output::ToolOutput;

#[derive(Default)]
pub struct Findings {
    rereads: Rereads,
    pub reads: PartialReads,
    failures: HiddenFailures,
    /// The start of each turn's last message, by the turn's number.
    answers: Vec<Option<String>>,
}

impl Findings {
    pub fn add_output(&mut self, session: &mut Session, output: &ToolOutput) {
        session.note_result(output.text.len() as u64, output.is_wait);
        self.reads.add(output, session.counts.turns);
        self.failures.add(output, session.counts.turns);
        self.rereads.add(session, output);
        self.set_answer(session, None);
    }

    /// `None` once the model has gone on to a call.
    pub fn set_answer(&mut self, session: &Session, text: Option<&str>) {
        let turn = session.counts.turns as usize;
        self.answers.resize(turn + 1, None);
        self.answers[turn] = text.map(shorten);
    }

    pub fn finish(self, session: &mut Session) {
        let answer = |turn: u64| self.answers.get(turn as usize).cloned().flatten();
        // A sub-agent's prompts are its parent's, and not the user's.
        let prompts = if session.parent.is_none() { &session.prompts[..] } else { &[] };
        session.partial_reads = self.reads.finish(&mut session.counts, prompts, &answer);
        session.hidden_failures = self.failures.finish(&mut session.counts, &answer);
    }
}
