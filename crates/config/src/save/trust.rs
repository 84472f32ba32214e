//! Saving the user's trust in a project.

use std::path::Path;

use anyhow::Context;
use toml_edit::{DocumentMut, Item};

use crate::{config_file, project_commands};

/// Marks the project as trusted in the user's `config.toml`, with the hooks and servers that it has now.
pub fn trust_project(home: &Path, project_root: &Path) -> anyhow::Result<()> {
    project_commands::approve(home, project_root).context("the project's trust is not saved")?;
    config_file::edit(home, |document| set_level(document, project_root, "trusted"))
        .context("the project's trust is not saved")
}

pub fn distrust_project(home: &Path, project_root: &Path) -> anyhow::Result<()> {
    config_file::edit(home, |document| set_level(document, project_root, "untrusted"))
        .context("the answer is not saved")
}

fn set_level(document: &mut DocumentMut, project_root: &Path, wanted: &str) -> anyhow::Result<()> {
    let projects = config_file::tables(document, "projects")?;
    let names_it = |name: &&str| Path::new(name).canonicalize().is_ok_and(|path| path == project_root);
    let mut names: Vec<String> = projects.iter().map(|(name, _)| name).filter(names_it).map(str::to_owned).collect();
    if names.is_empty() {
        names.push(project_root.to_str().context("the project's path is not UTF-8")?.to_owned());
    }
    for name in names {
        if !projects.contains_key(&name) {
            projects.insert(&name, toml_edit::table());
        }
        let project = projects.get_mut(&name).and_then(Item::as_table_like_mut).context("its entry is not a table")?;
        match project.get_mut("trust_level").and_then(Item::as_value_mut) {
            Some(level) if level.as_str() == Some(wanted) => {}
            Some(level) => {
                let comments = level.decor().clone();
                *level = wanted.into();
                *level.decor_mut() = comments;
            }
            None => drop(project.insert("trust_level", toml_edit::value(wanted))),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_trust(text: &str, project_root: &Path) -> anyhow::Result<String> {
        config_file::edited(text, |document| set_level(document, project_root, "trusted"))
    }

    #[test]
    fn trust_is_added_to_any_shape_of_file_and_comments_stay() {
        for before in [
            "# mine",
            "\u{feff}# mine\r\nmodel = 'a'\r\n",
            "projects = { '/elsewhere' = { trust_level = 'untrusted' } } # mine",
            "projects.'/elsewhere'.trust_level = 'untrusted' # mine",
            "[projects.'/.']\ntrust_level = 'untrusted' # mine",
        ] {
            let after = with_trust(before, Path::new("/")).unwrap();
            let table: toml::Table = after.parse().unwrap();
            let entry = table["projects"].get("/").or(table["projects"].get("/.")).unwrap();
            assert_eq!(entry["trust_level"].as_str(), Some("trusted"), "{after}");
            assert!(after.contains("# mine") && after.contains('\r') == before.contains('\r'), "{after}");
            assert_eq!(with_trust(&after, Path::new("/")).unwrap(), after);
        }
    }
}
