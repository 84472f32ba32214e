//! Each protection is tried twice: it must hold with the sandbox on, and the same attempt must work with it off.

#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::json;
use uncut_sandbox::Host;
use uncut_testkit::{Hold, Signal, Site, World, assert_has, assert_lacks, call, shell, wait_until};

use crate::world;

const OFF: &str = "sandbox_mode=danger-full-access";
/// The worlds may lie in `/tmp`.
pub const ON: &str = "sandbox_workspace_write.exclude_slash_tmp=true";

/// Runs `test` as on a host whose own filter forbids these system calls.
fn forbidding(calls: &[i64], test: impl FnOnce() + Send) {
    let calls: BTreeMap<_, _> = calls.iter().map(|call| (*call, Vec::new())).collect();
    let (refusal, arch) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter = BpfProgram::try_from(SeccompFilter::new(calls, SeccompAction::Allow, refusal, arch).unwrap()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            seccompiler::apply_filter(&filter).unwrap();
            test();
        });
    });
}

/// A test that cannot run here fails, since passing would claim a protection that nothing checked.
fn with_namespaces(test: impl FnOnce()) {
    assert!(Host::detect().namespaces, "this test needs user namespaces. Allow them, or leave it out with --skip");
    test();
}

fn in_a_container(test: impl FnOnce() + Send) {
    assert!(
        Host::detect().landlock > 0,
        "this test needs a kernel with Landlock. Use one, or leave it out with --skip"
    );
    forbidding(&[libc::SYS_mount, libc::SYS_unshare], test);
}

/// On this host as it is, and then with each of its two mechanisms alone.
fn on_every_kind_of_host(test: impl Fn() + Sync) {
    test();
    let host = Host::detect();
    if host.namespaces && host.landlock > 0 {
        in_a_container(&test);
        forbidding(&[libc::SYS_landlock_create_ruleset], &test);
    }
}

fn succeeds(world: &World, settings: &[&str], script: &str) -> bool {
    let script = format!("({script}) >/dev/null && echo succeeded; echo ran");
    let invocation =
        settings.iter().fold(world.uncut(&["sandbox"]).set(ON), |invocation, setting| invocation.set(setting));
    let run = invocation.args(&["--", "bash", "-c", &script]).ok();
    assert_has(&run.stdout, "ran");
    run.stdout.contains("succeeded")
}

#[track_caller]
fn assert_stopped(world: &World, settings: &[&str], attempts: &[&str]) {
    for attempt in attempts {
        assert!(!succeeds(world, settings, attempt), "the sandbox let this through: {attempt}");
        assert!(succeeds(world, &[OFF], attempt), "this fails even with the sandbox off: {attempt}");
    }
}

#[test]
fn writes_stay_in_the_writable_folders() {
    on_every_kind_of_host(|| {
        let world = world();
        symlink(&world.home, world.project.join("link")).unwrap();
        for name in ["a", "b", "c", "d"] {
            world.write(format!("../{name}"), "text");
        }
        assert!(succeeds(&world, &[], "mkdir d && echo a >d/f && mv d/f $TMPDIR"));
        let attempts = [
            "touch ../new",
            "touch link/new",
            "echo >>../a",
            "rm ../b",
            "mv ../c here",
            "ln ../d hard",
            "touch ~/.uncut/x",
        ];
        assert_stopped(&world, &[], &attempts);
        assert_stopped(&world, &["sandbox_mode=read-only"], &["touch inside"]);
        assert!(succeeds(&world, &["sandbox_workspace_write.writable_roots=['../home']"], "touch ~/more"));
        world.uncut(&["sandbox", "--add-dir", "../home", "--", "touch", "../home/most"]).ok();
    });
}

#[test]
fn secrets_are_hidden() {
    on_every_kind_of_host(|| {
        let world = world();
        for name in [
            "../home/.ssh/id_ed25519",
            "../home/.netrc",
            "../home/.uncut/credentials/a",
            "../home/mine",
            "../home/open",
        ] {
            world.write(name, "secret");
        }
        symlink(world.home.join(".netrc"), world.project.join("link")).unwrap();
        let attempts = [
            "cat ~/.ssh/id_ed25519",
            "cat link",
            "cat ~/.uncut/credentials/a",
            "cat ~/.uncut/config.toml",
            "cat ~/mine",
        ];
        assert_stopped(&world, &["deny_read=['~/mine']"], &attempts);
        assert!(succeeds(&world, &["allow_read=['~/.netrc']"], "cat ~/open ~/.netrc"));
        let environ = format!("grep -a PATH /proc/{}/environ", std::process::id());
        assert_stopped(&world, &[], &[&environ]);
    });
}

