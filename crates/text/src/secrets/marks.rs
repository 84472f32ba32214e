//! The mark that stands for a secret, as in `[masked#3f2a9c*****]`, and the way back from it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use memchr::memmem;

use super::search;

const START: &[u8] = b"[masked";
/// From this length on, a secret cannot be guessed from the few bits of its hash that tell its mark from others.
const MIN_TAGGED_BYTES: usize = 20;

pub(super) fn apply<'a>(text: &'a [u8], secrets: &[Range<usize>]) -> Cow<'a, [u8]> {
    let mut masked = Cow::from(text);
    for secret in secrets {
        masked.to_mut()[secret.clone()].copy_from_slice(&mark(&text[secret.clone()]));
    }
    masked
}

fn mark(secret: &[u8]) -> Vec<u8> {
    let mut mark = START.to_vec();
    if secret.len() >= MIN_TAGGED_BYTES {
        mark.extend(format!("#{:06x}", xxhash_rust::xxh3::xxh3_64(secret) >> 40).bytes());
    }
    mark.resize(secret.len() - 1, b'*');
    mark.push(b']');
    mark
}

pub fn has_mark(text: &[u8]) -> bool {
    marks_in(text).next().is_some()
}

/// `after`, with each mark replaced by the secret in `before` that it stands for. `None` if one stands for none of them, or
/// for several. A mark that `before` has as plain text stays.
pub fn unmask(before: &[u8], after: &[u8]) -> Option<Vec<u8>> {
    let mut meanings = HashMap::<Vec<u8>, Option<&[u8]>>::new();
    let plain = marks_in(before).map(|place| (before[place.clone()].to_vec(), &before[place]));
    let hidden = search::find(before).into_iter().map(|place| (mark(&before[place.clone()]), &before[place]));
    for (mark, meaning) in plain.chain(hidden) {
        meanings.entry(mark).or_insert(Some(meaning)).take_if(|known| *known != meaning);
    }
    let mut restored = after.to_vec();
    for place in marks_in(after) {
        restored[place.clone()].copy_from_slice((*meanings.get(&after[place])?)?);
    }
    Some(restored)
}

/// Also those whose stars a model has miscounted. A bare `[masked]` is ordinary code.
fn marks_in(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text, START).filter_map(|start| {
        let rest = &text[start + START.len()..];
        let tag =
            rest.strip_prefix(b"#").map_or(0, |tag| 1 + tag.iter().take_while(|it| it.is_ascii_hexdigit()).count());
        let len = tag + rest[tag..].iter().take_while(|&&byte| byte == b'*').count();
        (len > 0 && rest.get(len) == Some(&b']')).then(|| start..start + START.len() + len + 1)
    })
}
