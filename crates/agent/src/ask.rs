//! Getting one usable reply from the model, through whatever faults come first.

use std::time::Duration;

use uncut_protocol::{
    Content, Event, Fault, FaultKind, Item, Message, Refusals, Rejected, Request, Response, Stop, ToolResult, TurnEnd,
};
use uncut_session::{NoteKind, SetAside};

use crate::agent::Agent;
use crate::step::{EarlyEnd, Step};

const MAX_EMPTY_REPLIES: u32 = 3;
const MAX_SET_ASIDE: u32 = 8;

impl Agent {
    pub(crate) async fn ask(&mut self) -> Step<Response> {
        let (mut overflows, mut rejections, mut empty_replies) = (0, 0, 0);
        loop {
            let request = self.session.request()?;
            let fault = match self.send(&request, true).await? {
                Ok(response) if is_usable(&response) => return Ok(response),
                Ok(response) => {
                    empty_replies += 1;
                    match self.discard(&response, empty_replies)? {
                        Some(fault) => fault,
                        None => continue,
                    }
                }
                Err(fault) => fault,
            };
            match fault.kind {
                FaultKind::TooLarge if let Some(index) = heaviest_images(&request) => {
                    self.set_aside(Rejected::Item(index), fault)?;
                }
                FaultKind::Overflow | FaultKind::TooLarge => {
                    overflows += 1;
                    self.compact_after_overflow(fault, overflows).await?;
                }
                FaultKind::Rejected(rejected) if rejections < MAX_SET_ASIDE => {
                    rejections += 1;
                    self.set_aside(rejected, fault)?;
                }
                FaultKind::Unsupported(refusals) => self.leave_out(&refusals, &fault.message)?,
                _ => return Err(fault.into()),
            }
        }
    }

    /// Deals with the `count`th reply that has neither words nor calls. Returns the fault that it stands for, if any.
    fn discard(&mut self, response: &Response, count: u32) -> Step<Option<Fault>> {
        self.session.add_aside(None, response)?;
        // Some local servers answer an overflow with an empty stream.
        if self.session.state().context_tokens() > self.session.window() / 4 * 3 && count == 2 {
            return Ok(Some(Fault::new(
                FaultKind::Overflow,
                "the model's replies are empty, with its window nearly full",
            )));
        }
        if count > MAX_EMPTY_REPLIES {
            let message = format!("the model sent {count} empty replies in a row. Try again, or use another model.");
            return Err(EarlyEnd(TurnEnd::Failed(message)));
        }
        // The same request would most likely get the same nothing.
        if response.stop == Stop::CutShort {
            self.note_cut_short()?;
        } else if count == 2 {
            self.session
                .add_note(NoteKind::EmptyReply, "[Your reply was empty. Make the next call, or give your answer.]")?;
        }
        let cause = "The model's reply held no words and no whole call.".into();
        self.events.emit(Event::Retrying { attempt: count, of: MAX_EMPTY_REPLIES, wait: Duration::ZERO, cause });
        Ok(None)
    }

    pub(crate) fn note_cut_short(&mut self) -> Step<()> {
        let text = "[The provider cut your reply off, and any unfinished call in it was not run. Send less at a time: \
                    split a large edit into several calls, or give your whole answer again more briefly.]";
        Ok(self.session.add_note(NoteKind::CutShort, text)?)
    }

    /// A wire names only what the request had, so each refusal leaves less to refuse.
    pub(crate) fn leave_out(&mut self, refusals: &Refusals, cause: &str) -> Step<()> {
        let change = self.session.leave_out(refusals)?;
        self.events.emit(Event::Warning(format!("{cause} {change}")));
        Ok(())
    }

    fn set_aside(&mut self, rejected: Rejected, mut fault: Fault) -> Step<()> {
        match self.session.set_aside(rejected)? {
            SetAside::Nothing => {}
            SetAside::TheRequest => {
                fault.message += " Your message is set aside, so the session can go on with another."
            }
            SetAside::Something => {
                self.events
                    .emit(Event::Warning(format!("{} That item is set aside, and the turn goes on.", fault.message)));
                return Ok(());
            }
        }
        Err(fault.into())
    }
}

fn is_usable(response: &Response) -> bool {
    response.parts.iter().any(|part| match &part.content {
        Content::Text(text) => !text.trim().is_empty(),
        content => matches!(content, Content::Call(_)) || response.stop == Stop::Paused,
    })
}

/// The item with the most bytes of images, if images are a large part of the request.
fn heaviest_images(request: &Request) -> Option<usize> {
    let sizes = |item: &Item| match item {
        Item::Message(Message { text, images, .. }) | Item::Result(ToolResult { text, images, .. }) => {
            (text.len(), images.iter().map(|image| image.base64.len()).sum())
        }
        _ => (0, 0),
    };
    let (texts, images): (Vec<usize>, Vec<usize>) = request.items.iter().map(|item| sizes(item)).unzip();
    let heaviest = (0..images.len()).max_by_key(|&index| images[index])?;
    (images.iter().sum::<usize>() * 3 > texts.iter().sum()).then_some(heaviest)
}
