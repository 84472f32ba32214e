//! What the model is told of a refusal: what it was, and the narrowest thing that would allow it.

use std::ffi::OsString;
use std::path::PathBuf;

use uncut_sandbox::Denied;

/// What git prints when it cannot sign, with GnuPG or with an SSH key.
const SIGNING_FAILURES: [&str; 5] = [
    "gpg failed to sign the data",
    "Couldn't load public key",
    "Couldn't get agent socket",
    "Couldn't sign message",
    "No private key found for",
];
/// What a program says when it has no login, in lower case.
const LOGIN_FAILURES: [&str; 5] = ["401", "authenticat", "credentials", "eneedauth", "unauthorized"];

pub enum Refused {
    Network,
    /// There is a network, and the program did not use the way to it.
    PastTheProxy,
    GitConfig(PathBuf),
    File(PathBuf, Denied),
}

impl Refused {
    pub fn is_network(&self) -> bool {
        matches!(self, Self::Network | Self::PastTheProxy)
    }
}

pub fn for_refusal(refused: &Refused, can_ask: bool) -> String {
    let what = if refused.is_network() { "network access" } else { "access to a file" };
    let next = match refused {
        Refused::Network => leaving(can_ask, "its first words"),
        Refused::PastTheProxy => format!(
            "The only way out is the HTTP proxy in $https_proxy, which this program did not use. Point it there (for Node.js, \
             NODE_USE_ENV_PROXY=1), or use an https:// address. {}",
            leaving(can_ask, "its first words")
        ),
        Refused::GitConfig(path) => format!(
            "{} is read-only, because git runs the programs that it names. `git switch -c NAME --no-track START`, \
             `git push REMOTE NAME` and `git -c KEY=VALUE` do without it. {}",
            path.display(),
            leaving(can_ask, "its first words")
        ),
        Refused::File(path, Denied::NotWritable) => {
            let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) }.display();
            match can_ask {
                true => {
                    format!("If the task needs it, run it again with extra_folder \"{folder}\" and a justification.")
                }
                false => format!("Nobody can approve more in this run. The user can allow it with --add-dir {folder}."),
            }
        }
        Refused::File(path, Denied::Hidden) => {
            format!(
                "{} may hold secrets, and is hidden. The user can take it out of `deny_read`, or else list it in `allow_read`.",
                path.display()
            )
        }
        Refused::File(path, Denied::OutsideRole) => {
            format!(
                "Your role's commands may not change {}. If it is one of your files, use an edit tool.",
                path.display()
            )
        }
        Refused::File(path, Denied::Protected) => {
            format!("{} is kept read-only. {}", path.display(), leaving(can_ask, "its first words"))
        }
    };
    format!("The sandbox appears to have denied this command {what}. {next}")
}

pub fn for_signing(failure: &str, can_ask: bool) -> Option<String> {
    SIGNING_FAILURES.iter().any(|sign| failure.contains(sign)).then(|| {
        let next = leaving(can_ask, r#"["git", "commit"]"#);
        format!("Git cannot sign here, since the sandbox hides the user's keys and their agent. Do not turn signing off. {next}")
    })
}

/// Names the withheld variables that the command uses, or that the output of its failure points to.
pub fn for_variables(withheld: &[OsString], command: &str, failure: Option<&str>) -> Option<String> {
    let has_word = |text: &str, word: &str| {
        text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|other| other.eq_ignore_ascii_case(word))
    };
    let lacks_login =
        failure.map(str::to_ascii_lowercase).is_some_and(|text| LOGIN_FAILURES.iter().any(|it| text.contains(it)));
    let is_missed = |name: &&str| {
        let program = name.split('_').next().unwrap_or(name);
        ["$", "${", "printenv "].iter().any(|lead| command.contains(&format!("{lead}{name}")))
            || failure.is_some_and(|text| has_word(text, name))
            || (lacks_login && has_word(command, program))
    };
    let missed: Vec<_> = withheld.iter().filter_map(|name| name.to_str()).filter(is_missed).collect();
    (!missed.is_empty()).then(|| {
        format!("The sandbox withholds credentials. If this needs one, the user can set shell_environment_policy.pass = {missed:?}.")
    })
}

fn leaving(can_ask: bool, prefix: &str) -> String {
    match can_ask {
        true => "If the task needs it, run the command again with sandbox_permissions \"require_escalated\" and a justification.".into(),
        false => format!("Nobody can approve more in this run. The user can let it out with a prefix_rule for {prefix}."),
    }
}
