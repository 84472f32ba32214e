//! Checks the shape that docs/internals/architecture.md describes, by reading the sources and manifests.
//!
//! Paths are relative to the root of the workspace, where cargo runs this test.
#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "structure/cycles.rs"]
mod cycles;
#[path = "structure/modules.rs"]
mod modules;

use std::fs;
use std::path::{Path, PathBuf};

use modules::Crate;

#[test]
fn no_modules_import_each_other() {
    let mut report = String::new();
    for folder in crate_folders().into_iter().chain([PathBuf::from(".")]) {
        let roots = ["src/lib.rs", "src/main.rs"].map(|root| folder.join(root));
        for root in roots.iter().filter(|root| root.exists()) {
            for cycle in cycles::describe(&Crate::read(root).imports()) {
                report += &format!("\nA cycle under {}:\n{cycle}", root.display());
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn each_crate_depends_only_on_those_above_it_in_the_manual() {
    let order = crates_in_the_manual();
    let mut faults = Vec::new();
    for folder in crate_folders() {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let above = match order.iter().position(|listed| listed == name) {
            Some(row) => &order[..row],
            // Only tests use it, so it is in no row, and no crate in a row may depend on it.
            None if name == "testkit" => continue,
            None => panic!("`{name}` is not in the table of crates in docs/internals/architecture.md"),
        };
        for dependency in our_dependencies(&folder) {
            if !above.contains(&dependency) {
                faults.push(format!("`{name}` depends on `{dependency}`, which is not above it"));
            }
        }
    }
    assert!(faults.is_empty(), "in the table of crates in docs/internals/architecture.md:\n{}", faults.join("\n"));
}

#[test]
fn front_ends_know_only_the_protocol() {
    for front_end in ["crates/tui", "crates/acp"] {
        let mut dependencies = our_dependencies(Path::new(front_end));
        dependencies.retain(|name| name != "text");
        assert_eq!(dependencies, ["protocol"], "{front_end}");
    }
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    let cycles_in = |source: &str| {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("lib.rs");
        fs::write(&root, source).unwrap();
        cycles::describe(&Crate::read(&root).imports())
    };
    let with_b = |b: &str| {
        cycles_in(&format!(
            "pub use a::A as Renamed; mod a {{ pub struct A(crate::b::B); }} mod b {{ pub struct B; {b} }}"
        ))
    };
    for b in [
        "use crate::a::A;",
        "use super::Renamed;",
        "use crate::a::{self}; fn f(_: a::A) {}",
        "use crate::a::*; fn f(_: A) {}",
        "fn f() { super::a::A::new(); }",
        "fn f() { println!(\"{}\", crate::a::A::NAME); }",
        "pub use crate::a::A; fn f(_: A) {}",
    ] {
        assert_eq!(with_b(b), ["  crate::a -> crate::b (B)\n  crate::b -> crate::a (A)\n"], "{b}");
    }
    for b in ["", "pub use crate::a::A;", "#[cfg(test)] mod tests { use crate::a::A; }", "use std::a::A;"] {
        assert_eq!(with_b(b), [""; 0], "{b}");
    }
    assert_eq!(cycles_in("struct Parent(child::Child); mod child { pub struct Child(super::Parent); }").len(), 1);
}

fn crate_folders() -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = fs::read_dir("crates").unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.retain(|folder| folder.join("Cargo.toml").exists());
    folders.sort();
    folders
}

/// The names in the first column of the table under "Crates", from the top.
fn crates_in_the_manual() -> Vec<String> {
    let manual = fs::read_to_string("docs/internals/architecture.md").unwrap();
    let table =
        manual.lines().skip_while(|line| !line.starts_with("| Crate |")).take_while(|line| line.starts_with('|'));
    let first_cells = table.filter_map(|row| row.split('|').nth(1));
    first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

/// The crates of this workspace that a crate needs on any platform, without those that only its tests need.
fn our_dependencies(folder: &Path) -> Vec<String> {
    let manifest: toml::Value = toml::from_str(&fs::read_to_string(folder.join("Cargo.toml")).unwrap()).unwrap();
    let mut sections = vec![&manifest];
    if let Some(platforms) = manifest.get("target").and_then(toml::Value::as_table) {
        sections.extend(platforms.values());
    }
    let lists =
        sections.into_iter().flat_map(|section| [section.get("dependencies"), section.get("build-dependencies")]);
    let names = lists.flatten().flat_map(|list| list.as_table().unwrap().keys());
    names.filter_map(|name| name.strip_prefix("uncut-")).map(String::from).collect()
}
