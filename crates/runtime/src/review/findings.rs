//! The form of an unattended review's answer, and its text for people.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uncut_agent::AnswerCheck;

const CORRECT: &str = "patch is correct";
const INCORRECT: &str = "patch is incorrect";

#[derive(Deserialize, Serialize)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    overall_correctness: String,
    overall_explanation: String,
    overall_confidence_score: Option<f64>,
}

#[derive(Deserialize, Serialize)]
pub struct Finding {
    title: String,
    body: String,
    confidence_score: Option<f64>,
    priority: Option<u8>,
    code_location: Location,
    /// From the repository's root, if the file is in that.
    #[serde(skip_deserializing)]
    path: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Location {
    absolute_file_path: String,
    line_range: Lines,
}

#[derive(Deserialize, Serialize)]
struct Lines {
    start: u64,
    end: u64,
}

/// Accepts only an answer that gives a verdict.
pub(crate) struct HasVerdict;

impl AnswerCheck for HasVerdict {
    fn check(&self, answer: &str) -> Result<(), String> {
        Verdict::read(answer, Path::new("/")).map(drop)
    }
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
        "overall_correctness": {"type": "string", "enum": [CORRECT, INCORRECT]},
        "overall_explanation": text,
        "overall_confidence_score": confidence,
    }))
}

impl Verdict {
    /// The error reads as the end of "the answer …". `root` is the repository's.
    pub fn read(answer: &str, root: &Path) -> Result<Self, String> {
        let wanted = "Give one JSON object with `findings`, `overall_correctness` and `overall_explanation`.";
        // Some models put a fence or a sentence around it.
        let json =
            answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end)).unwrap_or(answer);
        let mut verdict: Self =
            serde_json::from_str(json).map_err(|error| format!("gives no verdict ({error}). {wanted}"))?;
        if ![CORRECT, INCORRECT].iter().any(|known| known.eq_ignore_ascii_case(verdict.overall_correctness.trim())) {
            return Err(format!("gives no verdict. `overall_correctness` must be {CORRECT:?} or {INCORRECT:?}."));
        }
        for finding in &mut verdict.findings {
            let in_title = finding.title.strip_prefix("[P").and_then(|rest| rest.split_once(']')?.0.parse().ok());
            finding.priority = finding.priority.into_iter().chain(in_title).min();
            let path = root.join(&finding.code_location.absolute_file_path);
            finding.path = path.strip_prefix(root).ok().map(|path| path.to_string_lossy().into_owned());
        }
        Ok(verdict)
    }

    /// How many findings have this priority or a worse one. One with none counts.
    pub fn count_at(&self, priority: u8) -> usize {
        self.findings.iter().filter(|finding| finding.priority.unwrap_or(0) <= priority).count()
    }

    /// Whether it calls the patch incorrect, and gives no finding whose priority could be weighed.
    pub fn rejects_without_findings(&self) -> bool {
        self.findings.is_empty() && self.overall_correctness.trim().eq_ignore_ascii_case(INCORRECT)
    }

    pub fn render(&self) -> String {
        let parts = [self.overall_explanation.clone()].into_iter().chain(self.findings.iter().map(describe));
        parts.chain([format!("Verdict: {}.", self.overall_correctness)]).collect::<Vec<_>>().join("\n\n")
    }
}

fn describe(Finding { title, body, priority, code_location, .. }: &Finding) -> String {
    let Location { absolute_file_path: path, line_range: Lines { start, end } } = code_location;
    let tag = priority.filter(|_| !title.starts_with("[P")).map_or(String::new(), |priority| format!("[P{priority}] "));
    let heading = format!("- {tag}{title} — {path}:{start}-{end}").replace('\n', " ");
    format!("{heading}\n  {}", body.trim().replace('\n', "\n  "))
}
