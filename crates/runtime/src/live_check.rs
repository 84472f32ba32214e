//! Trying a provider for real: a small exchange with one tool, made twice.

use std::sync::Arc;

use serde_json::json;
use uncut_agent::Toolbox;
use uncut_config::Config;
use uncut_protocol::{
    Content, Cost, Fault, FaultKind, Item, Message, Model, Reply, Request, Response, Role, Setup, ToolMode, ToolResult,
    ToolSpec, Usage, WebSearch,
};
use uncut_text::count;

use crate::launch::setup;
use crate::model_choice::{ModelChoice, served};

const TOOL: &str = "get_code_word";
const CODE_WORD: &str = "tangerine";
/// Some models cache no prompt under 4,096 tokens. Each line has about ten.
const FILLER_LINES: usize = 480;

pub struct Finding {
    pub topic: &'static str,
    pub verdict: Verdict,
    /// It holds no key.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Works,
    Fails,
    /// The exchange showed nothing either way.
    Unproven,
}

pub struct LiveReport {
    pub findings: Vec<Finding>,
    /// The optional fields that the server refused, each with what uncut did about it.
    pub adaptations: Vec<String>,
    pub usages: Vec<Option<Usage>>,
    pub cost: Cost,
    /// What ended the check early.
    pub fault: Option<Fault>,
}

pub async fn run(config: &Config, choice: &ModelChoice) -> anyhow::Result<LiveReport> {
    if let Some(key) = &choice.provider.key {
        uncut_text::secrets::add(&key.secret);
    }
    let setup = small_setup(config, choice)?;
    let mut trial =
        Trial { model: choice.connect()?, setup, responses: Vec::new(), adaptations: Vec::new(), answers: 0 };
    let mut fault = trial.exchange().await.err();
    if fault.is_none() {
        fault = trial.exchange().await.err();
    }
    let usages: Vec<_> = trial.responses.iter().map(|response| response.usage).collect();
    let mut cost = Cost::default();
    for usage in &usages {
        cost += usage.and_then(|usage| trial.setup.billing.price(&usage)).into();
    }
    let mut findings = vec![trial.key(fault.as_ref()), trial.tools(), trial.reasoning(), trial.caching()];
    findings.push(window(config, choice).await);
    Ok(LiveReport { findings, adaptations: trial.adaptations, usages, cost, fault })
}

/// A session's setup, with one tool and a prompt just long enough to be cached.
fn small_setup(config: &Config, choice: &ModelChoice) -> anyhow::Result<Setup> {
    let usual = setup::setup(config, choice, &setup::traits(choice, false), &Toolbox::new([]), None, false)?;
    let parameters = json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
    let tool =
        ToolSpec { name: TOOL.into(), description: "Gives a named code word.".into(), parameters, freeform: None };
    // A local server reads slowly, and caches a prompt of any length.
    let lines =
        if choice.provider.settings.is_local() { 0 } else { FILLER_LINES.min(usual.context_window as usize / 40) };
    let filler: String = (1..=lines).map(|number| format!("\nLine {number} only makes this prompt longer.")).collect();
    Ok(Setup {
        tools: vec![tool],
        tool_mode: if usual.tool_mode == ToolMode::Code { ToolMode::Function } else { usual.tool_mode },
        base_prompt: format!("This is a test of a connection. Do as the user says, briefly.{filler}"),
        web_search: WebSearch::Disabled,
        ..usual
    })
}

struct Trial {
    model: Arc<dyn Model>,
    setup: Setup,
    responses: Vec<Response>,
    adaptations: Vec<String>,
    /// The results that the server has taken back.
    answers: usize,
}

impl Trial {
    async fn exchange(&mut self) -> Result<(), Fault> {
        let ask = format!("Call {TOOL} with the name \"test\", and then tell me the word.");
        let mut items = vec![Arc::new(Item::Message(Message::new(Role::User, ask)))];
        let reply = self.ask(&items).await?;
        let results: Vec<_> = reply.calls().map(|call| Item::Result(ToolResult::new(call, CODE_WORD.into()))).collect();
        if !results.is_empty() {
            items.extend([Item::Reply(reply)].into_iter().chain(results).map(Arc::new));
            self.ask(&items).await?;
            self.answers += 1;
        }
        Ok(())
    }

