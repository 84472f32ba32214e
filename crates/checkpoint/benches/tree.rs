//! Checkpoints of a tree of 50,000 files: `cargo bench -p uncut-checkpoint`.

#![allow(clippy::print_stdout, reason = "the figures are the output")]

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use uncut_checkpoint::{Limits, Scope, Store};

const FILES: usize = 50_000;
const RUNS: usize = 7;

fn main() -> io::Result<()> {
    let temporary = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let root = temporary.path().canonicalize()?;
    let scope = Scope { project: root.join("project"), ..Scope::default() };
    println!("{FILES} files, {} MB", fill(&scope.project)? / 1_000_000);
    // Files written a moment ago are always read again, and a real tree has few of them.
    std::thread::sleep(Duration::from_secs(4));

    let store = |run: usize| Store::new(root.join(format!("store{run}")), Limits::default());
    let record = |run| store(run).record(&scope, "bench", &|| false);
    let edit = |text: String| fs::write(scope.project.join("0/0/0.rs"), text);
    report("first scan of a project", &mut times(|run| time(|| record(run)))?);
    let first_size = size(&root.join("store0"))?;

    let [mut scans, mut first_calls, mut later_calls, mut ends, mut plans] = [const { Vec::new() }; 5];
    for run in 0..RUNS {
        let start = Instant::now();
        let (store, mut recording) = (store(0), record(0)?);
        scans.push(start.elapsed());
        first_calls.push(time(|| recording.begin_work())?);
        edit(format!("first {run}"))?;
        later_calls.push(time(|| recording.end_work().and_then(|()| recording.begin_work()))?);
        let (before, after) = recording.ids()?;
        ends.push(time(|| recording.end_work().and(recording.save()).and(store.changes(&before, &after)))?);
        plans.push(time(|| store.plan(&store.changes(&before, &after)?, &before, false))?);
    }
    report("scan at a turn's start, while the model thinks", &mut scans);
    report("wait before the first edit", &mut first_calls);
    report("wait for each later command", &mut later_calls);
    report("end of the turn", &mut ends);
    report("planning its undo", &mut plans);
    let growth = (size(&root.join("store0"))? - first_size) / RUNS as u64;
    println!("store: {:.1} MB, and {growth} bytes for each turn", first_size as f64 / 1e6);
    Ok(())
}

fn fill(project: &Path) -> io::Result<usize> {
    let (mut random, mut total) = (fastrand::Rng::with_seed(1), 0);
    for file in 0..FILES {
        let folder = project.join(format!("{}/{}", file / 1000, file / 20));
        let lines = 0..random.usize(10..200);
        let line = |_| format!("    let value_{} = compute(input, {});\n", random.u16(..), random.u8(..));
        let text: String = lines.map(line).collect();
        total += text.len();
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{file}.rs")), text)?;
    }
    Ok(total)
}

fn time<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<Duration> {
    let start = Instant::now();
    work().map(|_| start.elapsed())
}

fn times(timed: impl Fn(usize) -> io::Result<Duration>) -> io::Result<Vec<Duration>> {
    (0..RUNS).map(timed).collect()
}

fn report(name: &str, times: &mut [Duration]) {
    times.sort();
    println!("{name}: median {:.1?}, from {:.1?} to {:.1?}", times[RUNS / 2], times[0], times[RUNS - 1]);
}

fn size(path: &Path) -> io::Result<u64> {
    if path.is_dir() { fs::read_dir(path)?.map(|entry| size(&entry?.path())).sum() } else { Ok(path.metadata()?.len()) }
}
