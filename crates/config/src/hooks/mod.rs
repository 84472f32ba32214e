//! Reading hooks from `hooks.json` and `[hooks]`. A mistake is an error, since the hook may be a guard.

mod hook;

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

pub use self::hook::{Hook, HookEvent, Matcher, SHORT_TIMEOUT};
use crate::config::Config;
use crate::input_file::read_if_present;
use crate::values::hooks::{Handler, HookTable, UnknownFields};
use crate::{claude, project_commands, restrictions, usage};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_HOOKS: usize = 200;
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
const SHAPE: &str = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "…"}]}]}}"#;
/// Fields of other agents' files that change nothing here.
const HARMLESS: [&str; 5] = ["description", "$schema", "name", "commandWindows", "command_windows"];
/// The events that can block, and what people and other agents call them.
const GUARD_NAMES: [&str; 8] =
    ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "PreTool", "PreToolCall", "BeforeTool", "BeforeToolUse"];

#[derive(Default)]
pub struct Loaded {
    pub hooks: Vec<Hook>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `hooks`")]
struct File {
    hooks: Option<HookTable>,
    #[serde(flatten)]
    others: UnknownFields,
}

/// The home's file, a trusted project's, then each layer of configuration.
pub fn load(config: &Config) -> anyhow::Result<Loaded> {
    let is_guard = |name: &String| HookEvent::named(name).is_some_and(HookEvent::can_block);
    if config.has_unapproved_commands && project_commands::hook_events(&config.project_root).iter().any(is_guard) {
        return Err(usage!("the project has hooks that guard the work, and {}", config.why_unapproved()));
    }
    let mut loaded = Loaded::default();
    loaded.add_file(&config.home.join("hooks.json"))?;
    match config.project_folder().map(|folder| folder.join("hooks.json")).filter(|path| path.exists()) {
        Some(path) if config.trusts_project_commands() => loaded.add_file(&path)?,
        // The configuration has warned of that.
        Some(_) if config.trusts_project() => {}
        Some(path) => loaded.warnings.push(Config::untrusted_warning(&path)),
        None => {}
    }
    for file in config.claude.settings.iter().filter(|_| config.trusts_project_commands()) {
        let (hooks, left_out) = from_claude(file);
        let place = file.path.display().to_string();
        loaded
            .warnings
            .extend(left_out.iter().filter(|(_, guards)| *guards).map(|(what, _)| format!("{place}: {what}.")));
        loaded
            .add_table(&place, serde_json::from_value(hooks).map_err(|error| usage!("{place}: `hooks`: {error}"))?)?;
    }
    for (place, table) in config.in_each_layer(&["hooks"]) {
        loaded.add_table(&place, table.clone().try_into()?)?;
    }
    Ok(loaded)
}

/// The hooks of Claude Code's that uncut can run. Also names the others, and says of each whether it could have blocked.
pub fn from_claude(file: &claude::Settings) -> (Value, Vec<(String, bool)>) {
    let (mut hooks, mut left_out) = (file.hooks().cloned().unwrap_or_else(|| serde_json::json!({})), Vec::new());
    if let Some(events) = hooks.as_object_mut() {
        events.retain(|name, groups| {
            let Some(event) = HookEvent::named(name) else {
                left_out.push((format!("the hooks for `{name}` never run, since uncut has no such event"), false));
                return false;
            };
            for handlers in
                groups.as_array_mut().into_iter().flatten().filter_map(|group| group.get_mut("hooks")?.as_array_mut())
            {
                for other in
                    handlers.extract_if(.., |handler| handler["type"].as_str().is_some_and(|kind| kind != "command"))
                {
                    left_out.push((format!("a {event} hook of type {} never runs", other["type"]), event.can_block()));
                }
                for handler in handlers.iter_mut().filter_map(Value::as_object_mut) {
                    handler.insert("perFile".into(), true.into());
                }
            }
            true
        });
    }
    (hooks, left_out)
}

/// Whether uncut could start with this file.
pub(crate) fn check(path: &Path) -> anyhow::Result<()> {
    Loaded::default().add_file(path)
}

impl Loaded {
    fn add_file(&mut self, path: &Path) -> anyhow::Result<()> {
        let place = path.display().to_string();
        let Some(text) = read_if_present(path, MAX_FILE_BYTES)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(());
        };
        let malformed = |problem: String| usage!("{place}: {problem}. It must be plain JSON, in the form {SHAPE}");
        let file: File = serde_json::from_str(&text).map_err(|error| malformed(error.to_string()))?;
        if let Some(event) = file.others.keys().find(|name| HookEvent::named(name).is_some()) {
            return Err(malformed(format!("`{event}` is outside `hooks`")));
        }
        if let Some(name) = file.others.keys().find(|name| restrictions::resembles(name, &["hooks"])) {
            return Err(malformed(format!("`{name}` must be `hooks`")));
        }
        self.note_unknown(&place, &file.others);
        self.add_table(&place, file.hooks.unwrap_or_default())
    }

