//! A company's own certificate authorities.

use std::path::PathBuf;

use crate::config::Config;
use crate::input_file;
use crate::usage;

const VARIABLE: &str = "UNCUT_CA_CERTIFICATE";
const KEY: &[&str] = &["ca_certificate"];
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The PEM files to trust beside the system's roots, each with what named it.
pub fn files(config: &Config) -> Vec<(PathBuf, String)> {
    let by_variable = std::env::var_os(VARIABLE).filter(|path| !path.is_empty());
    let by_key = config.values.ca_certificate.as_ref().map(|path| config.resolve_path(KEY, path));
    let by_variable = by_variable.map(|path| (path.into(), VARIABLE.to_owned()));
    by_variable.into_iter().chain(by_key.zip(config.origin(KEY))).collect()
}

/// Loading a configuration does this, so that no connection can come first.
pub(crate) fn trust(config: &Config) -> anyhow::Result<()> {
    for (path, origin) in files(config) {
        let add = || -> anyhow::Result<()> {
            Ok(uncut_providers::add_root_certificates(input_file::read_text(&path, MAX_FILE_BYTES)?.as_bytes())?)
        };
        add().map_err(|error| {
            usage!("{origin}: cannot use {}: {error}. Name a PEM file of certificates.", path.display())
        })?;
    }
    Ok(())
}
