//! The six tools for sub-agents, with the arguments of Codex's.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use uncut_config::roles;
use uncut_protocol::{AgentState, CallContext, Outcome, OutputId, Tool, ToolError, ToolSpec, parse_arguments};

use super::node::AgentNode;
use super::roster::{AgentMessage, Member, ROOT, parent_of};

const NAMES: [&str; 6] =
    ["followup_task", "interrupt_agent", "list_agents", "send_message", "spawn_agent", "wait_agent"];
const LONGEST_WAIT: Duration = Duration::from_hours(1);
const MAX_UNREAD_MESSAGES: usize = 1000;

pub fn all(node: &Arc<AgentNode>) -> Vec<Arc<dyn Tool>> {
    NAMES.map(|name| Arc::new(AgentTool { name, node: node.clone(), announced: Mutex::default() }) as _).into()
}

struct AgentTool {
    name: &'static str,
    node: Arc<AgentNode>,
    /// The commands whose end has woken a wait already.
    announced: Mutex<BTreeSet<OutputId>>,
}

#[derive(Deserialize)]
struct Spawn {
    task_name: String,
    message: String,
    fork_turns: Option<Fork>,
    #[serde(alias = "role")]
    agent_type: Option<String>,
    model: Option<String>,
    reasoning_effort: Option<String>,
    #[serde(default)]
    worktree: bool,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Fork {
    All,
    None,
}

#[derive(Deserialize)]
struct Addressed {
    target: String,
    message: String,
}

#[async_trait]
impl Tool for AgentTool {
    fn spec(&self) -> ToolSpec {
        let text = json!({ "type": "string" });
        let addressed = json!({ "target": text, "message": text });
        let (description, properties, required): (_, _, &[&str]) = match self.name {
            "spawn_agent" => (
                "Starts a sub-agent that works alongside you, in the same files. Its report comes as a message. Use it when \
                 the user asks, or for large independent parts.",
                json!({
                    "task_name": { "type": "string", "description": "Letters, digits and _." },
                    "message": text,
                    "fork_turns": { "type": "string", "enum": ["all", "none"], "description": "all (default) gives it this conversation." },
                    "agent_type": { "type": "string", "description": "A role, if any are listed." },
                    "model": text,
                    "reasoning_effort": text,
                    "worktree": { "type": "boolean", "description": "Give it a git worktree of its own." },
                }),
                &["task_name", "message"],
            ),
            "wait_agent" => (
                "Sleeps until an agent reports or writes, or a background command ends. Needs no timeout.",
                json!({ "timeout_ms": { "type": "number" } }),
                &[],
            ),
            "send_message" => ("Gives an agent a message, without starting it.", addressed, &["target", "message"]),
            "followup_task" => {
                ("Gives your sub-agent more work, and starts it if idle.", addressed, &["target", "message"])
            }
            "interrupt_agent" => ("Stops your sub-agent's turn.", json!({ "target": text }), &["target"]),
            _ => ("Lists the agents and their states.", json!({ "path_prefix": text }), &[]),
        };
        let parameters = json!({ "type": "object", "properties": properties, "required": required });
        ToolSpec { name: self.name.into(), description: description.into(), parameters, freeform: None }
    }

    /// Whatever starts an agent must come after the turn's checkpoint.
    fn is_read_only(&self, _: &Value) -> bool {
        self.name == "list_agents"
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let work = async {
            match self.name {
                "spawn_agent" => self.spawn(parse_arguments(arguments)?, context.output.id()).await,
                "wait_agent" => self.wait(arguments["timeout_ms"].as_f64()).await,
                "send_message" => self.send(parse_arguments(arguments)?),
                "followup_task" => self.follow_up(parse_arguments(arguments)?).await,
                "interrupt_agent" => self.interrupt(arguments["target"].as_str().unwrap_or_default()).await,
                _ => Ok(self.list(arguments["path_prefix"].as_str().unwrap_or_default())),
            }
        };
        let result = context.cancel.run_until_cancelled(work).await.context("interrupted").flatten();
        let result = result.map_err(|error| ToolError(format!("{error:#}").trim_end_matches('.').to_owned() + "."))?;
        context.output.append(result.to_string().as_bytes())?;
        Ok(Outcome { structured: Some(result), ..Outcome::default() })
    }
}

impl AgentTool {
    async fn spawn(&self, spawn: Spawn, call: OutputId) -> anyhow::Result<Value> {
        let (node, given) = (&self.node, |text: Option<String>| text.filter(|text| !text.is_empty()));
        ensure!(!spawn.message.trim().is_empty(), "the message is empty. Say what the agent is to do");
        let role = given(spawn.agent_type).filter(|role| role != "default" || roles::exists(&node.config, role));
        let role = role.or_else(|| roles::exists(&node.config, &spawn.task_name).then(|| spawn.task_name.clone()));
        let task = format!(
            "[You are now the sub-agent {}/{}. Do only the task below, from {}. Your final answer is all that it gets, so \
             make that complete.]\n{}",
            node.name, spawn.task_name, node.name, spawn.message
        );
        let (model, effort) = (given(spawn.model), given(spawn.reasoning_effort));
        let member = Member { spawned_by: Some(call), role, model, effort, tasks: vec![task], ..Member::default() };
        let name = node.spawn(&spawn.task_name, member, spawn.fork_turns != Some(Fork::None), spawn.worktree).await?;
        Ok(json!({ "task_name": name }))
    }

