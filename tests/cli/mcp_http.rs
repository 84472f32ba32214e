//! MCP servers over HTTP: tokens, and logging in.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use uncut_testkit::{Connection, Incoming, Reply, Script, assert_has, assert_lacks, call, say, wait_until};

use crate::world;

/// A server that is its own authorization server. Only the token that it gave last is good.
struct Site {
    origin: String,
    token: Mutex<String>,
}

impl Site {
    fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        Self::on(listener, origin)
    }

    fn on(listener: TcpListener, origin: String) -> Arc<Self> {
        let site = Arc::new(Self { origin, token: Mutex::new("given-token".into()) });
        let serving = site.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let site = serving.clone();
                std::thread::spawn(move || site.serve(stream));
            }
        });
        site
    }

    fn serve(&self, stream: TcpStream) -> std::io::Result<()> {
        let mut connection = Connection::new(stream)?;
        loop {
            let (status, body) = self.answer(&connection.read()?);
            let challenge = format!("Bearer resource_metadata=\"{}/resource\"", self.origin);
            connection.start(status, "application/json", &[("www-authenticate".into(), challenge)])?;
            connection.finish(&body.to_string())?;
        }
    }

    fn answer(&self, request: &Incoming) -> (u16, Value) {
        let (origin, mut token) = (&self.origin, self.token.lock().unwrap());
        let authorization = request.headers.get("authorization").map_or("", String::as_str);
        let body = match request.path.as_str() {
            "/resource" => json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}),
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": origin, "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"), "registration_endpoint": format!("{origin}/register"),
                "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"],
            }),
            "/register" => json!({"client_id": "id", "client_secret": "secret", "redirect_uris": []}),
            "/token" if authorization == "Basic aWQ6c2VjcmV0" => {
                *token = format!("issued-{}", fastrand::u64(..));
                json!({"access_token": *token, "token_type": "bearer", "refresh_token": "again"})
            }
            "/mcp" if authorization != format!("Bearer {token}") => return (401, json!({})),
            "/mcp" if !request.body.is_empty() => {
                let message: Value = serde_json::from_slice(&request.body).unwrap();
                let mut result = match message["method"].as_str().unwrap() {
                    "server/discover" => json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}),
                    "tools/list" => {
                        json!({"tools": [{"name": "who", "inputSchema": {}, "annotations": {"readOnlyHint": true}}]})
                    }
                    _ => {
                        json!({"content": [{"type": "text", "text": format!("team {:?}", request.headers.get("x-team"))}]})
                    }
                };
                (result["resultType"], result["ttlMs"], result["cacheScope"]) =
                    (json!("complete"), json!(0), json!("private"));
                json!({"jsonrpc": "2.0", "id": message["id"], "result": result})
            }
            _ => return (404, json!({})),
        };
        (200, body)
    }
}

fn who() -> [Reply; 1] {
    [call("mcp__site__who", json!({}))]
}

#[test]
fn a_token_and_headers_come_from_the_environment_but_a_providers_key_does_not() {
    let (world, site) = (world(), Site::start());
    let keys = "bearer_token_env_var = 'SITE'\nenv_http_headers.X-Team = 'TEAM'";
    world.configure(&format!("[mcp_servers.site]\nurl = '{}/mcp'\n{keys}", site.origin));
    assert_eq!(world.exec(who()).env("SITE", "given-token").env("TEAM", "a").ok().last().result(), "team Some(\"a\")");
    assert_has(world.exec(who()).env("SITE", "wrong").ok().last().result(), "it refused the token");
    let (mut replies, revoking) = (vec![say("Done."), who()[0].clone(), who()[0].clone()], site.clone());
    let revoked = world.exec(Script::from_fn(move |request| {
        for _ in request.results() {
            *revoking.token.lock().unwrap() = "another".into();
        }
        replies.pop().unwrap()
    }));
    let run = revoked.env("SITE", "given-token").ok();
    assert_has(run.last().result(), "failed: it refused the token");
    assert_has(&run.stderr, "is not available: it refused the token");

    let run = world.exec(who()).set("mcp_servers.site.bearer_token_env_var=SCRIPTED_API_KEY").ok();
    assert_has(run.last().result(), "is a provider's key");
}

#[test]
fn an_error_does_not_quote_an_address_that_may_hold_a_key() {
    let (world, listener) = (world(), TcpListener::bind("127.0.0.1:0").unwrap());
    world.configure(&format!("[mcp_servers.site]\nurl = 'http://{}/mcp?key=hunter2'", listener.local_addr().unwrap()));
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let run = world.exec(who()).ok();
    assert_has(run.last().result(), "is not available: error sending request");
    assert_lacks(&(run.last().text() + &run.stderr), "hunter2");
}

#[test]
fn a_login_is_stored_privately_refreshed_and_forgotten() {
    let (world, site) = (world(), Site::start());
    world.uncut(&["mcp", "add", "site", "--url", &format!("{}/mcp", site.origin)]).ok();
    assert_has(world.exec(who()).ok().last().result(), "uncut mcp login site");

    let login = world.uncut(&["mcp", "login", "site", "--no-browser", "--scopes", "a,b"]).spawn();
    wait_until("the address is printed", || login.stdout().ends_with('\n'));
    let address = login.stdout();
    let parameter = |name| address.trim().split(['?', '&']).find_map(|pair| pair.strip_prefix(name)).unwrap();
    assert_eq!((parameter("scope="), parameter("code_challenge_method=")), ("a+b", "S256"));
    let port = parameter("redirect_uri=http%3A%2F%2F127.0.0.1%3A").split_once('%').unwrap().0;
    let visit = |query: &str| {
        let mut browser = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        browser.write_all(format!("GET /callback?{query} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        browser
    };
    let _visits = [visit("code=c&state=stale"), visit(&format!("code=c&state={}", parameter("state=")))];
    login.exits(0);

    let [file] = &world.files_in(world.uncut_home.join("credentials"))[..] else { panic!() };
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&world.uncut(&["mcp", "list"]).ok().stdout, "  logged in");
    *site.token.lock().unwrap() = "expired".into();
    assert_eq!(world.exec(who()).ok().last().result(), "team None");
    assert_has(&world.read(file), &site.token.lock().unwrap());
    assert!(world.session_files().iter().all(|file| !world.read(file).contains("issued-")));

    world.uncut(&["mcp", "logout", "site"]).ok();
    assert!(!file.exists());
}

#[test]
fn a_login_trusts_the_companys_authority() {
    let (world, listener) = (world(), TcpListener::bind("127.0.0.1:0").unwrap());
    let tls = uncut_testkit::TlsFront::start(listener.local_addr().unwrap());
    let site = Site::on(listener, format!("https://{}", tls.address));
    world.configure(&format!("[mcp_servers.site]\nurl = '{}/mcp'", site.origin));
    let (authority, login) = (world.write("own.pem", &tls.authority), ["mcp", "login", "site", "--no-browser"]);
    assert_has(&world.uncut(&login).exits(1).stderr, "certificate");
    let login = world.uncut(&login).env("UNCUT_CA_CERTIFICATE", authority).spawn();
    wait_until("the address is printed", || login.stdout().contains("client_id=id"));
}
