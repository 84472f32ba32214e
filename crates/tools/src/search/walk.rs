//! The files below a folder, without those that ignore files, the model's globs or the sandbox leave out.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use uncut_protocol::ToolError;
use uncut_sandbox::{Access, Files};
use uncut_text::MAX_IGNORE_FILE_BYTES;

use super::results::Results;
use crate::support::{file_error, take};

/// The arguments that choose files.
#[derive(Deserialize)]
pub(super) struct Selection {
    path: Option<PathBuf>,
    glob: Option<Globs>,
    exclude: Option<Globs>,
    /// One of ripgrep's file types, such as `rust`.
    #[serde(rename = "type")]
    file_type: Option<String>,
    no_ignore: Option<bool>,
    pub depth: Option<usize>,
    #[serde(skip)]
    pub globs_ignore_case: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a glob or a list of globs")]
enum Globs {
    One(String),
    Many(Vec<String>),
}

pub(super) struct Found {
    pub entry: DirEntry,
    /// The path to show, which starts as the model wrote it.
    pub name: PathBuf,
}

/// Turns the switches that other agents state the other way round into `no_ignore` and `ignore_case`.
pub(super) fn translate_switches(arguments: &mut Map<String, Value>) -> Result<(), ToolError> {
    for (theirs, ours) in [("respect_git_ignore", "no_ignore"), ("case_sensitive", "ignore_case")] {
        if let Some(is_on) = take::<bool>(arguments, theirs)? {
            arguments.entry(ours).or_insert((!is_on).into());
        }
    }
    Ok(())
}

impl Selection {
    /// Visits files, symlinks and folders in the order of their names. It follows no symlink below the first folder.
    pub fn walk(
        &self,
        files: &Arc<Files>,
        cancel: &CancellationToken,
        results: &mut Results,
        mut visit: impl FnMut(Found, &mut Results) -> Result<(), ToolError>,
    ) -> Result<(), ToolError> {
        let (mut included, mut excluded) = (Vec::new(), patterns(self.exclude.as_ref()));
        for pattern in patterns(self.glob.as_ref()) {
            match pattern.strip_prefix('!') {
                Some(pattern) => excluded.push(pattern),
                None => included.push(pattern),
            }
        }
        let root = self.root(files, &included)?;
        let (included, excluded) = (self.compile(&included)?, self.compile(&excluded)?);

        let mut builder = WalkBuilder::new(&root.real);
        builder.standard_filters(self.no_ignore != Some(true)).hidden(false).max_depth(self.depth);
        // Outside a repository a .gitignore still counts. Inside one, those above it do not.
        builder.require_git(root.real.ancestors().any(uncut_sandbox::is_work_tree));
        builder.current_dir(files.absolute(Path::new(""))).sort_by_file_name(Ord::cmp);
        if let Some(name) = self.file_type.as_deref().filter(|name| !name.is_empty()) {
            let types = TypesBuilder::new().add_defaults().select(name).build();
            builder.types(types.map_err(|error| ToolError(format!("{error}. Use a glob such as *.{name}.")))?);
        }
        let (sandbox, filter_root) = (files.clone(), root.clone());
        let obeys_ignores = self.no_ignore != Some(true);
        if let Some(refusal) = root.real.ancestors().filter(|_| obeys_ignores).find_map(oversized_ignore_file) {
            return Err(refusal);
        }
        let (oversized, found_oversized) = std::sync::mpsc::channel();
        builder.filter_entry(move |entry| {
            let path = entry.path();
            if entry.file_name() == ".git" || sandbox.is_hidden(path) || filter_root.matches(&excluded, path) {
                return false;
            }
            let has_rules = obeys_ignores && entry.file_type().is_some_and(|kind| kind.is_dir());
            let Some(refusal) = has_rules.then(|| oversized_ignore_file(path)).flatten() else { return true };
            let _ = oversized.send(refusal);
            false
        });

        for entry in builder.build() {
            if cancel.is_cancelled() {
                return Err(ToolError("Interrupted.".into()));
            }
            match entry {
                Ok(entry) if included.is_empty() || root.matches(&included, entry.path()) => {
                    visit(Found { name: root.name_of(entry.path()), entry }, results)?;
                }
                // Other errors quote a line of an ignore file, which may be a link to a hidden one.
                Err(error) if error.io_error().is_some() => results.note_failure(error),
                Ok(_) | Err(_) => {}
            }
        }
        found_oversized.try_recv().map_or(Ok(()), Err)
    }

