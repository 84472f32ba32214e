use proptest::prelude::*;
use serde_json::json;

use crate::kit::*;

pub fn any_bytes() -> impl Strategy<Value = Vec<u8>> {
    let pieces = ["\n", "\r\n", "\r", "word ", "é", "😀", "\x1b[31m", "\0", "error: x\n", "]\n"];
    let piece = prop_oneof![
        4 => (prop::sample::select(pieces.to_vec()), 1..60usize).prop_map(|(piece, n)| piece.repeat(n).into_bytes()),
        // Many kinds of control byte would make it binary data, which is not paged.
        1 => prop::collection::vec(b' '..=u8::MAX, 0..40),
    ];
    prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn following_the_notices_yields_the_whole_document(bytes in any_bytes(), limit in prop_oneof![1..20u64, 1..900u64]) {
        let mut bench = Bench::new(limit);
        let whole = String::from_utf8_lossy(&bytes);
        let mut page = bench.print(&bytes, document("plan.md"));
        if whole.len() as u64 <= limit * 4 {
            prop_assert_eq!(page, if bytes.is_empty() { "[The output is empty.]" } else { &whole });
        } else {
            let mut read = String::new();
            while let Some((body, next)) = split_page(&page) {
                prop_assert!(!body.is_empty() && body.len() as u64 <= limit * 4);
                prop_assert!(limit < 320 || page.len() as u64 <= limit * 4);
                read.push_str(body);
                prop_assert_eq!(bench.answer().len(), 1);
                page = bench.read_output(next);
            }
            read.push_str(page.split_once('\n').unwrap().1);
            prop_assert_eq!(read, whole);
        }
        prop_assert!(bench.answer().is_empty());
    }

    #[test]
    fn no_range_or_pattern_panics(bytes in any_bytes(), numbers in any::<[Option<u8>; 3]>(), huge: bool, pattern in "[a-z(*.\\\\é^$]{0,3}") {
        let mut bench = Bench::new(300);
        bench.print(&bytes, document("plan.md"));
        let [from, to, byte] = numbers.map(|n| n.map(|n| if huge { u64::MAX - u64::from(n) } else { n.into() }));
        let text = bench.read_output(json!({ "id": "o1", "from_line": from, "to_line": to, "from_byte": byte, "pattern": pattern }));
        prop_assert!(!text.is_empty() && text.len() < 4000);
    }
}

#[test]
fn a_range_is_paged_up_to_its_own_end() {
    let mut bench = Bench::new(500);
    bench.print(numbered_lines(1..=1000), document("plan.md"));
    let (mut page, mut read) =
        (bench.read_output(json!({ "id": "o1", "from_line": 300, "to_line": 600 })), String::new());
    while let Some((body, next)) = split_page(&page) {
        read.push_str(body);
        page = bench.read_output(next);
    }
    assert_eq!(read + page.split_once('\n').unwrap().1, numbered_lines(300..=600));
}

#[test]
fn following_a_search_yields_every_match() {
    let one_line: String = (1..=900).map(|n| format!("needle{n:04}; {}", "é".repeat(n % 70))).collect();
    for text in [one_line.clone(), one_line.replace("; ", ";\n")] {
        let mut bench = Bench::new(1000);
        bench.print(text, document("data"));
        let mut page = bench.read_output(json!({ "id": "o1", "pattern": r"needle\d{4};" }));
        let mut found = page.clone();
        while let Some((_, next)) = split_page(&page) {
            page = bench.read_output(next);
            found.push_str(&page);
        }
        assert_eq!((1..=900).find(|n| !found.contains(&format!("needle{n:04};"))), None);
        assert!(!found.contains('\u{fffd}'));
    }
}

#[test]
fn a_result_takes_at_most_a_quarter_of_the_window_and_the_room_left() {
    let mut bench = Bench::with_window(40_000, 10_000);
    let sizes: Vec<_> = (0..4).map(|_| bench.print(numbered_lines(1..=5000), document("plan.md")).len()).collect();
    assert!((9000..=10_000).contains(&sizes[0]), "{sizes:?}");
    assert!(sizes[3] < 2000 && bench.session.state().context_tokens() < 10_000, "{sizes:?}");
}
