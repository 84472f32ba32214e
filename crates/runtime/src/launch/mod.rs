//! Wiring: from configuration to an agent that is ready for a turn.
//!
//! It takes two steps. [`prepare`] does all that a mistake in the settings can fail, and touches no session.
//! [`Prepared::start`] then writes the result to a session's log. Both read files, so they belong on a blocking thread.

pub(crate) mod setup;
mod tools;

use std::sync::Arc;

use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;
use uncut_agent::{Agent, AnswerCheck, CostLimit, Settings};
use uncut_config::hooks::{Hook, HookEvent};
use uncut_config::skills::{Skill, Skills};
use uncut_config::{Config, usage};
use uncut_mcp::ServerNotices;
use uncut_protocol::{Budget, Events, Model, Setup, ToolMode};
use uncut_session::{BreakCause, Section, Session};

use self::tools::{Attendance, ToolSetup};
use crate::commands::SlashCommands;
use crate::folder_instructions::FolderInstructions;
use crate::hooks::Hooks;
use crate::model_choice::ModelChoice;
use crate::processes::Processes;
use crate::review::findings::HasVerdict;
use crate::role::{self, ChangedReads};
use crate::schema::OutputSchema;
use crate::skills::{self, Mentions};
use crate::team::{self, AgentNode, StartSubAgent, SubAgent};
use crate::{goal, prompt};

pub struct LaunchInputs {
    pub config: Config,
    pub choice: Arc<ModelChoice>,
    /// Instructions that hold for a while, as in planning.
    pub mode: &'static str,
    pub output_schema: Option<Value>,
    /// `output_schema` is that of a review. Any answer with a verdict then does, though it may not fit in every detail.
    pub wants_verdict: bool,
    /// Someone answers requests for approval.
    pub attended: bool,
    /// The budget that the session has from earlier runs.
    pub logged_budget: Budget,
    /// From an earlier launch of this session, to go on with.
    pub hooks: Option<Arc<Hooks>>,
    /// The same, if its sandbox and approval policy were these.
    pub processes: Option<Processes>,
    /// Set if the session is a sub-agent's.
    pub sub_agent: Option<SubAgent>,
    pub start_sub_agent: StartSubAgent,
    pub events: Events,
}

pub struct Prepared {
    inputs: LaunchInputs,
    model: Arc<dyn Model>,
    tools: ToolSetup,
    node: Arc<AgentNode>,
    setup: Setup,
    /// The layers of the prompt after the base, in order.
    sections: Vec<(Section, String)>,
    settings: Settings,
    answer_check: Option<Arc<dyn AnswerCheck>>,
    hooks: Vec<Hook>,
    skills: Vec<Skill>,
    warnings: Vec<String>,
}

pub struct Launched {
    pub agent: Agent,
    pub warnings: Vec<String>,
    pub hooks: Option<Arc<Hooks>>,
    pub processes: Processes,
    pub node: Arc<AgentNode>,
    /// Asks about the connections that no call is waiting for, such as a dev server's.
    _asker: Option<AbortOnDropHandle<()>>,
}

pub fn prepare(mut inputs: LaunchInputs) -> anyhow::Result<Prepared> {
    let (config, choice) = (&inputs.config, &*inputs.choice);
    let model = choice.connect()?;
    if let Some(key) = &choice.provider.key {
        uncut_text::secrets::add(&key.secret);
    }
    let role_budget = Budget { dollars: config.role.as_ref().and_then(|role| role.max_cost), ..Budget::default() };
    check_price(config.budget().or(inputs.logged_budget).or(role_budget), choice)?;

    let answer_check: Option<Arc<dyn AnswerCheck>> = match inputs.output_schema.clone() {
        Some(_) if inputs.wants_verdict => Some(Arc::new(HasVerdict)),
        Some(schema) => Some(Arc::new(OutputSchema::new(schema)?)),
        None => None,
    };

    let parents = inputs.sub_agent.as_ref().map(|sub_agent| &sub_agent.parent.processes);
    let hooks = uncut_config::hooks::load(config)?;
    let has_hook = hooks.hooks.iter().any(|hook| hook.event == HookEvent::PermissionRequest);
    let attendance = Attendance { has_user: inputs.attended, has_hook };
    let mut tools = tools::assemble(config, attendance, inputs.processes.take(), parents, inputs.events.clone())?;
    let mut warnings = [&config.warnings[..], &choice.warnings, &tools.warnings].concat();

    let offers_team = config.values.agents.enabled != Some(false) && choice.info.tool_mode != ToolMode::Constrained;
    let node = AgentNode::new(inputs.sub_agent.as_ref(), config, choice, tools.files.clone(), inputs.start_sub_agent);
    if offers_team || inputs.sub_agent.is_some() {
        tools.toolbox.add(team::tools(&node));
    }
    let unknown_tools = role::choose_tools(config, &mut tools.toolbox, &tools.processes.servers);
    let offers_team = offers_team && role::allows(config, "spawn_agent");
    warnings.extend(unknown_tools);
    let traits = setup::traits(choice, tools.has_rg);
    setup::add_code_mode(&mut tools.toolbox, &traits);
    let is_interactive = inputs.attended && inputs.sub_agent.is_none();
    let setup = setup::setup(config, choice, &traits, &tools.toolbox, inputs.output_schema.clone(), is_interactive)?;
    if setup.web_search != config.values.web_search && role::allows(config, "web_search") {
        warnings.push(format!("`web_search` is off: {} has no hosted search for this model", choice.provider.id));
    }

    let mut skills = Skills::discover(config);
    let skill_listing = skills::listing(&mut skills, choice);
    let mut sections = Vec::from(prompt::sections(config, choice, tools.permissions.clone(), skill_listing)?);
    sections.extend([
        (Section::McpServers, tools.processes.servers.description()),
        (Section::Roles, if offers_team { role::listing(config, choice.info.context_window) } else { String::new() }),
        (Section::Mode, inputs.mode.into()),
    ]);
    warnings.extend([skills.warnings, hooks.warnings, uncut_config::instructions::look_alikes(config)].concat());

    let mut settings = settings(config, choice)?;
    settings.attended = inputs.attended;
    let (hooks, skills) = (hooks.hooks, skills.usable);
    Ok(Prepared { inputs, model, tools, node, setup, sections, settings, answer_check, hooks, skills, warnings })
}

