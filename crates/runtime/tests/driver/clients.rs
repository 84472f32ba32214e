//! Several clients of one session, and its closing.

use tokio::sync::mpsc::UnboundedReceiver;
use uncut_config::UsageError;
use uncut_protocol::TurnEnd;
use uncut_testkit::*;

use super::*;

async fn until_closed(mut updates: UnboundedReceiver<Update>) -> String {
    let mut all = Vec::new();
    while let Some(update) = updates.recv().await {
        all.push(update);
    }
    told(&all)
}

#[test]
fn every_subscriber_gets_every_update_however_late_it_reads() {
    sealed(async |world| {
        let session = start(world, SessionOptions::default(), &[]);
        let (first, second) = (session.subscribe(), session.subscribe());
        drop(session.subscribe());
        world.provider.play([shell("echo made | tee file"), say("Made it.")]);
        assert_eq!(session.run_turn("Make it.".into()).await.unwrap(), TurnEnd::Answered("Made it.".into()));

        let late = session.subscribe();
        world.provider.play([say("Again.")]);
        session.run_turn("Once more.".into()).await.unwrap();
        session.close();
        assert!(session.closed().await.is_some());

        let (first, late) = (until_closed(first).await, until_closed(late).await);
        assert_in_order(&first, &["Status", "tee file", "WorkspaceChanged", "Made it.", "Once more.", "Again."]);
        assert_eq!(first, until_closed(second).await);
        assert!(late.starts_with("Status") && late.contains("Again.") && !late.contains("tee file"), "{late}");
        assert_has(&until_closed(session.subscribe()).await, "Status");
    });
}

#[test]
fn input_that_misses_a_turn_starts_another_before_an_idle_session_closes() {
    sealed(async |world| {
        // The hook holds the first turn open after the model's answer has been accepted.
        let hook =
            "hooks.Stop=[{hooks=[{type='command',command='touch answered; while [ ! -e go ]; do sleep 0.02; done'}]}]";
        let session = start(world, SessionOptions::default(), &[hook]);
        let updates = session.subscribe();
        world.provider.play([say("One."), say("Two."), say("Three.")]);
        session.send(Order::Submit("First.".into()));
        session.close_when_idle();
        while !world.has("answered") {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // Behind a turn that waits, it cannot steer this one.
        drop(session.run_turn("Next.".into()));
        assert!(session.send(Order::Submit("Late.".into())));
        world.write("go", "");
        assert_in_order(
            &until_closed(updates).await,
            &["Answered(\"One.\")", "Answered(\"Two.\")", "Heard(\"Late.\")", "Answered(\"Three.\")"],
        );
        assert!(!session.send(Order::Submit("Too late.".into())));
        assert_has(&session.run_turn("Too late.".into()).await.unwrap_err().to_string(), "has closed");
    });
}

#[test]
fn closing_interrupts_the_turn_and_gives_back_the_input_that_waited() {
    sealed(async |world| {
        let session = start(world, SessionOptions::default(), &[]);
        let mut client = Client { link: session.link(), world, status: Status::default() };
        world.provider.play([shell("echo started; sleep 60")]);
        let (first, second) = (session.run_turn("First.".into()), session.run_turn("Second.".into()));
        client.command_started().await;
        session.close();
        assert_eq!((first.await.unwrap(), second.await.unwrap()), (TurnEnd::Interrupted, TurnEnd::Interrupted));
        assert_has(&until_closed(client.link.updates).await, "Returned(Input { text: \"Second.\"");
        assert_eq!(world.provider.requests().len(), 1);
    });
}

#[test]
fn unsound_settings_are_a_usage_error_and_leave_no_session() {
    sealed(async |world| {
        let session = start(world, SessionOptions::default(), &["model_instructions_file=missing.md"]);
        assert!(session.open().await.is_err_and(|error| error.is::<UsageError>()));
        session.close();
        assert_eq!(session.closed().await, None);
        assert_eq!(home().join("sessions").read_dir().into_iter().flatten().count(), 0);
    });
}
