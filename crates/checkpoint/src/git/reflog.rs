//! A reflog is a list of entries that each stand alone. The list of stashes is one.

use std::collections::HashSet;

/// `current` without the entries that came between `before` and `after`, and with those that went.
pub(crate) fn revert(current: &[u8], before: &[u8], after: &[u8]) -> Vec<u8> {
    let [in_current, in_before, in_after] =
        [current, before, after].map(|log| entries(log).map(identity).collect::<HashSet<_>>());
    let earlier =
        entries(before).filter(|line| in_current.contains(identity(line)) || !in_after.contains(identity(line)));
    let later =
        entries(current).filter(|line| !in_before.contains(identity(line)) && !in_after.contains(identity(line)));
    earlier.chain(later).flatten().copied().collect()
}

/// The id that the last entry led to.
pub(crate) fn newest(log: &[u8]) -> Option<&[u8]> {
    entries(log).last()?.split(|&byte| byte == b' ').nth(1)
}

fn entries(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    log.split_inclusive(|&byte| byte == b'\n')
}

/// All but the id that an entry came from, which git rewrites when it drops the entry before.
fn identity(line: &[u8]) -> &[u8] {
    line.splitn(2, |&byte| byte == b' ').last().unwrap_or(line)
}

#[cfg(test)]
mod tests {
    #[test]
    fn later_entries_stay_behind_those_that_come_back() {
        let reverted = super::revert(b"0 b\nb c\nc d\n", b"0 a\na b\n", b"0 b\nb c\n");
        assert_eq!(reverted, b"0 a\na b\nc d\n");
    }
}
