//! The rows around the composer: what is under way, and what the session has used.

use std::time::{Duration, Instant};

use uncut_protocol::front_end::Status;
use uncut_protocol::{AgentState, AgentStatus};

use crate::text::Line;
use crate::theme::{self, DIM};

pub const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const LITTLE_LEFT_PERCENT: u64 = 20;

/// Work under way.
pub struct Activity {
    started: Instant,
    pub stopping: bool,
    pub retry: Option<Retry>,
}

pub struct Retry {
    pub attempt: u32,
    pub of: u32,
    pub since: Instant,
    pub wait: Duration,
}

impl Activity {
    pub fn begin() -> Self {
        Self { started: Instant::now(), stopping: false, retry: None }
    }

    pub fn line(&self, doing: &str, width: usize) -> Line {
        let elapsed = self.started.elapsed();
        let spinner = SPINNER[(elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let (label, style) = match &self.retry {
            _ if self.stopping => ("Stopping".to_owned(), theme::BOLD),
            Some(Retry { attempt, of, since, wait }) if since.elapsed() < *wait => {
                let left = wait.saturating_sub(since.elapsed()).saturating_add(Duration::from_millis(999));
                (format!("Retry {attempt} of {of} in {}", duration(left)), theme::WARNING)
            }
            _ => (doing.to_owned(), theme::BOLD),
        };
        let hint = Line::new(format!(" · {} · Esc stops", duration(elapsed)), DIM);
        let label = Line::new(format!("{spinner} "), theme::ACCENT).with(label, style);
        label.clip(width.saturating_sub(hint.width())).join(hint)
    }
}

/// A row for each sub-agent that runs, as far as `room` allows.
pub fn team(agents: &[AgentStatus], room: usize) -> Vec<Line> {
    let running: Vec<_> = agents.iter().filter(|agent| agent.state == AgentState::Running).collect();
    let shown = if running.len() > room { room.saturating_sub(1) } else { running.len() };
    let more = running.len() - shown;
    let more = (more > 0).then(|| Line::new(format!("  … {more} more · /cost lists them"), DIM));
    running.into_iter().take(shown).map(agent_row).chain(more).collect()
}

fn agent_row(AgentStatus { name, activity, spent, .. }: &AgentStatus) -> Line {
    let mut row = Line::new(format!("  ◦ {name}"), theme::ACCENT);
    if spent.cost.known_dollars > 0.0 {
        row.push(format!(" · {}", spent.cost), DIM);
    }
    if !activity.is_empty() {
        row.push(format!(" · {activity}"), DIM);
    }
    row
}

/// As many rows as the facts need, so that a narrow terminal loses none.
pub fn rows(status: &Status, width: usize) -> Vec<Line> {
    let (usage, cost) = (status.spent.usage, status.spent.cost.to_string());
    let left = percent(status.compact_at.saturating_sub(status.context_tokens), status.compact_at);
    let model = match &status.effort {
        Some(effort) => format!("{} {effort}", status.model),
        None => status.model.clone(),
    };
    let facts = [
        Some((model, theme::ACCENT)),
        Some(if status.planning { ("planning".into(), theme::SPECIAL) } else { (status.permissions.clone(), DIM) }),
        Some((format!("context {left}% left"), if left > LITTLE_LEFT_PERCENT { DIM } else { theme::WARNING })),
        (usage.input > 0).then(|| (format!("cache {}%", percent(usage.cached, usage.input)), DIM)),
        (usage.input > 0).then(|| (if cost.starts_with('$') { cost } else { format!("cost {cost}") }, DIM)),
    ];
    let mut rows: Vec<Line> = Vec::new();
    for (fact, style) in facts.into_iter().flatten() {
        match rows.last_mut() {
            Some(row) if row.width() + 3 + uncut_text::width(&fact) <= width => {
                row.push(" · ", DIM);
                row.push(fact, style);
            }
            _ => rows.push(Line::new("  ", DIM).with(fact, style).clip(width)),
        }
    }
    rows
}

/// Rounded down, so that 100 means all.
pub fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).checked_div(whole).unwrap_or(0)
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
