//! The environment and the shell that uncut gives to the programs it starts.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::config::Config;
use crate::values::credentials::is_credential;

/// The environment of the model's commands.
pub fn for_commands(config: &Config) -> Vec<(OsString, OsString)> {
    config.values.shell_environment_policy.apply(without_keys(config))
}

/// Those of these variables that commands in the sandbox do not get.
pub fn withheld(config: &Config, env: &[(OsString, OsString)]) -> Vec<OsString> {
    config.values.shell_environment_policy.withheld(env)
}

/// Has the value of each credential masked in every output from now on.
pub fn mask_credentials(config: &Config) {
    for (name, value) in std::env::vars_os().chain(config.values.shell_environment_policy.apply(std::iter::empty())) {
        let Some(value) = value.to_str() else { continue };
        if is_credential(&name.to_string_lossy(), value) {
            uncut_text::secrets::add(value);
        } else if let Some(password) = password_in(value) {
            uncut_text::secrets::add(password);
        }
    }
}

/// uncut's environment with no provider's key, whether or not this run uses that provider.
pub fn without_keys(config: &Config) -> impl Iterator<Item = (OsString, OsString)> {
    let providers = config.catalog.all_settings().chain(config.values.model_providers.values());
    let keys: Vec<&str> = providers.flat_map(|provider| provider.secret_variables(&variable)).collect();
    std::env::vars_os().filter(move |(name, _)| !keys.iter().any(|key| name == key))
}

/// The user's shell if it speaks the syntax that models write, else bash or sh.
pub fn shell_program() -> PathBuf {
    let is_posix = |shell: &PathBuf| ["bash", "zsh", "sh", "dash", "ksh"].iter().any(|name| shell.ends_with(name));
    let users = std::env::var_os("SHELL").map(PathBuf::from).filter(is_posix);
    users.into_iter().chain(["/bin/bash".into()]).find(|shell| shell.is_file()).unwrap_or_else(|| "/bin/sh".into())
}

/// One of uncut's own variables. A value that is not UTF-8 still counts as set.
pub(crate) fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().into_owned())
}

/// As in `postgres://user:password@host/database`.
fn password_in(address: &str) -> Option<&str> {
    let (login, _) = address.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    Some(login.split_once(':')?.1)
}
