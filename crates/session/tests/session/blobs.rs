use proptest::prelude::*;
use serde_json::{Value, json};
use uncut_protocol::{Document, OutputKind};

use crate::kit::*;

fn noise(len: usize) -> Vec<u8> {
    (0..len as u64).map(|n| xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes()) as u8).collect()
}

fn drawn_from(alphabet: &str, len: usize) -> String {
    noise(len).into_iter().map(|byte| char::from(alphabet.as_bytes()[usize::from(byte) % alphabet.len()])).collect()
}

fn base64(len: usize) -> String {
    drawn_from("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", len)
}

fn wrapped(text: &str, width: usize, line_end: &str) -> String {
    text.as_bytes().chunks(width).map(|line| format!("{}{line_end}", str::from_utf8(line).unwrap())).collect()
}

fn bundle() -> String {
    (0..900).map(|n| format!(r#"function a{n}(e,t){{var n=e.length;return n>{n}?"a":t(n)}}"#)).collect()
}

/// The arguments of the call in the first label.
fn labels_call(text: &str) -> Value {
    serde_json::from_str(text.split_once("If needed: read_output ").unwrap().1.split_once(" …]").unwrap().0).unwrap()
}

#[test]
fn a_blob_is_described_and_the_text_around_it_is_shown() {
    let encoded = base64(30_000);
    let blobs: [(&str, Vec<u8>); 10] = [
        ("binary data", noise(300_000)),
        ("binary data", vec![0; 30_000]),
        ("base64", encoded.clone().into()),
        ("base64", wrapped(&encoded, 76, "\n").into()),
        ("base64", wrapped(&encoded, 64, "\r\n    ").into()),
        ("base64", format!(r#"{{"logo":"data:image/png;base64,{encoded}=="}}"#).into()),
        ("base64", format!(r#"{{"logo":"{}"}}"#, wrapped(&encoded, 76, r"\n")).into()),
        ("base64", format!(r#"{{"logo":"{}"}}"#, encoded.replace('/', r"\/")).into()),
        ("minified code", bundle().into()),
        ("minified code", wrapped(&".a>b{margin:0;color:#fff}".repeat(2000), 500, "\n").into()),
    ];
    for (index, (what, blob)) in blobs.iter().enumerate() {
        for kind in [OutputKind::default(), OutputKind::Search, document("a")] {
            let bytes = [b"the text before it\n", &blob[..], b"\nthe text after it\n"].concat();
            let mut bench = Bench::with_defaults();
            let text = bench.print(&bytes, kind);
            assert!(text.len() < 700 && text.contains(&format!("bytes of {what} not shown")), "{index}: {text}");
            assert!(text.starts_with("the text before it\n") && text.ends_with("\nthe text after it\n"), "{text}");
            assert!(!text.contains('\u{fffd}') && bench.answer().is_empty());

            let call = labels_call(&text);
            let start = call["from_byte"].as_u64().unwrap() as usize;
            for (call, at) in [(call, start), (json!({"id": "o1", "from_byte": 20_000}), 20_000)] {
                let wanted = String::from_utf8_lossy(&bytes[at..at + 300]);
                assert!(bench.read_output(call).contains(wanted.trim_matches('\u{fffd}')), "{index} at {at}");
            }
        }
    }
}

#[test]
fn the_strings_in_a_program_are_part_of_it() {
    let program = [b"\x7fELF", &noise(9000)[..], numbered_lines(1..=2000).as_bytes(), &noise(9000)].concat();
    let text = Bench::with_defaults().print(program, document("a.out"));
    assert!(text.len() < 200 && text.contains("bytes of binary data"), "{text}");
}

#[test]
fn line_numbers_count_the_lines_of_a_blob() {
    let file = format!("first\n{}last\n", wrapped(&base64(7600), 76, "\n"));
    let numbered = Document { first_line: Some(1), ..Document::default() };
    let text = Bench::with_defaults().print(file, OutputKind::Document(numbered));
    assert!(text.starts_with("1\tfirst\n2\t") && text.ends_with(" …]\n102\tlast\n"), "{text}");
}

#[test]
fn ordinary_long_lines_other_scripts_and_legacy_encodings_are_text() {
    let utf16: Vec<u8> = "\u{feff}Привет, мир\n".repeat(900).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts: [Vec<u8>; 13] = [
        "A paragraph on one line; it goes on (and on). ".repeat(500).into(),
        "これは空白のない長い日本語の文章です。".repeat(400).into(),
        b"Gr\xfc\xdfe aus K\xf6ln\n".repeat(900),
        b"\x82\xb1\x82\xf1\x82\xc9\x82\xbf\x82\xcd".repeat(900),
        utf16,
        r#"{"id":7,"agent":"Mozilla/5.0(X11;Linux)","tags":{"a":1}},"#.repeat(400).into(),
        "(1,'Ada','a;b'),".repeat(900).into(),
        "1;2.5;Ada;".repeat(2000).into(),
        "./src/a.rs\0".repeat(900).into(),
        wrapped(&drawn_from("0123456789abcdef", 12_800), 64, "\n").into(),
        drawn_from("ACGTacgt", 12_000).into(),
        format!("token={}\n", base64(900)).repeat(9).into(),
        "x".repeat(12_000).into(),
    ];
    for (index, bytes) in texts.iter().enumerate() {
        assert!(Bench::with_defaults().print(bytes, document("a")) == String::from_utf8_lossy(bytes), "{index}");
    }
}

#[test]
fn a_digest_describes_a_blob_and_counts_its_lines() {
    let (half, blob) = (numbered_lines(1..=3000), wrapped(&base64(76_000), 76, "\n"));
    let log = format!("{half}{blob}error: the upload was refused\n{half}{blob}");
    let text = Bench::with_defaults().print(log, OutputKind::default());
    assert!(text.starts_with("[DIGEST of a long log (8001 lines") && text.contains("4001: error: the upload"));
    assert_eq!(text.matches("bytes of base64 not shown").count(), 2);
    assert!(!text.contains(&blob[770..846]));
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn pages_hold_all_the_text_between_blobs(lines in prop::collection::vec(40..300usize, 1..6), limit in 700..3000u64) {
        let (blob, mut text, mut total) = (base64(9000), String::new(), 0);
        for count in lines {
            text += &format!("{}![]({blob})\n", numbered_lines(total + 1..=total + count));
            total += count;
        }
        let mut bench = Bench::new(limit);
        let (mut page, mut read) = (bench.print(&text, document("a")), String::new());
        while let Some((body, next)) = split_page(&page) {
            prop_assert!(page.len() as u64 <= limit * 4);
            read.push_str(body);
            page = bench.read_output(next);
        }
        read.push_str(&page);
        prop_assert_eq!(read.matches(" of the plan\n").count(), total);
        prop_assert!(!read.contains(&blob[100..200]) && bench.answer().is_empty());
    }
}
