//! Removing and replacing files in a copy. This runs outside the sandbox, so it follows no symlink that a model left there.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Removes whatever is at `path`, if anything is.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(found) if found.is_dir() => {
            unlock_folders(path)?;
            fs::remove_dir_all(path)
        }
        Ok(_) => fs::remove_file(path),
    }
}

/// Lets the owner change each folder at or below `root`. Some tools, such as Go's, leave read-only ones.
pub fn unlock_folders(root: &Path) -> io::Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let mode = folder.symlink_metadata()?.permissions().mode();
        if mode & 0o700 != 0o700 {
            fs::set_permissions(&folder, Permissions::from_mode(mode | 0o700))?;
        }
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    Ok(())
}

/// Leaves nothing at `relative` below `root`, and only real folders on the way to it. Returns the whole path.
pub fn make_room(root: &Path, relative: &Path) -> io::Result<PathBuf> {
    let mut folder = root.to_owned();
    for name in relative.parent().into_iter().flatten() {
        folder.push(name);
        if !is_real_folder(&folder) {
            remove(&folder)?;
            fs::create_dir(&folder)?;
        }
    }
    let path = root.join(relative);
    remove(&path)?;
    Ok(path)
}

/// Moves `relative` from one root to another. If the first lacks it, then afterwards so does the second.
pub fn move_over(relative: &Path, from: &Path, to: &Path) -> io::Result<()> {
    let (source, target) = (from.join(relative), make_room(to, relative)?);
    let is_reached_directly = relative.ancestors().skip(1).all(|folder| is_real_folder(&from.join(folder)));
    if is_reached_directly && source.symlink_metadata().is_ok() {
        fs::rename(source, target)?;
    }
    Ok(())
}

fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_move_reaches_through_no_symlink_on_either_side() {
        let folder = tempfile::tempdir().unwrap();
        let [outside, linked, plain] = ["outside", "linked", "plain"].map(|name| folder.path().join(name));
        for folder in [&outside, &linked, &plain.join("tests")] {
            fs::create_dir_all(folder).unwrap();
        }
        fs::write(outside.join("a"), "outside").unwrap();
        symlink(&outside, linked.join("tests")).unwrap();

        fs::write(plain.join("tests/a"), "old").unwrap();
        move_over("tests/a".as_ref(), &linked, &plain).unwrap();
        assert!(!plain.join("tests/a").exists());

        fs::write(plain.join("tests/a"), "new").unwrap();
        move_over("tests/a".as_ref(), &plain, &linked).unwrap();
        assert_eq!(fs::read_to_string(linked.join("tests/a")).unwrap(), "new");
        assert_eq!(fs::read_to_string(outside.join("a")).unwrap(), "outside");
    }
}
