//! Looking for a provider's server on this machine.

use futures_util::future::join_all;
use uncut_config::Provider;
use uncut_local::{Machine, RunningServer, ServerKind};

/// llama.cpp's container images listen here, and not at the port of its preset.
const LLAMA_CPP_CONTAINER: &str = "http://127.0.0.1:8080/v1";

/// Looks for the provider's server, and gives the provider the address at which that answers.
pub async fn find_server(provider: &mut Provider) -> Option<RunningServer> {
    let machine = Machine::detect();
    let usual = provider.settings.base_url.clone().or_else(|| provider.address());
    let addresses = match provider.id.as_str() {
        _ if provider.has_own_address => vec![usual],
        _ if provider.settings.is_ollama() => vec![machine.ollama_address()],
        "llamacpp" => vec![usual, Some(LLAMA_CPP_CONTAINER.into())],
        _ => vec![usual],
    };
    let ask = |base_url| {
        let (mut settings, key, machine) = (provider.settings.clone(), provider.api_key(), &machine);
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
