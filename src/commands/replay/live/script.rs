//! What a live replay takes from a log: the prompts, where they began, and the model.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;
use uncut_protocol::{Image, Origin};
use uncut_runtime::role_name_in;
use uncut_session::{Entry, PIPED_INPUT, Section};

use crate::commands::replay::log::OwnLog;

#[derive(Default)]
pub struct Script {
    pub prompts: Vec<Prompt>,
    /// Where the session worked.
    pub cwd: Option<PathBuf>,
    pub origin: Option<Origin>,
    pub role: Option<String>,
    pub first_checkpoint: Option<String>,
    /// The files and the answer that the session ended with.
    pub last_checkpoint: Option<String>,
    pub answer: String,
    pub commit: Option<String>,
}

#[derive(Default)]
pub struct Prompt {
    seq: u64,
    pub text: String,
    pub images: Vec<Image>,
    pub piped: Vec<u8>,
    pub output_schema: Option<Value>,
}

impl Script {
    pub fn of_own(log: &OwnLog) -> anyhow::Result<Self> {
        let (mut script, mut piped) = (Self::default(), Vec::new());
        log.fold(|state, record| match &record.entry {
            Entry::TurnStarted { cwd } => drop(script.cwd.get_or_insert_with(|| cwd.clone())),
            Entry::Setup(setup) => drop(script.origin.get_or_insert_with(|| setup.origin.clone())),
            Entry::Context { section: Section::Role, text, .. } if script.prompts.is_empty() => {
                script.role = role_name_in(text).map(str::to_owned);
            }
            Entry::User(message) => script.prompts.push(Prompt {
                seq: record.seq,
                text: message.text.clone(),
                images: message.images.clone(),
                piped: Vec::new(),
                output_schema: state.setup_in_force().and_then(|setup| setup.output_schema),
            }),
            Entry::Delivery { showing, .. } if showing.document.as_ref().is_some_and(|d| d.name == PIPED_INPUT) => {
                piped.push((script.prompts.len().saturating_sub(1), showing.output));
            }
            Entry::Rewound(rewind) => {
                script.prompts.retain(|prompt| prompt.seq < rewind.to);
                piped.retain(|&(index, _)| index < script.prompts.len());
            }
            Entry::Checkpoint(id) => drop(script.first_checkpoint.get_or_insert_with(|| id.clone())),
            Entry::Changes(changes) if changes.undoes.is_none() => script.last_checkpoint = Some(changes.after.clone()),
            Entry::TurnEnded { end, .. } => script.answer = end.answer().unwrap_or_default().to_owned(),
            _ => {}
        })?;
        piped.dedup();
        for (index, output) in piped {
            let bytes = uncut_session::stored_output(log.folder(), output).context("a prompt's piped input is lost")?;
            if let Some(prompt) = script.prompts.get_mut(index) {
                prompt.piped.extend(&bytes);
            }
        }
        Ok(script)
    }

    pub fn of_codex(session: &uncut_audit::Session) -> Self {
        Self {
            prompts: session.prompts.iter().map(|text| Prompt { text: text.clone(), ..Prompt::default() }).collect(),
            cwd: session.project.as_ref().map(PathBuf::from),
            commit: session.commit.clone(),
            ..Self::default()
        }
    }
}

/// `text` with each path into `project` leading to `copy` instead.
pub fn redirected(text: &str, project: &Path, copy: &Path) -> String {
    let Some(project) = project.to_str().filter(|project| project.len() > 1) else { return text.into() };
    let in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let (mut result, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(project) {
        let after = &text[at + project.len()..];
        // A dot may end the sentence, or start an extension.
        if !text[..at].ends_with(in_name) && !after.strip_prefix('.').unwrap_or(after).starts_with(in_name) {
            result += &format!("{}{}", &text[copied..at], copy.display());
            copied = at + project.len();
        }
    }
    result + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_into_the_project_are_redirected() {
        let text = "/a/b/c `/a/b` /a/bc /x/a/b /a/b.old in /a/b.";
        assert_eq!(redirected(text, "/a/b".as_ref(), "/é".as_ref()), "/é/c `/é` /a/bc /x/a/b /a/b.old in /é.");
        assert_eq!(redirected("a / b", "/".as_ref(), "/é".as_ref()), "a / b");
    }
}
