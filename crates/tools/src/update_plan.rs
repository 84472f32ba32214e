//! The `update_plan` tool.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Event, Outcome, PlanStep, ScriptResult, Tool, ToolError, ToolSpec,
    parse_arguments,
};

use crate::support::spec;

#[derive(Default)]
pub struct UpdatePlan;

impl UpdatePlan {
    pub fn new() -> Self {
        Self
    }
}

#[derive(Deserialize)]
struct Arguments {
    plan: Vec<PlanStep>,
    explanation: Option<String>,
}

#[async_trait]
impl Tool for UpdatePlan {
    fn spec(&self) -> ToolSpec {
        let step = json!({
            "type": "object",
            "properties": {
                "step": {"type": "string"},
                "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
            },
            "required": ["step", "status"],
            "additionalProperties": false,
        });
        let properties = json!({"plan": {"type": "array", "items": step}, "explanation": {"type": "string"}});
        spec(
            "update_plan",
            "Show the user your plan for a long task. Send every step each time.",
            properties,
            &["plan"],
        )
    }

    fn describe(&self, _: &Value) -> CallSummary {
        CallSummary::new(CallKind::Plan, "Update the plan", "")
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Empty)
    }

    fn is_read_only(&self, _arguments: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let Arguments { plan, explanation } = parse_arguments(arguments)?;
        context.output.append(b"Plan updated")?;
        if let Some(explanation) = explanation.filter(|text| !text.trim().is_empty()) {
            context.events.emit(Event::Notice(explanation));
        }
        context.events.emit(Event::Plan(plan.clone()));
        Ok(Outcome { plan: Some(plan), ..Outcome::default() })
    }
}