impl Prepared {
    pub fn start(mut self, mut session: Session) -> anyhow::Result<Launched> {
        let hooks = self.take_hooks(&session);
        // The sandbox can show only a folder that exists, and a sub-agent may make a worktree later.
        let _ = std::fs::create_dir(crate::worktree::folder(&self.inputs.config));
        self.write_to(&mut session)?;

        let Self { inputs, model, tools, node, mut settings, answer_check, skills, warnings, .. } = self;
        let (history, is_watched) = (session.request()?.items, inputs.attended && inputs.sub_agent.is_none());
        let ToolSetup { toolbox, processes, files, .. } = tools;
        let mut notices = None;
        if !processes.servers.is_empty() {
            notices = Some(ServerNotices::new(processes.servers.clone(), &history));
        }
        let folders = FolderInstructions::new(&inputs.config, &history);
        settings.cost_limits = cost_limits(&inputs, session.id());
        let cost_limits = settings.cost_limits.clone();
        let mut agent = Agent::new(session, model, toolbox, settings, inputs.events.clone());
        if let Some(hooks) = &hooks {
            agent = agent.with_stand_in(hooks.clone());
        }
        let is_root = inputs.sub_agent.is_none();
        agent = match inputs.sub_agent {
            Some(sub_agent) => team::join_as_child(
                &node,
                agent,
                inputs.config.role.as_ref().map(|role| role.name.clone()),
                sub_agent.parent,
                processes.clone(),
                cost_limits,
            )?,
            None => {
                let hooks = hooks.clone().map(|hooks| hooks as _);
                team::join_as_root(&node, agent, processes.clone(), hooks, inputs.attended, inputs.events, cost_limits)?
            }
        };
        if let Some(role) = inputs.config.role.clone().filter(|role| !role.reads.is_empty()) {
            agent =
                agent.with_extension(Arc::new(ChangedReads { role, files, base: inputs.config.base_files.clone() }));
        }
        // A plan or a review is no work towards the goal.
        if inputs.mode.is_empty() {
            let shell = processes.check_shell.clone().unwrap_or_else(|| processes.shell.clone());
            agent = agent.with_goal_runner(Arc::new(goal::Runner::new(&inputs.config, shell, node.clone())));
        }
        if let Some(notices) = notices {
            agent = agent.with_extension(Arc::new(notices));
        }
        agent = agent.with_extension(Arc::new(folders));
        if let Some(check) = answer_check {
            agent = agent.with_answer_check(check);
        }
        let recorder = Arc::new(processes.recorder.clone());
        agent = if processes.owns_recorder {
            agent.with_checkpoints(recorder)
        } else {
            agent.with_shared_checkpoints(recorder)
        };
        if let Some(hooks) = &hooks {
            agent = agent.with_extension(hooks.clone());
        }
        if !skills.is_empty() {
            agent = agent.with_extension(Arc::new(Mentions::new(skills, &history, inputs.choice.info.context_window)));
        }
        if is_root {
            agent = agent.with_extension(Arc::new(SlashCommands {
                config: Arc::new(inputs.config),
                servers: processes.servers.clone(),
            }));
        }
        let mut asker = None;
        if is_watched {
            let (gateway, approver) = (processes.gateway.clone(), agent.approver(""));
            asker = Some(AbortOnDropHandle::new(tokio::spawn(async move { gateway.ask_unclaimed(&*approver).await })));
        }
        Ok(Launched { _asker: asker, agent, warnings, hooks, processes, node })
    }

