//! The names by which models know a tool and its arguments from other agents.

/// What a tool understands beyond its spec. Names match in any letter case, with or without `_` and `-`.
#[derive(Debug, Clone, Copy, Default)]
pub struct OtherNames {
    pub tool: &'static [&'static str],
    /// An argument's own name, and its other names.
    pub arguments: &'static [(&'static str, &'static [&'static str])],
    /// Arguments that it takes although its spec leaves them out, each with its type in JSON Schema.
    pub unlisted: &'static [(&'static str, &'static str)],
    /// Arguments that it has no use for, and without which a call still does what was meant.
    pub unneeded: &'static [&'static str],
}

impl OtherNames {
    /// Whether `name` stands for the argument whose own name is `own`.
    pub fn is_name_of(&self, own: &str, name: &str) -> bool {
        let mut others = self.arguments.iter().filter(|(argument, _)| *argument == own).flat_map(|(_, others)| *others);
        is_same_name(own, name) || others.any(|other| is_same_name(other, name))
    }
}

/// Whether two names differ only in style, as `filePath` and `file_path` do.
pub fn is_same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !matches!(byte, b'_' | b'-')).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}
