//! The `permissions` of a settings file. Its "allow" only spares a question, and never lifts the sandbox.

use std::path::{Path, PathBuf};

use serde_json::Value;
use uncut_network::HostPattern;
use uncut_tools::{Rule, Verdict};

use super::key_case;

/// The tools whose rules mean something here. A rule may name one in any letter case.
const TOOLS: [&str; 12] =
    ["Agent", "Bash", "Edit", "Glob", "Grep", "LS", "Read", "Skill", "Task", "WebFetch", "WebSearch", "Write"];

/// A server's name, and one of its tools or else all.
pub type ServerTools = (String, Option<String>);

#[derive(Debug, Default)]
pub struct Permissions {
    pub rules: Vec<Rule>,
    /// Paths and globs. One that is relative starts at the project's root.
    pub denied_reads: Vec<PathBuf>,
    pub denied_edits: Vec<PathBuf>,
    pub denied_hosts: Vec<String>,
    /// Tools that are denied whole, by Claude Code's names.
    pub denied_tools: Vec<String>,
    pub allowed_server_tools: Vec<ServerTools>,
    pub asked_server_tools: Vec<ServerTools>,
    pub denied_server_tools: Vec<ServerTools>,
    /// What uncut has no equivalent for.
    pub left_out: Vec<String>,
    /// Those of `left_out` that restrict.
    pub lost_restrictions: Vec<String>,
}

impl Permissions {
    pub(super) fn read(json: &Value, root: &Path) -> Result<Self, String> {
        if !json.is_null() && !json.is_object() {
            return Err("`permissions` must be an object with `allow`, `ask` or `deny`".into());
        }
        key_case::check(json, &["allow", "ask", "deny"])?;
        let mut permissions = Self::default();
        for (key, entries) in json.as_object().into_iter().flatten() {
            let verdict = match key.as_str() {
                "allow" => Verdict::Sandboxed,
                "ask" => Verdict::Prompt,
                "deny" => Verdict::Forbidden,
                _ => {
                    permissions.left_out.push(format!("`permissions.{key}`"));
                    continue;
                }
            };
            let malformed = || format!("`permissions.{key}` must be a list of rules, such as [\"Bash(git push *)\"]");
            for entry in entries.as_array().ok_or_else(malformed)? {
                let entry = entry.as_str().ok_or_else(malformed)?.trim();
                if !permissions.add(entry, verdict, root) {
                    permissions.left_out.push(format!("the {key} rule `{entry}`"));
                    permissions.lost_restrictions.extend((verdict != Verdict::Sandboxed).then(|| entry.to_owned()));
                }
            }
        }
        Ok(permissions)
    }

    /// Returns false if uncut has nothing like it.
    fn add(&mut self, entry: &str, verdict: Verdict, root: &Path) -> bool {
        let (tool, subject) = match entry.split_once('(').and_then(|(tool, rest)| Some((tool, rest.strip_suffix(')')?)))
        {
            Some((tool, subject)) => (tool.trim(), Some(subject.trim()).filter(|subject| !["", "*"].contains(subject))),
            None => (entry, None),
        };
        let tool = TOOLS.into_iter().find(|known| known.eq_ignore_ascii_case(tool)).unwrap_or(tool);
        match (tool, subject, verdict) {
            ("Bash", subject, _) => self.rules.push(command_rule(subject.unwrap_or("*"), verdict)),
            _ if let Some(name) = tool.strip_prefix("mcp__") => {
                let (server, tool) = name.split_once("__").unwrap_or((name, "*"));
                let list = match verdict {
                    Verdict::Forbidden => &mut self.denied_server_tools,
                    Verdict::Prompt => &mut self.asked_server_tools,
                    _ => &mut self.allowed_server_tools,
                };
                // Part of a name cannot be told from the whole server's, so a restriction takes in all of that.
                let is_partial = tool != "*" && tool.contains('*');
                if server.contains('*') || (is_partial && verdict == Verdict::Sandboxed) {
                    return false;
                }
                list.push((server.to_owned(), (!tool.contains('*')).then(|| tool.to_owned())));
            }
            // uncut asks about none of these.
            ("Read" | "Grep" | "Glob" | "LS" | "Skill" | "Agent" | "Task", _, Verdict::Sandboxed) => {}
            ("Read", Some(path), Verdict::Forbidden) => self.denied_reads.push(place(path, root)),
            ("Edit" | "Write", Some(path), Verdict::Forbidden) => self.denied_edits.push(place(path, root)),
            ("WebFetch", Some(subject), Verdict::Forbidden) if let Some(host) = subject.strip_prefix("domain:") => {
                if host.trim().parse::<HostPattern>().is_err() {
                    return false;
                }
                self.denied_hosts.push(host.trim().to_owned());
            }
            (_, None, Verdict::Forbidden) => self.denied_tools.push(tool.to_owned()),
            _ => return false,
        }
        true
    }
}

