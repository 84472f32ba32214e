//! Finding the host's Unix sockets. A read-only mount does not stop a connection to one, and Docker, tmux or
//! the session bus would run anything for whoever connects.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

const RUN_DEPTH: usize = 3;
/// The kernel walks its sockets for each read, and this takes most tables in one.
const TABLE_BYTES: usize = 8 << 10;

pub struct HostSockets {
    /// The kernel's table, which stays that of the network namespace in which it was opened.
    table: Option<File>,
    /// If so, the table comes to hold the commands' own sockets, and is read only before the first command.
    shares_network: bool,
    /// Those that another network namespace may serve, as when one is mounted into a container.
    unlisted: Vec<PathBuf>,
}

impl HostSockets {
    pub fn open(shares_network: bool) -> io::Result<Self> {
        let mut unlisted = Vec::new();
        find_below("/run".as_ref(), RUN_DEPTH, &mut unlisted);
        Ok(Self { table: Some(File::open("/proc/self/net/unix")?), shares_network, unlisted })
    }

    pub fn list(&mut self) -> Vec<PathBuf> {
        let mut text = Vec::with_capacity(TABLE_BYTES);
        if let Some(table) = &mut self.table {
            let _ = table.rewind().and_then(|()| table.read_to_end(&mut text));
        }
        self.table.take_if(|_| self.shares_network);
        // Numbers come first, and then the path if there is one.
        let path_in = |line: &[u8]| {
            let start = line.iter().position(|byte| b"/@".contains(byte)).filter(|&at| line[at] == b'/')?;
            Some(PathBuf::from(OsStr::from_bytes(&line[start..])))
        };
        let mut paths: Vec<_> = text.split(|&byte| byte == b'\n').filter_map(path_in).collect();
        paths.append(&mut self.unlisted);
        paths.sort();
        paths.dedup();
        paths
    }
}

fn find_below(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() && depth > 1 => find_below(&entry.path(), depth - 1, found),
            // A socket that is mounted here is listed as the file beneath it.
            Ok(kind) if kind.is_socket() || (kind.is_file() && depth + 1 >= RUN_DEPTH) => found.push(entry.path()),
            _ => {}
        }
    }
}
