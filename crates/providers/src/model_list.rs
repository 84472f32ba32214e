//! What a gateway says about its models at `GET /models`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uncut_protocol::Prices;

use crate::catalog::ModelInfo;
use crate::endpoint::Endpoint;
use crate::http;
use crate::json::list;
use crate::settings::ProviderSettings;

/// A first run with an unknown model waits for this.
const TIMEOUT: Duration = Duration::from_secs(5);
/// OpenRouter's list takes about a megabyte.
const MAX_BYTES: usize = 32 << 20;
/// No agent can work in less, so a smaller number is a placeholder.
const MIN_WINDOW: u64 = 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ServedModel {
    pub name: String,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub prices: Option<Prices>,
    pub images: Option<bool>,
}

impl ServedModel {
    pub fn apply_to(&self, info: &mut ModelInfo) {
        info.context_window = self.context_window.unwrap_or(info.context_window);
        info.max_output_tokens = self.max_output_tokens.or(info.max_output_tokens);
        info.prices = self.prices.or(info.prices);
        info.capabilities.images = self.images.unwrap_or(info.capabilities.images);
    }

    /// The names are OpenRouter's, LiteLLM's, Vercel's, Groq's, Mistral's and Anthropic's.
    fn read(entry: &Value) -> Option<Self> {
        let number = |paths: &[&str]| paths.iter().find_map(|path| entry.pointer(path)?.as_u64());
        let has = |path: &str, word: &str| Some(entry.pointer(path)?.as_array()?.iter().any(|value| value == word));
        if has("/supported_parameters", "tools") == Some(false) {
            return None;
        }
        let window = number(&["/context_length", "/max_input_tokens", "/context_window", "/max_context_length"]);
        let output =
            ["/top_provider/max_completion_tokens", "/max_output_tokens", "/max_completion_tokens", "/max_tokens"];
        Some(Self {
            name: entry["id"].as_str()?.to_owned(),
            context_window: window.filter(|tokens| *tokens >= MIN_WINDOW),
            max_output_tokens: number(&output).filter(|tokens| *tokens > 0),
            prices: prices(&entry["pricing"]),
            images: has("/architecture/input_modalities", "image").or(entry["capabilities"]["vision"].as_bool()),
        })
    }
}

/// They come as strings, in dollars per token. A router whose price varies gives -1.
fn prices(pricing: &Value) -> Option<Prices> {
    let price = |names: &[&str]| {
        let per_token: f64 = names.iter().find_map(|name| pricing[name].as_str()?.parse().ok())?;
        (0.0..1.0).contains(&per_token).then(|| (per_token * 1e12).round() / 1e6)
    };
    let input = price(&["prompt", "input"])?;
    Some(Prices {
        input,
        cache_read: price(&["input_cache_read"]).unwrap_or(input),
        cache_write: price(&["input_cache_write"]).unwrap_or(input),
        output: price(&["completion", "output"])?,
    })
}

/// The models that can call tools. A server that has no such list gives an empty one. An error holds no key.
pub async fn served_models(
    settings: &ProviderSettings,
    key: Option<String>,
    env: &(dyn Fn(&str) -> Option<String> + Sync),
) -> Result<Vec<ServedModel>, String> {
    let mut endpoint = Endpoint::new(settings, key, env).map_err(|error| error.to_string())?;
    if let Some(tokens) = settings.tokens() {
        let token = tokens.get(None).await.map_err(|fault| fault.message)?;
        endpoint = endpoint.with_token(&token).map_err(|error| error.to_string())?;
    }
    let client = http::same_origin_client(&endpoint.base_url).map_err(|error| error.to_string())?;
    let request = client.get(endpoint.url("models")).headers(endpoint.headers.clone()).timeout(TIMEOUT);
    let response = request.send().await.map_err(|error| endpoint.redact(&http::describe_error(error)))?;
    match response.status().as_u16() {
        200 => {}
        404 | 405 => return Ok(Vec::new()),
        status => return Err(format!("{} answered HTTP {status}", endpoint.label)),
    }
    let body = http::read_up_to(response, MAX_BYTES, TIMEOUT).await;
    let listing: Value = serde_json::from_slice(&body).map_err(|_| format!("{} sent no whole list", endpoint.label))?;
    Ok(list(listing.get("data").unwrap_or(&listing)).iter().filter_map(ServedModel::read).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_gateways_entry_is_read_and_nonsense_is_left_out() {
        let read = |entry: Value| {
            ServedModel::read(&entry).map(|model| (model.context_window, model.prices.map(|p| p.output)))
        };
        let pricing = json!({"prompt": "0.0000003", "completion": "0.0000012"});
        assert_eq!(read(json!({"id": "a", "context_length": 9000, "pricing": pricing})), Some((Some(9000), Some(1.2))));
        assert_eq!(read(json!({"id": "a", "max_input_tokens": 9000})), Some((Some(9000), None)));
        let varying = json!({"prompt": "-1", "completion": "NaN"});
        assert_eq!(read(json!({"id": "a", "context_length": 0, "pricing": varying})), Some((None, None)));
        assert_eq!(read(json!({"id": "a", "supported_parameters": ["seed"]})), None);
        assert_eq!(read(json!([1])), None);
    }
}
