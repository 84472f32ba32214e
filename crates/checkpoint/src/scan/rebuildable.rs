//! Build output, dependencies and caches. `docs/everyday/undo.md` has the same lists.

use std::path::Path;

/// Folders that hold nothing else, whether or not git ignores them.
const ALWAYS: &[&str] = &[".gradle", ".mypy_cache", ".nox", ".terraform", ".tox", "__pycache__", "node_modules"];
/// A folder that holds one of these says so itself.
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// Folders that count only if git ignores them.
const IF_IGNORED: &[&str] = &[
    ".angular",
    ".build",
    ".bundle",
    ".cache",
    ".dart_tool",
    ".direnv",
    ".next",
    ".nuxt",
    ".parcel-cache",
    ".pnpm-store",
    ".stack-work",
    ".svelte-kit",
    ".turbo",
    ".venv",
    ".yarn",
    ".zig-cache",
    "DerivedData",
    "Pods",
    "_build",
    "_site",
    "bin",
    "bower_components",
    "build",
    "coverage",
    "deps",
    "dist",
    "dist-newstyle",
    "htmlcov",
    "obj",
    "out",
    "target",
    "vendor",
    "venv",
    "zig-out",
];
const PREFIXES_IF_IGNORED: [&str; 2] = ["build-", "cmake-build-"];
const EXTENSIONS_IF_IGNORED: &[&str] = &[
    "a",
    "beam",
    "class",
    "d",
    "dll",
    "dylib",
    "egg-info",
    "elc",
    "exe",
    "gcda",
    "gcno",
    "hi",
    "ko",
    "la",
    "lo",
    "log",
    "o",
    "obj",
    "pyc",
    "pyo",
    "rlib",
    "so",
    "swp",
    "tsbuildinfo",
];

/// Whether a file or folder can be made again, so that losing it costs only time.
pub fn is_rebuildable(path: &Path, is_folder: bool, is_ignored: bool) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    if is_ignored && name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS_IF_IGNORED.contains(&extension)) {
        return !is_folder || name.ends_with(".egg-info");
    }
    let has_usual_name = IF_IGNORED.contains(&name) || PREFIXES_IF_IGNORED.iter().any(|start| name.starts_with(start));
    is_folder
        && (ALWAYS.contains(&name)
            || (is_ignored && has_usual_name)
            || MARKERS.iter().any(|marker| path.join(marker).exists()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_names_all_that_is_left_out() {
        let manual = include_str!("../../../../docs/everyday/undo.md");
        let names = ALWAYS.iter().chain(&MARKERS).chain(IF_IGNORED).map(|name| format!("`{name}`"));
        let prefixes = PREFIXES_IF_IGNORED.iter().map(|start| format!("`{start}*`"));
        for name in names.chain(prefixes).chain(EXTENSIONS_IF_IGNORED.iter().map(|end| format!("`.{end}`"))) {
            assert!(manual.contains(&name), "{name}");
        }
    }
}
