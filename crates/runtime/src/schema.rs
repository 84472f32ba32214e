//! Checking an answer against the output schema. Servers enforce one in part, or not at all.

use std::error::Error;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, UrlLoader, ValidationError};
use serde_json::Value;
use uncut_agent::AnswerCheck;
use uncut_config::usage;
use uncut_text::first_line;

const LOCATION: &str = "file:///output-schema.json";
const MAX_PROBLEMS: usize = 8;
const PROBLEM_COLUMNS: usize = 300;

pub struct OutputSchema {
    schemas: Schemas,
    root: SchemaIndex,
}

impl OutputSchema {
    pub fn new(schema: Value) -> anyhow::Result<Self> {
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        compiler.use_loader(Box::new(NoOtherFiles));
        let invalid =
            |error: CompileError| usage!("the output schema is not a valid JSON Schema. Correct it: {error:#}");
        compiler.add_resource(LOCATION, schema).map_err(invalid)?;
        let root = compiler.compile(LOCATION, &mut schemas).map_err(invalid)?;
        Ok(Self { schemas, root })
    }
}

impl AnswerCheck for OutputSchema {
    fn check(&self, answer: &str) -> Result<(), String> {
        let value: Value = serde_json::from_str(answer)
            .map_err(|error| format!("is not JSON, which the output schema needs: {error}."))?;
        let Err(error) = self.schemas.validate(&value, self.root) else { return Ok(()) };
        let mut problems = Vec::new();
        collect_problems(&error, &mut problems);
        if problems.len() > MAX_PROBLEMS {
            let more = format!("and {} more", problems.len() - MAX_PROBLEMS);
            problems.splice(MAX_PROBLEMS.., [more]);
        }
        Err(format!("does not fit the output schema:\n- {}", problems.join("\n- ")))
    }
}

fn collect_problems(error: &ValidationError<'_, '_>, problems: &mut Vec<String>) {
    if error.causes.is_empty() {
        let place = error.instance_location.to_string();
        let place = if place.is_empty() { "the top level" } else { &place };
        problems.push(first_line(&format!("at {place}: {}", error.kind), PROBLEM_COLUMNS));
    }
    for cause in &error.causes {
        collect_problems(cause, problems);
    }
}

/// The model is sent the schema alone, so it could not follow a reference to another file.
struct NoOtherFiles;

impl UrlLoader for NoOtherFiles {
    fn load(&self, _url: &str) -> Result<Value, Box<dyn Error>> {
        Err("a `$ref` can point only within the schema. Copy that part into `$defs`".into())
    }
}
