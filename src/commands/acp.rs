//! `uncut acp`: a driver for each of an editor's sessions, with the configuration of that session's folder.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::FutureExt;
use uncut_acp::{Backend, Host, Opening, Server};
use uncut_mcp::ServerSettings;
use uncut_protocol::Image;
use uncut_protocol::front_end::Link;
use uncut_runtime::{SessionOptions, sessions};

use crate::exit::Exit;
use crate::options::Options;
use crate::signals::Signals;

pub async fn run(options: Options) -> anyhow::Result<Exit> {
    let (mut signals, mut exit) = (Signals::listen()?, Exit::Finished);
    let stop = async { exit = signals.next().await };
    uncut_acp::serve(&Sessions(options), stop).await?;
    Ok(exit)
}

struct Sessions(Options);

impl Backend for Sessions {
    fn open(&self, Opening { cwd, servers, earlier }: Opening) -> Result<(Link, Host), String> {
        let options = Options { cwd: Some(cwd), ..self.0.clone() };
        let mut config = options.load_config().map_err(|error| format!("{error:#}"))?;
        for (name, server) in servers {
            // The user's own table may restrict the server, so it stands.
            config.values.mcp_servers.entry(name).or_insert_with(|| settings(server));
        }
        let opening = match earlier {
            Some(id) => uncut_runtime::Opening::Resume(
                sessions::find(&config, Some(&id), true).map_err(|error| format!("{error:#}"))?,
            ),
            None => uncut_runtime::Opening::New,
        };
        let session =
            uncut_runtime::start(config, SessionOptions { opening, attended: true, ..SessionOptions::default() });
        Ok((session.link(), session.closed().map(drop).boxed_local()))
    }

    fn image(&self, base64: &str) -> Result<(Image, Option<String>), String> {
        let bytes = BASE64_STANDARD.decode(base64).map_err(|error| format!("it is not valid base64. {error}"))?;
        uncut_tools::load_image_with_note(&bytes).map_err(|error| error.0)
    }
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
