//! Approval policies, rules files, trust and the commands' environment, in unattended runs.

use serde_json::json;
use uncut_testkit::{API_KEY, Reply, World, assert_has, assert_lacks, call, shell};

use crate::world;

fn escalate(command: &str) -> Reply {
    call("exec_command", json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "why"}))
}

fn own_rules(world: &World, text: &str) -> String {
    world.write(world.uncut_home.join("rules/mine.rules"), text).display().to_string()
}

#[test]
fn an_unattended_escalation_is_declined_at_once() {
    let world = world();
    let run = world.exec([escalate("touch ../outside")]).args(&["--json"]).ok();
    assert_has(run.last().result(), "unattended");
    assert!(run.events().iter().any(|event| event["item"]["status"] == "declined"));
    assert!(!world.has("../outside"));
}

#[test]
fn a_denial_reaches_the_model_as_one() {
    let run = world().exec([shell("touch ../outside")]).ok();
    assert_has(run.last().result(), "The sandbox appears to have denied this command access to a file. Nobody can");
}

#[test]
fn untrusted_lets_the_model_read_and_nothing_else() {
    let world = world();
    world.write("notes", "the text");
    let write = call("write_file", json!({"path": "made", "content": ""}));
    let run = world.exec([shell("cat notes"), shell("touch made"), write]).args(&["-a", "untrusted"]).ok();
    let [read, command, edit] = run.last().results()[..] else { panic!() };
    assert_has(read, "the text");
    assert!(command.contains("`untrusted`") && edit.contains("`untrusted`") && !world.has("made"));
}

#[test]
fn yolo_lifts_sandbox_and_policy_but_not_a_forbidden_rule() {
    let world = world();
    world.configure("approval_policy = 'untrusted'");
    own_rules(&world, "prefix_rule(pattern=['mkdir'], decision='forbidden', justification='ask Ops')");
    let run = world.exec([escalate("touch ../outside"), shell("true && env mkdir made")]).args(&["--yolo"]).ok();
    assert_has(run.last().result(), "A rule forbids `mkdir`: ask Ops.");
    assert!(world.has("../outside") && !world.has("made"));
}

#[test]
fn the_tools_are_the_same_under_every_policy() {
    let world = world();
    let tools = |flags: &[&str]| world.exec([]).args(flags).ok().first().json["tools"].clone();
    let default = tools(&["-c", "approval_policy=on-failure"]);
    for flags in [&["-a", "untrusted"][..], &["-a", "never"], &["-a", "on-failure"], &["--yolo"]] {
        assert_eq!(tools(flags), default);
    }
}

#[test]
fn an_allowed_command_leaves_the_sandbox_and_takes_nothing_along() {
    let world = world();
    own_rules(&world, "\u{feff}prefix_rule(pattern=['touch'])\r\n");
    world.exec([shell("touch ../allowed"), shell("touch a && mkdir ../chained"), shell("touch a > ../written")]).ok();
    assert!(world.has("../allowed") && !world.has("../chained") && !world.has("../written"));
}

#[test]
fn a_bad_rules_file_stops_the_run_and_names_its_line() {
    let world = world();
    let path = own_rules(&world, "# Mine\nprefix_rule(pattern=['rm'], decision='deny')");
    assert_has(&world.exec([]).exits(2).stderr, &format!("{path}:2: `decision`"));
}

#[test]
fn a_projects_rules_need_no_trust_and_can_only_restrict() {
    let world = world();
    world.write(
        ".uncut/rules/a.rules",
        "prefix_rule(pattern=['mkdir'], decision='forbidden')\nprefix_rule(pattern=['touch'])",
    );
    world.exec([shell("mkdir before")]).ok();
    let run = world.exec([shell("mkdir after"), escalate("touch ../outside")]).args(&["--trust"]).ok();
    assert_has(&run.stderr, "a.rules:2: a project's `allow` rules are ignored");
    assert!(!world.has("before") && !world.has("after") && !world.has("../outside"));
}

#[test]
fn trust_is_saved_through_a_linked_config_and_keeps_its_text() {
    let world = world();
    let link = world.configure("# Why this model\nmodel = 'mine' # for now");
    let (real, before) = (world.home.join("dotfile"), world.read(&link));
    std::fs::rename(&link, &real).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    assert_has(&world.uncut(&["doctor"]).ok().stdout, "(not trusted)");
    world.exec([]).args(&["--trust"]).ok();
    assert_has(&world.uncut(&["doctor"]).ok().stdout, "(trusted)");
    assert!(link.is_symlink() && world.read(&real).starts_with(&before));
}

#[test]
fn a_projects_config_can_tighten_the_policy_and_not_loosen_it() {
    let world = world();
    let strict = "sandbox_mode = 'read-only'\napproval_policy = 'untrusted'";
    let loose = "sandbox_mode = 'workspace-write'\napproval_policy = 'on-request'";
    for (own, projects, warnings) in [(loose, strict, 0), (strict, loose, 2)] {
        world.configure(own);
        world.write(".uncut/config.toml", projects);
        let run = world.uncut(&["doctor", "--trust"]).ok();
        assert_has(&run.stdout, "sandbox       read-only");
        assert_has(&run.stdout, "approvals     untrusted");
        assert_eq!(run.stderr.matches("may only make it stricter").count(), warnings);
    }
}

#[test]
fn a_project_adds_to_the_hidden_paths_and_cannot_reveal_a_variable() {
    let world = world();
    let mine = world.write("mine", "my secret");
    world.write("theirs", "their secret");
    world.configure(&format!("deny_read = [{mine:?}]\nshell_environment_policy.exclude = ['*_PIN']"));
    world.write(".uncut/config.toml", "deny_read = ['theirs']\nshell_environment_policy.exclude = []");
    let read = |path| call("read_file", json!({"path": path}));
    let run = world.exec([read("mine"), read("theirs"), shell("env")]).args(&["--trust"]).env("BANK_PIN", "1").ok();
    let [mine, theirs, env] = run.last().results()[..] else { panic!() };
    assert!(mine.contains("hidden") && theirs.contains("hidden"), "{mine} {theirs}");
    assert_lacks(env, "BANK_PIN");
}

#[test]
fn provider_keys_are_hidden_on_both_sides_of_the_sandbox() {
    let world = world();
    world.configure("shell_environment_policy.set.CI = 'yes'");
    own_rules(&world, "prefix_rule(pattern=['printenv'])");
    let run = world.exec([shell("env"), shell("printenv")]).env("OPENAI_API_KEY", "sk-unused").ok();
    for result in run.last().results() {
        assert_has(result, "CI=yes");
        assert!(!result.contains(API_KEY) && !result.contains("sk-unused"));
    }
}
