use uncut_protocol::Command;
use uncut_testkit::*;

use super::*;

fn undo(files: bool, conversation: bool) -> Order {
    Order::Undo { files, conversation, force: false }
}

#[test]
fn a_session_in_which_nothing_was_said_leaves_nothing() {
    sealed(async |world| {
        let stored = hosted(world, resume("missing"), &[], async |client| {
            client.send(Order::Submit("Hello.".into()));
            assert_in_order(&client.order(Order::New).await, &["Refused", "missing", "Returned", "Status"]);
            client.order(Order::SetPlanning(true)).await;
            assert_has(&client.order(Order::Fork(None)).await, "Opened");
            assert_has(&client.order(Order::Ask(Topic::Sessions)).await, "Choices(Sessions, [])");
        });
        assert_eq!(stored.await, None);
        assert_eq!(home().join("sessions").read_dir().unwrap().count(), 0);
    });
}

#[test]
fn leaving_during_a_turn_saves_it_and_a_resume_tells_the_past() {
    sealed(async |world| {
        let id = hosted(world, Opening::New, &[], async |client| {
            client.turn("First.", [shell("echo made | tee file"), say("Made it.")]).await;
            assert_has(&client.order(Order::Ask(Topic::Diff)).await, "+made");
            world.provider.play([shell("echo started; sleep 60")]);
            client.send(Order::Submit("Second.".into()));
            client.command_started().await;
        });
        let (id, before) = (id.await.unwrap(), world.provider.requests().pop().unwrap());
        let fork = hosted(world, resume(&id), &[], async |client| {
            let past = told(&client.until(|update| matches!(update, Update::Status(_))).await);
            let parts = ["Opened", "Said(\"First.\")", "tee file", "Exited(0)", "Made it.", "Second.", "Interrupted"];
            assert_in_order(&past, &parts);
            assert_has(&client.order(Order::Ask(Topic::Sessions)).await, "label: \"First.\"");
            client.order(Order::Fork(None)).await;
            assert_extends(&before, &client.turn("Third.", [say("Done.")]).await);
        });
        assert_ne!(fork.await.unwrap(), id);
    });
}

#[test]
fn undo_takes_back_files_the_conversation_or_both() {
    sealed(async |world| {
        let id = hosted(world, Opening::New, &[], async |client| {
            assert_has(&client.order(undo(true, true)).await, "there is no turn");
            let first = client.turn("Keep.", [shell("echo 1 >file"), say("Kept.")]).await;
            client.turn("Regret.", [shell("echo 2 >file"), say("Oops.")]).await;
            client.send(Order::Control(Command::Compact));
            assert_has(&told(&client.idle().await), "Compacted");

            world.write("file", "mine\n");
            let refused = client.order(undo(true, true)).await;
            assert!(refused.contains("edited since") && !refused.contains("Opened"), "{refused}");
            let undone = client.order(Order::Undo { files: true, conversation: true, force: true }).await;
            assert_in_order(&undone, &["Opened", "Kept.", "Returned(Input { text: \"Regret.\"", "M file"]);
            assert_lacks(&undone, "Oops.");
            assert_eq!(world.read("file"), "1\n");
            let next = client.turn("Again.", [shell("cat file"), shell("echo 3 >file"), say("Three.")]).await;
            assert_extends(&first, &next);
            assert_lacks(&next.text(), "Regret.");

            client.order(undo(false, true)).await;
            assert_eq!(world.read("file"), "3\n");
            client.order(undo(true, false)).await;
            assert_eq!(world.read("file"), "1\n");
        });
        hosted(world, resume(&id.await.unwrap()), &[], async |client| {
            let text = client.turn("Last.", [say("Done.")]).await.text();
            assert_in_order(&text, &["Kept.", "kept its changes", "The user undid", "Last."]);
            assert!(!text.contains("Regret.") && !text.contains("Again."), "{text}");
        })
        .await;
    });
}
