use serde_json::{Value, json};

use super::fake::{Fake, closed_port};
use crate::ServerKind::{LlamaCpp, LmStudio, Ollama, Vllm};
use crate::{Machine, RunningServer, address};
use uncut_providers::ProviderSettings;

fn server(answers: &[(&'static str, Value)]) -> String {
    let fake = Fake::default();
    fake.state().fixed.extend(answers.iter().cloned());
    fake.start()
}

async fn ask(root: &str) -> Option<RunningServer> {
    let settings = ProviderSettings { base_url: Some(format!("{root}/v1")), ..ProviderSettings::default() };
    RunningServer::ask(&settings, None, &Machine { env: [].into(), memory: 0, gpu: false }).await
}

#[tokio::test]
async fn each_server_is_recognised_and_reports_its_loaded_window() {
    let tags = json!({ "models": [{ "name": "idle" }, { "name": "m" }] });
    let ps = json!({ "models": [{ "name": "m", "context_length": 4096 }] });
    let studio = json!({ "models": [
        { "key": "e", "type": "embedding", "loaded_instances": [{ "config": { "context_length": 512 } }] },
        { "key": "m", "max_context_length": 99_999, "loaded_instances": [{ "config": { "context_length": 4096 } }] },
    ] });
    let plain = ("/v1/models", json!({ "data": [{ "id": "m" }] }));
    let llama = |meta| ("/v1/models", json!({ "data": [{ "id": "m", "owned_by": "llamacpp", "meta": meta }] }));
    let props = json!({ "default_generation_settings": { "n_ctx": 4096 } });
    let vllm = json!({ "data": [{ "id": "m", "owned_by": "vllm", "max_model_len": 4096 }] });
    for (kind, answers) in [
        (Ollama, vec![plain.clone(), ("/api/tags", tags), ("/api/ps", ps)]),
        (LmStudio, vec![plain, ("/api/v1/models", studio)]),
        (LlamaCpp, vec![llama(json!({ "n_ctx": 4096 }))]),
        (LlamaCpp, vec![llama(json!({ "n_ctx_train": 99_999 })), ("/props", props)]),
        (Vllm, vec![("/v1/models", vllm)]),
    ] {
        let found = ask(&server(&answers)).await.unwrap();
        assert_eq!((found.kind, found.models[0].name.as_str(), found.models[0].loaded_window), (kind, "m", Some(4096)));
    }
}

#[tokio::test]
async fn other_programs_on_the_ports_are_passed_over() {
    let (_closed, closed) = closed_port();
    let (socket, silent) = closed_port();
    let _silent = socket.listen(8).unwrap();
    let answering = [json!({}), json!([1]), json!({ "data": [7] })].map(|answer| server(&[("/v1/models", answer)]));
    for url in [closed, silent].into_iter().chain(answering) {
        assert!(ask(&url).await.is_none());
    }
}

#[test]
fn ollama_host_is_read_in_its_usual_spellings_and_only_loopback_is_served() {
    for (value, want) in [
        ("", Some(("http://127.0.0.1:11434/", true))),
        ("0.0.0.0", Some(("http://127.0.0.1:11434/", true))),
        (":9", Some(("http://127.0.0.1:9/", true))),
        (" \"localhost:9\" ", Some(("http://localhost:9/", true))),
        ("::", Some(("http://[::1]:11434/", true))),
        ("[::1]", Some(("http://[::1]:11434/", true))),
        ("http://[::1]:9/v1/", Some(("http://[::1]:9/", true))),
        ("localhost:9/ollama", Some(("http://localhost:9/ollama", false))),
        ("https://localhost", Some(("https://localhost/", false))),
        ("box.invalid", Some(("http://box.invalid:11434/", false))),
        ("box.invalid:port", None),
        ("ftp://box.invalid", None),
    ] {
        let machine = Machine { env: [("OLLAMA_HOST".to_owned(), value.into())].into(), memory: 0, gpu: false };
        let url = machine.ollama_url().ok();
        assert_eq!(url.as_ref().map(|url| (url.as_str(), address::can_serve(url))), want, "{value}");
    }
}
