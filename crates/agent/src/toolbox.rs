//! The tools of a session, by name.

use std::sync::Arc;

use tokio::sync::mpsc;
use uncut_protocol::{Call, CallSummary, Dispatch, ModelTraits, ScriptTool, Tool, ToolMode, ToolSource, ToolSpec};
use uncut_session::{read_output_spec, search_history_spec};

use crate::script_channel::{Dispatcher, NestedCalls, NestedRequest};
use crate::tools::{Runner, Tools, call_tool_spec};

pub struct Toolbox {
    tools: Tools,
    /// Someone has chosen the tools, so each is offered whatever the model.
    is_chosen: bool,
    nested: (mpsc::UnboundedSender<NestedRequest>, mpsc::UnboundedReceiver<NestedRequest>),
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

impl Toolbox {
    /// These tools, and the ones that every session has.
    pub fn new(tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        let own = [(read_output_spec(), Runner::ReadOutput), (search_history_spec(), Runner::SearchHistory)];
        let fixed = own.into_iter().map(|(spec, runner)| (spec.name.clone(), (spec, runner))).collect();
        let mut toolbox =
            Self { tools: Tools { fixed, sources: Vec::new() }, is_chosen: false, nested: mpsc::unbounded_channel() };
        toolbox.add(tools);
        toolbox
    }

    pub fn add(&mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) {
        for tool in tools {
            let spec = tool.spec();
            let runner = Runner::Tool(spec.name.clone(), tool);
            self.tools.fixed.insert(spec.name.clone(), (spec, runner));
        }
    }

    /// The own name of the tool that answers to `name`.
    pub fn own_name(&self, name: &str) -> Option<String> {
        Some(self.tools.find_fixed(name)?.0.name.clone())
    }

    /// Takes out each tool that is not `wanted`, apart from those that every session has.
    pub fn choose(&mut self, wanted: impl Fn(&str) -> bool) {
        self.tools.fixed.retain(|name, (_, runner)| !matches!(runner, Runner::Tool(..)) || wanted(name));
        self.is_chosen = true;
    }

    /// Its tools can be called by name, or through [`CALL_TOOL`](uncut_protocol::CALL_TOOL).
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
            ToolMode::Code => self.tools.specs(|runner| self.offers(runner, model) && runner.script_result().is_none()),
            ToolMode::Function | ToolMode::Constrained => self.direct_specs(|runner| self.offers(runner, model)),
        }
    }

    /// The tools that this model is told its scripts can call, sorted by name.
    pub fn script_tools_for(&self, model: &ModelTraits) -> Vec<ScriptTool> {
        let suited = self.tools.fixed.values().filter(|(_, runner)| self.offers(runner, model));
        suited
            .filter_map(|(spec, runner)| Some(ScriptTool { result: runner.script_result()?, spec: spec.clone() }))
            .collect()
    }

    /// Describes calls to the tools added so far.
    pub fn describer(&self) -> CallDescriber {
        CallDescriber(Arc::new(self.tools.clone()))
    }

    fn offers(&self, runner: &Runner, model: &ModelTraits) -> bool {
        runner.suits(model) || (self.is_chosen && matches!(runner, Runner::Tool(..)))
    }

    /// The `wanted` tools, and `call_tool` if there is a source for it to reach.
    fn direct_specs(&self, wanted: impl Fn(&Runner) -> bool) -> Vec<ToolSpec> {
        let mut specs = self.tools.specs(wanted);
        if !self.tools.sources.is_empty() {
            specs.push(call_tool_spec());
            specs.sort_by(|a, b| a.name.cmp(&b.name));
        }
        specs
    }

    pub(crate) fn into_parts(self) -> (Arc<Tools>, NestedCalls) {
        (Arc::new(self.tools), NestedCalls::new(self.nested.1))
    }
}
