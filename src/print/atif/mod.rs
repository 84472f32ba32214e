//! A session and its sub-agents in Harbor's Agent Trajectory Interchange Format.

mod images;
mod steps;

use std::path::Path;

use anyhow::Context;
use serde_json::{Value, json};
use uncut_protocol::{Spending, ToolSpec};
use uncut_session::{Listing, parent_id};
use uncut_text::secrets::mask_text;

use self::images::Images;
use self::steps::{Steps, without_nulls};
use crate::print::{export, terminal};

const SCHEMA_VERSION: &str = "ATIF-v1.8";

/// Writes to `output`, with any images in a folder beside it, or else to stdout.
pub fn export(session: &Path, output: Option<&Path>) -> anyhow::Result<()> {
    let mut sessions = uncut_session::list(session.parent().unwrap_or(session))?;
    sessions.sort_by(|a, b| a.id.cmp(&b.id));
    let (trajectory, _) = trajectory(session, &sessions, &mut Images::beside(output))?;
    let text = format!("{trajectory:#}\n");
    let Some(path) = output else { return Ok(terminal::print(mask_text(&text).trim_end())?) };
    export::write_masked(path, &text).with_context(|| format!("cannot write {}", path.display()))
}

/// Also returns what the session and its descendants spent.
fn trajectory(session: &Path, sessions: &[Listing], images: &mut Images) -> anyhow::Result<(Value, Spending)> {
    let id = session.file_name().unwrap_or_default().to_string_lossy();
    let mut log = Steps::default();
    let mut records = uncut_session::records(session)?;
    for record in records.by_ref() {
        log.add(record, images)?;
    }
    let damaged = records.finish()?.len();
    let notes = (damaged > 0).then(|| format!("damaged lines in the log of {id}, left out: {damaged}"));
    if let Some(note) = &notes {
        terminal::warn(note);
    }

    let (mut spent, mut children) = (log.spent, Vec::new());
    for child in sessions {
        if parent_id(&child.id) == Some(&id) {
            let task = &child.id[id.len() + 1..];
            let (trajectory, child_spent) = trajectory(&child.folder, sessions, images)?;
            log.link(task, &child.id);
            children.push(trajectory);
            spent += child_spent;
        }
    }
    let setup = log.setup.take();
    let agent = without_nulls(json!({
        "name": "uncut",
        "version": log.version.as_deref().unwrap_or("unknown"),
        "model_name": setup.as_ref().map(|setup| &setup.origin.model),
        "tool_definitions": setup.as_ref().map(|setup| setup.tools.iter().map(definition).collect::<Value>()),
    }));
    let turns = std::mem::take(&mut log.turns);
    let steps = log.finish();
    let totals = without_nulls(json!({
        "total_prompt_tokens": spent.usage.input,
        "total_completion_tokens": spent.usage.output,
        "total_cached_tokens": spent.usage.cached,
        "total_cost_usd": spent.cost.dollars(),
        "total_steps": steps.len(),
    }));
    let mut trajectory = without_nulls(json!({
        "schema_version": SCHEMA_VERSION,
        "session_id": id,
        "trajectory_id": id,
        "agent": agent,
        "notes": notes,
        "final_metrics": totals,
        "extra": { "turns": turns },
    }));
    // `json!` would copy these.
    trajectory["steps"] = steps.into();
    if !children.is_empty() {
        trajectory["subagent_trajectories"] = children.into();
    }
    Ok((trajectory, spent))
}

fn definition(ToolSpec { name, description, parameters, .. }: &ToolSpec) -> Value {
    json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } })
}
