//! Finding the tool that a call names, and reading the call's arguments for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use uncut_protocol::{
    Addition, CALL_TOOL, Call, CallKind, CallSummary, ModelTraits, OtherNames, Outcome, OutputId, ScriptResult,
    ScriptTool, Tool, ToolError, ToolSource, ToolSpec, is_same_name, parse_arguments,
};
use uncut_session::{describe_read_output, describe_search_history};

use crate::{argument_names, arguments};

/// What runs a call and with which arguments, or why nothing can.
pub(crate) type Resolved = Result<ReadyCall, ToolError>;

pub(crate) struct ReadyCall {
    pub runner: Runner,
    /// Under the tool's own names.
    pub arguments: Value,
    /// Tells the model of the arguments that were left out, if any were.
    pub note: Option<String>,
}

/// A call that has run, and whose result is not logged yet.
pub(crate) struct Finished {
    pub output: OutputId,
    pub outcome: Result<Outcome, ToolError>,
    pub additions: Vec<Addition>,
}

#[derive(Clone, Default)]
pub(crate) struct Tools {
    pub fixed: BTreeMap<String, (ToolSpec, Runner)>,
    pub sources: Vec<Arc<dyn ToolSource>>,
}

#[derive(Clone)]
pub(crate) enum Runner {
    Tool(String, Arc<dyn Tool>),
    /// Answered by the session, from its own store.
    ReadOutput,
    SearchHistory,
}

impl Runner {
    fn other_names(&self) -> OtherNames {
        match self {
            Self::Tool(_, tool) => tool.other_names(),
            Self::ReadOutput => OtherNames {
                arguments: &[("id", &["output_id"]), ("from_line", &["start_line"]), ("to_line", &["end_line"])],
                ..OtherNames::default()
            },
            Self::SearchHistory => OtherNames { arguments: &[("pattern", &["query"])], ..OtherNames::default() },
        }
    }

    /// Reads a call's arguments into the one form that hooks, approvals and the tool all get.
    fn prepare(&self, call: &Call, spec: &ToolSpec) -> Resolved {
        let names = self.other_names();
        let given = parse_arguments(arguments::read(call, spec)?)?;
        let mut arguments = argument_names::rename(given, spec, &names)?;
        if let Self::Tool(_, tool) = self {
            tool.translate(without_namespace(&call.name), &mut arguments)?;
        }
        let unused = argument_names::remove_unused(&mut arguments, spec, &names)?;
        let note = (!unused.is_empty()).then(|| argument_names::unused_note(&spec.name, &unused));
        Ok(ReadyCall { runner: self.clone(), arguments: arguments.into(), note })
    }

    pub fn describe(&self, arguments: &Value) -> CallSummary {
        match self {
            Self::Tool(_, tool) => tool.describe(arguments),
            Self::ReadOutput => describe_read_output(arguments),
            Self::SearchHistory => describe_search_history(arguments),
        }
    }

    pub fn script_result(&self) -> Option<ScriptResult> {
        match self {
            Self::Tool(_, tool) => tool.script_result(),
            Self::ReadOutput | Self::SearchHistory => None,
        }
    }

    pub fn suits(&self, model: &ModelTraits) -> bool {
        match self {
            Self::Tool(_, tool) => tool.suits(model),
            Self::ReadOutput => true,
            Self::SearchHistory => model.handles_many_tools(),
        }
    }
}

impl Tools {
    pub fn warm_up(&self) {
        for (_, runner) in self.fixed.values() {
            if let Runner::Tool(_, tool) = runner {
                tool.warm_up();
            }
        }
    }

    /// The tool that waits for the command or script that writes to `output`.
    pub fn owner_of(&self, output: OutputId) -> Option<Arc<dyn Tool>> {
        self.fixed.values().find_map(|(_, runner)| match runner {
            Runner::Tool(_, tool) => tool.has_ended(output).map(|_| tool.clone()),
            _ => None,
        })
    }

    pub fn specs(&self, wanted: impl Fn(&Runner) -> bool) -> Vec<ToolSpec> {
        self.fixed.values().filter(|(_, runner)| wanted(runner)).map(|(spec, _)| spec.clone()).collect()
    }

    pub fn knows(&self, name: &str) -> bool {
        self.find_fixed(without_namespace(name)).is_some()
    }

    pub fn kind_of(&self, name: &str) -> Option<CallKind> {
        Some(self.find_fixed(name)?.1.describe(&json!({})).kind)
    }

    pub fn script_result(&self, name: &str) -> Option<ScriptResult> {
        self.find_fixed(name)?.1.script_result()
    }

