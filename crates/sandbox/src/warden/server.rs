//! The warden's inner process: starts commands, reports their exits and kills them on request.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::event::{PollFd, PollFlags};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions};

use super::signals::Signals;
use super::{platform, tree, wire};
use crate::{Launch, relay};

/// Returns, with everything killed, once `control` or `outer` closes. `wrapper` goes ahead of each command.
pub fn serve(control: OwnedFd, outer: UnixStream, wrapper: &[OsString]) -> io::Result<()> {
    platform::adopt_orphans()?;
    let signals = Signals::watch()?;
    let relay = relay::open_program();
    let mut server = Server { control, outer, signals, wrapper, relay, jobs: Vec::new(), stray_groups: Vec::new() };
    let result = server.serve_until_hang_up();
    server.kill_everything();
    result
}

struct Server<'a> {
    control: OwnedFd,
    outer: UnixStream,
    signals: Signals,
    wrapper: &'a [OsString],
    /// The program that commands with a tap run.
    relay: Option<OwnedFd>,
    jobs: Vec<Job>,
    /// The process groups that finished commands left running, on systems where their orphans do not come to us.
    stray_groups: Vec<Pid>,
}

/// Which of the server's descriptors can be read.
struct Readable {
    outer: bool,
    signals: bool,
    control: bool,
    /// One for each job, in order.
    jobs: Vec<bool>,
}

impl Server<'_> {
    fn serve_until_hang_up(&mut self) -> io::Result<()> {
        loop {
            let readable = self.wait()?;
            if readable.outer || (readable.signals && self.signals.asked_to_end()) {
                return Ok(());
            }
            if readable.signals {
                self.report_exits()?;
            }
            self.handle_orders(&readable.jobs);
            self.stray_groups.retain(|group| rustix::process::test_kill_process_group(*group).is_ok());
            if readable.control {
                self.start_job()?;
            }
        }
    }

    fn wait(&self) -> io::Result<Readable> {
        let own = [self.outer.as_fd(), self.signals.as_fd(), self.control.as_fd()];
        let all = own.into_iter().chain(self.jobs.iter().map(|job| job.socket.as_fd()));
        let mut watched: Vec<_> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        retry_on_intr(|| rustix::event::poll(&mut watched, None))?;
        let mut ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        let jobs = ready.split_off(own.len());
        Ok(Readable { outer: ready[0], signals: ready[1], control: ready[2], jobs })
    }

    fn report_exits(&mut self) -> io::Result<()> {
        let mut ended = Vec::new();
        let news = loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some(exit)) => ended.push(exit),
                Ok(None) => break wire::SOME_ENDED,
                Err(_) => break wire::ALL_ENDED,
            }
        };
        // What a command has planted is taken back before anyone hears of its end.
        self.tell_outer(news)?;
        for (pid, status) in ended {
            if let Some(job) = self.jobs.iter_mut().find(|job| job.running && job.leader == pid) {
                job.running = false;
                let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                let _ = job.socket.write_all(&[code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)]);
            }
        }
        Ok(())
    }

    fn tell_outer(&mut self, news: u8) -> io::Result<()> {
        self.outer.write_all(&[news])?;
        self.outer.read_exact(&mut [0])
    }

    /// Carries out one order for each job that has one. A job whose socket has closed is forgotten.
    fn handle_orders(&mut self, readable: &[bool]) {
        for (job, &is_readable) in std::mem::take(&mut self.jobs).into_iter().zip(readable) {
            if !is_readable {
                self.jobs.push(job);
            } else if let Some(order) = job.read_order() {
                job.handle_order(order);
                self.jobs.push(job);
            } else {
                self.forget(&job);
            }
        }
    }

    fn forget(&mut self, job: &Job) {
        if job.running {
            job.kill();
        }
        if !platform::ADOPTS_ORPHANS {
            self.stray_groups.push(job.leader);
        }
    }

    fn start_job(&mut self) -> io::Result<()> {
        let mut descriptors = wire::receive_descriptors(&self.control)?;
        let tap = if descriptors.len() > 4 { descriptors.pop() } else { None };
        let Ok([socket, input, output, errors]) = <[OwnedFd; 4]>::try_from(descriptors) else { return Ok(()) };
        self.tell_outer(wire::WILL_START)?;
        let mut lent = Vec::new();
        if let Some(tap) = &tap {
            lent.push((tap.as_raw_fd(), relay::TAP_DESCRIPTOR));
            lent.extend(self.relay.as_ref().map(|program| (program.as_raw_fd(), relay::PROGRAM_DESCRIPTOR)));
        }
        match Job::start(socket.into(), self.wrapper, [input, output, errors], lent) {
            Some(job) => self.jobs.push(job),
            None => self.report_exits()?,
        }
        Ok(())
    }

    fn kill_everything(self) {
        drop(self.control);
        for job in &self.jobs {
            job.kill();
        }
        for group in self.stray_groups {
            tree::kill_command(group, None);
        }
        tree::kill_all(&self.signals);
    }
}

