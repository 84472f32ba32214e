//! The system's clipboard, through whichever of its programs is installed.

use std::ffi::OsString;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

const COPIERS: [&[&str]; 4] = [&["pbcopy"], &["wl-copy"], &["xclip", "-selection", "clipboard"], &["xsel", "-ib"]];
const IMAGE_READERS: [&[&str]; 3] = [
    &["wl-paste", "--type", "image/png"],
    &["xclip", "-selection", "clipboard", "-t", "image/png", "-o"],
    &["sh", "-c", "osascript -e 'the clipboard as «class PNGf»' | sed 's/.*PNGf//; s/»//' | xxd -r -p"],
];
/// The program that owns the clipboard may never answer.
const PATIENCE: Duration = Duration::from_secs(3);

type Environment = Vec<(OsString, OsString)>;

/// Returns the sequence that asks the terminal to copy it too, which is the only way over SSH.
pub fn copy(environment: Environment, text: String) -> String {
    let sequence = format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(&text));
    std::thread::spawn(move || {
        for words in COPIERS {
            let Ok(mut child) = command(words, &environment).stdin(Stdio::piped()).stdout(Stdio::null()).spawn() else {
                continue;
            };
            let written = child.stdin.take().is_some_and(|mut stdin| stdin.write_all(text.as_bytes()).is_ok());
            if child.wait().is_ok_and(|status| status.success()) && written {
                return;
            }
        }
    });
    sequence
}

pub fn image(environment: Environment) -> Option<Vec<u8>> {
    let (found, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for words in IMAGE_READERS {
            if let Ok(output) = command(words, &environment).output()
                && output.stdout.starts_with(b"\x89PNG")
            {
                return drop(found.send(output.stdout));
            }
        }
    });
    receiver.recv_timeout(PATIENCE).ok()
}

fn command(words: &[&str], environment: &Environment) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).env_clear().envs(environment.iter().cloned()).stdin(Stdio::null()).stderr(Stdio::null());
    command
}
