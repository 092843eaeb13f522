//! Snapshots as releases have stored them. Those of version 1 are opened by the test of the whole state.

use std::time::UNIX_EPOCH;

use crate::support::snapshots::{ALLOWED, Desk};
use crate::support::*;

/// A sample leaves open only where and when it was stored. `directory` is where its files lay in the state.
fn with_sample(version: &str, directory: &str) -> Desk {
    let (world, sample) = (
        World::new(),
        project_file(&format!("tests/data/state-{version}/snapshots")),
    );
    world.sh(&world.root, &read(sample.join("repository.sh")));
    let work = world.root.join("work");
    world.install(&work, &format!("{BOT}{ALLOWED}"));

    let stored = sample.join("stored");
    let seconds = UNIX_EPOCH.elapsed().unwrap().as_secs() - 1;
    for file in files_below(&stored) {
        // A step's name begins with its time in microseconds, of which the last six digits keep their order.
        let name = file.strip_prefix(&stored).unwrap().to_str().unwrap();
        let name = match name.find("0000179") {
            Some(at) => format!("{}{seconds:014}{}", &name[..at], &name[at + 14..]),
            None => name.to_owned(),
        };

        let content = match name.contains(".json") {
            true => read(&file)
                .replace("@ROOT@", world.root.to_str().unwrap())
                .into_bytes(),
            false => std::fs::read(&file).unwrap(),
        };
        write(world.state.join(directory).join(name), content);
    }
    Desk { world, work }
}

fn with_version_2() -> Desk {
    with_sample("v2", "snapshots/bot")
}

#[test]
fn steps_of_version_3_are_put_back() {
    let desk = with_sample("v3", "snapshots");
    for id in ["d695cb54", "ecc67f28", "7516ec72"] {
        desk.undo(id).ok();
    }
    assert_eq!(
        desk.sh("git log -1 --format=%s; git log --format=%s side; git show :a.txt; cat a.txt s.txt notes"),
        "second\nonly-here\nstaged\nedited\ns\nnotes"
    );
}

#[test]
fn snapshots_of_version_2_are_put_back() {
    let desk = with_version_2();
    assert_eq!(desk.count(), 3);

    desk.undo("b2e7ceb2").ok();
    desk.undo("e67aa923").ok();
    assert_eq!(
        desk.sh("git log -1 --format=%s; git show :a.txt stash:a.txt; cat a.txt s.txt"),
        "second\nstaged\nstashed\nedited\ns"
    );
}

#[test]
fn a_capture_of_version_2_is_compared_and_put_back() {
    let desk = with_version_2();
    desk.undo("a6555b57").ok();
    assert_eq!(desk.read("notes"), "waiting\n");
}

#[test]
fn a_snapshot_of_a_later_version_is_refused() {
    let desk = with_version_2();
    desk.sh(r#"sed -i.old 's/"version":2/"version":3/' ../state/snapshots/bot/*-b2e7ceb2/snapshot.json"#);
    desk.undo("b2e7ceb2").code(78).says("newer agent-system");
}
