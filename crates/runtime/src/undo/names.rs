//! Changed files, as people and the model read them.

use std::path::Path;

use uncut_protocol::ChangeKind;

/// As in `M src/main.rs`.
pub fn describe_change(path: &Path, kind: ChangeKind, cwd: &Path) -> String {
    let letter = match kind {
        ChangeKind::Add => 'A',
        ChangeKind::Delete => 'D',
        ChangeKind::Update => 'M',
    };
    format!("{letter} {}", file_name(path, cwd))
}

/// On one line, and relative to `cwd` if it is inside.
pub fn file_name(path: &Path, cwd: &Path) -> String {
    path.strip_prefix(cwd).unwrap_or(path).to_string_lossy().replace('\n', "\\n")
}
