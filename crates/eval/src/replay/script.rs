//! What a live replay takes from a log: the prompts, where they began, and the model.

use std::path::{Path, PathBuf};

use anyhow::Context;
use uncut_protocol::{Origin, OutputId};
use uncut_runtime::role_name_in;
use uncut_session::{Entry, PIPED_INPUT, Record, Section, State};

use crate::runner::Prompt;

#[derive(Default)]
pub struct Script {
    pub(super) prompts: Vec<Prompt>,
    /// Where the session worked.
    pub(super) cwd: Option<PathBuf>,
    pub(super) origin: Option<Origin>,
    pub(super) role: Option<String>,
    pub(super) first_checkpoint: Option<String>,
    /// The files and the answer that the session ended with.
    pub(super) last_checkpoint: Option<String>,
    pub(super) answer: String,
    pub(super) commit: Option<String>,
}

impl Script {
    pub fn of_codex(session: &uncut_audit::Session) -> Self {
        Self {
            prompts: session.prompts.iter().map(|text| Prompt { text: text.clone(), ..Prompt::default() }).collect(),
            cwd: session.project.as_ref().map(PathBuf::from),
            commit: session.commit.clone(),
            ..Self::default()
        }
    }
}

/// Builds a script from the records of one of uncut's logs.
#[derive(Default)]
pub struct ScriptReader {
    script: Script,
    /// The `seq` of each prompt's record.
    positions: Vec<u64>,
    /// Each piped input, after the index of its prompt.
    piped: Vec<(usize, OutputId)>,
}

impl ScriptReader {
    /// `state` is the one just ahead of `record`.
    pub fn add(&mut self, state: &State, record: &Record) {
        let script = &mut self.script;
        match &record.entry {
            Entry::TurnStarted { cwd } if script.cwd.is_none() => script.cwd = Some(cwd.clone()),
            Entry::Setup(setup) if script.origin.is_none() => script.origin = Some(setup.origin.clone()),
            Entry::Context { section: Section::Role, text, .. } if script.prompts.is_empty() => {
                script.role = role_name_in(text).map(str::to_owned);
            }
            Entry::User(message) => {
                self.positions.push(record.seq);
                script.prompts.push(Prompt {
                    text: message.text.clone(),
                    images: message.images.clone(),
                    piped: Vec::new(),
                    output_schema: state.setup_in_force().and_then(|setup| setup.output_schema),
                });
            }
            Entry::Delivery { showing, .. } if showing.document.as_ref().is_some_and(|d| d.name == PIPED_INPUT) => {
                self.piped.push((script.prompts.len().saturating_sub(1), showing.output));
            }
            Entry::Rewound(rewind) => {
                self.positions.retain(|&seq| seq < rewind.to);
                script.prompts.truncate(self.positions.len());
                self.piped.retain(|&(index, _)| index < script.prompts.len());
            }
            Entry::Checkpoint(id) if script.first_checkpoint.is_none() => script.first_checkpoint = Some(id.clone()),
            Entry::Changes(changes) if changes.undoes.is_none() => script.last_checkpoint = Some(changes.after.clone()),
            Entry::TurnEnded { end, .. } => script.answer = end.answer().unwrap_or_default().to_owned(),
            _ => {}
        }
    }

    /// `folder` is the session's, which holds the piped input.
    pub fn finish(mut self, folder: &Path) -> anyhow::Result<Script> {
        self.piped.dedup();
        for (index, output) in self.piped {
            let bytes = uncut_session::stored_output(folder, output).context("a prompt's piped input is lost")?;
            if let Some(prompt) = self.script.prompts.get_mut(index) {
                prompt.piped.extend(&bytes);
            }
        }
        Ok(self.script)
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
