//! uncut's own layout: a folder for each task, with `task.toml`, `files/` and perhaps `solution/`.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;

use super::sources::{Sources, entries, name_of, read_text};
use super::task::{Protection, Task};

const TASK_FILE: &str = "task.toml";
const CHECK_TIMEOUT_SECONDS: u32 = 300;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskFile {
    prompt: String,
    check: String,
    check_timeout: Option<NonZeroU32>,
    tests: Option<Vec<PathBuf>>,
    editable: Option<Vec<PathBuf>>,
}

/// `root` is a folder of tasks, or one task's folder.
pub fn tasks(root: &Path) -> anyhow::Result<Vec<Task>> {
    let folders = if root.join(TASK_FILE).exists() { vec![root.to_owned()] } else { entries(root)? };
    let mut tasks = Vec::new();
    for folder in folders {
        if folder.join(TASK_FILE).exists() {
            tasks.push(task(&folder).with_context(|| folder.join(TASK_FILE).display().to_string())?);
        } else {
            ensure!(!folder.join("files").is_dir(), "{} has files and no {TASK_FILE}. Add one.", folder.display());
        }
    }
    Ok(tasks)
}

fn task(folder: &Path) -> anyhow::Result<Task> {
    let TaskFile { prompt, check, check_timeout, tests, editable } =
        toml::from_str(&read_text(&folder.join(TASK_FILE))?)?;
    let protection = match (tests, editable) {
        (Some(tests), None) => Protection::Tests(tests),
        (None, Some(editable)) => Protection::Editable(editable),
        _ => bail!(
            "give either `tests`, the files to put back before the check, or `editable`, the only files that the model \
             may change. If the check needs no file, write `tests = []`."
        ),
    };
    let sources_in = |name| -> anyhow::Result<Sources> {
        let mut sources = Sources::default();
        if folder.join(name).exists() {
            sources.add_folder(Path::new(""), &folder.join(name), &[])?;
        }
        Ok(sources)
    };
    Ok(Task {
        name: name_of(folder),
        prompt,
        check,
        check_timeout_seconds: check_timeout.map_or(CHECK_TIMEOUT_SECONDS, Into::into),
        files: sources_in("files")?,
        protection,
        solution: sources_in("solution")?,
    })
}
