//! Tells from a command's last output whether the sandbox stopped it. The kernel gives no other sign.

use uncut_protocol::Denial;

const KEPT_BYTES: usize = 32 << 10;
/// A shell's code for a file that lacks the right to execute.
const NOT_EXECUTABLE: i32 = 126;

const REFUSED: &[&str] =
    &["read-only file system", "permission denied", "operation not permitted", "erofs:", "eacces", "eperm"];
/// These count even if the command succeeds, as git does after half a checkout or with its config unwritten.
const CERTAIN: &[&str] = &[": read-only file system\n", "could not write config file"];
/// A mount point cannot be replaced, and git takes a hidden file for a device.
const GUARDED: &[&str] = &["device or resource busy", "can only add regular files", "unsupported file type"];
const NO_NETWORK: &[&str] = &[
    "network is unreachable",
    "could not resolve",
    "couldn't resolve",
    "could not connect to server",
    "couldn't connect to server",
    "failure in name resolution",
    "temporary failure resolving",
    "name or service not known",
    "nodename nor servname",
    "failed to lookup address",
    "unable to resolve host",
    "no such host",
    "dns error",
    "enetunreach",
    "eai_again",
    "getaddrinfo enotfound",
];
const SOCKET_CALLS: &[&str] = &["socket", "connect", "dial tcp", "dial udp", "urlopen"];

pub struct DenialWatch {
    network_is_open: bool,
    can_escalate: bool,
    tail: Vec<u8>,
}

impl DenialWatch {
    pub fn new(network_is_open: bool, can_escalate: bool) -> Self {
        Self { network_is_open, can_escalate, tail: Vec::new() }
    }

    pub fn observe(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        if self.tail.len() > 2 * KEPT_BYTES {
            self.tail.drain(..self.tail.len() - KEPT_BYTES);
        }
    }

    pub fn conclude(&self, exit_code: i32) -> Option<Denial> {
        if [0, NOT_EXECUTABLE].contains(&exit_code) {
            let text = String::from_utf8_lossy(&self.tail).to_ascii_lowercase();
            let is_denied = CERTAIN.iter().any(|sign| text.contains(sign));
            return is_denied.then_some(Denial { network: false, can_escalate: self.can_escalate });
        }
        // ssh's words for a key that the server refused.
        let text = String::from_utf8_lossy(&self.tail).to_ascii_lowercase().replace("permission denied (publickey", "");
        let has = |text: &str, signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        let refused_socket = || text.lines().any(|line| has(line, REFUSED) && has(line, SOCKET_CALLS));
        let network = !self.network_is_open && (has(&text, NO_NETWORK) || refused_socket());
        (network || has(&text, REFUSED) || has(&text, GUARDED))
            .then_some(Denial { network, can_escalate: self.can_escalate })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sandboxs_errors_are_a_denial() {
        for (output, code, network_is_open, network) in [
            ("touch: cannot touch 'x': Read-only file system", 1, false, Some(false)),
            ("Error: EACCES: open '/x'", 1, true, Some(false)),
            ("curl: (6) Could not resolve host: example.invalid", 6, false, Some(true)),
            ("dial tcp: socket: operation not permitted", 1, false, Some(true)),
            ("curl: (6) Could not resolve host: example.invalid", 6, true, None),
            ("find: './x': Permission denied", 0, false, None),
            ("sh: ./x: Permission denied", 126, false, None),
            ("git@host: Permission denied (publickey).", 255, true, None),
            ("error: unable to unlink old 'a': Read-only file system\n", 0, false, Some(false)),
            ("error: failed to delete '.git/worktrees/a': Device or resource busy", 255, false, Some(false)),
            ("1 test failed", 1, false, None),
        ] {
            let mut watch = DenialWatch::new(network_is_open, true);
            watch.observe(&vec![b'.'; 2 * KEPT_BYTES]);
            watch.observe(&vec![b'.'; KEPT_BYTES - 10]);
            for chunk in output.as_bytes().chunks(7) {
                watch.observe(chunk);
            }
            assert_eq!(watch.conclude(code).map(|denial| denial.network), network, "{output}");
        }
    }
}
