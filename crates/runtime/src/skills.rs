//! Skills in a session: their list in the prompt, and `$name`, which adds a skill's whole file.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use uncut_config::skills::{Skill, Skills};
use uncut_protocol::{
    Addition, BYTES_PER_TOKEN, Document, Extension, ExtensionContext, Item, Moment, Outcome, OutputKind, Reaction,
    ToolMode,
};

use crate::model_choice::ModelChoice;

const LEAD: &str = "Skills are instructions for particular tasks. When one fits the task, read its file in full first and \
                    follow it. Paths in a skill are relative to its folder.";

/// The prompt's list of skills. It gets a tenth of the window, and adds a warning to `skills` if that is too little.
pub fn listing(skills: &mut Skills, choice: &ModelChoice) -> String {
    let listed: Vec<_> = skills.usable.iter().filter(|skill| skill.is_listed).collect();
    if listed.is_empty() || choice.info.tool_mode == ToolMode::Constrained {
        return String::new();
    }
    let if_it_fits = |line: fn(&Skill) -> String| {
        let lines: String = listed.iter().map(|skill| line(skill)).collect();
        let fits = lines.len() as u64 / BYTES_PER_TOKEN <= choice.info.context_window / 10;
        fits.then(|| format!("<skills>\n{LEAD}\n{lines}</skills>"))
    };
    if let Some(whole) =
        if_it_fits(|skill| format!("- {}: {} (file: {:?})\n", skill.name, skill.description, skill.path))
    {
        return whole;
    }
    let brief = if_it_fits(|skill| format!("- {} (file: {:?})\n", skill.name, skill.path));
    skills.warnings.push(format!(
        "the list of {} skills needs more than a tenth of the model's window, so the model is told {}. `$name` \
         still loads each. Switch some off in `skills.config`.",
        listed.len(),
        if brief.is_some() { "only their names and files" } else { "of none" }
    ));
    brief.unwrap_or_default()
}

/// Adds a skill's file when the user names it, and again when a compaction has dropped one that is in use.
pub struct Mentions {
    skills: Vec<Skill>,
    /// The most that is added again. Of the others, the model is only reminded.
    room_bytes: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By their places in `skills`, the latest last.
    in_use: Vec<usize>,
    dropped: Vec<usize>,
}

#[async_trait]
impl Extension for Mentions {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        let mut reaction = Reaction::default();
        match moment {
            Moment::Prompt(prompt) => {
                for index in self.named_in(prompt) {
                    let Skill { name, path, .. } = &self.skills[index];
                    match addition(&self.skills[index], "The user named the skill") {
                        Ok(addition) => reaction.additions.push(addition),
                        Err(error) => {
                            let path = path.display();
                            reaction.refusal =
                                Some(format!("cannot read {path}: {error}. Restore it, or leave out ${name}."));
                            break;
                        }
                    }
                    context.events.emit(uncut_protocol::Event::Notice(format!("Using the skill {name}.")));
                    self.state().note_use(index);
                }
            }
            Moment::AfterCall { outcome: Outcome { kind: OutputKind::Document(document), .. }, .. } => {
                for index in (0..self.skills.len()).filter(|index| document.files.contains(&self.skills[*index].path)) {
                    self.state().note_use(index);
                }
            }
            Moment::AfterCompaction { .. } => reaction.additions = self.again(self.state().in_use.clone()),
            Moment::BeforeRequest => reaction.additions = self.again(std::mem::take(&mut self.state().dropped)),
            _ => {}
        }
        reaction
    }
}

impl State {
    fn note_use(&mut self, index: usize) {
        self.in_use.retain(|other| *other != index);
        self.dropped.retain(|other| *other != index);
        self.in_use.push(index);
    }
}

fn heading(skill: &Skill, lead: &str) -> String {
    format!("[{lead} {}. Follow it. This is its file, {:?}:]", skill.name, skill.path)
}

fn addition(skill: &Skill, lead: &str) -> anyhow::Result<Addition> {
    let (text, name) = (skill.text()?, skill.path.display().to_string());
    let reads = vec![uncut_tools::whole_read(&name, &skill.path, text.as_bytes())];
    let document = Document { name, files: vec![skill.path.clone()], reads, ..Document::default() };
    Ok(Addition { heading: heading(skill, lead), bytes: text.into_bytes(), kind: OutputKind::Document(document) })
}

impl Mentions {
    /// `history` says which skills are in use, and which of those the model still has.
    pub fn new(skills: Vec<Skill>, history: &[Arc<Item>], window: u64) -> Self {
        let mentions = Self { skills, room_bytes: window / 8 * BYTES_PER_TOKEN, state: Mutex::default() };
        let texts = history
            .iter()
            .filter_map(|item| if let Item::Message(message) = &**item { Some(&message.text) } else { None });
        let (own, users): (Vec<_>, Vec<_>) = texts.partition(|text| text.starts_with(['[', '<']));
        let mut state = mentions.state();
        for index in users.into_iter().flat_map(|text| mentions.named_in(text)) {
            state.note_use(index);
        }
        let is_there = |skill: &Skill| own.iter().any(|text| text.contains(&heading(skill, "")[1..]));
        state.dropped = state.in_use.iter().copied().filter(|index| !is_there(&mentions.skills[*index])).collect();
        drop(state);
        mentions
    }

    fn again(&self, indexes: Vec<usize>) -> Vec<Addition> {
        let (mut additions, mut room) = (Vec::new(), self.room_bytes);
        for skill in indexes.into_iter().rev().map(|index| &self.skills[index]) {
            let whole =
                addition(skill, "You were using the skill").ok().filter(|whole| whole.bytes.len() as u64 <= room);
            room -= whole.as_ref().map_or(0, |whole| whole.bytes.len() as u64);
            additions.push(whole.unwrap_or_else(|| Addition {
                heading: heading(skill, "You were using the skill"),
                bytes: "It is too long to repeat. Read it again before you go on with its task.".into(),
                kind: OutputKind::default(),
            }));
        }
        additions
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Each once, in the order of the prompt.
    fn named_in(&self, prompt: &str) -> Vec<usize> {
        let mut named = Vec::new();
        for (at, _) in prompt.match_indices('$') {
            if prompt[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '\\' || c == '$') {
                continue;
            }
            // Only ASCII goes on with a name, since some scripts put no space after a word.
            let ends_there = |rest: &str| !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "-_".contains(c));
            let fits = |index: &usize| prompt[at + 1..].strip_prefix(&self.skills[*index].name).is_some_and(ends_there);
            let longest = (0..self.skills.len()).filter(fits).max_by_key(|index| self.skills[*index].name.len());
            named.extend(longest.filter(|index| !named.contains(index)));
        }
        named
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_is_a_whole_name_after_a_dollar() {
        let skill = |name: &str| Skill { name: name.into(), description: "".into(), path: "".into(), is_listed: true };
        let mentions = Mentions::new(["home", "pdf", "pdf:fill", "翻译"].map(skill).into(), &[], 0);
        for (prompt, expected) in [
            ("$pdf, then ($home). And $pdf.", "pdf home"),
            ("$pdf:fill it", "pdf:fill"),
            ("用$pdf和$翻译吧", "pdf 翻译"),
            ("$HOME $pdfs $pdf-x a$pdf \\$pdf $$pdf pdf $", ""),
        ] {
            let names: Vec<_> =
                mentions.named_in(prompt).iter().map(|index| mentions.skills[*index].name.as_str()).collect();
            assert_eq!(names.join(" "), expected, "{prompt}");
        }
    }
}
