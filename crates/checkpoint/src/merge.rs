//! Taking one change out of a file that has changed again since.

use std::io;

use similar::TextMerge;

use crate::objects::Objects;
use crate::snapshot::{Hash, Node};

/// Larger text is not merged.
pub(crate) const MAX_BYTES: u64 = 8 << 20;

/// `current` without the change from `before` to `after`. `None` if the two changes overlap.
pub(crate) fn revert(current: Node, [before, after]: [Node; 2], objects: &Objects) -> io::Result<Option<Node>> {
    match (current, before, after) {
        _ if current == after || current == before => Ok(Some(before)),
        (
            Node::File { mode, content },
            Node::File { mode: old_mode, content: old },
            Node::File { mode: new_mode, content: new },
        ) => {
            let mode = if mode == new_mode { old_mode } else { mode };
            Ok(revert_content([content, old, new], objects)?.map(|content| Node::File { mode, content }))
        }
        _ if before.blob().is_some() || after.blob().is_some() => Ok(None),
        _ if before.is_folder() && current.blob().is_some() => Ok(None),
        // A folder is only removed if it is empty, so it is never in conflict.
        (Node::Folder { .. }, Node::Absent, _) => Ok(Some(Node::Absent)),
        _ => Ok(Some(current)),
    }
}

fn revert_content(hashes: [Hash; 3], objects: &Objects) -> io::Result<Option<Hash>> {
    match hashes {
        [current, old, new] if old == new || current == old => return Ok(Some(current)),
        [current, old, new] if current == new => return Ok(Some(old)),
        _ => {}
    }
    let mut texts = Vec::new();
    for hash in &hashes {
        // What is on disk now is only remembered if it is small enough.
        let text = if objects.can_read(hash) { objects.get_up_to(hash, MAX_BYTES)? } else { None };
        texts.extend(text.filter(|bytes| !bytes.contains(&0)));
    }
    let [current, old, new] = &texts[..] else { return Ok(None) };
    let merge = TextMerge::from_lines(&new[..], &current[..], &old[..]);
    if merge.is_conflicted() {
        return Ok(None);
    }
    let mut merged = Vec::new();
    merge.to_writer(&mut merged)?;
    Ok(Some(objects.remember(merged)))
}
