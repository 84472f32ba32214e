//! Starts commands through the session's warden.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::child::{Child, open_output};
use crate::warden::wire;
use crate::warden_handle::Warden;
use crate::{Host, Launch, Loopback, Policy, Tap};

const START_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpawnError {
    #[error("it holds a NUL character, which no program can be given; write it as an escape, as in printf '\\0'")]
    Nul,
    #[error("it is longer than the system allows; write the script to a file and run that")]
    TooLong,
    /// The program or the working folder is missing, or may not be used.
    #[error("{0}")]
    Exec(io::Error),
    #[error("the process that supervises commands failed ({0}); try again")]
    Warden(#[from] io::Error),
}

/// Starts commands, none of which outlives it or this process, however this process ends.
///
/// It runs the current executable again as a helper, so this crate must be linked into that
/// executable, not loaded as a shared library. Its methods need a tokio runtime.
pub struct Spawner {
    policy: Arc<Policy>,
    warden: Mutex<Option<Warden>>,
    /// They start no more commands, and those that they have run on.
    outdated: Mutex<Vec<Warden>>,
    /// What a warden said before it ended.
    last_words: Mutex<Vec<String>>,
    end_mark: Option<PathBuf>,
}

impl Spawner {
    pub fn new(policy: Arc<Policy>) -> Self {
        Self {
            policy,
            warden: Mutex::default(),
            outdated: Mutex::default(),
            last_words: Mutex::default(),
            end_mark: None,
        }
    }

    /// Once all commands are dead, however this process has ended, a line break is appended to this file if it exists.
    #[must_use]
    pub fn with_end_mark(self, end_mark: Option<PathBuf>) -> Self {
        Self { end_mark, ..self }
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// What the user should hear after a command, such as that a change which it made was taken back.
    pub fn take_warnings(&self) -> Vec<String> {
        let mut warnings = std::mem::take(&mut *self.last_words());
        warnings.extend(self.warden().iter().flat_map(Warden::take_lines));
        warnings
    }

    /// The commands' own network, if they have one. It is another after the warden has failed.
    pub fn loopback(&self) -> io::Result<Option<Arc<Loopback>>> {
        if !self.policy.confined || self.policy.network || !Host::detect().namespaces {
            return Ok(None);
        }
        let mut slot = self.warden();
        slot.take_if(|warden| !matches!(warden.process.try_wait(), Ok(None)));
        let warden = self.renewed(slot.take())?;
        Ok(Some(slot.insert(warden).loopback.clone()))
    }

    pub async fn spawn(&self, launch: &Launch) -> Result<Child, SpawnError> {
        self.spawn_with(launch, None, None).await
    }

    /// Starts a shell whose script reports on the stages of its pipelines to the tap.
    pub async fn spawn_tapped(&self, launch: &Launch) -> Result<(Child, Tap), SpawnError> {
        let (ours, theirs) = open_output(false)?;
        Ok((self.spawn_with(launch, None, Some(theirs.as_fd())).await?, Tap::new(ours)))
    }

    /// Starts a command on this process's own stdin, stdout and stderr.
    pub async fn spawn_attached(&self, launch: &Launch) -> Result<Child, SpawnError> {
        self.spawn_on(launch, [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()]).await
    }

    /// Starts a command with these as its stdin, stdout and stderr.
    pub async fn spawn_on(&self, launch: &Launch, streams: [BorrowedFd<'_>; 3]) -> Result<Child, SpawnError> {
        self.spawn_with(launch, Some(streams), None).await
    }

    async fn spawn_with(
        &self,
        launch: &Launch,
        streams: Option<[BorrowedFd<'_>; 3]>,
        tap: Option<BorrowedFd<'_>>,
    ) -> Result<Child, SpawnError> {
        let request = wire::encode(launch).ok_or(SpawnError::Nul)?;
        if request.len() > wire::MAX_REQUEST_BYTES {
            return Err(SpawnError::TooLong);
        }
        match self.request(&request, launch.terminal, streams, tap).await {
            // The warden died without reading the request, so nothing has run yet.
            Err(SpawnError::Warden(error)) if is_disconnect(&error) => {
                self.request(&request, launch.terminal, streams, tap).await
            }
            result => result,
        }
    }

    /// Kills every command and its descendants, and waits a bounded time for them to be gone.
    pub async fn shut_down(&self) {
        let mut wardens = std::mem::take(&mut *self.outdated());
        wardens.extend(self.warden().take());
        for mut warden in wardens {
            let said = warden.end().await;
            self.last_words().extend(said);
        }
    }

    async fn request(
        &self,
        request: &[u8],
        terminal: bool,
        streams: Option<[BorrowedFd<'_>; 3]>,
        tap: Option<BorrowedFd<'_>>,
    ) -> Result<Child, SpawnError> {
        let (output, their_output) = open_output(terminal)?;
        let (socket, their_socket) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let mut socket = tokio::net::UnixStream::from_std(socket)?;
        let their_input = if terminal { their_output.try_clone()? } else { File::open("/dev/null")?.into() };
        let [input, out, errors] = streams.unwrap_or([their_input.as_fd(), their_output.as_fd(), their_output.as_fd()]);
        let descriptors: Vec<_> = [their_socket.as_fd(), input, out, errors].into_iter().chain(tap).collect();
        let warden = self.hand_over(&descriptors)?;
        let theirs = (their_socket, their_input, their_output);
        // macOS may collect a socket whose only reference is in flight.
        let _in_flight = cfg!(target_os = "macos").then_some(theirs);

        let exchange = async {
            socket.write_all(request).await?;
            let answer = socket.read_u8().await?;
            let leader = if answer == wire::STARTED { socket.read_i32().await? } else { 0 };
            io::Result::Ok((answer, leader))
        };
        match timeout(START_TIMEOUT, exchange).await.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into())) {
            Ok((wire::STARTED, leader)) => {
                Ok(Child::new(socket, output, terminal, warden.unwrap_or_default().cast_signed(), leader))
            }
            Ok((errno, _)) if i32::from(errno) == libc::E2BIG => Err(SpawnError::TooLong),
            Ok((errno, _)) => Err(SpawnError::Exec(io::Error::from_raw_os_error(errno.into()))),
            Err(error) => {
                let failed = self.warden().take_if(|current| current.process.id() == warden);
                let error = match failed {
                    Some(mut failed) => failed.explain(error).await,
                    None => error,
                };
                Err(error.into())
            }
        }
    }

    /// Gives a command's descriptors to a live warden, and returns that warden's process id.
    fn hand_over(&self, descriptors: &[BorrowedFd<'_>]) -> io::Result<Option<u32>> {
        let mut slot = self.warden();
        let warden = self.renewed(slot.take())?;
        wire::send_descriptors(&warden.control, descriptors)?;
        Ok(slot.insert(warden).process.id())
    }

    fn renewed(&self, current: Option<Warden>) -> io::Result<Warden> {
        match current {
            Some(warden) if !warden.is_outdated() => return Ok(warden),
            old => self.outdated().extend(old),
        }
        let host = if self.policy.confined { Host::detect() } else { Host::default() };
        Warden::start(&self.policy, host, self.end_mark.as_deref())
    }

    fn outdated(&self) -> MutexGuard<'_, Vec<Warden>> {
        self.outdated.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn last_words(&self) -> MutexGuard<'_, Vec<String>> {
        self.last_words.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn warden(&self) -> MutexGuard<'_, Option<Warden>> {
        self.warden.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_disconnect(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset | ErrorKind::NotConnected)
}
