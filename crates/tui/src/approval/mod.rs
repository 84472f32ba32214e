//! A question for the user: an approval, one of the model's, or what to do with a plan. What it is about is printed above it, in the transcript.
//!
//! The user may be writing a message when it appears, so a key answers only if it cannot be part of one.

mod question;
mod view;

pub use question::{Answer, Question, Subject, Writing};
