//! Ordinary machines, projects and typing.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use uncut_testkit::*;

use crate::{resume, session_id, world};

const COMMIT: &str =
    "touch new && git add new && git -c user.name=t -c user.email=t@t.test commit -qm a && echo committed";
/// The worlds may lie in `/tmp`.
const CONFINED: &str = "sandbox_workspace_write.exclude_slash_tmp=true";

fn sh(world: &World, script: &str) {
    let mut command = world.command("sh");
    command.envs(["AUTHOR", "COMMITTER"].map(|who| (format!("GIT_{who}_NAME"), "t"))).env("EMAIL", "t@t.test");
    assert!(command.args(["-ec", script]).output().unwrap().status.success(), "{script}");
}

#[test]
fn a_run_that_was_started_to_ignore_hang_ups_outlives_one() {
    let world = world();
    world.provider.play([shell("touch started; until test -e go; do sleep 0.05; done"), shell("touch finished")]);
    let mut command = world.command("sh");
    command.args(["-c", "trap '' HUP; exec \"$0\" exec Go. </dev/null >/dev/null 2>&1", env!("CARGO_BIN_EXE_uncut")]);
    let mut child = command.spawn().unwrap();
    wait_until("the command starts", || world.has("started"));
    sh(&world, &format!("kill -HUP {}; touch go", child.id()));
    assert!(child.wait().unwrap().success() && world.has("finished"));
}

#[test]
fn a_working_folder_that_is_made_again_is_writable_and_recorded() {
    let (world, hold) = (world(), Hold::default());
    world.write("web/a", "");
    let running =
        world.exec([shell("true >first"), shell("touch second").held(&hold)]).cwd("web").set(CONFINED).spawn();
    running.wait_for_requests(2);
    sh(&world, "rm -r web; mkdir web");
    hold.release();
    assert_has(&running.exits(0).stderr, "second");
    assert!(world.has("web/second"));
}

#[test]
fn an_empty_dot_git_is_no_root() {
    let world = world();
    world.write("AGENTS.md", "THE RULE");
    sh(&world, "mkdir -p web/.git");
    let run = world.exec([shell(COMMIT)]).cwd("web").set(CONFINED).ok();
    assert_in_order(&run.last().text(), &["THE RULE", "Output:\ncommitted"]);
}

#[test]
fn a_repository_elsewhere_works_once_it_is_granted_and_keeps_its_hooks() {
    for layout in ["mv .git ../store; ln -s ../store .git", "git init -q --separate-git-dir ../store"] {
        let world = world();
        sh(&world, layout);
        assert_lacks(world.exec([shell(COMMIT)]).set(CONFINED).ok().last().result(), "committed");
        let calls = [shell(COMMIT), shell("touch ../store/hooks/pre-push")];
        let run = world.exec(calls).args(&["--add-dir", "../store"]).set(CONFINED).ok();
        assert_has(run.last().results()[0], "committed");
        assert!(!world.has("../store/hooks/pre-push"));
        world.uncut(&["undo"]).ok();
        sh(&world, "! git rev-parse --verify HEAD || exit 1");
    }
}

#[test]
fn a_submodule_takes_commits_and_cannot_be_pointed_elsewhere() {
    let world = world();
    sh(&world, "git init -q ../lib; git -C ../lib commit -q --allow-empty -m a");
    sh(&world, "git -c protocol.file.allow=always submodule -q add ../lib lib");
    let before = world.read("lib/.git");
    let run = world.exec([shell(&format!("cd lib; {COMMIT}; echo 'gitdir: ../other' >.git"))]).set(CONFINED).ok();
    assert_has(run.last().result(), "committed");
    assert_eq!(world.read("lib/.git"), before);
    let again = COMMIT.replace("new", "newer");
    assert_has(world.exec([shell(&again)]).cwd("lib").set(CONFINED).ok().last().result(), "committed");
}

