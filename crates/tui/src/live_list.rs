//! A list on its own, whose choices change while it is open.

use std::io;

use crossterm::event::{Event, KeyEventKind};
use tokio::sync::mpsc::Receiver;
use uncut_protocol::front_end::Choice;

use crate::keyboard;
use crate::picker::{Action, Picker};
use crate::screen::{Frame, Screen, Size};
use crate::text::View;

/// Holds the terminal until the user chooses or leaves, or `lists` closes.
pub async fn choose(title: &str, mut lists: Receiver<Vec<Choice>>) -> io::Result<Option<Choice>> {
    let mut picker = Picker::new(title, lists.recv().await.unwrap_or_default());
    let (mut screen, mut bursts) = (Screen::open()?, keyboard::listen());
    loop {
        let size = Size::of_terminal();
        let live = View { cursor: None, ..picker.view(size.width, size.height) };
        screen.draw(Frame { live, ..Frame::default() }, size);
        screen.flush().await?;
        tokio::select! {
        choices = lists.recv() => match choices {
        Some(choices) => picker.replace(choices),
        None => return Ok(None),
        },
        Some(burst) = bursts.recv() => {
        let burst = burst?;
        let keys = burst.events.iter().filter_map(Event::as_key_event).filter(|key| key.kind != KeyEventKind::Release);
        for key in keys {
        let chosen = match picker.key(key) {
        Action::Handled => continue,
        Action::Chosen(choice) => Some(choice),
        Action::Cancelled => None,
        };
        // Before the burst is dropped, so that no further key is read.
        bursts.close();
        return Ok(chosen);
        }
        }
        }
    }
}
