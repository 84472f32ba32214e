//! A session in a temporary folder, and a model that does as each result says.

use std::path::Path;

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tempfile::TempDir;
use uncut_protocol::*;
use uncut_session::{Limits, Session};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub struct Bench {
    pub session: Session,
    calls: u64,
    _folder: TempDir,
}

pub fn setup(context_window: u64) -> Setup {
    Setup {
        origin: Origin { provider: "test".into(), wire: Wire::Responses, model: "test".into() },
        tool_mode: ToolMode::Function,
        base_prompt: "Work.".into(),
        context_window,
        ..Setup::default()
    }
}

pub fn document(file: &str) -> OutputKind {
    OutputKind::Document(Document { name: file.into(), files: vec![Path::new("/p").join(file)], ..Document::default() })
}

pub fn numbered_lines(range: std::ops::RangeInclusive<usize>) -> String {
    range.map(|n| format!("line {n:05} of the plan\n")).collect()
}

impl Bench {
    pub fn new(output_tokens: u64) -> Self {
        Self::with_window(output_tokens, 1 << 40)
    }

    pub fn with_window(output_tokens: u64, window: u64) -> Self {
        Self::with_limits(Limits { output_tokens: Some(output_tokens), ..Limits::default() }, window)
    }

    pub fn with_defaults() -> Self {
        Self::with_limits(Limits::default(), 1 << 40)
    }

    fn with_limits(limits: Limits, window: u64) -> Self {
        let folder = TempDir::new().unwrap();
        let mut session = Session::create(folder.path(), Path::new("/p"), limits).unwrap();
        session.set_setup(setup(window)).unwrap();
        Self { session, calls: 0, _folder: folder }
    }

    /// Closes the session, lets `meddle` at its folder, and opens it again.
    pub fn reopen(self, meddle: impl FnOnce(&Path)) -> Self {
        let folder = self.session.folder().to_owned();
        drop(self.session);
        meddle(&folder);
        Self { session: Session::open(&folder, Limits::default()).unwrap(), ..self }
    }

    pub fn say(&mut self, text: &str) {
        self.session.add_user_message(Message::new(Role::User, text)).unwrap();
    }

    /// The next request's items, as JSON.
    pub fn history(&self) -> String {
        serde_json::to_string(&self.session.request().unwrap().items).unwrap()
    }

    pub fn reply(&mut self, content: Content) {
        let response =
            Response { parts: vec![content.into()], stop: Stop::Finished, usage: None, request_hash: String::new() };
        self.session.add_reply(response).unwrap();
    }

    pub fn answer(&mut self) -> Vec<Unread> {
        self.reply(Content::Text("Done.".into()));
        self.session.unread().unwrap()
    }

    pub fn call(&mut self, name: &str) -> Call {
        self.calls += 1;
        let call = Call { id: format!("call_{}", self.calls), name: name.into(), input: "{}".into(), freeform: false };
        self.reply(Content::Call(call.clone()));
        call
    }

    /// Runs a tool that prints `bytes`, and returns what the model sees.
    pub fn print(&mut self, bytes: impl AsRef<[u8]>, kind: OutputKind) -> String {
        let call = self.call("tool");
        let capture = self.session.start_call(&call).unwrap();
        capture.append(bytes.as_ref()).unwrap();
        self.session.finish_call(&call, capture.id(), Ok(Outcome { kind, ..Outcome::default() })).unwrap();
        self.last_text()
    }

    pub fn read_output(&mut self, arguments: Value) -> String {
        let call = self.call("read_output");
        if let Err(error) = self.session.read_output(&call, arguments).unwrap() {
            let output = self.session.start_call(&call).unwrap().id();
            self.session.finish_call(&call, output, Err(error)).unwrap();
        }
        self.last_text()
    }

    pub fn last_text(&self) -> String {
        match &**self.session.request().unwrap().items.last().unwrap() {
            Item::Result(result) => result.text.clone(),
            Item::Message(message) => message.text.clone(),
            other => panic!("the last item is {other:?}"),
        }
    }
}

/// Splits a page into its text and the arguments of the call in its last line, if it is incomplete.
pub fn split_page(page: &str) -> Option<(&str, Value)> {
    let (_, rest) = page.strip_prefix("[INCOMPLETE")?.split_once('\n')?;
    let (body, notice) = rest.split_at(rest.rfind("[INCOMPLETE")?);
    let next: Value = serde_json::from_str(notice.split_once("Next: read_output ")?.1.strip_suffix(']')?).unwrap();
    // A page that ends inside a line gets a newline ahead of its notice.
    Some((if next.get("from_byte").is_some() { body.strip_suffix('\n')? } else { body }, next))
}
