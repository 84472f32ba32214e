//! Opens and closes sessions, and hands each request to the session that it names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use agent_client_protocol::ErrorCode;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    AuthenticateResponse, ClientRequest, CloseSessionResponse, ListSessionsResponse, McpServer, SessionId, SessionInfo,
};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use crate::backend::{Backend, Listed, NotOpened, Opening, Server};
use crate::editor::{Connection, answer, refuse};
use crate::prompt;
use crate::session::{self, EditorRequest};

pub enum Incoming {
    Request(Box<ClientRequest>, Box<Responder>, Connection),
    Cancel(SessionId),
}

struct Router<'a> {
    backend: &'a dyn Backend,
    sessions: RefCell<HashMap<SessionId, OpenSession>>,
    stop: CancellationToken,
}

#[derive(Clone)]
struct OpenSession {
    /// It closes once the session's host has ended.
    inbox: UnboundedSender<EditorRequest>,
    stop: CancellationToken,
}

pub async fn run(backend: &dyn Backend, mut incoming: UnboundedReceiver<Incoming>) {
    let router = Router { backend, sessions: RefCell::default(), stop: CancellationToken::new() };
    let mut tasks = FuturesUnordered::new();
    loop {
        let next = tokio::select! {
            next = incoming.recv() => next,
            Some(()) = tasks.next() => continue,
        };
        match next {
            Some(Incoming::Request(request, responder, connection)) => match (*request, *responder) {
                (ClientRequest::NewSessionRequest(new), responder) => {
                    tasks.push(
                        router.open(opening(new.cwd, new.mcp_servers, None), responder, connection).boxed_local(),
                    );
                }
                (ClientRequest::LoadSessionRequest(load), responder) => {
                    let opening = opening(load.cwd, load.mcp_servers, Some(load.session_id));
                    tasks.push(router.open(opening, responder, connection).boxed_local());
                }
                (ClientRequest::CloseSessionRequest(close), responder) => match router.find(&close.session_id) {
                    Some(open) => {
                        tasks.push(open.close().map(|()| answer(responder, CloseSessionResponse::new())).boxed_local());
                    }
                    None => unknown(responder, &close.session_id),
                },
                (ClientRequest::ListSessionsRequest(list), responder) => router.list(list.cwd, responder),
                (ClientRequest::AuthenticateRequest(_), responder) => match backend.missing_key() {
                    Some(advice) => refuse(responder, ErrorCode::AUTH_REQUIRED, advice),
                    None => answer(responder, AuthenticateResponse::new()),
                },
                (other, responder) => router.pass_on(other, responder),
            },
            Some(Incoming::Cancel(id)) => {
                if let Some(open) = router.find(&id) {
                    open.inbox.send(EditorRequest::Cancel).ok();
                }
            }
            None => break,
        }
    }
    router.stop.cancel();
    while tasks.next().await.is_some() {}
}

