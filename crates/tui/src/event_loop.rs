//! Waits for a key, an update, a signal or a deadline, and draws. With nothing under way there is no deadline.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::select_all;
use rustix::process::{Signal, kill_current_process_group};
use tokio::signal::unix::{self, SignalKind, signal};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use uncut_protocol::front_end::{Link, Update};

use crate::app::{App, Effect};
use crate::keyboard;
use crate::options::Options;
use crate::screen::{Screen, Size};

/// Updates are drawn no more often than this. Keys are drawn at once.
const FRAME: Duration = Duration::from_millis(16);
/// A signal to a group stops this thread a moment after it is sent.
const TIME_TO_STOP: Duration = Duration::from_millis(50);
const ENDING_SIGNALS: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::QUIT, Signal::HUP];

/// Why the interface ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Quit,
    /// The user left, and wants the turn to go on.
    Detach,
    /// The host dropped its end of the link.
    HostGone,
    /// SIGINT, SIGTERM, SIGQUIT or SIGHUP, by number. The interface handles these while it runs.
    Signal(i32),
}

pub async fn run(link: Link, options: Options) -> io::Result<Ending> {
    let mut panics = divert_panics();
    let ending = AssertUnwindSafe(serve(link, options, &mut panics)).catch_unwind().await;
    with_report(ending, panics)
}

fn with_report(
    ending: std::thread::Result<io::Result<Ending>>,
    mut panics: UnboundedReceiver<String>,
) -> io::Result<Ending> {
    match panics.try_recv() {
        Ok(report) => Err(io::Error::other(report)),
        Err(_) => ending.unwrap_or_else(|payload| panic::resume_unwind(payload)),
    }
}

/// A report printed on a raw terminal would be painted over, so it is kept for the transcript or for the caller.
fn divert_panics() -> UnboundedReceiver<String> {
    let (reports, receiver) = unbounded_channel();
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if reports.send(format!("uncut {panic}\nThis is a bug. The session is saved.")).is_err() {
            usual(panic);
        }
    }));
    receiver
}

async fn serve(link: Link, options: Options, panics: &mut UnboundedReceiver<String>) -> io::Result<Ending> {
    let (Link { orders, mut updates }, owns_session) = (link, options.owns_session);
    let listen = |number: Signal| signal(SignalKind::from_raw(number.as_raw()));
    let mut endings = ENDING_SIGNALS.into_iter().map(listen).collect::<io::Result<Vec<_>>>()?;
    let mut continued = listen(Signal::CONT)?;
    let mut screen = Screen::open()?;
    let mut bursts = keyboard::listen();
    let woken = Arc::new(Notify::new());
    let waker = woken.clone();
    let mut app = App::new(orders, options, Size::of_terminal(), Arc::new(move || waker.notify_one()));
    let (mut drawn, mut due) = (Instant::now() - FRAME, Some(Instant::now()));

    let ending = 'serving: loop {
        // A slow terminal gets fewer frames, and not a queue of them.
        if due.is_some_and(|due| due <= Instant::now()) && !screen.is_busy() {
            let size = Size::of_terminal();
            screen.draw(app.frame(size), size);
            (drawn, due) = (Instant::now(), app.next_change());
        }
        tokio::select! {
            biased;
            ending = first_signal(&mut endings) => break ending,
            written = screen.flush(), if screen.is_busy() => written?,
            _ = continued.recv() => {
                // After a stop that was not ours, the shell has put its own modes back.
                screen.give_back()?;
                screen.take()?;
                due = Some(drawn);
            }
            Some(burst) = bursts.recv() => {
                let mut burst = burst?;
                for event in std::mem::take(&mut burst.events) {
                    let Some(effect) = app.input(event, Instant::now()) else { continue };
                    if let Some(ending) = perform(effect, &mut app, &mut screen, &mut endings, &mut continued).await? {
                        // Before the burst is dropped, so that no further key is read.
                        bursts.close();
                        break 'serving ending;
                    }
                }
                due = Some(drawn);
            }
            () = woken.notified() => {
                app.refresh();
                due = Some(drawn + FRAME);
            }
            update = updates.recv() => {
                let Some(update) = update else { break Ending::HostGone };
                app.update(update);
                due = Some(drawn + FRAME);
            }
            Some(report) = panics.recv() => {
                app.update(Update::Refused(report));
                due = Some(drawn);
            }
            () = tokio::time::sleep_until(due.unwrap_or(drawn).into()), if due.is_some() && !screen.is_busy() => {
                app.time_passed(Instant::now());
                due = Some(drawn);
            }
        }
    };
    screen.draw(app.last_frame(ending == Ending::Detach || !owns_session), Size::of_terminal());
    // This ends the session, which must not wait for the terminal.
    drop(app);
    if let Ending::Signal(_) = ending {
        return Ok(ending);
    }
    // A terminal that has gone by now makes no difference to the ending.
    let signal = hand_over(&mut screen, &mut endings).await.unwrap_or_default();
    Ok(signal.unwrap_or(ending))
}

