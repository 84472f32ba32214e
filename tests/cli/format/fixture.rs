//! What recording a fixture and using it have in common.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use uncut_testkit::{AnthropicWire, ChatWire, OllamaWire, ResponsesWire, World};

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// The fixture of each name has every kind of entry on that wire. The other fixtures are on the first.
pub const WIRES: [&str; 4] = ["responses", "chat", "anthropic", "ollama"];
/// Where every fixture was recorded. Checkpoints and sub-agents know their folder by its absolute path.
pub const PROJECT: &str = "/tmp/uncut-fixture-project";
/// In the `checkpoints` fixture: how the project was made, and the command of each turn.
pub const TURNS: [&str; 3] = [
    "echo one >kept; echo two >gone; echo same >untouched; ln -s kept link; mkdir dir; echo key >.env; echo .env >.gitignore",
    "echo more >>kept; rm gone; echo three >dir/new",
    "chmod +x kept; ln -sf untouched link",
];

/// Gives a setup every optional part.
const CATALOG: &str = "
[[rules]]
names = ['scripted']
images = true
prices = { input = 1.0, cache_read = 0.1, cache_write = 1.25, output = 4.0 }
price_tier = { above_input_tokens = 200000, input_factor = 2.0, output_factor = 1.5 }
chat = { fields = { seed = 7 }, enforces_schema = 'never' }
";

/// A world under `parent` with the provider and settings of a fixture.
pub fn world_for(fixture: &str, binary: impl AsRef<Path>, parent: &str) -> World {
    let capabilities = &["completion", "tools", "thinking", "vision"];
    let (world, model) = match fixture {
        "chat" => (World::on(ChatWire::default(), binary, parent), "scripted"),
        "ollama" => (World::on(OllamaWire { capabilities, ..OllamaWire::default() }, binary, parent), "scripted"),
        "anthropic" => (World::on(AnthropicWire, binary, parent), "claude-sonnet-5-6"),
        _ => (World::on(ResponsesWire, binary, parent), "gpt-6.2-sol"),
    };
    // A short base prompt keeps the fixtures small.
    let prompt = world.write(world.uncut_home.join("prompt.md"), "You are a coding agent.");
    world.configure(&format!(
        "model = '{model}'\nmodel_reasoning_effort = 'low'\ntool_mode = 'function'\nmodel_instructions_file = {prompt:?}"
    ));
    world.write(world.uncut_home.join("catalog.toml"), CATALOG);
    world
}

/// Copies a folder without its locks.
pub fn copy(world: &World, from: &Path, to: &Path) {
    for file in world.files_in(from).into_iter().filter(|file| !file.ends_with("lock")) {
        world.write(to.join(file.strip_prefix(from).unwrap()), fs::read(&file).unwrap());
    }
}

/// An empty repository at [`PROJECT`], which one test on the machine has at a time.
pub struct SharedProject {
    _lock: File,
}

impl SharedProject {
    pub fn take() -> Self {
        let path = format!("{PROJECT}.lock");
        // Another user's file can be locked, but not written.
        let lock = File::open(&path).or_else(|_| File::create(&path)).unwrap();
        lock.lock().unwrap();
        let _ = fs::remove_dir_all(PROJECT);
        fs::create_dir(PROJECT).unwrap();
        Self::run("git init --quiet");
        Self { _lock: lock }
    }

    pub fn run(script: &str) {
        let mut shell = Command::new("sh");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
        assert!(shell.args(["-ec", &format!("umask 022; {script}")]).current_dir(PROJECT).status().unwrap().success());
    }
}

impl Drop for SharedProject {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(PROJECT);
    }
}
