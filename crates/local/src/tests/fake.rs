//! A loopback server that plays Ollama and Hugging Face, and an operator that takes notes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::{Bytes, Consent, Operator};

#[derive(Default)]
pub struct State {
    /// Each request, as `METHOD PATH` with its range, if any.
    pub requests: Vec<String>,
    /// The paths of requests that carried a token.
    pub authorized: Vec<String>,
    /// Answers to GET that take the place of the built-in ones.
    pub fixed: BTreeMap<&'static str, Value>,
    /// Entries of `/api/tags`, with the fields of `/api/show` mixed in.
    pub models: Vec<Value>,
    /// What a pull sends in place of succeeding.
    pub pull_stream: Option<String>,
    pub recipes: Vec<Value>,
    pub blobs: Vec<String>,
    /// The files of every repository.
    pub files: BTreeMap<&'static str, Vec<u8>>,
    pub faults: Vec<FileFault>,
}

pub const UNKNOWN_ARCHITECTURE: &[u8] = br#"{"architectures": ["GraniteForCausalLM"]}"#;

/// What goes wrong with one request for weights.
#[derive(Clone, Copy)]
pub enum FileFault {
    CloseAfter(usize),
    HangAfter(usize),
    IgnoreRange,
    Corrupt,
    Status(u16),
}

#[derive(Clone, Default)]
pub struct Fake(Arc<Mutex<State>>);

struct Reply {
    status: u16,
    body: Vec<u8>,
    fault: Option<FileFault>,
}

impl Fake {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Returns the server's URL.
    pub fn start(&self) -> String {
        let (socket, url) = closed_port();
        tokio::spawn(self.clone().serve(socket.listen(16).unwrap()));
        url
    }

    pub async fn serve(self, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(self.clone().exchange(BufReader::new(stream)));
        }
    }

    async fn exchange(self, mut stream: BufReader<TcpStream>) -> std::io::Result<()> {
        let mut head = String::new();
        while stream.read_line(&mut head).await? > 2 {}
        let header = |name: &str| head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).await?;
        while header("transfer-encoding").is_some() {
            let mut line = String::new();
            stream.read_line(&mut line).await?;
            let length = usize::from_str_radix(line.trim(), 16).unwrap();
            let mut chunk = vec![0; length + 2];
            stream.read_exact(&mut chunk).await?;
            body.extend(&chunk[..length]);
            if length == 0 {
                break;
            }
        }
        let target = head.split(" HTTP/").next().unwrap();
        if header("authorization").is_some() {
            self.state().authorized.push(target.to_owned());
        }
        let Reply { status, body, fault } = self.state().answer(target, header("range"), &body);
        let limit = if status == 429 { "ratelimit: \"resolvers\";r=0;t=0\r\n" } else { "" };
        let head = format!("HTTP/1.1 {status} X\r\n{limit}content-length: {}\r\nconnection: close\r\n\r\n", body.len());
        stream.write_all(head.as_bytes()).await?;
        match fault {
            Some(FileFault::CloseAfter(sent)) => stream.write_all(&body[..sent]).await,
            Some(FileFault::HangAfter(sent)) => {
                stream.write_all(&body[..sent]).await?;
                std::future::pending().await
            }
            _ => stream.write_all(&body).await,
        }
    }
}

