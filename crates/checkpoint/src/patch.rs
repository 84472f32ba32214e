//! A difference as a patch in git's format, and as counts of lines.

use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};
use uncut_protocol::FileChange;

use crate::difference::{Difference, Version};
use crate::snapshot::{Hash, Node};

const CONTEXT_LINES: usize = 3;
/// Past this a file's diff is still right, but longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
/// A larger file is treated as binary.
const MAX_TEXT_BYTES: u64 = 32 << 20;
const LINK_MODE: &str = "120000";

pub struct FileStat {
    pub change: FileChange,
    /// Added and removed. A binary or hidden file has none.
    pub lines: Option<(usize, usize)>,
}

#[derive(Default, PartialEq)]
struct Side {
    /// As git writes it. `None` if there is no file.
    mode: Option<&'static str>,
    content: Option<Hash>,
    /// Empty if it is binary.
    bytes: Vec<u8>,
    is_binary: bool,
}

impl Difference {
    /// Paths are relative to the project. What a patch cannot express is named in lines that `git apply` passes over.
    pub fn write_patch(&self, out: &mut dyn Write) -> io::Result<()> {
        for FileChange { path, .. } in self.files() {
            let ([old, new], name) = (self.sides(&path)?, relative(&path, &self.project));
            if self.is_hidden(&path) {
                writeln!(out, "# Hidden file {} changed", quote("", &name))?;
            } else if old == new {
                writeln!(out, "# The permissions of {} changed", quote("", &name))?;
            } else if old.content != new.content && (old.is_binary || new.is_binary) {
                writeln!(out, "# Binary file {} changed", quote("", &name))?;
            } else if old.mode.zip(new.mode).is_some_and(|(a, b)| (a == LINK_MODE) != (b == LINK_MODE)) {
                write_file(out, &name, &old, &Side::default())?;
                write_file(out, &name, &Side::default(), &new)?;
            } else {
                write_file(out, &name, &old, &new)?;
            }
        }
        Ok(())
    }

    pub fn stats(&self) -> io::Result<Vec<FileStat>> {
        let stat = |change: FileChange| {
            let [old, new] = self.sides(&change.path)?;
            let lines = (!old.is_binary && !new.is_binary && !self.is_hidden(&change.path)).then(|| {
                let mut edits = edits(&old.lines(), &new.lines());
                edits.retain(|edit| edit.tag() != DiffTag::Equal);
                let added = edits.iter().map(|edit| edit.new_range().len()).sum();
                let removed = edits.iter().map(|edit| edit.old_range().len()).sum();
                (added, removed)
            });
            Ok(FileStat { change, lines })
        };
        self.files().into_iter().map(stat).collect()
    }

    fn is_hidden(&self, path: &Path) -> bool {
        let is_secret = |version: &Version| version.node.blob().is_some_and(|hash| self.secrets.contains(hash));
        self.hidden.contains(path) || self.changes[path].iter().any(is_secret)
    }

    fn sides(&self, path: &Path) -> io::Result<[Side; 2]> {
        let [before, after] = &self.changes[path];
        Ok([Side::of(before)?, Side::of(after)?])
    }
}

impl Side {
    fn of(version: &Version) -> io::Result<Self> {
        let (mode, blob) = match version.node {
            Node::File { mode, content } => (if mode & 0o100 == 0 { "100644" } else { "100755" }, content),
            Node::Link { target } => (LINK_MODE, target),
            _ => return Ok(Self::default()),
        };
        let text = version.objects.get_up_to(&blob, MAX_TEXT_BYTES)?.filter(|bytes| !bytes.contains(&0));
        Ok(Self { mode: Some(mode), content: Some(blob), is_binary: text.is_none(), bytes: text.unwrap_or_default() })
    }

    fn lines(&self) -> Vec<&[u8]> {
        self.bytes.split_inclusive(|&byte| byte == b'\n').collect()
    }
}

fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIMEOUT))
}

fn write_file(out: &mut dyn Write, name: &Path, old: &Side, new: &Side) -> io::Result<()> {
    let (a, b) = (quote("a/", name), quote("b/", name));
    writeln!(out, "diff --git {a} {b}")?;
    match (old.mode, new.mode) {
        (None, Some(mode)) => writeln!(out, "new file mode {mode}")?,
        (Some(mode), None) => writeln!(out, "deleted file mode {mode}")?,
        (Some(was), Some(is)) if was != is => writeln!(out, "old mode {was}\nnew mode {is}")?,
        _ => {}
    }
    if old.bytes == new.bytes {
        return Ok(());
    }
    writeln!(out, "--- {}\n+++ {}", old.mode.map_or("/dev/null", |_| &a), new.mode.map_or("/dev/null", |_| &b))?;
    let (old, new) = (old.lines(), new.lines());
    let (mut old_next, mut new_next) = (0, 0);
    for hunk in similar::group_diff_ops(edits(&old, &new), CONTEXT_LINES) {
        // Only an equal stretch has a position on both sides. A hunk without one first starts the file.
        if let Some(DiffOp::Equal { old_index, new_index, .. }) = hunk.first() {
            (old_next, new_next) = (*old_index, *new_index);
        }
        let span = |start: usize, range: fn(&DiffOp) -> Range<usize>| {
            let len: usize = hunk.iter().map(|edit| range(edit).len()).sum();
            format!("{},{len}", start + usize::from(len > 0))
        };
        writeln!(out, "@@ -{} +{} @@", span(old_next, DiffOp::old_range), span(new_next, DiffOp::new_range))?;
        for edit in &hunk {
            if edit.tag() == DiffTag::Equal {
                write_lines(out, b' ', &old[edit.old_range()])?;
            } else {
                write_lines(out, b'-', &old[edit.old_range()])?;
                write_lines(out, b'+', &new[edit.new_range()])?;
            }
        }
    }
    Ok(())
}

fn write_lines(out: &mut dyn Write, sign: u8, lines: &[&[u8]]) -> io::Result<()> {
    for line in lines {
        let ending: &[u8] = if line.ends_with(b"\n") { b"" } else { b"\n\\ No newline at end of file\n" };
        out.write_all(&[&[sign], *line, ending].concat())?;
    }
    Ok(())
}

fn relative(path: &Path, project: &Path) -> PathBuf {
    let shared = path.iter().zip(project).take_while(|(a, b)| a == b).count();
    project.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}

/// C-style, as git reads it, where a name would otherwise be ambiguous.
fn quote(prefix: &str, name: &Path) -> String {
    let is_plain = |c: char| !c.is_control() && !matches!(c, ' ' | '"' | '\\');
    if let Some(name) = name.to_str().filter(|name| name.chars().all(is_plain)) {
        return format!("{prefix}{name}");
    }
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{prefix}{}\"", name.as_os_str().as_bytes().iter().map(escape).collect::<String>())
}
