//! The one way out of the sandbox.
//!
//! A session's [`Gateway`] decides which hosts may be reached, by its [`Rules`] or by asking the user. A [`Bridge`] joins one
//! sandbox's private network to it: a proxy for other hosts, and forwarded ports for this machine. Nothing is decrypted.

mod bridge;
mod gateway;
mod host_pattern;
mod ports;
mod proxy;
mod question;
mod route;
mod rules;
mod surroundings;
mod target;

pub use bridge::Bridge;
pub use gateway::{Gateway, Refusal};
pub use host_pattern::HostPattern;
pub use proxy::proxy_variables;
pub use question::{Lease, Question};
pub use route::Route;
pub use rules::Rules;
pub use surroundings::Surroundings;
pub use target::Target;
