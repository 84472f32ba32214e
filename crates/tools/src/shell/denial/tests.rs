//! Messages in the forms that real programs give them. Nothing is run.

use super::*;

const FILE: Option<bool> = Some(false);
const NETWORK: Option<bool> = Some(true);

/// The project is `work`, beside the folder `home`.
fn conclude(command: &str, output: &str, code: i32, has_namespaces: bool, network: bool) -> Option<bool> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let (cwd, home) = (root.join("work"), root.join("home"));
    std::fs::create_dir_all(cwd.join(".git/hooks")).unwrap();
    std::fs::create_dir_all(home.join(".ssh")).unwrap();
    std::fs::write(cwd.join("old.log"), "backup: cannot create /mnt/nightly: Read-only file system\n").unwrap();
    let policy = Policy {
        confined: true,
        writable: vec![cwd.clone()],
        protected: vec![cwd.join(".git/config"), cwd.join(".git/hooks")],
        hidden: vec![home.join(".ssh"), cwd.join(".env")],
        network,
        ..Policy::default()
    };
    let script = Arc::new(uncut_shell::syntax::parse(command));
    let confined = Confined {
        command: command.into(),
        only_reads: uncut_shell::is_read_only(&script),
        script,
        printed_files: if command.contains("cat old.log") { vec![cwd.join("old.log")] } else { Vec::new() },
        cwd,
        home: Some(home.clone()),
        policy: Arc::new(policy),
        has_namespaces,
        has_gateway: false,
        can_escalate: true,
        withheld: Vec::new(),
    };
    let mut watch = DenialWatch::new(confined, None);
    watch.observe(&vec![b'\n'; 3 * KEPT_BYTES - 10]);
    for chunk in output.replace("HOME", home.to_str().unwrap()).as_bytes().chunks(7) {
        watch.observe(chunk);
    }
    watch.conclude(code).map(|denial| denial.network)
}

#[test]
fn a_refused_write_is_found_in_each_programs_wording() {
    for message in [
        "touch: cannot touch 'PATH': Read-only file system",
        "mkdir: cannot create directory ‘PATH’: Read-only file system",
        "/bin/bash: line 1: PATH: Read-only file system",
        "zsh:1: read-only file system: PATH",
        "OSError: [Errno 30] Read-only file system: 'PATH'",
        "Error: EROFS: read-only file system, open 'PATH'",
        "npm error Error: EROFS: read-only file system, mkdir 'PATH'",
        "go: could not create module cache: mkdir PATH: read-only file system",
        "java.io.FileNotFoundException: PATH (Read-only file system)",
        "-e:1:in 'IO.write': Read-only file system @ rb_sysopen - PATH (Errno::EROFS)",
        "error: failed to create directory `PATH`\n\nCaused by:\n  Read-only file system (os error 30)",
        "sed: couldn't open temporary file PATH: Read-only file system",
    ] {
        let landlock = message.replace("Read-only", "read-only").replace("read-only file system", "Permission denied");
        let landlock = landlock.replace("EROFS", "EACCES");
        let judge =
            |message: &str, path, namespaces| conclude("./x", &message.replace("PATH", path), 1, namespaces, false);
        assert_eq!(judge(message, "HOME/new", true), FILE, "{message}");
        assert_eq!(judge(message, "../new", true), FILE, "{message}");
        assert_eq!(judge(message, "inside", true), None, "{message}");
        assert_eq!(judge(message, "../new", false), None, "{message}");
        assert_eq!(judge(&landlock, "../new", false), FILE, "{landlock}");
        assert_eq!(judge(&landlock, "../new", true), None, "{landlock}");
    }
}

#[test]
fn only_what_the_policy_refuses_is_a_denial() {
    const NIGHTLY: &str = "backup: cannot create /mnt/nightly: Read-only file system";
    for (command, output, code, expected) in [
        ("cd .. && touch x", "touch: cannot touch 'x': Read-only file system", 1, FILE),
        ("touch ~/x; echo done", "touch: cannot touch 'HOME/x': Read-only file system\ndone", 0, FILE),
        ("cat ~/.ssh/key", "cat: HOME/.ssh/key: Permission denied", 1, FILE),
        ("git checkout b", "error: unable to unlink old '.git/hooks/a': Read-only file system", 0, FILE),
        ("git push -u", "error: could not write config file .git/config: Device or resource busy", 0, FILE),
        ("git add .", "error: .env: can only add regular files, symbolic links or git-directories", 128, FILE),
        ("mv .git old", "mv: cannot move '.git' to 'old': Device or resource busy", 1, FILE),
        ("umount /mnt", "umount: /mnt: Device or resource busy", 1, None),
        ("cat old.log", NIGHTLY, 0, None),
        ("cat old.log; ./test", NIGHTLY, 1, None),
        ("grep -h nightly a b", NIGHTLY, 2, None),
        ("docker logs backup", NIGHTLY, 0, None),
        ("./test", "FAILED test_roles.py::test_guest - assert 'Welcome' == 'Permission denied'", 1, None),
        ("./test", "PermissionError: [Errno 13] Permission denied: '/etc/shadow'", 1, None),
        ("./test", "not ok 3 - reports permission denied for /etc/passwd", 1, None),
        ("./x", "sh: ./x: Permission denied", 126, None),
        ("git push", "git@example.invalid: Permission denied (publickey).", 128, None),
        ("./get", "curl: (6) Could not resolve host: example.invalid", 6, NETWORK),
        ("./get", "socket.gaierror: [Errno -3] Temporary failure in name resolution", 1, NETWORK),
        ("./get", "Error: getaddrinfo EAI_AGAIN example.invalid", 1, NETWORK),
        (
            "./get",
            "curl: (7) Failed to connect to 192.0.2.1 port 80 after 0 ms: Couldn't connect to server",
            7,
            NETWORK,
        ),
        ("./get", "curl: (7) Failed to connect to localhost port 1 after 0 ms: Couldn't connect to server", 7, None),
        ("npm i", "npm error ERESOLVE could not resolve\nnpm error Could not resolve dependency:", 1, None),
        ("./test", "not ok 1 - retries when the network is unreachable", 1, None),
        ("./show-log", "curl: (6) Could not resolve host: example.invalid", 0, None),
    ] {
        assert_eq!(conclude(command, output, code, true, false), expected, "{command}: {output}");
    }
}

#[test]
fn an_open_network_refuses_nothing_and_a_closed_one_may_refuse_the_socket() {
    let refused = "dial tcp 192.0.2.1:443: socket: operation not permitted";
    assert_eq!(conclude("./get", refused, 1, false, false), NETWORK);
    assert_eq!(conclude("./get", refused, 1, false, true), None);
    assert_eq!(conclude("./get", "curl: (6) Could not resolve host: example.invalid", 6, true, true), None);
}

#[cfg(target_os = "linux")]
#[test]
fn a_refused_connection_is_a_denial_if_the_server_listens_outside() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let output = format!("Error: connect ECONNREFUSED {}", server.local_addr().unwrap());
    assert_eq!(conclude("node get.js", &output, 1, true, false), NETWORK);
}
