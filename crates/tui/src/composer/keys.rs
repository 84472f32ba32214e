//! What each key means.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::buffer::Motion;

/// The composer's keys and what they do, for `/help`.
pub const KEYS: &[(&str, &str)] = &[
    ("Enter", "Send"),
    ("Ctrl-J, Alt-Enter", "New line"),
    ("@", "Name a file, or attach an image"),
    ("Ctrl-V", "Attach the clipboard's image"),
    ("$", "Name a skill"),
    ("!", "Run a shell command"),
    ("Tab", "Complete"),
    ("Up, Down", "Earlier messages"),
    ("Ctrl-R", "Search earlier messages"),
    ("Ctrl-G", "Edit in $EDITOR"),
    ("Ctrl-A, Ctrl-E", "Start or end of the line"),
    ("Alt-B, Alt-F", "Move by a word"),
    ("Ctrl-W, U, K", "Cut a word, to the start, to the end"),
    ("Ctrl-Y", "Put back what was cut"),
    ("Ctrl-_, Alt-_", "Undo or redo an edit"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Key {
    Type(char),
    Go(Motion),
    Delete(Motion),
    Kill(Motion),
    Yank,
    Transpose,
    Undo,
    Redo,
    Up,
    Down,
    Enter,
    Tab,
    Escape,
    Clear,
    Search,
    Editor,
    PasteImage,
}

pub fn meaning(key: KeyEvent) -> Option<Key> {
    use KeyCode::{Backspace, Char, Delete, Down, End, Enter, Esc, Home, Left, Right, Tab, Up};
    const PLAIN: KeyModifiers = KeyModifiers::NONE;
    const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
    const ALT: KeyModifiers = KeyModifiers::ALT;

    Some(match (key.modifiers - KeyModifiers::SHIFT, key.code) {
        (_, Enter) if key.modifiers.is_empty() => Key::Enter,
        (_, Enter) | (CONTROL, Char('j')) => Key::Type('\n'),
        (PLAIN, Char(character)) => Key::Type(character),
        (PLAIN, Left) | (CONTROL, Char('b')) => Key::Go(Motion::Left),
        (PLAIN, Right) | (CONTROL, Char('f')) => Key::Go(Motion::Right),
        (CONTROL | ALT, Left) | (ALT, Char('b')) => Key::Go(Motion::WordLeft),
        (CONTROL | ALT, Right) | (ALT, Char('f')) => Key::Go(Motion::WordRight),
        (_, Home) | (CONTROL, Char('a')) => Key::Go(Motion::LineStart),
        (_, End) | (CONTROL, Char('e')) => Key::Go(Motion::LineEnd),
        (PLAIN, Backspace) | (CONTROL, Char('h')) => Key::Delete(Motion::Left),
        (PLAIN, Delete) | (CONTROL, Char('d')) => Key::Delete(Motion::Right),
        (CONTROL | ALT, Backspace) => Key::Kill(Motion::WordLeft),
        (CONTROL | ALT, Delete) | (ALT, Char('d')) => Key::Kill(Motion::WordRight),
        (CONTROL, Char('w')) => Key::Kill(Motion::FieldLeft),
        (CONTROL, Char('u')) => Key::Kill(Motion::LineStart),
        (CONTROL, Char('k')) => Key::Kill(Motion::LineEnd),
        (CONTROL, Char('y')) => Key::Yank,
        (CONTROL, Char('t')) => Key::Transpose,
        // Most terminals send one byte for all of these, which is read as Ctrl-7.
        (CONTROL, Char('_' | '-' | '/' | '7')) => Key::Undo,
        (ALT, Char('_' | '-')) => Key::Redo,
        (PLAIN, Up) | (CONTROL, Char('p')) => Key::Up,
        (PLAIN, Down) | (CONTROL, Char('n')) => Key::Down,
        (PLAIN, Tab) => Key::Tab,
        (_, Esc) => Key::Escape,
        (CONTROL, Char('c')) => Key::Clear,
        (CONTROL, Char('r')) => Key::Search,
        (CONTROL, Char('g')) => Key::Editor,
        (CONTROL | ALT, Char('v')) => Key::PasteImage,
        _ => return None,
    })
}
