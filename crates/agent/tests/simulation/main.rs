//! Sessions under kills, torn writes, stream faults, rejections and overflows at random points.
//!
//! `SCHEDULES=10000 cargo test -p uncut-agent --test simulation` runs the long form.

#![allow(clippy::unwrap_used, clippy::panic, reason = "tests")]

mod world;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use uncut_agent::{Agent, OnUnread, Settings, Toolbox};
use uncut_protocol::*;
use uncut_session::{Entry, Limits, Section, Session, State, records};

use crate::world::World;

const LIMITS: Limits = Limits { output_tokens: Some(500), output_quota_bytes: 1 << 20 };

#[tokio::test(start_paused = true)]
async fn no_schedule_loses_work_or_breaks_the_history() {
    let schedules = std::env::var("SCHEDULES").map_or(150, |count| count.parse().unwrap());
    let mut seen = BTreeMap::new();
    for seed in 0..schedules {
        for happening in run_schedule(seed).await {
            *seen.entry(happening).or_insert(0) += 1;
        }
    }
    println!("{schedules} schedules: {seen:?}");
    for needed in ["kill", "torn write", "outcome unknown", "overflow", "rejection", "stream fault", "compaction"] {
        assert!(seen.contains_key(needed), "no schedule had a {needed}");
    }
}

async fn run_schedule(seed: u64) -> Vec<&'static str> {
    let parent = tempfile::tempdir().unwrap();
    let folder = Session::create(parent.path(), Path::new("/p"), LIMITS).unwrap().folder().to_owned();
    let world = World::new(seed, &folder);
    for turn in 0..world.roll(2..7) {
        let mut agent = resume(&world, &folder);
        let request = format!("request {turn}");
        world.expect_request(&request);
        tokio::select! {
            _ = agent.run_turn(request.as_str().into()) => world.acknowledge(),
            () = world.killed() => {
                drop(agent);
                world.tear_the_log();
            }
        }
    }
    // However that went, the session is not bricked.
    world.calm_down();
    world.expect_request("the last request");
    let end = resume(&world, &folder).run_turn("the last request".into()).await;
    assert!(matches!(end, TurnEnd::Answered(_)), "seed {seed}: {end:?}");

    let mut happenings = world.finish();
    for record in records(&folder).unwrap() {
        match record.entry {
            Entry::Compacted(_) => happenings.push("compaction"),
            Entry::Result { result, .. } if result.text.contains("outcome unknown") => {
                happenings.push("outcome unknown")
            }
            // The agent catches a tool's panic, and so a failed check in one.
            Entry::Result { result, .. } => assert!(!result.text.contains("crashed"), "seed {seed}"),
            _ => {}
        }
    }
    happenings
}

fn resume(world: &Arc<World>, folder: &Path) -> Agent {
    let mut session = Session::open(folder, LIMITS).unwrap();
    let mut from_the_start = State::default();
    for record in records(folder).unwrap() {
        from_the_start.apply(record);
    }
    let summary = |state: &State| {
        format!("{:?}", (state.request(), state.spent().usage, state.spent().steps, state.context_tokens()))
    };
    assert_eq!(summary(session.state()), summary(&from_the_start), "seed {}", world.seed);

    let toolbox = Toolbox::new([Arc::clone(world) as Arc<dyn Tool>]);
    let remote_compaction =
        if world.seed.is_multiple_of(2) { RemoteCompaction::V2 } else { RemoteCompaction::Unsupported };
    let setup = Setup {
        origin: Origin { model: if world.roll(0..8) == 0 { "other" } else { "usual" }.into(), ..Origin::default() },
        tools: toolbox.specs(),
        context_window: 12_000,
        capabilities: Capabilities { remote_compaction, ..Capabilities::default() },
        ..Setup::default()
    };
    session.set_setup(setup).unwrap();
    session.set_context(Section::ProjectInstructions, "rule ".repeat(world.roll(0..3))).unwrap();

    let mut settings = Settings::default();
    settings.on_unread = [OnUnread::Remind, OnUnread::Deliver, OnUnread::Allow][world.roll(0..3)];
    settings.auto_compact_tokens = Some(world.roll(2000..9000) as u64);
    settings.compact_prompt = Some(world::SUMMARY_REQUEST.into());
    Agent::new(session, Arc::clone(world) as Arc<dyn Model>, toolbox, settings, Events::new(|_| {}))
}
