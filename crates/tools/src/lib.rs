//! The tools that a model calls. They write raw output, and never shorten it.

mod approval;
mod edit;
mod file_source;
mod file_text;
#[cfg(fuzzing)]
pub mod fuzzing;
mod hook_input;
mod notebook;
mod read_file;
mod request_user_input;
mod search;
mod seen;
mod shell;
mod support;
mod update_plan;
mod view_image;

pub use approval::{ApprovalPolicy, Approvals, Approved};
pub use edit::{ApplyPatch, EditFile, EditNotebook, WriteFile, roll_back_killed_edits};
pub use file_source::FileTextSource;
pub use file_text::whole_read;
pub use read_file::ReadFile;
pub use request_user_input::RequestUserInput;
pub use search::{ListFiles, Search};
pub use seen::{has_seen, note_delivered};
pub use shell::{OpenOwnFiles, Placeholders, Rule, Rules, Shell, ShellSettings, Verdict, Widen, matches_glob};
pub use update_plan::UpdatePlan;
pub use view_image::{ViewImage, load_image_with_note};
