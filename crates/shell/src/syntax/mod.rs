//! A shell command as a small tree, for judging what it will do without running it.
//!
//! The tree keeps which commands may run, in what order and joined by which pipes. It does not keep
//! the conditions between them: `a && b`, `a || b`, `a & b` and `a; b` all read alike.

mod nodes;
mod reader;
mod spacing;
#[cfg(test)]
mod tests;
mod tree;
mod wrapped;

pub use reader::parse;
pub use tree::{Body, Command, Form, Pipeline, Redirect, RedirectKind, Script, Stage, Word};
pub use wrapped::{is_shell, wrapped_script};
