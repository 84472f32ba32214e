//! A clone of QuixBugs. Each Python program that has a test is a task.

use std::path::{Path, PathBuf};

use super::sources::{Source, Sources, entries, name_of};
use super::task::{Protection, Task};

/// Some of the bugs are endless loops, and each correct program takes a few seconds at most.
const CHECK_TIMEOUT_SECONDS: u32 = 30;

pub fn is_at(root: &Path) -> bool {
    root.join("python_programs").is_dir() && root.join("python_testcases").is_dir()
}

pub fn solution_folders(root: &Path) -> Vec<PathBuf> {
    vec![root.join("correct_python_programs"), root.join("correct_java_programs")]
}

pub fn tasks(root: &Path) -> anyhow::Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for test in entries(&root.join("python_testcases"))? {
        if let Some(name) = name_of(&test).strip_prefix("test_").and_then(|rest| rest.strip_suffix(".py")) {
            tasks.push(task(root, name)?);
        }
    }
    Ok(tasks)
}

fn task(root: &Path, name: &str) -> anyhow::Result<Task> {
    let (program, test) = (format!("python_programs/{name}.py"), format!("python_testcases/test_{name}.py"));
    let data = format!("json_testcases/{name}.json");
    let helpers = ["conftest.py", "python_testcases/load_testdata.py", "python_testcases/node.py", &data];
    let mut files = Sources::default();
    for path in helpers.into_iter().filter(|path| root.join(path).is_file()).chain([program.as_str(), &test]) {
        files.add(path, Source::File(root.join(path)));
    }
    let (mut solution, correct) = (Sources::default(), root.join(format!("correct_{program}")));
    if correct.is_file() {
        solution.add(&program, Source::File(correct));
    }
    let check = format!("python3 -m pytest -x -q {}", shlex::try_quote(&test)?);
    Ok(Task {
        name: name.to_owned(),
        prompt: format!("There is a bug in {program}. Fix it, and change no other file. `{check}` runs the tests."),
        check,
        check_timeout_seconds: CHECK_TIMEOUT_SECONDS,
        files,
        protection: Protection::Editable(vec![program.into()]),
        solution,
    })
}
