//! What Enter, Tab and a paste do to the draft.

use std::ops::Range;
use std::path::Path;

use super::completion::Kind;
use super::draft::{Draft, MARK};
use super::image;
use super::slash::{self, Reading};
use super::state::{Action, Composer};
use crate::clipboard;

impl Composer {
    /// Inserts at the cursor. The caller also sends here a burst of keys with an Enter inside it, which is a paste
    /// from a terminal that does not bracket them.
    pub fn paste(&mut self, text: &str) -> Action {
        if let Some(search) = &mut self.search {
            search.paste(text);
            return Action::Handled;
        }
        (self.completion, self.warned, self.column, self.restored_end) = (None, false, None, 0);
        // Terminals turn line breaks into carriage returns. Where one has not, a return is part of the text.
        let text = if text.contains('\n') { text.to_owned() } else { text.replace('\r', "\n") };
        let images = image::dropped(&self.sources.cwd, &text).filter(|_| !self.is_shell());
        let Some(images) = images else {
            self.buffer.insert(Draft::pasted(&text));
            return Action::Handled;
        };
        let mut notes = Vec::new();
        for (index, path) in images.iter().enumerate() {
            let at = self.buffer.cursor();
            notes.extend(self.attach(at..at, path, if index == 0 { &text } else { "" }));
        }
        if notes.is_empty() { Action::Handled } else { Action::Problem(notes.join(" ")) }
    }

    pub(super) fn paste_image(&mut self) -> Action {
        // A completion would replace the image along with its word.
        self.completion = None;
        let Some(bytes) = clipboard::image(self.editor_environment.clone()) else {
            return Action::Problem("No image could be read from the clipboard. Linux needs wl-paste or xclip; over SSH, name a file with @.".into());
        };
        match image::chip("clipboard", &bytes, "", self.load_image) {
            Ok((draft, note)) => {
                self.buffer.insert(draft);
                note.map_or(Action::Handled, Action::Problem)
            }
            Err(cause) => Action::Problem(cause),
        }
    }

    /// Puts the selected completion in place of the word. With `into_folder`, a folder stays open.
    pub(super) fn accept(&mut self, into_folder: bool) -> Action {
        let Some(completion) = &self.completion else { return Action::Handled };
        let Some(name) = completion.selected().map(str::to_owned) else { return Action::Handled };
        let (kind, range) = (completion.word.kind, completion.word.start..self.buffer.cursor());
        let path = image::resolve(&self.sources.cwd, &name);
        let quoted = shlex::try_quote(&name).ok().filter(|_| self.is_shell() || name.contains(char::is_whitespace));
        let text = match kind {
            Kind::Command => format!("/{name}"),
            Kind::Skill => format!("${name}"),
            Kind::File if into_folder && name.ends_with('/') && !name.contains(char::is_whitespace) => {
                let mark = if self.buffer.text()[range.clone()].starts_with('@') { "@" } else { "" };
                self.buffer.replace(range, Draft::plain(&format!("{mark}{name}")));
                self.completion = self.completion.take().filter(|_| !mark.is_empty());
                self.complete();
                return Action::Handled;
            }
            Kind::File => quoted.map_or_else(|| name.clone(), Into::into),
        };
        self.completion = None;
        let mut note = None;
        if kind == Kind::File && !self.is_shell() && image::is_image(&path) {
            note = self.attach(range, &path, &text);
        } else {
            self.buffer.replace(range, Draft::plain(&text));
        }
        self.buffer.insert(Draft::plain(" "));
        note.map_or(Action::Handled, Action::Problem)
    }

    /// With `warned`, the user has seen a warning about this draft and has pressed Enter again.
    pub(super) fn enter(&mut self, warned: bool) -> Action {
        let listed = self.completion.as_ref().filter(|completion| completion.wants_enter(&self.sources.cwd));
        match listed.map(|completion| completion.word.kind) {
            Some(Kind::Command) => {
                self.accept(false);
            }
            Some(_) => return self.accept(false),
            None => self.completion = None,
        }
        let reading = slash::read(self.buffer.text(), &self.sources.commands);
        let doubt = match &reading {
            _ if warned || self.is_shell() => None,
            Reading::Doubt(doubt) => Some(doubt.clone()),
            Reading::Message => self.attach_mentions(),
            Reading::Command(..) => None,
        };
        if let Some(doubt) = doubt {
            self.warned = true;
            return Action::Problem(format!("{doubt} Press Enter again to send the message as it is."));
        }
        let input = self.buffer.draft().to_input();
        let action = match reading {
            Reading::Command(..) if !input.images.is_empty() => {
                return Action::Problem("A command takes no image. Send the image in a message.".into());
            }
            Reading::Command(command, length) => Action::Slash(command, input.text[length..].trim().to_owned()),
            _ if self.is_shell() && input.text[1..].trim().is_empty() => return Action::Handled,
            _ if self.is_shell() => Action::Shell(input.text[1..].to_owned()),
            _ if input.text.trim().is_empty() && input.images.is_empty() => return Action::Handled,
            _ => Action::Submit(input),
        };
        self.history.add(self.buffer.take());
        action
    }

    /// Attaches each image that was named in full after an `@`.
    fn attach_mentions(&mut self) -> Option<String> {
        let text = self.buffer.text().to_owned();
        let (mut notes, mut end) = (Vec::new(), text.len());
        for (at, _) in text.rmatch_indices('@') {
            let word = text[at..end].split(|c: char| c.is_whitespace() || c == MARK).next().unwrap_or_default();
            let word = word.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '@');
            let path = image::resolve(&self.sources.cwd, &word[1..]);
            match image::is_image(&path).then(|| image::attach(&path, word, self.load_image)) {
                // Input that was handed back has its images already.
                Some(Ok((draft, note))) if !self.buffer.draft().has_images_of(&draft) => {
                    self.buffer.replace(at..at + word.len(), draft);
                    self.buffer.move_to(self.buffer.text().len());
                    notes.extend(note);
                }
                Some(Err(cause)) => notes.push(cause),
                _ => {}
            }
            end = at;
        }
        (!notes.is_empty()).then(|| notes.join(" "))
    }

    /// `text` goes in the range, with the image if it can be read. Returns what the user should know.
    fn attach(&mut self, range: Range<usize>, path: &Path, text: &str) -> Option<String> {
        let (draft, note) =
            image::attach(path, text, self.load_image).unwrap_or_else(|cause| (Draft::plain(text), Some(cause)));
        self.buffer.replace(range, draft);
        note
    }
}
