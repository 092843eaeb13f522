//! What the gateway adds to a request, and its memory. The clients reach it by its port, with no relay.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::measure::medians;
use crate::pushes::source_text;
use crate::report::{count_row, memory_row, row};
use crate::scene::{direct, file_name, workspace};
use crate::support::*;

const REMOTE: &str = "https://github.com/o/r.git";

struct Served {
    world: World,
    github: GitHub,
    work: PathBuf,
    /// GNU time, whose child is the gateway.
    timer: Child,
}

impl Served {
    /// The workspace has `files`, and is a clone of `o/r` on the branch `feature`.
    fn start(files: usize) -> Self {
        let (world, github) = World::with_github();
        let work = workspace(&world, files, "preset: solo\n");
        let remote = github.repositories.join("o/r.git");
        world.real_git(&work, &format!("clone -q --bare . {}", remote.display()));
        world.real_git(&remote, "config receive.autogc false");
        github.answer("/pulls?head=", 200, serde_json::json!([]));

        // A direct transfer gets its token as an operator's does.
        let stored = format!("https://bot:{AGENT_TOKEN}@github.com\n");
        write(world.home.join(".git-credentials"), stored);
        world.real_git(&work, "config --global credential.helper store");
        world.real_git(&work, &format!("remote add -f origin {REMOTE}"));
        world.real_git(&work, "switch -qc feature");

        let start = "echo $$ >../pid; exec agent-system gateway --share ../share";
        let timer = world
            .command(tool("time"), &work)
            .args(["-f", "%M", "-o", "../peak", "sh", "-c", start])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually(|| world.root.join("share/env").exists());
        Self {
            world,
            github,
            work,
            timer,
        }
    }

    /// `line` directly, and through the gateway.
    fn both_ways(&self, directory: &Path, line: &str) -> [Command; 2] {
        let [plain, mut served] = [(); 2].map(|()| direct(&self.world, directory, line));
        let variables = read(self.world.root.join("share/env"));
        served.envs(variables.lines().filter_map(|line| line.split_once('=')));
        [plain, served]
    }

    fn through_gateway(&self, directory: &Path, line: &str) -> Finished {
        let [_, mut served] = self.both_ways(directory, line);
        served.finish()
    }

    /// The peak resident megabytes of the gateway, or of the largest git that it has started.
    fn stop(mut self) -> f64 {
        self.world.sh(&self.world.root, "kill $(cat pid)");
        self.timer.wait().unwrap();
        let kibibytes: f64 = read(self.world.root.join("peak")).trim().parse().unwrap();
        kibibytes * 1024.0 / 1e6
    }
}

pub fn all() {
    times();
    // A smaller `TEST_MEGABYTES` spares the minutes and the 5 GB of memory that the mock takes for the second.
    for megabytes in [100, setting("TEST_MEGABYTES", 1000)] {
        memory(megabytes);
    }
}

fn times() {
    let served = Served::start(1000);
    let (world, work) = (&served.world, &served.work);

    for (name, line) in [
        ("`gh api`, a read", "gh api user"),
        (
            "`gh api`, a comment",
            "gh api repos/o/r/issues/1/comments -f body=text",
        ),
    ] {
        let times = medians(100, served.both_ways(work, line), None, || {});
        row(&format!("gateway: {name}"), "direct", times, Some(1.1));
    }

    let pushes = served.both_ways(work, "git push -q origin feature");
    let five_commits = || {
        // Otherwise the gateway would have to fetch each direct push.
        served
            .through_gateway(work, "git push -q origin feature:refs/heads/last")
            .ok();
        for commit in 0..5 {
            for file in 0..3 {
                write(work.join(file_name(commit * 3 + file)), source_text(5000));
            }
            world.real_git(work, "commit -qam 'Change three files'");
        }
    };
    let times = medians(20, pushes, None, five_commits);
    row(
        "gateway: `git push` of five commits",
        "direct",
        times,
        Some(1.5),
    );

    let clones = served.both_ways(&world.root, &format!("git clone -q {REMOTE} clone"));
    let times = medians(20, clones, None, || {
        drop(world.sh(&world.root, "rm -rf clone"))
    });
    row(
        "gateway: `git clone` of 1,000 files",
        "direct",
        times,
        Some(1.1),
    );

    let lines = [
        "gh api user",
        "gh api repos/o/r/issues/1/comments -f body=text",
        "git ls-remote origin",
    ];
    let clients: Vec<&str> = lines.into_iter().cycle().take(50).collect();
    let failures = in_parallel(&clients, clients.len(), |line| {
        (0..5)
            .filter(|_| !served.through_gateway(work, line).status.success())
            .count()
    });
    count_row(
        "gateway: errors of 50 clients at once",
        failures.iter().sum(),
        0,
    );
    served.stop();
}

fn memory(megabytes: u64) {
    let served = Served::start(1);
    let (world, work) = (&served.world, &served.work);
    // Otherwise the mock's own git would spend minutes looking for deltas between random files.
    let remote = served.github.repositories.join("o/r.git");
    world.sh(
        &remote,
        "git config pack.window 0; git config core.compression 0",
    );
    let files = format!(
        "for n in $(seq {}); do head -c 50000000 /dev/urandom >f$n; done",
        megabytes / 50
    );
    world.sh(
        work,
        &format!("git config core.compression 0; {files}; git add f*; git commit -qm large"),
    );

    served
        .through_gateway(work, "git -c pack.window=0 push -q origin feature")
        .ok();
    served.github.take();
    served
        .through_gateway(&world.root, &format!("git clone -q --bare {REMOTE} clone"))
        .ok();

    let work = format!("gateway and its gits, {megabytes} MB pushed and cloned");
    memory_row(&work, served.stop(), Some(64.0));
}
