//! Commands, their input and their output.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use async_trait::async_trait;
use uncut_protocol::ProcessState::{Exited, OutOfSpace, Running};
use uncut_protocol::{OutputKind, Tool, ToolSpec};

use super::*;

#[tokio::test]
async fn output_and_exit_codes_arrive_whole() {
    let bench = Bench::new();
    fs::create_dir(bench.path("sub")).unwrap();
    let long = format!(": {}; echo ok", "x".repeat(120_000));
    for (arguments, text, code) in [
        (json!({"cmd": "echo a; echo b >&2; echo c; exit 3", "unknown": 1, "tty": null}), "a\nb\nc\n", 3),
        (json!({"cmd": "cat; kill -TERM $$"}), "", 143),
        (json!({"cmd": "yes | head -n 1"}), "y\n", 0),
        (json!({"cmd": "basename \"$PWD\"", "workdir": "sub"}), "sub\n", 0),
        (json!({"cmd": "echo $0", "shell": "sh", "workdir": ""}), "sh\n", 0),
        (json!({"cmd": "LC_ALL=C printf 'é😀'"}), "é😀", 0),
        (json!({"cmd": "env | grep -c -e UNCUT -e CARGO"}), "0\n", 1),
        (json!({"cmd": "for n in 3 4 5 6 7 8 9; do test -e /dev/fd/$n && echo $n; done; true"}), "", 0),
        (json!({"cmd": "test -t 0 && echo hi > /dev/tty", "tty": true}), "hi\r\n", 0),
        (json!({"cmd": long}), "ok\n", 0),
    ] {
        let ran = bench.exec(arguments.clone()).await;
        assert_eq!((ran.text().as_str(), ran.state()), (text, Exited(code)), "{:.80}", arguments.to_string());
    }
    for tty in [false, true] {
        let ran = bench.exec(json!({"cmd": "head -c 3000000 /dev/zero", "tty": tty, "yield_time_ms": 3e4})).await;
        assert_eq!((ran.text().len(), ran.state()), (3_000_000, Exited(0)));
    }
}

#[tokio::test]
async fn a_command_is_announced_streamed_and_classified() {
    let bench = Bench::new();
    let ran = bench.exec(json!({"cmd": "echo hi | tee f", "max_output_tokens": 50.0})).await;
    assert_eq!(ran.result.unwrap().kind, OutputKind::Log { max_tokens: Some(50) });
    assert!(matches!(
        &bench.events.lock().unwrap()[..],
        [Event::CommandStarted { .. }, Event::CommandOutput { bytes, .. }, Event::CommandEnded { state: Exited(0), .. }]
            if bytes == b"hi\n"
    ));
    let kind = bench.exec(json!({"cmd": "cat f", "max_output_tokens": 1})).await.result.unwrap().kind;
    assert!(matches!(kind, OutputKind::Document(document) if document.files == [bench.path("f")]));
}

#[tokio::test]
async fn bad_calls_say_what_is_wrong() {
    let bench = Bench::new();
    for (arguments, want) in [
        (json!({}), "cmd"),
        (json!({"cmd": "ls", "workdir": "missing"}), "no folder"),
        (json!({"cmd": "ls", "shell": "/missing"}), "shell /missing"),
        (json!({"cmd": "ls", "shell": "/missing", "tty": true}), "shell /missing"),
        (json!({"cmd": "a\0b"}), "NUL"),
        (json!({"cmd": "x".repeat(3 << 20)}), "write the script to a file"),
        (json!({"cmd": "x".repeat(9 << 20)}), "write the script to a file"),
    ] {
        let ran = bench.exec(arguments).await;
        assert!(ran.error().contains(want), "{}", ran.error());
    }
    let live = bench.start("echo up; sleep 600", false).await;
    let unknown = bench.call("write_stdin", json!({"session_id": 99})).await;
    assert!(unknown.error().ends_with(&format!("Running: {}.", live.stored.id.0)));
    assert!(bench.send(&live, "text").await.error().contains("tty"));
}

#[tokio::test]
async fn a_slow_command_yields_and_can_be_polled() {
    let bench = Bench::new();
    let first = bench.start("echo a; until test -e go; do sleep 0.05; done; echo b", false).await;
    assert_eq!(first.state(), Running);
    fs::write(bench.path("go"), "").unwrap();
    let poll = bench.send(&first, "").await;
    assert_eq!((poll.state(), &*poll.text(), &*first.text()), (Exited(0), "", "a\nb\n"));
    assert_eq!(poll.result.unwrap().process.unwrap().output, first.stored.id);
    assert!(bench.send(&first, "").await.error().contains("Nothing is running"));
}

#[tokio::test]
async fn a_terminal_takes_input() {
    let bench = Bench::new();
    let first = bench.start("echo name?; read name; echo \"hi $name\"", true).await;
    assert_eq!(bench.send(&first, "é\n").await.state(), Exited(0));
    assert!(first.text().ends_with("hi é\r\n"));
}

