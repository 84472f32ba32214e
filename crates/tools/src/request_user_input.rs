//! The tool with which the model asks the user to choose.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, ModelTraits, OtherNames, Outcome, Question, ScriptResult, Tool, ToolError,
    ToolSpec, parse_arguments, text_argument,
};

const MAX_QUESTIONS: usize = 4;

pub struct RequestUserInput {
    /// Otherwise it is not offered. A session that began with it may still call it.
    pub attended: bool,
}

#[derive(Deserialize)]
struct Arguments {
    questions: Vec<Asked>,
}

#[derive(Deserialize)]
struct Asked {
    id: Option<String>,
    header: Option<String>,
    question: String,
    #[serde(default)]
    options: Vec<Offered>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Offered {
    Label(String),
    Described { label: String, description: Option<String> },
}

#[async_trait]
impl Tool for RequestUserInput {
    fn spec(&self) -> ToolSpec {
        let text = json!({"type": "string"});
        let option =
            json!({"type": "object", "properties": {"label": text, "description": text}, "required": ["label"]});
        let question = json!({
            "type": "object",
            "properties": {"id": text, "header": text, "question": text, "options": {"type": "array", "items": option}},
            "required": ["id", "question", "options"],
        });
        ToolSpec {
            name: "request_user_input".into(),
            description: "Asks the user up to 4 questions that only they can decide, and waits. Give 2 to 4 options each, the best \
                          first. They can always write another answer."
                .into(),
            parameters: json!({"type": "object", "properties": {"questions": {"type": "array", "items": question}}, "required": ["questions"]}),
            freeform: None,
        }
    }

    fn other_names(&self) -> OtherNames {
        OtherNames { tool: &["ask_user_question", "ask_user"], ..OtherNames::default() }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        CallSummary::new(CallKind::Other, "Ask", text_argument(&arguments["questions"][0], &["question"]))
    }

    fn script_result(&self) -> Option<ScriptResult> {
        None
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        self.attended && model.handles_many_tools() && !model.is_small
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let Arguments { questions } = parse_arguments(arguments)?;
        if !self.attended {
            return Err(ToolError("Nobody can answer in this run. Decide yourself, and say what you assumed.".into()));
        }
        if !(1..=MAX_QUESTIONS).contains(&questions.len())
            || questions.iter().any(|it| it.options.len() > Question::MAX_OPTIONS)
        {
            return Err(ToolError(format!(
                "Ask 1 to {MAX_QUESTIONS} questions, each with at most {} options.",
                Question::MAX_OPTIONS
            )));
        }
        let mut answers = Map::new();
        for Asked { id, header, question, options } in questions {
            let name = id.filter(|id| !answers.contains_key(id)).unwrap_or_else(|| question.clone());
            let options = options.into_iter().map(Offered::into_pair).collect();
            let text = header.map_or(question.clone(), |header| format!("{header}: {question}"));
            let asking = Question { text, options }.ask("the model", &*context.approver);
            let answer = match context.work.paused(asking).await {
                Ok(answer) => json!({ "answers": [answer] }),
                Err(why) => json!({"answers": [], "unanswered": why}),
            };
            answers.insert(name, answer);
            if context.cancel.is_cancelled() {
                break;
            }
        }
        context.output.append(json!({ "answers": answers }).to_string().as_bytes())?;
        Ok(Outcome::default())
    }
}

impl Offered {
    fn into_pair(self) -> (String, String) {
        match self {
            Self::Label(label) => (label, String::new()),
            Self::Described { label, description } => (label, description.unwrap_or_default()),
        }
    }
}
