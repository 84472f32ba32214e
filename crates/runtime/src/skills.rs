//! Skills in a session: their list in the prompt, and `$name`, which adds a skill's whole file.

use async_trait::async_trait;
use uncut_config::skills::{Skill, Skills};
use uncut_protocol::{
    Addition, BYTES_PER_TOKEN, Document, Extension, ExtensionContext, Moment, OutputKind, Reaction, ToolMode,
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

pub struct Mentions(pub Vec<Skill>);

#[async_trait]
impl Extension for Mentions {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        let Moment::Prompt(prompt) = moment else { return Reaction::default() };
        let mut reaction = Reaction::default();
        for skill in self.named_in(prompt) {
            let Skill { name, path, .. } = skill;
            let text = match skill.text() {
                Ok(text) => text,
                Err(error) => {
                    let refusal = format!("cannot read {}: {error}. Restore it, or leave out ${name}.", path.display());
                    return Reaction { refusal: Some(refusal), ..Reaction::default() };
                }
            };
            context.events.emit(uncut_protocol::Event::Notice(format!("Using the skill {name}.")));
            let file_name = path.display().to_string();
            let reads = vec![uncut_tools::whole_read(&file_name, path, text.as_bytes())];
            let document = Document { name: file_name, files: vec![path.clone()], reads, ..Document::default() };
            reaction.additions.push(Addition {
                heading: format!("[The user named the skill {name}. Follow it. This is its file, {path:?}:]"),
                bytes: text.into_bytes(),
                kind: OutputKind::Document(document),
            });
        }
        reaction
    }
}

impl Mentions {
    /// Each once, in the order of the prompt.
    fn named_in(&self, prompt: &str) -> Vec<&Skill> {
        let mut named: Vec<&Skill> = Vec::new();
        for (at, _) in prompt.match_indices('$') {
            if prompt[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '\\' || c == '$') {
                continue;
            }
            // Only ASCII goes on with a name, since some scripts put no space after a word.
            let ends_there = |rest: &str| !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "-_".contains(c));
            let fitting =
                self.0.iter().filter(|skill| prompt[at + 1..].strip_prefix(&skill.name).is_some_and(ends_there));
            let longest = fitting.max_by_key(|skill| skill.name.len());
            named.extend(longest.filter(|skill| named.iter().all(|earlier| earlier.name != skill.name)));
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
        let mentions = Mentions(["home", "pdf", "pdf:fill", "翻译"].map(skill).into());
        for (prompt, expected) in [
            ("$pdf, then ($home). And $pdf.", "pdf home"),
            ("$pdf:fill it", "pdf:fill"),
            ("用$pdf和$翻译吧", "pdf 翻译"),
            ("$HOME $pdfs $pdf-x a$pdf \\$pdf $$pdf pdf $", ""),
        ] {
            let names: Vec<_> = mentions.named_in(prompt).iter().map(|skill| skill.name.as_str()).collect();
            assert_eq!(names.join(" "), expected, "{prompt}");
        }
    }
}
