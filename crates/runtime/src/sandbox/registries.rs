//! The hosts that `@packages` stands for. The user's own tools are asked, at the first connection that needs to know.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use tokio::sync::OnceCell;
use uncut_config::{Config, environment, hidden};
use uncut_network::Target;
use uncut_sandbox::{Launch, Policy};

use super::{run, workspace};

const ASK_TIME: Duration = Duration::from_secs(12);
const FETCH_TIME: Duration = Duration::from_secs(5);
const MAX_FETCHED_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub struct Registries {
    named: OnceCell<Vec<Url>>,
    /// Where cargo's indexes say that their files are.
    downloads: OnceCell<Vec<Url>>,
}

impl Registries {
    pub async fn include(&self, config: &Config, target: &Target) -> bool {
        let has_target = |urls: &[Url]| urls.iter().any(|url| Target::of_url(url).as_ref() == Some(target));
        let named = self.named.get_or_init(|| ask_tools(config)).await;
        has_target(named) || has_target(self.downloads.get_or_init(|| ask_indexes(named)).await)
    }
}

async fn ask_tools(config: &Config) -> Vec<Url> {
    let Ok((_scratch, folder)) =
        tempfile::tempdir().and_then(|scratch| scratch.path().canonicalize().map(|real| (scratch, real)))
    else {
        return Vec::new();
    };
    // A program that the model could have written must not say which hosts it may reach.
    let mut models = Policy::default();
    workspace::open(config, &workspace::folders(config, &mut Vec::new()), &mut models);
    let is_users = |path: &std::path::PathBuf| {
        path.canonicalize()
            .is_ok_and(|real| path.is_absolute() && !models.writable.iter().any(|root| real.starts_with(root)))
    };
    let path =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(is_users).collect::<Vec<_>>();
    let mut env = environment::for_commands(config);
    env.extend([
        ("PATH".into(), std::env::join_paths(path).unwrap_or_default()),
        ("TMPDIR".into(), folder.clone().into()),
    ]);

    let argv = ["/bin/sh", "-c", include_str!("registries.sh")].map(Into::into).into();
    let policy = Policy { writable: vec![folder.clone()], ..hidden::read_policy(config) };
    addresses_in(
        &run::confined(Arc::new(policy), &Launch { argv, cwd: folder, env, terminal: false }, ASK_TIME).await.1,
    )
}

async fn ask_indexes(named: &[Url]) -> Vec<Url> {
    let ask = async |url: &Url| {
        let client = uncut_providers::same_origin_client(url).ok()?;
        let response = client.get(url.clone()).timeout(FETCH_TIME).send().await.ok()?;
        response.content_length().is_none_or(|len| len < MAX_FETCHED_BYTES).then_some(())?;
        Some(addresses_in(response.json::<serde_json::Value>().await.ok()?["dl"].as_str()?))
    };
    let indexes = named.iter().filter(|url| url.path().ends_with("/config.json"));
    futures_util::future::join_all(indexes.map(ask)).await.into_iter().flatten().flatten().collect()
}

fn addresses_in(text: &str) -> Vec<Url> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`<>(),|".contains(c));
    let mut urls: Vec<_> =
        words.filter_map(|word| word[word.find("http://").or(word.find("https://"))?..].parse::<Url>().ok()).collect();
    urls.sort();
    urls.dedup();
    urls
}
