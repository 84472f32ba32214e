//! The tool calls that are under way, and what the editor is told of them.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::Path;

use agent_client_protocol::v1::schema::{
    SessionUpdate, ToolCall, ToolCallContent, ToolCallLocation, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
    ToolKind,
};
use uncut_protocol::front_end::Status;
use uncut_protocol::{Event, OutputId, ProcessState};
use uncut_text::fenced;

use crate::describe;
use crate::editor::Editor;

#[derive(Default)]
pub struct Calls {
    open: Vec<Call>,
    /// Outputs that have grown since the editor heard of them.
    grown: BTreeSet<OutputId>,
    /// A call's error comes just before its end.
    error: Option<String>,
    started: u64,
}

struct Call {
    /// The provider's id, which need not be unique in a session.
    id: String,
    output: Option<OutputId>,
    /// What the editor knows. Its content is the diffs.
    shown: ToolCall,
    /// An error or an exit code.
    remark: Option<String>,
    returned: bool,
    /// Its command may run on after the call has returned.
    running: bool,
    failed: bool,
}

impl Calls {
    pub fn on(&mut self, event: &Event, status: &Status, editor: &Editor) {
        match event {
            Event::CallStarted { id, input, summary, output, .. } => {
                let shown =
                    describe::call(self.next_id(), summary, input, &status.cwd).status(ToolCallStatus::InProgress);
                self.open.push(Call::announce(id.clone(), *output, shown, editor));
            }
            Event::Searched(search) => {
                let call = ToolCall::new(self.next_id(), format!("Search the web: {}", search.query));
                editor.tell(SessionUpdate::ToolCall(call.kind(ToolKind::Fetch).status(ToolCallStatus::Completed)));
            }
            Event::CommandStarted { output, .. } => self.change(*output, |call| call.running = true),
            Event::CommandOutput { output, .. } => drop(self.grown.insert(*output)),
            Event::CommandEnded { output, state, .. } => self.change(*output, |call| {
                let trouble = trouble(*state);
                call.running = false;
                call.failed |= trouble.is_some();
                call.remark = trouble.or(call.remark.take());
            }),
            Event::ServerCallStarted { output, server, tool, .. } => {
                self.change(*output, |call| call.shown.title = format!("{server}: {tool}"));
            }
            Event::EditStaged { output, files } => self.change(*output, |call| {
                call.shown.kind = ToolKind::Edit;
                call.shown.content = files.iter().map(describe::diff).collect();
                call.shown.locations = files.iter().map(|file| ToolCallLocation::new(&file.path)).collect();
            }),
            Event::ApprovalEnded(question) => {
                if let Some(call) = self.unreturned(&stand_in_id(*question)) {
                    call.returned = true;
                }
            }
            Event::CallFailed { error, .. } | Event::ScriptFailed(error) => self.error = Some(error.clone()),
            Event::CallEnded { id, failed } => {
                let error = self.error.take().filter(|_| *failed);
                if let Some(call) = self.unreturned(id) {
                    (call.returned, call.failed) = (true, call.failed || *failed);
                    call.remark = error.or(call.remark.take());
                }
            }
            _ => {}
        }
        for call in self.open.extract_if(.., |call| call.returned && !call.running) {
            editor.tell(SessionUpdate::ToolCallUpdate(call.update(&status.outputs)));
        }
    }

    pub fn has_new_output(&self) -> bool {
        !self.grown.is_empty()
    }

    pub fn show_output(&mut self, outputs: &Path, editor: &Editor) {
        let grown = take(&mut self.grown);
        for call in self.open.iter().filter(|call| call.output.is_some_and(|output| grown.contains(&output))) {
            editor.tell(SessionUpdate::ToolCallUpdate(call.update(outputs)));
        }
    }

    /// Ends the calls of a loaded session that its log leaves open.
    pub fn settle(&mut self, outputs: &Path, editor: &Editor) {
        for mut call in take(&mut self.open) {
            (call.failed, call.returned, call.running) = (call.failed || !call.returned, true, false);
            editor.tell(SessionUpdate::ToolCallUpdate(call.update(outputs)));
        }
    }

    /// The call that a question is about. The editor knows none of a sub-agent's, so the question stands in for it.
    pub fn asking(&mut self, question: u64, id: &str, outputs: &Path, editor: &Editor) -> ToolCallUpdate {
        let index = self.open.iter().position(|call| call.id == id && !call.returned).unwrap_or(self.open.len());
        if index == self.open.len() {
            let shown = ToolCall::new(self.next_id(), "A sub-agent asks for approval");
            self.open.push(Call::announce(stand_in_id(question), None, shown, editor));
        }
        let mut update = self.open[index].update(outputs);
        update.fields.raw_input = self.open[index].shown.raw_input.clone();
        update
    }

    fn next_id(&mut self) -> String {
        self.started += 1;
        format!("call-{}", self.started)
    }

    fn unreturned(&mut self, id: &str) -> Option<&mut Call> {
        self.open.iter_mut().find(|call| call.id == id && !call.returned)
    }

    fn change(&mut self, output: OutputId, change: impl FnOnce(&mut Call)) {
        if let Some(call) = self.open.iter_mut().find(|call| call.output == Some(output)) {
            change(call);
        }
    }
}

fn stand_in_id(question: u64) -> String {
    format!("question {question}")
}

impl Call {
    fn announce(id: String, output: Option<OutputId>, shown: ToolCall, editor: &Editor) -> Self {
        editor.tell(SessionUpdate::ToolCall(shown.clone()));
        Self { id, output, shown, remark: None, returned: false, running: false, failed: false }
    }

    fn update(&self, outputs: &Path) -> ToolCallUpdate {
        let mut content = if self.failed { Vec::new() } else { self.shown.content.clone() };
        // An edit's diffs say more than its summary.
        let output = self.output.filter(|_| content.is_empty());
        let text = output.and_then(|output| describe::output(&outputs.join(output.to_string())));
        let remark = self.remark.clone().filter(|remark| !text.as_ref().is_some_and(|text| text.ends_with(remark)));
        content.extend([text, remark].into_iter().flatten().map(|text| ToolCallContent::from(fenced(&text))));
        let status = match self {
            Self { returned: false, .. } | Self { running: true, .. } => ToolCallStatus::InProgress,
            Self { failed: true, .. } => ToolCallStatus::Failed,
            _ => ToolCallStatus::Completed,
        };
        let ToolCall { tool_call_id, title, kind, locations, .. } = &self.shown;
        let fields = ToolCallUpdateFields::new().title(title.clone()).kind(*kind).locations(locations.clone());
        ToolCallUpdate::new(tool_call_id.clone(), fields.status(status).content(content))
    }
}

fn trouble(state: ProcessState) -> Option<String> {
    match state {
        ProcessState::Running | ProcessState::Exited(0) | ProcessState::Detached(0) => None,
        ProcessState::Exited(code) | ProcessState::Detached(code) => Some(format!("exit {code}")),
        ProcessState::Interrupted => Some("Stopped.".into()),
        ProcessState::OutOfSpace => Some("Stopped, because its output could not be stored.".into()),
        ProcessState::Lost => Some("It was still running when uncut ended.".into()),
    }
}
