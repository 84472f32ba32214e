//! Assertions whose failures are short enough to read.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::value::RawValue;

use crate::Request;

/// Far longer than anything takes, even on a loaded machine.
pub(crate) const WAIT_LIMIT: Duration = Duration::from_secs(60);

/// Checks that `after` repeats `before` byte for byte, and differs only by adding to its history.
#[track_caller]
pub fn assert_extends(before: &Request, after: &Request) {
    let (old_body, new_body) = (without_cache_markers(before), without_cache_markers(after));
    let fields = |body| serde_json::from_str::<BTreeMap<String, &RawValue>>(body).unwrap();
    let (old_fields, new_fields) = (fields(&old_body), fields(&new_body));
    assert_eq!(Vec::from_iter(old_fields.keys()), Vec::from_iter(new_fields.keys()), "the fields changed");
    for (name, old) in &old_fields {
        let (old, new) = (old.get(), new_fields[name].get());
        let grew = name == before.history_field && old.strip_suffix(']').is_some_and(|open| new.starts_with(open));
        if !grew && old != new {
            let at = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
            let [old, new] = [old, new].map(|text| excerpt(&text[text.floor_char_boundary(at.saturating_sub(80))..]));
            panic!("`{name}` changed at byte {at}:\nbefore: {old}\n after: {new}");
        }
    }
}

/// Claude's markers are no part of what is cached, and through a gateway the last one moves with each request.
fn without_cache_markers(request: &Request) -> String {
    let body = String::from_utf8_lossy(&request.raw);
    body.replace(r#","cache_control":{"type":"ephemeral"}"#, "")
        .replace(r#","cache_control":{"type":"ephemeral","ttl":"1h"}"#, "")
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{:?} is missing from:\n{}", excerpt(part), excerpt(text));
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{:?} should not be in:\n{}", excerpt(part), excerpt(text));
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("{:?} is missing or too early in:\n{}", excerpt(part), excerpt(text))
        };
        rest = after;
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + WAIT_LIMIT;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Compares `text` with the marked part of a file. With `UPDATE_DOCS=1`, writes it there instead.
#[track_caller]
pub fn assert_generated_section(path: impl AsRef<Path>, text: &str) {
    const START: &str = "<!-- generated -->\n";
    const END: &str = "<!-- end generated -->";
    let (path, name) = (path.as_ref(), path.as_ref().display());
    let file = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {name}: {error}"));
    let parts = file.split_once(START).and_then(|(head, rest)| Some((head, rest.split_once(END)?)));
    let (head, (current, tail)) = parts.unwrap_or_else(|| panic!("{name} lacks the lines {START:?} and {END:?}"));
    let text = format!("{}\n", text.trim_end_matches('\n'));
    if std::env::var_os("UPDATE_DOCS").is_some_and(|value| value == "1") {
        std::fs::write(path, format!("{head}{START}{text}{END}{tail}")).unwrap();
    } else {
        assert!(current == text, "{name} is out of date. Run this test with UPDATE_DOCS=1.");
    }
}

pub(crate) fn excerpt(text: &str) -> String {
    const EDGE: usize = 1500;
    if text.len() <= 2 * EDGE {
        return text.into();
    }
    let (start, end) = (text.floor_char_boundary(EDGE), text.floor_char_boundary(text.len() - EDGE));
    format!("{}\n[… {} bytes …]\n{}", &text[..start], end - start, &text[end..])
}
