//! The tools that change files. Each stages its work in a `Transaction`, which the `Editor` commits.

mod anchors;
mod apply_patch;
mod commit;
mod diff;
mod edit_file;
mod edit_notebook;
mod editor;
pub(crate) mod encoding;
mod excerpt;
mod hard_links;
pub(crate) mod hunks;
mod indent;
mod journal;
mod line_numbers;
mod lines;
mod nearest;
mod overlay;
pub(crate) mod patch;
pub(crate) mod replace;
mod texts;
mod transaction;
mod write_file;

pub use apply_patch::ApplyPatch;
pub use edit_file::EditFile;
pub use edit_notebook::EditNotebook;
pub use journal::roll_back_killed_edits;
pub use write_file::WriteFile;
