//! A server's request for input, put to the user one field at a time.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rmcp::model::{ElicitResult, ElicitationAction};
use serde_json::{Map, Value};
use uncut_protocol::{Approver, Question};

use crate::lock::lock;

const MAX_FIELDS: usize = 32;
const MAX_TRIES: usize = 3;

/// Who can be asked: a server's question belongs to a call that is under way.
#[derive(Default)]
pub(crate) struct Askers {
    calls: Mutex<Vec<Arc<dyn Approver>>>,
    /// Counts each start and each end of a request, so it is odd while one waits for the user.
    changes: AtomicU64,
    one_at_a_time: tokio::sync::Mutex<()>,
}

/// Runs something when it is dropped.
pub(crate) struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Askers {
    /// Until the result is dropped, questions go to this call's user.
    pub fn during_call(&self, approver: Arc<dyn Approver>) -> OnDrop<impl Fn()> {
        lock(&self.calls).push(approver.clone());
        OnDrop(move || lock(&self.calls).retain(|other| !Arc::ptr_eq(other, &approver)))
    }

    pub fn mark(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    /// Whether the user has had a question in front of them since `mark`.
    pub fn asked_since(&self, mark: u64) -> bool {
        self.mark() != mark || mark % 2 == 1
    }

    /// `request` is the JSON of the server's parameters.
    pub async fn answer(&self, server: &str, request: &Value) -> ElicitResult {
        let approver = lock(&self.calls).last().cloned();
        let Some(approver) = approver else { return ElicitResult::new(ElicitationAction::Cancel) };
        let _turn = self.one_at_a_time.lock().await;
        self.changes.fetch_add(1, Ordering::Relaxed);
        let _ended = OnDrop(|| _ = self.changes.fetch_add(1, Ordering::Relaxed));
        let form = Form { asker: format!("the MCP server {server}"), approver: &*approver };
        match form.fill_in(request["message"].as_str().unwrap_or_default(), &request["requestedSchema"]).await {
            Some(content) => {
                let mut result = ElicitResult::new(ElicitationAction::Accept);
                result.content = Some(content.into());
                result
            }
            None => ElicitResult::new(ElicitationAction::Decline),
        }
    }
}

struct Form<'a> {
    asker: String,
    approver: &'a dyn Approver,
}

impl Form<'_> {
    /// `None` if the user gives no answer to a field that needs one, or to any field.
    async fn fill_in(&self, message: &str, schema: &Value) -> Option<Map<String, Value>> {
        let fields = schema["properties"].as_object().filter(|fields| fields.len() <= MAX_FIELDS)?;
        if fields.is_empty() {
            let is_accepted = self.field(message, &serde_json::json!({"type": "boolean"})).await? == true;
            return is_accepted.then(Map::new);
        }
        let mut content = Map::new();
        for (name, field) in fields {
            let title = field["title"].as_str().unwrap_or(name);
            let text = format!("{message}\n{title}: {}", field["description"].as_str().unwrap_or_default());
            match self.field(text.trim_end_matches([':', ' ']), field).await {
                Some(value) => drop(content.insert(name.clone(), value)),
                None if schema["required"]
                    .as_array()
                    .is_some_and(|required| required.iter().any(|other| other == name)) =>
                {
                    return None;
                }
                None => {}
            }
        }
        (!content.is_empty()).then_some(content)
    }

    async fn field(&self, text: &str, field: &Value) -> Option<Value> {
        let choices = choices(field);
        let labels: Vec<_> = choices.iter().map(|(label, _)| label.as_str()).collect();
        let mut question = Question { text: text.to_owned(), options: Vec::new() };
        if labels.len() <= Question::MAX_OPTIONS {
            question.options = labels.iter().map(|label| ((*label).to_owned(), String::new())).collect();
        } else {
            question.text += &format!("\nOne of: {}", labels.join(", "));
        }
        for _ in 0..MAX_TRIES {
            let answer = question.clone().ask(&self.asker, self.approver).await.ok()?;
            if let Some(value) = value_of(answer.trim(), field, &choices) {
                return Some(value);
            }
            question.text = format!("That does not fit the field. {}", question.text);
        }
        None
    }
}

/// Each label with its value.
fn choices(field: &Value) -> Vec<(String, Value)> {
    let field = if field["type"] == "array" { &field["items"] } else { field };
    if field["type"] == "boolean" {
        return vec![("Yes".into(), true.into()), ("No".into(), false.into())];
    }
    let plain = field["enum"].as_array().into_iter().flatten().map(|value| (value, value));
    let titled = ["oneOf", "anyOf"].into_iter().filter_map(|key| field[key].as_array()).flatten();
    let all = plain.chain(titled.map(|choice| (choice.get("title").unwrap_or(&choice["const"]), &choice["const"])));
    all.filter_map(|(label, value)| Some((label.as_str()?.to_owned(), value.clone()))).collect()
}

fn value_of(answer: &str, field: &Value, choices: &[(String, Value)]) -> Option<Value> {
    let chosen =
        |answer: &str| Some(choices.iter().find(|(label, _)| label.eq_ignore_ascii_case(answer.trim()))?.1.clone());
    match field["type"].as_str() {
        Some("array") => chosen(answer).map(|one| vec![one].into()).or_else(|| answer.split(',').map(chosen).collect()),
        _ if !choices.is_empty() => chosen(answer),
        Some("integer") => answer.parse::<i64>().ok().map(Into::into),
        Some("number") => answer.parse::<serde_json::Number>().ok().map(Into::into),
        _ => Some(answer.into()),
    }
}
