//! Errors that only their words identify. They are looked for on every wire, since gateways pass them on.

use uncut_protocol::FaultKind::{self, Invalid, KeyRefused, Overflow, PolicyBlock, QuotaSpent, Rejected};
use uncut_protocol::Rejected::{Image, Sealed};

use super::ServerError;

/// What a server whose parallel requests share one window says to all of them when it is full.
pub(crate) const SHARED_WINDOW_FULL: &str = "context size has been exceeded";

pub(crate) struct KnownError {
    /// Part of the error's words, in lower case.
    pub phrase: &'static str,
    /// Set if the phrase counts only with this HTTP status.
    status: Option<u16>,
    pub kind: FaultKind,
    /// The next step for the user, in place of the usual one for `kind`.
    pub advice: Option<&'static str>,
}

const fn row(phrase: &'static str, kind: FaultKind) -> KnownError {
    KnownError { phrase, status: None, kind, advice: None }
}

impl KnownError {
    const fn with_status(mut self, status: u16) -> Self {
        self.status = Some(status);
        self
    }

    const fn with_advice(mut self, advice: &'static str) -> Self {
        self.advice = Some(advice);
        self
    }
}

/// The first row that fits counts. The tests hold an example of each, with the name of its server.
pub(crate) const KNOWN_ERRORS: &[KnownError] = &[
    row("credit balance is too low", QuotaSpent),
    row("reached your specified api usage limits", QuotaSpent),
    row("used all available credits", QuotaSpent),
    row("insufficient balance", QuotaSpent),
    row("usage limit reached", QuotaSpent),
    row("budget has been exceeded", QuotaSpent),
    // Gemini words a minute's limit and a day's alike. Only the quota's id differs.
    row("perday", QuotaSpent).with_status(429),
    row("maximum context length", Overflow),
    row("maximum prompt length is", Overflow),
    row("prompt is too long", Overflow),
    row("prompt too long", Overflow),
    row("prompt exceeds max length", Overflow),
    row("input is too long for requested model", Overflow),
    row("exceeds the available context size", Overflow),
    row("exceeds the context length", Overflow),
    row("exceeds the context window", Overflow),
    row("exceeds the maximum number of tokens allowed", Overflow),
    row("maximum allowed input length", Overflow),
    row("exceeded model token limit", Overflow),
    row("context window exceeds limit", Overflow),
    row("contextwindowexceedederror", Overflow),
    row("greater than the context length", Overflow),
    row("longer than the context length", Overflow),
    row("longer than the model's context length", Overflow),
    row("longer than the maximum model length", Overflow),
    row("reduce the length of the messages", Overflow),
    row("range of input length should be", Overflow),
    row(SHARED_WINDOW_FULL, Overflow),
    row("valid api key", KeyRefused).with_status(400),
    row("api key not valid", KeyRefused).with_status(400),
    row("thought signature", Rejected(Sealed)).with_status(400),
    row("bound to a different conversation", Rejected(Sealed)),
    row("invalid `signature`", Rejected(Sealed)),
    row("`redacted_thinking` block", Rejected(Sealed)),
    row("could not process image", Rejected(Image)),
    row("content filtering policy", PolicyBlock),
    row("does not support tools", Invalid)
        .with_advice("Run it with `-c tool_mode=constrained`, or choose another model."),
    row("requires more system memory", Invalid).with_advice("Lower `model_context_window`, or choose a smaller model."),
];

impl ServerError {
    pub fn known(&self) -> Option<&'static KnownError> {
        let words = self.words();
        let has_status = |known: &KnownError| known.status.is_none() || known.status == self.status;
        KNOWN_ERRORS.iter().find(|known| words.contains(known.phrase) && has_status(known))
    }
}
