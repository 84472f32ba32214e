//! Paths on the command line.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};

/// Expands `~`, which a shell leaves alone after `=`, after a comma and in quotes.
pub fn parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| uncut_sandbox::join(Path::new(""), &path))
}
