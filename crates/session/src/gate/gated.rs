use crate::{Ranges, Showing};

/// The gate's work: text for the model, and the facts about it for the log.
pub(crate) struct Gated {
    pub text: String,
    pub showing: Showing,
}

/// Text for the model, and the stored bytes that it stands for.
#[derive(Default)]
pub(super) struct View {
    pub text: String,
    pub shown: Ranges,
    /// The blobs that it only describes.
    pub described: Ranges,
}
