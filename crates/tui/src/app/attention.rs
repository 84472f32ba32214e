//! The window's title, and the bell for a user who is looking elsewhere.

use std::time::Duration;

use super::state::App;

/// For a terminal that does not report its focus.
const AWAY_AFTER: Duration = Duration::from_secs(10);
const MAX_NAME_CHARS: usize = 60;

impl App {
    pub(super) fn title(&self) -> String {
        let state = match (&self.question, &self.activity) {
            (Some(_), _) => "needs you",
            (_, Some(_)) => "working",
            _ => "ready",
        };
        let folder = self.transcript.cwd.file_name().unwrap_or_default().to_string_lossy();
        let name = self.status.as_ref().and_then(|status| status.name.as_deref()).unwrap_or(&folder);
        let name: String = name.chars().filter(|it| !it.is_control()).take(MAX_NAME_CHARS).collect();
        format!("uncut · {state} · {name}")
    }

    pub(super) fn call_the_user(&mut self) {
        if self.has_focus.map_or(self.last_key.elapsed() > AWAY_AFTER, |has_focus| !has_focus) {
            self.sequences.push('\x07');
        }
    }
}
