//! Git's folders. They are recorded as files, but git moves the same facts between files as it pleases, so they are
//! compared and restored by what they mean.

pub(crate) mod checkouts;
pub(crate) mod index;
pub(crate) mod layout;
pub(crate) mod reflog;
pub(crate) mod refs;
