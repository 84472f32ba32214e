//! A command's activity, from `/proc`. It is read from outside the sandbox, where every process and its network show.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::time::Duration;

use super::{Activity, Target, guess_from_modes};
use crate::warden::platform::{self, Process};
use crate::warden::tree::with_descendants;

/// `/proc` counts time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);
/// `TCP_LISTEN`, in the table of sockets.
const LISTENING: &str = "0A";
/// The device `/dev/tty`, which stands for the terminal of whoever opens it.
const OWN_TERMINAL: u64 = 5 << 8;
/// A program that waits on more descriptors than this is no prompt.
const MAX_DESCRIPTORS: u64 = 1024;

/// Positions in `stat`, counted from the field after the program's name.
const STAT_TERMINAL: usize = 4;
const STAT_TIMES: std::ops::Range<usize> = 11..15;

pub(crate) fn observe(target: &Target<'_>) -> Activity {
    let sandboxed = with_descendants(platform::processes(), |process| process.parent == target.warden);
    let processes = with_descendants(sandboxed, |process| is_led_by(process.id, target.leader));

    let (mut activity, mut serving) = (Activity::default(), HashSet::new());
    for process in &processes {
        let open = descriptor_names(process.id);
        let (ports, watches_files) = (ports(process.id, &open), open.iter().any(|name| name == "anon_inode:inotify"));
        if watches_files || !ports.is_empty() {
            serving.insert(process.id);
        }
        activity.ports.extend(ports);
        activity.watches_files |= watches_files;
        activity.cpu_time += cpu_time(process.id).unwrap_or_default();
    }
    activity.reads_terminal = target.terminal.map_or(Some(false), |terminal| reads_terminal(&processes, terminal));
    activity.has_other_work = !serving.is_empty() && has_other_work(processes, &serving);
    activity
}

fn read(id: i32, name: &str) -> Option<String> {
    // A program's name may hold any bytes, and only numbers are wanted here.
    let mut bytes = fs::read(format!("/proc/{id}/{name}")).ok()?;
    bytes.retain(u8::is_ascii);
    String::from_utf8(bytes).ok()
}

/// Whether the process is in the group or the session of `leader`. The last id of each line is the sandbox's own.
fn is_led_by(id: i32, leader: i32) -> bool {
    let status = read(id, "status").unwrap_or_default();
    let lines = status.lines().filter(|line| line.starts_with("NSpgid:") || line.starts_with("NSsid:"));
    lines.filter_map(|line| line.split_whitespace().next_back()?.parse::<i32>().ok()).any(|id| id == leader)
}

fn stat(id: i32) -> Option<Vec<u64>> {
    let stat = read(id, "stat")?;
    Some(stat.rsplit(')').next()?.split_whitespace().map(|field| field.parse().unwrap_or(0)).collect())
}

/// With that of the children that it has waited for.
fn cpu_time(id: i32) -> Option<Duration> {
    let ticks: u64 = stat(id)?.get(STAT_TIMES)?.iter().sum();
    TICK.checked_mul(ticks.try_into().ok()?)
}

/// Such as `socket:[1234]`.
fn descriptor_names(id: i32) -> Vec<String> {
    let entries = fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| fs::read_link(entry.path()).ok()?.into_os_string().into_string().ok()).collect()
}

fn ports(id: i32, open: &[String]) -> BTreeSet<u16> {
    let sockets: HashSet<_> = open.iter().filter_map(|name| name.strip_prefix("socket:[")?.strip_suffix(']')).collect();
    if sockets.is_empty() {
        return BTreeSet::new();
    }
    let port_of = |row: &str| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let [_, address, _, LISTENING, _, _, _, _, _, socket, ..] = fields[..] else { return None };
        u16::from_str_radix(address.rsplit(':').next()?, 16).ok().filter(|_| sockets.contains(socket))
    };
    // These tables are of the process's own network, which in the sandbox is not ours.
    let tables = ["net/tcp", "net/tcp6"].map(|name| read(id, name).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(port_of).collect()
}

