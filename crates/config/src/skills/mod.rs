//! Skills: folders of instructions that the model reads when a task calls for them, or the user names with `$name`.

mod discover;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use uncut_sandbox::Policy;

use crate::config::Config;
use crate::front_matter::FrontMatter;
use crate::hidden;
use crate::input_file::read_text;
use crate::values::SkillSwitch;

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_NAME_CHARS: usize = 128;

#[derive(Debug, Clone)]
pub struct Skill {
    /// Holds no white space.
    pub name: String,
    /// One line.
    pub description: String,
    pub path: PathBuf,
    /// Whether the model is told of it. If not, only `$name` loads it.
    pub is_listed: bool,
}

pub struct Skills {
    /// Sorted by name.
    pub usable: Vec<Skill>,
    /// Each with the reason.
    pub left_out: Vec<(Skill, &'static str)>,
    pub warnings: Vec<String>,
}

impl Skills {
    pub fn discover(config: &Config) -> Self {
        let found = discover::search(config);
        let (mut by_name, mut left_out, mut warnings) = (BTreeMap::new(), Vec::new(), found.warnings);
        let policy = LazyCell::new(|| hidden::read_policy(config));
        for path in found.files {
            let is_under_review = config.base_files.as_ref().is_some_and(|base| base.changed_path(&path).is_some());
            match Skill::read(&path, &policy) {
                Ok(skill) if is_under_review => left_out.push((skill, "the change under review alters it")),
                Ok(skill) if skill.is_switched_off(config) => left_out.push((skill, "switched off in skills.config")),
                Ok(skill) if by_name.contains_key(&skill.name) => left_out.push((skill, "a nearer skill has its name")),
                Ok(skill) => drop(by_name.insert(skill.name.clone(), skill)),
                Err(error) => warnings.push(format!("the skill {} is left out: {error}.", path.display())),
            }
        }
        Self { usable: by_name.into_values().collect(), left_out, warnings }
    }
}

impl Skill {
    fn read(path: &Path, policy: &Policy) -> anyhow::Result<Self> {
        ensure!(policy.check(&path.canonicalize()?, false).is_ok(), "`deny_read` hides it");
        let text = read_file(path)?;
        let (fields, _) = FrontMatter::split(&text)?;
        let joined = |text: String, gap| text.split_whitespace().collect::<Vec<_>>().join(gap);
        let description = fields.string("description").context("its front matter needs a `description`")?;
        let folder_name = || Some(path.parent()?.file_name()?.to_string_lossy().into_owned());
        let name = joined(fields.string("name").or_else(folder_name).unwrap_or_default(), "-");
        ensure!(
            (1..=MAX_NAME_CHARS).contains(&name.chars().count()),
            "give it a `name` of 1 to {MAX_NAME_CHARS} characters"
        );

        let codex_settings = read_file(&path.with_file_name("agents/openai.yaml")).unwrap_or_default();
        let is_listed = fields.flag("disable-model-invocation") != Some(true)
            && FrontMatter::parse(&codex_settings).section("policy").flag("allow_implicit_invocation") != Some(false);
        Ok(Self { name, description: joined(description, " "), path: path.to_owned(), is_listed })
    }

    /// The whole file, as it is now.
    pub fn text(&self) -> anyhow::Result<String> {
        read_file(&self.path)
    }

    fn is_switched_off(&self, config: &Config) -> bool {
        let is_here = |path: &PathBuf| {
            let named = config.resolve_path(&["skills", "config"], path).canonicalize().ok();
            self.path.ancestors().take(2).any(|own| named.is_some() && own.canonicalize().ok() == named)
        };
        let names_it =
            |switch: &&SkillSwitch| switch.name.as_ref() == Some(&self.name) || switch.path.iter().any(is_here);
        config.values.skills.config.iter().rfind(names_it).is_some_and(|switch| !switch.enabled)
    }
}

fn read_file(path: &Path) -> anyhow::Result<String> {
    // Opening a pipe would wait for ever.
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    Ok(read_text(path, MAX_FILE_BYTES)?)
}
