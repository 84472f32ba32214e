//! A role in a session: its text in the prompt, the files that it reads, and the tools that it has.

mod reads;
mod tools;

use uncut_config::{Config, Role, roles};
use uncut_protocol::BYTES_PER_TOKEN;
use uncut_sandbox::Files;
use uncut_session::{Section, Session};

pub use self::reads::ChangedReads;
pub use self::tools::{allows, choose_tools};

const LIMITED: &str = " limited=\"true\"";

/// The roles that the model may give to sub-agents. If they would take over a tenth of the window, only their names.
pub fn listing(config: &Config, window: u64) -> String {
    let roles = roles::descriptions(config);
    let line = |(name, description): &(String, String)| format!("- {name}: {}\n", description.replace('\n', " "));
    let mut lines: String = roles.iter().map(line).collect();
    if lines.len() as u64 / BYTES_PER_TOKEN > window / 10 {
        lines = roles.iter().map(|(name, _)| format!("- {name}\n")).collect();
    }
    if lines.is_empty() { lines } else { format!("<roles>\nFor agent_type in spawn_agent:\n{lines}</roles>") }
}

/// Gives a session that is new to this role its files, whole, and then its instructions.
pub fn begin(config: &Config, role: &Role, session: &mut Session, files: &Files) -> anyhow::Result<()> {
    let limits =
        config.role_limits.last().is_some_and(|it| it.writes.is_some() || it.tools.is_some() || it.is_read_only);
    let mark = if limits || role.max_cost.is_some() { LIMITED } else { "" };
    let text = format!("<role name=\"{}\"{mark}>\n{}\n</role>", role.name, role.instructions);
    if session.state().context(Section::Role) == text {
        return Ok(());
    }
    reads::deliver_all(role, session, files, config.base_files.as_deref())?;
    Ok(session.set_context(Section::Role, text)?)
}

/// Whether the role that a session last had took any right away.
pub fn was_limited(session: &Session) -> bool {
    session.state().context(Section::Role).lines().next().is_some_and(|tag| tag.contains(LIMITED))
}
