//! Tells whether a short program in another language prints files, as `python -c "print(open('f').read())"` does.
//!
//! It goes by the usual calls, and parses nothing. A wrong yes only means that a log is paged and not digested.

use crate::options::{Options, Valued};
use crate::syntax::{Form, Redirect, RedirectKind, Word};

/// The calls whose first argument is a file to read.
const OPENS: [&str; 7] =
    ["open(", "Path(", "readFileSync(", "readFile(", "createReadStream(", "File.read(", "File.readlines("];
const READS: [&str; 8] = [
    "open(",
    ".read_text(",
    ".read_bytes(",
    "readFileSync(",
    "readFile(",
    "createReadStream(",
    "File.read(",
    "File.readlines(",
];
const PRINTS: [&str; 6] = ["print", "stdout", "console.log", "puts", "console.dir", "console.info"];
/// A program that also writes files or runs code prints a log of its work.
const WORKS: [&str; 21] = [
    "write_text(",
    "write_bytes(",
    "writeFile",
    "File.write",
    "'w'",
    "\"w\"",
    "'wb'",
    "\"wb\"",
    ", 'a')",
    ", \"a\")",
    "subprocess",
    "Popen(",
    "popen(",
    "urlopen(",
    "system(",
    "child_process",
    "exec(",
    "eval(",
    "pytest.main",
    "unittest.main",
    "assert ",
];

/// The files that a program given with `-c` or `-e` prints. The list is empty if they cannot be named.
pub fn printed_by_argument(words: &[Word]) -> Option<Vec<Word>> {
    let (options, rest) = interpreter_options(words)?;
    // Node prints the value of a program given with `-p`.
    let (printing, plain) = (options.values(&["p", "print"]).pop(), options.values(&["c", "e", "eval"]).pop());
    // In `-pe PROGRAM`, the `e` is read as the value of `-p`.
    if let (Some("e"), [program, operands @ ..]) = (printing, rest) {
        return printed_files(&program.text, true, operands);
    }
    printed_files(printing.or(plain)?, printing.is_some(), rest)
}

/// The same for a program on standard input.
pub fn printed_by_heredoc(words: &[Word], redirects: &[Redirect]) -> Option<Vec<Word>> {
    let heredoc = redirects.iter().find(|redirect| redirect.kind == RedirectKind::Text)?;
    let operands: &[Word] = match interpreter_options(words)?.1 {
        [] => &[],
        [dash, operands @ ..] if dash.text == "-" => operands,
        _ => return None,
    };
    printed_files(&heredoc.target.text, false, operands)
}

fn interpreter_options(words: &[Word]) -> Option<(Options<'_>, &[Word])> {
    let (first, arguments) = words.split_first()?;
    let valued = match first.program()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "python" | "pypy" => Valued("cmWX", &[]),
        "node" | "nodejs" | "bun" => Valued("epr", &["eval", "print", "require"]),
        "ruby" => Valued("erI", &[]),
        "uv" | "poetry" if arguments.first()?.text == "run" => {
            return interpreter_options(arguments.get(1..).filter(|rest| rest.iter().all(|word| word.text != "run"))?);
        }
        _ => return None,
    };
    Some(Options::leading(arguments, valued))
}

fn printed_files(program: &str, prints_value: bool, operands: &[Word]) -> Option<Vec<Word>> {
    let has = |calls: &[&str]| calls.iter().any(|call| program.contains(call));
    if !has(&READS) || !(prints_value || has(&PRINTS)) || has(&WORKS) {
        return None;
    }
    let mut files = Vec::new();
    for (at, call) in OPENS.iter().flat_map(|call| program.match_indices(call)) {
        let argument = &program[at + call.len()..];
        if let Some(path) = string_at_start(argument) {
            files.push(Word { text: path.into(), form: Form::Literal, substitutions: Vec::new() });
        } else if argument.starts_with("sys.argv") || argument.starts_with("process.argv") {
            files.extend_from_slice(operands);
        } else if !argument.starts_with(')') {
            return Some(Vec::new());
        }
    }
    Some(files)
}

/// The text of a plain string that is a whole argument.
fn string_at_start(code: &str) -> Option<&str> {
    let quote = code.chars().next().filter(|quote| ['\'', '"'].contains(quote))?;
    let (text, rest) = code[1..].split_once(quote)?;
    (rest.starts_with([',', ')']) && !text.is_empty() && !text.contains(['\\', '$'])).then_some(text)
}
