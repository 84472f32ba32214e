//! Reading the layers of configuration: the user's file, a profile, the project's file, a role, then flags.

mod bounds;
mod claude;
mod project;
mod role;
mod tightening;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use toml::{Table, Value};
use uncut_providers::Catalog;

use crate::config::Config;
use crate::input_file::read_if_present;
use crate::layer::{self, Layer, merge};
use crate::requirements::{self, Requirements};
use crate::{certificates, hidden, misnamed, usage};

/// What a command line or an embedding program sets, over the files.
#[derive(Clone, Default)]
pub struct Overrides {
    /// The working folder, if it is not the process's.
    pub cwd: Option<PathBuf>,
    pub profile: Option<String>,
    pub role: Option<String>,
    /// Each is `KEY=VALUE`, as after `-c`.
    pub settings: Vec<String>,
    /// Stronger than `settings`.
    pub flags: Vec<Flag>,
    /// More folders that commands may write in.
    pub added_folders: Vec<PathBuf>,
    /// The user agrees to downloads.
    pub yes: bool,
    /// An unknown key is an error, not a warning.
    pub strict: bool,
    /// The `config.toml` in uncut's home is not read.
    pub ignores_user_config: bool,
    /// No rules file is read.
    pub ignores_rules: bool,
    /// A trusted project's hooks and servers run even if they have changed.
    pub skips_hook_trust: bool,
}

/// A flag that stands for a key.
#[derive(Clone)]
pub struct Flag {
    /// What messages call it, such as `--model`.
    pub name: &'static str,
    pub key: &'static str,
    pub value: Value,
}

impl Config {
    /// Reads the user's and the project's files. A mistake in one is a [`UsageError`](crate::UsageError).
    pub fn load(overrides: &Overrides) -> anyhow::Result<Self> {
        let home = home()?;
        let cwd = working_folder(overrides.cwd.as_deref())?;
        misnamed::check_settings(&home)?;
        let mut layers = user_layers(&home, overrides)?;
        let project_position = layers.len();
        layers.extend(flag_layers(overrides)?);

        let unknown_keys = layers.iter().map(Layer::unknown_keys).collect::<anyhow::Result<Vec<_>>>()?.concat();
        let values = merge(&layers)?;
        let project_root = values.project_root_of(&cwd).to_owned();
        let claude = Arc::new(crate::claude::Project::read(&project_root)?);
        let mut config = Self {
            values,
            claude,
            usual_policy: None,
            catalog: catalog(&home.join("catalog.toml"))?,
            added_folders: overrides.added_folders.iter().map(|folder| cwd.join(folder)).collect(),
            home,
            project_cwd: cwd.clone(),
            cwd,
            work_root: project_root.clone(),
            project_root,
            role: None,
            role_limits: Vec::new(),
            base_files: None,
            is_durable: false,
            yes: overrides.yes,
            warnings: Vec::new(),
            unknown_keys,
            ignores_rules: overrides.ignores_rules,
            trust: None,
            has_unapproved_commands: false,
            project_hosts: None,
            requirements: Arc::new(Requirements::read(requirements::FILE.as_ref())?),
            layers,
        };
        config.trust = config.trust_in(&config.project_root);
        if let Some(folder) = config.project_folder() {
            misnamed::check_settings(&folder)?;
        }
        if !overrides.skips_hook_trust {
            config.check_project_commands();
        }
        config.add_project_layer(project_position)?;
        config.add_claude_settings();

        if overrides.strict && !config.unknown_keys.is_empty() {
            return Err(usage!("{}", config.unknown_keys.join("\n")));
        }
        config.warnings.append(&mut config.unknown_keys);
        if let Some(role) = &overrides.role {
            config.add_role_layer(role)?;
        }
        config.apply_requirements()?;
        hidden::check_settings(&config)?;
        certificates::trust(&config)?;
        Ok(config)
    }
}

fn user_layers(home: &Path, overrides: &Overrides) -> anyhow::Result<Vec<Layer>> {
    let mut layers = Vec::new();
    if !overrides.ignores_user_config {
        layers.extend(Layer::from_file(&home.join("config.toml"))?);
    }
    if let Some(name) = &overrides.profile {
        let path = home.join(format!("{name}.config.toml"));
        let missing = || usage!("there is no profile {name:?}: create {}, or leave out -p", path.display());
        layers.push(Layer::from_file(&path)?.ok_or_else(missing)?);
    }
    Ok(layers)
}

fn flag_layers(overrides: &Overrides) -> anyhow::Result<Vec<Layer>> {
    let mut layers = Vec::new();
    for setting in &overrides.settings {
        layers.push(Layer::from_override(setting)?);
    }
    for Flag { name, key, value } in &overrides.flags {
        let mut table = Table::new();
        layer::insert(&mut table, &Vec::from_iter(key.split('.')), value.clone());
        layers.push(Layer::from_flag(name.to_string(), table)?);
    }
    Ok(layers)
}

fn home() -> anyhow::Result<PathBuf> {
    let named = std::env::var_os("UNCUT_HOME").filter(|home| !home.is_empty());
    let named = named.map(|home| uncut_sandbox::join(Path::new(""), home.as_ref()));
    let home = named.or_else(|| std::env::home_dir().map(|home| home.join(".uncut")));
    Ok(std::path::absolute(home.ok_or_else(|| usage!("there is no home folder: set HOME or UNCUT_HOME"))?)?)
}

static BUILTIN_CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| Catalog::builtin().into());

/// Does the part of loading that needs no input, so that another thread can do it meanwhile.
pub fn warm_up() {
    LazyLock::force(&BUILTIN_CATALOG);
}

fn catalog(path: &Path) -> anyhow::Result<Arc<Catalog>> {
    let Some(text) = read_if_present(path, layer::MAX_FILE_BYTES)? else { return Ok(BUILTIN_CATALOG.clone()) };
    let mut catalog = Catalog::builtin();
    catalog.extend(&text).map_err(|error| usage!("{}:{error}", path.display()))?;
    Ok(catalog.into())
}

fn working_folder(flag: Option<&Path>) -> anyhow::Result<PathBuf> {
    let folder = flag.unwrap_or(Path::new("."));
    match folder.canonicalize() {
        Ok(folder) if folder.is_dir() => Ok(folder),
        Ok(_) => Err(usage!("cannot work in {}: it is not a folder. Give -C a folder.", folder.display())),
        Err(error) => Err(usage!("cannot work in {}: {error}. Give -C a folder that exists.", folder.display())),
    }
}
