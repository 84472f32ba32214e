//! The user's own commands. They run outside the sandbox, and the model gets their output through the gate.

use std::time::Instant;

use anyhow::{Context, ensure};
use tokio::sync::Notify;
use uncut_config::environment;
use uncut_protocol::{Capture, Event, Process, ProcessState};
use uncut_sandbox::{Child, Launch};

use super::past;
use super::queue::on_interrupt;
use super::state::{Driver, NOT_OPEN};
use crate::updates::UpdateSender;

const CHUNK_BYTES: usize = 64 << 10;
/// More than a pipe holds. A background child could go on writing for ever.
const MAX_CHUNKS_AFTER_EXIT: usize = 32;

impl Driver {
    pub async fn run_command(&mut self, command: String) -> anyhow::Result<()> {
        ensure!(!command.trim().is_empty(), "there is no command to run");
        self.ensure_stored().await?;
        self.begin_work();
        let ran = self.run_and_log(command).await;
        self.report(ran);
        self.end_work();
        Ok(())
    }

    async fn run_and_log(&mut self, command: String) -> anyhow::Result<()> {
        let (view, config, updates) = (self.view(), &self.settings.config, self.updates.clone());
        let open = self.open.as_ref().context(NOT_OPEN)?;
        let launch = Launch {
            argv: vec![environment::shell_program().into(), "-c".into(), command.clone().into()],
            cwd: config.cwd.clone(),
            env: [environment::for_commands(config), vec![("PWD".into(), config.cwd.clone().into())]].concat(),
            terminal: false,
        };
        let (started, capture) = (Instant::now(), open.session().store().create());
        let child = open.spawner.spawn(&launch).await.context("the command could not start")?;
        let (output, interrupt) = (capture.id(), Notify::new());
        updates.emit(Event::CommandStarted { output, command: command.clone() });
        let watch = async {
            tokio::select! {
                state = collect(&child, &*capture, &updates) => state,
                () = interrupt.notified() => ProcessState::Interrupted,
            }
        };
        let state = self.queue.attend(watch, Some(&view), on_interrupt(|| interrupt.notify_one())).await;
        if !matches!(state, ProcessState::Exited(_)) {
            child.kill();
        }
        updates.emit(Event::CommandEnded { output, path: capture.path().into(), state });
        let process = Process {
            command,
            output,
            state,
            wall_time: started.elapsed(),
            denial: None,
            pipes: Vec::new(),
            is_cell: false,
        };
        let showing = self.with_session(|session| Ok(session.add_user_command(process)?)).await?;
        past::send_showing(&showing, &updates);
        Ok(())
    }
}

async fn collect(child: &Child, capture: &dyn Capture, updates: &UpdateSender) -> ProcessState {
    let keep = |bytes: &[u8]| {
        let Ok(stored) = capture.append_and_mask(bytes) else { return false };
        updates.emit(Event::CommandOutput { output: capture.id(), bytes: stored.into() });
        true
    };
    let (mut buffer, mut is_open) = (vec![0; CHUNK_BYTES], true);
    let code = loop {
        tokio::select! {
            code = child.wait() => break code,
            read = child.read(&mut buffer), if is_open => match read {
                Ok(0) | Err(_) => is_open = false,
                Ok(count) if keep(&buffer[..count]) => tokio::task::yield_now().await,
                Ok(_) => return ProcessState::OutOfSpace,
            },
        }
    };
    for _ in 0..MAX_CHUNKS_AFTER_EXIT {
        let Ok(count @ 1..) = child.try_read(&mut buffer) else { break };
        if !keep(&buffer[..count]) {
            return ProcessState::OutOfSpace;
        }
    }
    code.map_or(ProcessState::Lost, ProcessState::Exited)
}
