//! Reads shell commands, and tells what they print and change without running them. Nothing here performs I/O.
//!
//! [`syntax::parse`] is the only shell parser in uncut. The gate, the approval rules and the audit all work from its tree.

mod cutting;
mod deleted;
mod inline_script;
mod options;
mod part;
mod paths;
mod printed;
pub mod programs;
mod read_only;
mod replaced;
mod search;
pub mod syntax;
mod window;

pub use cutting::{CuttingPipeline, PipedStage, cutting_pipelines};
pub use deleted::{Deletion, deletions};
pub use part::{Part, Source, TextId};
pub use paths::resolve;
pub use printed::printed;
pub use read_only::is_read_only;
pub use replaced::{redirect_targets, replaced_files};
pub use search::is_search;
pub use window::Window;