    /// The sentence that follows "nothing was found", if ignore files may be why.
    pub fn ignore_advice(&self) -> &'static str {
        if self.no_ignore == Some(true) { "" } else { " Ignored files were left out, which no_ignore: true includes." }
    }

    /// With no `path`, a lone glob such as `../docs/*.md` says where to start.
    fn root(&self, files: &Files, included: &[&str]) -> Result<Root, ToolError> {
        let name = match (self.path.as_deref().filter(|path| !path.as_os_str().is_empty()), included) {
            (Some(path), _) => path,
            (None, [glob]) => {
                let literal = glob.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
                Path::new(literal.rfind('/').map_or("", |slash| &literal[..=slash]))
            }
            (None, _) => Path::new(""),
        };
        let located = files.locate(name, Access::Read).and_then(|location| match location.path().try_exists()? {
            true => Ok(location.path().to_owned()),
            false => Err(ErrorKind::NotFound.into()),
        });
        let real = located.map_err(|error| file_error(files, "look in", name, &error))?;
        Ok(Root { real, name: name.strip_prefix(".").unwrap_or(name).to_owned() })
    }

    /// As in a .gitignore, a pattern with no slash matches a name at any depth.
    fn compile(&self, patterns: &[&str]) -> Result<GlobSet, ToolError> {
        let invalid = |error: globset::Error| ToolError(format!("The glob is not valid: {error}."));
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = match pattern.trim_end_matches('/') {
                pattern if pattern.contains('/') => pattern.trim_start_matches("./").to_owned(),
                name => format!("**/{name}"),
            };
            let mut glob = GlobBuilder::new(&pattern);
            set.add(glob.literal_separator(true).case_insensitive(self.globs_ignore_case).build().map_err(invalid)?);
        }
        set.build().map_err(invalid)
    }
}

fn patterns(globs: Option<&Globs>) -> Vec<&str> {
    let all = match globs {
        Some(Globs::One(pattern)) => std::slice::from_ref(pattern),
        Some(Globs::Many(patterns)) => patterns.as_slice(),
        None => &[],
    };
    all.iter().map(|pattern| pattern.trim()).filter(|pattern| !pattern.is_empty()).collect()
}

/// Where a walk starts.
#[derive(Clone)]
struct Root {
    real: PathBuf,
    name: PathBuf,
}

impl Root {
    fn below<'a>(&self, real: &'a Path) -> &'a Path {
        real.strip_prefix(&self.real).unwrap_or(real)
    }

    fn name_of(&self, real: &Path) -> PathBuf {
        if real == self.real { self.name.clone() } else { self.name.join(self.below(real)) }
    }

    /// Models write globs from the folder that is searched, from the working folder, and from `/`.
    fn matches(&self, globs: &GlobSet, real: &Path) -> bool {
        !globs.is_empty()
            && (globs.is_match(self.below(real)) || globs.is_match(self.name_of(real)) || globs.is_match(real))
    }
}

fn oversized_ignore_file(folder: &Path) -> Option<ToolError> {
    let mut files = [".gitignore", ".ignore"].into_iter().map(|name| folder.join(name));
    let file = files.find(|file| file.metadata().is_ok_and(|found| found.len() > MAX_IGNORE_FILE_BYTES))?;
    let (file, limit) = (file.display(), MAX_IGNORE_FILE_BYTES >> 10);
    Some(ToolError(format!("{file} is over the limit of {limit} KiB. Pass no_ignore: true.")))
}
