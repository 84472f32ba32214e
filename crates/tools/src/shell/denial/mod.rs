//! Tells from a command's last output whether the sandbox stopped it. The kernel gives no other sign.
//!
//! An error message counts only if the sandbox gives that error on this host, and if its policy refuses the file or
//! address that the message names.

mod advice;
mod message;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;
use uncut_protocol::Denial;
use uncut_sandbox::{Denied, Files, Policy, host_listeners, is_writable, real_path};
use uncut_shell::syntax::{Body, Script};

use self::advice::Refused;
use self::message::{Address, Error, Message, address, has_any_wording};
use super::mixed::read_files;
use super::pipes::PipeWatch;

const KEPT_BYTES: usize = 32 << 10;
/// A shell's code for a file that lacks the right to execute.
const NOT_EXECUTABLE: i32 = 126;
const MAX_FOLDERS: usize = 16;

/// A command that runs in the sandbox.
pub struct Confined {
    pub command: String,
    pub script: Arc<Script>,
    pub only_reads: bool,
    pub cwd: PathBuf,
    pub home: Option<PathBuf>,
    /// The files and patterns that it prints. A message in one of them is not its own.
    pub printed_files: Vec<PathBuf>,
    pub policy: Arc<Policy>,
    /// With them, a refused write finds a read-only file system, and the loopback is the sandbox's own.
    pub has_namespaces: bool,
    pub has_gateway: bool,
    pub can_escalate: bool,
    /// The variables that it does not get.
    pub withheld: Vec<OsString>,
}

pub struct DenialWatch {
    confined: Confined,
    pipes: Option<Arc<PipeWatch>>,
    tail: Vec<u8>,
}

impl DenialWatch {
    pub fn new(confined: Confined, pipes: Option<Arc<PipeWatch>>) -> Self {
        Self { confined, pipes, tail: Vec::new() }
    }

    pub fn observe(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        if self.tail.len() > 2 * KEPT_BYTES {
            self.tail.drain(..self.tail.len() - KEPT_BYTES);
        }
    }

    pub fn conclude(&self, exit_code: i32) -> Option<Denial> {
        let (text, Confined { command, withheld, can_escalate, .. }) = (uncut_text::decode(&self.tail), &self.confined);
        let has_failed = exit_code != 0 || self.pipes.as_ref().is_some_and(|pipes| pipes.has_failure());
        let only_reads = self.confined.only_reads;
        let failure = Some(&*text).filter(|_| has_failed && !only_reads);
        let denial = |network, advice| Denial { network, can_escalate: *can_escalate, advice };
        if let Some(advice) = failure.and_then(|text| advice::for_signing(text, *can_escalate)) {
            return Some(denial(false, advice));
        }
        let refused = self.find_refusal(&text, exit_code, has_failed, only_reads);
        let refused = refused.map(|refused| denial(refused.is_network(), advice::for_refusal(&refused, *can_escalate)));
        refused.or_else(|| Some(denial(false, advice::for_variables(withheld, command, failure)?)))
    }

    fn find_refusal(&self, text: &str, exit_code: i32, has_failed: bool, only_reads: bool) -> Option<Refused> {
        if !has_any_wording(text) {
            return None;
        }
        let lines: Vec<&str> = text.lines().collect();
        let messages = lines.iter().enumerate().filter_map(|(index, line)| Message::read(line, &lines[..index]));
        let mut messages: Vec<_> = messages.filter(|message| !self.confined.command.contains(message.line)).collect();
        messages.retain(|message| exit_code != NOT_EXECUTABLE || message.error != Error::NotPermitted);
        if messages.is_empty() {
            return None;
        }
        let confined = &self.confined;
        let printed = read_files(&Files::new(&confined.cwd, confined.policy.clone()), &confined.printed_files);
        messages.retain(|message| {
            !printed.iter().flatten().any(|file| memmem::find(file, message.line.as_bytes()).is_some())
        });

        if !only_reads && messages.iter().any(|message| confined.was_refused_address(message, has_failed)) {
            return Some(if confined.has_gateway { Refused::PastTheProxy } else { Refused::Network });
        }
        let folders = confined.folders();
        let (path, why) =
            messages.iter().find_map(|message| confined.refused_file(message, &folders, has_failed, only_reads))?;
        Some(if confined.policy.git_configs.contains(&path) {
            Refused::GitConfig(path)
        } else {
            Refused::File(path, why)
        })
    }
}

