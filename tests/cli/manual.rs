//! The manual's links lead somewhere, its examples run, and the errors that it explains exist.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::json;
use uncut_testkit::*;

use crate::{repository, world};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The starts of the examples that need no model, no network and nothing of the reader's own.
const SELF_CONTAINED: [&str; 11] = [
    "audit",
    "completion",
    "diff",
    "doctor",
    "import",
    "login status",
    "models",
    "sessions",
    "undo --dry-run",
    "worktrees list",
    "mcp add",
];

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| if path.is_dir() { files(&path, extension) } else { vec![path] };
    entries.flat_map(below).filter(|path| path.extension().is_some_and(|end| end == extension)).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let others = ["README.md", "CHANGELOG.md", "fuzz/README.md", "tests/fixtures/README.md"]
        .map(|name| Path::new(ROOT).join(name));
    let all = files(&Path::new(ROOT).join("docs"), "md").into_iter().chain(others);
    all.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn matches<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

fn without_examples(page: &str) -> String {
    Regex::new(r"(?ms)^```.*?^```$").unwrap().replace_all(page, "").into()
}

fn shell_examples(page: &str) -> Vec<&str> {
    matches(r"(?ms)^```sh\n(.*?)^```$", page)
}

/// The arguments of each example that is one plain call of uncut.
fn calls() -> Vec<Vec<String>> {
    let lines =
        |(_, page): (PathBuf, String)| shell_examples(&page).join("").lines().map(str::to_owned).collect::<Vec<_>>();
    let words = pages().into_iter().flat_map(lines).filter_map(|line| shlex::split(line.strip_prefix("uncut ")?));
    words.filter(|words| !words.iter().any(|word| ["<", ">", "|", "||", "&&"].contains(&word.as_str()))).collect()
}

#[test]
fn every_link_has_its_file_and_its_heading_and_every_page_is_listed() {
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    let (mut broken, index) = (Vec::new(), fs::read_to_string(format!("{ROOT}/docs/README.md")).unwrap());
    for (path, page) in pages() {
        for link in matches(r"\]\(([^):\s]+)\)", &without_examples(&page)) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let headings = || without_examples(&fs::read_to_string(&target).unwrap());
            if !target.exists()
                || !(wanted.is_empty()
                    || matches(r"(?m)^#+ (.*)", &headings()).into_iter().any(|it| anchor(it) == wanted))
            {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
        if let Ok(name) = path.strip_prefix(format!("{ROOT}/docs"))
            && name != "README.md"
        {
            assert_has(&index, &format!("({})", name.display()));
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_example_has_flags_that_exist() {
    let world = world();
    for words in calls() {
        let mut arguments: Vec<_> = words.iter().map(String::as_str).take_while(|word| *word != "--").collect();
        arguments.push("--help");
        world.uncut(&arguments).ok();
    }
    for (path, page) in pages() {
        for example in matches(r"(?ms)^```toml\n(.*?)^```$", &page) {
            assert!(example.parse::<toml::Table>().is_ok(), "{}: {example}", path.display());
        }
    }
}

#[test]
fn the_examples_that_need_no_model_run() {
    let world = repository();

    world.write(world.home.join(".codex/config.toml"), "");
    world.write(world.home.join(".claude/settings.json"), "{}");
    world.exec([shell("echo 1 >>a")]).ok();
    crate::resume(&world).script([shell("echo 2 >>a")]).ok();
    let mut examples = calls();
    examples.retain(|words| SELF_CONTAINED.iter().any(|start| words.join(" ").starts_with(start)));
    // These ask a model, or name a session.
    examples.retain(|words| {
        !words.iter().any(|word| ["--live", "--refresh", "ID"].contains(&word.as_str()) || word.starts_with("01a2"))
    });
    // The servers of `mcp add` must not be started, and a prune leaves nothing to look at.
    examples.sort_by_key(|words| (words[0] == "mcp", words.iter().any(|word| word == "prune")));
    assert!(examples.len() > 15, "{examples:?}");
    for words in examples {
        world.uncut(&words.iter().map(String::as_str).collect::<Vec<_>>()).ok();
    }
}

#[test]
fn the_first_ten_minutes_work_word_for_word() {
    let (world, page) = (world(), fs::read_to_string(format!("{ROOT}/docs/start/first-ten-minutes.md")).unwrap());
    let edit = json!({"path": "greet.sh", "old_string": "Helo", "new_string": "Hello"});
    world.provider.play([call("read_file", json!({"path": "greet.sh"})), call("edit_file", edit)]);
    let [_, _, steps @ .., by_hand] = &shell_examples(&page)[..] else { panic!() };
    let folder = Path::new(env!("CARGO_BIN_EXE_uncut")).parent().unwrap().display();
    let printed = crate::sh(&world, &format!("PATH=\"{folder}:$PATH\"; exec </dev/null\n{}", steps.join("")));
    assert_in_order(
        &printed,
        &["+echo \"Hello, world\"", "\necho \"Helo, world\"", "The sandbox said no.", "Nothing was cut"],
    );
    let arguments: Vec<_> = by_hand.split_whitespace().skip(1).collect();
    world.uncut(&arguments).cwd("first-project").terminal(100, 40).wait_for("replace Helo with Hello");
}

#[test]
fn each_error_under_troubleshooting_is_one_of_ours() {
    let sources = ["src", "crates"].into_iter().flat_map(|folder| files(&Path::new(ROOT).join(folder), "rs"));
    let source: String = sources.map(|path| fs::read_to_string(path).unwrap()).collect();
    let page = fs::read_to_string(format!("{ROOT}/docs/start/troubleshooting.md")).unwrap();
    let missing: Vec<_> =
        matches(r"(?m)^\| `([^`]+)`", &page).into_iter().filter(|words| !source.contains(words)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
