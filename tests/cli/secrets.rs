//! What the model's commands do not get, and what is masked in their output.

use serde_json::json;
use uncut_testkit::*;

use crate::world;

const VALUE: &str = "made-up-value-5521";

/// Put together here, so that no scanner takes this file for a leak.
fn key() -> String {
    format!("ghp_{}", &"FAKE0fake1".repeat(4)[..36])
}

#[test]
fn a_credential_is_withheld_until_a_setting_passes_it() {
    let run = |setting| {
        let check = shell("test -n \"$GITHUB_TOKEN\" && test -n \"$MAX_TOKENS\" && echo passed");
        let run = world().exec([check]).env("GITHUB_TOKEN", VALUE).env("MAX_TOKENS", "9").set(setting).ok();
        run.last().result().to_owned()
    };
    assert_has(&run("sandbox_mode=workspace-write"), "shell_environment_policy.pass = [\"GITHUB_TOKEN\"]");
    for setting in [
        "shell_environment_policy.pass=['github_*']",
        "shell_environment_policy.set.GITHUB_TOKEN='mine'",
        "shell_environment_policy.ignore_default_excludes=true",
        "sandbox_mode=danger-full-access",
    ] {
        assert_has(&run(setting), "passed");
    }
}

#[test]
fn a_secret_in_any_output_is_neither_sent_nor_stored() {
    let world = world();
    world.write(".env", format!("A={}\nB={VALUE}\n", key()));
    let calls = [
        shell("cat .env"),
        shell("sh -c 'cat .env' | tail -1"),
        shell("head -c 20 .env; sleep 0.2; tail -c +21 .env"),
        call("read_file", json!({ "path": ".env" })),
    ];
    let run = world.exec(calls).args(&["--json"]).env("DB_PASSWORD", VALUE).ok();
    assert!(run.last().results().iter().all(|result| result.contains("B=[masked")));
    let stored =
        world.session_files().into_iter().map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into());
    for text in stored.chain([run.last().text(), run.stdout.clone(), run.stderr.clone()]) {
        assert_lacks(&text, &key());
        assert_lacks(&text, VALUE);
    }
}

#[test]
fn no_edit_or_command_writes_a_mark_over_its_secret() {
    let world = world();
    world.write(".env", format!("A={}\nB=1\n", key()));
    let script = Script::then([shell("cat .env")], |request| {
        let results = request.results();
        let line = results[0].lines().find(|line| line.starts_with("A=")).unwrap();
        match results.len() {
            1 => call("write_file", json!({ "path": ".env", "content": format!("B=2\n{line}\n") })),
            2 => {
                call("edit_file", json!({ "path": ".env", "old_string": line, "new_string": format!("export {line}") }))
            }
            3 => shell(&format!("echo '{line}' >.env")),
            4 => call("write_file", json!({ "path": "copy", "content": line })),
            _ => say("Done."),
        }
    });
    let run = world.exec(script).ok();
    assert_eq!(world.read(".env"), format!("B=2\nexport A={}\n", key()));
    assert_has(run.last().results()[3], "Not run");
    assert!(!world.has("copy"), "{}", run.last().result());
}

#[test]
fn of_uncuts_home_only_what_a_session_needs_shows() {
    let world = world();
    world.exec([say("FROM ANOTHER SESSION")]).ok();
    world.write("../home/.uncut/other.config.toml", "# FROM ANOTHER PROFILE");
    world.write("../home/.uncut/skills/tidy/SKILL.md", "---\ndescription: tidy\n---\nFROM A SKILL");
    let log = world.session_files().into_iter().find(|file| file.ends_with("log.jsonl")).unwrap();
    let calls = [
        shell(&format!("cat {} ~/.uncut/*.toml; grep -r 'FROM A' ~/.uncut ~/.uncut/skills", log.display())),
        call("read_file", json!({ "path": log })),
    ];
    let results = world.exec(calls).ok().last().results().join("\n");
    assert_has(&results, "FROM A SKILL");
    assert_lacks(&results, "FROM ANOTHER");
}

#[test]
fn a_setting_that_cannot_take_effect_is_an_error() {
    for (setting, cause) in [
        ("deny_read=['a/{b']", "Correct the glob"),
        ("deny_read=['$HOME/a']", "No variable is expanded"),
        ("allow_read=['~/.uncut/credentials/a']", "cannot show"),
        ("network.allow=['https://a.invalid/']", "is no host"),
    ] {
        assert_has(&world().exec([]).set(setting).exits(2).stderr, cause);
    }
}

#[test]
fn a_plain_name_in_the_users_config_hides_that_file_of_the_project() {
    let world = world();
    world.configure("deny_read = ['.env']");
    world.write(".env", "THE SECRET");
    assert_lacks(&world.exec([call("read_file", json!({ "path": ".env" }))]).ok().last().text(), "THE SECRET");
}

#[test]
fn a_range_of_a_private_key_and_a_password_in_an_address_are_masked() {
    let (world, line) = (world(), "FAKE0fake1Made2Up3".repeat(4));
    world.write("id", format!("-----BEGIN {0}-----\nA{line}\nB{line}\n-----END {0}-----\n", "PRIVATE KEY"));
    let calls = [call("read_file", json!({ "path": "id", "from_line": 3 })), shell("echo $DATABASE_URL")];
    let run = world.exec(calls).env("DATABASE_URL", format!("postgres://me:{VALUE}@db/app")).ok();
    assert_lacks(&run.last().text(), &line);
    assert_has(run.last().result(), "postgres://me:[masked");
}
