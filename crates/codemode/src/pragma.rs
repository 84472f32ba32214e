//! The optional first line of a script: `// @exec: {"yield_time_ms": 60000}`.

use serde::Deserialize;
use uncut_protocol::ToolError;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pragma {
    pub yield_time_ms: Option<f64>,
    pub max_output_tokens: Option<f64>,
}

pub fn read(source: &str) -> Result<Pragma, ToolError> {
    let source = uncut_text::decode(source.as_bytes());
    let first = source.trim_start().lines().next().unwrap_or_default();
    let Some(json) = first.strip_prefix("//").and_then(|comment| comment.trim_start().strip_prefix("@exec:")) else {
        return Ok(Pragma::default());
    };
    serde_json::from_str(json).map_err(|error| {
        ToolError(format!(
            "Nothing was run, because the `// @exec:` line is not valid: {error}. Leave it out, or write it on a line \
             of its own as // @exec: {{\"yield_time_ms\": 60000}}"
        ))
    })
}
