//! Puts the text of the user's own command, or of a server's prompt, in place of `/name arguments`.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::task::spawn_blocking;
use uncut_config::{Config, commands};
use uncut_mcp::Servers;
use uncut_protocol::{Extension, ExtensionContext, Moment, Reaction};

pub struct SlashCommands {
    pub config: Arc<Config>,
    pub servers: Arc<Servers>,
}

#[async_trait]
impl Extension for SlashCommands {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        let Moment::Prompt(text) = moment else { return Reaction::default() };
        let Some((name, arguments)) = commands::split(text) else { return Reaction::default() };
        match self.text_for(name, arguments, context).await {
            None => Reaction::default(),
            Some(Ok(prompt)) => Reaction { prompt: Some(prompt), ..Reaction::default() },
            Some(Err(why)) => {
                Reaction { refusal: Some(format!("/{name} cannot be used: {why}")), ..Reaction::default() }
            }
        }
    }
}

impl SlashCommands {
    /// `None` if there is no such command, so that the text is a message like any other.
    async fn text_for(
        &self,
        name: &str,
        arguments: &str,
        context: &ExtensionContext,
    ) -> Option<Result<String, String>> {
        if let Some(text) = self.servers.prompt_text(name, &commands::words(arguments)).await {
            return Some(text);
        }
        let (config, [name, arguments, id]) =
            (self.config.clone(), [name, arguments, &context.session_id].map(str::to_owned));
        let expand = move || {
            let command = commands::discover(&config).remove(&name)?;
            Some(
                command
                    .expand(&config, &arguments, &id)
                    .map_err(|error| format!("{}: {error:#}", command.path.display())),
            )
        };
        spawn_blocking(expand).await.ok()?
    }
}
