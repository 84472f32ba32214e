//! The AGENTS.md of a folder that the prompt does not cover. It is appended when the model first reads or edits under that
//! folder, and again at the start of a turn if it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use tokio::task::spawn_blocking;
use uncut_config::instructions::{self, InstructionFile};
use uncut_config::{Config, hidden};
use uncut_protocol::{
    Addition, Document, Event, Extension, ExtensionContext, Item, Moment, Outcome, OutputKind, Reaction,
};

/// A dependency's instructions are for its own developers, and the user has not chosen them.
const FOREIGN_FOLDERS: [&str; 4] = [".git", "node_modules", "site-packages", "vendor"];
const HEADING_START: &str = "[Instructions for the folder ";

#[derive(Clone)]
pub struct FolderInstructions {
    config: Arc<Config>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The text that the model has for each folder. It is empty if the model was told that there is none any more.
    given: BTreeMap<PathBuf, String>,
    /// The folders that were looked at in this turn.
    checked: BTreeSet<PathBuf>,
}

impl FolderInstructions {
    /// `history` says which the model has already.
    pub fn new(config: &Config, history: &[Arc<Item>]) -> Self {
        let given = history.iter().filter_map(|item| given_in(item)).collect();
        Self { config: Arc::new(config.clone()), state: Arc::new(Mutex::new(State { given, ..State::default() })) }
    }

    /// The folders of these files, but for the working folder and those that this turn has looked at.
    fn unchecked_folders(&self, files: &[PathBuf]) -> BTreeSet<PathBuf> {
        let (cwd, mut state) = (&self.config.cwd, self.state());
        let mut folders = BTreeSet::new();
        for file in files {
            if let Some(folder) = cwd.join(file).parent().filter(|folder| folder != cwd)
                && state.checked.insert(folder.to_owned())
            {
                folders.insert(folder.to_owned());
            }
        }
        folders
    }

    /// These folders and those above them, outermost first, as far as they are the project's and not in the prompt.
    fn with_folders_above(&self, folders: BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let mut all = BTreeSet::new();
        for folder in folders {
            let real = folder.canonicalize().unwrap_or(folder);
            all.extend(real.ancestors().filter(|folder| self.is_projects_own(folder)).map(Path::to_owned));
        }
        all
    }

    async fn add_what_is_new(&self, folders: BTreeSet<PathBuf>, context: &ExtensionContext) -> Reaction {
        if folders.is_empty() {
            return Reaction::default();
        }
        let (this, events) = (self.clone(), context.events.clone());
        let read = move || {
            let mut additions = Vec::new();
            for folder in this.with_folders_above(folders) {
                match this.addition_for(&folder) {
                    Ok(addition) => additions.extend(addition),
                    Err(error) => events.emit(Event::Warning(format!("{error:#}"))),
                }
            }
            additions
        };
        Reaction { additions: spawn_blocking(read).await.unwrap_or_default(), ..Reaction::default() }
    }

    fn addition_for(&self, folder: &Path) -> anyhow::Result<Option<Addition>> {
        let is_visible = |file: &InstructionFile| hidden::read_policy(&self.config).check(&file.path, false).is_ok();
        let file = instructions::in_project_folder(&self.config, folder)?.filter(is_visible);
        let text = file.as_ref().map_or("", |file| file.text.trim()).to_owned();
        let mut state = self.state();
        let earlier = state.given.get(folder).map_or("", String::as_str);
        if earlier == text {
            return Ok(None);
        }
        let addition = addition(folder, file, !earlier.is_empty());
        state.given.insert(folder.to_owned(), text);
        Ok(Some(addition))
    }

    fn is_projects_own(&self, folder: &Path) -> bool {
        let Ok(inside) = folder.strip_prefix(&self.config.work_root) else { return false };
        let is_foreign = inside.iter().any(|name| FOREIGN_FOLDERS.iter().any(|foreign| name == *foreign));
        !is_foreign && !self.config.cwd.starts_with(folder)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Extension for FolderInstructions {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        let folders = match moment {
            Moment::TurnStarted => {
                let mut state = self.state();
                state.checked.clear();
                state.given.keys().cloned().collect()
            }
            Moment::AfterCall { tool, arguments, outcome, .. } => {
                self.unchecked_folders(&[tool.describe(arguments).paths, files_of(outcome)].concat())
            }
            // The summary may have lost them, so they come again with the next read under each folder.
            Moment::AfterCompaction { .. } => {
                *self.state() = State::default();
                BTreeSet::new()
            }
            _ => BTreeSet::new(),
        };
        self.add_what_is_new(folders, context).await
    }
}

fn files_of(outcome: &Outcome) -> Vec<PathBuf> {
    let mut files: Vec<_> = outcome.changes.iter().map(|change| change.path.clone()).collect();
    if let OutputKind::Document(document) = &outcome.kind {
        files.extend_from_slice(&document.files);
    }
    files
}

fn addition(folder: &Path, file: Option<InstructionFile>, replaces: bool) -> Addition {
    let start = format!("{HEADING_START}{}", serde_json::json!(folder.to_string_lossy()));
    let Some(InstructionFile { path, text }) = file else {
        return Addition {
            heading: format!("{start} no longer apply.]"),
            bytes: Vec::new(),
            kind: OutputKind::default(),
        };
    };
    let rank = if replaces { "They replace its earlier ones" } else { "There they override those of higher folders" };
    let name = path.file_name().unwrap_or_default().display().to_string();
    let document = Document { name: path.display().to_string(), files: vec![path], ..Document::default() };
    Addition {
        heading: format!("{start}, from its {name}. {rank}:]"),
        bytes: text.into_bytes(),
        kind: OutputKind::Document(document),
    }
}

/// The folder and the text, if `item` is one of the additions above.
fn given_in(item: &Item) -> Option<(PathBuf, String)> {
    let Item::Message(message) = item else { return None };
    let (heading, text) = message.text.strip_prefix(HEADING_START)?.split_once('\n')?;
    let folder = serde_json::Deserializer::from_str(heading).into_iter::<String>().next()?.ok()?;
    Some((folder.into(), text.trim().to_owned()))
}
