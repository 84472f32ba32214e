//! What a line of a log looks like, judged by the forms that compilers, test runners and runtimes use.

use std::sync::LazyLock;

use regex::bytes::Regex;
use xxhash_rust::xxh3::xxh3_64;

const SHAPE_WORDS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    /// Starts a report of what went wrong: an exception, a failed assertion, a compiler's error.
    Cause,
    /// Says that something failed, or was logged as an error. Tests that pass log those too.
    Failure,
    /// Counts the tests of a run.
    Summary,
    /// Only has a word that often marks a failure.
    Suspect,
}

/// One of the words that every line with a sign has. Most lines have none, and meet no other pattern.
static SUSPECT: Pattern = LazyLock::new(|| {
    let words = r"error|fail|fatal|panic|exception|traceback|assert|abort|denied|segmentation fault|core dumped|not ok|not found|no such file|undefined|timed out|killed|err!|caused by|sanitizer|[0-9] pass";
    let forms = r"^E  |^Ran [0-9]|^# (?:pass|tests) |\.go:[0-9]+:[0-9]+: |: \*\*\* |DATA RACE";
    Regex::new(&format!("(?i-u:{words})|{forms}|✗|✘|✕|✖|●|× ")).ok()
});
static CAUSE: Pattern = LazyLock::new(|| {
    let forms = [
        r"\b(error|fatal|panic)(\[\w+\]| [A-Z]+\d+)?:",
        r"(^|\w|^\s+)(Error|Exception|Failure)( \[\w+\])?(:|$)",
        r"^(FAIL|ERROR): |^\s*(not ok\b|--- FAIL|Failure/Error|Error Trace:)|<<< (FAILURE|ERROR)",
        r"^\[ERROR\] .*:\[\d+,\d+\]|^\S+\.go:\d+:\d+: |^E  |^Traceback|Caused by|panicked at|: Failure$",
        r"Segmentation fault|undefined reference|Sanitizer:|DATA RACE|(?i:assertion.*failed)",
    ];
    Regex::new(&format!("(?-u:{})|^ *● ", forms.join("|"))).ok()
});
static FAILURE: Pattern = LazyLock::new(|| {
    let forms = r"(?i:\b(error|fatal|panic|failure):)|\b(ERROR|FAIL|FAILED|FAILURE|FATAL)\b|ERR!|: \*\*\* ";
    Regex::new(&format!("(?-u:{forms})|✗|✘|✕|✖|^ *× ")).ok()
});
static SUMMARY: Pattern = LazyLock::new(|| {
    let forms = r"^Ran \d+ tests?|\b\d+ (passed|failed|passing|failing|errors?|failures?)\b|Tests run: \d|^\S{1,3} (tests|pass|fail) \d+$";
    Regex::new(&format!("(?-u:{forms})")).ok()
});
static SOME_FAILED: Pattern = LazyLock::new(|| {
    Regex::new(r"(?-u:\b[1-9]\d* (failed|failing|errors?|failures?)\b|(Failures|Errors): [1-9]|fail [1-9])").ok()
});
static PASSING: Pattern = LazyLock::new(|| {
    let forms = r"\.\.\. ok$| PASSED\b|^\s*(ok\s|PASS\b|--- PASS|=== RUN|# Subtest:|\[ +(OK|RUN) +\])";
    Regex::new(&format!("(?-u:{forms})|^ *(?:✓|✔|√)")).ok()
});
static DETAIL: Pattern = LazyLock::new(|| {
    let forms = r"^\s*([-+] |> |E  |--> |\d+ ?\| )|^ +(\d+: |at \./)|(?i:\b(expected|actual|received|got|want|left|right)\b)|required from here|_test\.go:\d";
    Regex::new(&format!("(?-u:{forms})")).ok()
});

type Pattern = LazyLock<Option<Regex>>;

fn matches(pattern: &Pattern, line: &str) -> bool {
    pattern.as_ref().is_some_and(|regex| regex.is_match(line.as_bytes()))
}

pub(super) fn sign(line: &str) -> Option<Sign> {
    if !matches(&SUSPECT, line) || is_passing(line) {
        return None;
    }
    let signs = [(&CAUSE, Sign::Cause), (&SUMMARY, Sign::Summary), (&FAILURE, Sign::Failure)];
    Some(signs.into_iter().find(|(pattern, _)| matches(pattern, line)).map_or(Sign::Suspect, |(_, sign)| sign))
}

/// The line of a log that best shows a failure. Errors that a passing run has logged do not count.
pub fn failure_line(log: &str) -> Option<&str> {
    let lines = |wanted: Sign| log.lines().filter(move |line| sign(line) == Some(wanted));
    let has_passed = lines(Sign::Summary).any(|line| line.contains("pass"));
    let counted = lines(Sign::Summary).find(|line| matches(&SOME_FAILED, line));
    counted.or_else(|| lines(Sign::Cause).chain(lines(Sign::Failure)).next().filter(|_| !has_passed))
}

/// Whether it names a test that starts or passes. Such a line is no failure, whatever words the name has.
pub(super) fn is_passing(line: &str) -> bool {
    matches(&PASSING, line)
}

/// Whether, near a failure, it holds the values that were compared or points at the source.
pub(super) fn is_detail(line: &str) -> bool {
    matches(&DETAIL, line)
}

/// Whether it is a frame of a stack that is printed innermost first, as in Java and JavaScript.
pub(super) fn is_frame(line: &str) -> bool {
    line.starts_with([' ', '\t']) && line.trim_start().starts_with("at ")
}

/// Equal for lines that start with the same words, leaving out names, paths and numbers.
pub(super) fn shape(line: &str) -> u64 {
    let is_variable = |word: &&str| word.bytes().any(|byte| byte.is_ascii_digit() || matches!(byte, b'_' | b'/'));
    let words = line.split_ascii_whitespace().filter(|word| word.len() > 1 && !is_variable(word));
    words.take(SHAPE_WORDS).fold(0, |hash: u64, word| hash.rotate_left(7) ^ xxh3_64(word.as_bytes()))
}