impl Router<'_> {
    fn find(&self, id: &SessionId) -> Option<OpenSession> {
        self.sessions.borrow().get(id).filter(|open| !open.inbox.is_closed()).cloned()
    }

    fn list(&self, cwd: Option<PathBuf>, responder: Responder) {
        let describe = |it: Listed| SessionInfo::new(it.id, it.cwd).title(it.title).updated_at(it.updated_at);
        match self.backend.sessions(cwd) {
            Ok(sessions) => answer(responder, ListSessionsResponse::new(sessions.into_iter().map(describe).collect())),
            Err(why) => refuse(responder, ErrorCode::INVALID_PARAMS, why),
        }
    }

    fn pass_on(&self, request: ClientRequest, responder: Responder) {
        let (id, editor_request) = match request {
            ClientRequest::PromptRequest(request) => match prompt::read(request.prompt, self.backend) {
                Ok(prompt) => (request.session_id, EditorRequest::Prompt(prompt, responder)),
                Err(why) => return refuse(responder, ErrorCode::INVALID_PARAMS, why),
            },
            ClientRequest::SetSessionModeRequest(request) => {
                (request.session_id, EditorRequest::Set("mode".into(), request.mode_id.to_string(), responder))
            }
            ClientRequest::SetSessionConfigOptionRequest(request) => {
                let value = request.value.as_value_id().map(ToString::to_string).unwrap_or_default();
                (request.session_id, EditorRequest::Set(request.config_id.to_string(), value, responder))
            }
            _ => {
                let message = format!("uncut does not serve `{}`.", responder.method());
                return refuse(responder, ErrorCode::METHOD_NOT_FOUND, message);
            }
        };
        match (self.find(&id), editor_request) {
            (Some(open), editor_request) => drop(open.inbox.send(editor_request)),
            (None, EditorRequest::Prompt(_, responder) | EditorRequest::Set(.., responder)) => unknown(responder, &id),
            (None, EditorRequest::Cancel) => {}
        }
    }

    async fn open(&self, opening: Result<Opening, String>, responder: Responder, connection: Connection) {
        let opening = match opening {
            Ok(opening) => opening,
            Err(why) => return refuse(responder, ErrorCode::INVALID_PARAMS, why),
        };
        let earlier = opening.earlier.clone().map(SessionId::new);
        // A session has one writer, so loading an open one starts it afresh.
        if let Some(open) = earlier.as_ref().and_then(|id| self.find(id)) {
            open.close().await;
        }
        let (link, host) = match self.backend.open(opening) {
            Ok(started) => started,
            Err(NotOpened::MissingKey(advice)) => return refuse(responder, ErrorCode::AUTH_REQUIRED, advice),
            Err(NotOpened::Other(why)) => return refuse(responder, ErrorCode::INVALID_PARAMS, why),
        };
        let ((inbox, mut requests), stop) = (unbounded_channel(), self.stop.child_token());
        let open = OpenSession { inbox, stop: stop.clone() };
        let register = |id: &SessionId| drop(self.sessions.borrow_mut().insert(id.clone(), open.clone()));
        let mut waiting = Some(responder);
        let session = session::run(link, connection, earlier, &mut waiting, &mut requests, register);
        tokio::join!(stop.run_until_cancelled(session), host);

        if let Some(responder) = waiting {
            session::abandon(responder);
        }
        while let Ok(editor_request) = requests.try_recv() {
            if let EditorRequest::Prompt(_, responder) | EditorRequest::Set(.., responder) = editor_request {
                session::abandon(responder);
            }
        }
    }
}

impl OpenSession {
    async fn close(self) {
        self.stop.cancel();
        self.inbox.closed().await;
    }
}

fn unknown(responder: Responder, id: &SessionId) {
    let message = format!("The session {:?} is not open. Load it, or start a new one.", id.0);
    refuse(responder, ErrorCode::RESOURCE_NOT_FOUND, message);
}

fn opening(cwd: PathBuf, servers: Vec<McpServer>, earlier: Option<SessionId>) -> Result<Opening, String> {
    if !cwd.is_absolute() || !cwd.is_dir() {
        return Err(format!("Cannot work in {cwd:?}. `cwd` must be the absolute path of a folder."));
    }
    let server = |server| match server {
        McpServer::Stdio(it) => {
            let env = it.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            Ok((it.name, Server::Stdio { command: it.command.to_string_lossy().into(), args: it.args, env }))
        }
        McpServer::Http(it) => {
            let headers = it.headers.into_iter().map(|header| (header.name, header.value)).collect();
            Ok((it.name, Server::Http { url: it.url, headers }))
        }
        _ => Err("uncut reaches MCP servers over stdio and streamable HTTP only. Leave the others out.".to_owned()),
    };
    let servers = servers.into_iter().map(server).collect::<Result<_, _>>()?;
    Ok(Opening { cwd, servers, earlier: earlier.map(|id| id.to_string()) })
}
