//! Answers to a front end's questions. They come from the log, so they need not wait for a turn's end.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::task::JoinHandle;
use uncut_config::skills::Skills;
use uncut_mcp::Servers;
use uncut_protocol::front_end::{Choice, Order, Status, Topic, Update};
use uncut_protocol::{BYTES_PER_TOKEN, Spending, Usage};
use uncut_text::{count, first_line};
use uncut_tools::Shell;

use super::lists;
use super::settings::Settings;
use crate::team::AgentNode;
use crate::updates::UpdateSender;
use crate::{models, undo};

const LARGEST_NAMED: usize = 5;
const LARGE_TOKENS: u64 = 300;

/// The driver as it was when the work under way began.
#[derive(Clone)]
pub struct View {
    pub settings: Settings,
    pub status: Status,
    pub folder: Option<PathBuf>,
    pub servers: Option<Arc<Servers>>,
    pub shell: Option<Arc<Shell>>,
    pub searches: Arc<AtomicU64>,
    pub node: Option<Arc<AgentNode>>,
    pub lists_all: bool,
}

impl View {
    /// Carries out an order that need not wait for the work under way. Gives any other back.
    pub fn take_at_once(&self, order: Order, updates: &UpdateSender) -> Option<Order> {
        let updates = updates.clone();
        match order {
            Order::Ask(Topic::Commands) => {
                let view = self.clone();
                tokio::task::spawn_blocking(move || {
                    if let Some(with_prompts) = view.commands(&updates) {
                        updates.send(with_prompts);
                    }
                });
            }
            Order::Ask(topic) => drop(self.clone().answer(topic, updates)),
            Order::StopCommand(id) => {
                if let Some(shell) = self.shell.clone() {
                    tokio::spawn(async move { shell.stop(id).await });
                }
            }
            Order::SearchSessions(query) => {
                let (view, number) = (self.clone(), self.searches.fetch_add(1, Ordering::Relaxed) + 1);
                tokio::task::spawn_blocking(move || {
                    let is_wanted = || view.searches.load(Ordering::Relaxed) == number;
                    if let Some(ids) = lists::search(&view.settings.config, view.lists_all, &query, &is_wanted) {
                        updates.send(Update::Found { query, ids });
                    }
                });
            }
            other => return Some(other),
        }
        None
    }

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
            Topic::Sessions => {
                Update::Choices(topic, lists::sessions(&self.settings.config, self.lists_all, &self.status.session_id)?)
            }
            Topic::Turns => Update::Choices(topic, lists::turns(self.folder()?)?),
            Topic::Running => Update::Choices(topic, self.shell.as_deref().map(lists::running).unwrap_or_default()),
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

    /// Those from files come at once. It waits for the servers only afterwards.
    fn commands(&self, updates: &UpdateSender) -> Option<Update> {
        let mut choices = lists::commands(&self.settings.config);
        updates.send(Update::Choices(Topic::Commands, choices.clone()));
        let prompts = tokio::runtime::Handle::current().block_on(self.servers.as_ref()?.prompts());
        let has_prompts = !prompts.is_empty();
        choices.extend(prompts.into_iter().map(|(name, detail)| Choice {
            id: name.clone(),
            label: name,
            detail,
            current: false,
        }));
        has_prompts.then_some(Update::Choices(Topic::Commands, choices))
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
        // The total is the provider's count where there is one, so the estimates only share it out.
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
        contents.retain(|part| !part.name.is_empty() && part.tokens >= LARGE_TOKENS);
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
