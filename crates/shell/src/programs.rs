//! What well-known programs do with the files they are given.

use crate::options::{self, Options, Valued};
use crate::syntax::Word;
use crate::window::Window;

/// How many programs that run programs, such as `env` and `bash -c`, are looked through.
pub const MAX_WRAPPERS: usize = 8;

pub enum Role<'a> {
    /// Prints these files, or its input if there are none.
    Prints {
        files: Vec<&'a Word>,
        /// The lines that it prints of each. `None` if it rewrites or reorders them.
        window: Option<Window>,
        numbered: bool,
    },
    /// Prints a diff, or text from a repository.
    PrintsDiff,
    /// Runs these commands, with arguments or a folder that we cannot know if `opaque`.
    Runs {
        commands: Vec<&'a [Word]>,
        opaque: bool,
    },
    Other,
}

pub fn role<'a>(program: &str, arguments: &'a [Word]) -> Role<'a> {
    match program {
        "git" if git_prints_diff(arguments) => Role::PrintsDiff,
        "gh" => match Options::parse(arguments, Valued("R", &["repo"])).operands[..] {
            [noun, verb, ..] if noun.text == "pr" && verb.text == "diff" => Role::PrintsDiff,
            _ => Role::Other,
        },
        "diff" | "colordiff" | "sdiff" if !Options::parse(arguments, Valued::default()).has(&["q", "brief"]) => {
            Role::PrintsDiff
        }
        "find" => Role::Runs { commands: find_commands(arguments), opaque: true },
        "xargs" => Role::Runs { commands: vec![Options::leading(arguments, options::XARGS).1], opaque: true },
        _ => reader(program, arguments).or_else(|| wrapper(program, arguments)).unwrap_or(Role::Other),
    }
}

fn reader<'a>(program: &str, arguments: &'a [Word]) -> Option<Role<'a>> {
    let valued = match program {
        "cat" | "zcat" | "more" | "less" | "rev" | "tee" | "tr" => Valued::default(),
        "head" | "tail" => options::HEAD_OR_TAIL,
        "nl" => Valued("bdfhilnsvw", &[]),
        "bat" | "batcat" => Valued("lrHm", &["language", "line-range", "style", "paging", "color", "theme"]),
        "tac" => Valued("s", &[]),
        "cut" => Valued("bcdf", &[]),
        "fold" | "fmt" => Valued("w", &[]),
        "expand" => Valued("t", &[]),
        "column" => Valued("cos", &[]),
        "iconv" => Valued("fto", &[]),
        "jq" | "yq" => Valued("f", &["from-file", "indent"]),
        "sort" => options::SORT,
        "uniq" => options::UNIQ,
        "sed" | "gsed" => options::SED,
        "awk" | "gawk" | "mawk" => options::AWK,
        "grep" | "egrep" => options::GREP,
        "rg" => options::RIPGREP,
        _ => return None,
    };
    let mut options = Options::parse(arguments, valued);
    let mut numbered = false;
    let mut window = match program {
        "bat" | "batcat" if options.has(&["r", "line-range"]) => Some(Window::Unknown),
        "cat" | "zcat" | "more" | "less" | "tee" | "nl" | "bat" | "batcat" | "expand" => Some(Window::ALL),
        "head" => Some(Window::of_head(&options)),
        "tail" => Some(Window::of_tail(&options)),
        _ => None,
    };
    match program {
        "cat" | "bat" | "batcat" => numbered = options.has(&["n", "b", "number", "number-nonblank"]),
        "nl" => numbered = true,
        "tail" if options.has(&["f", "F", "follow"]) => return None,
        "tail" | "less" | "more" => options.operands.retain(|operand| !operand.text.starts_with('+')),
        "sort" | "iconv" if options.has(&["o", "output"]) => return None,
        "tee" | "tr" => options.operands.clear(),
        "sed" | "gsed" if options.has(&["i", "in-place"]) => return None,
        "sed" | "gsed" => {
            let scripts = options.take_scripts(&["e", "expression"], &["f", "file"]);
            if options.has(&["n", "quiet", "silent"]) {
                window = Some(selected_lines(&[&scripts.join(";")], &options, Window::of_sed));
            } else if matches!(scripts[..], [script] if Window::of_printing_sed(script).is_some()) {
                window = Some(selected_lines(&scripts, &options, Window::of_printing_sed));
            }
        }
        "awk" | "gawk" | "mawk" => {
            let scripts = options.take_scripts(&[], &["f", "file"]);
            let prints_numbers = ["print NR", "print FNR", "\", NR", "\",NR", "\", FNR", "\",FNR"];
            numbered = scripts.iter().any(|script| prints_numbers.iter().any(|text| script.contains(text)));
            options.operands.retain(|operand| !operand.text.contains('='));
            if scripts.iter().any(|script| script.contains("NR")) {
                window = Some(selected_lines(&scripts, &options, Window::of_awk));
            }
        }
        "jq" | "yq" if options.has(&["n", "null-input", "i", "inplace"]) => return None,
        "jq" | "yq" => {
            let named = options.names().filter(|name| ["arg", "argjson", "slurpfile", "rawfile"].contains(name));
            let named = (2 * named.count()).min(options.operands.len());
            options.operands.drain(..named);
            options.take_scripts(&[], &["f", "from-file"]);
        }
        "grep" | "egrep" | "rg" => {
            let patterns = options.take_scripts(&["e", "regexp"], &["f", "file"]);
            let every_line = patterns.iter().any(|pattern| ["", "^", "$", ".", ".*", "^.*$"].contains(pattern));
            let summary = options.has(&["c", "l", "L", "q", "count", "files", "files-with-matches", "quiet"]);
            if summary || !(every_line || options.has(&["v", "invert-match", "passthru"])) {
                return None;
            }
            numbered = options.has(&["n", "line-number"]);
            let drops_lines = patterns.contains(&".") || options.has(&["v", "invert-match", "m", "max-count"]);
            window = (!drops_lines).then_some(Window::ALL);
        }
        _ => {}
    }
    Some(Role::Prints { files: options.operands, window, numbered })
}

