//! The arguments of `exec_command`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use uncut_shell::syntax;

use super::permit::{Escalation, Extras};

#[derive(Deserialize)]
pub(super) struct Arguments {
    pub cmd: String,
    pub workdir: Option<PathBuf>,
    pub shell: Option<String>,
    pub login: Option<bool>,
    pub tty: Option<bool>,
    pub yield_time_ms: Option<f64>,
    pub timeout_ms: Option<u64>,
    pub max_output_tokens: Option<f64>,
    pub extra_folder: Option<PathBuf>,
    pub extra_host: Option<String>,
    pub sandbox_permissions: Option<Permissions>,
    pub justification: Option<String>,
    pub prefix_rule: Option<Vec<String>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Permissions {
    UseDefault,
    RequireEscalated,
}

impl Arguments {
    pub fn shell(&self) -> Option<&str> {
        self.shell.as_deref().filter(|shell| !shell.is_empty())
    }

    /// The program that is given `-c` and the command.
    pub fn program<'a>(&'a self, default_shell: &'a Path) -> &'a Path {
        self.shell().map_or(default_shell, Path::new)
    }

    /// What runs, as shell syntax. A `shell` that is not the system's may be any program, so it is spelled out.
    pub fn in_full(&self, default_shell: &Path) -> Cow<'_, str> {
        let is_standard = |shell: &str| {
            let name = ["/bin/", "/usr/bin/"].iter().find_map(|folder| shell.strip_prefix(folder)).unwrap_or(shell);
            default_shell == Path::new(shell) || (!name.contains('/') && syntax::is_shell(name))
        };
        let Some(shell) = self.shell().filter(|shell| !is_standard(shell)) else { return Cow::from(&self.cmd) };
        let quote = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
        format!("{} -c {}", quote(shell), quote(&self.cmd)).into()
    }

    /// Some models fill in every parameter, with an empty one for those that they do not mean.
    pub fn extras(&self) -> Extras<'_> {
        Extras {
            folder: self.extra_folder.as_deref().filter(|folder| *folder != ""),
            host: self.extra_host.as_deref().filter(|host| !host.is_empty()),
            justification: self.justification.as_deref(),
        }
    }

    pub fn escalation(&self) -> Option<Escalation> {
        (self.sandbox_permissions == Some(Permissions::RequireEscalated))
            .then(|| Escalation { justification: self.justification.clone(), prefix: self.prefix_rule.clone() })
    }
}
