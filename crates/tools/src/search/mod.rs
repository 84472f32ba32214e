//! The tools that find text and files without a shell, built on ripgrep's crates.

mod list_files;
mod matches;
mod results;
mod search_tool;
mod walk;

pub use list_files::ListFiles;
pub use search_tool::Search;
