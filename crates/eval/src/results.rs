//! A run's file of results: a line with the settings, then a line for each attempt, appended as it ends.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use uncut_config::usage;

use crate::attempt::{Attempt, Spent};
use crate::settings::Settings;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Header {
    uncut_eval_format: u32,
    pub suite: String,
    pub settings: Settings,
}

pub struct Results {
    pub path: PathBuf,
    pub header: Header,
    /// The latest for each task and repeat.
    pub attempts: Vec<Attempt>,
    /// What the attempts that those replaced had spent.
    pub replaced: Spent,
}

impl Results {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = fs::read(path).map_err(|error| usage!("cannot read the results {}: {error}", path.display()))?;
        Self::parse(path, &bytes)
    }

    fn parse(path: &Path, bytes: &[u8]) -> anyhow::Result<Self> {
        // The user is told to delete a damaged line, so the file may have been through an editor.
        let text = uncut_text::decode(whole_lines(bytes));
        let (name, mut lines) = (path.display(), text.lines());
        let header: Header = serde_json::from_str(lines.next().unwrap_or_default())
            .map_err(|_| usage!("{name} is not a file of results. `uncut eval` names its file as it begins."))?;
        if header.uncut_eval_format > FORMAT {
            return Err(usage!("{name} was written by a newer uncut. Upgrade to read it."));
        }
        let mut results = Self { path: path.to_owned(), header, attempts: Vec::new(), replaced: Spent::default() };
        for (number, line) in (2..).zip(lines).filter(|(_, line)| !line.trim().is_empty()) {
            let attempt = serde_json::from_str(line).map_err(|error| {
                usage!("line {number} of {name} is damaged ({error}). Delete it to run that task again.")
            })?;
            results.add(attempt);
        }
        Ok(results)
    }

    fn add(&mut self, new: Attempt) {
        let is_replaced = |old: &mut Attempt| {
            old.task == new.task && (old.repeat == new.repeat || old.task_digest != new.task_digest)
        };
        for old in self.attempts.extract_if(.., is_replaced) {
            self.replaced += old.spent;
        }
        self.attempts.push(new);
    }
}

/// The one writer of a file of results.
pub struct ResultsFile {
    file: File,
    pub results: Results,
}

impl ResultsFile {
    /// Starts the file, or goes on with it if it has these settings.
    pub fn open(path: &Path, suite: String, settings: Settings) -> anyhow::Result<Self> {
        let name = path.display();
        let opened = fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| File::options().read(true).append(true).create(true).open(path));
        let mut file = opened.map_err(|error| usage!("cannot write the results to {name}: {error}"))?;
        if !file.metadata()?.is_file() {
            return Err(usage!("{name} is not a plain file. Give --results another."));
        }
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(usage!("another eval is writing {name}. Wait for it, or give --results another file."));
            }
            locked => locked.with_context(|| format!("cannot lock {name}"))?,
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
        if bytes.is_empty() {
            bytes = line(&Header { uncut_eval_format: FORMAT, suite, settings: settings.clone() })?;
            file.write_all(&bytes).with_context(|| format!("cannot write {name}"))?;
        }
        let results = Results::parse(path, &bytes)?;
        let differences = results.header.settings.differences(&settings);
        if !differences.is_empty() {
            return Err(usage!(
                "{name} holds a run with other settings ({}). Go back to those, or give --results a new file.",
                differences.join("; ")
            ));
        }
        file.set_len(whole_lines(&bytes).len() as u64)?;
        Ok(Self { file, results })
    }

    pub fn append(&mut self, attempt: Attempt) -> anyhow::Result<()> {
        let written = self.file.write_all(&line(&attempt)?).and_then(|()| self.file.sync_data());
        self.results.add(attempt);
        written.with_context(|| format!("cannot write {}", self.results.path.display()))
    }
}

fn line(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// Without a last line that a kill cut short.
fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1)]
}