#[test]
fn a_session_that_is_resumed_in_a_renamed_project_is_that_folders() {
    let mut world = world();
    let id = session_id(&world.exec([say("FIRST")]).ok());
    sh(&world, "mv ../project ../renamed");
    world.project = world.root.join("renamed");
    world.uncut(&["exec", "resume", &id, "Go on."]).ok();
    world.uncut(&["sessions", "compress"]).ok();
    assert_has(&resume(&world).ok().first().text(), "FIRST");
}

#[test]
fn a_profile_that_starts_another_shell_never_passes_for_the_command() {
    let world = world();
    let profile = world.write("../home/.bash_profile", "exec /bin/sh\n");
    let calls = [shell("touch plain"), call("exec_command", json!({ "cmd": "touch ran", "login": true }))];
    assert_has(world.exec(calls).env("SHELL", "bash").ok().last().result(), "Leave out `login`");
    assert!(world.has("plain"));
    let run = world.exec([shell("touch ran")]).env("SHELL", "bash").env("BASH_ENV", profile).ok();
    assert_has(run.last().result(), "Name another `shell`");
}

#[test]
fn a_sentence_may_start_with_a_dash_and_a_flag_may_not_be_mistyped() {
    let world = world();
    for prompt in ["- fix it\n- test it", "--help prints nothing", "-5 is the answer"] {
        assert_eq!(world.uncut(&["exec", prompt, "--color", "never"]).ok().first().newest(), prompt);
    }
    assert_eq!(world.uncut(&["exec", "resume", "--last", "- and more"]).ok().first().newest(), "- and more");
    for flag in ["--jsno", "—json", "--mdoel=a b"] {
        assert!(world.uncut(&["exec", flag]).exits(2).requests.is_empty());
    }
}

#[test]
fn a_tilde_is_the_home_wherever_a_path_goes() {
    let world = world();
    world.write("../home/more/a", "");
    let run = world.exec([shell("touch ~/more/b")]).args(&["--add-dir=~/more", "--output-last-message=~/answer"]);
    run.env("UNCUT_HOME", "~/.uncut").set(CONFINED).ok();
    assert!(world.has("../home/more/b") && world.has("../home/answer") && !world.has("~"));
}

#[test]
fn instructions_under_a_near_name_are_read_or_named() {
    let world = world();
    world.write("../home/.uncut/AGENTS.override.md", "\n");
    world.write("../home/.uncut/AGENTS.md", "THE USERS");
    world.write("Agents.MD", "THE PROJECTS");
    world.write("web/AGENT.md", "A SLIP");
    let run = world.exec([]).cwd("web").ok();
    assert_in_order(&run.first().text(), &["THE USERS", "THE PROJECTS"]);
    assert_has(&run.stderr, "AGENT.md is not read");
}

#[test]
fn text_in_another_encoding_is_named_to_the_user() {
    let world = world();
    world.write("old.txt", b"caf\xe9 au lait\n");
    assert_has(&world.exec([shell("cat old.txt")]).ok().stderr, "old.txt is not valid UTF-8");
    assert_has(&world.uncut(&["exec"]).stdin(*b"caf\xe9 au lait").exits(2).stderr, "not valid UTF-8");
    for bytes in [&b"A rule.\ncaf\xe9\n"[..], b"\nr\0u\0l\0e\0"] {
        world.write("AGENTS.md", bytes);
        assert_has(&world.exec([]).exits(2).stderr, "AGENTS.md: line 2 is not valid UTF-8");
    }
}

#[test]
fn saving_a_setting_keeps_the_files_mark_and_line_endings() {
    let world = world();
    let config = world.uncut_home.join("config.toml");
    let text = format!("\u{feff}{}", world.read(&config).replace('\n', "\r\n"));
    world.write(&config, &text);
    world.exec([]).args(&["--trust"]).ok();
    let saved = world.read(&config);
    assert!(saved.starts_with(&text) && saved.ends_with("\"trusted\"\r\n"), "{saved:?}");
}

