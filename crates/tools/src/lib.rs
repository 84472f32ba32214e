//! The tools that a model calls. They write raw output, and never shorten it.

mod approval;
mod edit;
#[cfg(fuzzing)]
pub mod fuzzing;
mod hook_input;
mod read_file;
mod search;
mod seen;
mod shell;
mod support;
mod update_plan;
mod view_image;

pub use approval::{ApprovalPolicy, Approvals, Approved};
pub use edit::{ApplyPatch, EditFile, WriteFile};
pub use read_file::ReadFile;
pub use search::{ListFiles, Search};
pub use seen::note_delivered;
pub use shell::{Rule, Rules, Shell, ShellSettings, Verdict};
pub use update_plan::UpdatePlan;
pub use view_image::{ViewImage, load_image_with_note};
