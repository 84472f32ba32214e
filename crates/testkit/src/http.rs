//! As much of HTTP/1.1 as a scripted provider needs.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use tungstenite::WebSocket;
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::Role;

pub struct Connection(BufReader<TcpStream>);

#[derive(Clone)]
pub struct Incoming {
    pub path: String,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Connection {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    /// Fails once the client has left.
    pub fn read(&mut self) -> io::Result<Incoming> {
        let path = self.line()?.split(' ').nth(1).ok_or(io::ErrorKind::UnexpectedEof)?.to_owned();
        let mut headers = BTreeMap::new();
        while let Some((name, value)) = self.line()?.split_once(':') {
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body)?;
        Ok(Incoming { path, headers, body })
    }

    pub fn start(&mut self, status: u16, content_type: &str, headers: &[(String, String)]) -> io::Result<()> {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.write(&format!(
            "HTTP/1.1 {status} Scripted\r\ncontent-type: {content_type}\r\ntransfer-encoding: chunked\r\n{headers}\r\n"
        ))
    }

    pub fn answer_whole(&mut self, status: u16, content_type: &str, body: &str) -> io::Result<()> {
        let length = body.len();
        self.write(&format!(
            "HTTP/1.1 {status} Scripted\r\ncontent-type: {content_type}\r\ncontent-length: {length}\r\n\r\n{body}"
        ))
    }

    pub fn upgrade(mut self, key: &str) -> io::Result<WebSocket<TcpStream>> {
        let accept = derive_accept_key(key.as_bytes());
        self.write(&format!(
            "HTTP/1.1 101 Scripted\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: {accept}\r\n\r\n"
        ))?;
        Ok(WebSocket::from_raw_socket(self.0.into_inner(), Role::Server, None))
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() { Ok(()) } else { self.write(&chunk(text)) }
    }

    pub fn finish(&mut self, text: &str) -> io::Result<()> {
        self.write(&(chunk(text) + &chunk("")))
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(line)
    }
}

fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}
