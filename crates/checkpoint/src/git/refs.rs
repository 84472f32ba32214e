//! A ref is in a file of its own or else in `packed-refs`. Here each looks as if it had its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::layout::{self, Kind};
use crate::objects::Objects;
use crate::snapshot::{Change, Node, Snapshot};

pub(crate) const PACKED_FILE: &str = "packed-refs";
const MODE: u32 = 0o644;

/// The refs in a `packed-refs` file, each by the path that its own file would have.
pub(crate) struct Packed {
    folder: PathBuf,
    bytes: Vec<u8>,
    values: BTreeMap<PathBuf, Vec<u8>>,
}

impl Packed {
    pub fn parse(folder: &Path, bytes: Vec<u8>) -> Self {
        let value = |(name, id): (&Path, &[u8])| (folder.join(name), id.to_vec());
        let values = bytes.split(|&byte| byte == b'\n').filter_map(parse_line).map(value).collect();
        Self { folder: folder.to_owned(), bytes, values }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.values.keys()
    }

    /// What the ref is, given what is at its own path.
    pub fn resolve(&self, path: &Path, own: Node, objects: &Objects) -> Node {
        match (own, self.values.get(path)) {
            (Node::File { content, .. }, _) => Node::File { mode: MODE, content },
            (Node::Absent | Node::Folder { .. }, Some(id)) => pointing_to(id, objects),
            _ => own,
        }
    }

    /// The file without these refs, and without lines that git would refuse. `None` if that is as it is.
    pub fn without(&self, removed: &BTreeSet<PathBuf>) -> Option<Vec<u8>> {
        let (mut rest, mut is_kept) = (Vec::new(), false);
        for line in self.bytes.split_inclusive(|&byte| byte == b'\n') {
            is_kept = match line.strip_suffix(b"\n").and_then(parse_line) {
                Some((name, _)) => !removed.contains(&self.folder.join(name)),
                // What the tag on the line before points to.
                None if line.starts_with(b"^") => is_kept,
                None => rest.is_empty() && line.starts_with(b"# pack-refs with:"),
            };
            if is_kept {
                rest.extend(line);
            }
        }
        (rest != self.bytes).then_some(rest)
    }
}

pub(crate) fn pointing_to(id: &[u8], objects: &Objects) -> Node {
    Node::File { mode: MODE, content: objects.remember([id, b"\n"].concat()) }
}

/// A name and an id. The file is the model's to write, so a name must not lead out of `refs`.
fn parse_line(line: &[u8]) -> Option<(&Path, &[u8])> {
    let (id, name) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
    let is_name = name.starts_with(b" refs/") && !name.windows(2).any(|pair| pair == b"..") && !name.contains(&0);
    let is_id = matches!(id.len(), 40 | 64) && id.iter().all(u8::is_ascii_hexdigit);
    (is_name && is_id).then(|| (Path::new(OsStr::from_bytes(&name[1..])), id))
}

/// Puts the changes to refs in place of those to their files. `state` is as it was before.
pub(crate) fn by_meaning(changes: &[Change], state: &Snapshot, objects: &Objects) -> io::Result<Vec<Change>> {
    let (mut result, mut by_folder) = (Vec::new(), BTreeMap::<&Path, BTreeMap<&Path, [Node; 2]>>::new());
    for change in changes {
        match layout::locate(&state.scope, &change.path).filter(|git| matches!(git.kind, Kind::Ref | Kind::PackedRefs))
        {
            Some(git) => {
                by_folder.entry(git.folder).or_default().insert(&change.path, [change.before, change.after]);
            }
            None => result.push(change.clone()),
        }
    }
    for (folder, files) in by_folder {
        let unchanged = |path: &Path| [state.entries.get(path.as_os_str()).map_or(Node::Absent, |entry| entry.node); 2];
        let versions = |path: &Path| files.get(path).copied().unwrap_or_else(|| unchanged(path));
        let packed_file = folder.join(PACKED_FILE);
        let [old, new] =
            versions(&packed_file).map(|node| objects.content(node).map(|bytes| Packed::parse(folder, bytes)));
        let (old, new) = (old?, new?);

        let repacked = old.paths().chain(new.paths()).filter(|path| old.values.get(*path) != new.values.get(*path));
        let own = files.keys().copied().filter(|path| *path != packed_file);
        for path in own.chain(repacked.map(PathBuf::as_path)).collect::<BTreeSet<_>>() {
            let [before, after] = versions(path);
            let (before, after) = (old.resolve(path, before, objects), new.resolve(path, after, objects));
            if before != after {
                result.push(Change { path: path.to_owned(), before, after });
            }
        }
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ref_goes_with_its_peeled_line_and_no_name_leads_outside() {
        let id = "a".repeat(40);
        let text =
            format!("# pack-refs with: peeled\n{id} refs/heads/a\n{id} refs/tags/v\n^{id}\n{id} refs/../x\njunk\n");
        let packed = Packed::parse(Path::new("/g"), text.into());
        assert_eq!(packed.paths().collect::<Vec<_>>(), ["/g/refs/heads/a", "/g/refs/tags/v"]);
        let rest = packed.without(&["/g/refs/tags/v".into()].into()).unwrap();
        assert_eq!(String::from_utf8(rest).unwrap(), format!("# pack-refs with: peeled\n{id} refs/heads/a\n"));
    }
}
