//! Logging in to a server: OAuth's code flow, with the browser sent back to a loopback port.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthorizationRequest, AuthorizationSession, CredentialStore, InMemoryCredentialStore, WWWAuthenticateParams,
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use uncut_sandbox::{Policy, Spawner};

use crate::connection::{Connector, Listener};
use crate::credentials::Saved;
use crate::failure::Failure;
use crate::oauth_http::authorization_manager;
use crate::{Credentials, ServerContext, ServerSettings, http};

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const PAGE: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n\
                    You can close this page and go back to uncut.\n";

/// A login that waits for the user. Earlier tokens stay until it succeeds.
pub struct Login {
    session: AuthorizationSession,
    listener: TcpListener,
    state: Option<String>,
    client_secret: Option<String>,
    granted: InMemoryCredentialStore,
    credentials: Credentials,
}

impl Login {
    pub async fn begin(name: &str, settings: &ServerSettings, server_context: &ServerContext) -> Result<Self, String> {
        Self::prepare(name, settings, server_context).await.map_err(|failure| failure.message)
    }

    async fn prepare(name: &str, settings: &ServerSettings, server_context: &ServerContext) -> Result<Self, Failure> {
        let (url, credentials) = (settings.url.as_deref())
            .zip(Credentials::of(&server_context.credentials, name, settings))
            .ok_or("only a server with a `url`, and no token in its settings, has a login")?;
        // This checks the address and sets up TLS.
        http::client(url).await?;
        let earlier = credentials.read().unwrap_or_default();
        let challenge = ask_for_challenge(settings, server_context).await.or_else(|| earlier.challenge.clone());

        let (mut authority, granted) = (authorization_manager(url).await?, InMemoryCredentialStore::new());
        authority.set_credential_store(granted.clone());
        let metadata = authority.resolve_metadata_from_challenge(challenge.as_deref()).await?.metadata;
        let takes_documents =
            metadata.additional_fields.get("client_id_metadata_document_supported") == Some(&true.into());
        authority.set_metadata(metadata);
        let mut scopes = settings.scopes.clone();
        if scopes.is_empty() {
            scopes = [authority.select_initial_scopes(&[]).await, scopes_to_step_up(&earlier, url)].concat();
            scopes.sort();
            scopes.dedup();
        }

        let port = settings.oauth.callback_port.unwrap_or(0);
        let cannot_listen = |error| format!("cannot listen on port {port}: {error}");
        let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(cannot_listen)?;
        let back = format!("http://{}/callback", listener.local_addr().map_err(cannot_listen)?);
        let mut request = AuthorizationRequest::new(&back).with_initial_scope_selection().with_scopes(&scopes);
        let oauth = &settings.oauth;
        if oauth.client_id.is_some() {
            request.client_id.clone_from(&oauth.client_id);
            request.client_secret =
                oauth.client_secret_env_var.as_ref().map(|name| server_context.variable(name)).transpose()?;
        } else if takes_documents && oauth.client_metadata_url.is_some() {
            request.client_metadata_url.clone_from(&oauth.client_metadata_url);
        } else {
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            let client = authority.register_client("uncut", &back, &scopes).await.map_err(|error| {
                format!(
                    "{}. If it has OAuth, register a client there and set `oauth.client_id`",
                    Failure::from(error).message
                )
            })?;
            (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
        }
        let client_secret = request.client_secret.clone();
        let session = AuthorizationSession::new(authority, request).await.map_err(|(_, error)| error)?;
        // Another scheme would have the browser start a program of the server's choosing.
        let address = uncut_providers::parse_url(session.get_authorization_url())
            .map_err(|_| "its login page is not an http:// or https:// address")?;
        let state = parameter(address.as_str(), "state");
        Ok(Self { session, listener, state, client_secret, granted, credentials })
    }

    /// Where the user logs in.
    pub fn address(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Waits for the browser, and gives the address that it came back to. Other visitors are ignored.
    pub async fn browser_returned(&self) -> String {
        // A browser opens connections on which it says nothing.
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => visits.extend(accepted.map(|(stream, _)| self.receive(stream))),
                Some(visit) = visits.next() => if let Some(address) = visit { return address },
            }
        }
    }

    async fn receive(&self, mut stream: TcpStream) -> Option<String> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let address = format!("http://127.0.0.1{}", lines.next_line().await.ok()??.split(' ').nth(1)?);
        while !lines.next_line().await.ok()??.is_empty() {}
        if parameter(&address, "state") != self.state {
            return None;
        }
        let _ = stream.write_all(PAGE.as_bytes()).await;
        Some(address)
    }

    /// Trades the code in `address` for tokens, and saves them.
    pub async fn finish(self, address: &str) -> Result<(), String> {
        if let Some(error) = parameter(address, "error") {
            let detail = parameter(address, "error_description").map_or(String::new(), |text| format!(": {text}"));
            return Err(format!("the server answered `{error}`{detail}"));
        }
        let save = async {
            self.session.handle_callback_url(address).await?;
            let tokens = self.granted.load().await?;
            self.credentials.write(Saved { tokens, client_secret: self.client_secret, ..Saved::default() })
        };
        save.await.map_err(|error| Failure::from(error).message)
    }
}

/// How the server turns a stranger away, which says where to log in.
async fn ask_for_challenge(settings: &ServerSettings, server_context: &ServerContext) -> Option<String> {
    let (spawner, listener) = (
        &Spawner::new(Arc::new(Policy::unconfined())),
        Listener { server: String::new(), on_tools_changed: Arc::new(|| ()), askers: None },
    );
    let connector = Connector {
        name: "",
        events: &uncut_protocol::Events::new(|_| ()),
        settings,
        server_context,
        spawner,
        credentials: None,
        listener,
    };
    let attempt = async { connector.connect(&mut None).await?.tools().await };
    let refusal = timeout(settings.startup_timeout().min(Duration::from_secs(30)), attempt).await.ok()?.err()?;
    refusal.challenge.filter(|challenge| !challenge.is_empty())
}

/// The scopes that the last tokens were refused for lacking, with those that they had.
fn scopes_to_step_up(earlier: &Saved, url: &str) -> Vec<String> {
    let refusal = earlier.challenge.as_ref().zip(Url::parse(url).ok());
    let Some(wanted) = refusal.and_then(|(challenge, url)| WWWAuthenticateParams::parse(challenge, &url).scope) else {
        return Vec::new();
    };
    let had = earlier.tokens.iter().flat_map(|tokens| tokens.granted_scopes.clone());
    wanted.split_whitespace().map(str::to_owned).chain(had).collect()
}

fn parameter(address: &str, name: &str) -> Option<String> {
    Url::parse(address).ok()?.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
