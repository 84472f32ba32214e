//! Protecting the parts of a file that the model saw only as a stand-in: U+FFFD for a byte that is not UTF-8, the
//! gate's label for a blob, and the mark for a secret.

use std::io;
use std::path::Path;

use memchr::memmem;
use uncut_protocol::ToolError;
use uncut_sandbox::{Access, Files};
use uncut_text::secrets;

use super::commit::read_whole;
use crate::support::{as_read, is_utf16};

/// Fails if the change from `before` to `after` would write a blob's label, or U+FFFD into a file that is not UTF-8.
pub(super) fn check(before: &[u8], after: &[u8]) -> Result<(), String> {
    if blob_labels(after) > blob_labels(before) {
        return Err(
            "the new text holds the label that stood for a part which you were not shown, and writing it would \
                    destroy that part. Edit only the text around it."
                .into(),
        );
    }
    let count = |content| memmem::find_iter(content, "\u{FFFD}").count();
    let written = count(after);
    if written > 0 && written > count(before) && str::from_utf8(before).is_err() {
        return Err(
            "it is not UTF-8, and each \u{FFFD} that you saw stands for a character that writing \u{FFFD} would \
                    destroy. Edit only text that has no \u{FFFD} in it, or use a command that keeps the other bytes."
                .into(),
        );
    }
    Ok(())
}

/// `after`, with each mark turned back into the secret of `before` that it stands for.
pub(super) fn with_secrets(before: &[u8], after: Vec<u8>) -> io::Result<Vec<u8>> {
    if !secrets::has_mark(&after) {
        return Ok(after);
    }
    secrets::unmask(&as_read(before), &after).ok_or_else(|| {
        io::Error::other(
            "the new text holds a `[masked…]` mark that stands for no single secret of this file, and writing it would \
             destroy the real value. Copy the mark exactly, or edit only the other lines",
        )
    })
}

/// Counts labels such as `[… 4096 bytes of base64 not shown.`
fn blob_labels(content: &[u8]) -> usize {
    const START: &str = "[… ";
    let is_label = |at: &usize| {
        let rest = &content[at + START.len()..];
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let kinds = ["binary data", "base64", "minified code"];
        digits > 0
            && kinds.iter().any(|kind| rest[digits..].starts_with(format!(" bytes of {kind} not shown.").as_bytes()))
    };
    memmem::find_iter(content, START).filter(is_label).count()
}

/// The same for a command that replaces the file at `path`, as `cat > FILE <<EOF` does.
pub(crate) fn check_command(files: &Files, path: &Path, command: &str) -> Result<(), ToolError> {
    if !command.contains('\u{FFFD}') && blob_labels(command.as_bytes()) == 0 {
        return Ok(());
    }
    let before = files.locate(path, Access::Read).and_then(|location| read_whole(&location.open(Access::Read)?));
    check(&before.unwrap_or_default(), command.as_bytes())
        .map_err(|why| ToolError(format!("Nothing was run. Cannot replace {}: {why}", path.display())))
}

/// The text that replaces all of `before`, with its line endings, its byte order mark and the encoding that the mark names.
/// A model sees none of these. Also returns a note, if that makes a difference.
pub(super) fn in_form_of(before: &[u8], content: Vec<u8>) -> (Vec<u8>, Option<&'static str>) {
    let Some(given) = str::from_utf8(&content).ok().filter(|text| !text.is_empty()) else { return (content, None) };
    let old = uncut_text::decode(before);
    let is_crlf = old.matches("\r\n").count() * 2 > old.matches('\n').count();
    let mut text = if is_crlf && !given.contains("\r\n") { given.replace('\n', "\r\n") } else { given.to_owned() };
    if (is_utf16(before) || before.starts_with("\u{FEFF}".as_bytes())) && !text.starts_with('\u{FEFF}') {
        text.insert(0, '\u{FEFF}');
    }
    let bytes: Vec<u8> = match before {
        [0xFF, 0xFE, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    };
    let note = "it keeps its encoding and its line endings. Use a command to change those.";
    let note = (bytes != content).then_some(note);
    (bytes, note)
}

/// What the model should know if it writes UTF-8 into a file that has another encoding.
pub(super) fn note(before: &[u8], after: &[u8]) -> Option<&'static str> {
    let characters = |content: &[u8]| {
        content.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii()).count()
    };
    if is_utf16(before) || str::from_utf8(before).is_ok() {
        None
    } else if str::from_utf8(after).is_ok() {
        Some("it held text in an encoding other than UTF-8, and all of that text is now replaced.")
    } else if characters(after) > characters(before) {
        Some("it is not UTF-8, but the new text was written as UTF-8.")
    } else {
        None
    }
}
