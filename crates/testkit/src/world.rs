//! A temporary home and git project, with a provider of their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Invocation, Provider, ResponsesWire, Script, Wire};

/// The scripted provider's key. Runs find it in `SCRIPTED_API_KEY`.
pub const API_KEY: &str = "sk-scripted-7c1f0a9e5b3d";

pub struct World {
    pub provider: Provider,
    /// Holds the folders below, and `tmp`, which is `TMPDIR`.
    pub root: PathBuf,
    /// `HOME`.
    pub home: PathBuf,
    /// `~/.uncut`.
    pub uncut_home: PathBuf,
    pub project: PathBuf,
    binary: PathBuf,
    _folder: TempDir,
}

impl World {
    /// A world under `parent`, on the Responses wire. Keep `parent` out of `/tmp`, where commands may always write.
    pub fn new(binary: impl AsRef<Path>, parent: impl AsRef<Path>) -> Self {
        Self::on(ResponsesWire, binary, parent)
    }

    pub fn on(wire: impl Wire, binary: impl AsRef<Path>, parent: impl AsRef<Path>) -> Self {
        fs::create_dir_all(&parent).unwrap();
        let folder = tempfile::Builder::new().prefix("world-").tempdir_in(parent).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let world = Self {
            provider: Provider::start(wire),
            home: root.join("home"),
            uncut_home: root.join("home/.uncut"),
            project: root.join("project"),
            binary: binary.as_ref().canonicalize().unwrap(),
            root,
            _folder: folder,
        };
        for folder in [&world.project, &world.root.join("tmp")] {
            fs::create_dir(folder).unwrap();
        }
        world.configure("");
        assert!(world.command("git").args(["init", "--quiet"]).status().expect("git is needed").success());
        world
    }

    /// Writes `config.toml`: the scripted provider's settings, and `toml` from line 2 on. Replaces any earlier `toml`.
    ///
    /// The provider's id is `scripted`. So is its default model, which the catalog does not list.
    pub fn configure(&self, toml: &str) -> PathBuf {
        let (base_url, wire_api) = (self.provider.base_url(), self.provider.wire_api());
        let text = format!(
            "model_provider = 'scripted'\n{toml}\n\
             [model_providers.scripted]\nbase_url = '{base_url}'\nwire_api = '{wire_api}'\n\
             env_key = 'SCRIPTED_API_KEY'\ndefault_model = 'scripted'\n"
        );
        self.write(self.uncut_home.join("config.toml"), text)
    }

    /// Writes a file and its folders. A relative path is in the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).exists()
    }

    /// A shell makes a file before it writes to it, so a test that then kills it must wait for this.
    pub fn has_content(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).metadata().is_ok_and(|file| file.len() > 0)
    }

    /// Every file at any depth below `folder`, sorted.
    pub fn files_in(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.project.join(folder)).into_iter().flatten();
        let paths = entries.map(|entry| entry.unwrap().path());
        let mut files: Vec<_> =
            paths.flat_map(|path| if path.is_dir() { self.files_in(path) } else { vec![path] }).collect();
        files.sort();
        files
    }

    /// The logs and stored outputs of all sessions.
    pub fn session_files(&self) -> Vec<PathBuf> {
        let mut files = self.files_in(self.uncut_home.join("sessions"));
        files.retain(|file| ![".reserve", "events.jsonl", "about.json"].iter().any(|name| file.ends_with(name)));
        files
    }

    /// `uncut exec "Do the task."`, with the model following `script`.
    pub fn exec(&self, script: impl Into<Script>) -> Invocation<'_> {
        self.uncut(&["exec", "Do the task."]).script(script)
    }

    /// `uncut` with any arguments. The model says "Done." unless it is given a script.
    pub fn uncut(&self, arguments: &[&str]) -> Invocation<'_> {
        Invocation::new(&self.provider, &self.project, &self.root, self.command(&self.binary)).args(arguments)
    }

    /// A program to run in the project, with nothing of this process's environment but `PATH`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.project)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", &self.home)
            .env("TMPDIR", self.root.join("tmp"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", &self.root)
            // Keeps `--oss` away from any real Ollama on this machine.
            .env("OLLAMA_HOST", self.provider.base_url())
            .env("SCRIPTED_API_KEY", API_KEY);
        command
    }
}
