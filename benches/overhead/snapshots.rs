//! What saving costs: against the number of files that go, and against a file's size.

use std::path::Path;

use crate::measure::{medians, peak_memory};
use crate::report::{memory_row, row};
use crate::scene::{REMEMBERED, direct, file_name, workspace};
use crate::support::*;

fn compare(
    world: &World,
    work: &Path,
    line: &str,
    rounds: usize,
    prepare: impl FnMut(),
) -> [f64; 2] {
    let pair = [direct(world, work, line), world.shim(work, line)];
    medians(rounds, pair, None, prepare)
}

/// Content that no earlier round has stored.
fn fresh() -> String {
    format!("{}\n", fastrand::u128(..))
}

pub fn untracked() {
    let time_for = |count: usize, rounds: usize| {
        let world = World::new();
        let work = workspace(&world, count, REMEMBERED);
        let litter = || {
            for number in 0..count {
                write(work.join(file_name(number) + ".tmp"), fresh());
            }
        };
        compare(&world, &work, "git clean -qfd", rounds, litter)
    };

    let ([_, few], many) = (time_for(1_000, 15), time_for(10_000, 7));
    row(
        "`git clean`, 10,000 files beside as many tracked",
        "direct",
        many,
        Some(5.0),
    );
    row("the same", "1,000 of each", [few, many[1]], None);
}

pub fn sizes() {
    let world = World::new();
    let work = workspace(&world, 50, REMEMBERED);
    world.sh(&work, "echo '*.bin' >>.git/info/exclude");

    let time_for = |size: u64| {
        let make = || {
            std::fs::File::create(work.join("data.bin"))
                .unwrap()
                .set_len(size)
                .unwrap()
        };
        let [time] = medians(
            15,
            [world.shim(&work, "git clean -fX data.bin")],
            None,
            make,
        );
        time
    };
    let times = [time_for(50_000_000), time_for(2_000_000_000)];
    row(
        "`git clean` of an ignored file of 2 GB",
        "50 MB",
        times,
        None,
    );

    for megabytes in [10, 500] {
        world.sh(
            &work,
            &format!("yes {megabytes} | head -c {megabytes}000000 >d0/f0"),
        );
        let peak = peak_memory(&world.shim(&work, "git reset --hard"), "");
        memory_row(
            &format!("saving an edited file of {megabytes} MB"),
            peak,
            None,
        );
    }

    world.sh(&work, "yes $(seq 50) | head -c 100000000 >d0/f0");
    world.shim(&work, "git reset --hard").finish().ok();
    let shown = format!("snapshots {}", world.latest_snapshot(&work));
    memory_row(
        "showing a saved file of 100 MB",
        peak_memory(&world.cli(&work, &shown), ""),
        None,
    );

    // git maps a staged blob's file whole. Such pages count as resident, but not against this limit.
    // The stacks of the threads that preload the index would.
    let stage =
        "head -c 500000000 /dev/urandom >d0/f0; git add d0/f0; git config core.preloadIndex false";
    world.sh(&work, stage);
    let limited = "ulimit -d 32000; git reset --hard; agent-system undo";
    world
        .session(&work, "", limited)
        .finish()
        .ok()
        .says("saved");
    memory_row(
        "saving a staged file of 500 MB, which passes under `ulimit -d 32000`",
        peak_memory(&world.shim(&work, "git reset --hard"), ""),
        None,
    );
}