    /// A tool's own name wins over another tool's other names.
    pub fn find_fixed(&self, name: &str) -> Option<&(ToolSpec, Runner)> {
        let is_known_as = |runner: &Runner| runner.other_names().tool.iter().any(|other| is_same_name(other, name));
        self.fixed
            .get(name)
            .or_else(|| self.fixed.values().find(|(spec, _)| is_same_name(&spec.name, name)))
            .or_else(|| self.fixed.values().find(|(_, runner)| is_known_as(runner)))
    }

    pub async fn deferred(&self) -> Vec<ScriptTool> {
        let mut deferred = Vec::new();
        for source in &self.sources {
            for tool in source.tools().await {
                if let Some(result) = tool.script_result() {
                    deferred.push(ScriptTool { spec: tool.spec(), result });
                }
            }
        }
        deferred
    }

    /// Describes a call that is not resolved, without waiting for a source.
    pub fn describe(&self, call: &Call) -> CallSummary {
        let unwrapped = unwrap_call_tool(call).ok().flatten();
        let call = unwrapped.as_ref().unwrap_or(call);
        let Some((spec, runner)) = self.find_fixed(without_namespace(&call.name)) else {
            return CallSummary::plain(&call.name, &call.input);
        };
        match runner.prepare(call, spec) {
            Ok(ready) => runner.describe(&ready.arguments),
            Err(_) => CallSummary { subject: call.input.trim().to_owned(), ..runner.describe(&json!({})) },
        }
    }

    /// Finds a call's tool and reads its arguments. An unknown name gets the list of `offered` ones, or else of all.
    pub async fn resolve(&self, call: &Call, offered: &[ToolSpec]) -> Resolved {
        let unwrapped = unwrap_call_tool(call)?;
        let call = unwrapped.as_ref().unwrap_or(call);
        let name = without_namespace(&call.name);
        if let Some((spec, runner)) = self.find_fixed(name) {
            return runner.prepare(call, spec);
        }
        for source in &self.sources {
            if let Some(tool) = source.find(name).await? {
                let spec = tool.spec();
                // A server gets every argument as it was written, and is the judge of them.
                let arguments = arguments::read(call, &spec)?;
                return Ok(ReadyCall { runner: Runner::Tool(spec.name, tool), arguments, note: None });
            }
        }
        let all = if offered.is_empty() { self.specs(|runner| runner.script_result().is_some()) } else { Vec::new() };
        let names: Vec<_> = offered.iter().chain(&all).map(|spec| spec.name.as_str()).collect();
        Err(ToolError(format!("There is no tool {:?}. The tools are: {}.", call.name, names.join(", "))))
    }
}

pub(crate) fn not_run() -> ToolError {
    ToolError("Not run: the turn was interrupted first.".into())
}

/// Some models put the namespace that they were shown in front.
fn without_namespace(name: &str) -> &str {
    name.strip_prefix("functions.").unwrap_or(name)
}

/// The call inside a call to [`CALL_TOOL`]. `None` for a call to any other tool.
fn unwrap_call_tool(call: &Call) -> Result<Option<Call>, ToolError> {
    if without_namespace(&call.name) != CALL_TOOL {
        return Ok(None);
    }
    let wrapper = arguments::read(call, &call_tool_spec())?;
    let mut fields = wrapper.as_object().into_iter().flatten();
    if let Some((stray, _)) =
        fields.find(|(name, value)| !["name", "arguments"].contains(&name.as_str()) && !value.is_null())
    {
        return Err(ToolError(format!(
            "Nothing was run, because {CALL_TOOL} does not take `{stray}`. The tool's own arguments go in `arguments`."
        )));
    }
    let name = wrapper["name"].as_str().ok_or_else(|| ToolError(format!("{CALL_TOOL} needs the tool's `name`.")))?;
    let input = wrapper.get("arguments").map(Value::to_string).unwrap_or_default();
    Ok(Some(Call { id: call.id.clone(), name: name.to_owned(), input, freeform: false }))
}

pub(crate) fn call_tool_spec() -> ToolSpec {
    let properties =
        json!({ "name": { "type": "string" }, "arguments": { "type": "object", "additionalProperties": true } });
    ToolSpec {
        name: CALL_TOOL.into(),
        description: "Calls a tool that is not in this list: one that tool_search found, or that a notice announced."
            .into(),
        parameters: json!({ "type": "object", "properties": properties, "required": ["name", "arguments"] }),
        freeform: None,
    }
}
