use serde_json::json;
use uncut_protocol::{Command, Decision};
use uncut_testkit::*;

use super::*;

const WAITS_FOR_GO: &str = "echo started; while [ ! -e go ]; do sleep 0.02; done";

#[test]
fn input_during_a_turn_steers_it_and_comes_back_after_an_interrupt() {
    sealed(async |world| {
        hosted(world, Opening::New, &[], async |client| {
            world.provider.play([shell(WAITS_FOR_GO), say("Done.")]);
            client.send(Order::Submit("First.".into()));
            client.command_started().await;
            client.send(Order::Submit("And this.".into()));
            assert_has(&client.order(Order::Ask(Topic::Servers)).await, "Choices");
            world.write("go", "");
            client.idle().await;
            assert_eq!(world.provider.requests().pop().unwrap().newest(), "And this.");

            world.provider.play([shell("echo started; sleep 60")]);
            client.send(Order::Submit("Second.".into()));
            client.command_started().await;
            client.send(Order::Submit("Unused.".into()));
            client.send(Order::Control(Command::Interrupt));
            assert_in_order(&told(&client.idle().await), &["Interrupted", "Returned(Input { text: \"Unused.\""]);

            client.send(Order::Control(Command::Interrupt));
            assert_eq!(client.turn("Third.", [say("Done.")]).await.newest(), "Third.");
        })
        .await;
    });
}

#[test]
fn a_message_that_a_hook_refuses_comes_back() {
    sealed(async |world| {
        let hook = "hooks.UserPromptSubmit=[{hooks=[{type='command',command='echo no >&2; exit 2'}]}]";
        hosted(world, Opening::New, &[hook], async |client| {
            client.send(Order::Submit("Long thought.".into()));
            assert_has(&told(&client.idle().await), "Returned(Input { text: \"Long thought.\"");
        })
        .await;
    });
}

#[test]
fn the_user_is_asked_and_planning_is_appended_and_read_only() {
    sealed(async |world| {
        hosted(world, Opening::New, &["approval_policy=untrusted"], async |client| {
            world.provider.play([shell("touch asked"), say("Done.")]);
            client.send(Order::Submit("Go.".into()));
            let asked = client.until(|update| matches!(update, Update::Event(Event::ApprovalNeeded { .. }))).await;
            let Some(&Update::Event(Event::ApprovalNeeded { id, .. })) = asked.last() else { panic!() };
            assert!(!world.has("asked"));
            client.send(Order::Control(Command::Decide { id, decision: Decision::Once }));
            client.idle().await;
            assert!(world.has("asked"));
            let first = world.provider.requests().pop().unwrap();

            assert_has(&client.order(Order::SetPermissions("all".into())).await, "Use one of read-only");
            client.order(Order::SetPermissions("workspace-write".into())).await;
            client.order(Order::SetPlanning(true)).await;
            let planned = client.turn("Plan.", [shell("touch planned"), say("A plan.")]).await;
            assert!(client.status.planning && !world.has("planned"));
            assert_extends(&first, &planned);
            assert_in_order(&planned.text(), &["Go.", "<planning>", "Plan."]);

            client.order(Order::SetPlanning(false)).await;
            let done = client.turn("Do it.", [shell("touch planned"), say("Done.")]).await;
            assert!(world.has("planned"));
            assert_extends(&planned, &done);
            assert_has(&done.text(), "The earlier mode instructions no longer apply.");
        })
        .await;
    });
}

#[test]
fn a_command_outlives_a_change_of_model_and_a_review_but_not_of_the_sandbox() {
    sealed(async |world| {
        hosted(world, Opening::New, &[], async |client| {
            let poll =
                || [call("write_stdin", json!({"session_id": 1, "chars": "ping\n", "yield_time_ms": 250})), say("Ok.")];
            let start = call("exec_command", json!({"cmd": "cat", "tty": true, "yield_time_ms": 250}));
            client.turn("Start.", [start, say("Ok.")]).await;
            assert_has(&client.order(Order::SetModel("other".into())).await, "the model changed");
            client.order(Order::SetEffort("high".into())).await;
            assert_eq!((&*client.status.model, client.status.effort.as_deref()), ("other", Some("high")));

            world.write("new.txt", "fresh line\n");
            world.provider.play([shell("touch reviewed"), say("Sound.")]);
            client.send(Order::Review(String::new()));
            assert_in_order(&told(&client.idle().await), &["Sound.", "read all of the diff"]);
            assert_has(&world.provider.requests().pop().unwrap().text(), "+fresh line");
            assert!(!world.has("reviewed"));

            assert_has(client.turn("Poll.", poll()).await.results().last().unwrap(), "Process running");
            assert_has(&client.order(Order::SetModel("openai gpt-6.2-sol".into())).await, "needs a key");
            assert_eq!(client.status.model, "other");
            client.order(Order::SetPermissions("read-only".into())).await;
            assert_has(&client.turn("Well?", [say("Ok.")]).await.text(), "was stopped");
        })
        .await;
    });
}

#[test]
fn the_users_command_passes_the_gate_and_shows_in_the_context() {
    sealed(async |world| {
        hosted(world, Opening::New, &["tool_output_token_limit=2000", "on_unread=allow"], async |client| {
            client.send(Order::Shell("seq 50000; echo key=$SCRIPTED_API_KEY.; exit 3".into()));
            assert_in_order(&told(&client.idle().await), &["CommandStarted", "Exited(3)", "Withheld"]);
            client.send(Order::Shell("echo started; sleep 60".into()));
            client.command_started().await;
            client.send(Order::Control(Command::Interrupt));
            assert_has(&told(&client.idle().await), "Interrupted");

            world.write("big.txt", "a line of the big file\n".repeat(2000));
            let text = client.turn("Why?", [shell("cat big.txt"), say("Because.")]).await.text();
            assert_in_order(&text, &["The user ran", "seq 50000", "code 3", "key=.", "Why?"]);
            assert_lacks(&text, "\n25000\n");
            let context = client.order(Order::Ask(Topic::Context)).await;
            assert_in_order(&context, &["tools", "base prompt", "outputs", "large: o3 cat big.txt", "unread: big.txt"]);
            assert_has(&client.order(Order::Ask(Topic::Cost)).await, "[\"replies\", \"2\"]");
        })
        .await;
    });
}

#[test]
fn an_agents_file_that_changes_between_turns_is_appended() {
    sealed(async |world| {
        world.write("AGENTS.md", "OLD RULE");
        hosted(world, Opening::New, &[], async |client| {
            let first = client.turn("First.", [say("Done.")]).await;
            world.write("AGENTS.md", "NEW RULE");
            let second = client.turn("Second.", [say("Done.")]).await;
            assert_extends(&first, &second);
            assert_in_order(&second.text(), &["OLD RULE", "First.", "replace the earlier", "NEW RULE", "Second."]);
        })
        .await;
    });
}
