//! The shapes of keys that name their issuer.

use std::ops::{Range, RangeInclusive};

/// Ends the line that opens a private key.
pub(super) const PRIVATE_KEY: &str = "PRIVATE KEY-----";
/// No key is longer, even with a path before each of its lines.
pub(super) const MAX_BYTES: usize = 16 << 10;
const MAX_TOKEN_BYTES: usize = 512;
/// A placeholder such as `xxxx` has fewer.
const MIN_DISTINCT_BYTES: usize = 8;
/// A shorter line of a private key gives nothing away, and has no room for a mark that can be turned back.
const MIN_LINE_BYTES: usize = "[masked*]".len();
/// Those of a key have 64 or more, and few names in code are this long.
const FULL_LINE_BYTES: usize = 48;
/// What may stand between two lines of a private key, in a file, in JSON or in source code.
const MAX_GAP_BYTES: usize = 40;

pub(super) struct Format {
    pub prefix: &'static str,
    /// What the rest may hold beside letters and digits.
    signs: &'static [u8],
    lengths: RangeInclusive<usize>,
}

const fn at_least(prefix: &'static str, signs: &'static [u8], len: usize) -> Format {
    Format { prefix, signs, lengths: len..=MAX_TOKEN_BYTES }
}

const fn exactly(prefix: &'static str, signs: &'static [u8], len: usize) -> Format {
    Format { prefix, signs, lengths: len..=len }
}

pub(super) const ALL: [Format; 25] = [
    at_least(PRIVATE_KEY, b"+/=", MIN_LINE_BYTES),
    exactly("AIza", b"-_", 35),
    exactly("AKIA", b"", 16),
    exactly("ASIA", b"", 16),
    at_least("dop_v1_", b"", 64),
    at_least("gho_", b"", 36),
    at_least("ghp_", b"", 36),
    at_least("ghr_", b"", 36),
    at_least("ghs_", b"", 36),
    at_least("ghu_", b"", 36),
    at_least("github_pat_", b"_", 50),
    at_least("glpat-", b"-_", 20),
    at_least("gsk_", b"", 48),
    at_least("hf_", b"", 34),
    at_least("npm_", b"", 36),
    at_least("pypi-AgE", b"-_", 50),
    at_least("rk_live_", b"", 24),
    at_least("shpat_", b"", 32),
    at_least("sk-", b"-_", 32),
    at_least("sk_live_", b"", 24),
    at_least("xai-", b"", 60),
    at_least("xapp-", b"-", 30),
    at_least("xoxa-", b"-", 30),
    at_least("xoxb-", b"-", 30),
    at_least("xoxp-", b"-", 30),
];

impl Format {
    /// What must be masked if a key of this format starts at `start`.
    pub fn secrets_at(&self, text: &[u8], start: usize) -> Vec<Range<usize>> {
        let Some(rest) = text[start..].strip_prefix(self.prefix.as_bytes()) else { return Vec::new() };
        if self.prefix == PRIVATE_KEY {
            return self.private_lines(text, start);
        }
        let body = &rest[..self.run(rest)];
        let is_key = self.lengths.contains(&body.len()) && starts_word(&text[..start]) && looks_random(body);
        Vec::from_iter(is_key.then_some(start..start + self.prefix.len() + body.len()))
    }

    /// How many bytes at the start of `text` could be a key's.
    fn run(&self, text: &[u8]) -> usize {
        let fits = |byte: &&u8| byte.is_ascii_alphanumeric() || self.signs.contains(byte);
        text.iter().take(MAX_BYTES).take_while(fits).count()
    }

    fn private_lines(&self, text: &[u8], start: usize) -> Vec<Range<usize>> {
        let opens = memchr::memmem::find(&text[start.saturating_sub(20)..start], b"BEGIN ").is_some();
        let (mut lines, mut at) = (Vec::<Range<usize>>::new(), start + PRIVATE_KEY.len());
        let (first_line, mut last_end) = (line_up_to(text, start), at);
        while opens && at < text.len() && at - last_end < MAX_GAP_BYTES && at - start < MAX_BYTES {
            let line = &text[at..at + self.run(&text[at..])];
            let is_full = line.len() >= FULL_LINE_BYTES && looks_random(line);
            if text[at..].starts_with(b"-----") {
                break;
            } else if text[at] == b'\\' {
                at += 2;
            } else if text[at] == b'\n' {
                let path = repeated_path(first_line, &text[at + 1..]);
                (at, last_end) = (at + 1 + path, last_end + path);
            } else if is_full || (line.len() >= MIN_LINE_BYTES && !lines.is_empty()) {
                lines.push(at..at + line.len());
                // Only the last line is short.
                if !is_full {
                    break;
                }
                at += line.len();
                last_end = at;
            } else {
                at += line.len().max(1);
            }
        }
        lines
    }
}

/// The start of the line that holds `at`.
fn line_up_to(text: &[u8], at: usize) -> &[u8] {
    let before = &text[at.saturating_sub(MAX_BYTES)..at];
    &before[memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1)..]
}

/// How many bytes at the start of `rest` repeat the path that a search has put before `first_line`.
fn repeated_path(first_line: &[u8], rest: &[u8]) -> usize {
    let shared = first_line.iter().zip(rest).take_while(|(a, b)| a == b).count();
    // In a stream, the end of the path may be yet to come.
    if shared == rest.len() {
        return shared;
    }
    // No line of a key has these, and the one that closes it starts with dashes.
    let end = memchr::memmem::find(&rest[..shared], b"-----").unwrap_or(shared);
    rest[..=end].iter().rposition(|byte| b":-\0".contains(byte)).unwrap_or(0)
}

/// An escape such as `\n`, `%20` or a colour ends in a letter or digit, and is no part of the word.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'0'..=b'9' | b'[', b'm'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric() && *last != b'_',
    }
}

/// Words that are joined by hyphens have few digits and no capitals.
fn looks_random(body: &[u8]) -> bool {
    let distinct = body.iter().fold(0_u128, |seen, byte| seen | 1 << (byte & 0x7f)).count_ones() as usize;
    let irregular = body.iter().filter(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase()).count();
    distinct >= MIN_DISTINCT_BYTES && irregular * 6 >= body.len() && !body.ends_with(b"EXAMPLE")
}
