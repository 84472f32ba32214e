//! Questions and progress, for whichever front end is running.

use async_trait::async_trait;

/// Whoever consents to downloads and watches them. Any text passed here can hold a server's own words.
#[async_trait]
pub trait Operator: Send + Sync {
    /// Asks whether to take an action, given as a verb phrase such as "download X (3.4 GB)".
    async fn consent(&self, action: &str) -> Consent;
    fn notice(&self, text: &str);
    /// Reports on a step, which lasts until a report with another name, a notice or a question.
    fn progress(&self, step: &str, bytes: Option<Bytes>);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    Refused,
    /// There is nobody to ask.
    Unattended,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bytes {
    pub done: u64,
    pub total: u64,
}

/// A size in the decimal units that model hubs show.
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        1_000_000_000.. => format!("{:.1} GB", bytes as f64 / 1e9),
        _ => format!("{} MB", bytes.div_ceil(1_000_000)),
    }
}
