//! Numbers a session's updates, keeps its journal, and serves the clients of its socket.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use uncut_protocol::front_end::{Order, Update};

use super::address::{self, Address, Listener};
use super::connection::{self, Note, Peer};
use super::journal;
use super::message::{self, FromHost, Role, Summary, ToHost};
use crate::handle::{Request, SessionHandle, WeakHandle};

/// After this, a client that is behind reads the rest from the journal.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
const OWNER: u64 = 0;

/// Who started the session.
pub enum Owner {
    /// A client in this process that answers no question, such as `uncut exec`.
    Program,
    /// A client in this process that does.
    Editor,
    /// A terminal at the other end of this stream. If it leaves without detaching, the session closes.
    Terminal(UnixStream),
}

pub struct Published(watch::Receiver<bool>);

impl Published {
    /// Waits until a stored session can be reached, or cannot ever be.
    pub async fn ready(&mut self) {
        let _ = self.0.wait_for(|is_ready| *is_ready).await;
    }

    /// Waits until the session has closed and the journal is whole.
    pub async fn finished(mut self) {
        while self.0.changed().await.is_ok() {}
    }
}

/// Lets other processes reach the session. Call it before asking the session for anything. It does not count as a handle.
pub fn publish(session: &SessionHandle, home: &Path, owner: Owner) -> Published {
    // If this fails, so does the socket, and that is reported.
    let _ = address::make_folder(home);
    let ((notes, noted), (ready, is_ready)) = (unbounded_channel(), watch::channel(false));
    let mut publisher = Publisher {
        session: session.downgrade(),
        home: home.to_owned(),
        summary: Summary { is_attended: !matches!(owner, Owner::Program), ..Summary::default() },
        latest: 0,
        stored_id: None,
        journal: None,
        unwritten: Some(Vec::new()),
        listener: None,
        peers: Vec::new(),
        connections: OWNER,
        began_in_terminal: false,
        notes,
        ready,
    };
    if let Owner::Terminal(stream) = owner {
        publisher.peers.push(connection::adopt(stream, OWNER, publisher.notes.clone()));
        publisher.began_in_terminal = true;
        publisher.session.request(Request::OpenDraft);
    }
    tokio::spawn(publisher.run(session.subscribe(), noted, session.closed()));
    Published(is_ready)
}

struct Publisher {
    session: WeakHandle,
    home: PathBuf,
    summary: Summary,
    /// The number of the latest update.
    latest: u64,
    /// The session that the journal and the socket are for. A draft has neither.
    stored_id: Option<String>,
    /// It is flushed whenever no update waits, and before a client is told what it holds.
    journal: Option<BufWriter<File>>,
    /// Lines that wait for the status which says whose they are.
    unwritten: Option<Vec<Arc<str>>>,
    listener: Option<Listener>,
    peers: Vec<Peer>,
    connections: u64,
    began_in_terminal: bool,
    notes: UnboundedSender<Note>,
    ready: watch::Sender<bool>,
}

impl Publisher {
    async fn run(
        mut self,
        mut updates: UnboundedReceiver<Update>,
        mut notes: UnboundedReceiver<Note>,
        closed: impl Future<Output = Option<String>>,
    ) {
        loop {
            tokio::select! {
                        biased;
                        Some(note) = notes.recv() => self.on_note(note),
                        (stream, key) = accept(self.listener.as_ref()), if self.unwritten.is_none() => {
                        self.connections += 1;
                        tokio::spawn(connection::serve(stream, self.connections, key, self.notes.clone()));
                        }
                        update = updates.recv() => match update {
                        Some(update) => self.on_update(update),
            None => break,
            },
            }
            if updates.is_empty() {
                self.flush();
            }
        }
        self.flush();
        self.listener = None;
        let stored_id = closed.await;
        let goodbyes = self.peers.drain(..).map(|peer| peer.say_goodbye(stored_id.clone()));
        let _ = timeout(LAST_WRITE_TIMEOUT, join_all(goodbyes)).await;
    }

    fn on_update(&mut self, update: Update) {
        self.summary.follow(&update);
        self.latest += 1;
        let is_kept = journal::keeps(&update);
        if !is_kept && !self.peers.iter().any(|peer| peer.wants(is_kept)) {
            return;
        }
        if matches!(update, Update::Opened) {
            self.unwritten = Some(Vec::new());
        }
        let is_status = matches!(update, Update::Status(_));
        let line = message::encode(&FromHost::Update { number: self.latest, update });
        for peer in self.peers.iter().filter(|peer| peer.wants(is_kept)) {
            peer.send(line.clone());
        }
        let kept = match (is_kept, is_status) {
            (false, _) => Ok(()),
            (true, false) => self.keep(line),
            (true, true) => self.keep_status(line),
        };
        self.check(kept);
    }

