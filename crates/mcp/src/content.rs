//! Writing out what a server answered. Every part is shown, or else saved and named.

use std::io;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;
use uncut_protocol::{CallContext, Document, Image, Outcome, OutputKind, ToolError};
use uncut_tools::load_image_with_note;

/// Providers refuse a request with many more.
const MAX_IMAGES: usize = 20;

/// Writes `{content, structuredContent, isError}` to the call's output, as a document called `name`.
pub(crate) async fn present(name: String, raw: Value, context: &CallContext) -> Result<Outcome, ToolError> {
    let output = context.output.clone();
    let write = move || {
        let mut page = Page { beside: output.path(), parts: Vec::new(), images: Vec::new() };
        page.add_all(&raw)?;
        output.append(page.parts.join("\n").as_bytes())?;
        Ok(Outcome {
            kind: OutputKind::Document(Document { name, ..Document::default() }),
            images: page.images,
            failed: raw["isError"] == true,
            structured: Some(raw),
            ..Outcome::default()
        })
    };
    tokio::task::spawn_blocking(write).await.map_err(io::Error::from)?
}

struct Page<'a> {
    beside: &'a Path,
    parts: Vec<String>,
    images: Vec<Image>,
}

impl Page<'_> {
    fn add_all(&mut self, raw: &Value) -> io::Result<()> {
        let blocks = raw["content"].as_array().map_or(&[][..], Vec::as_slice);
        for block in blocks {
            match (block["type"].as_str(), &block["resource"]) {
                (Some("text"), _) => self.add_text(&block["text"]),
                (Some("image" | "audio"), _) => self.add_bytes(&block["data"], &block["mimeType"])?,
                (Some("resource"), resource) => {
                    self.parts.push(format!("[Resource {}]", resource["uri"]));
                    match resource.get("blob") {
                        Some(blob) => self.add_bytes(blob, &resource["mimeType"])?,
                        None => self.add_text(&resource["text"]),
                    }
                }
                _ => self.parts.push(block.to_string()),
            }
        }
        let texts: Vec<_> = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
        self.parts.extend(
            raw.get("structuredContent").filter(|structured| !is_said(structured, &texts)).map(Value::to_string),
        );
        Ok(())
    }

    fn add_text(&mut self, text: &Value) {
        self.parts.push(text.as_str().unwrap_or_default().to_owned());
    }

    fn add_bytes(&mut self, data: &Value, media_type: &Value) -> io::Result<()> {
        let (data, media_type) = (data.as_str().unwrap_or_default(), media_type.as_str().unwrap_or("binary data"));
        let Ok(bytes) = STANDARD_NO_PAD.decode(data.replace(['=', '\r', '\n'], "")) else {
            self.parts.push(format!("[This {media_type} is not valid base64:]\n{data}"));
            return Ok(());
        };
        let obstacle = match load_image_with_note(&bytes) {
            Ok(_) if self.images.len() == MAX_IMAGES => format!("a result can show {MAX_IMAGES} images."),
            Ok((image, note)) => {
                self.images.push(image);
                let note = note.map_or(String::new(), |note| format!(" {note}"));
                self.parts.push(format!("[Image {} is attached.{note}]", self.images.len()));
                return Ok(());
            }
            Err(_)
                if let text = uncut_text::decode(&bytes)
                    && !text.contains(['\0', char::REPLACEMENT_CHARACTER]) =>
            {
                self.parts.push(text.into_owned());
                return Ok(());
            }
            Err(ToolError(cause)) if media_type.starts_with("image/") => cause,
            Err(_) => "it is neither text nor an image.".into(),
        };
        let path = self.beside.with_extension(format!("part{}", self.parts.len() + 1));
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        std::fs::write(&path, &bytes)?;
        let (size, path) = (bytes.len(), path.display());
        self.parts.push(format!("[{size} bytes of {media_type} are not shown: {obstacle} They are in {path}]"));
        Ok(())
    }
}

/// Most servers say the same in text. Python's SDK wraps what is no object in one, and gives each item of a list a block.
fn is_said(structured: &Value, texts: &[&str]) -> bool {
    let says = |text: &str, value: &Value| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|said| said == *value)
    };
    let wrapped = structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    let is_listed = |items: &Vec<Value>| {
        !items.is_empty() && items.len() == texts.len() && texts.iter().zip(items).all(|(text, item)| says(text, item))
    };
    [structured].into_iter().chain(wrapped).any(|value| texts.iter().any(|text| says(text, value)))
        || wrapped.and_then(Value::as_array).is_some_and(is_listed)
}
