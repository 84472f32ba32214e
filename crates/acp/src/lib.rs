//! The front end for editors: version 1 of the Agent Client Protocol, on stdin and stdout.
//!
//! Each of the editor's sessions has a host of its own, to which this crate sends orders.

mod backend;
mod calls;
mod commands;
mod describe;
mod editor;
mod modes;
mod options;
mod permission;
mod prompt;
mod router;
mod session;
mod transcript;

pub use agent_client_protocol::Error;
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, AuthMethod, AuthMethodAgent, AuthMethodTerminal, CancelNotification, ClientRequest,
    Implementation, InitializeRequest, InitializeResponse, McpCapabilities, PromptCapabilities, SessionCapabilities,
    SessionCloseCapabilities, SessionListCapabilities,
};
use agent_client_protocol::{Agent, Stdio, on_receive_notification, on_receive_request};
use tokio::sync::mpsc::unbounded_channel;

pub use crate::backend::{Backend, Host, Listed, NotOpened, Opening, Server};
use crate::router::Incoming;

/// Serves until stdin closes or `stop` completes, and then waits for every host to end.
pub async fn serve(backend: &dyn Backend, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let (requests, incoming) = unbounded_channel();
    let cancels = requests.clone();
    // Handlers must be `Send` and hosts are not, so all that concerns a session crosses a channel.
    let connection = Agent
        .v1()
        .on_receive_request(
            async |request: InitializeRequest, responder, _| responder.respond(introduction(&request)),
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: ClientRequest, responder, connection| {
                requests.send(Incoming::Request(Box::new(request), Box::new(responder), connection)).ok();
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: CancelNotification, _| {
                cancels.send(Incoming::Cancel(cancel.session_id)).ok();
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Stdio::new());
    let talk = async move {
        tokio::select! {
            end = connection => end,
            () = stop => Ok(()),
        }
    };
    tokio::join!(talk, router::run(backend, incoming)).0
}

fn introduction(request: &InitializeRequest) -> InitializeResponse {
    let stored = AuthMethodAgent::new("api-key", "Use an API key")
        .description("From the environment, or stored with `uncut login`".to_owned());
    let mut methods = vec![AuthMethod::Agent(stored)];
    if request.client_capabilities.auth.terminal {
        let set_up = AuthMethodTerminal::new("login", "Set up a provider in a terminal").args(vec!["--login".into()]);
        methods.insert(0, AuthMethod::Terminal(set_up));
    }
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(
            SessionCapabilities::new().close(SessionCloseCapabilities::new()).list(SessionListCapabilities::new()),
        );
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .auth_methods(methods)
        .agent_info(Implementation::new("uncut", env!("CARGO_PKG_VERSION")))
}
