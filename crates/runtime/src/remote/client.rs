//! A client's end of a session's socket.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::future::join_all;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::time::timeout;
use uncut_protocol::front_end::{Order, Update};

use super::address::Address;
use super::journal;
use super::message::{self, FromHost, Hello, Line, Role, Summary, ToHost, VERSION};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const LIST_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Client {
    pub summary: Summary,
    /// The messages that the session has handed back while this client listened.
    pub returned: Vec<String>,
    pub(super) writer: OwnedWriteHalf,
    reader: BufReader<OwnedReadHalf>,
    latest: u64,
}

/// Every session that answers, those that need their user first.
pub async fn running(home: &Path) -> Vec<Summary> {
    let ask = async |address: Address| timeout(LIST_TIMEOUT, Client::at(&address, Role::Sender)).await.ok()?.ok()?;
    let clients = join_all(Address::all(home).into_iter().map(ask)).await;
    let mut all: Vec<_> = clients.into_iter().flatten().map(|client| client.summary).collect();
    all.sort_by_key(|it| (it.questions.is_empty(), !it.is_busy, it.status.session_id.clone()));
    all
}

impl Client {
    /// `session` is the session's folder. `None` if it is not running.
    pub async fn connect(home: &Path, session: &Path, role: Role) -> anyhow::Result<Option<Self>> {
        let address = Address::of(home, &session.file_name().unwrap_or_default().to_string_lossy());
        let connected = timeout(ANSWER_TIMEOUT, Self::at(&address, role)).await;
        connected.ok().context("the session does not answer. Its process may be suspended")?
    }

    async fn at(address: &Address, role: Role) -> anyhow::Result<Option<Self>> {
        let Some((stream, key)) = address.connect().await.context("cannot reach the session")? else { return Ok(None) };
        let mut client = Self::over(stream);
        if client.writer.write_all(message::encode(&Hello { version: VERSION, key, role }).as_bytes()).await.is_err() {
            return Ok(None);
        }
        match receive(&mut client.reader).await.transpose().context("the session's answer cannot be read")? {
            Some(FromHost::Welcome { latest, summary }) => Ok(Some(Self { latest, summary, ..client })),
            Some(FromHost::Refused(why)) => bail!("{why}"),
            // It ended just now.
            _ => Ok(None),
        }
    }

    /// For the stream whose other end is an [`Owner::Terminal`](super::Owner).
    pub fn over(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self { summary: Summary::default(), returned: Vec::new(), writer, reader: BufReader::new(reader), latest: 0 }
    }

    /// Returns once the session has taken the order. Updates that come meanwhile go to `summary`.
    pub async fn order(&mut self, order: Order) -> anyhow::Result<()> {
        const ENDED: &str = "the session has ended";
        self.writer.write_all(message::encode(&ToHost::Order(order)).as_bytes()).await.ok().context(ENDED)?;
        loop {
            match receive(&mut self.reader).await.context(ENDED)? {
                Ok(FromHost::Accepted) => return Ok(()),
                Ok(FromHost::Refused(why)) => bail!("{why}"),
                Ok(FromHost::Update { update, .. }) => self.follow(update),
                _ => {}
            }
        }
    }

    /// Waits until the session is idle, or if it takes only one task, until it has ended.
    pub async fn wait_until_idle(&mut self) {
        while self.summary.is_busy || !self.summary.is_attended {
            match receive(&mut self.reader).await {
                Some(Ok(FromHost::Update { update, .. })) => self.follow(update),
                Some(_) => {}
                None => return,
            }
        }
    }

    fn follow(&mut self, update: Update) {
        self.summary.follow(&update);
        if let Update::Returned(input) = update {
            self.returned.push(input.text);
        }
    }

    /// Without the `session`'s folder, there is no past to read.
    pub(super) fn split(self, session: Option<&Path>) -> anyhow::Result<(Following, OwnedWriteHalf)> {
        let mut following = match session {
            Some(session) => Following::from_journal(session, self.latest)?,
            None => Following::default(),
        };
        (following.live, following.latest) = (Some(self.reader), self.latest);
        Ok((following, self.writer))
    }
}

/// Each of a run's updates, once: first the journal's, then those that come live.
#[derive(Default)]
pub struct Following {
    /// What happened before this client came, since the session was last opened or rewound.
    pub past: Vec<Update>,
    pub is_attended: bool,
    /// As the host said at the end.
    pub stored_id: Option<String>,
    journal: Option<journal::Reader>,
    live: Option<BufReader<OwnedReadHalf>>,
    /// Closing it would count as leaving.
    writer: Option<OwnedWriteHalf>,
    latest: u64,
    rest: VecDeque<Update>,
}

impl Following {
    /// The latest run of the session in this folder, whether or not it has ended.
    pub async fn start(home: &Path, session: &Path) -> anyhow::Result<Self> {
        let Some(client) = Client::connect(home, session, Role::Watcher).await? else {
            return Self::from_journal(session, u64::MAX);
        };
        let (following, writer) = client.split(Some(session))?;
        Ok(Self { writer: Some(writer), ..following })
    }

    fn from_journal(session: &Path, latest: u64) -> anyhow::Result<Self> {
        let missing = "the events of the session's latest run were not kept. `uncut sessions show` prints the session";
        let mut journal = journal::Reader::open(session)?.context(missing)?;
        let mut past = journal.read(0, latest)?;
        // After a rewind, the conversation was sent again as it then stood.
        past.drain(..past.iter().rposition(|update| matches!(update, Update::Opened)).unwrap_or(0));
        Ok(Self { past, is_attended: journal.is_attended, journal: Some(journal), latest, ..Self::default() })
    }

    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    /// `None` once the session has closed. It is not safe to cancel.
    pub async fn next(&mut self) -> Option<Update> {
        while let Some(live) = &mut self.live {
            match receive(live).await {
                Some(Ok(FromHost::Update { number, update })) => {
                    self.latest = number;
                    return Some(update);
                }
                Some(Ok(FromHost::Refused(why))) => return Some(Update::Refused(why)),
                Some(Ok(FromHost::Goodbye(id))) => (self.live, self.stored_id) = (None, id),
                Some(Ok(_)) => {}
                Some(Err(error)) => return Some(journal::unreadable(&error)),
                // The host did not wait for this client.
                None => {
                    (self.live, self.writer) = (None, None);
                    let rest =
                        self.journal.as_mut().map_or(Ok(Vec::new()), |journal| journal.read(self.latest, u64::MAX));
                    self.rest = rest
                        .unwrap_or_else(|error| {
                            vec![Update::Refused(format!("the last events cannot be read: {error}"))]
                        })
                        .into();
                }
            }
        }
        self.rest.pop_front()
    }
}

async fn receive(reader: &mut BufReader<OwnedReadHalf>) -> Option<serde_json::Result<FromHost>> {
    match message::read_line(reader, u64::MAX).await {
        Ok(Line::Whole(line)) => Some(serde_json::from_slice(&line)),
        _ => None,
    }
}
