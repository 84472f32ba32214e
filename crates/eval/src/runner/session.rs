//! What a run's session used.

use std::path::Path;

use anyhow::ensure;
use uncut_audit::{Agent, Session};
use uncut_protocol::Billing;
use uncut_runtime::sessions;

use super::context::Runner;

/// The audit of one of uncut's sessions, with its sub-agents.
pub fn audit(runner: &Runner, folder: &Path) -> anyhow::Result<Session> {
    with_sub_agents(runner, audit_alone(runner, folder)?)
}

/// Adds what the agents below one of uncut's sessions did. Their folders lie beside its own.
pub fn with_sub_agents(runner: &Runner, mut session: Session) -> anyhow::Result<Session> {
    let folder = session.path.canonicalize().unwrap_or_default();
    for listing in folder.parent().map(uncut_session::list).and_then(Result::ok).unwrap_or_default() {
        if sessions::lineage(&listing.id).skip(1).any(|id| id == session.id) {
            let child = audit_alone(runner, &listing.folder)?;
            session.counts += child.counts;
            session.cost += child.cost;
            session.cuts.extend(child.cuts);
        }
    }
    Ok(session)
}

fn audit_alone(runner: &Runner, folder: &Path) -> anyhow::Result<Session> {
    // uncut's logs hold their own prices.
    let session = uncut_audit::read(folder, &|_, _| Billing::default());
    ensure!(session.agent == Agent::Uncut, "cannot read {}: {}", folder.display(), session.problems.join("; "));
    for problem in &session.problems {
        runner.warn(format!("{}: {problem}", folder.display()));
    }
    Ok(session)
}
