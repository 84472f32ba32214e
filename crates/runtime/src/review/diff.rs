//! The diff that a review is about.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use uncut_config::{Config, hidden, usage};

use crate::git::{Git, MAX_OUTPUT_BYTES, TooMuchOutput};

const PLAIN_PATCH: [&str; 8] = [
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--find-renames",
    "--submodule=short",
    "--ignore-submodules=dirty",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];
/// Git looks this far for a zero byte, to tell a binary file.
const SNIFFED_BYTES: u64 = 8000;

pub enum Target {
    Uncommitted,
    Base(String),
    /// With what to call it.
    Commit(String, Option<String>),
    /// A branch as the base, or else a commit. If empty, the uncommitted work.
    Named(String),
}

pub struct Diff {
    /// As in "the uncommitted changes".
    pub subject: String,
    pub patch: Vec<u8>,
    /// What it leaves out.
    pub warnings: Vec<String>,
}

impl Diff {
    pub fn of(config: &Config, target: &Target) -> anyhow::Result<Self> {
        let git = Git::for_reading(config, &config.cwd)
            .map_err(|error| usage!("a review needs a git repository: {error:#}"))?;
        let (subject, revision) = match target {
            Target::Named(name) => return Self::of(config, &resolve(&git, name)),
            Target::Uncommitted => {
                let empty_tree = |_| git.line(&["hash-object", "-t", "tree", "/dev/null"]);
                ("the uncommitted changes".into(), commit(&git, "HEAD").or_else(empty_tree)?)
            }
            Target::Base(branch) => {
                let fork = git.line(&["merge-base", &commit(&git, branch)?, "HEAD"]);
                let fork =
                    fork.map_err(|_| usage!("HEAD has no commit in common with {branch}. Fetch more history."))?;
                (format!("the changes since {branch}"), fork)
            }
            Target::Commit(name, title) => {
                let id = commit(&git, name)?;
                let title = title.as_ref().map_or(String::new(), |title| format!(" ({title})"));
                (format!("commit {id:.12}{title}"), id)
            }
        };
        let mut diff = Self { subject, patch: Vec::new(), warnings: Vec::new() };
        let paths = diff.pathspec(config, git.folder());
        let run = |words: &[&str]| {
            let arguments = words.iter().map(OsString::from).chain(paths.iter().cloned());
            git.run(arguments)
                .map_err(|error| if error.is::<TooMuchOutput>() { too_large() } else { usage!("{error:#}") })
        };
        if let Target::Commit(..) = target {
            let show = ["show", "--format=medium", "--no-show-signature", "--diff-merges=first-parent", &revision];
            diff.patch = run(&[&show[..], &PLAIN_PATCH].concat())?;
            return Ok(diff);
        }
        diff.patch = run(&[&["diff", &revision][..], &PLAIN_PATCH].concat())?;
        let untracked = run(&["ls-files", "--others", "--exclude-standard", "-z"])?;
        for name in untracked.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            let name = Path::new(OsStr::from_bytes(name));
            if let Err(error) = add_new_file(git.folder(), name, &mut diff.patch) {
                diff.warnings.push(format!("the review leaves out {}: {error}", name.display()));
            }
            if diff.patch.len() as u64 > MAX_OUTPUT_BYTES {
                return Err(too_large());
            }
        }
        Ok(diff)
    }

    /// Everything but what the model may not read.
    fn pathspec(&mut self, config: &Config, root: &Path) -> Vec<OsString> {
        let mut words = vec!["--".into(), ".".into()];
        for hidden in hidden::paths(config) {
            let Ok(name) = hidden.strip_prefix(root) else { continue };
            words.push([OsStr::new(":(exclude,literal)"), name.as_os_str()].into_iter().collect());
            if hidden.exists() {
                self.warnings.push(format!("the review leaves out {}, which the model may not read", name.display()));
            }
        }
        words
    }
}

fn too_large() -> anyhow::Error {
    usage!("the diff is over 32 MiB. Review one commit at a time, or have git ignore generated files.")
}

fn resolve(git: &Git, name: &str) -> Target {
    let is_under = |prefix| git.line(&["show-ref", "--verify", &format!("refs/{prefix}/{name}")]).is_ok();
    match name {
        "" => Target::Uncommitted,
        _ if is_under("heads") || is_under("remotes") => Target::Base(name.into()),
        _ => Target::Commit(name.into(), None),
    }
}

fn commit(git: &Git, name: &str) -> anyhow::Result<String> {
    git.line(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
        .map_err(|_| usage!("there is no branch or commit {name:?}. `git branch --all` and `git log` list them."))
}

/// Git shows an untracked file only once it is in the index, which a review must not touch.
fn add_new_file(root: &Path, name: &Path, patch: &mut Vec<u8>) -> anyhow::Result<()> {
    let (path, mut bytes) = (root.join(name), Vec::new());
    let metadata = path.symlink_metadata()?;
    let mode = if metadata.is_symlink() {
        bytes = path.read_link()?.into_os_string().into_vec();
        "120000"
    } else {
        anyhow::ensure!(metadata.is_file(), "it is a repository of its own, or no plain file");
        let file = File::open(&path)?;
        (&file).take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
        if !bytes.contains(&0) {
            file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        }
        if metadata.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" }
    };
    let name = name.to_string_lossy().replace('\n', "\\n");
    writeln!(patch, "diff --git a/{name} b/{name}\nnew file mode {mode}")?;
    if bytes.iter().take(SNIFFED_BYTES as usize).any(|&byte| byte == 0) {
        writeln!(patch, "Binary files /dev/null and b/{name} differ")?;
    } else if !bytes.is_empty() {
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
    Ok(())
}
