//! A clone of Aider's polyglot benchmark, which holds Exercism's exercises as `LANGUAGE/exercises/practice/NAME`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;

use super::sources::{Source, Sources, entries, name_of, read_text};
use super::task::{Protection, Task};

const EXERCISES: &str = "exercises/practice";
const CHECK_TIMEOUT_SECONDS: u32 = 180;
/// The first three hold solutions, and `.docs` has hints. The others are left by a build in the clone.
const LEFT_OUT: [&str; 8] =
    [".meta", ".approaches", ".articles", ".docs", ".gradle", "build", "node_modules", "target"];
const INSTRUCTIONS: [&str; 3] = ["introduction.md", "instructions.md", "instructions.append.md"];

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Cpp,
    Go,
    Java,
    JavaScript,
    Python,
    Rust,
}

const LANGUAGES: [(&str, Language); 6] = [
    ("cpp", Language::Cpp),
    ("go", Language::Go),
    ("java", Language::Java),
    ("javascript", Language::JavaScript),
    ("python", Language::Python),
    ("rust", Language::Rust),
];

/// An exercise's `.meta/config.json`.
#[derive(Deserialize)]
struct Meta {
    files: Listed,
}

#[derive(Deserialize)]
struct Listed {
    /// The stubs to fill in.
    solution: Vec<PathBuf>,
    test: Vec<PathBuf>,
    /// The reference solution.
    #[serde(default)]
    example: Vec<PathBuf>,
}

pub fn is_at(root: &Path) -> bool {
    LANGUAGES.iter().any(|(name, _)| root.join(name).join(EXERCISES).is_dir())
}

pub fn solution_folders(root: &Path) -> Vec<PathBuf> {
    LANGUAGES.iter().map(|(name, _)| root.join(name)).collect()
}

pub fn tasks(root: &Path) -> anyhow::Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for (language_name, language) in LANGUAGES {
        let exercises = root.join(language_name).join(EXERCISES);
        if !exercises.is_dir() {
            continue;
        }
        for folder in entries(&exercises)?.into_iter().filter(|folder| folder.is_dir()) {
            let name = format!("{language_name}/{}", name_of(&folder));
            tasks.push(task(root, &folder, name, language).with_context(|| folder.display().to_string())?);
        }
    }
    Ok(tasks)
}

fn task(root: &Path, folder: &Path, name: String, language: Language) -> anyhow::Result<Task> {
    let Meta { files: mut listed } =
        serde_json::from_str(&read_text(&folder.join(".meta/config.json"))?).context(".meta/config.json")?;
    // A change to the manifest could turn the tests off.
    listed.solution.retain(|path| !path.ends_with("Cargo.toml"));
    // CMakeLists.txt finds the sources by the name of its folder, while a copy's root always has one name.
    let place = if language == Language::Cpp { PathBuf::from(name_of(folder)) } else { PathBuf::new() };

    let mut files = Sources::default();
    files.add_folder(&place, folder, &LEFT_OUT)?;
    // Java's list leaves out some test files.
    let tests = match language {
        Language::Java => files.below(Path::new("src/test")).map(Path::to_owned).collect(),
        Language::JavaScript => listed.test,
        _ => Vec::new(),
    };
    for test in tests {
        if files.has(&test) && test.extension().is_some_and(|extension| extension == "java" || extension == "js") {
            let text = with_all_tests_on(&read_text(&folder.join(&test))?);
            files.add(test, Source::Text(text));
        }
    }
    if language == Language::JavaScript && root.join("node_modules").is_dir() {
        files.add("node_modules", Source::Link(root.join("node_modules")));
    }

    let stubs: Vec<_> = listed.solution.iter().map(|stub| place.join(stub)).collect();
    let editable = match language {
        // A solution may need more classes or modules.
        Language::Java => vec!["src/main".into()],
        Language::Rust => vec!["src".into()],
        _ => stubs.clone(),
    };
    let check = check(language, &place)?;
    Ok(Task {
        name,
        prompt: prompt(folder, &stubs, &check)?,
        check,
        check_timeout_seconds: CHECK_TIMEOUT_SECONDS,
        files,
        protection: Protection::Editable(editable),
        solution: solution(folder, language, &listed.example, &stubs)?,
    })
}

fn check(language: Language, place: &Path) -> anyhow::Result<String> {
    Ok(match language {
        Language::Cpp => {
            let place = place.to_string_lossy();
            // Building runs the tests.
            format!("cmake -S {} -B build -DEXERCISM_RUN_ALL_TESTS=1 && cmake --build build", shlex::try_quote(&place)?)
        }
        Language::Go => "go test ./...".into(),
        Language::Java => "./gradlew test".into(),
        Language::JavaScript => "npm test".into(),
        Language::Python => "python3 -m unittest discover -p '*_test.py'".into(),
        Language::Rust => "cargo test -- --include-ignored".into(),
    })
}

fn prompt(folder: &Path, stubs: &[PathBuf], check: &str) -> anyhow::Result<String> {
    let mut prompt = String::new();
    for path in INSTRUCTIONS.map(|name| folder.join(".docs").join(name)).iter().filter(|path| path.is_file()) {
        prompt += read_text(path)?.trim();
        prompt += "\n\n";
    }
    let stubs: Vec<_> = stubs.iter().map(|stub| stub.to_string_lossy()).collect();
    Ok(format!(
        "{prompt}Write your solution in {}, and change no other file. Keep the names that the tests use, and add no \
         dependency. `{check}` runs the tests.",
        stubs.join(", ")
    ))
}

/// The reference solution, in the places of the stubs.
fn solution(folder: &Path, language: Language, examples: &[PathBuf], stubs: &[PathBuf]) -> anyhow::Result<Sources> {
    let (mut solution, java) = (Sources::default(), folder.join(".meta/src/reference/java"));
    if language == Language::Java && java.is_dir() {
        solution.add_folder(Path::new("src/main/java"), &java, &[])?;
    } else if !folder.join(".meta/Cargo-example.toml").exists() {
        // With that manifest, the reference needs crates that the task does not have, and so proves nothing about it.
        for example in examples {
            if let Some(stub) = stubs.iter().find(|stub| stub.extension() == example.extension()) {
                solution.add(stub, Source::File(folder.join(example)));
            }
        }
    }
    Ok(solution)
}

/// Exercism turns off each test but the first, for a learner to turn on one by one.
fn with_all_tests_on(tests: &str) -> String {
    let mut result = String::new();
    for line in tests.split_inclusive('\n') {
        let code = line.trim_start();
        if ["xtest(", "xit(", "xdescribe("].iter().any(|start| code.starts_with(start)) {
            result += &line.replacen('x', "", 1);
        } else if code.trim_end() != "@Disabled" && !code.starts_with("@Disabled(") {
            result += line;
        }
    }
    result
}
