mod choosing;
mod discovering;
mod fake;
mod importing;
mod starting;

use std::time::Duration;

use tempfile::TempDir;

use self::fake::{Fake, User};
use crate::error::Result;
use crate::{Consent, ErrorKind, LocalModel, Machine, prepare_ollama};

/// A machine with 16 GiB, an empty home and no PATH, whose Ollama and Hugging Face are fakes.
struct World {
    home: TempDir,
    machine: Machine,
    ollama: Fake,
    hub: Fake,
    user: User,
}

impl World {
    fn new() -> Self {
        let (ollama, hub) = (Fake::default(), Fake::default());
        let env = [("OLLAMA_HOST", ollama.start()), ("HF_ENDPOINT", hub.start())];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
        let user = User { answer: Consent::Given, questions: Default::default(), notices: Default::default() };
        Self {
            home: TempDir::new().unwrap(),
            machine: Machine { env, memory: 16 << 30, gpu: false },
            ollama,
            hub,
            user,
        }
    }

    fn set(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.machine.env.insert(name.to_owned(), value.into());
    }

    async fn prepare(&self, model: Option<&str>) -> Result<LocalModel> {
        prepare_ollama(&self.machine, self.home.path(), None, model, &self.user).await
    }

    async fn fails(&self, model: Option<&str>, kind: ErrorKind, words: &str) {
        let error = self.prepare(model).await.unwrap_err();
        assert!(error.kind == kind && error.message.contains(words), "{error:?} lacks `{words}`");
    }

    fn questions(&self) -> Vec<String> {
        self.user.questions.lock().unwrap().clone()
    }

    fn notices(&self) -> String {
        self.user.notices.lock().unwrap().clone()
    }

    fn publish_safetensors(&self) {
        self.hub.state().files.extend([
            ("README.md", b"not needed".to_vec()),
            ("config.json", b"{}".to_vec()),
            ("tokenizer_config.json", br#"{"chat_template":"<|im_start|>{{ x }}<|im_end|>"}"#.to_vec()),
            ("model.safetensors", (0..=250).cycle().take(5000).collect()),
        ]);
    }
}

async fn until(condition: impl Fn() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.unwrap();
}
