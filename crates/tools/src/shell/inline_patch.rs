//! Recognises `[cd DIR &&] apply_patch <<'EOF'`, which models send although no such program exists.

use uncut_protocol::ToolError;
use uncut_shell::syntax::{self, Script, Stage};

#[derive(Debug, PartialEq)]
pub struct InlinePatch {
    /// Empty if there is no `cd`.
    pub folder: String,
    pub text: String,
}

/// Only the first line is parsed as shell, so a patch may be of any size and hold anything.
pub fn recognise(command: &str) -> Result<Option<InlinePatch>, ToolError> {
    let Some((first_line, body)) = command.trim_start().split_once('\n') else { return Ok(None) };
    let Some((folder, delimiter)) = opening(first_line) else { return Ok(None) };

    let mut lines = body.split_inclusive('\n');
    let text = lines.by_ref().take_while(|line| line.trim_end() != delimiter).collect();
    if lines.any(|line| !line.trim().is_empty()) {
        return Err(ToolError(format!(
            "Nothing was run or changed: apply_patch must be the whole command, and more follows the {delimiter} \
             line. Send the patch and the rest as separate calls."
        )));
    }
    Ok(Some(InlinePatch { folder, text }))
}

/// The command that [`recognise`] takes for this patch.
pub fn as_command(patch: &str) -> String {
    let mut delimiter = String::from("PATCH");
    while patch.lines().any(|line| line.trim_end() == delimiter) {
        delimiter.push('_');
    }
    format!("apply_patch <<'{delimiter}'\n{}\n{delimiter}", patch.trim_end())
}

/// The folder and the heredoc's delimiter.
fn opening(line: &str) -> Option<(String, String)> {
    let (head, delimiter) = line.rsplit_once("<<").filter(|(head, _)| head.contains("apply"))?;
    let [delimiter] = shlex::split(delimiter.trim_start_matches('-').trim())?.try_into().ok()?;
    let script = syntax::parse(head);
    let (folder, program) = match literal_commands(&script)?.as_slice() {
        [program] => ("", program.clone()),
        [cd, program] if cd.len() == 2 && cd[0] == "cd" => (cd[1], program.clone()),
        _ => return None,
    };
    matches!(program[..], ["apply_patch" | "applypatch"]).then(|| (folder.to_owned(), delimiter))
}

fn literal_commands(script: &Script) -> Option<Vec<Vec<&str>>> {
    let commands = script.pipelines.iter().map(|pipeline| match &pipeline.stages[..] {
        [Stage { body: syntax::Body::Simple(command), redirects, .. }] if redirects.is_empty() => {
            command.words.iter().map(|word| word.literal()).collect()
        }
        _ => None,
    });
    commands.collect::<Option<_>>().filter(|_| script.understood)
}