impl State {
    fn answer(&mut self, target: &str, range: Option<&str>, body: &[u8]) -> Reply {
        self.requests.push(range.map_or(target.to_owned(), |range| format!("{target} {range}")));
        let reply = |status, body: String| Reply { status, body: body.into_bytes(), fault: None };
        let ok = |value: &Value| reply(200, value.to_string());
        let success = || reply(200, "{\"status\":\"success\"}\n".to_owned());
        let request: Value = serde_json::from_slice(body).unwrap_or_default();
        let name = request["model"].as_str().unwrap_or_default();
        let (method, path) = target.split_once(' ').unwrap();
        match (method, path) {
            ("GET", _) if self.fixed.contains_key(path) => ok(&self.fixed[path]),
            ("GET", "/api/tags") => ok(&json!({ "models": self.models })),
            ("POST", "/api/show") => ok(self.models.iter().find(|model| model["name"] == name).unwrap()),
            ("POST", "/api/pull") if self.pull_stream.is_some() => reply(200, self.pull_stream.clone().unwrap()),
            ("POST", "/api/pull") => {
                self.models.push(model(name, 1, &["completion", "tools", "thinking"]));
                success()
            }
            ("POST", "/api/create") => {
                let known = |digest: &Value| self.blobs.iter().any(|blob| digest == blob);
                assert!(request["files"].as_object().unwrap().values().all(known));
                // Ollama checks the architecture before it reads the weights.
                if request["files"]["config.json"] == format!("sha256:{}", sha256(UNKNOWN_ARCHITECTURE)) {
                    return reply(
                        200,
                        json!({ "error": "unsupported architecture \"GraniteForCausalLM\"" }).to_string() + "\n",
                    );
                }
                if request["files"]["model.safetensors"] == format!("sha256:{}", sha256(b"")) {
                    return reply(200, json!({ "error": "unknown tokenizer format" }).to_string() + "\n");
                }
                self.models.push(model(name, 1, &["completion"]));
                self.recipes.push(request);
                success()
            }
            ("POST", _) if path == format!("/api/blobs/sha256:{}", sha256(body)) => {
                self.blobs.push(format!("sha256:{}", sha256(body)));
                reply(201, String::new())
            }
            ("GET", _) if path.ends_with("/tree/main") && !self.files.is_empty() => {
                let entry = |(name, bytes): (&&str, &Vec<u8>)| {
                    let lfs = is_weights(name).then(|| json!({ "oid": sha256(bytes) }));
                    json!({ "path": name, "size": bytes.len(), "lfs": lfs })
                };
                ok(&self.files.iter().map(entry).collect())
            }
            ("GET", _) if path.contains("/resolve/main/") => self.file(path.rsplit('/').next().unwrap(), range),
            _ => reply(404, String::new()),
        }
    }

    fn file(&mut self, name: &str, range: Option<&str>) -> Reply {
        let fault = (is_weights(name) && !self.faults.is_empty()).then(|| self.faults.remove(0));
        let mut body = self.files[name].clone();
        let status = match (fault, range) {
            (Some(FileFault::Status(status)), _) => status,
            (Some(FileFault::Corrupt), _) => {
                body[0] ^= 1;
                200
            }
            (Some(FileFault::IgnoreRange), _) | (_, None) => 200,
            (_, Some(range)) => {
                body.drain(..range.trim_matches(|c: char| !c.is_ascii_digit()).parse::<usize>().unwrap());
                206
            }
        };
        Reply { status, body, fault }
    }
}

fn is_weights(name: &str) -> bool {
    name.ends_with(".safetensors") || name.ends_with(".gguf")
}

pub fn model(name: &str, gigabytes: u64, capabilities: &[&str]) -> Value {
    let info = json!({ "general.architecture": "llama", "llama.context_length": 100_000 });
    json!({ "name": name, "size": gigabytes * 1_000_000_000, "capabilities": capabilities, "model_info": info })
}

pub fn sha256(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A port that stays ours, though nothing listens on it.
pub fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

pub struct User {
    pub answer: Consent,
    pub questions: Mutex<Vec<String>>,
    pub notices: Mutex<String>,
}

#[async_trait]
impl Operator for User {
    async fn consent(&self, action: &str) -> Consent {
        self.questions.lock().unwrap().push(action.to_owned());
        self.answer
    }

    fn notice(&self, text: &str) {
        self.notices.lock().unwrap().push_str(text);
    }

    fn progress(&self, _step: &str, _bytes: Option<Bytes>) {}
}