    async fn ask(&mut self, items: &[Arc<Item>]) -> Result<Reply, Fault> {
        loop {
            match self.model.respond(&Request::new(Arc::new(self.setup.clone()), items.to_vec()), &|_| {}).await {
                Ok(response) => {
                    self.responses.push(response.clone());
                    return Ok(Reply { origin: self.setup.origin.clone(), parts: response.parts });
                }
                Err(Fault { kind: FaultKind::Unsupported(refusals), message, .. }) => {
                    self.adaptations.push(format!("{message} {}", self.setup.adapt_to(&refusals)));
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    fn usages(&self) -> impl Iterator<Item = Usage> {
        self.responses.iter().filter_map(|response| response.usage)
    }

    fn key(&self, fault: Option<&Fault>) -> Finding {
        match fault.map(|fault| &fault.kind) {
            Some(FaultKind::KeyRefused) => finding("key", Verdict::Fails, "it was refused"),
            Some(FaultKind::QuotaSpent) => finding("key", Verdict::Fails, "its quota is spent"),
            _ if self.responses.is_empty() => finding("key", Verdict::Unproven, "no request got a reply"),
            _ => finding("key", Verdict::Works, "the server replied"),
        }
    }

    fn tools(&self) -> Finding {
        let mut contents = self.responses.iter().flat_map(|response| &response.parts).map(|part| &part.content);
        if self.answers > 0 {
            finding("tools", Verdict::Works, "the model made a call, and the server took its result")
        } else if contents.any(|content| matches!(content, Content::Call(_))) {
            finding("tools", Verdict::Fails, "the model made a call, but the request with its result failed")
        } else if self.responses.is_empty() {
            finding("tools", Verdict::Unproven, "no request got a reply")
        } else {
            finding("tools", Verdict::Fails, "the model made no call. Try `-c tool_mode=constrained`, or another model")
        }
    }

    fn reasoning(&self) -> Finding {
        let tokens: u64 = self.usages().fold(0, |sum, usage| sum.saturating_add(usage.reasoning));
        let mut parts = self.responses.iter().flat_map(|response| &response.parts);
        if parts.any(|part| matches!(part.content, Content::Reasoning(_))) || tokens > 0 {
            finding("reasoning", Verdict::Works, "the model reasoned")
        } else if self.setup.capabilities.reasoning {
            finding("reasoning", Verdict::Unproven, "none came back. A model may skip it on so small a task")
        } else {
            finding("reasoning", Verdict::Unproven, "uncut does not ask this model for any")
        }
    }

    fn caching(&self) -> Finding {
        match self.usages().filter(|usage| usage.cached > 0).last() {
            Some(Usage { cached, input, .. }) => finding(
                "caching",
                Verdict::Works,
                &format!("{} of {} tokens came from the cache", count(cached), count(input)),
            ),
            None if self.usages().count() < 2 => finding("caching", Verdict::Unproven, "too few replies gave a count"),
            None => finding(
                "caching",
                Verdict::Unproven,
                "the same prompt went twice, and the server counted no cached token. Long sessions may cost far more",
            ),
        }
    }
}

/// Filling the window would cost too much, so it is compared with what the server says.
async fn window(config: &Config, choice: &ModelChoice) -> Finding {
    let (window, provider) = (choice.info.context_window, &choice.provider);
    let used = format!("uncut uses {} tokens ({})", count(window), choice.window_reason);
    let served = if served::can_ask(provider) {
        served::refresh(config, provider).await.unwrap_or_default()
    } else {
        Vec::new()
    };
    match served.iter().find(|served| served.name == choice.model).and_then(|served| served.context_window) {
        Some(listed) if listed < window => {
            let detail = format!("{used}, but the server lists {}. Set `model_context_window` to that", count(listed));
            finding("window", Verdict::Fails, &detail)
        }
        Some(listed) => finding("window", Verdict::Works, &format!("{used}, and the server lists {}", count(listed))),
        None => finding("window", Verdict::Unproven, &format!("{used}. Only a full request could prove that")),
    }
}

fn finding(topic: &'static str, verdict: Verdict, detail: &str) -> Finding {
    Finding { topic, verdict, detail: detail.to_owned() }
}