    fn add_table(&mut self, place: &str, table: HookTable) -> anyhow::Result<()> {
        for (name, groups) in table.0 {
            let Some(event) = HookEvent::named(&name) else {
                let known = HookEvent::ALL.map(|event| event.to_string()).join(", ");
                let problem = format!("{place}: the hooks for `{name}` never run. The events are {known}.");
                if restrictions::resembles(&name, &GUARD_NAMES) {
                    return Err(usage!("{problem}"));
                }
                self.warnings.push(problem);
                continue;
            };
            for group in groups {
                self.note_unknown(place, &group.others);
                let pattern = group.matcher.unwrap_or_default();
                let matcher = Matcher::new(&pattern)
                    .map_err(|error| usage!("{place}: correct the {event} matcher {pattern:?}: {error}"))?;
                for handler in group.hooks {
                    self.add(place, event, &matcher, handler)?;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, place: &str, event: HookEvent, matcher: &Matcher, handler: Handler) -> anyhow::Result<()> {
        if let Some(kind) = handler.r#type.filter(|kind| kind != "command") {
            let problem = format!("{place}: a {event} hook of type {kind:?} never runs. Use \"command\".");
            if event.can_block() {
                return Err(usage!("{problem}"));
            }
            self.warnings.push(problem);
            return Ok(());
        }
        self.note_unknown(place, &handler.others);
        let command = handler.command.filter(|command| !command.trim().is_empty());
        let command = command.ok_or_else(|| usage!("{place}: a {event} hook has no `command`. Give it one."))?;
        let command = match handler.args {
            Some(arguments) => {
                [command].iter().chain(&arguments).map(|word| as_one_word(word)).collect::<Vec<_>>().join(" ")
            }
            None => command,
        };
        let timeout = match handler.timeout {
            None => event.default_timeout(),
            Some(written) => duration(&written).ok_or_else(|| {
                usage!(
                    "{place}: a {event} hook has the `timeout` {written}. Give seconds, above 0 and at most \
                     {MAX_TIMEOUT_SECONDS}."
                )
            })?,
        };
        if self.hooks.len() == MAX_HOOKS {
            return Err(usage!("{place}: there are more than {MAX_HOOKS} hooks. Join some into one script."));
        }
        self.hooks.push(Hook {
            event,
            matcher: matcher.clone(),
            command,
            timeout,
            status: handler.status_message,
            in_background: handler.r#async == Some(true),
            condition: handler.r#if,
            is_per_file: handler.per_file == Some(true),
            place: place.to_owned(),
        });
        Ok(())
    }

    fn note_unknown(&mut self, place: &str, fields: &UnknownFields) {
        let unknown = fields.keys().filter(|name| !HARMLESS.contains(&name.as_str()));
        self.warnings.extend(unknown.map(|name| format!("{place}: the unknown hook field `{name}` is ignored.")));
    }
}

fn duration(seconds: &Value) -> Option<Duration> {
    let seconds = seconds.as_f64().or_else(|| seconds.as_str()?.trim().parse().ok())?;
    (seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS).then(|| Duration::from_secs_f64(seconds))
}

/// Quoted for the shell, which may still fill in the project's folder.
fn as_one_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''").replace("${CLAUDE_PROJECT_DIR}", r#"'"$CLAUDE_PROJECT_DIR"'"#))
}
