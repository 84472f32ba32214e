//! The agent loop: ask the model, run the calls it makes, and repeat until it answers.
//!
//! The conversation lives in the [`uncut_session::Session`] alone. A front end sends commands
//! through a [`Handle`] and receives [`uncut_protocol::Event`]s.

mod approval;
mod arguments;
mod ask;
mod budget;
mod checkpoint;
mod compact;
mod control;
mod dispatch;
mod extensions;
mod nested;
mod repeats;
mod settings;
mod shared_spending;
mod toolbox;
mod turn;
mod unread;

pub use control::Handle;
pub use settings::{OnUnread, Settings};
pub use shared_spending::SharedSpending;
pub use toolbox::{CallDescriber, Toolbox};
pub use turn::Agent;
