//! `shell_environment_policy`: which of uncut's environment variables commands see.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::credentials::is_credential;

const CORE: &[&str] =
    &["HOME", "LANG", "LC_*", "LOGNAME", "PATH", "SHELL", "TEMP", "TMP", "TMPDIR", "TZ", "USER", "USERNAME"];
const LIKELY_SECRETS: &[&str] = &["*KEY*", "*SECRET*", "*TOKEN*"];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct EnvironmentPolicy {
    inherit: Inherit,
    ignore_default_excludes: Option<bool>,
    exclude: Vec<String>,
    include_only: Vec<String>,
    pass: Vec<String>,
    filters: BTreeMap<String, Filter>,
    set: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Inherit {
    #[default]
    All,
    Core,
    None,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Filter {
    Include,
    Exclude,
}

impl EnvironmentPolicy {
    pub(crate) fn apply(&self, inherited: impl Iterator<Item = (OsString, OsString)>) -> Vec<(OsString, OsString)> {
        let base = patterns(match self.inherit {
            Inherit::All => &["*"],
            Inherit::Core => CORE,
            Inherit::None => &[],
        });
        let mut excluded = patterns(self.exclude.iter().chain(self.filtered(Filter::Exclude)));
        if self.ignore_default_excludes == Some(false) {
            excluded.extend(patterns(LIKELY_SECRETS));
        }
        let only = patterns(self.include_only.iter().chain(self.filtered(Filter::Include)));
        let passes = |name: &str| {
            let is_in = |patterns: &[WildMatch]| patterns.iter().any(|pattern| pattern.matches(name));
            is_in(&base) && !is_in(&excluded) && (only.is_empty() || is_in(&only)) && !self.set.contains_key(name)
        };
        let kept = inherited.filter(|(name, _)| passes(&name.to_string_lossy()));
        kept.chain(self.set.iter().map(|(name, value)| (name.into(), value.into()))).collect()
    }

    /// Those of the variables that hold credentials, and that no setting lets into the sandbox.
    pub(crate) fn withheld(&self, env: &[(OsString, OsString)]) -> Vec<OsString> {
        let named = patterns(self.pass.iter().chain(&self.include_only).chain(self.filtered(Filter::Include)));
        let is_withheld = |name: &str, value: &str| {
            is_credential(name, value) && !self.set.contains_key(name) && !named.iter().any(|it| it.matches(name))
        };
        let withheld =
            env.iter().filter(|(name, value)| is_withheld(&name.to_string_lossy(), &value.to_string_lossy()));
        withheld.filter(|_| self.ignore_default_excludes != Some(true)).map(|(name, _)| name.clone()).collect()
    }

    fn filtered(&self, wanted: Filter) -> impl Iterator<Item = &String> {
        self.filters.iter().filter(move |(_, filter)| **filter == wanted).map(|(pattern, _)| pattern)
    }
}

fn patterns(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<WildMatch> {
    globs.into_iter().map(|glob| WildMatch::new_case_insensitive(glob.as_ref())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_narrows_the_environment_and_set_adds_to_it() {
        for (policy, expected) in [
            ("", "PATH=1 LC_ALL=1 GH_TOKEN=1 aws_region=1"),
            ("inherit = 'core'", "PATH=1 LC_ALL=1"),
            ("inherit = 'none'\nset = { CI = 'yes' }", "CI=yes"),
            ("ignore_default_excludes = false", "PATH=1 LC_ALL=1 aws_region=1"),
            ("exclude = ['AWS_*', 'lc_a?l']", "PATH=1 GH_TOKEN=1"),
            ("include_only = ['PATH', 'GH_*']\nset = { PATH = '2' }", "GH_TOKEN=1 PATH=2"),
            ("filters = { '*_*' = 'include', 'GH_*' = 'exclude' }", "LC_ALL=1 aws_region=1"),
        ] {
            let inherited = ["PATH", "LC_ALL", "GH_TOKEN", "aws_region"].map(|name| (name.into(), "1".into()));
            let env = toml::from_str::<EnvironmentPolicy>(policy).unwrap().apply(inherited.into_iter());
            let env: Vec<_> =
                env.iter().map(|(name, value)| format!("{}={}", name.display(), value.display())).collect();
            assert_eq!(env.join(" "), expected, "{policy}");
        }
    }

    #[test]
    fn a_credential_is_withheld_unless_a_setting_names_it() {
        let withheld = |policy| {
            toml::from_str::<EnvironmentPolicy>(policy).unwrap().withheld(&[("GH_TOKEN".into(), "value".into())]).len()
        };
        assert_eq!(["", "inherit = 'all'", "pass = ['NPM_*']"].map(withheld), [1; 3]);
        let passing =
            ["pass = ['gh_*']", "include_only = ['GH_TOKEN']", "set.GH_TOKEN = 'a'", "ignore_default_excludes = true"];
        assert_eq!(passing.map(withheld), [0; 4]);
    }
}
