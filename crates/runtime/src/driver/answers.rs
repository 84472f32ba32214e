//! Answers to a front end's questions. They come from the log, so they need not wait for a turn's end.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::task::JoinHandle;
use uncut_config::skills::Skills;
use uncut_mcp::Servers;
use uncut_protocol::front_end::{Choice, Status, Topic, Update};
use uncut_protocol::{BYTES_PER_TOKEN, Spending, Usage};
use uncut_session::Listing;
use uncut_text::{count, first_line};

use super::settings::Settings;
use crate::team::AgentNode;
use crate::updates::UpdateSender;
use crate::{models, sessions, undo};

const LARGEST_NAMED: usize = 5;
const MAX_SESSIONS: usize = 1000;

/// The driver as it was when the work under way began.
#[derive(Clone)]
pub struct View {
    pub settings: Settings,
    pub status: Status,
    pub folder: Option<PathBuf>,
    pub servers: Option<Arc<Servers>>,
    pub node: Option<Arc<AgentNode>>,
    pub lists_all: bool,
}

impl View {
    /// Works on a thread of its own, whether or not the handle is awaited.
    pub fn answer(self, topic: Topic, updates: UpdateSender) -> JoinHandle<()> {
        tokio::task::spawn_blocking(move || match self.update(topic, &updates) {
            Ok(answer) => updates.send(answer),
            Err(error) => updates.refuse(&error),
        })
    }

    fn update(&self, topic: Topic, updates: &UpdateSender) -> anyhow::Result<Update> {
        let table = |title: &str, rows| Update::Table { title: title.into(), rows };
        Ok(match topic {
            Topic::Models => Update::Choices(topic, self.models()?),
            Topic::Permissions => Update::Choices(topic, self.settings.permission_choices()),
            Topic::Sessions => Update::Choices(topic, self.sessions()?),
            Topic::Skills => Update::Choices(topic, self.skills()),
            Topic::Context => self.context()?,
            Topic::Cost => table("Cost of this session", self.cost()?),
            Topic::Servers => table("MCP servers", self.servers()),
            Topic::Undo => self.undo_preview()?,
            Topic::Diff => Update::Diff(self.diff(updates)?),
            other => bail!("this topic is not known: {other:?}"),
        })
    }

    fn undo_preview(&self) -> anyhow::Result<Update> {
        let config = &self.settings.config;
        let (title, lines) = match undo::plan(&undo::store(config), self.folder()?, Default::default(), &config.cwd) {
            Ok(plan) => (
                format!("To undo the files of turn {} would change", plan.turn),
                plan.lines.into_iter().chain(plan.warnings).chain(plan.obstacle).collect(),
            ),
            Err(error) => ("No file would change".into(), vec![format!("{error:#}")]),
        };
        let rows = lines.iter().flat_map(|text| text.lines()).map(|line| vec![line.to_owned()]).collect();
        Ok(Update::Table { title, rows })
    }

    fn folder(&self) -> anyhow::Result<&Path> {
        self.folder.as_deref().context("no session is open")
    }

    fn models(&self) -> anyhow::Result<Vec<Choice>> {
        let Status { provider, model, .. } = &self.status;
        let listed = tokio::runtime::Handle::current().block_on(models::list(&self.settings.config))?;
        let choice = |of: &str, name: &str, facts: Vec<String>| Choice {
            id: format!("{of} {name}"),
            label: name.into(),
            detail: [vec![of.into()], facts].concat().join(", "),
            current: of == provider && name == model,
        };
        let mut choices = Vec::new();
        for listed in listed.into_iter().filter(|listed| listed.needs.is_none()) {
            let window = listed.context_window.map(|window| format!("{} tokens", count(window)));
            let prices =
                listed.prices.map(|prices| format!("${} in and ${} out a million", prices.input, prices.output));
            choices.push(choice(&listed.provider, &listed.model, window.into_iter().chain(prices).collect()));
        }
        if !model.is_empty() && !choices.iter().any(|choice| choice.current) {
            choices.insert(0, choice(provider, model, Vec::new()));
        }
        Ok(choices)
    }

    fn sessions(&self) -> anyhow::Result<Vec<Choice>> {
        let choice = |listing: Listing| {
            let time =
                jiff::ZonedDateTime::try_from(listing.modified).map(|time| time.strftime("%Y-%m-%d %H:%M").to_string());
            let folder = self.lists_all.then(|| listing.cwd()).flatten().map(|cwd| cwd.display().to_string());
            let request = listing.first_request().unwrap_or_else(|| "(no request)".into());
            Choice {
                label: first_line(request.trim(), 200),
                detail: time.into_iter().chain(folder).collect::<Vec<_>>().join("  "),
                current: listing.id == self.status.session_id,
                id: listing.id,
            }
        };
        Ok(sessions::recent(&self.settings.config, self.lists_all)?
            .into_iter()
            .filter(|listing| uncut_session::parent_id(&listing.id).is_none())
            .take(MAX_SESSIONS)
            .map(choice)
            .collect())
    }

