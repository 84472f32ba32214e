use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, RgbImage};
use serde_json::json;
use uncut_protocol::{Document, Event, OutputKind, StepStatus};
use uncut_tools::{ReadFile, UpdatePlan, ViewImage, load_image_with_note};

use crate::Workspace;

fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, |x, y| [x as u8, y as u8, 0].into()).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

#[test]
fn a_file_is_read_as_a_document_of_exact_bytes() {
    let content = b"\xEF\xBB\xBFa\r\n\xE9\nend";
    let workspace = Workspace::new(&[("d/f", content), ("empty", b"")]);
    let called = workspace.call(ReadFile::new, json!({"path": "./d/../d/f", "from_line": null}));
    assert_eq!(called.output, content);
    let (name, path) = ("./d/../d/f".to_owned(), workspace.path("d/f"));
    let reads = vec![uncut_tools::whole_read(&name, &path, content)];
    let document = Document { name, files: vec![path], numbered: false, reads, first_line: Some(1) };
    assert_eq!(called.succeeds("").kind, OutputKind::Document(document));
    workspace.call(ReadFile::new, json!({"path": "empty"})).succeeds("");
}

#[test]
fn utf16_with_a_byte_order_mark_is_read_as_text() {
    // In UTF-16, one of the bytes of `Ċ` is that of a line break.
    let units = || "\u{feff}one\r\nĊ 😀\r\nend".encode_utf16();
    let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
    for content in [little, big] {
        let workspace = Workspace::new(&[("f", &content)]);
        assert_eq!(workspace.call(ReadFile::new, json!({"path": "f"})).text, "one\r\nĊ 😀\r\nend");
        assert_eq!(workspace.call(ReadFile::new, json!({"path": "f", "from_line": 2, "to_line": 2})).text, "Ċ 😀\r\n");
    }
}

#[test]
fn a_range_is_exact_across_chunks() {
    // Sixteen bytes a line, so that line 16,384 ends exactly where a chunk does.
    let lines: Vec<_> = (1..=40_000).map(|number| format!("{number:015}\n")).collect();
    let workspace = Workspace::new(&[("f", lines.concat().as_bytes())]);
    for (from, to) in [(0, 1), (2, 2), (16_384, 16_384), (16_385, 16_385), (9, 35_000), (40_000, 50_000)] {
        let called = workspace.call(ReadFile::new, json!({"path": "f", "from_line": from, "to_line": to}));
        assert!(called.text == lines[from.max(1) - 1..to.min(40_000)].concat(), "{from}-{to}");
    }
}

#[test]
fn what_cannot_be_read_says_what_to_do() {
    let png = picture(4, 4, ImageFormat::Png);
    let mut workspace = Workspace::new(&[("d/notes.md", b"a\nb"), ("p", &png), ("bin", b"a\0"), ("u", b"\xFF\xFEa\0")]);
    std::fs::File::options().append(true).open(workspace.path("u")).unwrap().set_len((32 << 20) + 2).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(workspace.path("pipe")).status().unwrap().success());
    for (arguments, error) in [
        (json!({"path": "d/Note.md"}), "Did you mean d/notes.md?"),
        (json!({"path": "nowhere/x"}), "there is no file at"),
        (json!({"path": "d/notes.md", "from_line": 3}), "only 2 line(s)"),
        (json!({"path": "d/notes.md", "from_line": 2, "to_line": 1}), "starts at line 2"),
        (json!({"path": "d/notes.md", "to_line": 2, "limit": 1}), "Give only one"),
        (json!({"path": "p"}), "view_image"),
        (json!({"path": "bin"}), "binary"),
        (json!({"path": "u"}), "iconv"),
        (json!({"path": "d"}), "a folder"),
        (json!({"path": "pipe"}), "a FIFO"),
        (json!({}), "path"),
    ] {
        workspace.call(ReadFile::new, arguments).fails(error);
    }
    workspace.quota = 2;
    workspace.call(ReadFile::new, json!({"path": "d/notes.md"})).fails("quota");
    workspace.cancel.cancel();
    workspace.call(ReadFile::new, json!({"path": "d/notes.md"})).fails("Interrupted");
}

#[test]
fn an_image_is_known_by_content_and_refused_if_damaged() {
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP] {
        let bytes = picture(64, 64, format);
        let (image, _) = load_image_with_note(&bytes).unwrap();
        assert_eq!(image.media_type, format.to_mime_type());
        assert_eq!(BASE64_STANDARD.decode(image.base64).unwrap(), bytes);
        assert!(load_image_with_note(&bytes[..bytes.len() * 3 / 4]).unwrap_err().0.contains("damaged"), "{format:?}");
    }
    assert!(load_image_with_note(b"<svg/>").unwrap_err().0.contains("not a PNG"));

    let mut huge = picture(1, 1, ImageFormat::Gif);
    huge[6..10].fill(0xFF);
    assert!(load_image_with_note(&huge).unwrap_err().0.contains("too many pixels"));
}

#[test]
fn an_image_that_was_reduced_says_so() {
    let workspace =
        Workspace::new(&[("wide", &picture(4000, 4, ImageFormat::Png)), ("gif", &picture(4, 4, ImageFormat::Gif))]);
    let outcome = workspace.call(ViewImage::new, json!({"path": "wide"})).succeeds("from 4000x4 to 2000x2");
    let sent = image::load_from_memory(&BASE64_STANDARD.decode(&outcome.images[0].base64).unwrap()).unwrap();
    assert_eq!(sent.width(), 2000);
    workspace.call(ViewImage::new, json!({"path": "gif"})).succeeds("first frame");
}

#[test]
fn a_plan_reaches_the_front_end() {
    let update =
        |status| Workspace::new(&[]).call(|_| UpdatePlan::new(), json!({"plan": [{"step": "Look", "status": status}]}));
    let called = update("in_progress");
    assert!(matches!(&called.events[..], [Event::Plan(plan)] if plan[0].step == "Look"));
    assert_eq!(called.succeeds("Plan updated").plan.unwrap()[0].status, StepStatus::InProgress);
    update("soon").fails("plan[0].status");
}

#[test]
fn a_zero_stands_for_a_bound_that_is_not_given() {
    let arguments = json!({"path": "f", "from_line": 0, "to_line": 0, "limit": 0});
    assert_eq!(Workspace::new(&[("f", b"a\nb\n")]).call(ReadFile::new, arguments).text, "a\nb\n");
}
