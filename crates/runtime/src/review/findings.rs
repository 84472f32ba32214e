//! The form of an unattended review's answer, and its text for people.

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Answer {
    findings: Vec<Finding>,
    overall_correctness: Option<String>,
    overall_explanation: String,
}

#[derive(Deserialize)]
struct Finding {
    title: String,
    body: String,
    priority: Option<u8>,
    code_location: Location,
}

#[derive(Deserialize)]
struct Location {
    absolute_file_path: String,
    line_range: Lines,
}

#[derive(Deserialize)]
struct Lines {
    start: u64,
    end: u64,
}

pub fn schema() -> Value {
    let object = |properties: Value| {
        let required: Vec<_> = properties.as_object().into_iter().flat_map(|all| all.keys().cloned()).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let confidence = json!({"type": "number", "description": "From 0 to 1."});
    let lines = object(json!({"start": integer, "end": integer}));
    let finding = object(json!({
        "title": text,
        "body": text,
        "confidence_score": confidence,
        "priority": integer,
        "code_location": object(json!({"absolute_file_path": text, "line_range": lines})),
    }));
    object(json!({
        "findings": {"type": "array", "items": finding},
        "overall_correctness": {"type": "string", "enum": ["patch is correct", "patch is incorrect"]},
        "overall_explanation": text,
        "overall_confidence_score": confidence,
    }))
}

/// An answer in any other form is given as it is.
pub fn render(answer: &str) -> String {
    let json = answer.trim().trim_start_matches("```json").trim_matches('`');
    let Ok(Answer { findings, overall_correctness, overall_explanation }) = serde_json::from_str(json) else {
        return answer.trim_end().into();
    };
    let verdict = overall_correctness.map(|verdict| format!("Verdict: {verdict}."));
    let parts = [overall_explanation].into_iter().chain(findings.into_iter().map(describe)).chain(verdict);
    parts.collect::<Vec<_>>().join("\n\n")
}

fn describe(Finding { title, body, priority, code_location }: Finding) -> String {
    let Location { absolute_file_path: path, line_range: Lines { start, end } } = code_location;
    let tag = priority.filter(|_| !title.starts_with("[P")).map_or(String::new(), |priority| format!("[P{priority}] "));
    let heading = format!("- {tag}{title} — {path}:{start}-{end}").replace('\n', " ");
    format!("{heading}\n  {}", body.trim().replace('\n', "\n  "))
}
