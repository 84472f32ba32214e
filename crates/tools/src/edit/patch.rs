//! The patch language: text in, sections out.

use std::iter::Peekable;

use super::line_numbers;

pub(super) const GRAMMAR: &str = r#"start: "*** Begin Patch" NL section+ "*** End Patch" NL?
section: add | delete | update
add: "*** Add File: " TEXT NL ("+" TEXT? NL)*
delete: "*** Delete File: " TEXT NL
update: "*** Update File: " TEXT NL (move hunks? | hunks)
move: "*** Move to: " TEXT NL
hunks: (header | line)+ ("*** End of File" NL)?
header: ("@@" | "@@ " TEXT) NL
line: (" " | "-" | "+") TEXT? NL
TEXT: /[^\n]+/
NL: "\n"
"#;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";

#[derive(Debug)]
pub(crate) enum Section<'a> {
    Add { path: &'a str, content: String },
    Delete { path: &'a str },
    Update { path: &'a str, move_to: Option<&'a str>, hunks: Vec<Hunk<'a>> },
}

impl<'a> Section<'a> {
    /// The file that it changes, and the one that it moves that file to.
    pub fn paths(&self) -> Vec<&'a str> {
        match *self {
            Self::Update { path, move_to: Some(target), .. } => vec![path, target],
            Self::Add { path, .. } | Self::Delete { path } | Self::Update { path, .. } => vec![path],
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Hunk<'a> {
    /// Lines to pass, one after another, before the search starts.
    pub anchors: Vec<&'a str>,
    /// How many lines a `@@ -1,3 +1,4 @@` header puts ahead of the hunk.
    pub hint: Option<usize>,
    pub lines: Vec<Line<'a>>,
    pub at_end: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Line<'a> {
    Keep(&'a str),
    Remove(&'a str),
    Insert(&'a str),
}

/// Lines with their numbers in the patch.
type Input<'a> = Peekable<std::vec::IntoIter<(usize, &'a str)>>;

pub(crate) fn parse(patch: &str) -> Result<Vec<Section<'_>>, String> {
    let mut input = body(patch)?;
    let mut sections = Vec::new();
    while let Some((number, line)) = input.next() {
        let path_after = |marker| line.trim().strip_prefix(marker).map(str::trim).filter(|path| !path.is_empty());
        if let Some(path) = path_after(ADD) {
            sections.push(Section::Add { path, content: added_content(&mut input)? });
        } else if let Some(path) = path_after(DELETE) {
            sections.push(Section::Delete { path });
        } else if let Some(path) = path_after(UPDATE) {
            let move_to = input.next_if(|(_, line)| line.starts_with(MOVE)).map(|(_, line)| line[MOVE.len()..].trim());
            let hunks = hunks(&mut input)?;
            if move_to == Some("") || (move_to.is_none() && hunks.is_empty()) {
                return Err(unexpected(number, line, &format!("must be followed by a hunk or by `{MOVE} PATH`")));
            }
            sections.push(Section::Update { path, move_to, hunks });
        } else if !line.trim().is_empty() {
            return Err(unexpected(
                number,
                line,
                &format!("should be `{ADD} PATH`, `{UPDATE} PATH` or `{DELETE} PATH`"),
            ));
        }
    }
    Ok(sections)
}

/// The lines between the two outer ones.
fn body(patch: &str) -> Result<Input<'_>, String> {
    // In a patch written with LF, a CR is part of an added file's content.
    let is_crlf = patch.trim_start().split('\n').next().is_some_and(|line| line.ends_with('\r'));
    let lines = patch.split('\n').map(|line| line.strip_suffix('\r').filter(|_| is_crlf).unwrap_or(line));
    let lines: Vec<_> = (1..).zip(lines).collect();
    let mut lines = trim_blank(&lines);
    if let [(_, first), inner @ .., (_, last)] = lines
        && let Some((_, word)) = first.split_once("<<")
        && word.trim().trim_matches(['\'', '"']) == last.trim()
    {
        lines = trim_blank(inner);
    }
    match lines {
        [(_, first), inner @ .., (_, last)] if first.trim() == BEGIN && last.trim() == END => {
            Ok(Vec::from(inner).into_iter().peekable())
        }
        [(_, first), ..] if first.trim() == BEGIN => {
            Err(format!("The last line is not `{END}`, so the patch may have been cut off. Send all of it again."))
        }
        _ => Err(format!("The first line must be `{BEGIN}`.")),
    }
}

fn trim_blank<'a, 'b>(lines: &'a [(usize, &'b str)]) -> &'a [(usize, &'b str)] {
    let has_text = |(_, line): &(usize, &str)| !line.trim().is_empty();
    match (lines.iter().position(has_text), lines.iter().rposition(has_text)) {
        (Some(first), Some(last)) => &lines[first..=last],
        _ => &[],
    }
}

