//! Works out which parts of which files a command printed.
//!
//! The syntax says what it would print. Its output says whether it did, since a read may fail or never run.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::memmem;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{CallContext, FileRead, FileSpan};
use uncut_sandbox::Files;
use uncut_shell::{Part, Source, Window};

use super::glob;
use crate::file_text::{MAX_HELD_BYTES, held, is_binary, measure_file, measure_text};
use crate::support::blocking;

const MAX_FILES: usize = 64;

/// The reads of a command that prints `parts`, has run in `cwd` and has written to the call's output.
pub async fn find(files: Files, cwd: PathBuf, parts: Vec<Part>, context: &CallContext) -> Vec<FileRead> {
    let (stored, cancel) = (context.output.path().to_owned(), context.cancel.clone());
    let work = move || {
        let mut output = Vec::new();
        // A command that printed nothing has no file.
        if let Ok(file) = File::open(stored) {
            let len = file.metadata()?.len();
            if len > MAX_HELD_BYTES {
                return Ok(Vec::new());
            }
            output.reserve(len as usize);
            file.take(MAX_HELD_BYTES).read_to_end(&mut output)?;
        }
        let named = parts.iter().flat_map(|part| files_of(part, &cwd).into_iter().map(move |file| (part, file)));
        let named = named.take(MAX_FILES).take_while(|_| !cancel.is_cancelled());
        Ok(named.filter_map(|(part, (name, path))| read_of(&files, part, &name, &path, &output, &cancel)).collect())
    };
    blocking(work).await.unwrap_or_default()
}

/// Each with the name to call it by.
fn files_of(part: &Part, cwd: &Path) -> Vec<(String, PathBuf)> {
    match &part.source {
        Source::File { path: Some(path), .. } => vec![(part.name.clone(), path.clone())],
        Source::File { pattern: Some(pattern), .. } => {
            let mut paths = glob::expand(pattern);
            paths.sort();
            paths
                .into_iter()
                .map(|path| (path.strip_prefix(cwd).unwrap_or(&path).display().to_string(), path))
                .collect()
        }
        _ => Vec::new(),
    }
}

fn read_of(
    files: &Files,
    part: &Part,
    name: &str,
    path: &Path,
    output: &[u8],
    cancel: &CancellationToken,
) -> Option<FileRead> {
    let is_own_text = part.verbatim_source().is_some();
    let Some(text) = held(files, path, MAX_HELD_BYTES) else {
        return if is_own_text { measure_file(files, name, path, &part.window, cancel) } else { None };
    };
    if is_binary(&text) {
        return None;
    }
    let mut read =
        measure_text(name, path, &text, if part.window == Window::Unknown { &Window::ALL } else { &part.window });
    let is_printed = |span: &FileSpan| has_lines(output, &text[span.bytes.start as usize..span.bytes.end as usize]);
    if is_own_text && read.spans.iter().all(is_printed) {
        return Some(read);
    }
    // What a program makes of a file, as `jq` does, may be in the file by chance. That is no read of a range.
    read.spans = locate(output, &text).filter(|_| is_own_text || part.window != Window::ALL).into_iter().collect();
    // Some part was asked for, though it cannot be told which came.
    let is_some_part = is_own_text && part.window == Window::Unknown;
    (is_some_part || !read.spans.is_empty()).then_some(read)
}

/// Whether each line of `text` is in `output`, in order. Numbers in front of them and a terminal's line ends do no harm.
fn has_lines(mut output: &[u8], text: &[u8]) -> bool {
    if output.starts_with(text) {
        return true;
    }
    for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        let Some(at) = memmem::find(output, line) else { return false };
        output = &output[at + line.len()..];
    }
    true
}

/// Where all of `output` is in `text`, if it is there just once.
fn locate(output: &[u8], text: &[u8]) -> Option<FileSpan> {
    let start = memmem::find(text, output).filter(|_| !output.is_empty())?;
    if memmem::find(&text[start + 1..], output).is_some() {
        return None;
    }
    let end = start + output.len();
    let is_boundary = |at: usize| at == 0 || at == text.len() || text[at - 1] == b'\n';
    let line_at = |at: usize| memchr::memchr_iter(b'\n', &text[..at]).count() as u64 + 1;
    let lines = (is_boundary(start) && is_boundary(end)).then(|| line_at(start)..=line_at(end - 1));
    Some(FileSpan { bytes: start as u64..end as u64, lines })
}
