use std::path::PathBuf;

use serde_json::json;

use super::fake::FileFault::{CloseAfter, Corrupt, HangAfter, IgnoreRange, Status};
use super::fake::{UNKNOWN_ARCHITECTURE, closed_port, sha256};
use super::{ErrorKind, World, until};
use crate::hub::{Plan, RemoteFile, Repo};
use crate::template;

const REPO: Option<&str> = Some("owner/repo");

fn downloads(world: &World) -> PathBuf {
    world.home.path().join("ollama/downloads/owner--repo")
}

#[track_caller]
fn assert_imported_whole(world: &World) {
    let digest = format!("sha256:{}", sha256(&world.hub.state().files["model.safetensors"]));
    assert_eq!(world.ollama.state().recipes[0]["files"]["model.safetensors"], digest);
    assert!(!downloads(world).exists());
}

#[tokio::test]
async fn safetensors_are_imported_once() {
    let mut world = World::new();
    world.set("HF_TOKEN", "secret");
    world.publish_safetensors();
    world.hub.state().files.insert("model/../../../escape.safetensors", vec![1]);
    let model = world.prepare(REPO).await.unwrap();
    assert_imported_whole(&world);
    let recipe = world.ollama.state().recipes.remove(0);
    assert_eq!((&recipe["quantize"], recipe["files"].as_object().unwrap().len()), (&json!("q8_0"), 3));
    let template = recipe["template"].as_str().unwrap();
    assert!(template.contains("<|im_start|>") && !template.contains(".Tools"));
    assert_eq!((world.hub.state().authorized.len(), world.ollama.state().authorized.len()), (4, 0));

    world.hub.state().requests.clear();
    for name in [REPO, Some("Owner/Repo"), Some(&model.name), None] {
        assert_eq!(world.prepare(name).await.unwrap(), model);
    }
    assert!(world.hub.state().requests.is_empty());
    assert_eq!(world.questions(), ["download owner/repo (1 MB) from Hugging Face"]);
}

#[tokio::test]
async fn the_stored_login_is_used_and_a_stated_wait_is_kept() {
    let mut world = World::new();
    let token = world.home.path().join("token");
    std::fs::write(&token, "secret\r\n").unwrap();
    world.set("HF_TOKEN_PATH", token.to_str().unwrap());
    world.publish_safetensors();
    world.hub.state().faults = vec![Status(429)];
    world.prepare(REPO).await.unwrap();
    assert_imported_whole(&world);
    assert_eq!(world.hub.state().authorized.len(), 5);
    assert!(world.notices().contains("limits its rate"));
}

#[tokio::test]
async fn an_architecture_that_ollama_refuses_is_found_before_the_weights_are_downloaded() {
    let world = World::new();
    world.publish_safetensors();
    world.hub.state().files.insert("config.json", UNKNOWN_ARCHITECTURE.to_vec());
    world.fails(REPO, ErrorKind::Usage, "unsupported architecture \"GraniteForCausalLM\". Its weights were not").await;
    let asked = format!("{:?}", world.hub.state().requests);
    assert!(asked.contains("config.json") && !asked.contains("safetensors"), "{asked}");
    assert!(!downloads(&world).exists());
}

#[tokio::test]
async fn a_gguf_gets_the_format_that_its_own_template_shows() {
    let world = World::new();
    let jinja = "<|im_start|><think><function=";
    let length = (jinja.len() as u64).to_le_bytes();
    let gguf = [b"GGUF tokenizer.chat_template\x08\0\0\0".as_slice(), &length, jinja.as_bytes()].concat();
    world.hub.state().files.extend([("m-Q4_K_M.gguf", vec![0]), ("m-Q8_0.gguf", gguf.clone())]);
    world.prepare(Some("owner/repo:q8_0")).await.unwrap();
    let files = json!({ "m-Q8_0.gguf": format!("sha256:{}", sha256(&gguf)) });
    let recipe =
        json!({ "model": "hf.co/owner/repo:q8_0", "files": files, "renderer": "qwen3.5", "parser": "qwen3.5" });
    assert_eq!(world.ollama.state().recipes, [recipe]);
}

