//! Questions and answers, with real commands.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use uncut_protocol::{Action, ApprovalRequest, Decision, Denial, Event};
use uncut_sandbox::Policy;

use super::rules::rule;
use super::{Bench, eventually};
use crate::{ApprovalPolicy, Approvals, Rules, Verdict};

/// Prints `inside` in the sandbox, and fails outside it.
const WHERE: &str = "printenv SIDE";

fn bench(policy: ApprovalPolicy, rules: Rules, answers: impl Into<Vec<Decision>>) -> Bench {
    let bench = Bench::with(|settings| {
        settings.sandbox =
            Arc::new(Policy { confined: true, writable: vec![settings.cwd.clone()], ..Policy::default() });
        settings.sandbox_env = vec![("SIDE".into(), "inside".into())];
        (settings.approvals, settings.rules) = (Approvals { policy, attended: true }, rules);
    });
    *bench.user.answers.lock().unwrap() = answers.into().into();
    bench
}

fn only(verdict: Verdict, pattern: &str) -> Rules {
    Rules::new(vec![rule(verdict, pattern)], |_| Ok(()))
}

fn escalated(command: &str, prefix: &[&str]) -> Value {
    json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "why", "prefix_rule": prefix})
}

fn asked(bench: &Bench) -> Vec<ApprovalRequest> {
    bench.user.asked.lock().unwrap().clone()
}

#[tokio::test]
async fn an_escalation_runs_outside_once_or_is_refused_with_the_reason() {
    let bench =
        bench(ApprovalPolicy::OnRequest, Rules::default(), [Decision::Once, Decision::Refused("use CI".into())]);
    assert_eq!(bench.run(WHERE).await.text(), "inside\n");
    let elsewhere = tempfile::tempdir().unwrap();
    let command = format!("{WHERE}; touch {}/made", elsewhere.path().display());
    assert_eq!(bench.exec(escalated(&command, &[])).await.text(), "");
    assert!(elsewhere.path().join("made").exists());
    let action = Action::Command { command, cwd: bench.path(""), outside_sandbox: true };
    assert_eq!(asked(&bench), [ApprovalRequest { action, reason: "why".into(), prefix: None }]);

    assert!(bench.exec(escalated("touch no", &[])).await.error().contains("refused: use CI."));
    let unjustified = json!({"cmd": "touch no", "sandbox_permissions": "require_escalated"});
    assert!(bench.exec(unjustified).await.error().contains("needs a justification"));
    assert!(!bench.path("no").exists());
    assert!(matches!(bench.events.lock().unwrap().last(), Some(Event::CommandDeclined { .. })));
}

#[tokio::test]
async fn always_saves_the_prefix_and_applies_at_once_even_if_saving_fails() {
    let saved = Arc::new(Mutex::new(Vec::new()));
    let store = saved.clone();
    let rules = Rules::new(Vec::new(), move |prefix| {
        store.lock().unwrap().push(prefix.join(" "));
        Err(std::io::Error::other("the disk is full"))
    });
    let bench = bench(ApprovalPolicy::OnRequest, rules, [Decision::Always, Decision::Always]);
    bench.exec(escalated("printenv HOME", &["printenv"])).await;
    assert_eq!((bench.run(WHERE).await.text(), bench.warnings()), (String::new(), 1));
    bench.exec(escalated("sh -c true", &["sh"])).await;
    assert_eq!(*saved.lock().unwrap(), ["printenv"]);
}

#[tokio::test]
async fn never_asks_nobody() {
    let bench = bench(ApprovalPolicy::Never, only(Verdict::Prompt, "mkdir"), []);
    assert!(bench.exec(escalated("touch no", &[])).await.error().contains("`never`"));
    assert!(bench.run("mkdir no").await.error().contains("`never`"));
    assert!(!bench.path("no").exists());
}

#[tokio::test]
async fn untrusted_asks_about_all_but_reading_and_stays_in_the_sandbox() {
    let bench = bench(ApprovalPolicy::Untrusted, only(Verdict::Allow, "mkdir"), [Decision::Always]);
    assert_eq!(bench.run(WHERE).await.text(), "inside\n");
    bench.run("mkdir allowed").await;
    assert!(asked(&bench).is_empty() && bench.path("allowed").exists());
    assert_eq!(bench.run("touch file; printenv SIDE").await.text(), "inside\n");
    assert!(matches!(asked(&bench)[..], [ApprovalRequest { prefix: None, .. }]));
}

#[tokio::test]
async fn a_shell_of_the_models_choosing_does_not_ride_on_a_rule() {
    let bench = bench(ApprovalPolicy::Untrusted, only(Verdict::Allow, WHERE), [Decision::Once]);
    std::os::unix::fs::symlink("/bin/sh", bench.path("sh")).unwrap();
    assert_eq!(bench.exec(json!({"cmd": WHERE, "shell": "sh"})).await.text(), "");
    assert_eq!(bench.exec(json!({"cmd": WHERE, "shell": "./sh"})).await.text(), "inside\n");
    assert!(matches!(&asked(&bench)[0].action, Action::Command { command, .. } if command.contains("./sh")));
}

#[tokio::test]
async fn typing_meets_the_rules_and_asks_outside_the_sandbox() {
    let answers = [Decision::Once, Decision::Refused("no".into())];
    let bench = bench(ApprovalPolicy::OnRequest, only(Verdict::Forbidden, "mkdir"), answers);
    let inside = bench.start("echo ready; sh", true).await;
    assert!(bench.send(&inside, "true\rmkdir no\r").await.error().contains("A rule forbids"));
    bench.send(&inside, "touch yes; exit\n").await;

    let mut arguments = escalated("echo ready; sh", &[]);
    (arguments["tty"], arguments["yield_time_ms"]) = (true.into(), 0.into());
    let outside = bench.exec(arguments).await;
    eventually(|| !outside.text().is_empty()).await;
    assert!(bench.send(&outside, "touch no; exit\n").await.error().contains("typed into a running command"));
    assert!(bench.path("yes").exists() && !bench.path("no").exists());
}

#[tokio::test]
async fn only_a_confined_failure_is_a_denial() {
    const FAILS: &str = "printf 'touch: ../x: %s\\n' 'Read-only file system' 'Permission denied'; exit 1";
    let bench = bench(ApprovalPolicy::OnRequest, Rules::default(), [Decision::Once]);
    let denial = |ran: super::Ran| ran.result.unwrap().process.unwrap().denial;
    assert!(matches!(denial(bench.run(FAILS).await), Some(Denial { network: false, can_escalate: true, .. })));
    assert_eq!(denial(bench.exec(escalated(FAILS, &[])).await), None);
    assert_eq!(denial(Bench::new().run(FAILS).await), None);
}
