//! The parsers without their tools, for the targets in `fuzz/`.

use std::path::Path;

use uncut_shell::syntax;

use crate::edit::patch::{self, Section};
use crate::edit::{hunks, replace};
use crate::shell::classify;
use crate::{Rule, Rules, Verdict};

/// Applies each of the patch's updates to `content`, whichever file it names.
pub fn apply_patch(content: &[u8], patch: &str) -> Result<Vec<u8>, String> {
    patch::parse(patch)?.iter().try_fold(content.to_vec(), |content, section| match section {
        Section::Update { hunks, .. } => Ok(hunks::apply(&content, hunks)?.0),
        _ => Ok(content),
    })
}

pub fn replace(content: &[u8], old: &str, new: &str, all: bool) -> Result<Vec<u8>, String> {
    let allowed = if all { replace::Occurrences::Any } else { replace::Occurrences::One };
    Ok(replace::apply(content, old, new, allowed)?.0)
}

#[derive(Debug)]
pub struct Judgement {
    pub is_read_only: bool,
    pub is_allowed: bool,
    pub is_restricted: bool,
}

/// Under rules that allow `ls` and `cat`, and forbid `rm`.
pub fn judge(command: &str) -> Judgement {
    let rule =
        |program: &str, verdict| Rule { glob: None, pattern: vec![vec![program.into()]], verdict, justification: None };
    let list = vec![rule("ls", Verdict::Allow), rule("cat", Verdict::Allow), rule("rm", Verdict::Forbidden)];
    let (rules, script) = (Rules::new(list, |_| Ok(())), syntax::parse(command));
    let _ = crate::shell::inline_patch::recognise(command);
    classify::document(command, &uncut_shell::printed(&script, Path::new("/project"), Some(Path::new("/home"))));
    rules.prefix_to_offer(&script, None);
    Judgement {
        is_read_only: uncut_shell::is_read_only(&script),
        is_allowed: rules.allow(&script),
        is_restricted: rules.restriction(command, &script).is_some(),
    }
}
