//! Reading a file of git's settings. Asking git would cost a process at every start.

use std::ops::Range;

/// The settings that can make git run no program, as `section.key`, or `section.*.key` for one with a subsection.
const HARMLESS: &[&str] = &[
    "branch.*.description",
    "branch.*.merge",
    "branch.*.pushremote",
    "branch.*.rebase",
    "branch.*.remote",
    "commit.gpgsign",
    "core.autocrlf",
    "core.bare",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.repositoryformatversion",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.symlinks",
    "core.worktree",
    "extensions.objectformat",
    "extensions.partialclone",
    "extensions.refstorage",
    "extensions.relativeworktrees",
    "extensions.worktreeconfig",
    "gc.auto",
    "index.sparse",
    "init.defaultbranch",
    "lfs.repositoryformatversion",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "push.default",
    "remote.*.fetch",
    "remote.*.mirror",
    "remote.*.partialclonefilter",
    "remote.*.promisor",
    "remote.*.push",
    "remote.*.pushurl",
    "remote.*.tagopt",
    "remote.*.url",
    "submodule.*.active",
    "submodule.*.url",
    "submodule.active",
    "user.email",
    "user.name",
];

#[derive(Debug)]
pub struct Setting {
    /// In lower case, as in `core.hookspath`. A subsection is written `*`.
    pub name: String,
    subsection: Vec<u8>,
    pub value: Vec<u8>,
    /// From its key to the end of its value.
    place: Range<usize>,
}

impl Setting {
    /// An address with `::` names a program.
    fn is_harmless(&self) -> bool {
        let names_program = self.name.ends_with("url") && self.value.windows(2).any(|pair| pair == b"::");
        HARMLESS.contains(&self.name.as_str()) && !names_program
    }

    fn is_like(&self, other: &Self) -> bool {
        (&self.name, &self.subsection, &self.value) == (&other.name, &other.subsection, &other.value)
    }
}

/// What git would refuse comes as a setting with no name.
pub fn parse(text: &[u8]) -> Vec<Setting> {
    let (mut settings, mut section, mut subsection) = (Vec::new(), String::new(), Vec::new());
    let mut rest = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    while let Some(&first) = rest.first() {
        let start = text.len() - rest.len();
        if first.is_ascii_whitespace() {
            rest = &rest[1..];
        } else if b"#;".contains(&first) {
            take_while(&mut rest, |byte| byte != b'\n');
        } else if let Some(header) = read_header(&mut rest) {
            (section, subsection) = header;
        } else {
            let key = lower_case(take_while(&mut rest, is_in_name));
            let value = read_value(&mut rest);
            let name = if key.is_empty() { key } else { format!("{section}.{key}") };
            settings.push(Setting {
                name,
                subsection: subsection.clone(),
                value,
                place: start..text.len() - rest.len(),
            });
        }
    }
    settings
}

/// `new` without the settings that `old` lacks and that could make git run a program. `None` if it has none.
pub(crate) fn without_new_programs(old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let (known, mut kept) = (parse(old), new.to_vec());
    for setting in parse(new).into_iter().rev() {
        if !setting.is_harmless() && !known.iter().any(|other| other.is_like(&setting)) {
            kept.drain(setting.place);
        }
    }
    (kept != new).then_some(kept)
}

/// Moves on only if there is a whole one.
fn read_header(text: &mut &[u8]) -> Option<(String, Vec<u8>)> {
    let mut rest = text.strip_prefix(b"[")?;
    let (mut section, mut subsection) = (lower_case(take_while(&mut rest, is_in_name)), Vec::new());
    if let Some(older_form) = rest.strip_prefix(b".") {
        rest = older_form;
        subsection = take_while(&mut rest, |byte| is_in_name(byte) || byte == b'.').to_vec();
        section += ".*";
    }
    take_while(&mut rest, |byte| b" \t\r".contains(&byte));
    if let Some(quoted) = rest.strip_prefix(b"\"") {
        rest = quoted;
        loop {
            match *rest.split_off_first()? {
                b'"' => break,
                b'\n' => return None,
                b'\\' => subsection.push(*rest.split_off_first().filter(|byte| **byte != b'\n')?),
                byte => subsection.push(byte),
            }
        }
        section += ".*";
    }
    *text = rest.strip_prefix(b"]")?;
    Some((section, subsection))
}

/// Stops at the line break that ends it.
fn read_value(rest: &mut &[u8]) -> Vec<u8> {
    take_while(rest, |byte| b" \t".contains(&byte));
    *rest = rest.strip_prefix(b"=").unwrap_or(rest);
    let (mut value, mut is_quoted) = (Vec::new(), false);
    loop {
        *rest = match *rest {
            [] | [b'\n', ..] => return value.trim_ascii().to_vec(),
            [b'\\', b'\n', after @ ..] | [b'\\', b'\r', b'\n', after @ ..] => after,
            [b'"', after @ ..] => {
                is_quoted = !is_quoted;
                after
            }
            [b'#' | b';', after @ ..] if !is_quoted => {
                &after[after.iter().position(|&byte| byte == b'\n').unwrap_or(after.len())..]
            }
            [b'\\', byte, after @ ..] | [byte, after @ ..] => {
                value.push(*byte);
                after
            }
        };
    }
}

fn take_while<'a>(rest: &mut &'a [u8], fits: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| fits(byte)).count());
    taken
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

fn lower_case(name: &[u8]) -> String {
    name.iter().map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn each_way_of_writing_a_setting_is_read() {
        let text = "\u{feff}[Core] HooksPath = \"a #b\" ; c\r\n[includeIf \"gitdir:\\\"]\"]\n\tpath=x\\\r\ny\n[a.b]c";
        let read: Vec<_> = parse(text.as_bytes()).into_iter().map(|it| (it.name, it.value)).collect();
        let expected = [("core.hookspath", "a #b"), ("includeif.*.path", "xy"), ("a.*.c", "")];
        assert_eq!(read, expected.map(|(name, value)| (name.to_owned(), value.as_bytes().to_vec())));
    }

    #[test]
    fn git_finds_no_new_program_in_what_is_kept() {
        const PIECES: [&str; 14] = [
            "[core]",
            "[user]",
            "[remote \"a\"]",
            "\n",
            "\n",
            "\r\n",
            "pager = x",
            "name = n",
            "url = u",
            "\\",
            "\"",
            "#",
            " ",
            "[",
        ];
        let (file, mut random) = (tempfile::NamedTempFile::new().unwrap(), fastrand::Rng::with_seed(1));
        for _ in 0..400 {
            let text: String = (0..random.usize(2..9)).map(|_| random.choice(PIECES).unwrap()).collect();
            let text = format!("[user]\n{text}\n[core]\npager = y").into_bytes();
            std::fs::write(&file, without_new_programs(b"", &text).unwrap_or(text.clone())).unwrap();
            let mut git = Command::new("git");
            let listed = git.args(["config", "--list", "--name-only", "--file"]).arg(file.path()).output().unwrap();
            assert!(!String::from_utf8_lossy(&listed.stdout).contains("pager"), "{}", String::from_utf8_lossy(&text));
        }
        let old = b"[core]\npager = less\n";
        assert_eq!(without_new_programs(old, &[old, &b"[branch \"a\"]\nremote = origin\n"[..]].concat()), None);
    }
}
