//! What `deny_read` lists and the kernel cannot hide, because the host has no namespaces and commands may write there.

use std::io::ErrorKind;
use std::path::Path;

use uncut_config::input_file::read_text;
use uncut_config::{Config, hidden, usage};
use uncut_sandbox::{Host, Pattern, Policy};
use uncut_text::secrets;

const MAX_MASKED_BYTES: u64 = 64 << 10;

/// A small text file, such as `.env`, is masked in all output instead, if commands have no network to send it over.
/// Anything else stops the run. What is hidden by default does not, or uncut could not start in a container's home.
pub fn mask_or_refuse(config: &Config, host: Host, policy: &Policy) -> anyhow::Result<()> {
    for name in host.exposed(policy) {
        let is_in = |paths| hidden::with_targets(paths).contains(&name.as_str().into());
        let is_firm = Pattern::is_glob(name.as_ref()) || is_in(hidden::required(config));
        if is_firm || (is_in(hidden::denied(config)) && (policy.network || !mask_values(name.as_ref()))) {
            return Err(usage!(
                "`deny_read` cannot hide {name}, because this host forbids namespaces and commands may write there. Move it out \
                 of the writable folders, take it off the list, or use --sandbox read-only."
            ));
        }
    }
    Ok(())
}

/// Returns false if the file cannot be read as text.
fn mask_values(path: &Path) -> bool {
    let text = match read_text(path, MAX_MASKED_BYTES) {
        Ok(text) => text,
        Err(error) => return error.kind() == ErrorKind::NotFound,
    };
    for line in text.lines() {
        secrets::add(line);
        let value = line.split_once(['=', ':']).map_or("", |(_, value)| value);
        secrets::add(value.trim_matches([' ', '\t', '"', '\'', ',']));
    }
    true
}
