//! What a script gets from a call.

use serde_json::{Value, json};
use uncut_protocol::{BYTES_PER_TOKEN, Process, ProcessState, Returned, ScriptResult};

/// As TypeScript.
pub fn type_name(result: ScriptResult) -> &'static str {
    match result {
        ScriptResult::Command => "{output: string, exit_code?: number, session_id?: number, sandbox_denial?: string}",
        ScriptResult::Output => "{output: string}",
        ScriptResult::Empty => "{}",
        ScriptResult::Image => "{image_url: string}",
        ScriptResult::Server => "{content: object[], structuredContent?: any, isError?: boolean}",
        ScriptResult::Text => "string",
    }
}

/// The error is the string that the promise rejects with.
pub fn for_script(shape: ScriptResult, Returned { output, text, outcome }: &Returned) -> Result<Value, String> {
    if let Some(structured) = &outcome.structured {
        return Ok(structured.clone());
    }
    if let Some(process) = &outcome.process {
        return of_process(process, text);
    }
    if outcome.failed {
        return Err(text.clone());
    }
    Ok(match (shape, outcome.images.first()) {
        // A patch that was written as a command.
        (ScriptResult::Command, _) => json!({ "chunk_id": output.to_string(), "exit_code": 0, "output": text }),
        (ScriptResult::Output, _) => json!({ "output": text }),
        (ScriptResult::Empty, _) => json!({}),
        (_, Some(image)) => {
            json!({ "image_url": format!("data:{};base64,{}", image.media_type, image.base64), "note": text })
        }
        (_, None) => text.as_str().into(),
    })
}

fn of_process(process: &Process, text: &str) -> Result<Value, String> {
    let id = process.output;
    let stopped = |why| Err(format!("The command was stopped: {why}. What it printed is {id}, for read_output."));
    let (exit_code, session_id) = match process.state {
        ProcessState::Running => (None, Some(id.0)),
        ProcessState::Exited(code) => (Some(code), None),
        ProcessState::Detached(code) => (Some(code), Some(id.0)),
        ProcessState::OutOfSpace => return stopped("its output passed the disk quota or filled the disk"),
        ProcessState::Interrupted | ProcessState::Lost => return stopped("it was interrupted"),
    };
    let mut result = json!({
        "chunk_id": id.to_string(),
        "wall_time_seconds": process.wall_time.as_millis() as f64 / 1000.0,
        "exit_code": exit_code,
        "session_id": session_id,
        "sandbox_denial": process.denial.as_ref().map(|denial| &denial.advice),
        "original_token_count": (text.len() as u64).div_ceil(BYTES_PER_TOKEN),
        "output": text,
    });
    if let Some(fields) = result.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    Ok(result)
}
