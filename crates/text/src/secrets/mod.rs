//! Masking secrets: the values that this process knows, and keys in well-known formats.
//!
//! A mark is exactly as long as what it hides, so every position in a file or an output holds for its masked form too.

mod formats;
mod marks;
mod search;
mod stream;

use std::borrow::Cow;

pub use self::marks::{has_mark, unmask};
pub use self::search::add;
pub use self::stream::StreamMask;

/// `text` with a mark in place of each secret.
pub fn mask(text: &[u8]) -> Cow<'_, [u8]> {
    marks::apply(text, &search::find(text))
}

/// Has the secrets in `text` masked from now on, also where only a part of it is shown.
pub fn remember(text: &[u8]) {
    for place in search::find(text) {
        add(&String::from_utf8_lossy(&text[place]));
    }
}

pub fn mask_text(text: &str) -> String {
    String::from_utf8_lossy(&mask(text.as_bytes())).into_owned()
}

/// Whether `text` starts with a key in a well-known format.
pub fn is_key(text: &[u8]) -> bool {
    formats::ALL.iter().any(|format| !format.secrets_at(text, 0).is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Made up, and put together here so that no scanner takes this file for a leak.
    fn key(prefix: &str, len: usize) -> String {
        prefix.chars().chain("FAKE0fake1Made2Up3".chars().cycle().take(len)).collect()
    }

    fn private_key() -> String {
        format!(
            "-----BEGIN RSA {0}-----\r\n{1}\r\n{2}==\r\n-----END RSA {0}-----",
            "PRIVATE KEY",
            key("", 64),
            key("x", 20)
        )
    }

    #[test]
    fn keys_are_masked_in_each_setting_and_nothing_else_is() {
        add("known-value-0451");
        let keys =
            [key("ghp_", 36), key("sk-ant-api03-", 90), key("xoxb-", 40), key("AIza", 35), "known-value-0451".into()];
        for key in keys {
            for (before, after) in
                [("", ""), ("A=\"", "\"\r\n"), ("https://me:", "@host"), ("\\n", ","), ("\x1b[1m", " ü")]
            {
                let masked = mask_text(&format!("{before}{key}{after}"));
                let mark = masked.strip_prefix(before).unwrap().strip_suffix(after).unwrap();
                assert!(mark.starts_with("[masked") && mark.ends_with(']') && mark.len() == key.len(), "{masked}");
            }
        }
        for ordinary in [
            "sk-button-primary-with-a-very-long-class-name-2 task-0123456789abcdefABCDEF0123456789abcdef",
            "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx AKIAIOSFODNN7EXAMPLE npm_config_cache_folder_of_the_present_user_a",
            "if (pem.startsWith(\"-----BEGIN PRIVATE KEY-----\")) {\n  return importPKCS8(pem, algorithm);",
            "if line == \"-----BEGIN PRIVATE KEY-----\": read_the_rest_of_it()",
        ] {
            assert_eq!(mask_text(ordinary), ordinary);
        }
    }

    #[test]
    fn a_private_key_keeps_its_lines_in_a_file_and_in_json() {
        for text in [private_key(), private_key().replace("\r\n", "\\n")] {
            let masked = mask_text(&text);
            assert!(!masked.contains("FAKE") && masked.matches("[masked#").count() == 2, "{masked}");
            assert!(masked.ends_with(&text[text.len() - 31..]));
        }
    }

    /// As `rg -A` and `grep -r` print it.
    fn searched_private_key(path: &str, is_numbered: bool) -> String {
        let key = private_key().replace(&key("", 64), &vec![key("", 64); 50].join("\n"));
        let lines = key.lines().zip(1..).map(|(line, number)| {
            let sign = if number == 1 { ':' } else { '-' };
            if is_numbered { format!("{path}{sign}{number}{sign}{line}\n") } else { format!("{path}{sign}{line}\n") }
        });
        lines.collect()
    }

    #[test]
    fn a_private_key_is_masked_behind_the_paths_of_a_search() {
        let deep = "services/payments-api/deploy/environments/production/certificates/".repeat(3) + "server.key";
        for path in ["k.pem", "deploy/certificates/server.pem", "./my-keys/id_rsa", &deep] {
            for is_numbered in [false, true] {
                let masked = mask_text(&searched_private_key(path, is_numbered));
                assert!(!masked.contains("FAKE") && masked.lines().all(|line| line.starts_with(path)), "{masked}");
            }
        }
    }

    #[test]
    fn a_mark_is_turned_back_into_its_own_secret_or_refused() {
        let (first, second) = (key("ghp_", 36), key("gho_", 36));
        let before = format!("A={first}\nB={second}\n");
        let swapped: String = mask_text(&before).lines().rev().collect();
        assert_eq!(unmask(before.as_bytes(), swapped.as_bytes()).unwrap(), format!("B={second}A={first}").as_bytes());
        assert_eq!(unmask(b"", swapped.as_bytes()), None);
        assert_eq!(unmask(before.as_bytes(), swapped.replace("**]", "]").as_bytes()), None);
        for text in [&swapped, "values[masked] = 0"] {
            assert_eq!(unmask(text.as_bytes(), text.as_bytes()).unwrap(), text.as_bytes());
        }
        assert!(has_mark(swapped.as_bytes()) && !has_mark(b"values[masked]"));
    }

    #[test]
    fn a_private_key_comes_back_whatever_the_length_of_its_last_line() {
        for len in 1..64 {
            let text = private_key().replace(&format!("{}==", key("x", 20)), &key("", len));
            assert_eq!(unmask(text.as_bytes(), &mask(text.as_bytes())).unwrap(), text.as_bytes(), "{len}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 24, ..Default::default() })]

        #[test]
        fn a_stream_is_masked_like_the_whole_however_it_is_split(sizes in prop::collection::vec(1..70_usize, 1..9)) {
            let searched = searched_private_key("deploy/certificates/server.pem", true);
            let whole = format!("start {} and\n{}\n{searched}{} end", key("sk-proj-", 70), private_key(), key("ghp_", 36));
            let (mut stream, mut stored, mut rest) = (StreamMask::default(), Vec::new(), whole.as_bytes());
            for size in sizes.iter().cycle() {
                let Some(chunk) = rest.split_off(..rest.len().min(*size)).filter(|chunk| !chunk.is_empty()) else { break };
                let (revised, masked) = stream.push(chunk);
                stored.truncate(stored.len() - revised.len());
                stored.extend([&revised[..], &masked].concat());
            }
            prop_assert_eq!(String::from_utf8(stored).unwrap(), mask_text(&whole));
        }
    }
}
