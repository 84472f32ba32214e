//! A server's OAuth tokens, in a file that only the user can read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde::{Deserialize, Serialize};

use crate::ServerSettings;
use crate::definition::{fingerprint, identifier};
use crate::failure::Failure;
use crate::oauth_http::authorization_manager;

#[derive(Clone)]
pub struct Credentials {
    folder: PathBuf,
    path: PathBuf,
    url: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Saved {
    pub url: String,
    pub tokens: Option<StoredCredentials>,
    /// A refresh needs it, and the SDK does not keep it.
    pub client_secret: Option<String>,
    /// The server's last refusal of these tokens. It tells the next login what to ask for.
    pub challenge: Option<String>,
}

impl Credentials {
    /// `None` unless the server is one to log in to. A name with another address has other credentials.
    pub fn of(folder: &Path, name: &str, settings: &ServerSettings) -> Option<Self> {
        let url = settings.url.clone().filter(|_| !settings.has_token())?;
        let file = format!("mcp-{:.64}-{}.json", identifier(name), fingerprint(&url));
        Some(Self { folder: folder.to_owned(), path: folder.join(file), url })
    }

    pub fn exist(&self) -> bool {
        self.read().is_ok_and(|saved| saved.tokens.is_some())
    }

    /// Says whether there were any.
    pub fn forget(&self) -> io::Result<bool> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    /// What signs requests and refreshes the tokens, if the user has logged in.
    pub(crate) async fn authority(&self, url: &str) -> Result<Option<AuthorizationManager>, Failure> {
        let Saved { tokens: Some(tokens), client_secret, .. } = self.read()? else { return Ok(None) };
        let mut authority = authorization_manager(url).await?;
        authority.set_credential_store(self.clone());
        if !authority.initialize_from_store().await? {
            return Ok(None);
        }
        if let Some(secret) = client_secret {
            authority.configure_client(OAuthClientConfig::new(tokens.client_id, url).with_client_secret(secret))?;
        }
        Ok(Some(authority))
    }

    pub(crate) fn note_refusal(&self, challenge: &str) {
        if let Ok(saved @ Saved { tokens: Some(_), .. }) = self.read() {
            // Without the note, the next login asks for the usual scopes.
            let _ = self.write(Saved { challenge: Some(challenge.to_owned()), ..saved });
        }
    }

    pub(crate) fn read(&self) -> Result<Saved, AuthError> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Saved::default()),
            bytes => bytes.map_err(|error| self.fault(error))?,
        };
        let saved: Saved = serde_json::from_slice(&bytes).map_err(|_| self.fault("it is damaged. Log in again"))?;
        Ok(if saved.url == self.url { saved } else { Saved::default() })
    }

    pub(crate) fn write(&self, saved: Saved) -> Result<(), AuthError> {
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            // Made with mode 0600.
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(&Saved { url: self.url.clone(), ..saved })?)?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            io::Result::Ok(())
        };
        write().map_err(|error| self.fault(error))
    }

    fn fault(&self, cause: impl std::fmt::Display) -> AuthError {
        AuthError::CredentialStoreError(format!("{}: {cause}", self.path.display()))
    }
}

#[async_trait]
impl CredentialStore for Credentials {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read()?.tokens)
    }

    async fn save(&self, tokens: StoredCredentials) -> Result<(), AuthError> {
        self.write(Saved { tokens: Some(tokens), ..self.read()? })
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.forget().map(drop).map_err(|error| self.fault(error))
    }

    /// A refresh token may be good for one use, so two runs must not spend it at once.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let folder = File::open(&self.folder).map_err(|error| self.fault(error))?;
        let locked = tokio::task::spawn_blocking(move || folder.lock().map(|()| folder)).await;
        let locked = locked.map_err(io::Error::from).flatten().map_err(|error| self.fault(error))?;
        Ok(Some(CredentialRefreshGuard::new(locked)))
    }
}