    fn skills(&self) -> Vec<Choice> {
        let skills = Skills::discover(&self.settings.config).usable.into_iter();
        skills
            .map(|skill| Choice {
                id: skill.name.clone(),
                label: skill.name,
                detail: skill.description,
                current: false,
            })
            .collect()
    }

    fn servers(&self) -> Vec<Vec<String>> {
        let row = |status: uncut_mcp::Status| {
            let (state, detail) = match status.state {
                uncut_mcp::State::Starting => ("starting", String::new()),
                uncut_mcp::State::Ready => ("ready", status.tools.join(", ")),
                uncut_mcp::State::Failed(why) => ("failed", why),
            };
            vec![status.server, state.into(), detail]
        };
        let rows: Vec<_> = self.servers.iter().flat_map(|servers| servers.status()).map(row).collect();
        if rows.is_empty() { vec![vec!["There are none. Add one with `uncut mcp add`.".into()]] } else { rows }
    }

    fn context(&self) -> anyhow::Result<Update> {
        let state = uncut_session::state(self.folder()?)?;
        let (mut contents, used, window) = (state.contents(), state.context_tokens(), self.status.window.max(1));
        // The total is the provider's count where there is one, so the estimates only share it updates.
        let estimated = contents.iter().map(|part| part.tokens).sum::<u64>().max(1) as f64;
        let row = |name: String, tokens: u64| {
            let share = tokens as f64 / estimated;
            vec![name, count((share * used as f64).round() as u64), format!("{:.0}%", share * 100.0)]
        };
        let mut kinds: Vec<(&str, u64)> = Vec::new();
        for part in &contents {
            match kinds.iter_mut().find(|(kind, _)| *kind == part.kind) {
                Some((_, tokens)) => *tokens += part.tokens,
                None => kinds.push((part.kind, part.tokens)),
            }
        }
        let mut rows: Vec<_> = kinds.into_iter().map(|(kind, tokens)| row(kind.into(), tokens)).collect();
        contents.retain(|part| !part.name.is_empty());
        contents.sort_by_key(|part| Reverse(part.tokens));
        let largest = contents.iter().take(LARGEST_NAMED);
        rows.extend(largest.map(|part| row(format!("large: {}", first_line(&part.name, 40)), part.tokens)));
        for unread in state.unread() {
            let [left, total] = [unread.unread_bytes, unread.total_bytes].map(|n| count(n.div_ceil(BYTES_PER_TOKEN)));
            rows.push(vec![format!("unread: {}", first_line(&unread.name, 40)), left, format!("of {total}")]);
        }
        let percent = used.saturating_mul(100) / window;
        Ok(Update::Table {
            title: format!("Context: about {} of {} tokens ({percent}%)", count(used), count(window)),
            rows,
        })
    }

    fn cost(&self) -> anyhow::Result<Vec<Vec<String>>> {
        let own = uncut_session::state(self.folder()?)?.spent();
        let below = self.node.as_ref().map(|node| node.spent_below()).unwrap_or_default();
        let mut total = own;
        // The agents work side by side, so their times do not add up.
        total += Spending { time: Duration::ZERO, ..below };
        let mut rows = totals(total);
        let agents = self.node.as_ref().map(|node| node.agents()).unwrap_or_default();
        let share = |spent: Spending| format!("{}, {} tokens", spent.cost, count(spent.usage.total()));
        if !agents.is_empty() {
            rows.extend([Vec::new(), vec!["/root".into(), share(own)]]);
        }
        rows.extend(agents.into_iter().map(|it| vec![it.name, format!("{}, {}", share(it.spent), it.state.word())]));
        Ok(rows)
    }

    fn diff(&self, updates: &UpdateSender) -> anyhow::Result<String> {
        let (difference, warnings) = undo::diff(&undo::store(&self.settings.config), self.folder()?, None)?;
        updates.warn(warnings);
        let mut patch = Vec::new();
        difference.write_patch(&mut patch)?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }
}

fn totals(Spending { usage, cost, steps, time }: Spending) -> Vec<Vec<String>> {
    let Usage { input, cached, cache_write, output, .. } = usage;
    let rows = [
        ("cost", cost.to_string()),
        ("tokens in", count(input)),
        ("cache reads", count(cached)),
        ("cache writes", count(cache_write)),
        ("cache hit rate", format!("{:.0}%", cached as f64 / input.max(1) as f64 * 100.0)),
        ("tokens out", count(output)),
        ("replies", count(steps)),
        ("time at work", format!("{} s", count(time.as_secs()))),
    ];
    rows.map(|(name, value)| vec![name.into(), value]).into()
}