#[tokio::test]
async fn ctrl_c_interrupts_with_or_without_a_terminal() {
    let bench = Bench::new();
    for tty in [false, true] {
        let first = bench.start("echo up; exec sleep 600", tty).await;
        assert_eq!(bench.send(&first, "\u{3}").await.state(), Exited(130));
    }
}

#[tokio::test]
async fn typing_into_a_command_that_does_not_read_gives_up() {
    let bench = Bench::new();
    let first = bench.start("stty raw -echo; echo up; sleep 600", true).await;
    assert!(bench.send(&first, &"x".repeat(1 << 20)).await.error().contains("not reading"));
}

#[tokio::test]
async fn no_pager_or_editor_opens() {
    let names = ["PAGER", "GIT_PAGER", "EDITOR", "GIT_EDITOR"];
    let bench = Bench::with(|settings| settings.env.extend(names.map(|name| (name.into(), "sleep 600 #".into()))));
    let script = "git init -q; git config user.name n; git config user.email e; git commit --allow-empty; \
                  git commit -q --allow-empty -m subject; git log";
    let ran = bench.exec(json!({"cmd": script, "tty": true})).await;
    assert_eq!((ran.state(), ran.text().contains("subject")), (Exited(0), true), "{}", ran.text());
}

#[tokio::test]
async fn endless_output_is_stopped_by_the_quota() {
    let bench = Bench::new();
    assert_eq!(bench.run("yes").await.state(), OutOfSpace);
    let first = bench.run("(until test -e go; do sleep 0.05; done; yes) &").await;
    fs::write(bench.path("go"), "").unwrap();
    eventually(|| bench.warnings() == 2).await;
    assert_eq!((bench.send(&first, "").await.state(), first.text().len()), (OutOfSpace, QUOTA));
}

#[tokio::test]
async fn live_commands_are_bounded() {
    let bench = Bench::new();
    let mut calls = tokio::task::JoinSet::new();
    let bench = Arc::new(bench);
    for _ in 0..=crate::shell::spawn::MAX_LIVE_COMMANDS {
        let bench = bench.clone();
        calls.spawn(async move { bench.exec(json!({"cmd": "exec sleep 600", "yield_time_ms": 0})).await });
    }
    let (refused, started): (Vec<_>, Vec<_>) = calls.join_all().await.into_iter().partition(|ran| ran.result.is_err());
    assert!(matches!(&refused[..], [only] if only.error().contains("limit")));
    bench.send(&started[0], "\u{3}").await;
    assert_eq!(bench.run("true").await.state(), Exited(0));
}

#[tokio::test]
async fn the_profile_adds_to_the_path_once() {
    for (profile, want) in [
        ("printf noise; echo error >&2; PATH=/added:/bin", "/usr/bin:/bin:/added\n"),
        ("PATH=/added; exit 1", "/usr/bin:/bin\n"),
        ("sleep 600", "/usr/bin:/bin\n"),
        ("yes", "/usr/bin:/bin\n"),
    ] {
        // It stands in for a login shell, which would also read the machine's own profile.
        let bench = Bench::with(|settings| settings.shell = settings.cwd.join("shell"));
        let shell = format!("#!/bin/sh\nif [ $1 = -l ]; then echo >> logins; shift; {profile}; fi\neval \"$2\"\n");
        // Written by another process, since a descriptor open here could leak into a fork and make the file busy.
        std::process::Command::new("/bin/sh")
            .args(["-c", "printf %s \"$0\" > \"$1\"", &shell])
            .arg(bench.path("shell"))
            .status()
            .unwrap();
        fs::set_permissions(bench.path("shell"), fs::Permissions::from_mode(0o755)).unwrap();
        for tool in bench.shell.tools().iter() {
            tool.warm_up();
        }
        for _ in 0..2 {
            assert_eq!(bench.run("echo $PATH").await.text(), want, "{profile}");
        }
        assert_eq!(fs::read_to_string(bench.path("logins")).unwrap(), "\n");
    }
}

struct EchoArguments;

#[async_trait]
impl Tool for EchoArguments {
    fn spec(&self) -> ToolSpec {
        ToolSpec { name: "apply_patch".into(), description: String::new(), parameters: json!({}), freeform: None }
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        context.output.append(arguments.to_string().as_bytes())?;
        Ok(Outcome::default())
    }
}

#[tokio::test]
async fn a_patch_goes_to_the_patch_tool() {
    let bench = Bench::with(|settings| settings.patch_tool = Some(Arc::new(EchoArguments)));
    let ran = bench.exec(json!({"cmd": "cd b && apply_patch <<'EOF'\npatch\nEOF", "workdir": "a"})).await;
    assert_eq!(ran.text(), json!({"input": "patch\n", "workdir": bench.path("a/b")}).to_string());
    assert!(bench.events.lock().unwrap().is_empty());
}
