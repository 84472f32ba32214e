//! Finds where a message names a file.

/// Whether `message` names the file at the absolute `path`.
pub fn names_file(message: &str, path: &str) -> bool {
    mentions(message, path).any(|written| is_tail_of(written, path))
}

/// The paths in `message` that may stand for the file at the absolute `path`, as they are written.
pub(crate) fn mentions<'a>(message: &'a str, path: &'a str) -> impl Iterator<Item = &'a str> {
    let name = path.rsplit('/').next().unwrap_or(path);
    message.match_indices(name).filter_map(move |(at, _)| {
        let (before, after) = message.split_at(at + name.len());
        // The file's own folders may have spaces or any script in their names.
        let mut tails = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
        let tail = tails.find(|tail| before.ends_with(tail))?;
        let lead = before[..before.len() - tail.len()].trim_end_matches(is_path_char);
        let written = &before[lead.len()..];
        // A file called `test` is not named by that word in a sentence.
        let is_word = written.chars().all(|letter| letter.is_ascii_lowercase());
        let is_marked = lead.ends_with(['`', '"', '\'', '@']);
        let goes_on = after.strip_prefix(['.', '-', '_', '/']).unwrap_or(after).starts_with(is_name_char);
        (!goes_on && (is_marked || !is_word)).then_some(written)
    })
}

/// Whether `written` is `path` with some of its first folders left out.
pub(crate) fn is_tail_of(written: &str, path: &str) -> bool {
    let mut own = path.rsplit('/');
    written.rsplit('/').take_while(|part| !["", ".", "..", "~"].contains(part)).all(|part| own.next() == Some(part))
}

/// Only ASCII goes on with a name, since some scripts put no space after a word.
fn is_name_char(letter: char) -> bool {
    letter.is_ascii_alphanumeric()
}

fn is_path_char(letter: char) -> bool {
    is_name_char(letter) || "._-/~".contains(letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_by_any_tail_of_its_path() {
        let named = "Review docs/plan.md.|@docs/plan.md, please|`plan.md`|\"./docs/plan.md\"|(plan.md)|plan.md:12|plan.md's end|\
                     /my work/docs/plan.md?|[it](docs/plan.md#goals)|**plan.md**|请看plan.md吧|~/docs/plan.md|plan.md...";
        for message in named.split('|') {
            assert!(names_file(message, "/my work/docs/plan.md"), "{message}");
        }
        for message in
            ["old_plan.md", "plan.mdx", "plan.md.bak", "src/plan.md", "mydocs/plan.md", "the plan", ".plan.md"]
        {
            assert!(!names_file(message, "/my work/docs/plan.md"), "{message}");
        }
        assert!(names_file("Read 'my plan.md' now", "/p/my plan.md"));
    }

    #[test]
    fn a_plain_word_names_a_file_only_when_it_is_marked() {
        assert!(!names_file("run the test again", "/p/test"));
        assert!(names_file("run `test` again", "/p/test") && names_file("run ./test", "/p/test"));
        assert!(names_file("Fix the Makefile.", "/p/Makefile"));
    }
}
