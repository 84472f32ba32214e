//! Reads the terminal on a thread of its own, a burst at a time.

use std::io;
use std::sync::mpsc::Sender;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// No hand types two keys this close together.
const BURST_GAP: Duration = Duration::from_millis(1);
/// A long paste arrives in pieces.
const PASTE_GAP: Duration = Duration::from_millis(25);

/// How long after a key that stops a turn its effects are still being drawn.
const STOPPING: Duration = Duration::from_millis(500);

static LAST_STOP_KEY: Mutex<Option<Instant>> = Mutex::new(None);

/// Nothing more is read until it is dropped, so a key can hand the terminal to an editor.
pub struct Burst {
    pub events: Vec<Event>,
    _handled: Sender<()>,
}

pub fn listen() -> UnboundedReceiver<io::Result<Burst>> {
    let (bursts, receiver) = unbounded_channel();
    std::thread::spawn(move || {
        while !bursts.is_closed() {
            let (_handled, handled) = std::sync::mpsc::channel();
            let _ = bursts.send(read_burst().map(|events| Burst { events, _handled }));
            let _ = handled.recv();
        }
    });
    receiver
}

/// Whether Esc or Ctrl-C has just been pressed. Slow drawing asks, since it keeps the key from being handled.
pub fn is_stopping() -> bool {
    LAST_STOP_KEY.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|at| at.elapsed() < STOPPING)
}

fn read_burst() -> io::Result<Vec<Event>> {
    let mut events = vec![event::read()?];
    while event::poll(if events.len() > 8 { PASTE_GAP } else { BURST_GAP })? {
        events.push(event::read()?);
    }
    let stop_keys = [KeyCode::Esc.into(), KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL)].map(Event::Key);
    if events.iter().any(|event| stop_keys.contains(event)) {
        *LAST_STOP_KEY.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }
    Ok(join_pasted(events))
}

/// Text with a line break inside it, all at once, was pasted in a terminal that does not bracket pastes.
/// A single line and its Enter stay keys, since that is how a script or a slow link types.
fn join_pasted(events: Vec<Event>) -> Vec<Event> {
    let Some(text) = events.iter().map(character).collect::<Option<String>>() else { return events };
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.trim().contains('\n') { vec![Event::Paste(text)] } else { events }
}

fn character(event: &Event) -> Option<char> {
    let Event::Key(KeyEvent { code, modifiers, .. }) = event else { return None };
    match (*code, modifiers.difference(KeyModifiers::SHIFT)) {
        (KeyCode::Char(character), KeyModifiers::NONE) => Some(character),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Enter, _) if modifiers.is_empty() => Some('\r'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => None,
    }
}
