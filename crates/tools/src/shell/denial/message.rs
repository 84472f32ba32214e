//! Reads the error messages of programs: what went wrong, and with which file or address.

use std::net::Ipv4Addr;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Error {
    ReadOnly,
    /// `EACCES` or `EPERM`.
    NotPermitted,
    /// A mount point cannot be replaced, and git takes a hidden file for a device.
    Guarded,
    /// A name was not found, or there was no route.
    NoNetwork,
    NoConnection,
}

const WORDINGS: &[(&str, Error)] = &[
    ("erofs:", Error::ReadOnly),
    ("read-only file system", Error::ReadOnly),
    ("eacces:", Error::NotPermitted),
    ("eperm:", Error::NotPermitted),
    ("connect eperm", Error::NotPermitted),
    ("listen eperm", Error::NotPermitted),
    ("permission denied", Error::NotPermitted),
    ("operation not permitted", Error::NotPermitted),
    ("device or resource busy", Error::Guarded),
    ("can only add regular files", Error::Guarded),
    ("unsupported file type", Error::Guarded),
    ("network is unreachable", Error::NoNetwork),
    ("connect enetunreach", Error::NoNetwork),
    ("could not resolve host", Error::NoNetwork),
    ("could not resolve proxy", Error::NoNetwork),
    ("couldn't resolve host", Error::NoNetwork),
    ("couldn't resolve proxy", Error::NoNetwork),
    ("temporary failure in name resolution", Error::NoNetwork),
    ("temporary failure resolving", Error::NoNetwork),
    ("name or service not known", Error::NoNetwork),
    ("nodename nor servname", Error::NoNetwork),
    ("failed to lookup address", Error::NoNetwork),
    ("unable to resolve host", Error::NoNetwork),
    ("no such host", Error::NoNetwork),
    ("dns error", Error::NoNetwork),
    ("getaddrinfo eai_again", Error::NoNetwork),
    ("getaddrinfo enotfound", Error::NoNetwork),
    ("could not connect to server", Error::NoConnection),
    ("couldn't connect to server", Error::NoConnection),
    ("connection refused", Error::NoConnection),
    ("connect econnrefused", Error::NoConnection),
];
/// What a program puts ahead of an error's wording. After anything else, it is quoted or part of a sentence.
const LEADS: [&str; 7] = [": ", "] ", ") ", "(", " - ", "error ", "err! "];
/// A test's report of what it compared.
const COMPARISONS: [&str; 5] = ["assert ", "assertionerror", "expected:", "received:", " == "];
const QUOTES: [char; 7] = ['\'', '"', '`', '‘', '’', '“', '”'];
const SOCKET_CALLS: [&str; 7] = ["socket", "connect", "listen e", "dial tcp", "dial udp", "urlopen", "tcp open"];

/// A quick test of a whole output, since most have no such message.
pub fn has_any_wording(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    WORDINGS.iter().any(|(wording, _)| memchr::memmem::find(lower.as_bytes(), wording.as_bytes()).is_some())
}

pub struct Message<'a> {
    pub error: Error,
    pub line: &'a str,
    /// The line ahead of the error's wording, and after it.
    before: &'a str,
    after: &'a str,
    /// The lines above it, nearest last.
    above: &'a [&'a str],
}

impl<'a> Message<'a> {
    pub fn read(line: &'a str, above: &'a [&'a str]) -> Option<Self> {
        let lower = line.to_ascii_lowercase();
        let is_led = |at: usize| lower[..at].trim().is_empty() || LEADS.iter().any(|lead| lower[..at].ends_with(lead));
        let (at, wording, error) = WORDINGS.iter().find_map(|(wording, error)| {
            let (at, _) = lower.match_indices(wording).find(|(at, _)| is_led(*at))?;
            Some((at, wording, *error))
        })?;
        let is_comparison = COMPARISONS.iter().any(|sign| lower.contains(sign));
        (!is_comparison).then(|| Self { error, line, before: &line[..at], after: &line[at + wording.len()..], above })
    }

    /// The files that it may be about.
    pub fn paths(&self) -> Vec<&'a str> {
        // Python and Node quote it after the wording, and zsh and Ruby put it there bare.
        let bare = self.after.strip_prefix(": ").or(self.after.split_once(" - ").map(|(_, path)| path));
        let bare = bare.and_then(|rest| rest.split(' ').next()).into_iter().collect();
        if let Some(paths) = [quoted(self.after), bare, quoted(self.before)].into_iter().find(|paths| !paths.is_empty())
        {
            return paths;
        }
        if self.before.trim().is_empty() {
            // As under cargo's "Caused by:".
            let above = self.above.iter().rev().filter(|line| !line.trim().is_empty()).take(2);
            return above.flat_map(|line| quoted(line)).collect();
        }
        // A single word ahead of it is the program's name, and ssh's refusal is of a key.
        let subject = self.before.trim_end_matches([':', ' ', '(']).rsplit_once(' ');
        let subject = subject.filter(|_| !self.after.starts_with(" (publickey") && !self.before.ends_with("] "));
        subject.map(|(_, path)| path).into_iter().collect()
    }

    /// Whether it is about a socket. Python says so only in the frame above.
    pub fn is_about_a_socket(&self) -> bool {
        let lower = self.line.to_ascii_lowercase();
        SOCKET_CALLS.iter().any(|call| lower.contains(call))
            || self.above.iter().rev().take(3).any(|line| line.contains("socket.py"))
    }

    /// Whether it gives the system's number for the error, as no mere mention of it would.
    pub fn has_error_number(&self) -> bool {
        ["[Errno ", "(os error ", "curl: (", "[6] "].iter().any(|sign| self.line.contains(sign))
    }
}

/// The texts in quotes. An apostrophe within a word starts none.
fn quoted(mut text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    while let Some((ahead, rest)) = text.split_once(QUOTES) {
        text = rest;
        if !ahead.ends_with(char::is_alphanumeric)
            && let Some((inside, rest)) = rest.split_once(QUOTES)
        {
            found.push(inside);
            text = rest;
        }
    }
    found.retain(|inside| !inside.is_empty());
    found
}

#[derive(Debug, PartialEq)]
pub enum Address {
    /// This machine, with the port if one is given.
    Loopback(Option<u16>),
    Remote,
}

/// The first address in `text`. A name that is not in a URL counts only with `bare_names`, as it may be a file's.
pub fn address(text: &str, bare_names: bool) -> Option<Address> {
    let is_separator = |c: char| !(c.is_ascii_alphanumeric() || ".-_".contains(c));
    let words: Vec<&str> = text.split(is_separator).filter(|word| !word.is_empty()).collect();
    words.iter().enumerate().find_map(|(index, word)| {
        let number = word.parse::<Ipv4Addr>().ok();
        if *word == "localhost" || number.is_some_and(|number| number.is_loopback()) {
            // Both "localhost:80" and "localhost port 80" occur.
            return Some(Address::Loopback(words[index + 1..].iter().take(2).find_map(|word| word.parse().ok())));
        }
        let is_name = word.trim_matches('.').contains('.') && word.contains(char::is_alphabetic);
        let is_in_url = index > 0 && ["http", "https", "ssh", "git", "ftp"].contains(&words[index - 1]) && is_name;
        (number.is_some() || is_in_url || (bare_names && is_name)).then_some(Address::Remote)
    })
}
