//! `uncut acp`: a driver for each of an editor's sessions, with the configuration of that session's folder.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::FutureExt;
use uncut_acp::{Backend, Host, Listed, NotOpened, Opening, Server};
use uncut_config::{Config, Provider};
use uncut_mcp::ServerSettings;
use uncut_protocol::Image;
use uncut_protocol::front_end::Link;
use uncut_runtime::about::About;
use uncut_runtime::remote::{self, Owner};
use uncut_runtime::{SessionOptions, sessions};

use super::first_run;
use crate::exit::Exit;
use crate::options::Options;
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct Arguments {
    /// Set up a provider and its key, and exit. An editor runs this in a terminal
    #[arg(long)]
    login: bool,
}

pub async fn run(options: Options, arguments: Arguments) -> anyhow::Result<Exit> {
    if arguments.login {
        return first_run::guide(options.load_config()?, &options).await.map(|_| Exit::Finished);
    }
    let (mut signals, mut exit) = (Signals::listen()?, Exit::Finished);
    let stop = async { exit = signals.next().await };
    uncut_acp::serve(&Sessions(options), stop).await?;
    Ok(exit)
}

struct Sessions(Options);

impl Sessions {
    fn config(&self, cwd: Option<PathBuf>) -> Result<Config, String> {
        let options = Options { cwd: cwd.or_else(|| self.0.cwd.clone()), ..self.0.clone() };
        options.load_config().map_err(|error| format!("{error:#}"))
    }
}

impl Backend for Sessions {
    fn open(&self, Opening { cwd, servers, earlier }: Opening) -> Result<(Link, Host), NotOpened> {
        let mut config = self.config(Some(cwd)).map_err(NotOpened::Other)?;
        for (name, server) in servers {
            // The user's own table may restrict the server, so it stands.
            config.values.mcp_servers.entry(name).or_insert_with(|| settings(server));
        }
        let opening = match earlier {
            Some(id) => uncut_runtime::Opening::Resume(
                sessions::find(&config, Some(&id), true).map_err(|error| NotOpened::Other(format!("{error:#}")))?,
            ),
            // An earlier session goes on with its own provider.
            None if let Some(advice) = key_advice(&config) => return Err(NotOpened::MissingKey(advice)),
            None => uncut_runtime::Opening::New,
        };
        let home = config.home.clone();
        let session =
            uncut_runtime::start(config, SessionOptions { opening, attended: true, ..SessionOptions::default() });
        let published = remote::publish(&session, &home, Owner::Editor);
        Ok((session.link(), published.finished().boxed_local()))
    }

    fn sessions(&self, cwd: Option<PathBuf>) -> Result<Vec<Listed>, String> {
        let (all, config) = (cwd.is_none(), self.config(cwd)?);
        let listings = sessions::recent(&config, all).map_err(|error| format!("{error:#}"))?.into_iter();
        let listed = listings.filter(|listing| uncut_session::parent_id(&listing.id).is_none()).filter_map(|listing| {
            Some(Listed {
                cwd: listing.project_cwd()?,
                title: About::of(&listing.folder)
                    .title(&listing)
                    .map(|title| uncut_text::first_line(title.trim(), 200)),
                updated_at: jiff::Timestamp::try_from(listing.modified).ok().map(|time| time.to_string()),
                id: listing.id,
            })
        });
        Ok(listed.collect())
    }

    fn missing_key(&self) -> Option<String> {
        key_advice(&self.config(None).ok()?)
    }

    fn image(&self, base64: &str) -> Result<(Image, Option<String>), String> {
        let bytes = BASE64_STANDARD.decode(base64).map_err(|error| format!("it is not valid base64. {error}"))?;
        uncut_tools::load_image_with_note(&bytes).map_err(|error| error.0)
    }
}

/// `None` unless the configured provider lacks its key.
fn key_advice(config: &Config) -> Option<String> {
    let provider = Provider::get(config, config.values.model_provider.as_deref()?).ok()?;
    provider.lacks_key().then(|| format!("The provider {} needs a key: {}.", provider.id, provider.key_advice()))
}

fn settings(server: Server) -> ServerSettings {
    match server {
        Server::Stdio { command, args, env } => {
            ServerSettings { command: Some(command), args, env: env.into_iter().collect(), ..Default::default() }
        }
        Server::Http { url, headers } => {
            ServerSettings { url: Some(url), http_headers: headers.into_iter().collect(), ..Default::default() }
        }
    }
}
