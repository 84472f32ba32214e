//! The `update_plan` tool.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Event, ModelTraits, OtherNames, Outcome, PlanStep, ScriptResult, Tool,
    ToolError, ToolSpec, parse_arguments,
};

use crate::hook_input::rename;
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

    /// A small model plans in place of working.
    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && !model.is_small
    }

    fn other_names(&self) -> OtherNames {
        OtherNames {
            tool: &["todo_write", "write_todos"],
            arguments: &[("plan", &["steps", "todos"])],
            ..OtherNames::default()
        }
    }

    fn translate(&self, _called_as: &str, arguments: &mut Map<String, Value>) -> Result<(), ToolError> {
        for step in arguments.get_mut("plan").and_then(Value::as_array_mut).into_iter().flatten() {
            let text = ["step", "content", "description"].into_iter().find(|name| step.get(name).is_some());
            rename(step, text.as_slice(), "step");
        }
        Ok(())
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
