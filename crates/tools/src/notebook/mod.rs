//! Jupyter notebooks, which are read and changed by cell.

mod change;
mod view;

pub(crate) use change::{Action, CellType, Change};
pub(crate) use view::{EDIT_TOOL, read};
