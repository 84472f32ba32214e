use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use uncut_protocol::Usage;

use super::page;
use crate::{Agent, Cut, Limit, Report, Rest, Session};

fn day(number: i64) -> Option<Timestamp> {
    Some(Timestamp::UNIX_EPOCH + (24 * number).hours())
}

/// Has `text` wherever a log can put some. Its document was seen for a fifth, and then for another tenth.
fn session(text: &str, started: Option<Timestamp>, requests: u64) -> Session {
    let some = || Some(text.to_owned());
    let cut = Cut {
        call_id: text.into(),
        at: started,
        tool: text.into(),
        command: some(),
        file: some(),
        document: true,
        limit: Limit::ToolOutput,
        limit_tokens: Some(200),
        marked: true,
        bytes: 4000,
        seen: [0..400, 3600..4000].into_iter().collect(),
        seen_later: (400..800).into(),
        rest: Rest::PartlyRead,
    };
    let mut session = Session {
        path: text.into(),
        agent: Agent::Codex,
        id: text.into(),
        project: some(),
        started,
        prompts: vec![text.into()],
        cuts: vec![cut],
        problems: vec![text.into()],
        ..Session::default()
    };
    session.counts.outputs_cut = 1;
    for step in 1..=requests {
        let usage =
            Usage { input: step * 1000, cached: step * 500, billed_nanodollars: Some(250_000_000), ..Usage::default() };
        session.add_request(started, text, usage, &Default::default(), None);
    }
    session
}

fn page_of(sessions: Vec<Session>) -> String {
    page(&Report::new(sessions, day(1), &TimeZone::UTC), &TimeZone::UTC)
}

#[test]
fn it_leads_with_the_finding_and_draws_what_was_seen() {
    let whole = Session { cuts: Vec::new(), counts: Default::default(), ..session("b", day(3), 0) };
    let page = page_of(vec![session("a", day(0), 2), whole]);
    for part in [
        "<h1>Output was cut in 1 of 2 sessions</h1>",
        "never saw the rest of 1 document.",
        r#"class="seen" d="M0 0H50V1H0zM450 0H500V1H450z""#,
        r#"class="later" d="M50 0H100V1H50z""#,
        "20% seen at first, 10% read afterwards",
        r#"class="later" d="M0 40V20h1V0h1V40z""#,
        r#"class="seen" d="M0 40V30h1V20h1V40z""#,
        "1970-01-01: $0.5000",
        "1970-01-04: 0%",
    ] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn text_from_logs_stays_text() {
    let hostile = "</title></script><img src=x onerror=alert(1)>\" onfocus=\"alert(2)&amp;\u{202e}\u{1b}[2J\0";
    let page_with = |text: &str| {
        let mut report = Report::new(vec![session(text, day(0), 1), session(text, day(2), 1)], day(1), &TimeZone::UTC);
        (report.advice.config, report.advice.agents_md) = (vec![text.into()], vec![text.into()]);
        page(&report, &TimeZone::UTC)
    };
    let structure = |page: &str| page.matches(['<', '>', '"']).collect::<String>();
    let page = page_with(hostile);
    assert_eq!(structure(&page), structure(&page_with("plain")));
    assert!(page.contains("&lt;img src=x onerror=alert(1)&gt;&quot; onfocus=&quot;alert(2)&amp;amp;"));
    assert!(!page.contains(['\u{202e}', '\u{1b}', '\0']));
}

#[test]
fn it_loads_nothing() {
    let page = page_of(vec![session("a", day(0), 1)]);
    assert!(page.contains("default-src 'none'"));
    for loader in ["src=", "url(", "@import", "://", "fetch("] {
        assert!(!page.contains(loader), "{loader}");
    }
}

#[test]
fn it_grows_with_neither_requests_nor_days_and_shows_few_rows_at_first() {
    let size = |requests, last| page_of(vec![session("a", day(0), requests), session("a", day(last), 1)]).len();
    assert!(size(20_000, 100_000) < size(64, 59) + 500);
    let page = page_of((0..2000).map(|number| session(&number.to_string(), day(number), 1)).collect());
    assert!(page.matches("<tr>").count() < 100);
    assert_eq!(page.matches("<details>").count(), 2000);
}

#[test]
fn empty_and_extreme_reports_make_a_page() {
    assert!(page_of(Vec::new()).contains("<h1>No sessions were found</h1>"));
    let mut sessions = [Some(Timestamp::MIN), None, Some(Timestamp::MAX)].map(|at| session("", at, 1));
    (sessions[0].cuts[0].bytes, sessions[1].cuts[0].bytes) = (0, u64::MAX);
    (sessions[0].requests[0].input, sessions[1].requests[0].cached) = (0, u64::MAX);
    let page = page_of(sessions.into());
    assert!(page.contains("3 of 3 sessions") && !page.contains("NaN") && !page.contains("inf%"));
}
