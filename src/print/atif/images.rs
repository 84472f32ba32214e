//! The format holds no image, only a path or a URL to one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use uncut_protocol::Image;

pub struct Images {
    folder: Option<PathBuf>,
    saved: usize,
}

impl Images {
    /// With no file to stand beside, images become `data:` URLs.
    pub fn beside(trajectory: Option<&Path>) -> Self {
        Self { folder: trajectory.map(|path| path.with_added_extension("images")), saved: 0 }
    }

    /// Plain text, or a list of parts if there are images.
    pub fn content(&mut self, text: String, images: &[Image]) -> anyhow::Result<Value> {
        if images.is_empty() {
            return Ok(text.into());
        }
        let mut parts = vec![json!({ "type": "text", "text": text })];
        for image in images {
            let source = json!({ "media_type": image.media_type, "path": self.place(image)? });
            parts.push(json!({ "type": "image", "source": source }));
        }
        Ok(parts.into())
    }

    fn place(&mut self, Image { media_type, base64 }: &Image) -> anyhow::Result<String> {
        let Some(folder) = &self.folder else { return Ok(format!("data:{media_type};base64,{base64}")) };
        self.saved += 1;
        let extension = ["png", "jpeg", "gif", "webp"].into_iter().find(|kind| media_type.ends_with(kind));
        let name = format!("{}.{}", self.saved, extension.unwrap_or("bin"));
        let bytes = STANDARD.decode(base64).context("an image in the log is damaged")?;
        fs::create_dir_all(folder)
            .and_then(|()| std::io::Write::write_all(&mut crate::print::export::create(&folder.join(&name))?, &bytes))
            .with_context(|| format!("cannot write an image in {}", folder.display()))?;
        Ok(format!("{}/{name}", folder.file_name().unwrap_or_default().display()))
    }
}
