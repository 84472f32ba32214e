//! Finds files by a few of their letters. A thread walks and matches, so typing never waits for the disk.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use ignore::{DirEntry, WalkBuilder};

/// Asks, from any thread, for `refresh` to be called and the screen to be drawn again.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

pub const MAX_PATHS: usize = 1_000_000;
const MAX_MATCHES: usize = 100;
/// The walk looks up for a newer query after this many paths.
const BATCH: usize = 4096;

#[derive(Default)]
pub struct Found {
    pub query: String,
    /// The best first. A folder ends in a slash.
    pub paths: Vec<String>,
    pub walking: bool,
    /// There were too many paths to search them all.
    pub partial: bool,
}

/// Lasts for one mention, so that each sees the files of its moment. Dropping it ends the thread.
pub struct FileSearch {
    query: Option<String>,
    queries: mpsc::Sender<String>,
    answers: mpsc::Receiver<Found>,
    pub found: Found,
}

impl FileSearch {
    /// With `deep`, all under `root` that is not ignored. Without, its own entries.
    pub fn start(root: PathBuf, deep: bool, wake: Wake) -> Self {
        let ((queries, asked), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || {
            serve(walk(&root, deep), &asked, |found| {
                if answer.send(found).is_ok() {
                    wake();
                }
            });
        });
        Self { query: None, queries, answers, found: Found { walking: true, ..Found::default() } }
    }

    pub fn ask(&mut self, query: &str) {
        if self.query.as_deref() != Some(query) {
            self.query = Some(query.to_owned());
            let _ = self.queries.send(query.to_owned());
        }
    }

    pub fn is_current(&self) -> bool {
        self.query.as_ref() == Some(&self.found.query)
    }

    /// Takes in the latest answer, and waits up to `patience` for the final one.
    pub fn collect(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while self.found.walking || !self.is_current() {
            let left = deadline.saturating_duration_since(Instant::now());
            let Ok(found) = self.answers.recv_timeout(left) else { return };
            self.found = found;
        }
    }
}

fn walk(root: &Path, deep: bool) -> impl Iterator<Item = String> {
    let mut builder = WalkBuilder::new(root);
    builder.standard_filters(deep).hidden(false).require_git(false).max_depth((!deep).then_some(1));
    let has_oversized_rules = |folder: &Path| {
        folder.join(".gitignore").metadata().is_ok_and(|file| file.len() > uncut_text::MAX_IGNORE_FILE_BYTES)
    };
    builder.git_ignore(deep && !root.ancestors().any(has_oversized_rules));
    let is_walked = move |entry: &DirEntry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.file_name() != ".git" && !(deep && is_folder && has_oversized_rules(entry.path()))
    };
    builder.filter_entry(is_walked).build().skip(1).flatten().filter_map(move |entry| {
        let path = entry.path().strip_prefix(root).ok()?.to_str()?;
        Some(if entry.file_type()?.is_dir() { format!("{path}/") } else { path.to_owned() })
    })
}

fn serve(walk: impl Iterator<Item = String>, queries: &mpsc::Receiver<String>, answer: impl Fn(Found)) {
    let mut walk = walk.take(MAX_PATHS);
    let Ok(mut query) = queries.recv() else { return };
    let (mut paths, mut best, mut searched) = (Vec::<String>::new(), Vec::new(), 0);
    let (matcher, mut walking) = (SkimMatcherV2::default().ignore_case(), true);
    loop {
        if walking {
            let before = paths.len();
            paths.extend(walk.by_ref().take(BATCH));
            walking = paths.len() == before + BATCH;
        }
        for (index, path) in paths.iter().enumerate().skip(searched) {
            if let Some(score) = matcher.fuzzy_match(path, &query) {
                best.push((rank(path, &query, score), index));
            }
        }
        best.sort_unstable_by(|a, b| (a.0, &paths[a.1]).cmp(&(b.0, &paths[b.1])));
        best.truncate(MAX_MATCHES);
        searched = paths.len();
        let found = best.iter().map(|(_, index)| paths[*index].clone()).collect();
        answer(Found { query: query.clone(), paths: found, walking, partial: paths.len() == MAX_PATHS });

        match if walking { queries.try_recv() } else { queries.recv().map_err(Into::into) } {
            Ok(newer) => (query, best, searched) = (queries.try_iter().last().unwrap_or(newer), Vec::new(), 0),
            Err(mpsc::TryRecvError::Empty) => {}
            Err(mpsc::TryRecvError::Disconnected) => return,
        }
    }
}

/// Lower is better: the path itself, a name that completes the query, the score, then visible and shallow paths.
fn rank(path: &str, query: &str, score: i64) -> impl Ord + Copy + use<> {
    let bare = path.trim_end_matches('/');
    let name = bare.rsplit('/').next().unwrap_or_default();
    let by_name = name.get(..query.len()).is_some_and(|start| start.eq_ignore_ascii_case(query));
    let by_name = by_name || bare.strip_prefix(query).is_some_and(|rest| !rest.contains('/'));
    let length = if query.is_empty() { 0 } else { name.len() };
    (
        path != query,
        !by_name,
        Reverse(if by_name { 0 } else { score }),
        path.starts_with('.'),
        length,
        bare.matches('/').count(),
    )
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn a_typed_path_is_completed_by_one_step() {
        assert!(rank("crates/agent/", "crates/ag", 9) < rank("crates/agent/src/", "crates/ag", 9));
    }

    #[test]
    fn the_best_of_100_000_paths_comes_first_and_answers_come_during_the_walk() {
        let filler = (0..100_000).map(|n| format!("pkg{}/module{n}.c", n % 97));
        let paths = filler.chain(["turn/other.rs", "a/return_value.rs", "crates/agent/turn.rs"].map(String::from));
        let (ask, asked) = mpsc::channel();
        ask.send("turn".to_owned()).unwrap();
        let (ask, answers) = (RefCell::new(Some(ask)), RefCell::new(Vec::new()));
        serve(paths, &asked, |found| {
            ask.borrow_mut().take_if(|_| !found.walking);
            answers.borrow_mut().push(found);
        });
        let answers = answers.into_inner();
        assert!(answers[0].walking);
        assert_eq!(answers.last().unwrap().paths, ["crates/agent/turn.rs", "turn/other.rs", "a/return_value.rs"]);
    }
}
