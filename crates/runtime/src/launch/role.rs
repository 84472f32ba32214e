//! Roles in the prompt: the list of them, and the one that a session has.

use std::io::{self, Read};
use std::path::PathBuf;

use uncut_config::instructions::MAX_INSTRUCTION_BYTES;
use uncut_config::{Config, Role, roles, usage};
use uncut_protocol::{Addition, BYTES_PER_TOKEN, Document, OutputKind};
use uncut_sandbox::{Access, Files};
use uncut_session::{Section, Session};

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

/// The role's name, from the text that a log holds for [`Section::Role`].
pub fn role_name_in(section: &str) -> Option<&str> {
    Some(section.strip_prefix("<role name=\"")?.split_once('"')?.0)
}

/// Gives a session that is new to this role its files, whole, and then its instructions.
pub fn begin(role: &Role, session: &mut Session, files: &Files) -> anyhow::Result<()> {
    let text = format!("<role name=\"{}\">\n{}\n</role>", role.name, role.instructions);
    if session.state().context(Section::Role) == text {
        return Ok(());
    }
    let cannot = |name: &str, why: &str| usage!("the role {} reads {name}, but {why}", role.name);
    // All are read first, so that a missing one leaves the log as it was.
    let (mut loaded, mut room) = (Vec::new(), session.window() * BYTES_PER_TOKEN);
    let too_long = |name| cannot(name, "it does not fit the model's window. Shorten it, or use a larger model");
    for name in &role.reads {
        let (path, addition) = load(files, name).map_err(|error| cannot(name, &format!("that failed: {error}")))?;
        room = room.checked_sub(addition.bytes.len() as u64).ok_or_else(|| too_long(name))?;
        loaded.push((name, path, addition));
    }
    for (name, path, addition) in loaded {
        uncut_tools::note_delivered(session.store().notes_folder(), &path, &addition.bytes);
        if !session.add_whole(addition)? {
            return Err(too_long(name));
        }
    }
    Ok(session.set_context(Section::Role, text)?)
}

fn load(files: &Files, name: &str) -> io::Result<(PathBuf, Addition)> {
    let (location, mut bytes) = (files.locate(name.as_ref(), Access::Read)?, Vec::new());
    // A longer file fits no window, and is refused for that.
    location.open(Access::Read)?.take(MAX_INSTRUCTION_BYTES).read_to_end(&mut bytes)?;
    let reads = vec![uncut_tools::whole_read(name, &files.absolute(name.as_ref()), &bytes)];
    let document =
        Document { name: name.to_owned(), files: vec![location.path().to_owned()], reads, ..Document::default() };
    let heading = format!("[The file {name}, which your role reads:]");
    Ok((location.path().to_owned(), Addition { heading, bytes, kind: OutputKind::Document(document) }))
}
