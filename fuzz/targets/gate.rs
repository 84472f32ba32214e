//! A model that follows the notices gets every byte, in results that keep to the limit.

#![no_main]

use std::path::Path;

use arbitrary::Arbitrary;
use serde_json::{Value, json};
use uncut_protocol::{Call, Content, Document, Outcome, OutputKind, Response, Setup, Stop};
use uncut_session::{Limits, Ranges, Session, Showing};

const MAX_OUTPUT_BYTES: usize = 32 << 10;
const MAX_PAGES: usize = 40;
/// Under this limit the notices alone may not fit.
const ROOMY_BYTES: usize = 1280;
const MIN_DIGEST_BYTES: usize = 1000;

#[derive(Debug, Arbitrary)]
struct Input<'a> {
    limit_tokens: u16,
    reading: Reading<'a>,
    /// Each piece is repeated, so that a short input makes a long output.
    output: Vec<(u8, Piece<'a>)>,
}

#[derive(Debug, Arbitrary)]
enum Reading<'a> {
    Document,
    Log,
    Search(u8),
    Any { from_line: Option<u64>, to_line: Option<u64>, from_byte: Option<u64>, pattern: &'a str },
}

#[derive(Debug, Arbitrary)]
enum Piece<'a> {
    Bytes(&'a [u8]),
    Usual(u8),
}

const USUAL: [&str; 10] = ["\n", "\r\n", "\r", "word ", "é", "😀", "\x1b[31m", "error: x\n", "FAILED 7\n", "17"];

libfuzzer_sys::fuzz_target!(|input: Input| {
    let pieces = input.output.iter().flat_map(|(times, piece)| match piece {
        Piece::Bytes(bytes) => bytes.repeat(usize::from(*times)),
        Piece::Usual(index) => USUAL[usize::from(*index) % USUAL.len()].repeat(usize::from(*times)).into_bytes(),
    });
    let output: Vec<u8> = pieces.take(MAX_OUTPUT_BYTES).collect();
    let tokens = usize::from(input.limit_tokens % 8192).max(output.len() / MAX_PAGES).max(1);
    let folder = tempfile::tempdir().unwrap();
    let mut model = Model::new(folder.path(), tokens);
    match input.reading {
        Reading::Document => model.read_document(&output),
        Reading::Log => model.read_log(&output),
        Reading::Search(number) => model.search(&output, &number.to_string()),
        Reading::Any { from_line, to_line, from_byte, pattern } => {
            model.print(&output, OutputKind::default());
            let pattern = &pattern[..pattern.floor_char_boundary(6)];
            model.follow(json!({
                "id": "o1", "from_line": from_line, "to_line": to_line, "from_byte": from_byte, "pattern": pattern,
            }));
        }
    }
});

struct Model {
    session: Session,
    limit_bytes: usize,
}

struct Page {
    text: String,
    shown: Ranges,
    described: Ranges,
}

impl Model {
    fn new(folder: &Path, tokens: usize) -> Self {
        let limits = Limits { output_tokens: Some(tokens as u64), ..Limits::default() };
        let mut session = Session::create(folder, folder, limits).unwrap();
        session.set_setup(Setup { context_window: 1 << 40, ..Setup::default() }).unwrap();
        Self { session, limit_bytes: tokens * 4 }
    }

    fn read_document(&mut self, output: &[u8]) {
        let mut pages = vec![self.print(output, OutputKind::Document(Document::default()))];
        if pages[0].shown.bytes() + pages[0].described.bytes() < output.len() as u64 {
            self.reply(Content::Text("Done.".into()));
            assert_eq!(self.session.unread().unwrap().len(), 1);
            pages.extend(self.follow(next_call(&pages[0].text)));
        }
        let mut covered = Ranges::default();
        for Page { text, shown, described } in &pages {
            for range in shown.iter() {
                let part = String::from_utf8_lossy(&output[range.start as usize..range.end as usize]);
                assert!(text.contains(&*part) && part.len() <= self.limit_bytes);
            }
            assert!(text.matches("not shown. If needed").count() >= described.iter().count());
            let is_last = !text.starts_with("[INCOMPLETE");
            assert!(self.limit_bytes < ROOMY_BYTES || text.len() <= self.limit_bytes + if is_last { 100 } else { 0 });
            covered = covered.with(shown).with(described);
        }
        assert_eq!(covered, Ranges::from(0..output.len() as u64));
        self.reply(Content::Text("Done.".into()));
        assert_eq!(self.session.unread().unwrap(), []);
    }

    fn read_log(&mut self, output: &[u8]) {
        let Page { text, shown, described } = self.print(output, OutputKind::default());
        let mut shown = shown.with(&described);
        if shown.bytes() < output.len() as u64 {
            assert!(text.starts_with("[DIGEST"));
            assert!(text.len() <= MIN_DIGEST_BYTES.max(self.limit_bytes / 4), "{} bytes: {text}", text.len());
            shown = self.follow(next_call(&text)).iter().fold(shown, |all, page| all.with(&page.shown).with(&page.described));
        }
        assert_eq!(shown, Ranges::from(0..output.len() as u64));
    }

    fn search(&mut self, output: &[u8], digits: &str) {
        // Digits inside an escape code are not text.
        let output: Vec<u8> = output.iter().copied().filter(|byte| *byte != 0x1b).collect();
        self.print(&output, OutputKind::default());
        let pages = self.follow(json!({"id": "o1", "pattern": digits}));
        let shown: Ranges = pages.iter().flat_map(|page| page.shown.iter()).collect();
        let starts = (0..).zip(output.windows(digits.len())).filter(|(_, window)| *window == digits.as_bytes());
        let matches: Ranges = starts.map(|(start, _)| start..start + digits.len() as u64).collect();
        assert_eq!(matches.without(&shown), Ranges::default());
    }

    /// Calls `read_output` with these arguments, and then as each notice says.
    fn follow(&mut self, mut arguments: Value) -> Vec<Page> {
        let mut pages = Vec::new();
        loop {
            let call = self.call();
            let Ok(showing) = self.session.read_output(&call, arguments.clone()).unwrap() else {
                assert!(pages.is_empty(), "a notice named a call that fails: {arguments}");
                return pages;
            };
            let page = self.page(showing);
            let next = page.text.starts_with("[INCOMPLETE").then(|| next_call(&page.text));
            pages.push(page);
            let Some(next) = next else { return pages };
            assert_ne!(next, arguments, "the notice leads nowhere");
            arguments = next;
        }
    }

    fn print(&mut self, output: &[u8], kind: OutputKind) -> Page {
        let call = self.call();
        let capture = self.session.start_call(&call).unwrap();
        capture.append(output).unwrap();
        let showing = self.session.finish_call(&call, capture.id(), Ok(Outcome { kind, ..Outcome::default() }));
        self.page(showing.unwrap())
    }

    fn page(&self, showing: Showing) -> Page {
        Page { text: self.session.state().last_result().unwrap().text.clone(), shown: showing.shown, described: showing.described }
    }

    fn call(&mut self) -> Call {
        let call = Call { id: "call".into(), name: "tool".into(), input: "{}".into(), freeform: false };
        self.reply(Content::Call(call.clone()));
        call
    }

    fn reply(&mut self, content: Content) {
        let parts = vec![content.into()];
        let response = Response { parts, stop: Stop::Finished, usage: None, request_hash: String::new() };
        self.session.add_reply(response).unwrap();
    }
}

/// The arguments of the last call that a notice names.
fn next_call(text: &str) -> Value {
    serde_json::from_str(text.rsplit_once("read_output ").unwrap().1.strip_suffix(']').unwrap()).unwrap()
}
