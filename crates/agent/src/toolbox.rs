//! The tools of a session, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use uncut_protocol::{
    CALL_TOOL, Call, CallSummary, Dispatch, ModelTraits, ScriptResult, ScriptTool, Tool, ToolError, ToolMode,
    ToolSource, ToolSpec,
};
use uncut_session::{describe_read_output, describe_search_history, read_output_spec, search_history_spec};

use crate::arguments;
use crate::dispatch::Resolved;
use crate::nested::{Asked, Dispatcher, Nested};

pub struct Toolbox {
    tools: Tools,
    nested: (mpsc::UnboundedSender<Asked>, mpsc::UnboundedReceiver<Asked>),
}

/// Describes calls that are in a log. It is cheap to clone and never waits, so any thread can use it.
///
/// It keeps the tools alive. The default knows none of them.
#[derive(Clone, Default)]
pub struct CallDescriber(pub(crate) Arc<Tools>);

impl CallDescriber {
    /// A call to a tool that is gone, or to one of a [`ToolSource`], gets a plain summary.
    pub fn describe(&self, name: &str, input: &str) -> CallSummary {
        self.0.describe(&Call { id: String::new(), name: name.to_owned(), input: input.to_owned(), freeform: false })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Tools {
    fixed: BTreeMap<String, (ToolSpec, Runner)>,
    sources: Vec<Arc<dyn ToolSource>>,
}

#[derive(Clone)]
pub(crate) enum Runner {
    Tool(String, Arc<dyn Tool>),
    /// Answered by the session, from its own store.
    ReadOutput,
    SearchHistory,
}

impl Runner {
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

    fn suits(&self, model: &ModelTraits) -> bool {
        match self {
            Self::Tool(_, tool) => tool.suits(model),
            Self::ReadOutput => true,
            Self::SearchHistory => model.handles_many_tools(),
        }
    }
}

impl Toolbox {
    /// These tools, and the ones that every session has.
    pub fn new(tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        let own = [(read_output_spec(), Runner::ReadOutput), (search_history_spec(), Runner::SearchHistory)];
        let fixed = own.into_iter().map(|(spec, runner)| (spec.name.clone(), (spec, runner))).collect();
        let mut toolbox = Self { tools: Tools { fixed, sources: Vec::new() }, nested: mpsc::unbounded_channel() };
        toolbox.add(tools);
        toolbox
    }

    pub fn add(&mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) {
        for tool in tools {
            let spec = tool.spec();
            self.tools.fixed.insert(spec.name.clone(), (spec.clone(), Runner::Tool(spec.name, tool)));
        }
    }

    /// Its tools can be called by name, or through [`CALL_TOOL`].
    pub fn add_source(&mut self, source: Arc<dyn ToolSource>) {
        self.tools.sources.push(source);
    }

    /// Lets a script call the tools and sources added so far.
    pub fn dispatcher(&self) -> Arc<dyn Dispatch> {
        Arc::new(Dispatcher { tools: self.tools.clone(), agent: self.nested.0.clone() })
    }

    /// Every tool, sorted by name as a `Setup` wants them.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.direct_specs(|_| true)
    }

    /// The tools that a request offers to this model, sorted by name. In code mode its scripts call the others.
    pub fn specs_for(&self, model: &ModelTraits) -> Vec<ToolSpec> {
        match model.tool_mode {
            ToolMode::Code => self.tools.specs(|runner| runner.suits(model) && runner.script_result().is_none()),
            ToolMode::Function | ToolMode::Constrained => self.direct_specs(|runner| runner.suits(model)),
        }
    }

    /// The tools that this model is told its scripts can call, sorted by name.
    pub fn script_tools_for(&self, model: &ModelTraits) -> Vec<ScriptTool> {
        let suited = self.tools.fixed.values().filter(|(_, runner)| runner.suits(model));
        suited
            .filter_map(|(spec, runner)| Some(ScriptTool { result: runner.script_result()?, spec: spec.clone() }))
            .collect()
    }

    /// Describes calls to the tools added so far.
    pub fn describer(&self) -> CallDescriber {
        CallDescriber(Arc::new(self.tools.clone()))
    }

    /// The `wanted` tools, and [`CALL_TOOL`] if there is a source for it to reach.
    fn direct_specs(&self, wanted: impl Fn(&Runner) -> bool) -> Vec<ToolSpec> {
        let mut specs = self.tools.specs(wanted);
        if !self.tools.sources.is_empty() {
            specs.push(call_tool_spec());
            specs.sort_by(|a, b| a.name.cmp(&b.name));
        }
        specs
    }

    pub(crate) fn into_parts(self) -> (Arc<Tools>, Nested) {
        (Arc::new(self.tools), Nested::new(self.nested.1))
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

    fn specs(&self, wanted: impl Fn(&Runner) -> bool) -> Vec<ToolSpec> {
        self.fixed.values().filter(|(_, runner)| wanted(runner)).map(|(spec, _)| spec.clone()).collect()
    }

    pub fn script_result(&self, name: &str) -> Option<ScriptResult> {
        self.fixed.get(name)?.1.script_result()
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
        let Some((spec, runner)) = self.fixed.get(bare(&call.name)) else {
            return CallSummary::plain(&call.name, &call.input);
        };
        match arguments::read(call, spec) {
            Ok(arguments) => runner.describe(&arguments),
            Err(_) => CallSummary { subject: call.input.trim().to_owned(), ..runner.describe(&json!({})) },
        }
    }

    /// Finds a call's tool and reads its arguments. An unknown name gets the list of `offered` ones, or else of all.
    pub async fn resolve(&self, call: &Call, offered: &[ToolSpec]) -> Resolved {
        let unwrapped = unwrap_call_tool(call)?;
        let call = unwrapped.as_ref().unwrap_or(call);
        let name = bare(&call.name);
        if let Some((spec, runner)) = self.fixed.get(name) {
            return Ok((runner.clone(), arguments::read(call, spec)?));
        }
        for source in &self.sources {
            if let Some(tool) = source.find(name).await? {
                let spec = tool.spec();
                return Ok((Runner::Tool(spec.name.clone(), tool), arguments::read(call, &spec)?));
            }
        }
        let all = if offered.is_empty() { self.specs(|runner| runner.script_result().is_some()) } else { Vec::new() };
        let names: Vec<_> = offered.iter().chain(&all).map(|spec| spec.name.as_str()).collect();
        Err(ToolError(format!("There is no tool {:?}. The tools are: {}.", call.name, names.join(", "))))
    }
}

/// Some models put the namespace that they were shown in front.
fn bare(name: &str) -> &str {
    name.strip_prefix("functions.").unwrap_or(name)
}

/// The call inside a call to [`CALL_TOOL`]. `None` for a call to any other tool.
fn unwrap_call_tool(call: &Call) -> Result<Option<Call>, ToolError> {
    if bare(&call.name) != CALL_TOOL {
        return Ok(None);
    }
    let wrapper = arguments::read(call, &call_tool_spec())?;
    let name = wrapper["name"].as_str().ok_or_else(|| ToolError(format!("{CALL_TOOL} needs the tool's `name`.")))?;
    let input = wrapper.get("arguments").map(Value::to_string).unwrap_or_default();
    Ok(Some(Call { id: call.id.clone(), name: name.to_owned(), input, freeform: false }))
}

fn call_tool_spec() -> ToolSpec {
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
