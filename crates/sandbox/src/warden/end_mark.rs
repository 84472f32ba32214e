//! Leaving the time at which the last command died, for a run that was killed and cannot note it itself.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};

/// Ten milliseconds in all, which is the kernel's longest tick.
const ATTEMPTS: u32 = 100;
const PAUSE: Duration = Duration::from_micros(100);

pub struct EndMark {
    /// Opened before the sandbox makes it read-only. The file itself may come later, or never.
    folder: File,
    rest: PathBuf,
}

impl EndMark {
    pub fn prepare(path: &Path) -> Option<Self> {
        let folder = path.ancestors().skip(1).find(|folder| folder.is_dir())?;
        Some(Self { folder: File::open(folder).ok()?, rest: path.strip_prefix(folder).ok()?.to_owned() })
    }

    /// If the file exists, appends a line break and sets its modification time to now. Its change time is set after
    /// `clean_up`, which changes folders, and is then later than that of any file before.
    pub fn write_around(mark: Option<Self>, clean_up: impl FnOnce()) -> io::Result<()> {
        let file = mark.map(Self::append).transpose();
        clean_up();
        let Some(file) = file? else { return Ok(()) };
        let time = |file: &File| file.metadata().map(|found| (found.ctime(), found.ctime_nsec()));
        let touch = || file.set_permissions(file.metadata()?.permissions());
        touch()?;
        let first = time(&file)?;
        for _ in 0..ATTEMPTS {
            touch()?;
            if time(&file)? != first {
                break;
            }
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    fn append(self) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&self.folder, &self.rest, flags, Mode::empty())?);
        file.write_all(b"\n")?;
        // After a look at a file's times, Linux takes the next from its exact clock, and no later file gets an earlier one.
        file.metadata()?;
        file.set_modified(SystemTime::now())?;
        Ok(file)
    }
}
