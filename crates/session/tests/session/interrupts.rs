//! Long work stops at an interrupt, and what it leaves in the log is true.

use serde_json::json;
use tokio_util::sync::CancellationToken;
use uncut_protocol::*;
use uncut_session::{Error, Session, Showing};

use crate::kit::{Bench, document, numbered_lines};

/// About 4.7 MB, which is more than is read after an interrupt.
fn long_text() -> String {
    numbered_lines(1..=200_000)
}

fn interrupted<T>(bench: &mut Bench, work: impl FnOnce(&mut Session) -> T) -> T {
    let interrupt = CancellationToken::new();
    interrupt.cancel();
    bench.session.interruptible(interrupt, work)
}

fn print_interrupted(bench: &mut Bench, text: &str, kind: OutputKind) -> Showing {
    let call = bench.call("tool");
    let capture = bench.session.start_call(&call).unwrap();
    capture.append(text.as_bytes()).unwrap();
    let outcome = Ok(Outcome { kind, ..Outcome::default() });
    interrupted(bench, |session| session.finish_call(&call, capture.id(), outcome)).unwrap()
}

#[test]
fn short_output_is_shown_as_usual() {
    let mut bench = Bench::new(1000);
    print_interrupted(&mut bench, "compiling\n", OutputKind::default());
    assert_eq!(bench.last_text(), "compiling\n");
}

#[test]
fn long_output_is_withheld_aloud_and_can_be_read_after_a_resume() {
    for (kind, unread_documents) in [(OutputKind::default(), 0), (document("plan.md"), 1)] {
        let (mut bench, text) = (Bench::new(1000), long_text());
        let showing = print_interrupted(&mut bench, &text, kind);
        assert_eq!(showing.withheld().bytes(), text.len() as u64);

        let mut bench = bench.reopen(|_| {});
        let notice = bench.last_text();
        assert!(notice.contains(&format!("none of its {} bytes are shown", text.len())), "{notice}");
        assert!(notice.ends_with(r#"Next: read_output {"id":"o1"}]"#), "{notice}");
        assert!(bench.read_output(json!({ "id": "o1" })).contains("line 00001 of"));
        assert_eq!(bench.answer().len(), unread_documents);
    }
}

#[test]
fn a_search_and_a_call_from_a_script_get_an_error() {
    let mut bench = Bench::new(1000);
    let call = Call { id: String::new(), name: "tool".into(), input: "{}".into(), freeform: false };
    let capture = bench.session.start_nested_call(&call).unwrap();
    capture.append(long_text().as_bytes()).unwrap();
    let returned =
        interrupted(&mut bench, |session| session.finish_nested_call(&call, capture.id(), Ok(Outcome::default())));
    assert!(returned.unwrap().is_err_and(|ToolError(error)| error.contains("stored as o1")));

    let call = bench.call("read_output");
    let found = interrupted(&mut bench, |session| session.read_output(&call, json!({ "id": "o1", "pattern": "x" })));
    assert!(found.unwrap().is_err_and(|ToolError(error)| error.contains("interrupted")));
}

#[test]
fn a_turn_ends_with_its_ledger_unsettled_and_the_next_settles_it() {
    let (mut bench, text) = (Bench::new(1000), long_text());
    bench.print(&text, document("plan.md"));
    bench.print(&text, document("plan.md"));
    bench.reply(Content::Text("Done.".into()));

    assert!(matches!(interrupted(&mut bench, Session::remind_of_unread), Err(Error::Interrupted)));
    assert_eq!(interrupted(&mut bench, |session| session.end_turn(TurnEnd::Interrupted)).unwrap().len(), 2);
    assert_eq!(bench.session.unread().unwrap().len(), 1, "the two outputs are the same document");
}
