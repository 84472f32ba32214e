//! Finding stored sessions, and compressing old ones.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use uncut_config::{Config, usage};
use uncut_session::{Listing, parent_id, project_cwd};

use crate::about::About;
use crate::remote::Summary;

/// In the folder of a session that has sub-agents.
pub(crate) const TEAM_FILE: &str = "team.json";
const DAY: Duration = Duration::from_hours(24);
const COMPRESS_AFTER: Duration = Duration::from_hours(14 * 24);

pub fn folder(config: &Config) -> PathBuf {
    config.home.join("sessions")
}

/// This working folder's sessions, or with `all` every one. The latest is first.
pub fn recent(config: &Config, all: bool) -> anyhow::Result<Vec<Listing>> {
    Ok(latest_first(config, all)?.collect())
}

fn latest_first(config: &Config, all: bool) -> anyhow::Result<impl Iterator<Item = Listing>> {
    let here = Some(PathBuf::from(config.project_cwd.to_string_lossy().into_owned()));
    let is_here = move |listing: &Listing| listing.cwd() == here || project_cwd(&listing.folder) == here;
    let listings = uncut_session::list(&folder(config))?.into_iter();
    Ok(listings.filter(move |listing| all || (parent_id(&listing.id).is_none() && is_here(listing))))
}

/// The folder of the session whose id is or starts with `id`. Without one, of the latest session.
pub fn find(config: &Config, id: Option<&str>, all: bool) -> anyhow::Result<PathBuf> {
    let Some(id) = id else {
        let latest =
            latest_first(config, all)?.find(|listing| parent_id(&listing.id).is_none()).map(|listing| listing.folder);
        let cwd = config.cwd.display();
        return latest.ok_or_else(|| {
            usage!("there is no session for {cwd}. `uncut sessions --all` lists those of other folders.")
        });
    };
    Ok(find_each(config, &[id.to_owned()])?.remove(0))
}

/// The same for each of `ids`, with one look at the list.
pub fn find_each(config: &Config, ids: &[String]) -> anyhow::Result<Vec<PathBuf>> {
    let mut all = recent(config, true)?;
    all.sort_by(|a, b| a.id.cmp(&b.id));
    ids.iter().map(|id| find_in(&all, id)).collect()
}

fn find_in(by_id: &[Listing], id: &str) -> anyhow::Result<PathBuf> {
    let from = by_id[by_id.partition_point(|listing| listing.id.as_str() < id)..].iter();
    let starting = from.take_while(|listing| !id.is_empty() && listing.id.starts_with(id));
    let mut matching: Vec<_> = starting.filter(|listing| parent_id(&listing.id[id.len()..]).is_none()).collect();
    if matching.first().is_some_and(|listing| listing.id == id) {
        matching.truncate(1);
    }
    match matching.as_slice() {
        [only] => Ok(only.folder.clone()),
        [] => Err(usage!(
            "there is no session {id:?}. `uncut sessions --all` lists the ids; to resume the latest, pass --last."
        )),
        several => Err(usage!("{} sessions start with {id:?}. Give more of the id.", several.len())),
    }
}

/// In a word or two, if it is known.
pub fn state_of(id: &str, about: &About, running: &[Summary]) -> Option<String> {
    match running.iter().find(|summary| summary.status.session_id == id) {
        Some(summary) => Some(summary.state().into()),
        None => about.outcome.as_ref().map(|outcome| outcome.replace('_', " ")),
    }
}

/// Such as `5 min`.
pub fn rough_time(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// The folder from which the user names a session's files: its own if that is in a worktree, and else the working folder.
pub fn files_folder(config: &Config, session: &Path) -> PathBuf {
    let in_worktree = project_cwd(session).and_then(|_| Listing::of(session.to_owned())?.cwd());
    in_worktree.unwrap_or_else(|| config.cwd.clone())
}

/// The folders of a session's sub-agents, at any depth.
pub(crate) fn below(session: &Path) -> Vec<PathBuf> {
    let Some(parent) = session.parent().filter(|_| session.join(TEAM_FILE).exists()) else { return Vec::new() };
    let is_below = |name: &str| lineage(name).skip(1).any(|id| session.ends_with(id));
    let entries = parent.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_str().is_some_and(is_below)).map(|entry| entry.path()).collect()
}

/// A session's id, then those of the sessions above it.
pub fn lineage(id: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(id), |id| parent_id(id))
}

/// Compresses long-untouched sessions, at most once a day, on a thread that the exit may abandon at any point.
pub(crate) async fn compress_old(config: &Config) -> Infallible {
    // A short run would exit before it got far.
    tokio::time::sleep(Duration::from_secs(5)).await;
    let (sessions, stamp) = (folder(config), config.home.join("last-compression"));
    let work = move || {
        if stamp.metadata().and_then(|stamp| stamp.modified()).is_ok_and(|last| age(last) < DAY) {
            return;
        }
        let all = uncut_session::list(&sessions).into_iter().flatten();
        for listing in all.filter(|listing| !listing.compressed && age(listing.modified) >= COMPRESS_AFTER) {
            // A session that cannot be compressed stays as it is, which harms nothing.
            let _ = uncut_session::compress(&listing.folder);
        }
        let _ = std::fs::write(stamp, "\n");
    };
    let _ = std::thread::Builder::new().name("compress".into()).spawn(work);
    std::future::pending().await
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}
