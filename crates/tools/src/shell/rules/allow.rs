//! What an `allow` rule may cover, and which prefixes may become one.

use uncut_shell::programs;
use uncut_shell::syntax::{self, Body, Form, Redirect, RedirectKind, Script, Word};

use super::index::Index;
use super::rule::{Rule, Verdict};

/// A longer prefix is a script, which nobody could review as a rule.
const MAX_PREFIX_BYTES: usize = 500;

/// Whatever comes first, a later argument can make these run anything.
const OPEN_ENDED: &str = ". alias awk chroot eval find flock gawk mawk nsenter parallel script sed source ssh strace su \
                          trap unshare watch xargs";
/// These run what an option or their first operand names. Versions are left off, as in `python3.13`.
const LAUNCHERS: &str = "bun bundle bunx cargo conda deno docker dotnet fish git go java julia kubectl lua make node \
                         nodejs npm npx osascript perl php pipx pnpm podman poetry pwsh py pypy python Rscript ruby \
                         rustup tclsh uv uvx yarn";
const LAUNCHING_VERBS: &[&str] = &["dlx", "eval", "exec", "run", "tool", "x"];

/// The script's commands that no rule allows. `None` if it does anything that no prefix could vouch for.
pub fn uncovered<'a>(rules: &[Rule], script: &'a Script) -> Option<Vec<Vec<&'a str>>> {
    let index = Index::new(rules.iter().filter(|rule| rule.verdict == Verdict::Allow));
    let mut commands = Vec::new();
    for words in plain_commands(script)? {
        // A glob may follow the prefix, since any argument may.
        let literal: Vec<_> = words.iter().map_while(|word| word.literal()).collect();
        let candidates = index.candidates(literal.first().unwrap_or(&""), literal.get(1).into_iter());
        if !candidates
            .iter()
            .any(|rule| rule.matches(&literal) && (rule.glob.is_none() || literal.len() == words.len()))
        {
            commands.push(literal);
        }
    }
    Some(commands)
}

pub fn needs_no_question(rules: &[Rule], script: &Script) -> bool {
    let rules: Vec<_> = rules.iter().filter(|rule| rule.verdict == Verdict::Sandboxed).collect();
    let is_spared = |words: &&[Word]| {
        let texts: Vec<_> = words.iter().map(|word| word.literal().unwrap_or(&word.text)).collect();
        let only_reads = || {
            shlex::try_join(texts.iter().copied()).is_ok_and(|line| uncut_shell::is_read_only(&syntax::parse(&line)))
        };
        rules.iter().any(|rule| rule.matches(&texts)) || only_reads()
    };
    !rules.is_empty() && plain_commands(script).is_some_and(|commands| commands.iter().all(is_spared))
}

/// The words of each command. `None` if the script does more than run them.
fn plain_commands(script: &Script) -> Option<Vec<&[Word]>> {
    if !script.understood || script.pipelines.is_empty() {
        return None;
    }
    let mut commands = Vec::new();
    for stage in script.stages() {
        if !stage.redirects.iter().all(touches_no_file) {
            return None;
        }
        match &stage.body {
            Body::Simple(command) if command.assignments.is_empty() => commands.push(&command.words[..]),
            Body::Group(_) | Body::Subshell(_) => {}
            Body::Simple(_) | Body::Control { .. } => return None,
        }
    }
    commands.iter().copied().flatten().all(|word| word.form != Form::Computed).then_some(commands)
}

/// The shell opens a redirection's file itself, and would do so outside the sandbox.
fn touches_no_file(redirect: &Redirect) -> bool {
    redirect.target.literal().is_some_and(|target| match redirect.kind {
        RedirectKind::Read | RedirectKind::Replace | RedirectKind::Append => target == "/dev/null",
        RedirectKind::Duplicate | RedirectKind::Text => true,
    })
}

/// False for a prefix that would let any program run, such as a wrapper or a bare interpreter.
pub fn is_fit_to_save(prefix: &[String]) -> bool {
    let Some((path, arguments)) = prefix.split_first() else { return false };
    let program = path.rsplit('/').next().unwrap_or(path);
    let is_among = |names: &str, program: &str| names.split(' ').any(|name| name == program);
    if prefix.concat().len() > MAX_PREFIX_BYTES
        || prefix.iter().any(|word| word.contains(char::is_control))
        || is_among(OPEN_ENDED, program)
        || programs::is_wrapper(program)
    {
        return false;
    }
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if !syntax::is_shell(unversioned) && !is_among(LAUNCHERS, unversioned) {
        return true;
    }
    let is_lead_in = |word: &str| LAUNCHING_VERBS.contains(&word) || (word == "-m" && unversioned.starts_with("py"));
    match arguments.iter().position(|word| !is_lead_in(word)).map(|at| &arguments[at..]) {
        Some([target, ..]) if target.starts_with(['-', '+']) || target.starts_with("/dev/") => false,
        // As in `uv run python`.
        Some(launched) => is_fit_to_save(launched),
        None => false,
    }
}
