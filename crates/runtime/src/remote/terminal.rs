//! An interactive front end's link to a session in another process.

use std::io;
use std::path::Path;

use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{UnboundedSender, WeakUnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use uncut_protocol::Event;
use uncut_protocol::front_end::{Link, Update};

use super::client::Client;
use super::message::{self, ToHost};
use crate::tail;

/// A front end shows only the end of a command's output.
const TAIL_BYTES: u64 = 4096;

/// Ends the line once the front end has dropped its [`Link`].
pub struct TerminalLine {
    /// These go after the front end's last order.
    farewells: UnboundedSender<ToHost>,
    updates: WeakUnboundedSender<Update>,
    /// Gives the session's id, if that is stored, when the host has said goodbye.
    pub ended: JoinHandle<Option<String>>,
}

impl TerminalLine {
    /// With the `session`'s folder, the front end is first shown the run so far.
    pub fn open(client: Client, session: Option<&Path>) -> anyhow::Result<(Link, Self)> {
        let (mut following, mut writer) = client.split(session)?;
        let ((orders, mut ordered), (farewells, mut last)) = (unbounded_channel(), unbounded_channel::<ToHost>());
        tokio::spawn(async move {
            while let Some(order) = ordered.recv().await {
                writer.write_all(message::encode(&ToHost::Order(order)).as_bytes()).await?;
            }
            while let Some(farewell) = last.recv().await {
                writer.write_all(message::encode(&farewell).as_bytes()).await?;
            }
            io::Result::Ok(())
        });
        let (sender, updates) = unbounded_channel();
        for update in std::mem::take(&mut following.past).into_iter().flat_map(as_if_live) {
            let _ = sender.send(update);
        }
        let weak = sender.downgrade();
        let ended = tokio::spawn(async move {
            while let Some(update) = following.next().await {
                let _ = sender.send(update);
            }
            following.stored_id
        });
        Ok((Link { orders, updates }, Self { farewells, updates: weak, ended }))
    }

    /// For more to show. The link stays open until this is dropped too.
    pub fn updates(&self) -> Option<UnboundedSender<Update>> {
        self.updates.upgrade()
    }

    pub fn detach(&self) {
        let _ = self.farewells.send(ToHost::Detach);
    }

    /// Closes a session that this terminal started, and leaves any other.
    pub fn close(&self) {
        let _ = self.farewells.send(ToHost::Close);
    }

    /// The same, without waiting for hooks.
    pub fn close_now(&self) {
        let _ = self.farewells.send(ToHost::CloseNow);
    }
}

fn as_if_live(update: Update) -> Vec<Update> {
    match &update {
        Update::Event(Event::CommandEnded { output, path, .. }) => {
            let bytes = tail::read(path, 0..u64::MAX, TAIL_BYTES).unwrap_or_default();
            vec![Update::Event(Event::CommandOutput { output: *output, bytes }), update]
        }
        // It went to another terminal's draft, if there was one.
        Update::Returned(input) => vec![Update::Event(Event::Notice(format!("Handed back: {}", input.text)))],
        _ => vec![update],
    }
}
