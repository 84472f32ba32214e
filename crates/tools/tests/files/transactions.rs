use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use uncut_protocol::{ChangeKind, Event, FileChange};

use crate::Workspace;

/// Two files, and a symlink to the first.
fn workspace() -> Workspace {
    let workspace = Workspace::new(&[("a", b"1\n2\n"), ("b", b"b\n")]);
    symlink("a", workspace.path("link")).unwrap();
    workspace
}

#[test]
fn each_section_sees_the_ones_before() {
    for (sections, tree) in [
        ("*** Update File: a\n*** Move to: d/c", "b=b\n d/ d/c=1\n2\n link->a"),
        ("*** Update File: a\n*** Move to: ./a\n-1", "a=2\n b=b\n link->a"),
        ("*** Delete File: b\n*** Update File: a\n*** Move to: b\n-1", "b=2\n link->a"),
        (
            "*** Update File: b\n*** Move to: c\n*** Add File: b\n+n\n*** Update File: c\n+m",
            "a=1\n2\n b=n\n c=b\nm\n link->a",
        ),
        ("*** Add File: c\n+1\n*** Update File: c\n+2\n*** Delete File: b", "a=1\n2\n c=1\n2\n link->a"),
        ("*** Update File: a\n-1\n+x\n*** Update File: link\n-2\n+y", "a=x\ny\n b=b\n link->a"),
        ("*** Delete File: link", "a=1\n2\n b=b\n"),
        ("*** Update File: link\n*** Move to: moved\n-1", "a=2\n b=b\n moved->a"),
        ("*** Delete File: link\n*** Add File: link\n+n", "a=1\n2\n b=b\n link=n\n"),
        ("*** Delete File: a\n*** Add File: link\n+n", "a=n\n b=b\n link->a"),
    ] {
        let workspace = workspace();
        workspace.patch(sections).succeeds("Success.");
        assert_eq!(workspace.tree(), tree, "{sections}");
    }
}

#[test]
fn a_failure_leaves_everything_as_it_was() {
    let earlier = "*** Update File: a\n*** Move to: x/y/a\n-1\n*** Delete File: link\n*** Add File: new/file\n+n";
    for (last, error) in [
        ("*** Add File: b/c\n+n", "Cannot write b/c"),
        ("*** Update File: a\n+n", "Cannot edit a"),
        ("*** Update File: new/file\n*** Move to: b", "Cannot move a file to b: it exists"),
        // These two pass the checks, and fail once the earlier sections are on disk.
        ("*** Add File: new/file/c\n+n", "Cannot write new/file/c"),
        ("*** Update File: b\n*** Move to: x/y", "Cannot move b"),
    ] {
        let workspace = workspace();
        let before = workspace.tree();
        let called = workspace.patch(&format!("{earlier}\n{last}"));
        called.fails(error);
        called.fails("No file was changed.");
        assert!(matches!(called.events[..], [Event::FilesChanged { applied: false, .. }]));
        assert_eq!(workspace.tree(), before, "{last}");
    }
}

/// Holds for this thread, and those that it starts.
#[cfg(target_os = "linux")]
fn obey_modes_even_as_root() {
    let mut sets = rustix::thread::capabilities(None).unwrap();
    sets.effective.remove(rustix::thread::CapabilitySet::DAC_OVERRIDE);
    sets.permitted.remove(rustix::thread::CapabilitySet::DAC_OVERRIDE);
    rustix::thread::set_capabilities(None, sets).unwrap();
}

#[test]
fn a_read_only_file_or_folder_fails_the_whole_patch() {
    let workspace = Workspace::new(&[("a", b"1\n"), ("locked/f", b"1\n")]);
    let set_mode = |name, mode| fs::set_permissions(workspace.path(name), Permissions::from_mode(mode)).unwrap();
    set_mode("locked/f", 0o444);
    set_mode("locked", 0o555);
    #[cfg(target_os = "linux")]
    obey_modes_even_as_root();
    assert!(fs::write(workspace.path("locked/f"), "1\n").is_err(), "modes do not bind this user");
    for last in ["*** Update File: locked/f\n-1", "*** Update File: locked/f\n*** Move to: d/f"] {
        workspace.patch(&format!("*** Update File: a\n-1\n{last}")).fails("locked/f");
        assert_eq!(workspace.tree(), "a=1\n locked/ locked/f=1\n");
    }
    set_mode("locked", 0o755);
}

#[test]
fn a_file_keeps_its_inode_mode_and_hard_links() {
    for (sections, name, content) in [
        ("*** Update File: a\n-1\n+x\n*** Update File: hard\n-2\n+y", "a", "x\ny\n"),
        ("*** Update File: a\n*** Move to: d/c\n-1", "d/c", "2\n"),
        ("*** Delete File: a\n*** Add File: a\n+n", "a", "n\n"),
        ("*** Add File: a\n+n", "a", "n\n"),
    ] {
        let workspace = workspace();
        fs::set_permissions(workspace.path("a"), Permissions::from_mode(0o751)).unwrap();
        fs::hard_link(workspace.path("a"), workspace.path("hard")).unwrap();
        workspace.patch(sections).succeeds(&format!("M {name}"));
        let metadata = fs::metadata(workspace.path(name)).unwrap();
        assert_eq!((metadata.mode() & 0o777, metadata.nlink()), (0o751, 2), "{sections}");
        assert_eq!(workspace.read("hard"), content.as_bytes());
    }
}

#[test]
fn the_result_names_every_change() {
    let workspace = workspace();
    let called = workspace
        .patch("*** Add File: ./n\n*** Update File: a\n*** Move to: c\n-1\n*** Add File: b\n*** Delete File: link");
    let note = "Note: b: it already existed, and its 2 bytes were replaced.";
    assert_eq!(
        called.text,
        format!("Success. Updated the following files:\nA ./n\nM c\nM b\nD link\n{note}\nc now has:\n1\t2\n")
    );
    use ChangeKind::{Add, Delete, Update};
    let want = [("n", Add), ("a", Delete), ("c", Add), ("b", Update), ("link", Delete)]
        .map(|(name, kind)| FileChange { path: workspace.path(name), kind });
    assert!(matches!(&called.events[..], [Event::FilesChanged { applied: true, changes, .. }] if *changes == want));
    assert_eq!(called.succeeds("").changes, want);
}

#[test]
fn an_interrupted_call_changes_nothing() {
    let workspace = workspace();
    workspace.cancel.cancel();
    workspace.patch("*** Delete File: b").fails("Interrupted");
    assert_eq!(workspace.read("b"), b"b\n");
}

/// On many machines the build folder and the temporary one are different file systems.
#[test]
fn a_move_to_a_distant_folder_keeps_the_mode_and_can_be_taken_back() {
    let (workspace, distant) = (workspace(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    fs::set_permissions(workspace.path("b"), Permissions::from_mode(0o751)).unwrap();
    let (before, target) = (workspace.tree(), distant.path().join("d/b"));
    let the_move = format!("*** Update File: b\n*** Move to: {}", target.display());

    workspace.patch(&format!("{the_move}\n*** Add File: x\n*** Add File: x/y")).fails("No file was changed.");
    assert_eq!((workspace.tree(), fs::read_dir(distant.path()).unwrap().count()), (before, 0));

    workspace.patch(&the_move).succeeds("Success.");
    assert_eq!(workspace.tree(), "a=1\n2\n link->a");
    assert_eq!((fs::read(&target).unwrap(), fs::metadata(&target).unwrap().mode() & 0o777), (b"b\n".to_vec(), 0o751));
}
