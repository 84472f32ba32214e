//! The patch between two states. What is binary is judged by content, since a change can set its own attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use uncut_config::usage;

use crate::git::{Git, MAX_OUTPUT_BYTES, TooMuchOutput};

const PLAIN: [&str; 4] = ["--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty"];
const PATCH: [&str; 3] = ["--patch", "--find-renames", "--submodule=short"];
/// Git looks this far for a zero byte, to tell a binary file.
const SNIFFED_BYTES: u64 = 8000;
/// So many fit on a command line.
const PATHS_AT_A_TIME: usize = 400;
const FILE_START: &[u8] = b"diff --git ";
pub const INDEX: &str = "--cached";
const BINARY: &str = "it is binary";

#[derive(Default)]
pub struct Patch {
    pub bytes: Vec<u8>,
    /// The files whose change it does not show, from the repository's root, each with the reason.
    pub not_shown: BTreeMap<PathBuf, String>,
    /// For a submodule's patch, its folder, which goes ahead of each name in `bytes`.
    pub prefix: PathBuf,
}

/// From one commit to another, to [`INDEX`] or to the working folder.
pub struct Comparison<'a> {
    pub git: &'a Git,
    pub from: &'a str,
    pub to: Option<&'a str>,
}

/// A path at which the two may differ.
pub struct Entry {
    pub path: PathBuf,
    pub old_blob: String,
    pub new_blob: String,
    pub is_deleted: bool,
    pub is_submodule: bool,
}

impl Comparison<'_> {
    pub fn entries(&self) -> anyhow::Result<Vec<Entry>> {
        let listed = self.run(&["--raw", "-z", "--no-abbrev", "--no-renames"], &[])?;
        let (mut fields, mut entries) = (listed.split(|&byte| byte == 0), Vec::new());
        while let Some((facts, path)) = fields.next().zip(fields.next()) {
            if let [old_mode, new_mode, old, new, status] =
                String::from_utf8_lossy(facts).split(' ').collect::<Vec<_>>()[..]
            {
                entries.push(Entry {
                    path: OsStr::from_bytes(path).into(),
                    old_blob: old.into(),
                    new_blob: new.into(),
                    is_deleted: status == "D",
                    is_submodule: old_mode == ":160000" || new_mode == "160000",
                });
            }
        }
        Ok(entries)
    }

    /// Adds the changes to these entries. `is_all` says that the comparison has no others.
    pub fn add_to(&self, patch: &mut Patch, entries: &[Entry], is_all: bool) -> anyhow::Result<()> {
        let (called_binary, mut plain, mut forced) = (self.called_binary()?, Vec::new(), Vec::new());
        for entry in entries {
            if entry.is_submodule {
                patch.not_shown.insert(entry.path.clone(), "it is a submodule".into());
            }
            if !called_binary.contains(&entry.path) {
                plain.push(&*entry.path);
            } else if !self.is_binary(entry) {
                forced.push(&*entry.path);
            } else {
                plain.push(&*entry.path);
                if !self.is_only_touched(entry) {
                    patch.not_shown.insert(entry.path.clone(), BINARY.into());
                }
            }
        }
        let [old, new] = [("src", "a"), ("dst", "b")]
            .map(|(side, mark)| format!("--{side}-prefix={mark}/{}", patch.prefix.join("").display()));
        let form = [&PATCH[..], &[&old, &new]].concat();
        // In one run, git finds every rename.
        if is_all && forced.is_empty() {
            return patch.add(&self.run(&form, &[])?);
        }
        for paths in plain.chunks(PATHS_AT_A_TIME) {
            patch.add(&self.run(&form, paths)?)?;
        }
        for paths in forced.chunks(PATHS_AT_A_TIME) {
            patch.add(&self.run(&[&form[..], &["--text"]].concat(), paths)?)?;
        }
        Ok(())
    }

    /// Whether the working folder has this path as `from` does. `entries` are this comparison's.
    pub fn is_unchanged(&self, entries: &BTreeMap<&Path, &Entry>, path: &Path) -> bool {
        // Git names the new blob only if the file is as the index has it.
        let may_be_touched = |entry: &Entry| entry.new_blob.bytes().all(|digit| digit == b'0');
        entries.get(path).is_none_or(|entry| may_be_touched(entry) && self.is_only_touched(entry))
    }

    /// By their content or by an attribute.
    fn called_binary(&self) -> anyhow::Result<BTreeSet<PathBuf>> {
        let counts = self.run(&["--numstat", "-z", "--no-renames"], &[])?;
        Ok(counts
            .split(|&byte| byte == 0)
            .filter_map(|line| Some(OsStr::from_bytes(line.strip_prefix(b"-\t-\t")?).into()))
            .collect())
    }

    fn is_binary(&self, entry: &Entry) -> bool {
        let start = match self.to {
            _ if entry.is_deleted => self.git.run(["cat-file", "blob", &entry.old_blob]),
            Some(_) => self.git.run(["cat-file", "blob", &entry.new_blob]),
            None => start_of(&self.git.folder().join(&entry.path)),
        };
        start.map_or(true, |bytes| has_zero_at_start(&bytes))
    }

    /// Git lists a file whose time has changed, whatever it holds.
    fn is_only_touched(&self, entry: &Entry) -> bool {
        let hash =
            || self.git.run([OsStr::new("hash-object"), "--no-filters".as_ref(), "--".as_ref(), entry.path.as_ref()]);
        self.to.is_none()
            && !entry.is_deleted
            && hash().is_ok_and(|hash| hash.trim_ascii() == entry.old_blob.as_bytes())
    }

    fn run(&self, form: &[&str], paths: &[&Path]) -> anyhow::Result<Vec<u8>> {
        let words = ["--literal-pathspecs", "diff"].iter().chain(&PLAIN).chain(form).copied();
        let words = words.chain([self.from]).chain(self.to).chain(["--"]).map(OsString::from);
        self.git.run(words.chain(paths.iter().map(OsString::from))).map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &anyhow::Error) -> anyhow::Error {
        if error.is::<TooMuchOutput>() {
            return too_large();
        }
        if self.git.run(["config", "--get-regexp", r"^remote\..*\.promisor$"]).is_err() {
            return usage!("{error:#}");
        }
        let sides = [self.from].into_iter().chain(self.to).collect::<Vec<_>>().join(" ");
        usage!(
            "this partial clone lacks files that the diff needs, and a review fetches nothing. To fetch them, run `git diff --stat {sides}`."
        )
    }
}

