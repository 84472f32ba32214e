//! A hook, and when it applies.

use std::fmt;
use std::time::Duration;

use regex::Regex;
use uncut_text::first_line;

/// For what runs as the user waits for uncut to end.
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Hook {
    pub event: HookEvent,
    pub matcher: Matcher,
    pub command: String,
    pub timeout: Duration,
    /// Shown as it starts.
    pub status: Option<String>,
    /// The turn does not wait for it, so it decides nothing.
    pub in_background: bool,
    /// A rule such as `Bash(git push *)` that a call must match too.
    pub condition: Option<String>,
    /// It knows only `file_path`, so for an edit of several files it runs once for each.
    pub is_per_file: bool,
    /// Where it is written.
    pub place: String,
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} hook `{}`", self.event, first_line(self.command.trim(), 80))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PreCompact,
    PostCompact,
    SubagentStart,
    SubagentStop,
    Stop,
    SessionEnd,
}

impl HookEvent {
    pub const ALL: [Self; 11] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PreCompact,
        Self::PostCompact,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::Stop,
        Self::SessionEnd,
    ];

    /// Also takes `preToolUse` and `pre_tool_use`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.replace(['_', '-'], "");
        Self::ALL.into_iter().find(|event| event.to_string().eq_ignore_ascii_case(&name))
    }

    /// Whether a hook can object, and so may be a guard.
    pub fn can_block(self) -> bool {
        matches!(self, Self::UserPromptSubmit | Self::PreToolUse | Self::PostToolUse | Self::SubagentStop | Self::Stop)
    }

    pub fn default_timeout(self) -> Duration {
        if self == Self::SessionEnd { SHORT_TIMEOUT } else { Duration::from_secs(600) }
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone)]
pub enum Matcher {
    Any,
    /// `Edit|Write` names these two, and not `EditCell`.
    Names(Vec<String>),
    Pattern(Regex),
}

impl Matcher {
    pub fn new(text: &str) -> Result<Self, regex::Error> {
        Ok(match text.trim() {
            "" | "*" => Self::Any,
            names if names.chars().all(|c| c.is_ascii_alphanumeric() || "_|, ".contains(c)) => {
                Self::Names(names.split(['|', ',']).map(|name| name.trim().to_owned()).collect())
            }
            pattern => Self::Pattern(Regex::new(pattern)?),
        })
    }

    /// `subjects` are all the names of what happened. An event with none matches every hook.
    pub fn matches(&self, subjects: &[&str]) -> bool {
        let matches = |subject: &&str| match self {
            Self::Any => true,
            Self::Names(names) => names.iter().any(|name| name.eq_ignore_ascii_case(subject)),
            Self::Pattern(pattern) => pattern.is_match(subject),
        };
        subjects.is_empty() || subjects.iter().any(matches)
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("*"),
            Self::Names(names) => f.write_str(&names.join("|")),
            Self::Pattern(pattern) => pattern.fmt(f),
        }
    }
}
