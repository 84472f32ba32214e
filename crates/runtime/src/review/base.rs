//! The reviewer's instructions, as the base of a change has them.

use std::ffi::OsString;
use std::path::Path;

use uncut_config::{BaseFiles, Config, usage};
use uncut_sandbox::Files;

use super::patch::Comparison;
use crate::git::Git;

const MAX_LINKS: usize = 8;
const TEXT_KEYS: [&str; 2] = ["developer_instructions", "compact_prompt"];

pub fn files_at(git: &Git, base: &str) -> anyhow::Result<BaseFiles> {
    let entries = Comparison { git, from: base, to: None }.entries()?;
    let untracked = git.paths(["ls-files", "--others", "--exclude-standard", "-z"])?;
    let changed =
        entries.into_iter().map(|entry| entry.path).chain(untracked).map(|name| git.folder().join(name)).collect();
    let (git, base) = (git.clone(), base.to_owned());
    Ok(BaseFiles { changed, read: Box::new(move |path| read(&git, &base, path)) })
}

/// A setting is read before the base is known, so a change to one that instructs the model stops the review.
pub fn check_settings(config: &Config, base: &BaseFiles) -> anyhow::Result<()> {
    let is_altered = |path: &Path| {
        let text = || uncut_config::input_file::read_text(path, u64::from(u32::MAX)).ok();
        base.changed_path(path).is_some_and(|at_base| (base.read)(&at_base) != text())
    };
    let values = &config.values;
    let files = [
        ("model_instructions_file", &values.model_instructions_file),
        ("experimental_compact_prompt_file", &values.experimental_compact_prompt_file),
    ];
    let mut sources: Vec<_> =
        files.iter().filter_map(|&(key, path)| Some((key, config.resolve_path(&[key], path.as_ref()?)))).collect();
    let own_file = config.project_root.join(".uncut/config.toml");
    for key in TEXT_KEYS.into_iter().chain(files.map(|(key, _)| key)) {
        if config.origin(&[key]).is_some_and(|origin| origin.starts_with(&*own_file.to_string_lossy())) {
            sources.push((key, own_file.clone()));
        }
    }
    match sources.into_iter().find(|(_, path)| is_altered(path)) {
        Some((key, path)) => Err(usage!(
            "the change alters {}, which gives the reviewer its `{key}`. Set that with -c, to what you trust.",
            path.display()
        )),
        None => Ok(()),
    }
}

/// Follows the links that the base has, within the repository.
fn read(git: &Git, base: &str, path: &Path) -> Option<String> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let name: OsString = path.strip_prefix(git.folder()).ok()?.into();
        let words = ["--literal-pathspecs", "ls-tree", base, "--"].map(OsString::from);
        let listed = String::from_utf8_lossy(&git.run(words.into_iter().chain([name])).ok()?).into_owned();
        let [mode, "blob", blob] = listed.split_whitespace().take(3).collect::<Vec<_>>()[..] else { return None };
        let text = uncut_text::decode(&git.run(["cat-file", "blob", blob]).ok()?).into_owned();
        if mode != "120000" {
            return Some(text);
        }
        path = Files::new(path.parent()?, Default::default()).absolute(text.as_ref());
    }
    None
}
