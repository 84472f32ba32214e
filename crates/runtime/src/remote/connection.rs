//! The host's end of one connection. It checks what a client sends, and writes to it at the client's own pace.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::message::{self, FromHost, Hello, Line, MAX_HELLO_BYTES, MAX_ORDER_BYTES, Role, ToHost, VERSION};

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that is this far behind gets only what the journal keeps.
const MAX_BEHIND_BYTES: usize = 8 << 20;

/// What a connection tells the publisher. Each has the client's number.
pub enum Note {
    Joined(Peer),
    Sent(u64, Result<ToHost, String>),
    Left(u64),
}

/// Dropping it closes the connection, once the client has taken what waits.
pub struct Peer {
    pub number: u64,
    pub role: Role,
    lines: UnboundedSender<Arc<str>>,
    waiting_bytes: Arc<AtomicUsize>,
    writing: JoinHandle<()>,
}

impl Peer {
    fn new(number: u64, role: Role, writer: OwnedWriteHalf) -> Self {
        let ((lines, waiting), waiting_bytes) = (unbounded_channel(), Arc::<AtomicUsize>::default());
        let writing = tokio::spawn(write(writer, waiting, waiting_bytes.clone()));
        Self { number, role, lines, waiting_bytes, writing }
    }

    pub fn wants(&self, is_in_journal: bool) -> bool {
        match self.role {
            Role::Terminal => is_in_journal || self.waiting_bytes.load(Ordering::Relaxed) < MAX_BEHIND_BYTES,
            Role::Watcher => is_in_journal,
            Role::Sender => false,
        }
    }

    pub fn send(&self, line: Arc<str>) {
        self.waiting_bytes.fetch_add(line.len(), Ordering::Relaxed);
        let _ = self.lines.send(line);
    }

    /// The handle ends once the client has taken everything.
    pub fn say_goodbye(self, stored_id: Option<String>) -> JoinHandle<()> {
        self.send(message::encode(&FromHost::Goodbye(stored_id)));
        self.writing
    }
}

async fn write(mut writer: OwnedWriteHalf, mut lines: UnboundedReceiver<Arc<str>>, waiting_bytes: Arc<AtomicUsize>) {
    while let Some(line) = lines.recv().await
        && writer.write_all(line.as_bytes()).await.is_ok()
    {
        waiting_bytes.fetch_sub(line.len(), Ordering::Relaxed);
    }
}

/// For the terminal that started this process, which needs no key.
pub fn adopt(stream: UnixStream, number: u64, notes: UnboundedSender<Note>) -> Peer {
    let (reader, writer) = stream.into_split();
    tokio::spawn(read(BufReader::new(reader), number, notes));
    Peer::new(number, Role::Terminal, writer)
}

pub async fn serve(stream: UnixStream, number: u64, key: String, notes: UnboundedSender<Note>) {
    let (reader, mut writer) = stream.into_split();
    let mut reader = BufReader::new(reader);
    let hello = timeout(HELLO_TIMEOUT, read_hello(&mut reader, &key)).await;
    match hello.unwrap_or_else(|_| Err("no hello came".into())) {
        Ok(role) => {
            let _ = notes.send(Note::Joined(Peer::new(number, role, writer)));
            read(reader, number, notes).await;
        }
        Err(why) => drop(writer.write_all(message::encode(&FromHost::Refused(why)).as_bytes()).await),
    }
}

async fn read_hello(reader: &mut BufReader<OwnedReadHalf>, key: &str) -> Result<Role, String> {
    let Ok(Line::Whole(line)) = message::read_line(reader, MAX_HELLO_BYTES).await else {
        return Err(format!("the first line must be a hello of at most {MAX_HELLO_BYTES} bytes"));
    };
    let malformed = |error| format!("the first line is no hello: {error}");
    let hello: Value = serde_json::from_slice(&line).map_err(malformed)?;
    if let Some(version) = hello.get("version").filter(|version| **version != VERSION) {
        let own = env!("CARGO_PKG_VERSION");
        return Err(format!(
            "the session speaks version {VERSION} of the protocol, and not {version}. Use uncut {own}, which runs it"
        ));
    }
    let hello: Hello = serde_json::from_value(hello).map_err(malformed)?;
    if hello.key == key { Ok(hello.role) } else { Err("the key is wrong".into()) }
}

async fn read(mut reader: BufReader<OwnedReadHalf>, number: u64, notes: UnboundedSender<Note>) {
    let mut is_skipping = false;
    loop {
        let sent = match message::read_line(&mut reader, MAX_ORDER_BYTES).await {
            Ok(Line::End) | Err(_) => break,
            Ok(line) if is_skipping => {
                is_skipping = matches!(line, Line::TooLong);
                continue;
            }
            Ok(Line::TooLong) => {
                is_skipping = true;
                Err(format!(
                    "the message is over {} MiB, and was not taken. Send less at a time",
                    MAX_ORDER_BYTES >> 20
                ))
            }
            Ok(Line::Whole(line)) => {
                serde_json::from_slice(&line).map_err(|error| format!("the message is malformed: {error}"))
            }
        };
        if notes.send(Note::Sent(number, sent)).is_err() {
            return;
        }
    }
    let _ = notes.send(Note::Left(number));
}