    async fn wait(&self, milliseconds: Option<f64>) -> anyhow::Result<Value> {
        let (AgentNode { team, name, .. }, links) = (&*self.node, self.node.links()?);
        let limit = milliseconds.map_or(LONGEST_WAIT, |ms| Duration::from_millis(ms as u64).min(LONGEST_WAIT));
        let announced = self.announced.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let command_ends = links.shared.processes.shell.next_end(&announced);
        let waits_for_command = command_ends.is_some();
        // A child with nothing of its own to wait for may be waiting for a message, if it names a time.
        let may_get_message = name != ROOT && milliseconds.is_some();
        let mail = team.until(|roster| {
            !roster.new_messages(name).is_empty()
                || !(waits_for_command || may_get_message || roster.has_running_children(name))
        });
        let message = tokio::select! {
            biased;
            () = mail => match team.roster().new_messages(name) {
                [] => "Nothing is running.".to_owned(),
                messages => format!("News follows from {}.", Vec::from_iter(messages.iter().map(|message| &*message.from)).join(", ")),
            },
            Some(id) = async { Some(command_ends?.await) } => {
                self.announced.lock().unwrap_or_else(PoisonError::into_inner).insert(id);
                format!("The command with session ID {} has ended. write_stdin gives its output.", id.0)
            }
            () = links.handle.input_arrives() => "The user has written.".to_owned(),
            () = tokio::time::sleep(limit) => return Ok(json!({ "message": "No news yet.", "timed_out": true })),
        };
        Ok(json!({ "message": message, "timed_out": false }))
    }

    fn send(&self, Addressed { target, message }: Addressed) -> anyhow::Result<Value> {
        let (node, target) = (&self.node, self.find(&target)?);
        ensure!(
            node.team.roster().new_messages(&target).len() < MAX_UNREAD_MESSAGES,
            "the mailbox of {target} is full"
        );
        let heading = format!("[A message from the agent {}:]", node.name);
        let message = AgentMessage { from: node.name.clone(), heading, text: message, is_report: false };
        node.team.change(&node.links()?.shared.events, |roster| roster.post(&target, message));
        Ok(json!({ "sent_to": target }))
    }

    async fn follow_up(&self, Addressed { target, message }: Addressed) -> anyhow::Result<Value> {
        let (node, target) = (&self.node, self.find_child(&target)?);
        let task = format!("[A further task from {}:]\n{message}", node.name);
        node.give_task(&target, task).await?;
        Ok(json!({ "sent_to": target }))
    }

    async fn interrupt(&self, target: &str) -> anyhow::Result<Value> {
        let (team, target) = (&self.node.team, self.find_child(target)?);
        let member = team.roster().members.get(&target).cloned().unwrap_or_default();
        if let Some(child) = &member.handle {
            child.close();
        }
        team.until(|roster| !roster.is_running(&target)).await;
        Ok(json!({ "previous_status": status(&member.state) }))
    }

    fn list(&self, prefix: &str) -> Value {
        let (roster, below) = (self.node.team.roster(), format!("{}/{prefix}", self.node.name));
        let members = roster.members.iter().map(|(name, member)| (name.as_str(), &member.state));
        let all = [(ROOT, &AgentState::Running)].into_iter().chain(members);
        let listed = all.filter(|(name, _)| name.starts_with(prefix) || name.starts_with(&below));
        json!({ "agents": Vec::from_iter(listed.map(|(name, state)| json!({ "agent_name": name, "agent_status": status(state) }))) })
    }

    /// A full name, or the last part of a child's or a sibling's.
    fn find(&self, target: &str) -> anyhow::Result<String> {
        let (roster, own) = (self.node.team.roster(), &self.node.name);
        let candidates = [
            target.to_owned(),
            format!("{own}/{target}"),
            format!("{}/{target}", parent_of(own)),
            format!("/{target}"),
        ];
        let found = candidates.into_iter().find(|name| name == ROOT || roster.members.contains_key(name));
        found.with_context(|| format!("there is no agent {target:?}. list_agents gives the names"))
    }

    /// Another agent's child may have rights that this one lacks.
    fn find_child(&self, target: &str) -> anyhow::Result<String> {
        let target = self.find(target)?;
        ensure!(parent_of(&target) == self.node.name, "{target} is not your own sub-agent. Use send_message");
        Ok(target)
    }
}

fn status(state: &AgentState) -> Value {
    match state {
        AgentState::Completed(start) => json!({ "completed": start }),
        AgentState::Failed(start) => json!({ "errored": start }),
        AgentState::Interrupted => json!("interrupted"),
        _ => json!("running"),
    }
}
