//! Recording what each turn changes, showing it, and taking it back.

mod diff;
mod history;
mod names;
mod plan;
mod recorder;
mod run;
mod scope;
mod worker;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use uncut_config::Config;
use uncut_session::{Listing, parent_id};

pub use self::diff::diff;
use self::history::History;
pub use self::history::Wanted;
pub use self::names::describe_change;
pub(crate) use self::names::{file_name, list};
pub use self::plan::{UndoPlan, UndoRequest, plan};
pub(crate) use self::recorder::Recorder;
pub use self::run::recover;
pub(crate) use self::run::stands;
pub(crate) use self::scope::edit_journals;
pub use self::scope::store;
use crate::sessions;

/// The folder of the project's session that last did what is wanted, or else of the working folder's latest.
pub fn latest_session(config: &Config, wanted: Wanted) -> anyhow::Result<PathBuf> {
    let (store, mut latest) = (store(config), None::<(SystemTime, PathBuf)>);
    let is_in_project = |listing: &Listing| {
        [listing.project_cwd(), listing.cwd()].iter().flatten().any(|cwd| cwd.starts_with(&config.project_root))
    };
    let mut listings = [sessions::recent(config, true)?, uncut_session::list(&merges_folder(config))?].concat();
    listings.sort_by_key(|listing| std::cmp::Reverse(listing.modified));
    for listing in listings.into_iter().filter(|listing| parent_id(&listing.id).is_none()) {
        if latest.as_ref().is_some_and(|(time, _)| listing.modified < *time) {
            break;
        }
        let history = Some(&listing).filter(|it| is_in_project(it)).and_then(|it| History::read(&it.folder).ok());
        if let Some(time) = history.and_then(|history| history.last(&store, wanted))
            && let Ok(time) = SystemTime::try_from(time)
            && latest.as_ref().is_none_or(|(known, _)| time > *known)
        {
            latest = Some((time, listing.folder));
        }
    }
    latest.map_or_else(|| sessions::find(config, None, false), |(_, folder)| Ok(folder))
}

/// Holds a log for each merge of a worktree that the user made.
pub(crate) fn merges_folder(config: &Config) -> PathBuf {
    config.home.join("merges")
}

/// Whether any of the turn that a session was in at this time has been taken back.
pub(crate) fn is_undone(session: &Path, time: jiff::Timestamp) -> bool {
    History::read(session).is_ok_and(|history| history.undos(Some(history.turn_at(time))).next().is_some())
}

/// Rolls back any edit that was killed halfway, and returns what the user should hear of that.
pub fn roll_back_killed_edits(config: &Config) -> Vec<String> {
    uncut_tools::roll_back_killed_edits(&edit_journals(config))
}
