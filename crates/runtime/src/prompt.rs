//! The words that come ahead of the request. No clock time or session id is among them, so that
//! sessions in one project share a cached prefix.

use std::path::Path;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use uncut_config::input_file::read_text;
use uncut_config::instructions::{self, InstructionFile, MAX_INSTRUCTION_BYTES};
use uncut_config::{Config, usage};
use uncut_protocol::{BYTES_PER_TOKEN, ModelTraits, ToolMode};
use uncut_providers::PromptFamily;
use uncut_session::Section;

use crate::model_choice::ModelChoice;

pub fn base(config: &Config, choice: &ModelChoice, traits: &ModelTraits) -> anyhow::Result<String> {
    if let Some(path) = &config.values.model_instructions_file {
        return named_file(config, "model_instructions_file", path);
    }
    if choice.info.tool_mode == ToolMode::Constrained {
        return Ok(include_str!("../prompts/constrained.md").trim_end().to_owned());
    }
    if traits.is_small && traits.tool_mode == ToolMode::Function && !traits.writes_patches {
        return Ok(include_str!("../prompts/small.md").into());
    }
    let tools = match choice.info.prompt_family {
        _ if choice.info.tool_mode == ToolMode::Code => include_str!("../prompts/code.md"),
        PromptFamily::Gpt => include_str!("../prompts/gpt.md"),
        PromptFamily::Claude => include_str!("../prompts/claude.md"),
        PromptFamily::Generic => include_str!("../prompts/generic.md"),
    };
    let searching = match traits.tool_mode {
        _ if traits.searches_with_rg => "Search with `rg`, and list files with `rg --files`.",
        ToolMode::Code => "Find text with `tools.search`, and files with `tools.list_files`.",
        _ => "Find text with `search`, and files with `list_files`.",
    };
    Ok(format!("{}\n{tools}- {searching}\n", include_str!("../prompts/core.md")))
}

/// The user's own request for a summary, if there is one.
pub fn for_compaction(config: &Config) -> anyhow::Result<Option<String>> {
    match (&config.values.compact_prompt, &config.values.experimental_compact_prompt_file) {
        (None, Some(path)) => named_file(config, "experimental_compact_prompt_file", path).map(Some),
        (text, _) => Ok(text.clone()),
    }
}

fn named_file(config: &Config, key: &str, path: &Path) -> anyhow::Result<String> {
    let path = config.resolve_path(&[key], path);
    read_text(&path, MAX_INSTRUCTION_BYTES).map_err(|error| usage!("cannot read `{key}`, {}: {error}", path.display()))
}

/// The layers after the base prompt, in order. An empty one is left out of the prompt.
pub fn sections(
    config: &Config,
    choice: &ModelChoice,
    permissions: String,
    skills: String,
) -> anyhow::Result<[(Section, String); 5]> {
    // A model that needs constrained decoding is led astray by every extra sentence.
    let unless_constrained = |text| if choice.info.tool_mode == ToolMode::Constrained { String::new() } else { text };
    Ok([
        (Section::Permissions, unless_constrained(permissions)),
        (Section::DeveloperInstructions, config.values.developer_instructions.clone().unwrap_or_default()),
        (Section::ProjectInstructions, project_instructions(config, choice)?),
        (Section::Skills, skills),
        (Section::Environment, unless_constrained(environment(config))),
    ])
}

/// The AGENTS.md files of the home and of the folders down to the working one, as they are now.
pub fn project_instructions(config: &Config, choice: &ModelChoice) -> anyhow::Result<String> {
    let files = instructions::discover(config)?;
    check_fit(&files, choice.info.context_window)?;
    let tagged = |file: &InstructionFile| {
        format!(
            "<instructions file=\"{}\">\n{}\n</instructions>",
            file.path.display(),
            file.text.trim_end_matches('\n')
        )
    };
    Ok(files.iter().map(tagged).collect::<Vec<_>>().join("\n\n"))
}

fn environment(config: &Config) -> String {
    let shell = uncut_config::environment::shell_program();
    let (cwd, shell, date) = (config.cwd.display(), shell.display(), today());
    format!(
        "<environment>\nWorking folder: {cwd}\nShell: {shell}\nSystem: {}\nDate: {date}\n</environment>",
        std::env::consts::OS
    )
}

/// Asking jiff for the system's zone would have it list the whole database of zones, on the way to the first request.
fn today() -> Date {
    let from_file = || TimeZone::tzif("Local", &std::fs::read("/etc/localtime").ok()?).ok();
    let zone = if std::env::var_os("TZ").is_none() { from_file() } else { None };
    zone.unwrap_or_else(TimeZone::system).to_datetime(Timestamp::now()).date()
}

/// Instructions are never shortened, so ones that leave no room to work are refused.
fn check_fit(files: &[InstructionFile], window: u64) -> anyhow::Result<()> {
    let tokens = files.iter().map(|file| file.text.len() as u64).sum::<u64>() / BYTES_PER_TOKEN;
    match files.iter().max_by_key(|file| file.text.len()) {
        Some(largest) if tokens > window / 4 * 3 => Err(usage!(
            "the AGENTS.md files hold about {tokens} tokens, which leaves no room in a window of {window}. \
             Shorten {}, or use a model with a larger window.",
            largest.path.display()
        )),
        _ => Ok(()),
    }
}
