//! The hosts that commands and `web_fetch` may reach, and one more folder.

#![cfg(target_os = "linux")]

use std::net::{TcpListener, TcpStream};

use serde_json::json;
use uncut_testkit::*;

use crate::sandbox::ON;
use crate::world;

/// A client that knows no proxy.
pub fn get(site: &Site, path: &str) -> Reply {
    let script =
        format!(r"exec 3<>/dev/tcp/127.0.0.1/{}; printf 'GET {path} HTTP/1.1\r\n\r\n' >&3; cat <&3", site.port);
    call("exec_command", json!({ "cmd": script, "shell": "bash" }))
}

fn through_proxy(request: &str) -> Reply {
    let script = format!(r"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{request}' >&3; cat <&3");
    call("exec_command", json!({ "cmd": script, "shell": "bash" }))
}

fn fetch(site: &Site, path: &str) -> Reply {
    call("web_fetch", json!({ "url": format!("http://{}{path}", site.host()) }))
}

fn allowing(sites: &[&Site]) -> String {
    format!("network.allow={:?}", Vec::from_iter(sites.iter().map(|site| site.host())))
}

#[test]
fn a_listed_port_is_reached_and_a_refusal_names_the_host_and_the_setting() {
    let [listed, denied, other] = [(); 3].map(|()| Site::start(Vec::new()));
    let run = (world().exec([&listed, &denied, &other].map(|site| get(site, "/a"))))
        .set(&allowing(&[&listed, &denied]))
        .set(&format!("network.deny=['{}']", denied.host()))
        .ok();
    let results = run.last().results();
    assert_has(results[0], "served /a");
    assert_in_order(results[1], &[&denied.host(), "`network.deny`"]);
    for told in [results[2], &run.stderr] {
        assert_has(told, &format!("add \"{}\" to `network.allow`", other.host()));
    }
    assert!(denied.paths().is_empty() && other.paths().is_empty());
    assert_has(&run.stderr, &format!("hosts reached: {}\n", listed.host()));
}

#[test]
fn a_project_narrows_the_list_and_cannot_widen_it() {
    let (world, [both, users, projects]) = (world(), [(); 3].map(|()| Site::start(Vec::new())));
    world.configure(&allowing(&[&both, &users]));
    world.write(".uncut/config.toml", allowing(&[&both, &projects]));
    world.exec([&both, &users, &projects].map(|site| get(site, "/a"))).args(&["--trust"]).ok();
    assert_eq!([both, users, projects].map(|site| site.paths().len()), [1, 0, 0]);
}

#[test]
fn a_listed_host_goes_through_the_users_proxy() {
    let site = Site::start(Vec::new());
    let proxy = Proxy::start(([127, 0, 0, 1], site.port).into(), None);
    // An address that is reserved for examples, since a listed name would be looked up.
    let tunnel = |host| through_proxy(&format!(r"CONNECT {host}:443 HTTP/1.1\r\n\r\nGET /in HTTP/1.1\r\n\r\n"));
    let run = (world().exec([tunnel("203.0.113.1"), tunnel("other.invalid")]))
        .set("network.allow=['203.0.113.1']")
        .env("https_proxy", format!("http://{}", proxy.address))
        .ok();
    assert_has(run.last().results()[0], "served /in");
    assert_has(run.last().result(), "403");
    assert!(matches!(&proxy.heads()[..], [only] if only.starts_with("CONNECT 203.0.113.1:443")));
}

#[test]
fn packages_stands_for_the_registry_in_the_users_settings_and_not_the_projects() {
    let (world, [users, projects]) = (world(), [(); 2].map(|()| Site::start(Vec::new())));
    world.write("../home/.npmrc", format!("registry=http://{}/\n", users.host()));
    world.write(".npmrc", format!("registry=http://{}/\n", projects.host()));
    world.exec([get(&users, "/a"), get(&projects, "/a")]).set("network.allow=['@packages']").ok();
    assert_eq!([users, projects].map(|site| site.paths().len()), [1, 0]);
}

#[test]
fn the_user_can_open_a_server_of_the_models_until_the_session_ends() {
    let (world, hold) = (world(), Hold::default());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let serve = format!("git daemon --listen=127.0.0.1 --port={port} --export-all --base-path=.");
    let running = world.exec([shell(&serve), say("It is up.").held(&hold)]).spawn();
    let list = || world.command("git").args(["ls-remote", &format!("git://127.0.0.1:{port}/.git")]).output().unwrap();
    wait_until("the user reaches it", || list().status.success());
    hold.release();
    running.exits(0);
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
fn a_page_arrives_as_marked_markdown_and_a_redirect_is_judged_anew() {
    let other = Site::start(Vec::new());
    let html = "<script>hidden()</script><h1>Title</h1><p>See <a href='/more'>this &amp; that</a>.</p>";
    let site = Site::start(vec![
        ("/page", 200, "text/html".into(), html.into()),
        ("/moved", 302, "/page".into(), String::new()),
        ("/away", 302, format!("http://{}/", other.host()), String::new()),
        ("/long", 200, "text/plain".into(), crate::document("L", 1000)),
    ]);
    let calls = [fetch(&site, "/moved"), fetch(&site, "/away"), fetch(&site, "/long")];
    let run = world().exec(calls).set(&allowing(&[&site])).set(crate::SMALL_LIMIT).ok();
    let results = run.last().results();
    let link = format!("[this & that](http://{}/more)", site.host());
    assert_in_order(results[0], &["Outside text", "# Title", &link]);
    assert_lacks(results[0], "hidden");
    assert_has(results[1], &format!("refused a connection to {}", other.host()));
    assert!(other.paths().is_empty());
    assert_has(results[2], "[INCOMPLETE");
}

#[test]
fn unattended_one_more_folder_or_host_is_refused_with_the_setting() {
    let world = world();
    let calls = [
        call("exec_command", json!({ "cmd": "touch ran", "extra_folder": "../lib" })),
        call("exec_command", json!({ "cmd": "touch ran", "extra_host": "api.invalid:443" })),
        call("exec_command", json!({ "cmd": "touch ran", "extra_folder": "~" })),
    ];
    let run = world.exec(calls).set(ON).ok();
    for (result, advice) in run.last().results().iter().zip(["--add-dir", "`network.allow`", "whole home"]) {
        assert_has(result, advice);
    }
    assert!(!world.has("ran") && !world.has("../lib"));
}

#[test]
fn what_an_approved_command_puts_in_a_cache_shows_in_the_sandbox() {
    let world = world();
    world.write("../home/.cache/old", "");
    let fill = world.write("../fill", "echo downloaded >~/.cache/new");
    world.write("../home/.uncut/rules/a.rules", format!("prefix_rule(pattern=['sh', {fill:?}])"));
    let calls =
        [shell("cat ~/.cache/new; true >a"), shell(&format!("sh {}", fill.display())), shell("cat ~/.cache/new")];
    assert_has(world.exec(calls).set(ON).ok().last().result(), "downloaded");
}
