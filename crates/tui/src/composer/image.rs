//! Images, attached by their path.

use std::path::{Path, PathBuf};

use uncut_protocol::LoadImage;

use super::draft::{Chip, Draft};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_PATHS_BYTES: usize = 16 << 10;

pub fn resolve(cwd: &Path, path: &str) -> PathBuf {
    path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or_else(|| cwd.join(path))
}

pub fn is_image(path: &Path) -> bool {
    let known = |ending: &std::ffi::OsStr| {
        ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|known| ending.eq_ignore_ascii_case(known))
    };
    path.extension().is_some_and(known) && path.is_file()
}

/// The images that `text` names, if it is nothing else. Terminals drop a file bare, quoted, escaped or as a URL.
pub fn dropped(cwd: &Path, text: &str) -> Option<Vec<PathBuf>> {
    let text = Some(text.trim()).filter(|text| !text.is_empty() && text.len() <= MAX_PATHS_BYTES)?;
    let image = |word: &str| {
        let path = match word.strip_prefix("file://") {
            Some(path) => PathBuf::from(&*percent_encoding::percent_decode_str(path).decode_utf8().ok()?),
            None => resolve(cwd, word),
        };
        is_image(&path).then_some(path)
    };
    let each_word = || shlex::split(text)?.iter().map(|word| image(word)).collect::<Option<Vec<_>>>();
    image(text).map(|path| vec![path]).or_else(each_word).filter(|paths| !paths.is_empty())
}

/// A chip that sends `text` with the image, and a note if the image had to be changed.
pub fn attach(path: &Path, text: &str, load: LoadImage) -> Result<(Draft, Option<String>), String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let refuse = |cause: &dyn std::fmt::Display| format!("{name} is not attached: {cause}");
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
        return Err(refuse(&format_args!("it is over {} MiB. Make a smaller copy.", MAX_FILE_BYTES >> 20)));
    }
    let bytes = std::fs::read(path).map_err(|error| refuse(&error))?;
    chip(&name, &bytes, text, load)
}

pub fn chip(name: &str, bytes: &[u8], text: &str, load: LoadImage) -> Result<(Draft, Option<String>), String> {
    let (image, note) = load(bytes).map_err(|error| format!("{name} is not attached: {error}"))?;
    let chip = Chip { label: format!("[image {name}]"), text: text.to_owned(), image: Some(image) };
    Ok((Draft::chip(chip), note.map(|note| format!("{name}: {note}"))))
}
