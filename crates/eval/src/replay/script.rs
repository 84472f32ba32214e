//! What a live replay takes from a log: the prompts, where they began, and the model.

use std::path::{Path, PathBuf};

use anyhow::Context;
use uncut_config::usage;
use uncut_protocol::{Origin, OutputId};
use uncut_runtime::review::DOCUMENT_NAME;
use uncut_session::{Entry, PIPED_INPUT, Record, Section, State, role_name_in};

use crate::runner::Prompt;

#[derive(Default)]
pub struct Script {
    pub(super) prompts: Vec<Prompt>,
    /// Where the session worked.
    pub(super) cwd: Option<PathBuf>,
    /// The project's folder for which that stood, if it was in a worktree.
    pub(super) project_cwd: Option<PathBuf>,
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
    /// The same for each review's diff, with its subject.
    diffs: Vec<(usize, OutputId, String)>,
    is_sub_agent: bool,
    /// Why a replay would not be the same work.
    obstacle: Option<&'static str>,
}

impl ScriptReader {
    /// `state` is the one just ahead of `record`.
    pub fn add(&mut self, state: &State, record: &Record) {
        let script = &mut self.script;
        match &record.entry {
            Entry::TurnStarted { cwd } if script.cwd.is_none() => script.cwd = Some(cwd.clone()),
            Entry::Spawned { files, .. } => {
                if !script.prompts.is_empty() {
                    self.obstacle = Some("this sub-agent began with its parent's conversation. Replay the parent");
                }
                (self.is_sub_agent, script.first_checkpoint) = (true, files.clone());
            }
            Entry::Setup(setup) if script.origin.is_none() => script.origin = Some(setup.origin.clone()),
            Entry::Context { section: Section::Role, text, .. } if script.prompts.is_empty() => {
                script.role = role_name_in(text).map(str::to_owned);
            }
            Entry::User(message) => {
                self.positions.push(record.seq);
                script.prompts.push(Prompt {
                    text: message.text.clone(),
                    images: message.images.clone(),
                    output_schema: state.setup_in_force().and_then(|setup| setup.output_schema),
                    goal: state.goal().cloned(),
                    ..Prompt::default()
                });
            }
            Entry::Delivery { showing, .. } if showing.document.as_ref().is_some_and(|d| d.name == PIPED_INPUT) => {
                self.piped.push((script.prompts.len().saturating_sub(1), showing.output));
            }
            Entry::Delivery { showing, .. } if let Some(document) = &showing.document => {
                if let Some(subject) = document.name.strip_prefix(DOCUMENT_NAME)
                    && self.diffs.iter().all(|(_, output, _)| *output != showing.output)
                {
                    self.diffs.push((script.prompts.len(), showing.output, subject.into()));
                } else if self.is_sub_agent && document.name.starts_with("the message from ") {
                    self.obstacle = Some("this sub-agent got messages from others while it worked. Replay the parent");
                }
            }
            Entry::Rewound(rewind) => {
                self.positions.retain(|&seq| seq < rewind.to);
                script.prompts.truncate(self.positions.len());
                self.piped.retain(|&(index, _)| index < script.prompts.len());
                self.diffs.retain(|&(index, ..)| index < script.prompts.len());
            }
            Entry::Checkpoint(id) if script.first_checkpoint.is_none() => script.first_checkpoint = Some(id.clone()),
            Entry::Changes(changes) if changes.undoes.is_none() => script.last_checkpoint = Some(changes.after.clone()),
            Entry::TurnEnded { end, .. } => script.answer = end.answer().unwrap_or_default().to_owned(),
            _ => {}
        }
    }

    /// `folder` is the session's, which holds the piped input.
    pub fn finish(mut self, folder: &Path) -> anyhow::Result<Script> {
        // A review that was resumed got its diff again, with no prompt.
        self.diffs.retain(|&(index, ..)| index < self.script.prompts.len());
        if self.diffs.iter().any(|&(index, ..)| index > 0) {
            self.obstacle = Some("it has a review after other work, whose diff would now differ");
        }
        if let Some(obstacle) = self.obstacle {
            return Err(usage!("the session cannot be run again: {obstacle}."));
        }
        if let Some(((_, output, subject), prompt)) = self.diffs.into_iter().next().zip(self.script.prompts.first_mut())
        {
            let diff = uncut_session::stored_output(folder, output).context("the review's diff is lost")?;
            // The review writes its first sentence itself.
            prompt.text =
                prompt.text.strip_prefix(&format!("Review {subject}.")).unwrap_or(&prompt.text).trim_start().into();
            prompt.review = Some((subject, diff.to_vec()));
        }
        self.script.project_cwd = uncut_session::project_cwd(folder);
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
