use serde_json::json;

use super::fake::model;
use super::{Consent, ErrorKind, World};

const TOOLS: &[&str] = &["completion", "tools"];

#[tokio::test]
async fn the_default_and_the_window_follow_memory() {
    for (gib, name, window) in [
        (4, "qwen3.5:4b", 16_384),
        (15, "qwen3.5:9b", 32_768),
        (31, "qwen3.6:35b", 65_536),
        (128, "qwen3.6:35b", 100_000),
    ] {
        let mut world = World::new();
        world.machine.memory = gib << 30;
        let model = world.prepare(None).await.unwrap();
        assert_eq!((model.name.as_str(), model.context_window), (name, window));
        assert_eq!((model.tools, model.thinking, model.images), (true, true, false));
        assert!(matches!(&world.questions()[..], [question] if question.contains(name) && question.contains(" GB")));

        world.ollama.state().requests.clear();
        assert_eq!(world.prepare(None).await.unwrap(), model);
        assert_eq!(world.ollama.state().requests, ["GET /api/tags", "POST /api/show", "GET /api/version"]);
    }
}

#[tokio::test]
async fn a_suitable_installed_model_is_used() {
    let mut hosted = model("big:cloud", 0, TOOLS);
    hosted["remote_host"] = json!("https://example.invalid");
    let unsuitable = [model("embed:latest", 9, &["embedding"]), model("huge:70b", 40, TOOLS), hosted];
    for (installed, want) in [
        (vec![model("a:1", 2, TOOLS), model("b:1", 4, TOOLS), model("c:1", 8, &["completion"])], "b:1"),
        (vec![model("a:1", 10, TOOLS), model("qwen3.5:9b", 6, TOOLS)], "qwen3.5:9b"),
        (vec![model("plain:1", 1, &["completion"])], "plain:1"),
    ] {
        let mut world = World::new();
        world.user.answer = Consent::Refused;
        world.ollama.state().models = unsuitable.to_vec();
        world.fails(None, ErrorKind::NoConsent, "qwen3.5:9b").await;
        world.ollama.state().models.extend(installed);
        assert_eq!(world.prepare(None).await.unwrap().name, want);
    }
}

#[tokio::test]
async fn a_named_model_is_found_in_any_spelling_or_pulled() {
    let world = World::new();
    world.ollama.state().models = vec![
        model("coder:latest", 1, TOOLS),
        model("team/coder:7b", 1, TOOLS),
        model("embed:latest", 1, &["embedding"]),
    ];
    for name in ["coder", "Coder:latest", "registry.ollama.ai/library/coder", "team/coder:7b"] {
        assert!(world.prepare(Some(name)).await.unwrap().tools);
    }
    world.fails(Some("embed"), ErrorKind::Usage, "not a chat model").await;
    assert!(world.questions().is_empty());
    assert_eq!(world.prepare(Some("coder:30b")).await.unwrap().name, "coder:30b");
    assert_eq!(world.questions(), ["download the model coder:30b with Ollama"]);
}

#[tokio::test]
async fn nothing_is_fetched_without_consent() {
    for name in [None, Some("coder"), Some("owner/repo")] {
        let mut world = World::new();
        world.publish_safetensors();
        world.user.answer = Consent::Unattended;
        world.fails(name, ErrorKind::NoConsent, "--yes").await;
        assert_eq!(world.ollama.state().requests, ["GET /api/tags"]);
        assert!(world.hub.state().requests.iter().all(|request| request.ends_with("/tree/main")));
    }
}

#[tokio::test]
async fn a_small_model_is_offered_when_the_library_is_out_of_reach() {
    let world = World::new();
    world.publish_safetensors();
    world.ollama.state().pull_stream = Some("{\"status\":\"pulling manifest\"}\n{\"error\":\"no such host\"}\n".into());
    world.fails(Some("coder"), ErrorKind::Failed, "no such host").await;

    let model = world.prepare(None).await.unwrap();
    assert_eq!((model.name.as_str(), model.tools), ("hf.co/HuggingFaceTB/SmolLM2-1.7B-Instruct:latest", false));
    assert!(world.notices().contains("no such host") && world.notices().contains("only trivial tasks"));
    assert_eq!(world.prepare(None).await.unwrap(), model);
    assert_eq!(world.questions().len(), 3);
}

#[tokio::test]
async fn a_pull_that_breaks_off_is_an_error_and_not_a_downgrade() {
    for ending in ["", "{\"error\":\"no space left\"}\n", "<html>\n"] {
        let world = World::new();
        let progress = "{\"status\":\"pulling ab\",\"total\":9,\"completed\":4}\n";
        world.ollama.state().pull_stream = Some(format!("{progress}{ending}"));
        world.fails(None, ErrorKind::Failed, "again to resume").await;
        assert!(world.hub.state().requests.is_empty());
    }
}

#[tokio::test]
async fn a_malformed_name_reaches_no_server() {
    let world = World::new();
    for name in ["", "a/", "/a", "../a", "a/..", "a/b?c", "a/b:", "a/b:../c", "https://hf.co/a/b", "two words"] {
        world.fails(Some(name), ErrorKind::Usage, "not a model name").await;
    }
    assert!(world.ollama.state().requests.is_empty());
}
