//! The prompts that servers offer, as slash commands named `mcp__SERVER__PROMPT`.

use rmcp::model::{GetPromptRequestParams, Prompt};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use crate::Servers;
use crate::connection::all_pages;
use crate::definition::prefix;
use crate::server::{Server, State};

impl Servers {
    /// Each command's name and description. Waits, with a bound, for the servers that are starting.
    pub async fn prompts(&self) -> Vec<(String, String)> {
        let mut commands = Vec::new();
        for server in self.settled().await.into_iter().filter(|server| server.view().state == State::Ready) {
            for prompt in list(&server).await.unwrap_or_default() {
                let hints = prompt.arguments.iter().flatten().map(|argument| format!("[{}] ", argument.name));
                commands.push((command_name(&server, &prompt), hints.chain(prompt.description.clone()).collect()));
            }
        }
        commands
    }

    /// The text of the prompt that `name` stands for. `None` if it is none of a server's.
    pub async fn prompt_text(&self, name: &str, words: &[String]) -> Option<Result<String, String>> {
        let server = self.owner_of(name)?;
        Some(get(&server, name, words).await)
    }
}

fn command_name(server: &Server, prompt: &Prompt) -> String {
    prefix(&server.name) + &prompt.name.replace(|c: char| c.is_whitespace() || c == '/', "_")
}

async fn list(server: &Server) -> Result<Vec<Prompt>, String> {
    let connection = server.connection().await.map_err(|error| error.0)?;
    if connection.capabilities().prompts.is_none() {
        return Ok(Vec::new());
    }
    let listing = all_pages(|page| async {
        let page = connection.0.list_prompts(page).await?;
        Ok((page.prompts, page.next_cursor))
    });
    let listed =
        timeout(server.settings.startup_timeout(), listing).await.map_err(|_| "its list of prompts did not come")?;
    listed.map_err(|failure| server.explain(failure))
}

async fn get(server: &Server, name: &str, words: &[String]) -> Result<String, String> {
    let prompts = list(server).await?;
    let prompt =
        prompts.iter().find(|prompt| command_name(server, prompt) == name).ok_or("its server has no such prompt")?;
    let wanted = prompt.arguments.as_deref().unwrap_or_default();
    if let Some(missing) = wanted.iter().skip(words.len()).find(|argument| argument.required == Some(true)) {
        return Err(format!("it needs the argument `{}`", missing.name));
    }
    // The last argument takes all the words that are left.
    let value = |index: usize| if index + 1 == wanted.len() { words[index..].join(" ") } else { words[index].clone() };
    let given = wanted
        .iter()
        .take(words.len())
        .enumerate()
        .map(|(index, argument)| (argument.name.clone(), value(index).into()));
    let mut request = GetPromptRequestParams::new(prompt.name.clone());
    request.arguments = Some(given.collect::<Map<_, _>>());
    let connection = server.connection().await.map_err(|error| error.0)?;
    let answer = timeout(server.settings.tool_timeout(), connection.0.get_prompt(request))
        .await
        .map_err(|_| "no answer came")?;
    let messages = json!(answer.map_err(|error| server.explain(error.into()))?.messages);
    let mut texts: Vec<_> =
        messages.as_array().into_iter().flatten().map(|message| text_of(&message["content"])).collect();
    texts.extend((wanted.is_empty() && !words.is_empty()).then(|| format!("ARGUMENTS: {}", words.join(" "))));
    Ok(texts.join("\n\n"))
}

fn text_of(content: &Value) -> String {
    match [&content["text"], &content["resource"]["text"], &content["uri"]].into_iter().find_map(Value::as_str) {
        Some(text) => text.to_owned(),
        None => format!("[The prompt has a part of type {} here, which is left out.]", content["type"]),
    }
}
