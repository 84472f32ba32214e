//! Compressing, forking and deleting a session's folder. A kill at any point leaves it whole.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use uncut_protocol::OutputId;

use crate::Error;
use crate::error::IoContext;
use crate::inherited::{Parts, link_or_copy};
use crate::log::{LOG_FILE, Lock};
use crate::store::{NOTES_FOLDER, OUTPUTS_FOLDER};

/// The runtime keeps the latest run's events here, for clients that come late. Compression drops it.
pub const JOURNAL_FILE: &str = "events.jsonl";
pub(crate) const PACKED_LOG_FILE: &str = "log.jsonl.zst";
const PACKED_OUTPUTS_FILE: &str = "outputs.tar.zst";
const LEVEL: i32 = 3;

/// Compresses a session that nobody is using. Returns false if it was compressed already.
pub fn compress(folder: &Path) -> Result<bool, Error> {
    let _lock = Lock::take(folder)?;
    let (log, outputs) = (folder.join(LOG_FILE), folder.join(OUTPUTS_FOLDER));
    if !log.exists() {
        return Ok(false);
    }
    let pack = || {
        fs::create_dir_all(&outputs)?;
        // An output that another session shares takes no room of its own, and would if it were packed.
        let mut own = files_in(&outputs)?;
        own.retain(|output| output.metadata().is_ok_and(|file| file.nlink() == 1));
        write_whole(&log, &folder.join(PACKED_OUTPUTS_FILE), |file| {
            let mut archive = tar::Builder::new(zstd::Encoder::new(file, LEVEL)?);
            for output in &own {
                archive.append_path_with_name(output, output.file_name().unwrap_or_default())?;
            }
            archive.into_inner()?.finish().map(drop)
        })?;
        write_whole(&log, &folder.join(PACKED_LOG_FILE), |file| {
            zstd::stream::copy_encode(File::open(&log)?, file, LEVEL)
        })?;
        File::open(folder)?.sync_all()?;
        // While the plain log exists, it and the plain outputs are the ones that count.
        fs::remove_file(&log)?;
        let _ = fs::remove_file(folder.join(JOURNAL_FILE));
        for output in own {
            fs::remove_file(output)?;
        }
        // This fails, as it should, if shared outputs are left.
        let _ = fs::remove_dir(&outputs);
        Ok(())
    };
    pack().map(|()| true).at("compress", folder)
}

/// Whether a process has the session open.
pub fn is_in_use(folder: &Path) -> bool {
    matches!(Lock::take(folder), Err(Error::InUse(_)))
}

pub fn delete(folder: &Path) -> Result<(), Error> {
    let _lock = Lock::take(folder)?;
    fs::remove_dir_all(folder).at("delete", folder)
}

/// The bytes of one output, from a session that is compressed or not.
pub fn stored_output(folder: &Path, id: OutputId) -> Result<Vec<u8>, Error> {
    let (path, packed) = (folder.join(OUTPUTS_FOLDER).join(id.to_string()), folder.join(PACKED_OUTPUTS_FILE));
    if path.exists() || !packed.exists() {
        return fs::read(&path).at("read", &path);
    }
    let find = || {
        for entry in tar::Archive::new(zstd::Decoder::new(File::open(&packed)?)?).entries()? {
            let (mut entry, mut bytes) = (entry?, Vec::new());
            if entry.path()?.ends_with(id.to_string()) {
                return entry.read_to_end(&mut bytes).map(|_| bytes);
            }
        }
        Err(io::Error::other(format!("it lacks {id}")))
    };
    find().at("read", &packed)
}

/// Gives a compressed session a plain log and outputs again.
pub(crate) fn unpack(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join(OUTPUTS_FOLDER))?;
    if !folder.join(LOG_FILE).exists() {
        unpack_into(folder, folder)?;
        fs::remove_file(folder.join(PACKED_LOG_FILE))?;
        fs::remove_file(folder.join(PACKED_OUTPUTS_FILE))?;
    }
    Ok(())
}

/// Starts the session in `to` from the one in `from`, with whose files it shares all that is not compressed.
pub(crate) fn fork(from: &Path, to: &Path) -> io::Result<()> {
    let plain_log = Some(from.join(LOG_FILE)).filter(|log| log.exists());
    // The log first: every output that it names then exists already.
    let first_bytes = Parts::open(from, plain_log.as_deref())?.hand_down(to)?;
    for folder in [OUTPUTS_FOLDER, NOTES_FOLDER] {
        for file in files_in(&from.join(folder))? {
            fs::create_dir_all(to.join(folder))?;
            link_or_copy(&file, &to.join(folder).join(file.file_name().unwrap_or_default()))?;
        }
    }
    match plain_log {
        Some(log) => write_whole(&log, &to.join(LOG_FILE), |mut file| file.write_all(first_bytes)),
        None => unpack_into(from, to),
    }
}

fn unpack_into(from: &Path, to: &Path) -> io::Result<()> {
    let (log, outputs) = (from.join(PACKED_LOG_FILE), File::open(from.join(PACKED_OUTPUTS_FILE))?);
    tar::Archive::new(zstd::Decoder::new(outputs)?).unpack(to.join(OUTPUTS_FOLDER))?;
    write_whole(&log, &to.join(LOG_FILE), |file| zstd::stream::copy_decode(File::open(&log)?, file))
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        files => files?.map(|file| Ok(file?.path())).collect(),
    }
}

/// Writes `path` atomically. It gets the modification time of `source`, since sessions are ordered by that time.
fn write_whole(source: &Path, path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    write(file.as_file())?;
    file.as_file().set_modified(source.metadata()?.modified()?)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
