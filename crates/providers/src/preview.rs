//! Streaming a reply to the user once, though its request may take several attempts.

use std::sync::atomic::{AtomicBool, Ordering};

use uncut_protocol::Delta;

pub(crate) struct Preview<'a> {
    on_delta: &'a (dyn Fn(Delta) + Sync),
    begun: AtomicBool,
}

impl<'a> Preview<'a> {
    pub fn new(on_delta: &'a (dyn Fn(Delta) + Sync)) -> Self {
        Self { on_delta, begun: false.into() }
    }

    /// Silent if an earlier attempt has streamed, or the user would see the reply start twice.
    pub fn attempt(&self) -> impl Fn(Delta) + Sync {
        let is_first = !self.begun.load(Ordering::Relaxed);
        move |delta| {
            if is_first {
                self.begun.store(true, Ordering::Relaxed);
                (self.on_delta)(delta);
            }
        }
    }
}
