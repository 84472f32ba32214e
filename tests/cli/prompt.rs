//! What comes ahead of the request.

use uncut_testkit::{Request, World, assert_has, assert_in_order, assert_lacks};

use crate::{GPT, assert_lines, document, world};

fn prompt_in(world: &World, folder: &str) -> String {
    world.exec([]).cwd(folder).ok().first().text()
}

#[test]
fn the_layers_come_in_order_each_in_its_role() {
    let world = world();
    world.configure("developer_instructions = 'from config'");
    world.write(world.uncut_home.join("AGENTS.md"), "from home");
    let root = world.write("AGENTS.md", "from root");
    world.write("app/web/AGENTS.md", "from web");
    let run = world.exec([]).set(GPT).cwd("app/web").ok();
    let (request, cwd) = (run.first(), format!("Working folder: {}/app/web\n", world.project.display()));
    let layers = [
        ("You are uncut", "developer"),
        ("workspace-write", "developer"),
        ("from config", "developer"),
        ("from home", "user"),
        (root.to_str().unwrap(), "user"),
        ("from root", "user"),
        ("from web", "user"),
        (&cwd, "user"),
        ("Do the task.", "user"),
    ];
    assert_in_order(&request.text(), &layers.map(|(text, _)| text));
    for (text, role) in layers {
        assert_eq!(request.role_of(text), Some(role), "{text}");
    }
    assert_eq!(request.newest(), "Do the task.");
}

#[test]
fn each_model_family_gets_its_prompt_and_tools() {
    let world = world();
    for (model, offered, withheld, in_instructions) in [
        ("gpt-6.2-sol", "exec", "exec_command", false),
        ("gpt-5.5", "apply_patch", "edit_file", true),
        ("claude-sonnet-5-6", "edit_file", "apply_patch", false),
        ("never-heard-of-it", "edit_file", "apply_patch", false),
    ] {
        let run = world.exec([]).args(&["-m", model]).ok();
        let Request { tools, json, items, .. } = run.first();
        assert!(tools.is_sorted() && tools.contains(&offered.into()) && !tools.contains(&withheld.into()), "{tools:?}");
        assert_has(items[0].text(), offered);
        assert_eq!(json["instructions"].is_string(), in_instructions, "{model}");
        assert_lacks(&json["tools"].to_string(), "max_output_tokens");
    }
}

#[test]
fn one_file_a_folder_is_taken_from_the_root_down() {
    let world = world();
    world.configure("project_doc_fallback_filenames = ['TEAM.md']");
    for (path, text) in [
        ("AGENTS.override.md", "taken override"),
        ("AGENTS.md", "skipped for the override"),
        ("a/AGENTS.md", "taken plain"),
        ("a/TEAM.md", "skipped for the plain one"),
        ("a/b/TEAM.md", "taken fallback"),
        ("a/b/c/AGENTS.md", "skipped below"),
        ("beside/AGENTS.md", "skipped beside"),
        ("../AGENTS.md", "skipped above"),
    ] {
        world.write(path, text);
    }
    let prompt = prompt_in(&world, "a/b");
    assert_in_order(&prompt, &["taken override", "taken plain", "taken fallback"]);
    assert_lacks(&prompt, "skipped ");
}

#[test]
fn an_untrusted_project_gives_no_instructions() {
    let world = world();
    world.configure(&format!("[projects.{:?}]\ntrust_level = 'untrusted'", world.project));
    world.write(world.uncut_home.join("AGENTS.md"), "from home");
    world.write("AGENTS.md", "from root");
    let prompt = prompt_in(&world, ".");
    assert_has(&prompt, "from home");
    assert_lacks(&prompt, "from root");
}

#[test]
fn files_are_read_as_people_save_them() {
    let world = world();
    let utf16: Vec<u8> = "\u{feff}правило".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, expected) in [("\u{feff}one\r\n二\r\nlast".as_bytes(), "\none\r\n二\r\nlast"), (&utf16, "\nправило")]
    {
        world.write("AGENTS.md", bytes);
        assert_has(&prompt_in(&world, "."), expected);
    }
}

#[test]
fn instructions_are_loaded_whole_or_refused() {
    let world = world();
    world.write("AGENTS.md", document("rule", 5000));
    assert_lines(&prompt_in(&world, "."), "rule", 1..=5000);
    let refused = world.exec([]).set("model_context_window=32000").exits(2);
    assert_has(&refused.stderr, "AGENTS.md");
    assert!(refused.requests.is_empty());
}

#[test]
fn a_file_can_replace_the_base_prompt() {
    let world = world();
    world.configure("model_instructions_file = 'base.md'");
    world.write(world.uncut_home.join("base.md"), "Be terse.");
    assert_eq!(world.exec([]).ok().first().items[0].text(), "Be terse.");
}

#[test]
fn two_sessions_differ_only_from_the_request_on() {
    let world = world();
    world.write("AGENTS.md", "a rule");
    let [first, second] = ["TASK-1", "TASK-2"]
        .map(|task| String::from_utf8(world.uncut(&["exec", task]).set(GPT).ok().first().raw.clone()).unwrap());
    assert_has(&first, "prompt_cache_key");
    assert_eq!(first.replace("TASK-1", "TASK-2"), second);
}

#[test]
fn a_link_is_followed_unless_it_leads_to_a_secret() {
    let world = world();
    let link = |target: &std::path::Path, name: &str| {
        std::fs::remove_file(world.write(name, "")).unwrap();
        std::os::unix::fs::symlink(target, world.project.join(name)).unwrap();
    };
    link(&world.write("CLAUDE.md", "THE RULE"), "AGENTS.md");
    assert_has(&prompt_in(&world, "."), "THE RULE");

    let mut secrets = vec![world.write("../home/.ssh/key", "secret"), world.write("../codex/auth.json", "secret")];
    secrets.extend(cfg!(target_os = "linux").then(|| "/proc/self/environ".into()));
    for (index, secret) in secrets.iter().enumerate() {
        let (folder, exec) = (index.to_string(), || world.exec([]).env("CODEX_HOME", world.root.join("codex")));
        link(secret, &format!("{folder}/AGENTS.md"));
        assert_has(&exec().cwd(&folder).exits(2).stderr, "AGENTS.md is a link to a hidden file");
        link(secret, &format!(".uncut/agents/{folder}.md"));
        assert_has(&exec().args(&["--agent", &folder]).exits(2).stderr, "hidden file");
    }
}
