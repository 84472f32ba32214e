//! Where the user writes.

mod buffer;
mod completion;
mod draft;
mod editor;
mod files;
mod history;
mod image;
mod input;
mod keys;
mod layout;
mod send;
mod slash;
mod state;
#[cfg(test)]
mod tests;
mod view;

pub use self::files::Wake;
pub use self::keys::KEYS;
pub use self::slash::{COMMANDS, Slash};
pub use self::state::{Action, Composer};
