use std::process::Command;

use serde_json::json;
use tokio::net::TcpSocket;

use super::fake::{closed_port, model};
use super::{Consent, ErrorKind, World, until};

/// Records its environment, which is the test's cue to listen, and stays up until the home is removed.
const OLLAMA: &str = r#"/usr/bin/env > "$HOME/env.tmp"; /bin/mv "$HOME/env.tmp" "$HOME/served"
while [ -e "$HOME/served" ]; do /bin/sleep 0.05; done"#;
const INSTALLER: &str = r#"echo "$@" > "$HOME/arguments"
case "$0" in */brew) bin="$HOME/bin";; */pixi) bin="$PIXI_HOME/bin";; *) bin="$7/bin";; esac
/bin/mkdir -p "$bin"; /bin/cp "$HOME/bin/packaged" "$bin/ollama""#;

impl World {
    /// Ollama's port is closed, and PATH is one empty folder.
    fn stopped() -> (Self, TcpSocket) {
        let mut world = Self::new();
        let (socket, url) = closed_port();
        let home = world.home.path().to_owned();
        std::fs::create_dir(home.join("bin")).unwrap();
        world.set("OLLAMA_HOST", url);
        world.set("PATH", home.join("bin"));
        world.set("HOME", home);
        world.ollama.state().models.push(model("coder:latest", 1, &["completion", "tools"]));
        (world, socket)
    }

    /// A child writes it, since a file that another thread's fork holds open for writing cannot be run.
    fn program(&self, name: &str, script: &str) {
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && /bin/chmod +x "$0""#;
        let path = self.home.path().join("bin").join(name);
        assert!(Command::new("/bin/sh").args(["-c", write]).arg(path).arg(script).status().unwrap().success());
    }

    async fn prepare_by_starting(&self, socket: TcpSocket) {
        let serving = async {
            until(|| self.home.path().join("served").exists()).await;
            self.ollama.clone().serve(socket.listen(16).unwrap()).await;
        };
        tokio::select! {
            model = self.prepare(None) => assert_eq!(model.unwrap().name, "coder:latest"),
            () = serving => panic!("the fake stopped"),
        }
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path().join(name)).unwrap()
    }
}

#[tokio::test]
async fn the_server_is_started_without_keys() {
    let (mut world, socket) = World::stopped();
    for name in ["OPENAI_API_KEY", "OLLAMA_API_KEY", "HF_TOKEN", "MY_GATEWAY"] {
        world.set(name, "hush");
    }
    world.set("OLLAMA_MODELS", "/models");
    let port = socket.local_addr().unwrap().port();
    world.set("OLLAMA_HOST", format!("0.0.0.0:{port}"));
    world.program("ollama", OLLAMA);
    world.prepare_by_starting(socket).await;
    let env = world.read("served");
    assert!(!env.contains("hush") && env.contains("OLLAMA_MODELS=/models"), "{env}");
    assert!(env.contains(&format!("OLLAMA_HOST=http://127.0.0.1:{port}")), "{env}");
    assert!(world.notices().contains("`kill ") && world.questions().is_empty());
}

#[tokio::test]
async fn each_package_manager_installs_it_once() {
    for (manager, gpu, ending) in [
        ("micromamba", false, "/ollama/env ollama=*=cpu*\n"),
        ("conda", true, "/ollama/env ollama\n"),
        ("pixi", false, "conda-forge ollama=*=cpu*\n"),
        ("brew", false, "--formula ollama\n"),
    ] {
        let (mut world, socket) = World::stopped();
        world.machine.gpu = gpu;
        world.program("packaged", OLLAMA);
        world.program(manager, INSTALLER);
        world.prepare_by_starting(socket).await;
        assert!(world.read("arguments").ends_with(ending), "{manager}");

        let (socket, url) = closed_port();
        world.set("OLLAMA_HOST", url);
        std::fs::remove_file(world.home.path().join("served")).unwrap();
        world.prepare_by_starting(socket).await;
        assert!(matches!(&world.questions()[..], [question] if question.contains(manager)));
    }
}

#[tokio::test]
async fn a_missing_ollama_is_explained_and_a_broken_install_is_redone() {
    let (mut world, socket) = World::stopped();
    world.fails(None, ErrorKind::Failed, "To install it, run: ").await;

    world.program("packaged", "exit 9");
    world.program("micromamba", &format!("{INSTALLER}; echo disk full >&2; exit 1"));
    world.user.answer = Consent::Unattended;
    world.fails(None, ErrorKind::NoConsent, "--yes").await;
    assert!(!world.home.path().join("arguments").exists());

    world.user.answer = Consent::Given;
    world.fails(None, ErrorKind::Failed, "disk full").await;
    world.program("packaged", OLLAMA);
    world.program("micromamba", INSTALLER);
    world.prepare_by_starting(socket).await;
}

#[tokio::test]
async fn a_server_that_dies_is_quoted() {
    let (world, _socket) = World::stopped();
    world.program("ollama", "echo cannot map memory >&2; exit 1");
    world.fails(None, ErrorKind::Failed, "cannot map memory").await;
}

#[tokio::test]
async fn another_program_on_the_port_is_not_taken_for_ollama() {
    let world = World::new();
    world.ollama.state().fixed.insert("/api/tags", json!({ "tags": [] }));
    world.fails(None, ErrorKind::Failed, "does not answer as Ollama").await;
}
