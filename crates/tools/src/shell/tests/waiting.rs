//! When a call returns before its command ends. Each asks for a wait of minutes, so the clock never decides.

use uncut_protocol::ProcessState::{Exited, Running};

use super::*;

impl Bench {
    #[cfg(target_os = "linux")]
    async fn run_patiently(&self, command: &str, tty: bool) -> Ran {
        self.exec(json!({"cmd": command, "tty": tty, "yield_time_ms": 120_000})).await
    }

    async fn poll(&self, of: &Ran, milliseconds: u64) -> Ran {
        self.call("write_stdin", json!({"session_id": of.stored.id.0, "yield_time_ms": milliseconds})).await
    }
}

#[cfg(target_os = "linux")]
impl Ran {
    fn notes(&self) -> String {
        self.result.as_ref().unwrap().notes.concat()
    }
}

#[cfg(target_os = "linux")]
const LISTEN: &str = r#"perl -MIO::Socket::INET -e '$|=1; $s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1");
    print $s->sockport; select undef, undef, undef, shift'"#;

#[tokio::test]
async fn a_short_poll_waits_for_the_end() {
    let bench = Bench::new();
    let first = bench.start("echo up; until test -e go; do sleep 0.05; done; sleep 1.5; exit 3", false).await;
    std::fs::write(bench.path("go"), "").unwrap();
    assert_eq!(bench.poll(&first, 0).await.state(), Running);
    assert_eq!(bench.poll(&first, 1).await.state(), Exited(3));
}

#[tokio::test]
async fn a_message_ends_a_poll_and_not_the_command() {
    let bench = Bench::new();
    let first = bench.start("echo up; sleep 20", false).await;
    let (poll, ()) = tokio::join!(bench.poll(&first, 600_000), async { bench.message_waits.cancel() });
    assert_eq!(poll.state(), Running);
    assert_eq!(bench.run("sleep 0.5").await.state(), Exited(0));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_returns_and_so_does_a_look_at_it() {
    let bench = Bench::new();
    for rest in ["600", "600 | cat", "600 > log 2>&1"] {
        let server = bench.run_patiently(&format!("{LISTEN} {rest}"), false).await;
        let port = server.text() + &std::fs::read_to_string(bench.path("log")).unwrap_or_default();
        assert_eq!((server.state(), server.notes()), (Running, format!("It is listening on port {port}.")));
        assert_eq!(bench.poll(&server, 1).await.notes(), server.notes());
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_port_that_is_brief_or_serves_the_rest_of_the_command_ends_no_wait() {
    let bench = Bench::new();
    let commands = [format!("{LISTEN} 0.4; sleep 2"), format!("{LISTEN} 600 & sleep 3; kill $!; wait")];
    for ran in futures_util::future::join_all(commands.iter().map(|command| bench.run_patiently(command, false))).await
    {
        assert_eq!(ran.state(), Exited(0), "{}", ran.text());
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_that_reads_its_terminal_returns_and_one_that_sleeps_does_not() {
    let bench = Bench::new();
    for command in [
        "read name",
        "head -1 < /dev/tty",
        "bash --norc",
        r#"perl -e 'vec($in, 0, 1) = 1; select $in, undef, undef, undef'"#,
        r#"perl -MIO::Poll -e '$p = IO::Poll->new; $p->mask(\*STDIN => POLLIN); $p->poll'"#,
    ] {
        let ran = bench.run_patiently(command, true).await;
        assert_eq!((ran.state(), &*ran.notes()), (Running, "It is waiting for input."), "{command}");
    }
    assert_eq!(bench.run_patiently("printf 'Working... '; sleep 1.5 | cat", true).await.state(), Exited(0));

    let shell = bench.run_patiently("sh", true).await;
    let typed = bench.send(&shell, "sleep 1; echo $((6 * 7))\n").await;
    assert!(typed.notes().contains("input") && shell.text().contains("42"), "{}", shell.text());
}