fn command_rule(subject: &str, verdict: Verdict) -> Rule {
    // A rule that was copied from a web page may have no-break spaces.
    let subject = subject.replace('\u{a0}', " ");
    let glob = subject.strip_suffix(":*").map_or_else(|| subject.clone(), |start| format!("{start} *"));
    let start = glob.strip_suffix(" *");
    // A rule on the first words also finds them behind options, as in `git -C x push`. One that restricts is safe to widen.
    let first_words = start.or((verdict != Verdict::Sandboxed).then_some(&glob)).filter(|words| !words.contains('*'));
    match first_words.and_then(shlex::split).filter(|words| !words.is_empty()) {
        Some(words) => Rule {
            pattern: words.into_iter().map(|word| vec![word]).collect(),
            glob: None,
            verdict,
            justification: None,
        },
        None => {
            let unquoted = shlex::split(&glob).map_or(glob.clone(), |words| words.join(" "));
            Rule { pattern: Vec::new(), glob: Some(unquoted), verdict, justification: None }
        }
    }
}

/// `//x` is absolute, `/x` starts at the root, and a bare `x` matches at any depth.
fn place(pattern: &str, root: &Path) -> PathBuf {
    // A folder stands for all that is in it.
    let pattern = pattern.strip_suffix("/**").filter(|folder| !["", "/", ".", "~"].contains(folder)).unwrap_or(pattern);
    match pattern.strip_prefix('/') {
        Some(rest) if rest.starts_with('/') => rest.into(),
        Some(rest) => root.join(rest),
        None if pattern.starts_with("~/") || pattern.starts_with("**/") => pattern.into(),
        None => pattern.strip_prefix("./").map_or_else(|| format!("**/{pattern}").into(), Into::into),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_command_rule_matches_what_claude_code_documents() {
        for (subject, command, matches) in [
            ("ls:*", "ls -l", true),
            ("ls *", "ls", true),
            ("ls *", "lsof", false),
            ("ls*", "lsof", true),
            ("make lint", "make lint", true),
            ("make lint", "make lint install", false),
            ("git * main", "git push origin main", true),
            ("git * main", "git push origin next", false),
            ("*", "anything at all", true),
        ] {
            let words: Vec<_> = command.split(' ').collect();
            assert_eq!(command_rule(subject, Verdict::Sandboxed).matches(&words), matches, "{subject}: {command}");
        }
    }

    #[test]
    fn a_denial_holds_however_it_is_typed_or_is_named() {
        let read = |json| Permissions::read(&json, "/".as_ref());
        let deny =
            ["bash(git\u{a0}push:*)", "EDIT", "WebFetch(domain:a.example)", "WebFetch(domain:https://b.example/)"];
        let permissions = read(json!({"deny": deny})).unwrap();
        assert!(permissions.rules[0].matches(&["git", "push"]));
        assert_eq!(permissions.denied_tools, ["Edit"]);
        assert_eq!(permissions.denied_hosts, ["a.example"]);
        assert_eq!(permissions.lost_restrictions, deny[3..]);
        assert_eq!(read(json!({"Deny": deny})).unwrap_err(), "`Deny` must be written `deny`");
        assert!(read(json!(deny)).is_err());
    }

    #[test]
    fn each_kind_of_path_starts_where_it_should_and_the_rest_is_named() {
        let deny = ["Read(./.env)", "Read(secrets/**)", "Read(/a)", "Read(//b)", "Read(~/c)", "Skill(deploy)"];
        let read = Permissions::read(&json!({"deny": deny, "defaultMode": "plan"}), "/root".as_ref()).unwrap();
        assert_eq!(read.denied_reads, [".env", "**/secrets", "/root/a", "/b", "~/c"].map(PathBuf::from));
        assert_eq!((read.left_out.len(), &read.lost_restrictions[..]), (2, &["Skill(deploy)".to_owned()][..]));
        assert!(Permissions::read(&json!({"deny": "Bash"}), "/".as_ref()).is_err());
    }
}
