//! The changes that would have helped, in each agent's own settings.

use serde::Serialize;
use uncut_protocol::{BYTES_PER_TOKEN, MissCause};

use crate::codex::DEFAULT_TOKENS;
use crate::totals::Totals;
use crate::{Agent, Cut, Limit, Session};

/// An output larger than this would crowd out the rest of the context, so no limit should let it in.
const MAX_TOKENS: u64 = 100_000;
const ROUNDING: u64 = 1000;
/// A habit gets a tip once it takes one in so many of the input tokens.
const WORTH_A_TIP: u64 = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Advice {
    /// Lines for Codex's `config.toml`.
    pub config: Vec<String>,
    /// Lines for `AGENTS.md`.
    pub agents_md: Vec<String>,
    /// The advice for all but Codex's cuts, which the lines above prevent.
    pub tips: Vec<Tip>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tip {
    pub agent: Agent,
    /// The file that the line goes in.
    pub file: &'static str,
    pub line: &'static str,
}

impl Advice {
    /// Every limit on an output's way must be raised, and not only the one that cut it.
    pub(crate) fn for_sessions(sessions: &[Session]) -> Self {
        let size = |cut: &Cut| cut.bytes.div_ceil(BYTES_PER_TOKEN);
        let codex = sessions.iter().filter(|session| session.agent == Agent::Codex);
        let cuts = codex.flat_map(|session| session.cuts.iter().map(move |cut| (session, cut)));
        let is_curable = |cut: &Cut| size(cut) <= MAX_TOKENS && !matches!(cut.limit, Limit::Capture | Limit::Legacy);
        let any = |test: &dyn Fn(&Session, &Cut) -> bool| {
            cuts.clone().any(|(session, cut)| is_curable(cut) && test(session, cut))
        };
        let largest = cuts.clone().filter(|(_, cut)| is_curable(cut)).map(|(_, cut)| size(cut)).max().unwrap_or(0);
        let tokens = largest.next_multiple_of(ROUNDING).max(DEFAULT_TOKENS);
        let is_cell = |cut: &Cut| cut.tool == "exec" || cut.tool == "wait";
        let takes_limit = |cut: &Cut| cut.tool == "exec_command" || cut.tool == "write_stdin";

        let setting = any(&|session, cut| {
            matches!(cut.limit, Limit::ToolOutput | Limit::UnknownModel | Limit::History)
                || size(cut) > session.output_limit.unwrap_or(DEFAULT_TOKENS)
        });
        let rules = [
            (
                any(&|_, cut| cut.limit == Limit::Call || takes_limit(cut) && size(cut) > DEFAULT_TOKENS),
                format!("Set max_output_tokens to {tokens} in every exec_command and write_stdin call."),
            ),
            (
                any(&|_, cut| is_cell(cut) && (cut.limit == Limit::Pragma || size(cut) > DEFAULT_TOKENS)),
                format!(r#"Start every exec cell with: // @exec: {{"max_output_tokens": {tokens}}}"#),
            ),
            (
                any(&|_, cut| cut.tool == "wait" && size(cut) > DEFAULT_TOKENS),
                format!("Set max_tokens to {tokens} in every wait call."),
            ),
            (
                any(&|_, cut| cut.limit == Limit::NestedCall),
                "Inside a cell, never pass max_output_tokens to a tool.".into(),
            ),
            (
                cuts.clone().any(|(_, cut)| !is_curable(cut)),
                "If output is truncated, save it to a file and read the rest with sed -n.".into(),
            ),
        ];
        Self {
            config: setting.then(|| format!("tool_output_token_limit = {tokens}")).into_iter().collect(),
            agents_md: rules.into_iter().filter(|(applies, _)| *applies).map(|(_, line)| line).collect(),
            tips: [Agent::Uncut, Agent::Codex, Agent::ClaudeCode, Agent::Pi]
                .into_iter()
                .flat_map(|agent| tips(agent, sessions))
                .collect(),
        }
    }

    /// Each line with its agent and its file.
    pub fn lines(&self) -> Vec<(Agent, &str, &str)> {
        let config = self.config.iter().map(|line| (Agent::Codex, "config.toml", &**line));
        let rules = self.agents_md.iter().map(|line| (Agent::Codex, "AGENTS.md", &**line));
        let mut all: Vec<_> =
            config.chain(rules).chain(self.tips.iter().map(|tip| (tip.agent, tip.file, tip.line))).collect();
        all.sort_by_key(|(agent, file, _)| (*agent, file.ends_with(".md")));
        all
    }
}

fn tips(agent: Agent, all: &[Session]) -> Vec<Tip> {
    let sessions = all.iter().filter(|session| session.agent == agent);
    let totals = Totals::of(sessions.clone());
    let has =
        |limits: &[Limit]| sessions.clone().flat_map(|session| &session.cuts).any(|cut| limits.contains(&cut.limit));
    let matters = |tokens: u64| tokens > totals.counts.input_tokens / WORTH_A_TIP;
    let idle = sessions
        .clone()
        .flat_map(|session| &session.cache_breaks)
        .filter(|it| matches!(it.cause, MissCause::Idle { minutes: ..60 }));
    // A missed token costs ten times as much as a cached one.
    let pauses = matters(idle.map(|it| it.tokens).fold(0, u64::saturating_add).saturating_mul(10));
    let waits = matters(totals.waiting.tokens);
    let rules = if agent == Agent::ClaudeCode { "CLAUDE.md" } else { "AGENTS.md" };
    let named_in_part = totals.counts.named_files_read_in_part > 0;
    // Of two `env` keys in one file, only the last would count.
    let claude_env = match (has(&[Limit::ReadCap, Limit::ReadRefused]), pauses && agent == Agent::ClaudeCode) {
        (true, true) => {
            r#""env": {"CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS": "60000", "ENABLE_PROMPT_CACHING_1H": "1"}"#
        }
        (true, false) => r#""env": {"CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS": "60000"}"#,
        (false, true) => r#""env": {"ENABLE_PROMPT_CACHING_1H": "1"}"#,
        (false, false) => "",
    };
    let candidates = [
        (has(&[Limit::Preview, Limit::OutputLength]), "settings.json", r#""bashOutputMaxChars": 100000"#),
        (!claude_env.is_empty(), "settings.json", claude_env),
        (has(&[Limit::FailedCommand]), rules, "Send a long test or build to a file, and read that."),
        (has(&[Limit::PiOutput]), rules, "When a result ends in [Showing lines …], read the other lines."),
        (totals.counts.hidden_failures > 0, rules, "Put `set -o pipefail;` before a test or build that you pipe."),
        (named_in_part && agent != Agent::Uncut, rules, "Read each file that the user names to its end."),
        (named_in_part && agent == Agent::Uncut, "config.toml", r#"on_unread = "deliver""#),
        (waits && agent == Agent::Codex, rules, "Set yield_time_ms to 30000 when you start or poll a slow command."),
        (waits && agent != Agent::Codex, rules, "Run a slow command in the foreground, and do not poll with sleep."),
        (pauses && agent == Agent::Pi, "your shell", "export PI_CACHE_RETENTION=long"),
        (pauses && agent == Agent::Uncut, "config.toml", r#"prompt_cache_ttl = "1h""#),
        (matters(totals.large_results.tokens / 4), rules, "Search a large file or log before you print it."),
    ];
    candidates.into_iter().filter(|(applies, ..)| *applies).map(|(_, file, line)| Tip { agent, file, line }).collect()
}