#[test]
fn a_gguf_that_is_cut_off_or_lies_has_no_template() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for rest in [&[][..], &[1, 0], &[0xff; 12]] {
        std::fs::write(&file, [b"tokenizer.chat_template\x08\0\0\0", rest].concat()).unwrap();
        assert_eq!(template::in_gguf(file.path()).unwrap(), None);
    }
}

#[tokio::test]
async fn passing_faults_are_ridden_out() {
    for faults in [vec![CloseAfter(500); 6], vec![CloseAfter(500), IgnoreRange], vec![Status(503)]] {
        let world = World::new();
        world.publish_safetensors();
        world.hub.state().faults = faults;
        world.prepare(REPO).await.unwrap();
        assert_imported_whole(&world);
    }
}

#[tokio::test]
async fn a_failed_download_is_not_imported_and_the_next_run_works() {
    for (faults, words) in [(vec![Corrupt], "SHA-256"), (vec![Status(403)], "HF_TOKEN"), (vec![Status(500); 3], "500")]
    {
        let world = World::new();
        world.publish_safetensors();
        world.hub.state().faults = faults;
        world.fails(REPO, ErrorKind::Failed, words).await;
        assert!(world.ollama.state().recipes.is_empty());
        world.prepare(REPO).await.unwrap();
        assert_imported_whole(&world);
    }
}

#[tokio::test]
async fn an_interrupted_download_resumes_and_keeps_a_second_run_out() {
    let world = World::new();
    world.publish_safetensors();
    world.hub.state().faults = vec![HangAfter(2000)];
    let meanwhile = async {
        until(|| downloads(&world).join("model.safetensors").metadata().is_ok_and(|meta| meta.len() == 2000)).await;
        world.fails(REPO, ErrorKind::Failed, "another uncut").await;
    };
    tokio::select! {
        result = world.prepare(REPO) => panic!("{result:?}"),
        () = meanwhile => {}
    }
    world.prepare(REPO).await.unwrap();
    assert_imported_whole(&world);
    assert!(world.hub.state().requests.last().unwrap().ends_with("model.safetensors bytes=2000-"));
}

#[tokio::test]
async fn what_cannot_be_had_is_explained() {
    let mut world = World::new();
    world.fails(REPO, ErrorKind::Failed, "Check the name").await;

    world.publish_safetensors();
    world.hub.state().files.insert("tokenizer_config.json", b"{}".to_vec());
    world.fails(REPO, ErrorKind::Usage, "not a chat model").await;
    assert!(!world.hub.state().requests.iter().any(|request| request.contains("safetensors")));

    let (_socket, url) = closed_port();
    world.set("HF_ENDPOINT", url);
    world.fails(REPO, ErrorKind::Failed, "Check the network").await;
}

#[test]
fn the_quantization_picks_the_file() {
    let ggufs = "mmproj-F16.gguf m-BF16.gguf m-F16.gguf m-UD-Q4_K_M.gguf m-Q4_K_M.gguf m-Q8_0-00001-of-00002.gguf";
    for (name, files, want) in [
        ("a/b", ggufs, Ok("m-Q4_K_M.gguf")),
        ("a/b:f16", ggufs, Ok("m-F16.gguf")),
        ("a/b:UD-Q4_K_M", ggufs, Ok("m-UD-Q4_K_M.gguf")),
        ("a/b:Q8_0", ggufs, Err("m-BF16, m-F16")),
        ("a/b", "only.gguf", Ok("only.gguf")),
        ("a/b:Q4_K_M", "model.safetensors", Ok("q4_K_M")),
        ("a/b:Q2_K", "model.safetensors", Err("q8_0")),
        ("a/b", "pytorch_model.bin ../up.gguf /root.gguf", Err("neither")),
    ] {
        let listing = files.split(' ').map(|path| RemoteFile { path: path.to_owned(), size: 1, lfs: None }).collect();
        match (Repo::parse(name).unwrap().unwrap().plan(listing), want) {
            (Ok(Plan::Gguf(file)), Ok(want)) => assert_eq!(file.path, want),
            (Ok(Plan::Safetensors { quant, .. }), Ok(want)) => assert_eq!(quant, want),
            (Err(error), Err(want)) => assert!(error.message.contains(want), "{error}"),
            (got, _) => panic!("{name} in {files}: {got:?}"),
        }
    }
}
