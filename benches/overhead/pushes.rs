//! What the search for secrets adds to a push, and how it grows with what is sent.

use std::path::Path;

use crate::measure::{medians, peak_memory};
use crate::report::{memory_row, row};
use crate::scene::{REMEMBERED, direct, file_name, workspace};
use crate::support::*;

const REMOTE: &str = "https://github.com/o/r.git";

/// Lines such as a program has, which no earlier call has given.
pub fn source_text(bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        let [a, b, c] = [(); 3].map(|()| fastrand::u16(..));
        text += &format!("    let item_{a} = request.lookup(\"key {b}\", &options[{c}])?;\n");
    }
    text
}

/// So that there is something to search for besides the agent's token.
fn add_secrets(work: &Path) {
    let secret = |number| format!("SERVICE_{number}_TOKEN={:x}\n", fastrand::u128(..));
    write(work.join(".env"), (0..10).map(secret).collect::<String>());
    write(work.join(".git/info/exclude"), ".agent-system\n.env\n");
}

pub fn ordinary() {
    let (world, github) = World::with_github();
    let work = workspace(&world, 50, REMEMBERED);
    let remote = github.repositories.join("o/r.git");
    world.real_git(&work, &format!("clone -q --bare . {}", remote.display()));
    world.real_git(&remote, "config receive.autogc false");

    // The direct push gets its token as an operator's does.
    let stored = format!("https://bot:{AGENT_TOKEN}@github.com\n");
    write(world.home.join(".git-credentials"), stored);
    world.real_git(&work, "config --global credential.helper store");
    world.real_git(&work, &format!("remote add -f origin {REMOTE}"));
    world.real_git(&work, "switch -qc feature");

    let five_commits = || {
        for commit in 0..5 {
            for file in 0..3 {
                write(work.join(file_name(commit * 3 + file)), source_text(5000));
            }
            world.real_git(&work, "commit -qam 'Change three files'");
        }
    };
    let time = || {
        add_secrets(&work);
        let line = "git push origin feature";
        let pair = [direct(&world, &work, line), world.shim(&work, line)];
        medians(30, pair, None, five_commits)
    };

    let remembered = "`git push` of five commits, login remembered";
    row(remembered, "direct", time(), Some(1.5));
    world.install(&work, BOT);
    row("the same, login checked", "direct", time(), Some(1.5));
}

/// `explain` searches as the shim does, and sends nothing.
pub fn sizes() {
    let search = "explain --json -- git push origin main";

    for (shape, file_bytes) in [("files of 100 kB", Some(100_000)), ("one file", None)] {
        let measure = |megabytes: usize| {
            let world = World::new();
            let work = workspace(&world, 1, "");
            add_secrets(&work);
            world.real_git(&work, &format!("remote add origin {REMOTE}"));

            let bytes = megabytes * 1_000_000;
            let file_bytes = file_bytes.unwrap_or(bytes);
            for number in 0..bytes / file_bytes {
                write(work.join(file_name(number)), source_text(file_bytes));
            }
            world.sh(&work, "git add .; git commit -qm all");

            let [time] = medians(5, [world.cli(&work, search)], None, || ());
            let peak = peak_memory(&world.cli(&work, search), "");

            // It is not quick by leaving anything out.
            world.cli(&work, search).finish().ok().hides("secret.");
            let plant =
                "echo $BOT_TOKEN >>$(git ls-files | tail -n 1); git commit -qa --amend -m all";
            world.sh(&work, plant);
            let verdict = world.cli(&work, search).finish().ok();
            verdict.says("secret.credential");
            (time, peak)
        };

        let ((small, small_peak), (large, large_peak)) = (measure(10), measure(100));
        let work = format!("searching a push of 100 MB, in {shape}");
        row(&work, "10 MB", [small, large], None);
        for (size, peak) in [(10, small_peak), (100, large_peak)] {
            let work = format!("searching {size} MB, in {shape}, with git's children");
            memory_row(&work, peak, None);
        }
    }
}
