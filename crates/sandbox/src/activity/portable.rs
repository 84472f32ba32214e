//! A command's activity where there is no `/proc`, as on macOS: from `ps`, `lsof` and the terminal's modes.
//!
//! Linux builds it for the tests, since it has both programs too.

use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Activity, Target, guess_from_modes};

pub(crate) fn observe(target: &Target<'_>) -> Activity {
    let group = target.leader.to_string();
    let sockets =
        output_of(&["/usr/sbin/lsof", "/usr/bin/lsof"], &["-nP", "-a", "-g", &group, "-iTCP", "-sTCP:LISTEN", "-Fn"]);
    let ports = sockets.lines().filter_map(|line| line.strip_prefix('n')?.rsplit(':').next()?.parse().ok()).collect();
    let times = output_of(&["/bin/ps"], &["-A", "-o", "pgid=", "-o", "time="]);
    let rows = times.lines().filter_map(|line| line.trim().split_once(' '));
    let cpu_time = rows.filter(|(id, _)| *id == group).filter_map(|(_, time)| parse_time(time.trim())).sum();
    let reads_terminal = target.terminal.map_or(Some(false), guess_from_modes);
    Activity { ports, reads_terminal, cpu_time, ..Activity::default() }
}

/// From the first of these `programs` that starts. Empty if none does.
fn output_of(programs: &[&str], arguments: &[&str]) -> String {
    let run = |program| Command::new(program).args(arguments).env_clear().stdin(Stdio::null()).output().ok();
    programs.iter().find_map(run).and_then(|output| String::from_utf8(output.stdout).ok()).unwrap_or_default()
}

/// Such as `1:02.50`.
fn parse_time(time: &str) -> Option<Duration> {
    let seconds = time.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_both_systems_print_them() {
        let seconds = ["1:02.50", "00:01:02", "?"].map(|time| parse_time(time).map(|time| time.as_secs_f64()));
        assert_eq!(seconds, [Some(62.5), Some(62.0), None]);
    }

    #[test]
    fn a_port_of_the_group_is_found_where_lsof_is_installed() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let activity = observe(&Target { warden: 0, leader: rustix::process::getpgrp().as_raw_pid(), terminal: None });
        let has_lsof = ["/usr/sbin/lsof", "/usr/bin/lsof"].iter().any(|path| std::path::Path::new(path).exists());
        assert_eq!(activity.ports.contains(&listener.local_addr().unwrap().port()), has_lsof);
        assert_eq!(activity.reads_terminal, Some(false));
    }
}
