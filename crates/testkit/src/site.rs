//! A web site on loopback.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::http::Connection;

/// A path, its status, its content type or where it redirects to, and its body.
pub type Page = (&'static str, u16, String, String);

pub struct Site {
    pub port: u16,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// Answers any other path with a line of text that names it.
    pub fn start(pages: Vec<Page>) -> Self {
        let (listener, paths) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let (port, log) = (listener.local_addr().unwrap().port(), paths.clone());
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten().flat_map(Connection::new) {
                let Ok(request) = connection.read() else { continue };
                log.lock().unwrap().push(request.path.clone());
                let other = ("", 200, "text/plain".to_owned(), format!("served {}\n", request.path));
                let (_, status, kind, body) = pages.iter().find(|page| page.0 == request.path).unwrap_or(&other);
                let headers = [("location".to_owned(), kind.clone()), ("connection".into(), "close".into())];
                let _ = connection.start(*status, kind, &headers).and_then(|()| connection.send(body));
                let _ = connection.finish("\n");
            }
        });
        Self { port, paths }
    }

    /// As `network.allow` names it.
    pub fn host(&self) -> String {
        format!("localhost:{}", self.port)
    }

    /// Of each request so far.
    pub fn paths(&self) -> Vec<String> {
        self.paths.lock().unwrap().clone()
    }
}
