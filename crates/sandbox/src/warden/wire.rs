//! What a spawner and its warden say to each other.
//!
//! The control socket carries only descriptors, four for each command: a socket of its own and its
//! three streams. One with a tap has a fifth. The socket stands for the command, so no order names a process.
//! On it the spawner sends the request and then one-byte orders. The warden answers with an `errno` in one byte,
//! or with [`STARTED`] and the command's process id in four. Later it sends one more byte, the exit code.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::io::{FdFlags, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

use crate::Launch;

pub const STARTED: u8 = 0;
pub const INTERRUPT: u8 = b'i';
pub const TERMINATE: u8 = b't';
pub const KILL: u8 = b'k';

// What the warden's inner process tells the outer one, which answers once it has done its part.
pub const WILL_START: u8 = b's';
pub const SOME_ENDED: u8 = b'e';
pub const ALL_ENDED: u8 = b'a';

/// More than any kernel takes as arguments and environment.
pub const MAX_REQUEST_BYTES: usize = 8 << 20;

pub fn send_descriptors(control: impl AsFd, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(5))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(descriptors));
    rustix::net::sendmsg(control, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::empty())?;
    Ok(())
}

/// Fails once the socket is closed. Gives fewer if this process had no room for them.
pub fn receive_descriptors(control: impl AsFd) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(5))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let message = retry_on_intr(|| {
        rustix::net::recvmsg(&control, &mut [IoSliceMut::new(&mut [0])], &mut ancillary, RecvFlags::empty())
    })?;
    if message.bytes == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let Some(RecvAncillaryMessage::ScmRights(descriptors)) = ancillary.drain().next() else { return Ok(Vec::new()) };
    let descriptors: Vec<OwnedFd> = descriptors.collect();
    for descriptor in &descriptors {
        rustix::io::fcntl_setfd(descriptor, FdFlags::CLOEXEC)?;
    }
    Ok(descriptors)
}

/// A length, then fields that each end in NUL. Gives `None` if a field holds one.
pub fn encode(launch: &Launch) -> Option<Vec<u8>> {
    let head =
        [u8::from(launch.terminal).to_string().into(), launch.argv.len().to_string().into(), (&launch.cwd).into()];
    let env = launch.env.iter().flat_map(|(name, value)| [name, value]);
    let mut body = Vec::new();
    for field in head.iter().chain(&launch.argv).chain(env) {
        if field.as_bytes().contains(&0) {
            return None;
        }
        body.extend_from_slice(field.as_bytes());
        body.push(0);
    }
    Some([&body.len().to_ne_bytes()[..], &body].concat())
}

pub fn read_request(mut socket: impl Read) -> Option<Launch> {
    let mut length = [0; size_of::<usize>()];
    socket.read_exact(&mut length).ok()?;
    let mut body = vec![0; Some(usize::from_ne_bytes(length)).filter(|length| *length <= MAX_REQUEST_BYTES)?];
    socket.read_exact(&mut body).ok()?;

    let mut fields = body.strip_suffix(&[0])?.split(|byte| *byte == 0).map(|field| OsStr::from_bytes(field).to_owned());
    let terminal = fields.next()? == "1";
    let argument_count = fields.next()?.to_str()?.parse().ok()?;
    let cwd = fields.next()?.into();
    let argv: Vec<OsString> = fields.by_ref().take(argument_count).collect();
    let env = std::iter::from_fn(|| Some((fields.next()?, fields.next()?))).collect();
    Some(Launch { argv, cwd, env, terminal })
}
