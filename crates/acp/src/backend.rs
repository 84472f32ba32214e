//! What this crate needs from the program around it.

use std::path::PathBuf;

use futures_util::future::LocalBoxFuture;
use uncut_protocol::Image;
use uncut_protocol::front_end::Link;

/// What the program around this crate provides. Each error is a sentence for the user.
pub trait Backend {
    fn open(&self, opening: Opening) -> Result<(Link, Host), NotOpened>;

    /// The latest is first. Without a folder, those of every folder.
    fn sessions(&self, cwd: Option<PathBuf>) -> Result<Vec<Listed>, String>;

    /// What to do, if the configured provider needs a key and has none.
    fn missing_key(&self) -> Option<String>;

    /// Checks an image and fits it to what models take. Also says what was lost, if anything was.
    fn image(&self, base64: &str) -> Result<(Image, Option<String>), String>;
}

/// Runs a session until its link is dropped.
pub type Host = LocalBoxFuture<'static, ()>;

pub struct Opening {
    pub cwd: PathBuf,
    /// The editor's MCP servers, by name.
    pub servers: Vec<(String, Server)>,
    /// The id of the session to load.
    pub earlier: Option<String>,
}

pub enum NotOpened {
    /// The provider of a new session needs a key, and has none.
    MissingKey(String),
    Other(String),
}

pub struct Listed {
    pub id: String,
    pub cwd: PathBuf,
    pub title: Option<String>,
    /// In the form of RFC 3339.
    pub updated_at: Option<String>,
}

pub enum Server {
    Stdio { command: String, args: Vec<String>, env: Vec<(String, String)> },
    Http { url: String, headers: Vec<(String, String)> },
}