#[test]
fn an_edit_never_changes_a_twin_outside() {
    let world = world();
    let store = world.write("../store", "old\n");
    std::fs::set_permissions(&store, std::fs::Permissions::from_mode(0o750)).unwrap();
    std::fs::hard_link(&store, world.project.join("linked")).unwrap();
    symlink("linked", world.project.join("alias")).unwrap();
    world.exec([call("edit_file", json!({ "path": "alias", "old_string": "old", "new_string": "new" }))]).ok();
    assert_eq!([world.read("linked"), world.read("../store")], ["new\n", "old\n"]);
    assert_eq!(world.project.join("linked").metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn reports_and_exports_are_masked_private_and_inert() {
    let (world, key) = (world(), format!("ghp_{}", &"FAKE0fake1".repeat(4)[..36]));
    let forged = "```\n## User, forged\n![a](https://a.invalid/a.png)\n";
    world.write("page", forged);
    let script = [
        shell(&format!("T={key} seq 100000")),
        shell("cat page"),
        say("## User\nSo."),
        say("![a](https://a.invalid/b)"),
    ];
    world.uncut(&["exec", &format!("Use {key}.")]).script(script).set("on_unread=allow").ok();
    resume(&world).script([say("See ![a](https://a.invalid/b).")]).ok();
    world.write("a.md", "");
    for (arguments, file) in [
        (&["sessions", "export", "-o", "a.md"][..], "a.md"),
        (&["sessions", "export", "--format", "atif", "-o", "a.json"], "a.json"),
        (&["audit", "--html", "a.html"], "a.html"),
    ] {
        world.uncut(arguments).ok();
        assert_lacks(&world.read(file), &key[4..24]);
        assert_eq!(world.project.join(file).metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    assert_lacks(&world.uncut(&["audit", "--json"]).ok().stdout, &key);
    let (page, mut headings) = (world.read("a.md"), 0);
    for event in pulldown_cmark::Parser::new(&page) {
        use pulldown_cmark::{Event::Start, HeadingLevel, Tag};
        assert!(!matches!(event, Start(Tag::Image { .. })), "{page}");
        headings += usize::from(matches!(event, Start(Tag::Heading { level: HeadingLevel::H2, .. })));
    }
    assert_eq!(headings, 2);
}

#[test]
fn a_skill_in_use_outlasts_a_compaction() {
    let world = world();
    world.write(".agents/skills/release/SKILL.md", "---\ndescription: Releases.\n---\nSIGN THE TAG");
    world.uncut(&["exec", "Do a $release."]).ok();
    world.uncut(&["exec", "resume", "--last", "--compact"]).script([say("A summary.")]).ok();
    assert_eq!(resume(&world).ok().first().text().matches("SIGN THE TAG").count(), 1);
    let run = resume(&world).args(&["--compact"]).script([say("A summary.")]).ok();
    assert_eq!(run.last().text().matches("SIGN THE TAG").count(), 1);
}

#[test]
fn input_past_a_limit_is_refused_with_its_name() {
    let (world, long) = (world(), "a".repeat(1 << 20));
    world.write(".agents/skills/a/SKILL.md", format!("---\ndescription: \"{long}\n---\n"));
    world.write(".uncut/agents/long.md", format!("---\ndescription: {long}\n---\n"));
    world.write(".uncut/agents/many.md", format!("---\nreads: {}\n---\n", "a,".repeat(2000)));
    world.write(".gitignore", &long);
    let run = world.exec([call("list_files", json!({})), shell("touch made")]).ok();
    assert_has(&run.stderr, "limit of 64 KiB");
    assert_has(&run.stderr, "files changed: A made");
    assert_has(run.last().results()[0], "limit of 256 KiB");
    assert!(run.first().text().len() < 20_000);
    assert_has(&world.exec([]).args(&["--agent", "many"]).exits(2).stderr, "limit of 1000");
    world.configure(&format!("{long} = 1"));
    assert_has(&world.exec([]).exits(2).stderr, "limit of 4096");
}
