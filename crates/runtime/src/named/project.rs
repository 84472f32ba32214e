//! Which project a name belongs to. A session may move to another machine, where its project has another path.

use std::path::Path;

use serde::{Deserialize, Serialize};
use uncut_config::Config;
use uncut_session::Listing;

use crate::git::Git;
use crate::json_file;

const FILE: &str = "origin.json";

/// Where a named session began.
#[derive(Serialize, Deserialize)]
struct Origin {
    session_folder: String,
    /// A repository that lacks this commit is another one.
    commit: Option<String>,
}

pub fn note(config: &Config, session: &Path) -> anyhow::Result<()> {
    let commit = Git::new(config, &config.cwd).line(&["rev-parse", "--verify", "HEAD"]).ok();
    let origin = Origin { session_folder: session.to_string_lossy().into_owned(), commit };
    Ok(json_file::save(&session.join(FILE), &origin)?)
}

/// What the session belongs to, if that is not the working folder.
pub fn other(config: &Config, session: &Listing) -> Option<String> {
    let origin = json_file::read::<Origin>(&session.folder.join(FILE)).ok().flatten();
    let (here, there) = (config.project_cwd.to_string_lossy(), session.project_cwd()?);
    let is_here = there == *here || session.cwd().is_some_and(|cwd| cwd == *here);
    let has_moved =
        !there.exists() || origin.as_ref().is_some_and(|it| it.session_folder != session.folder.to_string_lossy());
    if !is_here && !has_moved {
        return Some(format!("the project folder {}", there.display()));
    }
    let (commit, git) = (origin?.commit?, Git::new(config, &config.cwd));
    let may_lack_it =
        || is_here && git.line(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true");
    let is_same = git.run(["cat-file", "-e", "--end-of-options", &commit]).is_ok() || may_lack_it();
    (!is_same).then(|| format!("another repository, which has the commit {commit:.12}"))
}
