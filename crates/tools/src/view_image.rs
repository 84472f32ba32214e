//! The `view_image` tool, and the checks that every image passes before it enters a history.

use std::io::{Cursor, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits};
use memchr::memmem;
use serde::Deserialize;
use serde_json::{Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Image, ModelTraits, OtherNames, Outcome, ScriptResult, Tool, ToolError,
    ToolSpec, parse_arguments, text_argument,
};
use uncut_sandbox::{Access, Files};

use crate::support::{PATH_NAMES, file_error, interruptible, spec};

const MAX_FILE_BYTES: usize = 64 << 20;
const MAX_DECODED_BYTES: u64 = 320 << 20;
/// Claude refuses more once a request has over 20 images.
const MAX_SIDE: u32 = 2000;
/// Just under 5 MB once in base64.
const MAX_SENT_BYTES: usize = 3_700_000;
const JPEG_END: &[u8] = b"\xFF\xD9";

static READING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
/// One image is decoded at a time, whoever asks.
static DECODING: Mutex<()> = Mutex::new(());

pub struct ViewImage {
    files: Arc<Files>,
}

impl ViewImage {
    pub fn new(files: Arc<Files>) -> Self {
        Self { files }
    }
}

#[derive(Deserialize)]
struct Arguments {
    path: PathBuf,
}

#[async_trait]
impl Tool for ViewImage {
    fn spec(&self) -> ToolSpec {
        spec("view_image", "Look at a PNG, JPEG, GIF or WebP file.", json!({"path": {"type": "string"}}), &["path"])
    }

    fn other_names(&self) -> OtherNames {
        OtherNames { tool: &["read_image"], arguments: &[PATH_NAMES], unneeded: &["detail"], unlisted: &[] }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        CallSummary::of_file(CallKind::Read, "View", text_argument(arguments, &["path"]))
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Image)
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && model.sees_images
    }

    fn is_read_only(&self, _arguments: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let Arguments { path } = parse_arguments(arguments)?;
        let (files, name) = (self.files.clone(), path.display().to_string());
        // Calls of one step run together, and each holds its whole file.
        let turn = context.cancel.run_until_cancelled(READING.lock()).await;
        let (image, note) = interruptible(context, move || {
            let _turn = turn.ok_or_else(|| ToolError("Interrupted.".into()))?;
            let mut bytes = Vec::new();
            files
                .locate(&path, Access::Read)
                .and_then(|location| location.open(Access::Read))
                .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
                .map_err(|error| file_error(&files, "view", &path, &error))?;
            load_image_with_note(&bytes).map_err(|error| ToolError(format!("Cannot view {}: {error}", path.display())))
        })
        .await?;
        let text = format!("The image {name} is attached. {}", note.unwrap_or_default());
        context.output.append(text.trim_end().as_bytes())?;
        Ok(Outcome { images: vec![image], ..Outcome::default() })
    }
}

/// Makes an image that providers accept from the bytes of a file, with a sentence on what was lost, if anything was.
/// It is decoded in full, because a corrupt one would fail every later request.
pub fn load_image_with_note(bytes: &[u8]) -> Result<(Image, Option<String>), ToolError> {
    let refuse = |cause: &str| ToolError(cause.to_owned());
    if bytes.len() > MAX_FILE_BYTES {
        return Err(ToolError(format!("it is over {} MiB. Make a smaller copy.", MAX_FILE_BYTES >> 20)));
    }
    let format = image_format(bytes).ok_or_else(|| refuse("it is not a PNG, JPEG, GIF or WebP image."))?;
    // The JPEG decoder fills in missing data without complaint.
    if format == ImageFormat::Jpeg && memmem::rfind(bytes, JPEG_END).is_none() {
        return Err(refuse("the image is damaged: its end is missing."));
    }
    fit(bytes, format).map_err(|error| match error {
        ImageError::Limits(_) => refuse(&format!(
            "it has too many pixels: the limit is {} MiB once decoded. Make a smaller copy.",
            MAX_DECODED_BYTES >> 20
        )),
        error => ToolError(format!("the image is damaged: {error}")),
    })
}

pub(crate) fn image_format(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    image::guess_format(bytes).ok().filter(|format| matches!(format, Png | Jpeg | Gif | WebP))
}

fn fit(bytes: &[u8], format: ImageFormat) -> ImageResult<(Image, Option<String>)> {
    let _alone = DECODING.lock().unwrap_or_else(PoisonError::into_inner);
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut pixels = DynamicImage::from_decoder(decoder)?;

    let longest = pixels.width().max(pixels.height());
    // Providers refuse animated GIFs, and a JPEG with an odd ending may be one they cannot read.
    let plain = format != ImageFormat::Gif && (format != ImageFormat::Jpeg || bytes.ends_with(JPEG_END));
    if plain && longest <= MAX_SIDE && bytes.len() <= MAX_SENT_BYTES {
        return Ok((to_image(bytes, format), None));
    }

    let (mut width, mut height) = (pixels.width(), pixels.height());
    // Turning makes a copy, so the image is made small first.
    if longest > MAX_SIDE {
        pixels = pixels.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    let unturned_width = pixels.width();
    pixels.apply_orientation(orientation);
    if pixels.width() != unturned_width {
        (width, height) = (height, width);
    }
    let first_frame = (format == ImageFormat::Gif).then(|| "Only the first frame of a GIF is shown.".to_owned());
    let format = if format == ImageFormat::Jpeg { format } else { ImageFormat::Png };
    let mut side = longest.min(MAX_SIDE);
    loop {
        if side < longest.min(MAX_SIDE) {
            pixels = pixels.thumbnail(side, side);
        }
        let mut encoded = Cursor::new(Vec::new());
        pixels.write_to(&mut encoded, format)?;
        if encoded.get_ref().len() <= MAX_SENT_BYTES {
            let scaled = (side < longest).then(|| {
                format!("It was scaled down from {width}x{height} to {}x{}.", pixels.width(), pixels.height())
            });
            let note = scaled.into_iter().chain(first_frame).reduce(|a, b| format!("{a} {b}"));
            return Ok((to_image(encoded.get_ref(), format), note));
        }
        side = side * 3 / 4;
    }
}

fn to_image(bytes: &[u8], format: ImageFormat) -> Image {
    Image { media_type: format.to_mime_type().to_owned(), base64: BASE64_STANDARD.encode(bytes) }
}
