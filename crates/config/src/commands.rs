//! The user's own slash commands: Markdown files whose text is sent in place of `/name arguments`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::ensure;
use regex::{Captures, Regex};
use uncut_text::first_line;

use crate::config::Config;
use crate::front_matter::FrontMatter;
use crate::input_file::read_text;
use crate::instructions::MAX_INSTRUCTION_BYTES;
use crate::skills::Skills;
use crate::{claude, hidden, markdown_files};

pub struct Command {
    pub name: String,
    pub path: PathBuf,
    is_skill: bool,
}

/// By name. A skill hides a command, the home's hides the project's, and uncut's hides Claude Code's.
pub fn discover(config: &Config) -> BTreeMap<String, Command> {
    let project = (!config.distrusts_project()).then_some(&config.project_root);
    let in_project = [".claude", ".uncut"].map(|name| Some(project?.join(name)));
    let mut commands = BTreeMap::new();
    for folder in in_project.into_iter().chain([claude::home(), Some(config.home.clone())]).flatten() {
        let folder = folder.join("commands");
        for path in markdown_files::below(&folder) {
            let name =
                path.strip_prefix(&folder).unwrap_or(&path).with_extension("").to_string_lossy().replace('/', ":");
            let name = name.split_whitespace().collect::<Vec<_>>().join("-");
            commands.insert(name.clone(), Command { name, path, is_skill: false });
        }
    }
    for skill in Skills::discover(config).usable {
        commands.insert(skill.name.clone(), Command { name: skill.name, path: skill.path, is_skill: true });
    }
    commands
}

/// The name and the arguments, if `text` has the form of a command.
pub fn split(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('/')?;
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    (!name.is_empty() && !name.contains('/')).then_some((name, arguments.trim()))
}

/// Split as by a shell. An apostrophe in a sentence must not lose them all.
pub fn words(arguments: &str) -> Vec<String> {
    let as_by_shell = shlex::split(arguments).filter(|_| !arguments.contains('#'));
    as_by_shell.unwrap_or_else(|| arguments.split_whitespace().map(str::to_owned).collect())
}

impl Command {
    /// One line, with any hint at the arguments.
    pub fn description(&self, config: &Config) -> String {
        let text = self.read(config).unwrap_or_default();
        let (front, body) = parts(&text);
        let description = first_line(front.string("description").as_deref().unwrap_or(body).trim(), 200);
        front.string("argument-hint").map_or(description.clone(), |hint| format!("{hint}  {description}"))
    }

    /// The message that it stands for.
    pub fn expand(&self, config: &Config, arguments: &str, session_id: &str) -> anyhow::Result<String> {
        let text = self.read(config)?;
        let (front, body) = parts(&text);
        ensure!(!body.trim().is_empty(), "it has no text");
        let folder = self.path.parent().unwrap_or(Path::new("")).display().to_string();
        let body = body
            .replace("${CLAUDE_SKILL_DIR}", &folder)
            .replace("${CLAUDE_PROJECT_DIR}", &config.project_root.to_string_lossy())
            .replace("${CLAUDE_SESSION_ID}", session_id);
        let names: Vec<_> =
            front.list("arguments").unwrap_or_default().join(" ").split_whitespace().map(str::to_owned).collect();
        let filled = fill_in(body.trim(), arguments, &names);
        Ok(if self.is_skill {
            format!("Follow the skill {}, whose files are in {folder}:\n\n{filled}", self.name)
        } else {
            filled
        })
    }

    /// A repository could link a command to a secret.
    fn read(&self, config: &Config) -> anyhow::Result<String> {
        ensure!(
            hidden::read_policy(config).check(&self.path.canonicalize()?, false).is_ok(),
            "it leads to a hidden file"
        );
        Ok(read_text(&self.path, MAX_INSTRUCTION_BYTES)?)
    }
}

fn parts(text: &str) -> (FrontMatter<'_>, &str) {
    FrontMatter::split(text).unwrap_or_else(|_| (FrontMatter::parse(""), text))
}

#[expect(clippy::expect_used, reason = "the pattern is fixed, and tests use it")]
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\\\$|\$[0-9]+[.,][0-9]|\$ARGUMENTS\[(?<index>[0-9]+)\]|\$(?<number>[0-9]+)|\$(?<name>[A-Za-z_][A-Za-z0-9_]*)|(?m:(?<space>^|[ \t])!`(?<command>[^`\n]+)`)";
    Regex::new(pattern).expect("the pattern is valid")
});

/// In one pass, so that nothing in the arguments is taken for a placeholder.
fn fill_in(body: &str, arguments: &str, names: &[String]) -> String {
    let words = words(arguments);
    // Claude Code now counts from 0, and most published commands from 1.
    let first =
        usize::from(!PLACEHOLDER.captures_iter(body).any(|found| &found[0] == "$0" || found.name("index").is_some()));
    let mut uses_arguments = false;
    let filled = PLACEHOLDER.replace_all(body, |found: &Captures| {
        let part = |name| found.name(name).map(|part| part.as_str());
        let number = |name| part(name)?.parse::<usize>().ok();
        if let Some(command) = part("command") {
            // The model runs it, so that the sandbox and the rules apply.
            return format!("{}(run `{}` for this)", &found["space"], command.replace("$ARGUMENTS", arguments));
        }
        let place = number("index").or(number("number").and_then(|number| number.checked_sub(first)));
        let place = place.or(names.iter().position(|name| Some(name.as_str()) == part("name")));
        let value = if part("name") == Some("ARGUMENTS") {
            Some(arguments)
        } else {
            place.and_then(|place| words.get(place)).map(String::as_str)
        };
        uses_arguments |= value.is_some();
        value.unwrap_or(if &found[0] == r"\$" { "$" } else { &found[0] }).to_owned()
    });
    if uses_arguments || arguments.is_empty() { filled.into() } else { format!("{filled}\n\nARGUMENTS: {arguments}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_fill_their_places_once_and_are_never_dropped() {
        for (body, arguments, filled) in [
            ("Move $1 to $2.", "a 'b c'", "Move a to b c."),
            ("Move $0 to $1.", "a b", "Move a to b."),
            ("Take $ARGUMENTS[1], not $9.", "a b", "Take b, not $9."),
            ("Fix $ARGUMENTS.", "the $1 price", "Fix the $1 price."),
            (r"It costs \$1, $who.", "Ann's", "It costs $1, Ann's."),
            ("Use $HOME.", "#12", "Use $HOME.\n\nARGUMENTS: #12"),
            ("Status: !`git status`", "", "Status: (run `git status` for this)"),
        ] {
            assert_eq!(fill_in(body, arguments, &["who".into()]), filled);
        }
    }
}
