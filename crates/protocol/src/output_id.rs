//! The name of a stored output.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The tool that the gate's notices name, with which a model reads the rest of an output.
pub const READ_OUTPUT: &str = "read_output";

/// Names a stored output within its session. Written as `o7`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OutputId(pub u64);

impl fmt::Display for OutputId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "o{}", self.0)
    }
}

impl FromStr for OutputId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.strip_prefix('o').unwrap_or(text).parse().map(Self)
    }
}
