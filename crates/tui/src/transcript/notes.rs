//! Cells that keep the promises in sight: the plan, what was not read, and how a turn ended.

use uncut_protocol::{BYTES_PER_TOKEN, OutputId, PlanStep, StepStatus, TurnEnd, Unread};
use uncut_text::count;

use super::cell::{self, inside};
use super::state::{Spacing, Transcript};
use crate::status::percent;
use crate::text::paragraph;
use crate::theme::{self, DIM, PLAIN};

impl Transcript {
    pub(super) fn plan(&mut self, steps: &[PlanStep]) {
        let row = |step: &PlanStep| {
            let (mark, style) = match step.status {
                StepStatus::Completed => ("✓", DIM),
                StepStatus::InProgress => ("▸", theme::SELECTED),
                StepStatus::Pending => ("○", PLAIN),
            };
            cell::marked(mark, style, paragraph(&step.step, style, inside(inside(self.width))))
        };
        self.titled("Plan", steps.iter().flat_map(row).collect());
        self.step = steps.iter().find(|step| step.status == StepStatus::InProgress).map(|step| step.step.clone());
    }

    pub(super) fn withheld(&mut self, output: OutputId, name: Option<String>, shown: u64, total: u64) {
        match name {
            _ if self.documents.contains_key(&output) => {}
            Some(name) => {
                self.documents.insert(output, (name, total));
                self.report_reading(output);
            }
            None => {
                let text = match shown {
                    0 => format!("The model got none of {output}. It is stored, and the model knows how to read it."),
                    _ => format!("The model got a digest of {output}: {}.", tokens(shown, total)),
                };
                self.print_spaced(cell::indented(paragraph(&text, DIM, inside(self.width))), Spacing::Attached);
            }
        }
    }

    pub(super) fn report_reading(&mut self, output: OutputId) {
        let Some((name, total)) = self.documents.get(&output) else { return };
        let (text, style) = match self.outputs.seen(output, 0..*total) {
            seen if seen == *total => (format!("The model has read all of {name}."), theme::GOOD),
            seen => {
                let (share, tokens) = (percent(seen, *total), tokens(seen, *total));
                (format!("The model has read {share}% of {name}: {tokens}."), theme::WARNING)
            }
        };
        self.print_spaced(cell::indented(paragraph(&text, style, inside(self.width))), Spacing::Attached);
    }

    pub(super) fn turn_ended(&mut self, end: TurnEnd, unread: Vec<Unread>) {
        self.work_ended();
        match end {
            TurnEnd::Answered(_) | TurnEnd::LeftUnread(_) => {}
            TurnEnd::Interrupted => {
                self.print(cell::note("■", "Interrupted. The work so far is kept.", theme::WARNING, self.width));
            }
            TurnEnd::NotAccepted(reason) => self.warn(&format!("The answer was not accepted: {reason}")),
            TurnEnd::OverBudget(message) | TurnEnd::Fault { message, .. } | TurnEnd::Failed(message) => {
                self.fail(&message);
            }
        }
        let told = std::mem::replace(&mut self.unread, unread.clone());
        for Unread { name, unread_bytes, total_bytes, .. } in unread.iter().filter(|unread| !told.contains(unread)) {
            self.warn(&format!("Unread: {name}, {}.", tokens(*unread_bytes, *total_bytes)));
        }
    }
}

fn tokens(part_bytes: u64, total_bytes: u64) -> String {
    let [part, total] = [part_bytes, total_bytes].map(|bytes| count(bytes.div_ceil(BYTES_PER_TOKEN)));
    format!("{part} of {total} tokens")
}