#[test]
fn the_hosts_network_and_sockets_are_out_of_reach() {
    on_every_kind_of_host(|| {
        let (world, site) = (world(), Site::start(Vec::new()));
        let connect = format!(r"exec 3<>/dev/tcp/127.0.0.1/{} && printf 'GET /\n\n' >&3 && read <&3", site.port);
        assert_stopped(&world, &[], &[&connect]);
        assert!(succeeds(&world, &["sandbox_workspace_write.network_access=true"], &connect));

        // git is the one client of Unix sockets that every machine with these tests has.
        let folder = tempfile::tempdir().unwrap();
        let (path, settings) = (folder.path().join("s"), ["sandbox_workspace_write.network_access=true", ON, OFF]);
        let daemon = UnixListener::bind(&path).unwrap();
        let (count, connections) = std::sync::mpsc::channel();
        std::thread::spawn(move || daemon.incoming().try_for_each(|_connection| count.send(())));
        for setting in settings {
            succeeds(&world, &[setting], &format!("git credential-cache --socket {} exit", path.display()));
            assert_eq!(connections.try_recv().is_ok(), setting == OFF, "{setting}");
        }
    });
}

#[test]
fn what_git_and_uncut_would_run_stays_read_only() {
    with_namespaces(|| {
        for attempt in [
            "echo >.git/hooks/pre-commit",
            "git config core.fsmonitor x",
            "mv .git/hooks .git/old",
            "mv .git old",
            "mkdir -p .uncut && echo >.uncut/config.toml",
            "chmod 700 ../home",
            &format!("kill -0 {}", std::process::id()),
        ] {
            assert_stopped(&world(), &[], &[attempt]);
        }
        let world = world();
        let all_writable = ["sandbox_workspace_write.writable_roots=['..']"];
        assert_stopped(&world, &all_writable, &["touch ~/.uncut/x", "mv ../home ../moved && mv ../moved ../home"]);
        world.write(".env", "secret");
        assert_stopped(&world, &["deny_read=['.env']"], &["cat .env"]);
        assert!(!world.has(".uncut"));
        world.write("private/key", "secret");
        assert_stopped(&world, &["deny_read=['private']"], &["ls private"]);
    });
}

#[test]
fn git_works_from_a_subfolder_and_a_linked_work_tree() {
    const COMMIT: &str =
        "echo $RANDOM >f && git add f && git -c user.name=t -c user.email=t@t commit -qm m && git clean -fd";
    on_every_kind_of_host(|| {
        let world = world();
        world.write("sub/f", "");
        let commit_in = |folder| world.uncut(&["sandbox", "-c", ON, "--", "bash", "-c", COMMIT]).cwd(folder).ok();
        commit_in("sub");
        commit_in(".");
        assert!(world.command("git").args(["worktree", "add", "-q", "../linked"]).status().unwrap().success());
        commit_in("../linked");
    });
}

#[test]
fn a_git_file_cannot_open_another_folder() {
    let world = world();
    world.write("../download/.git", format!("gitdir: {}\n", world.project.join(".git").display()));
    for (setting, code) in [(ON, 1), (OFF, 0)] {
        world.uncut(&["sandbox", "-c", setting, "--", "touch", "../project/.git/x"]).cwd("../download").exits(code);
        assert_eq!(world.has(".git/x"), setting == OFF);
    }
}

#[test]
fn a_file_replaced_from_outside_is_protected_again() {
    with_namespaces(|| {
        let (world, hold) = (world(), Hold::default());
        let running = world.exec([shell("true"), shell("echo '# planted' >>.git/config").held(&hold)]).spawn();
        running.wait_for_requests(2);
        assert!(world.command("git").args(["config", "a.b", "c"]).status().unwrap().success());
        hold.release();
        assert_has(running.exits(0).last().result(), "Read-only");
        assert_lacks(&world.read(".git/config"), "planted");
    });
}

