//! Empty files that stand in for those that a command may create, since a sandbox can open only what exists.

use std::time::UNIX_EPOCH;

use uncut_sandbox::Location;

/// When this is dropped, those that nothing has written to go again.
#[derive(Default)]
pub struct Placeholders {
    /// Each folder is ahead of what it holds.
    made: Vec<Location>,
}

impl Placeholders {
    /// Does nothing if the file exists. If it fails, so does the command, which then says why.
    pub fn make(&mut self, location: &Location) {
        let file = location.create_folders(&mut |folder| self.made.push(folder)).and_then(|()| location.create());
        // Even a redirect of nothing gives it the present time.
        if file.and_then(|file| file.set_modified(UNIX_EPOCH)).is_ok() {
            self.made.push(location.clone());
        }
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        for location in self.made.iter().rev() {
            let is_unused =
                |found: std::fs::Metadata| found.is_dir() || found.modified().is_ok_and(|time| time == UNIX_EPOCH);
            if location.path().symlink_metadata().is_ok_and(is_unused) {
                // A folder that holds something stays.
                let _ = location.remove();
            }
        }
    }
}
