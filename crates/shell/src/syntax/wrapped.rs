//! A script that is given to another shell as an argument.

use super::reader::parse;
use super::tree::{Script, Word};

/// Whether `program`, a name or a path, is a shell that reads this syntax.
pub fn is_shell(program: &str) -> bool {
    matches!(program.rsplit('/').next(), Some("sh" | "bash" | "dash" | "zsh" | "ksh"))
}

/// The script in `bash -c 'SCRIPT'` and the like, if it is literal. It is `understood` only if
/// the shell is told to run nothing else, such as a profile.
pub fn wrapped_script(words: &[Word]) -> Option<Script> {
    let (shell, arguments) = words.split_first()?;
    shell.literal().filter(|shell| is_shell(shell))?;
    let mut arguments = arguments.iter();
    let mut letters = String::new();
    loop {
        let argument = arguments.next()?.literal()?;
        match argument.strip_prefix('-') {
            Some("-" | "-norc" | "-noprofile") => {}
            Some(long) if long.starts_with('-') => letters.push('-'),
            Some(cluster) => {
                letters.push_str(cluster);
                if cluster.ends_with('o') {
                    arguments.next()?.literal()?;
                }
            }
            None if letters.contains('c') => {
                let mut script = parse(argument);
                script.understood &= letters.chars().all(|letter| "ceoux".contains(letter));
                return Some(script);
            }
            None => return None,
        }
    }
}
