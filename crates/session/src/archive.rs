//! Compressing, copying and deleting a session's folder. A kill at any point leaves it whole.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use tempfile::NamedTempFile;
use uncut_protocol::OutputId;

use crate::Error;
use crate::error::IoContext;
use crate::log::{LOG_FILE, Lock};
use crate::store::{NOTES_FOLDER, OUTPUTS_FOLDER};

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
        write_whole(&log, &folder.join(PACKED_OUTPUTS_FILE), |file| {
            let mut archive = tar::Builder::new(zstd::Encoder::new(file, LEVEL)?);
            archive.append_dir_all(".", &outputs)?;
            archive.into_inner()?.finish().map(drop)
        })?;
        write_whole(&log, &folder.join(PACKED_LOG_FILE), |file| {
            zstd::stream::copy_encode(File::open(&log)?, file, LEVEL)
        })?;
        File::open(folder)?.sync_all()?;
        // While the plain log exists, it and the plain outputs are the ones that count.
        fs::remove_file(&log)?;
        fs::remove_dir_all(&outputs)
    };
    pack().map(|()| true).at("compress", folder)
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

/// Gives `to` a plain log and outputs from `from`, which may be the same folder.
pub(crate) fn unpack(from: &Path, to: &Path) -> io::Result<()> {
    let (log, packed_log, packed_outputs) =
        (from.join(LOG_FILE), from.join(PACKED_LOG_FILE), from.join(PACKED_OUTPUTS_FILE));
    fs::create_dir_all(to.join(OUTPUTS_FOLDER))?;
    if from != to
        && let Ok(notes) = fs::read_dir(from.join(NOTES_FOLDER))
    {
        for note in notes.flatten() {
            fs::create_dir_all(to.join(NOTES_FOLDER))?;
            fs::copy(note.path(), to.join(NOTES_FOLDER).join(note.file_name()))?;
        }
    }
    if !log.exists() {
        tar::Archive::new(zstd::Decoder::new(File::open(&packed_outputs)?)?).unpack(to.join(OUTPUTS_FOLDER))?;
        write_whole(&packed_log, &to.join(LOG_FILE), |file| zstd::stream::copy_decode(File::open(&packed_log)?, file))?;
        if from == to {
            fs::remove_file(packed_log)?;
            fs::remove_file(packed_outputs)?;
        }
    } else if from != to {
        // The log first: every output that it names then exists already.
        write_whole(&log, &to.join(LOG_FILE), |mut file| io::copy(&mut File::open(&log)?, &mut file).map(drop))?;
        for output in fs::read_dir(from.join(OUTPUTS_FOLDER))? {
            let output = output?;
            let copy = to.join(OUTPUTS_FOLDER).join(output.file_name());
            fs::hard_link(output.path(), &copy).or_else(|_| fs::copy(output.path(), &copy).map(drop))?;
        }
    }
    Ok(())
}

/// Writes `path` atomically. It gets the modification time of `source`, since sessions are ordered by that time.
fn write_whole(source: &Path, path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    write(file.as_file())?;
    file.as_file().set_modified(source.metadata()?.modified()?)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
