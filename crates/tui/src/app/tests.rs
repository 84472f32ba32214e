//! Keys at a question, on a clock that the tests move.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use uncut_protocol::front_end::{Order, Update};
use uncut_protocol::{Action, ApprovalRequest, Command, Decision};

use super::App;
use crate::options::Options;
use crate::screen::Size;

const SIZE: Size = Size { width: 80, height: 24 };

fn open() -> (App, UnboundedReceiver<Order>) {
    let (orders, received) = unbounded_channel();
    let load_image = uncut_tools::load_image_with_note;
    let options = Options {
        history: None,
        editor_environment: Vec::new(),
        load_image,
        first_input: None,
        pick_session: None,
        owns_session: true,
    };
    (App::new(orders, options, SIZE, Arc::new(|| {})), received)
}

/// What the host gets for these keys, typed 200 ms apart. `?` is the question appearing and `¿` its withdrawal, `…` is
/// a long pause, `§` is a paste, and `⏎↑↓` are those keys.
fn orders_after(keys: &str) -> Vec<String> {
    let (mut app, mut received) = open();
    let action = Action::Command { command: "touch x".into(), cwd: "/".into(), outside_sandbox: true };
    let request = ApprovalRequest { action, reason: String::new(), prefix: Some(vec!["touch".into()]) };
    let mut now = Instant::now();
    for key in keys.chars() {
        now += Duration::from_millis(if key == '…' { 5000 } else { 200 });
        app.time_passed(now);
        let mut press = |code: KeyCode| {
            app.input(Event::Key(code.into()), now);
        };
        match key {
            '⏎' => press(KeyCode::Enter),
            '↑' => press(KeyCode::Up),
            '↓' => press(KeyCode::Down),
            '§' => drop(app.input(Event::Paste("y\nes".into()), now)),
            '?' => app.add_question(1, "call", &request, now),
            '¿' => app.remove_question(1, now),
            '…' => {}
            letter => press(KeyCode::Char(letter)),
        }
    }
    let describe = |order| match order {
        Order::Submit(input) => format!("sent {}", input.text),
        Order::Control(Command::Decide { decision: Decision::Refused(_), .. }) => "Refused".into(),
        Order::Control(Command::Decide { decision, .. }) => format!("{decision:?}"),
        other => format!("{other:?}"),
    };
    std::iter::from_fn(|| received.try_recv().ok()).map(describe).collect()
}

#[test]
fn writing_answers_nothing_and_reaches_the_model_whole() {
    for (keys, message) in [
        ("?…also do it⏎…", "also do it"),
        ("?…a…y…e⏎…", "aye"),
        ("?…yes, but⏎…", "yes, but"),
        ("?…not that⏎…", "not that"),
        ("?y…es⏎…", "yes"),
        ("man?y…a…n…⏎…", "manyan"),
        ("draft?⏎…", "draft"),
        ("draft?…⏎⏎…", "draft"),
        ("draft?…⏎…⏎⏎⏎…", "draft"),
        ("draft?…↑…⏎…", "draft"),
        ("§?…↑…↓…⏎…", "y\nes"),
        ("?…§…⏎…", "y\nes"),
        ("?…y§…⏎…", "yy\nes"),
        ("?…y¿…es⏎…", "yes"),
    ] {
        assert_eq!(orders_after(keys), [format!("sent {message}")], "{keys}");
    }
    assert_eq!(orders_after("again⏎?…↑…⏎…"), ["sent again", "sent again"]);
}

#[test]
fn a_key_on_its_own_answers_and_leaves_the_draft_as_it_was() {
    for (keys, expected) in [
        ("?…y…next⏎", ["Once", "sent next"]),
        ("?…y⏎next⏎", ["Once", "sent next"]),
        ("?…⏎…next⏎", ["Once", "sent next"]),
        ("?…n…next⏎", ["Refused", "sent next"]),
        ("?…↓↓⏎next⏎", ["Refused", "sent next"]),
        ("draft?…↓y…⏎", ["Once", "sent draft"]),
        ("draft?…↓⏎⏎", ["Once", "sent draft"]),
    ] {
        assert_eq!(orders_after(keys), expected, "{keys}");
    }
}

#[test]
fn allowing_always_takes_a_second_step() {
    for keys in ["?…a…", "?…a⏎…", "?…a…y…", "?…a…a…", "?…↓⏎⏎…", "?…a↓↑⏎…"] {
        assert_eq!(orders_after(keys), [""; 0], "{keys}");
    }
    assert_eq!(orders_after("?…a⏎…y…next⏎"), ["Once", "sent next"]);
    assert_eq!(orders_after("?…a↓⏎next⏎"), ["Always", "sent next"]);
    assert_eq!(orders_after("draft?…↓↓⏎↓⏎⏎"), ["Always", "sent draft"]);
}

#[test]
fn at_rest_nothing_is_due_to_be_drawn() {
    let (mut app, _orders) = open();
    app.update(Update::Busy(true));
    assert!(app.next_change().is_some());
    app.update(Update::Busy(false));
    assert_eq!(app.next_change(), None);
}
