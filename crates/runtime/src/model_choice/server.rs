//! Looking for a provider's server on this machine.

use futures_util::future::join_all;
use uncut_config::Provider;
use uncut_local::{Machine, RunningServer, ServerKind};
use uncut_protocol::Wire;

/// Where older builds of llama.cpp listen.
const OLD_LLAMA_CPP: &str = "http://127.0.0.1:8080/v1";

/// Looks for the provider's server, and gives the provider the address at which that answers.
pub async fn find_server(provider: &mut Provider) -> Option<RunningServer> {
    let machine = Machine::detect();
    let usual = provider.settings.base_url.clone();
    let addresses = match provider.id.as_str() {
        _ if provider.has_own_address => vec![usual],
        _ if provider.settings.wire() == Wire::Ollama => vec![machine.ollama_address()],
        "llamacpp" => vec![usual, Some(OLD_LLAMA_CPP.into())],
        _ => vec![usual],
    };
    let ask = |base_url| {
        let (mut settings, key, machine) = (provider.settings.clone(), provider.secret(), &machine);
        settings.base_url = base_url;
        async move { Some((RunningServer::ask(&settings, key, machine).await?, settings)) }
    };
    // Anything can be listening at a usual port.
    let is_meant = |server: &RunningServer| provider.has_own_address || server.kind != ServerKind::Other;
    let found = join_all(addresses.into_iter().map(ask)).await;
    let (server, settings) = found.into_iter().flatten().find(|(server, _)| is_meant(server))?;
    provider.settings = settings;
    Some(server)
}