/// The lines that `sed` or `awk` selects. Both count on from one file to the next, so only one file's are known.
fn selected_lines(scripts: &[&str], options: &Options, read_script: fn(&str) -> Option<Window>) -> Window {
    match scripts {
        [script] if options.operands.len() <= 1 => read_script(script).unwrap_or(Window::Unknown),
        _ => Window::Unknown,
    }
}

/// Whether the program runs the command in its other arguments, as `env` and `sudo` do.
pub fn is_wrapper(program: &str) -> bool {
    wrapper_options(program).is_some()
}

fn wrapper_options(program: &str) -> Option<Valued> {
    Some(match program {
        "command" | "builtin" | "nohup" | "busybox" | "setsid" | "coproc" | "noglob" | "taskset" => Valued::default(),
        "exec" => Valued("a", &[]),
        "env" => Valued("uC", &["unset", "chdir"]),
        "time" => Valued("fo", &["format", "output"]),
        "timeout" => options::TIMEOUT,
        "nice" => Valued("n", &["adjustment"]),
        "ionice" => Valued("cn", &["class", "classdata"]),
        "stdbuf" => Valued("eio", &["error", "input", "output"]),
        "sudo" | "doas" => Valued("CDghpRrTtUu", &["chdir", "group", "host", "prompt", "user"]),
        _ => return None,
    })
}

fn wrapper<'a>(program: &str, arguments: &'a [Word]) -> Option<Role<'a>> {
    let (options, rest) = Options::leading(arguments, wrapper_options(program)?);
    let skipped = match program {
        "command" if options.has(&["v", "V"]) => return None,
        "timeout" | "taskset" => 1,
        _ => rest.iter().take_while(|word| word.text == "-" || word.text.contains('=')).count(),
    };
    Some(Role::Runs { commands: vec![rest.get(skipped..)?], opaque: options.has(&["C", "chdir"]) })
}

fn find_commands(arguments: &[Word]) -> Vec<&[Word]> {
    let clauses = arguments.split(|word| matches!(word.literal(), Some(";" | "+")));
    let commands = clauses.filter_map(|clause| {
        let exec =
            clause.iter().position(|word| matches!(word.literal(), Some("-exec" | "-execdir" | "-ok" | "-okdir")))?;
        clause.get(exec + 1..)
    });
    commands.collect()
}

fn git_prints_diff(arguments: &[Word]) -> bool {
    let Some((subcommand, arguments)) = Options::leading(arguments, options::GIT).1.split_first() else { return false };
    let options = Options::parse(arguments, Valued("nGSL", &[]));
    let patch = options.has(&["p", "u", "U", "L", "patch", "unified"]);
    let summary = options.has(&["stat", "shortstat", "numstat", "name-only", "name-status", "quiet", "check"]);
    match subcommand.text.as_str() {
        "diff" | "show" | "range-diff" => patch || !summary,
        "blame" | "annotate" => true,
        "log" | "diff-tree" | "cat-file" => patch,
        "stash" => patch && options.operands.first().is_some_and(|verb| verb.text == "show"),
        "format-patch" => options.has(&["stdout"]),
        _ => false,
    }
}
