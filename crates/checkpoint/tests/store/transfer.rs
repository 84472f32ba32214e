//! Random work in a project and in its copy. A merge is right or refused, and an undo takes it back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use uncut_checkpoint::{Base, Limits, Scope, Store};

/// Some of these are folders of others.
const NAMES: [&str; 7] = ["a", "b", "d", "d/x", "d/y", "d/x/deep", "e/z"];

type Files = BTreeMap<PathBuf, String>;

fn edited(files: &Files, random: &mut fastrand::Rng) -> Files {
    let mut files = files.clone();
    for _ in 0..random.usize(1..4) {
        let name = Path::new(NAMES[random.usize(..NAMES.len())]);
        files.retain(|other, _| !other.starts_with(name) && !name.starts_with(other));
        if random.bool() || random.bool() {
            files.insert(name.into(), format!("{}\n", random.u8(..3)));
        }
    }
    files
}

fn write(folder: &Path, files: &Files) {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir(folder).unwrap();
    for (name, text) in files {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
}

fn read(folder: &Path) -> Files {
    NAMES.iter().filter_map(|name| Some((name.into(), fs::read_to_string(folder.join(name)).ok()?))).collect()
}

/// `None` if both sides changed one file, or if a file would lie below another.
fn merged(start: &Files, ours: &Files, theirs: &Files) -> Option<Files> {
    let mut files = Files::new();
    for name in NAMES.map(Path::new) {
        let text = match (start.get(name), ours.get(name), theirs.get(name)) {
            (start, ours, theirs) if theirs == start || theirs == ours => ours,
            (start, ours, theirs) if ours == start => theirs,
            _ => return None,
        };
        files.extend(text.map(|text| (name.to_owned(), text.clone())));
    }
    files.keys().all(|name| name.ancestors().skip(1).all(|above| !files.contains_key(above))).then_some(files)
}

#[test]
fn a_merge_is_right_or_refused_and_can_be_undone() {
    let mut merges = 0;
    for seed in 0..150 {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let root = folder.path().canonicalize().unwrap();
        let store = Store::new(root.join("store"), Limits::default());
        let [project, copy] = ["project", "copy"].map(|name| Scope { project: root.join(name), ..Scope::default() });
        let start = edited(&edited(&Files::new(), &mut random), &mut random);
        let (ours, theirs) = (edited(&start, &mut random), edited(&start, &mut random));
        write(&copy.project, &start);
        let base = Base { state: store.take_copy(&copy, None).unwrap(), only: Vec::new() };
        write(&copy.project, &theirs);
        write(&project.project, &ours);

        let now = store.take_copy(&copy, Some(&base.state)).unwrap();
        let plan = store.plan_transfer(&store.transfer(&[base], &now, &project, &BTreeSet::new()).unwrap()).unwrap();
        let expected = merged(&start, &ours, &theirs);
        let case = format!("seed {seed}: {start:?} to {ours:?} and {theirs:?}");
        if !plan.conflicts.is_empty() {
            // Where a file and a folder change places, a merge may be refused although it has an answer.
            let names: Vec<_> = [&start, &ours, &theirs].into_iter().flat_map(Files::keys).collect();
            let has_swap = names.iter().any(|name| names.iter().any(|other| other != name && other.starts_with(name)));
            assert!(expected.is_none() || has_swap, "{case}");
            continue;
        }
        let expected = expected.unwrap_or_else(|| panic!("no conflict in {case}"));
        let (before, after) = store.restore(&plan, "merge").unwrap_or_else(|error| panic!("{case}: {error}"));
        assert_eq!(read(&project.project), expected, "{case}");

        let undo = store.plan(&store.changes(&before, &after).unwrap(), &before, false).unwrap();
        store.restore(&undo, "undo").unwrap_or_else(|error| panic!("{case}: {error}"));
        assert_eq!(read(&project.project), ours, "{case}");
        merges += 1;
    }
    assert!((40..140).contains(&merges), "{merges} merges");
}