fn added_content(input: &mut Input) -> Result<String, String> {
    let mut content = String::new();
    // Blank lines without a `+` are content only if more content follows.
    let mut blanks = 0;
    while let Some((number, line)) = input.next_if(|(_, line)| !line.trim_start().starts_with("*** ")) {
        match line.strip_prefix('+') {
            Some(text) => content.extend([&"\n".repeat(std::mem::take(&mut blanks)), text, "\n"]),
            None if line.trim().is_empty() => blanks += 1,
            None => return Err(unexpected(number, line, "is in an added file, so it must start with `+`")),
        }
    }
    Ok(content)
}

fn hunks<'a>(input: &mut Input<'a>) -> Result<Vec<Hunk<'a>>, String> {
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    // Wholly empty lines are kept lines, unless they only set a hunk apart from what follows.
    let mut blanks = 0;
    let in_section = |(_, line): &(usize, &str)| !line.starts_with("*** ") || line.trim_end() == END_OF_FILE;
    while let Some((number, line)) = input.next_if(in_section) {
        let line = line.strip_suffix('\r').unwrap_or(line);
        if line.is_empty() {
            blanks += 1;
        } else if let Some(header) = line.strip_prefix("@@") {
            finish(&mut hunks, &mut hunk, std::mem::take(&mut blanks));
            read_header(header, &mut hunk);
        } else if line.trim_end() == END_OF_FILE {
            hunk.at_end = true;
            finish(&mut hunks, &mut hunk, std::mem::take(&mut blanks));
        } else {
            hunk.lines.extend(std::iter::repeat_n(Line::Keep(""), std::mem::take(&mut blanks)));
            hunk.lines.push(match line.split_at_checked(1) {
                Some((" ", text)) => Line::Keep(text),
                Some(("-", text)) => Line::Remove(text),
                Some(("+", text)) => Line::Insert(text),
                _ => return Err(unexpected(number, line, "is in a hunk, so it must start with a space, `-` or `+`")),
            });
        }
    }
    finish(&mut hunks, &mut hunk, blanks);
    Ok(hunks)
}

/// Closes a hunk that has lines. One without keeps its anchors, which is how they stack.
fn finish<'a>(hunks: &mut Vec<Hunk<'a>>, hunk: &mut Hunk<'a>, blanks: usize) {
    if hunk.lines.iter().any(|line| !matches!(line, Line::Insert(_))) {
        hunk.lines.extend(std::iter::repeat_n(Line::Keep(""), blanks));
    }
    if !hunk.lines.is_empty() {
        hunks.push(std::mem::take(hunk));
    }
    hunk.at_end = false;
}

fn read_header<'a>(header: &'a str, hunk: &mut Hunk<'a>) {
    let header = header.strip_suffix("@@").map_or(header, str::trim_end);
    if let Some(hint) = line_hint(header) {
        hunk.hint = Some(hint);
    } else if !header.trim().is_empty() {
        hunk.anchors.push(header.strip_prefix(' ').unwrap_or(header));
    }
}

fn line_hint(header: &str) -> Option<usize> {
    let (old, _) = header.trim_start().strip_prefix('-')?.split_once(" +")?;
    let (start, count) = old.split_once(',').unwrap_or((old, "1"));
    let start: usize = start.parse().ok()?;
    // An empty range is numbered by the line before it.
    Some(if count.parse::<usize>().ok()? == 0 { start } else { start.saturating_sub(1) })
}

fn unexpected(number: usize, line: &str, rule: &str) -> String {
    let error = format!("Line {number} of the patch {rule}: {line}");
    if line_numbers::split(line.as_bytes()).is_some() { format!("{error}\n{}", line_numbers::ADVICE) } else { error }
}