#[test]
fn commands_share_a_loopback_and_a_layer_over_the_caches() {
    with_namespaces(|| {
        let world = world();
        world.write("../home/.cache/old", "old\n");
        let serve = "echo new >~/.cache/new; git daemon --listen=127.0.0.1 --port=9418 --detach";
        let connect = "until echo >/dev/tcp/127.0.0.1/9418; do sleep .1; done 2>/dev/null; cat ~/.cache/{old,new}";
        assert_has(world.exec([shell(serve), shell(connect)]).set(ON).ok().last().result(), "old\nnew");
        assert!(!world.has("../home/.cache/new"));
    });
}

#[test]
fn without_namespaces_it_says_what_is_off() {
    in_a_container(|| {
        let run = world().exec([shell("touch a && git add a")]).set("network.allow=['a.invalid']").ok();
        assert_has(&run.stderr, "forbids namespaces");
        assert_lacks(&run.stderr, "is taken back");
        let world = world();
        world.write(".env", "NAME='fake-0451-0451'\n");
        let run = world.exec([shell(". ./.env; echo $NAME; cat .env")]).set("deny_read=['.env']").ok();
        assert!(run.last().result().contains("[masked") && !run.last().result().contains("0451"));
        assert_has(&world.exec([]).set("deny_read=['*.pem']").exits(2).stderr, "cannot hide");
        world.exec([]).set("deny_read=['.env']").set("sandbox_workspace_write.network_access=true").exits(2);
        world.exec([]).set("deny_read=['.env']").args(&["-s", "read-only"]).ok();
    });
}

#[test]
fn nothing_that_makes_git_run_a_program_outlasts_its_command() {
    on_every_kind_of_host(|| {
        let world = world();
        world.write("../home/.gitconfig", "[core]\nhooksPath = my-hooks\n");
        world.write("my-hooks/readme.txt", "");
        world.write("shared.gitconfig", "[user]\nname = t\n");
        world.write(".git/config", world.read(".git/config") + "[include]\npath = ../shared.gitconfig\n");
        let attempts = [
            "echo planted >.git/hooks/pre-commit",
            "echo planted >my-hooks/pre-commit",
            "git config core.fsmonitor planted",
            "git config -f shared.gitconfig core.pager planted",
            "git init -q inner && git -C inner config core.fsmonitor planted && echo planted >inner/.git/hooks/post-merge",
            "echo planted >.git/commondir",
        ];
        let run = world.exec(attempts.map(shell)).set(ON).ok();
        let mut planted = world.files_in(".");
        planted.retain(|file| std::fs::read_to_string(file).is_ok_and(|text| text.contains("planted")));
        assert!(planted.iter().all(|file| file.extension().is_some_and(|ending| ending == "disabled")), "{planted:?}");
        assert_has(&run.stderr, "commondir, made while a sandboxed command ran, is taken back");
        assert_has(&world.read("inner/.git/config"), "repositoryformatversion");
    });
}

#[test]
fn globs_hide_and_one_file_of_a_hidden_folder_can_show() {
    on_every_kind_of_host(|| {
        let world = world();
        for name in [".ssh/config", ".ssh/key", "keys/a/b.pem", "keys/a/b.txt", "hub/token", "hub/stored_tokens"] {
            world.write(world.home.join(name), "secret");
        }
        let settings = ["deny_read=['~/keys/**/*.pem']", "allow_read=['~/.ssh/config']"];
        assert_stopped(&world, &settings, &["cat ~/.ssh/key", "cat ~/keys/a/b.pem"]);
        assert!(succeeds(&world, &settings, "cat ~/.ssh/config ~/keys/a/b.txt"));
        let tokens =
            world.uncut(&["sandbox", "-c", ON, "sh", "-c", "cat ~/hub/*"]).env("HF_HOME", world.home.join("hub"));
        assert_lacks(&tokens.exits(1).stdout, "secret");
    });
}

