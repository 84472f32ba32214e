//! The files that a role reads. The model gets each whole at the start, and again with a task if it has changed.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::task::spawn_blocking;
use uncut_config::instructions::MAX_INSTRUCTION_BYTES;
use uncut_config::{BaseFiles, Role, usage};
use uncut_protocol::{Addition, BYTES_PER_TOKEN, Document, Extension, ExtensionContext, Moment, OutputKind, Reaction};
use uncut_sandbox::{Access, Files};
use uncut_session::{NOTES_FOLDER, Session};

pub fn deliver_all(role: &Role, session: &mut Session, files: &Files, base: Option<&BaseFiles>) -> anyhow::Result<()> {
    let cannot = |name: &str, why: &str| usage!("the role {} reads {name}, but {why}", role.name);
    // All are read first, so that a missing one leaves the log as it was.
    let (mut loaded, mut room) = (Vec::new(), session.window().saturating_mul(BYTES_PER_TOKEN));
    let too_long = |name| cannot(name, "it does not fit the model's window. Shorten it, or use a larger model");
    let hint = match uncut_session::project_cwd(session.folder()) {
        Some(_) => ". A file that git ignores is in a worktree only if .worktreeinclude names it",
        None => "",
    };
    for name in &role.reads {
        let (path, addition) =
            load(files, base, name).map_err(|error| cannot(name, &format!("that failed: {error}{hint}")))?;
        room = room.checked_sub(addition.bytes.len() as u64).ok_or_else(|| too_long(name))?;
        loaded.push((name, path, addition));
    }
    for (name, path, addition) in loaded {
        uncut_tools::note_delivered(session.store().notes_folder(), &path, &addition.bytes);
        if !session.add_whole(addition)? {
            return Err(too_long(name));
        }
    }
    Ok(())
}

#[derive(Clone)]
pub struct ChangedReads {
    pub role: Arc<Role>,
    pub files: Arc<Files>,
    pub base: Option<Arc<BaseFiles>>,
}

#[async_trait]
impl Extension for ChangedReads {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        let wants_all = match moment {
            Moment::TurnStarted | Moment::Prompt(_) => false,
            // A compaction for lack of room would be undone by them.
            Moment::AfterCompaction { requested: true } => true,
            _ => return Reaction::default(),
        };
        let (this, notes) = (self.clone(), context.log.with_file_name(NOTES_FOLDER));
        let whole_files = spawn_blocking(move || this.due(&notes, wants_all)).await.unwrap_or_default();
        Reaction { whole_files, ..Reaction::default() }
    }
}

impl ChangedReads {
    fn due(&self, notes: &Path, wants_all: bool) -> Vec<Addition> {
        let mut due = Vec::new();
        for name in &self.role.reads {
            let Ok((path, mut addition)) = load(&self.files, self.base.as_deref(), name) else { continue };
            if wants_all || !uncut_tools::has_seen(notes.to_owned(), &path, &addition.bytes) {
                uncut_tools::note_delivered(notes.to_owned(), &path, &addition.bytes);
                addition.heading = format!("[The file {name}, which your role reads, as it is now:]");
                due.push(addition);
            }
        }
        due
    }
}

/// In a review, a file that the change alters comes from its base.
fn load(files: &Files, base: Option<&BaseFiles>, name: &str) -> io::Result<(PathBuf, Addition)> {
    let location = files.locate(name.as_ref(), Access::Read)?;
    let path = location.path().to_owned();
    if let Some(text) = base.and_then(|base| base.text(&files.absolute(name.as_ref()))) {
        let heading = format!("[The file {name}, which your role reads, as it was before the change under review:]");
        let kind = OutputKind::Document(Document { name: name.to_owned(), ..Document::default() });
        return Ok((path, Addition { heading, bytes: text.unwrap_or("(It did not exist.)".into()).into(), kind }));
    }
    let mut bytes = Vec::new();
    // A longer file fits no window, and is refused for that.
    location.open(Access::Read)?.take(MAX_INSTRUCTION_BYTES).read_to_end(&mut bytes)?;
    let reads = vec![uncut_tools::whole_read(name, &files.absolute(name.as_ref()), &bytes)];
    let document = Document { name: name.to_owned(), files: vec![path.clone()], reads, ..Document::default() };
    let heading = format!("[The file {name}, which your role reads:]");
    Ok((path, Addition { heading, bytes, kind: OutputKind::Document(document) }))
}