    fn flush(&mut self) {
        let flushed = self.journal.as_mut().map_or(Ok(()), Write::flush);
        self.check(flushed);
    }

    fn check(&mut self, written: io::Result<()>) {
        if let Err(error) = written {
            // A journal with a gap would mislead.
            (self.journal, self.listener) = (None, None);
            let _ = std::fs::remove_file(self.folder().join(uncut_session::JOURNAL_FILE));
            self.session.warn(format!("other terminals cannot attach to this session: {error}"));
        }
    }

    fn keep(&mut self, line: Arc<str>) -> io::Result<()> {
        match (&mut self.unwritten, &mut self.journal) {
            (Some(lines), _) => lines.push(line),
            (None, Some(journal)) => journal.write_all(line.as_bytes())?,
            (None, None) => {}
        }
        Ok(())
    }

    /// A status may be the first of another session, or of one that was a draft until now.
    fn keep_status(&mut self, line: Arc<str>) -> io::Result<()> {
        let (folder, id) = (self.folder(), self.summary.status.session_id.clone());
        let mut lines = self.unwritten.take().unwrap_or_default();
        lines.push(line);
        if self.stored_id.as_ref() != Some(&id) {
            (self.stored_id, self.journal, self.listener) = (None, None, None);
            if folder.parent() != Some(&self.home.join("sessions")) {
                self.unwritten = Some(lines);
                return Ok(());
            }
            self.stored_id = Some(id.clone());
            self.ready.send_replace(true);
            self.journal = Some(BufWriter::new(journal::create(&folder, self.summary.is_attended)?));
            self.listener = Some(Address::of(&self.home, &id).listen()?);
        }
        lines.into_iter().try_for_each(|line| self.keep(line))
    }

    fn folder(&self) -> PathBuf {
        self.summary.status.outputs.parent().map(Path::to_owned).unwrap_or_default()
    }

    fn on_note(&mut self, note: Note) {
        match note {
            Note::Joined(peer) => {
                self.flush();
                peer.send(message::encode(&FromHost::Welcome { latest: self.latest, summary: self.summary.clone() }));
                if peer.role == Role::Terminal && self.began_in_terminal {
                    self.session.request(Request::KeepOpen);
                }
                self.peers.push(peer);
            }
            Note::Sent(number, Ok(ToHost::Order(order))) => self.answer(number, self.pass_on(order)),
            Note::Sent(number, Err(why)) => self.answer(number, Err(why)),
            Note::Sent(OWNER, Ok(ToHost::CloseNow)) => self.session.close_now(),
            Note::Sent(OWNER, Ok(ToHost::Close)) | Note::Left(OWNER) => {
                if self.peers.iter().any(|peer| peer.number == OWNER) {
                    self.session.request(Request::Close);
                }
            }
            Note::Sent(number, Ok(_)) | Note::Left(number) => self.let_go(number),
        }
    }

    fn pass_on(&self, order: Order) -> Result<(), String> {
        let opens_another =
            matches!(order, Order::New | Order::Resume(_) | Order::Fork(_) | Order::CarryOutPlan { fresh: true });
        if opens_another && !self.began_in_terminal {
            return Err(
                "a program or an editor runs this session, so it cannot open another. Start `uncut` for that".into()
            );
        }
        if self.session.request(Request::Order(order)) { Ok(()) } else { Err("the session has ended".into()) }
    }

    fn answer(&self, number: u64, outcome: Result<(), String>) {
        if let Some(peer) = self.peers.iter().find(|peer| peer.number == number) {
            peer.send(message::encode(&outcome.map_or_else(FromHost::Refused, |()| FromHost::Accepted)));
        }
    }

    /// Once the last terminal has gone, the session ends with its work.
    fn let_go(&mut self, number: u64) {
        if let Some(index) = self.peers.iter().position(|peer| peer.number == number) {
            self.peers.remove(index).say_goodbye(self.stored_id.clone());
        }
        if self.began_in_terminal && self.peers.iter().all(|peer| peer.role != Role::Terminal) {
            self.session.request(Request::CloseWhenIdle);
        }
    }
}

async fn accept(listener: Option<&Listener>) -> (UnixStream, String) {
    let Some(listener) = listener else { return std::future::pending().await };
    loop {
        match listener.socket.accept().await {
            Ok((stream, _)) => return (stream, listener.key.clone()),
            Err(_) => sleep(PAUSE_AFTER_FAILED_ACCEPT).await,
        }
    }
}
