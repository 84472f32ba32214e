//! The sandbox's own network, as seen from outside. A socket stays in the network that it was made in, so the warden
//! makes them and hands them out.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{AddressFamily, Shutdown, SocketType};
use tokio::io::Interest;
use tokio::net::TcpSocket;
use tokio::sync::Mutex;

use crate::listeners;
use crate::warden::wire;

/// It works for as long as the warden that it came from lives.
pub struct Loopback {
    /// Closing it tells the warden to end.
    warden: tokio::net::UnixStream,
    /// Held while a request is under way. It keeps the socket for listing, once one has come.
    lister: Mutex<Option<OwnedFd>>,
}

impl Loopback {
    pub(crate) fn new(warden: UnixStream) -> io::Result<Self> {
        warden.set_nonblocking(true)?;
        Ok(Self { warden: tokio::net::UnixStream::from_std(warden)?, lister: Mutex::default() })
    }

    pub(crate) fn hang_up(&self) {
        let _ = rustix::net::shutdown(&self.warden, Shutdown::Both);
    }

    /// A socket of the right kind for `address`.
    pub async fn socket_for(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let socket = self.request(&mut *self.lister.lock().await).await?.into_iter().nth(address.is_ipv6().into());
        let stream = TcpStream::from(socket.ok_or(ErrorKind::Unsupported)?);
        stream.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(stream))
    }

    pub async fn listeners(&self) -> io::Result<Vec<SocketAddr>> {
        let mut lister = self.lister.lock().await;
        if lister.is_none() {
            self.request(&mut lister).await?;
        }
        listeners::list(lister.as_ref().ok_or(ErrorKind::Unsupported)?)
    }

    /// Every answer is alike, so one that was not waited for serves the next request.
    async fn request(&self, lister: &mut Option<OwnedFd>) -> io::Result<Vec<OwnedFd>> {
        self.warden.writable().await?;
        self.warden.try_write(&[0])?;
        let receive = || wire::receive_descriptors(&self.warden);
        let mut sockets = self.warden.async_io(Interest::READABLE, receive).await?.into_iter();
        *lister = sockets.next();
        Ok(sockets.collect())
    }
}

/// The warden's answer: a socket for listing, one for IPv4, and one for IPv6 if the kernel has that.
pub(crate) fn send_sockets(owner: impl AsFd) -> io::Result<()> {
    let tcp = |family| Ok(rustix::net::socket(family, SocketType::STREAM, None)?);
    let made = [listeners::open(), tcp(AddressFamily::INET), tcp(AddressFamily::INET6)];
    let sockets: Vec<_> = made.iter().map_while(|socket| socket.as_ref().ok().map(AsFd::as_fd)).collect();
    wire::send_descriptors(owner, &sockets)
}