/// Does what a key asked of the terminal. Returns the ending, if the interface is to end.
async fn perform(
    effect: Effect,
    app: &mut App,
    screen: &mut Screen,
    endings: &mut [unix::Signal],
    continued: &mut unix::Signal,
) -> io::Result<Option<Ending>> {
    match effect {
        Effect::Quit => return Ok(Some(Ending::Quit)),
        Effect::Detach => return Ok(Some(Ending::Detach)),
        Effect::Repaint => screen.invalidate(),
        Effect::Suspend => {
            if let Some(ending) = hand_over(screen, endings).await? {
                return Ok(Some(ending));
            }
            kill_current_process_group(Signal::TSTP)?;
            std::thread::sleep(TIME_TO_STOP);
            // Answered later, it would hand the terminal back for a moment in which keys are lost.
            let _ = tokio::time::timeout(TIME_TO_STOP, continued.recv()).await;
            screen.take()?;
        }
        Effect::Editor => {
            if let Some(ending) = hand_over(screen, endings).await? {
                return Ok(Some(ending));
            }
            app.edit_externally();
            screen.take()?;
            // A Ctrl-C in the editor reached this process too, and was not meant for it.
            let _ = tokio::time::timeout(Duration::from_millis(1), endings[0].recv()).await;
        }
    }
    Ok(None)
}

/// `listeners` are those for `ENDING_SIGNALS`, in that order.
async fn first_signal(listeners: &mut [unix::Signal]) -> Ending {
    let (_, index, _) = select_all(listeners.iter_mut().map(|listener| Box::pin(listener.recv()))).await;
    Ending::Signal(ENDING_SIGNALS[index].as_raw())
}

/// Gives the terminal back and waits until it has taken all the output, or until a signal ends the interface.
async fn hand_over(screen: &mut Screen, listeners: &mut [unix::Signal]) -> io::Result<Option<Ending>> {
    screen.give_back()?;
    tokio::select! {
        ending = first_signal(listeners) => Ok(Some(ending)),
        written = screen.flush() => written.map(|()| None),
    }
}

#[cfg(test)]
mod tests {
    use uncut_testkit::{Terminal, assert_in_order};

    use super::*;

    /// The test runs itself again on a terminal.
    #[test]
    fn a_panic_restores_the_terminal_and_is_reported() {
        if std::env::var_os("ON_TERMINAL").is_some() {
            let panics = divert_panics();
            let crash = panic::catch_unwind(|| {
                let _screen = Screen::open()?;
                panic!("on purpose")
            });
            return println!("{}", with_report(crash, panics).unwrap_err());
        }
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command.args(["a_panic_restores", "--nocapture"]).env("ON_TERMINAL", "1").current_dir(".");
        let mut terminal = Terminal::open(&command, 80, 24);
        terminal.exits(0);
        assert!(terminal.is_restored());
        assert_in_order(&terminal.screen(), &["uncut panicked at", "\non purpose\nThis is a bug."]);
    }
}
