//! The warden's outer process. It renews the mounts, takes back what they cannot prevent, and hands out sockets.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::retry_on_intr;

use super::signals::Signals;
use super::wire;
use crate::confine::Confinement;
use crate::loopback;
use crate::watch::Watch;

/// How often the watched files are looked at while commands run.
const WATCH_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };

pub struct Keeper {
    confinement: Confinement,
    watch: Watch,
    has_commands: bool,
}

impl Keeper {
    pub fn new(confinement: Confinement, watch: Watch) -> Self {
        // Nobody reads between two calls, and a full pipe must not stop the watch.
        let _ = rustix::io::ioctl_fionbio(io::stderr(), true);
        Self { confinement, watch, has_commands: false }
    }

    /// Returns at a signal, or when the owner or the inner process hangs up.
    pub fn serve_until_end(&mut self, owner: &OwnedFd, signals: &Signals, mut inner: &UnixStream) -> io::Result<()> {
        loop {
            let mut watched =
                [owner.as_fd(), signals.as_fd(), inner.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            let limit = (self.has_commands && !self.watch.is_empty()).then_some(&WATCH_INTERVAL);
            retry_on_intr(|| rustix::event::poll(&mut watched, limit))?;
            let [owner_asks, has_signal, inner_tells] = watched.map(|fd| !fd.revents().is_empty());
            let mut news = [0];
            if has_signal
                || (owner_asks && rustix::io::read(owner, &mut [0]) != Ok(1))
                || (inner_tells && inner.read_exact(&mut news).is_err())
            {
                return Ok(());
            }
            if owner_asks {
                loopback::send_sockets(owner)?;
            }
            self.take_back();
            if inner_tells {
                self.handle(news[0])?;
                inner.write_all(&[0])?;
            }
        }
    }

    /// What changes while no command runs is the user's. The spawner reads the warnings from stderr.
    pub fn take_back(&mut self) {
        if self.has_commands {
            for warning in self.watch.take_back() {
                let _ = io::stderr().write_all(format!("{}\n", warning.replace('\n', "\\n")).as_bytes());
            }
        }
    }

    pub fn clean_up(self) {
        self.confinement.clean_up();
    }

    fn handle(&mut self, news: u8) -> io::Result<()> {
        if news == wire::WILL_START {
            self.confinement.refresh()?;
            if !self.has_commands {
                self.watch.accept();
            }
        }
        self.has_commands = news != wire::ALL_ENDED;
        Ok(())
    }
}
