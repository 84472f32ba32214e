//! The files of `--image`.

use std::path::PathBuf;

use uncut_config::input_file::read_bytes;
use uncut_config::usage;
use uncut_protocol::Image;
use uncut_tools::load_image_with_note;

use crate::print::terminal;

const MAX_IMAGE_BYTES: u64 = 64 << 20;

pub fn load(paths: &[PathBuf]) -> anyhow::Result<Vec<Image>> {
    let mut images = Vec::new();
    for path in paths {
        let loaded =
            read_bytes(path, MAX_IMAGE_BYTES).map_err(Into::into).and_then(|bytes| load_image_with_note(&bytes));
        let (image, note) = loaded.map_err(|error| usage!("cannot attach {}: {error}", path.display()))?;
        if let Some(note) = note {
            terminal::warn(&format!("{}: {note}", path.display()));
        }
        images.push(image);
    }
    Ok(images)
}
