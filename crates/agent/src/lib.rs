//! The agent loop: ask the model, run the calls it makes, and repeat until it answers.
//!
//! The conversation lives in the [`uncut_session::Session`] alone. A front end sends commands
//! through a [`Handle`] and receives [`uncut_protocol::Event`]s.
//!
//! To read the code, start at `Agent::work` in `turn.rs`. The state is in `agent.rs`, and each module between the two adds
//! the methods for one job.

mod agent;
mod announce;
mod answer;
mod approval;
mod argument_names;
mod arguments;
mod ask;
mod background;
mod budget;
mod call;
mod checkpoint;
mod compact;
mod control;
mod counters;
mod dispatch;
mod extensions;
mod goal;
mod input;
mod messages;
mod nested;
mod repeats;
mod script_channel;
mod send;
mod session_cell;
mod settings;
mod shared_spending;
mod silence;
mod step;
mod text_call;
mod toolbox;
mod tools;
mod turn;
mod unread;

pub use agent::{Agent, AnswerCheck, GoalRunner};
pub use control::Handle;
pub use settings::{CostLimit, OnUnread, Settings};
pub use shared_spending::SharedSpending;
pub use toolbox::{CallDescriber, Toolbox};