struct Job {
    /// Orders for this command arrive here, and its exit code goes back.
    socket: UnixStream,
    /// The command's first process, and so the id of its process group.
    leader: Pid,
    /// Once the leader is reaped, its id may come to mean another process.
    running: bool,
    output: Option<PathBuf>,
}

impl Job {
    fn start(
        mut socket: UnixStream,
        wrapper: &[OsString],
        streams: [OwnedFd; 3],
        lent: Vec<(RawFd, RawFd)>,
    ) -> Option<Self> {
        let mut launch = wire::read_request(&socket)?;
        launch.argv.splice(..0, wrapper.iter().cloned());
        let output_name = platform::descriptor_name(&streams[1]);
        match spawn(launch, streams, lent) {
            Ok(leader) => {
                let _ = socket.write_all(&[&[wire::STARTED][..], &leader.as_raw_pid().to_be_bytes()].concat());
                Some(Self { socket, leader, running: true, output: output_name })
            }
            Err(error) => {
                let _ = socket.write_all(&[error.raw_os_error().unwrap_or(libc::EINVAL) as u8]);
                None
            }
        }
    }

    /// `None` once the socket has closed.
    fn read_order(&self) -> Option<u8> {
        let mut order = [0];
        (&self.socket).read_exact(&mut order).ok()?;
        Some(order[0])
    }

    fn handle_order(&self, order: u8) {
        if order == wire::KILL {
            self.kill();
        } else if order == wire::INTERRUPT && self.running {
            let _ = rustix::process::kill_process_group(self.leader, Signal::INT);
        } else if order == wire::TERMINATE && self.running {
            let _ = rustix::process::kill_process_group(self.leader, Signal::TERM);
        }
    }

    fn kill(&self) {
        // Frozen, the group cannot fork or lose its links to its children while they are sought.
        if self.running {
            let _ = rustix::process::kill_process_group(self.leader, Signal::STOP);
        }
        tree::kill_command(self.leader, self.output.as_deref());
        if self.running {
            let _ = rustix::process::kill_process_group(self.leader, Signal::KILL);
        }
    }
}

/// `lent` has further descriptors for the command, each with the number that it gets there.
#[allow(unsafe_code)]
fn spawn(launch: Launch, [input, output, errors]: [OwnedFd; 3], lent: Vec<(RawFd, RawFd)>) -> io::Result<Pid> {
    let (program, arguments) = launch.argv.split_first().ok_or(ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(launch.cwd).env_clear().envs(launch.env);
    command.stdin(input).stdout(output).stderr(errors);
    if !lent.is_empty() {
        let lend = move || {
            for &(ours, theirs) in &lent {
                // SAFETY: `dup2` reads no memory. If it fails, the command runs without its tap.
                unsafe { libc::dup2(ours, theirs) };
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls, and this process has no other thread.
        unsafe { command.pre_exec(lend) };
    }
    if launch.terminal {
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: the closure makes two system calls, and this process has no other thread.
        unsafe { command.pre_exec(take_terminal) };
    } else {
        // With no `pre_exec`, this is one `posix_spawn`. The warden's session has no terminal to open.
        command.process_group(0);
    }
    Ok(Pid::from_child(&command.spawn()?))
}