    /// A sub-agent has none of its own: the root's see its calls.
    fn take_hooks(&mut self, session: &Session) -> Option<Arc<Hooks>> {
        if self.inputs.sub_agent.is_some() {
            return None;
        }
        let is_resumed = session.state().setup().is_some();
        let hooks = match self.inputs.hooks.take() {
            Some(earlier) => earlier,
            None => Arc::new(Hooks::new(&self.inputs.config, std::mem::take(&mut self.hooks), is_resumed)?),
        };
        hooks.set_permissions(&self.inputs.config);
        Some(hooks)
    }

    /// Logs the settings and the prompt's layers, where they differ from those in the log.
    fn write_to(&mut self, session: &mut Session) -> anyhow::Result<()> {
        let config = &self.inputs.config;
        if config.is_durable {
            session.make_durable()?;
        }
        session.set_budget(config.budget())?;
        session.set_cwd(&config.cwd);
        if config.project_cwd != config.cwd {
            session.set_project_cwd(&config.project_cwd)?;
        }
        let role_reads = config.role.iter().flat_map(|role| &role.reads).map(Into::into);
        let required = self.skills.iter().map(|skill| skill.path.clone()).chain(role_reads).collect();
        session.set_files(Arc::new(uncut_tools::FileTextSource(self.tools.files.clone())), required);
        self.warnings.extend_from_slice(session.damage());

        let base_prompt = self.setup.base_prompt.clone();
        let cache_break = session.set_setup(std::mem::take(&mut self.setup))?;
        if let Some(cause) = cache_break.filter(|_| session.state().spent().steps > 0) {
            let what =
                if cause == BreakCause::ModelChanged { "the model" } else { "a setting that cannot be appended" };
            self.warnings.push(format!("{what} changed, so the next request cannot use the provider's cache"));
        }
        // A session keeps the base prompt that it began with, so a changed file of the user's is appended.
        let is_logged = session.state().setup().is_some_and(|logged| logged.base_prompt == base_prompt);
        let appends_prompt = config.values.model_instructions_file.is_some() && !is_logged;
        session.set_context(Section::BasePrompt, if appends_prompt { base_prompt } else { String::new() })?;
        for (section, text) in self.sections.drain(..) {
            session.set_context(section, text)?;
        }
        if let Some(role) = &config.role {
            role::begin(config, role, session, &self.tools.files)?;
        } else if self.inputs.sub_agent.is_some() {
            // A fork has its parent's in its history.
            session.set_context(Section::Role, String::new())?;
        }
        Ok(())
    }
}

fn cost_limits(inputs: &LaunchInputs, session_id: &str) -> Vec<CostLimit> {
    let above = inputs.sub_agent.iter().flat_map(|sub_agent| sub_agent.parent.cost_limits.clone());
    let own = inputs.config.role.as_ref().and_then(|role| {
        Some(CostLimit { role: role.name.clone(), session_id: session_id.to_owned(), dollars: role.max_cost? })
    });
    above.chain(own).collect()
}

fn check_price(budget: Budget, choice: &ModelChoice) -> anyhow::Result<()> {
    if budget.dollars.is_some() && choice.info.prices.is_none() {
        return Err(usage!(
            "`max_cost` cannot be kept, because the price of {} is unknown. Add its prices to catalog.toml in uncut's \
             home, or use --max-tokens.",
            choice.model
        ));
    }
    Ok(())
}

fn settings(config: &Config, choice: &ModelChoice) -> anyhow::Result<Settings> {
    let mut settings = Settings::default();
    settings.is_slow_server = choice.provider.settings.is_local();
    settings.is_weak_model = choice.is_small();
    settings.on_unread = config.values.on_unread;
    settings.request_max_retries = choice.provider.settings.request_max_retries.unwrap_or(settings.request_max_retries);
    settings.stream_max_retries = choice.provider.settings.stream_max_retries.unwrap_or(settings.stream_max_retries);
    // Past a price tier the whole request costs more, so compaction comes a little ahead of it.
    let below_tier = choice.info.price_tier.map(|tier| tier.above_input_tokens / 50 * 49);
    settings.auto_compact_tokens = config.values.model_auto_compact_token_limit.map(Into::into).or(below_tier);
    settings.compact_prompt = prompt::for_compaction(config)?;
    Ok(settings)
}
