//! The driver through its handle and links, against a scripted provider.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod clients;
mod sessions;
mod turns;

use std::path::PathBuf;
use std::time::Duration;

use uncut_config::{Config, Overrides};
use uncut_protocol::Event;
use uncut_protocol::front_end::{Link, Order, Status, Topic, Update};
use uncut_runtime::{Opening, SessionHandle, SessionOptions};
use uncut_testkit::{API_KEY, Request, Script, World};

const SEALED: &str = "UNCUT_TEST_IS_SEALED";

/// The driver reads the environment, so each test runs again in a process with a home of its own.
fn sealed(test: impl AsyncFnOnce(&World)) {
    let program = std::env::current_exe().unwrap();
    let world = World::new(&program, program.with_file_name("worlds"));
    if std::env::var_os(SEALED).is_some() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        return runtime.block_on(test(&world));
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let run = world.command(&program).args(["--exact", &name]).env(SEALED, API_KEY).output().unwrap();
    let printed = String::from_utf8_lossy(&run.stdout);
    assert!(run.status.success() && printed.contains("1 passed"), "{printed}{}", String::from_utf8_lossy(&run.stderr));
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap().join(".uncut")
}

fn start(world: &World, options: SessionOptions, settings: &[&str]) -> SessionHandle {
    std::fs::copy(world.uncut_home.join("config.toml"), home().join("config.toml")).unwrap();
    let settings = settings.iter().map(|&setting| setting.into()).collect();
    let config =
        Config::load(&Overrides { cwd: Some(world.project.clone()), settings, ..Overrides::default() }).unwrap();
    uncut_runtime::start(config, options)
}

fn resume(id: &str) -> Opening {
    Opening::Resume(home().join("sessions").join(id))
}

/// Serves `front_end` with these `-c` settings, and returns the stored session's id.
async fn hosted(
    world: &World,
    opening: Opening,
    settings: &[&str],
    front_end: impl AsyncFnOnce(&mut Client),
) -> Option<String> {
    let session = start(world, SessionOptions { opening, attended: true, ..SessionOptions::default() }, settings);
    let (link, closed) = (session.link(), session.closed());
    drop(session);
    let front_end = async move { front_end(&mut Client { link, world, status: Status::default() }).await };
    front_end.await;
    closed.await
}

struct Client<'a> {
    link: Link,
    world: &'a World,
    status: Status,
}

impl Client<'_> {
    fn send(&self, order: Order) {
        self.link.orders.send(order).unwrap();
    }

    /// The updates up to and with the first for which `is_last` holds.
    async fn until(&mut self, is_last: impl Fn(&Update) -> bool) -> Vec<Update> {
        let mut seen = Vec::new();
        while !seen.last().is_some_and(&is_last) {
            let next = tokio::time::timeout(Duration::from_secs(60), self.link.updates.recv()).await;
            let update = next.ok().flatten().unwrap_or_else(|| panic!("nothing came after {seen:#?}"));
            if let Update::Status(status) = &update {
                self.status = status.clone();
            }
            seen.push(update);
        }
        seen
    }

    async fn idle(&mut self) -> Vec<Update> {
        self.until(|update| matches!(update, Update::Busy(false))).await
    }

    /// Runs a turn, and returns its last request.
    async fn turn(&mut self, text: &str, script: impl Into<Script>) -> Request {
        self.world.provider.play(script);
        self.send(Order::Submit(text.into()));
        self.idle().await;
        self.world.provider.requests().pop().unwrap()
    }

    /// Gives an order that makes no work, and returns all that came of it, as text.
    async fn order(&mut self, order: Order) -> String {
        self.send(order);
        self.send(Order::Ask(Topic::Permissions));
        told(&self.until(|update| matches!(update, Update::Choices(Topic::Permissions, _))).await)
    }

    async fn command_started(&mut self) {
        self.until(|update| matches!(update, Update::Event(Event::CommandOutput { .. }))).await;
    }
}

fn told(updates: &[Update]) -> String {
    updates.iter().map(|update| format!("{update:?}\n")).collect()
}
