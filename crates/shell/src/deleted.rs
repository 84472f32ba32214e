//! Tells from its syntax what a command deletes. It knows the usual ways, and proves nothing safe.

use std::path::{Path, PathBuf};

use crate::paths::{follow_folders, locate};
use crate::syntax::{Form, Script, Word};

#[derive(Debug, PartialEq)]
pub enum Deletion {
    /// A file or folder, or a pattern for some.
    Path(PathBuf),
    /// What git ignores there.
    Ignored(PathBuf),
    /// Branches, tags, stashes, staged changes or objects.
    GitState,
}

pub fn deletions(script: &Script, cwd: &Path) -> Vec<Deletion> {
    let mut found = Vec::new();
    follow_folders(&script.pipelines, &mut Some(cwd.to_owned()), &mut |_, words, cwd| {
        let arguments = words.iter().skip(1).map(|word| if word.form == Form::Computed { "-" } else { &word.text });
        let arguments: Vec<_> = arguments.collect();
        match words.first().and_then(Word::program) {
            Some("rm" | "unlink" | "shred") => found.extend(operands(&arguments, cwd).into_iter().map(Deletion::Path)),
            Some("git") => found.extend(by_git(&arguments, cwd.map(Path::to_owned))),
            _ => {}
        }
    });
    found
}

fn by_git(mut arguments: &[&str], mut cwd: Option<PathBuf>) -> Vec<Deletion> {
    let (command, rest) = loop {
        arguments = match arguments {
            ["-C", folder, rest @ ..] => {
                cwd = locate(cwd.as_deref(), folder);
                rest
            }
            ["-c", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            [command, rest @ ..] => break (*command, rest),
            [] => return Vec::new(),
        };
    };
    let has = |letters: &[char], long: &str| {
        rest.iter()
            .any(|word| *word == long || (word.starts_with('-') && !word.starts_with("--") && word.contains(letters)))
    };
    let loses_state = match (command, rest) {
        ("clean", _) if has(&['x', 'X'], "-x") && !has(&['n'], "--dry-run") => {
            let is_pattern = |at: usize| rest[at] == "-e" || rest[at] == "--exclude";
            let named: Vec<_> =
                (0..rest.len()).filter(|&at| at == 0 || !is_pattern(at - 1)).map(|at| rest[at]).collect();
            let places = operands(&named, cwd.as_deref());
            return if places.is_empty() { Vec::from_iter(cwd) } else { places }
                .into_iter()
                .map(Deletion::Ignored)
                .collect();
        }
        ("branch", _) => has(&['D', 'M', 'f'], "--force"),
        ("tag" | "update-ref", _) => has(&['d'], "--delete"),
        ("reset", _) => rest.contains(&"--hard"),
        ("gc", _) => rest.iter().any(|word| word.starts_with("--prune=")),
        ("stash", ["clear" | "drop", ..]) | ("reflog", ["expire" | "delete", ..]) | ("prune" | "filter-branch", _) => {
            true
        }
        _ => false,
    };
    Vec::from_iter(loses_state.then_some(Deletion::GitState))
}

fn operands(arguments: &[&str], cwd: Option<&Path>) -> Vec<PathBuf> {
    arguments
        .iter()
        .filter(|word| !word.starts_with('-') && !word.is_empty())
        .filter_map(|path| locate(cwd, path))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::Deletion::{GitState, Ignored, Path};
    use super::*;

    #[test]
    fn the_usual_ways_are_found_and_harmless_ones_are_not() {
        for (command, expected) in [
            ("cd a && rm -rf -- b ../c* $D", vec![Path("/p/a/b".into()), Path("/p/c*".into())]),
            ("git clean -fdx -e keep", vec![Ignored("/p".into())]),
            ("git -C a clean -f -X out", vec![Ignored("/p/a/out".into())]),
            ("git --no-pager stash clear; git branch -D a", vec![GitState, GitState]),
            (&format!("git {}stash clear", "-P ".repeat(20_000)), vec![GitState]),
            ("git clean -fd; git clean -ndx; git branch -d a; git stash pop; git gc; echo rm a", vec![]),
        ] {
            assert_eq!(deletions(&crate::syntax::parse(command), "/p".as_ref()), expected, "{command}");
        }
    }
}
