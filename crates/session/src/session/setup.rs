//! Changing the setup: in place, as an appended item, or as a break of the cache.

use std::sync::Arc;

use uncut_protocol::{CALL_TOOL, Refusals, Setup, Update};

use super::Session;
use crate::{BreakCause, Entry, Error};

impl Session {
    /// Sets what comes ahead of the conversation, and says why if that breaks the cached prefix. Call it between turns.
    ///
    /// A change that the model can take as an item is appended, and the logged setup keeps the first request's value.
    pub fn set_setup(&mut self, mut setup: Setup) -> Result<Option<BreakCause>, Error> {
        let (Some(head), Some(in_force)) = (self.state.setup().cloned(), self.state.setup_in_force()) else {
            return self.append(Entry::Setup(Arc::new(setup))).map(|()| None);
        };
        keep_logged_form(&mut setup, &head);
        // With no conversation yet, there is nothing to append to.
        let update =
            if self.state.history.live.is_empty() { Update::default() } else { Update::between(&in_force, &setup) };
        if !setup.has_prefix_of(&update.applied_to(&in_force)) {
            let cause = if setup.origin == head.origin { BreakCause::SettingChanged } else { BreakCause::ModelChanged };
            return self.break_cache(cause, setup).map(|()| Some(cause));
        }
        (setup.reasoning_effort, setup.output_schema) = (head.reasoning_effort.clone(), head.output_schema.clone());
        if setup != *head {
            self.append(Entry::Setup(Arc::new(setup)))?;
        }
        if update != Update::default() {
            self.append(Entry::Update(update))?;
        }
        Ok(None)
    }

    /// Leaves what the server has turned down out of every later request to this model. Returns the change in words.
    pub fn leave_out(&mut self, refusals: &Refusals) -> Result<String, Error> {
        let mut setup = self.state.setup_in_force().ok_or(Error::NoSetup)?;
        let change = setup.adapt_to(refusals);
        self.break_cache(BreakCause::SettingChanged, setup)?;
        Ok(change)
    }

    pub(super) fn break_cache(&mut self, cause: BreakCause, setup: Setup) -> Result<(), Error> {
        if cause == BreakCause::ModelChanged {
            self.proven_window = u64::MAX;
        }
        self.append(Entry::CacheBreak(cause))?;
        self.append(Entry::Setup(Arc::new(setup)))
    }
}

/// With the same model, a session takes on no new tools, prompt or kinds of item, so that an upgrade changes no request.
fn keep_logged_form(setup: &mut Setup, logged: &Setup) {
    setup.cache_key.clone_from(&logged.cache_key);
    if setup.origin == logged.origin {
        setup.leave_out(&logged.refused);
    }
    if (&setup.origin, setup.tool_mode) == (&logged.origin, logged.tool_mode) {
        setup.base_prompt.clone_from(&logged.base_prompt);
        // The logged tools cannot reach a session's first MCP server.
        if logged.offers(CALL_TOOL) || !setup.offers(CALL_TOOL) {
            setup.tools.clone_from(&logged.tools);
        }
        setup.capabilities.cache_breakpoints &= logged.capabilities.cache_breakpoints;
        setup.capabilities.configuration_updates &= logged.capabilities.configuration_updates;
        setup.capabilities.system_messages &= logged.capabilities.system_messages;
        setup.capabilities.effort_messages &= logged.capabilities.effort_messages;
        setup.capabilities.marks_last_message &= logged.capabilities.marks_last_message;
    }
}
