//! The TCP addresses that programs listen on. The kernel's tables in `/proc` take milliseconds to read, and this does not.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;

/// Those of this process's own network.
pub fn host_listeners() -> io::Result<Vec<SocketAddr>> {
    list(&open()?)
}

/// A socket for [`list`], which stays in the network that it was made in.
#[cfg(target_os = "linux")]
pub(crate) fn open() -> io::Result<OwnedFd> {
    use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink, socket_with};
    Ok(socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn open() -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The messages are those of `sock_diag(7)`.
pub(crate) fn list(socket: &OwnedFd) -> io::Result<Vec<SocketAddr>> {
    const HEADER_BYTES: usize = 16;
    const REQUEST_BYTES: usize = 72;
    const BY_FAMILY: u16 = 20;
    const DONE: u16 = 3;
    const DUMP_REQUEST: u16 = 0x301;
    const LISTENING: u32 = 1 << 10;

    let (mut found, mut buffer) = (Vec::new(), vec![0; 32 << 10]);
    for family in [libc::AF_INET, libc::AF_INET6] {
        let mut request = (REQUEST_BYTES as u32).to_ne_bytes().to_vec();
        request.extend([BY_FAMILY, DUMP_REQUEST].map(u16::to_ne_bytes).concat());
        request.resize(HEADER_BYTES, 0);
        request.extend([[family as u8, libc::IPPROTO_TCP as u8, 0, 0], LISTENING.to_ne_bytes()].concat());
        request.resize(REQUEST_BYTES, 0);
        rustix::io::write(socket, &request)?;
        'answers: loop {
            let len = rustix::io::retry_on_intr(|| rustix::io::read(socket, &mut buffer[..]))?;
            let mut rest = &buffer[..len];
            while let Some(&[a, b, c, d, e, f]) = rest.first_chunk() {
                let message = rest.split_off(..(u32::from_ne_bytes([a, b, c, d]) as usize).next_multiple_of(4));
                match (u16::from_ne_bytes([e, f]), message.and_then(|message| message.get(HEADER_BYTES..))) {
                    (BY_FAMILY, Some(body)) => found.extend(address(family, body)),
                    (DONE, _) => break 'answers,
                    _ => return Err(io::Error::other("the kernel does not list TCP sockets (CONFIG_INET_DIAG)")),
                }
            }
        }
    }
    Ok(found)
}

fn address(family: libc::c_int, body: &[u8]) -> Option<SocketAddr> {
    let (port, address) = (u16::from_be_bytes(*body.get(4..)?.first_chunk()?), body.get(8..)?);
    Some(match family {
        libc::AF_INET => (*address.first_chunk::<4>()?, port).into(),
        _ => (*address.first_chunk::<16>()?, port).into(),
    })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn a_listener_is_listed_and_a_connection_is_not() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
        let listed = super::host_listeners().unwrap();
        assert!(listed.contains(&server.local_addr().unwrap()) && !listed.contains(&client.local_addr().unwrap()));
    }
}