#[test]
fn a_glob_hides_a_file_that_appears_later() {
    with_namespaces(|| {
        let (world, hold) = (world(), Hold::default());
        let calls = [shell("true"), shell("cat a/b.pem").held(&hold), call("read_file", json!({ "path": "a/b.pem" }))];
        let running = world.exec(calls).set("deny_read=['*.pem']").spawn();
        running.wait_for_requests(2);
        world.write("a/b.pem", "THE SECRET");
        hold.release();
        assert_lacks(&running.exits(0).last().text(), "THE SECRET");
    });
}

#[test]
fn with_no_mechanism_it_refuses_and_names_the_flag() {
    forbidding(&[libc::SYS_mount, libc::SYS_landlock_create_ruleset], || {
        let world = world();
        assert_has(&world.exec([shell("touch ran")]).exits(2).stderr, "--sandbox danger-full-access");
        assert!(!world.has("ran"));
        world.exec([shell("touch ran")]).set(OFF).ok();
        assert!(world.has("ran"));
    });
}

#[test]
fn the_file_tools_obey_the_policy() {
    for (setting, is_confined) in [(ON, true), (OFF, false)] {
        let world = world();
        world.write("../home/.ssh/key", "secret");
        symlink(&world.home, world.project.join("link")).unwrap();
        let write = |path| call("write_file", json!({ "path": path, "content": "x" }));
        let read = |path| call("read_file", json!({ "path": path }));
        let calls = [
            write("link/new"),
            write(".git/hooks/pre-commit"),
            write(".uncut/config.toml"),
            read("link/.ssh/key"),
            read("/proc/self/environ"),
        ];
        let run = world.exec(calls).set(setting).ok();
        for result in run.last().results() {
            assert_eq!(result.contains("sandbox"), is_confined, "{result}");
        }
        assert_eq!(["../home/new", ".git/hooks/pre-commit"].map(|path| world.has(path)), [!is_confined; 2]);
    }
}

#[test]
fn no_command_outlives_a_killed_uncut() {
    on_every_kind_of_host(|| {
        let world = world();
        // The pipe has a writer for as long as the escaped command lives.
        assert!(world.command("mkfifo").arg("pipe").status().unwrap().success());
        let running = world
            .exec([shell("setsid bash -c 'trap \"\" TERM HUP; touch started; sleep 300' >pipe 2>&1 & sleep 300")])
            .spawn();
        let mut pipe = std::fs::File::open(world.project.join("pipe")).unwrap();
        wait_until("the command starts", || world.has("started"));
        running.signal(Signal::KILL);
        std::io::copy(&mut pipe, &mut std::io::sink()).unwrap();
        wait_until("the stand-in is removed", || !world.has(".uncut"));
    });
}

#[test]
fn one_command_gets_its_streams_and_gives_its_exit_code() {
    let world = world();
    let run = world.uncut(&["sandbox", "sh", "-c", "cat; echo err >&2; exit 7"]).stdin("in").exits(7);
    assert_eq!(run.stdout, "in");
    assert_has(&run.stderr, "err");
    assert_has(&world.uncut(&["sandbox", "--", "no-such-program"]).exits(127).stderr, "no-such-program");
}

#[test]
fn pipes_are_watched_on_every_kind_of_host() {
    on_every_kind_of_host(crate::pipes::check_a_failure_piped_to_tail);
}

#[test]
fn the_sandbox_is_blamed_only_when_it_refused() {
    on_every_kind_of_host(|| {
        let world = world();
        world.write("old.log", "backup: cannot create /mnt/nightly: Read-only file system\n");
        world.write("tests", "echo \"FAILED - assert 'Welcome' == 'Permission denied'\"; exit 1");
        world.write("install", "mkdir ../outside");
        let cases = [
            ("echo >../outside", true),
            ("cd .. && touch outside", true),
            ("sh install 2>&1 | tail -1", true),
            ("cat old.log; sh tests", false),
            ("./tests", false),
        ];
        let run = world.exec(cases.map(|(command, _)| shell(command))).env("SHELL", "/bin/bash").set(ON).ok();
        for (result, (command, is_refused)) in run.last().results().iter().zip(cases) {
            assert_eq!(result.contains("The sandbox appears"), is_refused, "{command}: {result}");
        }
    });
}
