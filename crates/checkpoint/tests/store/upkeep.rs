//! The store's limits, damage to it, and pruning.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use uncut_checkpoint::{Limits, Store};

use crate::workspace::{RUN, Workspace};

#[test]
fn past_a_limit_nothing_is_copied() {
    let limits = Limits::default();
    for (limits, advice) in [
        (Limits { entries: 2, ..limits }, "checkpoints = false"),
        (Limits { total_bytes: 2, ..limits }, "checkpoints = false"),
        (Limits { free_bytes: u64::MAX, ..limits }, "uncut sessions prune"),
    ] {
        let space = Workspace::new(limits);
        space.run("echo 1 | tee a b >c");
        let error = space.store().record(&space.scope, RUN, &|| false).err().unwrap().to_string();
        assert!(error.contains(advice), "{error}");
        assert_eq!(space.run("cat ../store/*/*.pack 2>/dev/null || true"), "");
    }
}

#[test]
fn a_torn_write_costs_nothing_and_damage_changes_no_file() {
    let space = Workspace::with("echo 1 >z");
    let first = space.turn("touch first");
    space.run("for file in ../store/*/1.* ../store/*/latest* ../store/*/journals/*; do printf torn >>$file; done");
    assert!(space.store().record(&space.scope, RUN, &|| true).is_err());
    let second = space.turn("echo 2 | tee a >z");
    assert_eq!([&first, &second].map(|turn| space.changes(turn).files().len()), [1, 2]);

    let tree = space.tree();
    File::options().write(true).open(space.stored("1.pack")).unwrap().write_all(b"rot").unwrap();
    let error = space.restore(&space.plan(&second, &second, false)).unwrap_err().to_string();
    assert!(error.contains("damaged"), "{error}");
    assert_eq!(space.tree(), tree);
}

#[test]
fn writers_at_the_same_time_each_get_a_whole_checkpoint() {
    let space = Workspace::new(Limits::default());
    let (root, scope) = (&space.root, &space.scope);
    std::thread::scope(|threads| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            threads.spawn(move || {
                let (store, copy) = (Store::new(root.join("store"), Limits::default()), root.join(name));
                fs::write(scope.project.join(name), name).unwrap();
                store.write_out(&store.take(scope).unwrap(), &copy).unwrap();
                assert_eq!(fs::read_to_string(copy.join(name)).unwrap(), name);
            });
        }
    });
    let error = space.store().write_out(&space.store().take(scope).unwrap(), root).unwrap_err();
    assert!(error.to_string().contains("must be empty"));
}

#[test]
fn pruning_frees_one_turns_contents_and_spares_the_rest_and_a_project_in_use() {
    let space = Workspace::with("echo 1 >a");
    let old = space.turn("head -c 2000000 /dev/urandom >large");
    space.run("rm large");
    let kept = space.turn("echo 2 >a");
    let (ids, later) = ([kept.0.clone()], SystemTime::now() + Duration::from_secs(60));
    let prune = |cutoff, dry_run| space.store().prune(&ids, cutoff, dry_run).unwrap();
    let stored_bytes = || space.run("cat ../store/*/*.pack | wc -c").trim().parse::<u64>().unwrap();

    let recording = space.record();
    assert_eq!(prune(later, false), 0);
    drop(recording);
    assert_eq!(prune(SystemTime::UNIX_EPOCH, false), 0);
    assert!(prune(later, true) > 2_000_000 && stored_bytes() > 2_000_000);
    assert!(prune(later, false) > 2_000_000 && stored_bytes() < 10_000);

    assert!(space.store().changes(&old.0, &old.1).err().unwrap().to_string().contains("pruned"));
    space.undo(&kept);
    assert_eq!(space.read("a"), "1\n");
}