impl Confined {
    fn was_refused_address(&self, message: &Message, has_failed: bool) -> bool {
        let in_command = address(&self.command, false);
        // A command that succeeds may only be showing a log, unless it names an address itself.
        if self.policy.network || !(has_failed || in_command.is_some()) {
            return false;
        }
        match (message.error, address(message.line, true).or(in_command)) {
            (Error::NotPermitted, _) => {
                !self.has_namespaces && message.is_about_a_socket() && !message.line.contains("(publickey")
            }
            (Error::ReadOnly | Error::Guarded, _) => false,
            (Error::NoConnection, Some(Address::Loopback(port))) if self.has_namespaces => {
                let listeners = host_listeners().unwrap_or_default();
                !self.has_gateway && listeners.iter().any(|address| Some(address.port()) == port)
            }
            // Without a route, no other machine can refuse a connection. curl has one wording for every cause.
            (Error::NoConnection, address) => address.is_some() && message.line.contains("onnect to server"),
            (Error::NoNetwork, address) => address.is_some() || message.has_error_number(),
        }
    }

    fn refused_file(
        &self,
        message: &Message,
        folders: &[PathBuf],
        has_failed: bool,
        only_reads: bool,
    ) -> Option<(PathBuf, Denied)> {
        for name in message.paths() {
            for folder in folders {
                let Ok(path) = real_path(&folder.join(name)) else { continue };
                let Err(denied) = self.policy.check(&path, !only_reads) else { continue };
                let fits_error = match (message.error, denied) {
                    (Error::NoNetwork | Error::NoConnection, _) => false,
                    (_, Denied::Hidden) => path.ancestors().take(2).any(Path::exists),
                    (Error::Guarded, denied) => denied == Denied::Protected,
                    (Error::ReadOnly, _) => self.has_namespaces && !self.is_in_cache(&path),
                    // If uncut cannot write there either, the file's own permissions refused it.
                    (Error::NotPermitted, _) => !self.has_namespaces && is_writable(&path),
                };
                // Git succeeds after half a checkout. Any other success may only be showing a log.
                let is_own = has_failed || denied == Denied::Protected || self.names(name);
                if fits_error && is_own {
                    return Some((path, denied));
                }
            }
            if message.error == Error::Guarded && has_failed && self.holds_protected(&self.cwd.join(name)) {
                return Some((self.cwd.join(name), Denied::Protected));
            }
        }
        None
    }

    /// The folders in which a relative path may start: the first one, and those that the command changes to.
    fn folders(&self) -> Vec<PathBuf> {
        let home = self.home.as_deref().unwrap_or(&self.cwd).to_string_lossy();
        let mut folders = vec![self.cwd.clone()];
        for stage in self.script.stages().into_iter().rev() {
            let Body::Simple(command) = &stage.body else { continue };
            let folder = match command.words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>()[..] {
                ["cd"] => "~",
                ["cd" | "pushd", .., folder] | ["git" | "make", "-C", folder, ..] => folder,
                _ => continue,
            };
            let folder = folder.replace('"', "").replace("$HOME", &home);
            let folder = folder.strip_prefix('~').map_or_else(|| folder.clone(), |rest| format!("{home}{rest}"));
            let reached: Vec<_> = folders.iter().map(|from| from.join(&folder)).filter(|to| to.is_dir()).collect();
            folders.extend(reached);
            folders.truncate(MAX_FOLDERS);
        }
        folders
    }

    fn names(&self, path: &str) -> bool {
        let in_home = self.home.as_ref().and_then(|home| Path::new(path).strip_prefix(home).ok()?.to_str());
        self.command.contains(in_home.unwrap_or(path))
    }

    fn is_in_cache(&self, path: &Path) -> bool {
        self.policy.caches.iter().any(|cache| path.starts_with(cache))
    }

    /// The folders above a protected path are mount points too, so that they cannot be renamed.
    fn holds_protected(&self, folder: &Path) -> bool {
        self.policy.protected.iter().chain(&self.policy.hidden).any(|path| path.starts_with(folder))
    }
}
