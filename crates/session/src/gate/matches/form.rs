//! The layouts in which search programs print their results. Options and the program's own settings choose one, so it
//! is judged from the lines.

/// What programs that search, and those around them, start their own messages with.
const MESSAGE_STARTS: [&str; 15] = [
    "rg: ",
    "grep: ",
    "egrep: ",
    "fgrep: ",
    "find: ",
    "[fd error]",
    "ERR: ",
    "ack: ",
    "xargs: ",
    "sort: ",
    "ls: ",
    "bash: ",
    "zsh:",
    "sh: ",
    "Binary file ",
];
const MAX_EXTENSION_BYTES: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// `path:12:text`, with context as `path-11-text`.
    Numbered,
    /// `path:text`, with context as `path-text`.
    Named {
        has_context: bool,
    },
    /// A path on a line of its own, then its matches, as `12:text` if `numbered`.
    Headed {
        numbered: bool,
    },
    /// `12:text`, from one file.
    OnlyNumbered,
    /// `path:12`
    Counts,
    Paths,
    /// Anything else.
    Lines,
}

impl Form {
    pub fn of(sample: &[String]) -> Self {
        let all: Vec<&str> = sample.iter().map(String::as_str).filter(|line| !Self::Lines.is_message(line)).collect();
        let lines: Vec<&str> = all.iter().copied().filter(|line| !line.is_empty() && *line != "--").collect();
        let count = |test: &dyn Fn(&str) -> bool| lines.iter().filter(|line| test(line)).count();
        let is_most = |count: usize| count * 5 > lines.len() * 4;
        let has_context = all.contains(&"--");

        let is_numbered = |line: &str| named_path(line).is_some_and(|path| has_number(&line[path.len() + 1..], ':'));
        let is_context = |line: &str| line.match_indices('-').any(|(at, _)| has_number(&line[at + 1..], '-'));
        let starts_numbered = |line: &str| has_number(line, ':') || has_number(line, '-');
        let is_named = |line: &str| named_path(line).is_some_and(looks_like_path);
        let is_count = |line: &str| counted_path(line).is_some_and(|(path, _)| named_path(line) == Some(path));
        let mut headings = all.split(|line| line.is_empty()).filter_map(|group| group.first());

        let with_number = count(&|line| has_number(line, ':'));
        if with_number > 0 && count(&starts_numbered) * 2 >= lines.len() {
            let is_headed = lines.first().is_some_and(|first| !starts_numbered(first) || all.contains(&""));
            if is_headed { Self::Headed { numbered: true } } else { Self::OnlyNumbered }
        } else if count(&is_numbered) > 0 && is_most(count(&|line| is_numbered(line) || is_context(line))) {
            Self::Numbered
        } else if is_most(count(&is_count)) && !repeats_a_path(&lines) {
            Self::Counts
        } else if is_most(count(&is_named)) || (has_context && count(&is_named) * 50 > lines.len()) {
            Self::Named { has_context }
        } else if count(&looks_like_path) * 4 > lines.len() * 3 {
            Self::Paths
        } else if all.contains(&"") && headings.all(|heading| looks_like_path(heading)) {
            Self::Headed { numbered: false }
        } else {
            Self::Lines
        }
    }

    /// Whether a line is not a result, but a word from the program about the search.
    pub fn is_message(self, line: &str) -> bool {
        let unprefixed = line.strip_prefix("/usr").unwrap_or(line);
        let unprefixed = unprefixed.strip_prefix("/bin/").unwrap_or(line);
        // Where a line need not start with a path or a number, these could be matches.
        let is_labelled = !matches!(self, Self::Lines | Self::Headed { numbered: false })
            && ["fatal: ", "error: ", "warning: ", "["].iter().any(|start| line.starts_with(start))
            && (!line.starts_with('[') || line.ends_with(']'));
        is_labelled
            || MESSAGE_STARTS.iter().any(|start| unprefixed.starts_with(start))
            || (line.ends_with(')') && line.contains(": binary file matches (found "))
    }
}

/// Whether `text` starts with a number and then `separator`.
pub(super) fn has_number(text: &str, separator: char) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.len() < text.len() && rest.starts_with(separator)
}

/// The path in `path:12:text`.
pub(super) fn numbered_path(line: &str) -> Option<&str> {
    likeliest_path(line, line.match_indices(':').map(|(at, _)| at).filter(|at| has_number(&line[at + 1..], ':')))
}

/// The path in `path:text`.
pub(super) fn named_path(line: &str) -> Option<&str> {
    likeliest_path(line, line.match_indices(':').map(|(at, _)| at))
}

/// The two parts of `path:12`.
pub(super) fn counted_path(line: &str) -> Option<(&str, u64)> {
    let (path, count) = line.rsplit_once(':')?;
    Some((path, count.parse().ok()?))
}

/// A name can hold colons. It ends at the first of `ends`, unless going on within the word gives it an extension.
fn likeliest_path(line: &str, mut ends: impl Iterator<Item = usize>) -> Option<&str> {
    let first = ends.next()?;
    if has_extension(&line[..first]) || line[..first].ends_with("akefile") {
        return Some(&line[..first]);
    }
    let word_end = line[first..].find([' ', '\t', '(', '"', '=']).map_or(line.len(), |at| first + at);
    let longer = ends.take_while(|&end| end < word_end).find(|&end| has_extension(&line[..end]));
    Some(&line[..longer.unwrap_or(first)])
}

fn has_extension(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| {
        (1..=MAX_EXTENSION_BYTES).contains(&extension.len()) && extension.bytes().all(|b| b.is_ascii_alphanumeric())
    })
}

fn looks_like_path(text: &str) -> bool {
    match text.split_once(char::is_whitespace) {
        None => text.contains('/') || has_extension(text),
        Some((first_word, _)) => first_word.contains('/') && !first_word.starts_with("//"),
    }
}

fn repeats_a_path(lines: &[&str]) -> bool {
    lines.windows(2).any(|pair| named_path(pair[0]) == named_path(pair[1]))
}