impl Patch {
    /// Adds what git printed, without the lines of any file that turn out to be binary.
    pub fn add(&mut self, printed: &[u8]) -> anyhow::Result<()> {
        let lines: Vec<_> = printed.split_inclusive(|&byte| byte == b'\n').collect();
        for file in lines.chunk_by(|_, next| !next.starts_with(FILE_START)) {
            if !file.iter().any(|line| line.contains(&0)) {
                self.bytes.extend(file.concat());
                continue;
            }
            let (head, hunks) = file.split_at(file.iter().position(|line| line.starts_with(b"@@")).unwrap_or(1));
            let new: Vec<_> =
                hunks.iter().copied().filter(|line| line.starts_with(b"+") || line.starts_with(b" ")).collect();
            self.bytes.extend(head.concat());
            if new.is_empty() || new.iter().any(|line| line.contains(&0)) {
                self.not_shown.insert(name_in(head), BINARY.into());
            } else {
                self.bytes.extend(b"@@ The file was binary. These are its lines now. @@\n");
                self.bytes.extend(new.concat());
            }
        }
        self.check_size()
    }

    /// Git shows an untracked file only once it is in the index, which a review must not touch.
    pub fn add_new_file(&mut self, root: &Path, name: &Path) -> anyhow::Result<()> {
        match write_new_file(&root.join(name), &self.prefix.join(name), &mut self.bytes) {
            Ok(true) => {}
            Ok(false) => drop(self.not_shown.insert(name.into(), BINARY.into())),
            Err(error) => drop(self.not_shown.insert(name.into(), error.to_string())),
        }
        self.check_size()
    }

    pub fn files(&self) -> usize {
        self.bytes.split(|&byte| byte == b'\n').filter(|line| line.starts_with(FILE_START)).count()
    }

    fn check_size(&self) -> anyhow::Result<()> {
        if self.bytes.len() as u64 > MAX_OUTPUT_BYTES { Err(too_large()) } else { Ok(()) }
    }
}

/// Those of `paths` that go through a filter, such as that of git-crypt or LFS.
pub fn filtered(git: &Git, paths: &[&Path]) -> anyhow::Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    for paths in paths.chunks(PATHS_AT_A_TIME) {
        let answer = git.run(["check-attr", "-z", "filter", "--"].map(Path::new).iter().chain(paths))?;
        for fields in answer.split(|&byte| byte == 0).collect::<Vec<_>>().chunks(3) {
            if let [path, _, filter] = fields
                && git.has_filter(filter)
            {
                found.insert(OsStr::from_bytes(path).into());
            }
        }
    }
    Ok(found)
}

/// The file that a diff's heading is about.
fn name_in(head: &[&[u8]]) -> PathBuf {
    let named = |line: &&[u8]| {
        let name = line.strip_prefix(b"+++ ").or_else(|| line.strip_prefix(b"--- "))?.trim_ascii_end();
        Some(OsStr::from_bytes(name.strip_prefix(b"a/").or_else(|| name.strip_prefix(b"b/")).unwrap_or(name)).into())
            .filter(|name: &PathBuf| name != "/dev/null")
    };
    head.iter().rev().find_map(named).unwrap_or_default()
}

fn too_large() -> anyhow::Error {
    usage!("the diff is over 32 MiB. Review one commit at a time, or have git ignore generated files.")
}

fn has_zero_at_start(bytes: &[u8]) -> bool {
    bytes.iter().take(SNIFFED_BYTES as usize).any(|&byte| byte == 0)
}

fn start_of(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path.symlink_metadata()?.is_file() {
        File::open(path)?.take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Returns false if the file is binary, and so only named.
fn write_new_file(path: &Path, name: &Path, patch: &mut Vec<u8>) -> anyhow::Result<bool> {
    let mut bytes = Vec::new();
    let metadata = path.symlink_metadata()?;
    let mode = if metadata.is_symlink() {
        bytes = path.read_link()?.into_os_string().into_vec();
        "120000"
    } else {
        anyhow::ensure!(metadata.is_file(), "it is a repository of its own, or no plain file");
        let file = File::open(path)?;
        (&file).take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
        if !bytes.contains(&0) {
            file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        }
        if metadata.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" }
    };
    let name = name.to_string_lossy().replace('\n', "\\n");
    writeln!(patch, "diff --git a/{name} b/{name}\nnew file mode {mode}")?;
    if bytes.contains(&0) {
        writeln!(patch, "Binary files /dev/null and b/{name} differ")?;
        return Ok(false);
    }
    if !bytes.is_empty() {
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        writeln!(patch, "--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{} @@", lines.clone().count())?;
        for line in lines {
            patch.push(b'+');
            patch.extend(line);
        }
        if !bytes.ends_with(b"\n") {
            patch.extend(b"\n\\ No newline at end of file\n");
        }
    }
    Ok(true)
}
