//! `shell_environment_policy`: which of uncut's environment variables commands see.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::Deserialize;
use wildmatch::WildMatch;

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
}