/// Whether some process is neither above nor below one that is `serving`, nor a filter of another's output.
fn has_other_work(processes: Vec<Process>, serving: &HashSet<i32>) -> bool {
    let mut above = HashSet::new();
    let mut pending = Vec::from_iter(serving.iter().copied());
    while let Some(id) = pending.pop() {
        if above.insert(id) {
            pending.extend(processes.iter().find(|process| process.id == id).map(|process| process.parent));
        }
    }
    let others: Vec<_> = processes.iter().map(|process| process.id).filter(|id| !above.contains(id)).collect();
    let below = with_descendants(processes, |process| serving.contains(&process.id));
    // A process that has ended has no input.
    let has_own_input = |id| fs::metadata(format!("/proc/{id}/fd/0")).is_ok_and(|input| !input.file_type().is_fifo());
    others.into_iter().any(|id| below.iter().all(|process| process.id != id) && has_own_input(id))
}

fn reads_terminal(processes: &[Process], terminal: BorrowedFd<'_>) -> Option<bool> {
    // Only the group in the foreground may read.
    let foreground = rustix::termios::tcgetpgrp(terminal).ok()?.as_raw_pid();
    let mut is_known = true;
    for process in processes.iter().filter(|process| process.group == foreground) {
        let device = stat(process.id).and_then(|fields| fields.get(STAT_TERMINAL).copied());
        let is_terminal = |descriptor: &u64| {
            fs::metadata(format!("/proc/{}/fd/{descriptor}", process.id))
                .is_ok_and(|file| file.rdev() == OWN_TERMINAL || Some(file.rdev()) == device)
        };
        match awaited_descriptors(process.id) {
            Some(descriptors) if descriptors.iter().any(is_terminal) => return Some(true),
            Some(_) => {}
            None => is_known = false,
        }
    }
    if is_known { Some(false) } else { guess_from_modes(terminal) }
}

/// The descriptors that the threads of a process wait to read. `None` if we may not know, as with `sudo`.
fn awaited_descriptors(id: i32) -> Option<Vec<u64>> {
    let mut descriptors = Vec::new();
    let mut is_known = false;
    for thread in fs::read_dir(format!("/proc/{id}/task")).ok()?.flatten() {
        if let Ok(call) = fs::read_to_string(thread.path().join("syscall")) {
            is_known = true;
            descriptors.extend(awaited_by_call(id, &call).unwrap_or_default());
        }
    }
    is_known.then_some(descriptors)
}

/// `call` is a system call's number, and then its arguments in hexadecimal.
fn awaited_by_call(id: i32, call: &str) -> Option<Vec<u64>> {
    let mut words = call.split_whitespace();
    let number: libc::c_long = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (first, second) = (argument()?, argument()?);
    match number {
        libc::SYS_read | libc::SYS_readv | libc::SYS_splice => Some(vec![first]),
        libc::SYS_ppoll => polled(id, first, second),
        libc::SYS_pselect6 => selected(id, first, second),
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => in_epoll(id, first),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => polled(id, first, second),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => selected(id, first, second),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => in_epoll(id, first),
        _ => None,
    }
}

/// `list` is the address of `count` of `struct pollfd`.
fn polled(id: i32, list: u64, count: u64) -> Option<Vec<u64>> {
    let bytes = memory(id, list, count.min(MAX_DESCRIPTORS) * 8)?;
    let awaited = |&[a, b, c, d, e, f, _, _]: &[u8; 8]| {
        let wants_input = i16::from_ne_bytes([e, f]) & libc::POLLIN != 0;
        u64::try_from(i32::from_ne_bytes([a, b, c, d])).ok().filter(|_| wants_input)
    };
    Some(bytes.as_chunks::<8>().0.iter().filter_map(awaited).collect())
}

/// `set` is the address of `count` bits, one for each descriptor.
fn selected(id: i32, count: u64, set: u64) -> Option<Vec<u64>> {
    let count = count.min(MAX_DESCRIPTORS);
    let bits = memory(id, set, count.div_ceil(8))?;
    Some((0..count).filter(|descriptor| bits[(descriptor / 8) as usize] & (1 << (descriptor % 8)) != 0).collect())
}

fn in_epoll(id: i32, epoll: u64) -> Option<Vec<u64>> {
    let awaited = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let ["tfd:", descriptor, "events:", events, ..] = fields[..] else { return None };
        let wants_input = u32::from_str_radix(events, 16).ok()? & libc::EPOLLIN as u32 != 0;
        descriptor.parse::<u64>().ok().filter(|_| wants_input)
    };
    Some(read(id, &format!("fdinfo/{epoll}"))?.lines().filter_map(awaited).collect())
}

fn memory(id: i32, address: u64, len: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; len as usize];
    File::open(format!("/proc/{id}/mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}
