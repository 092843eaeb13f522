//! What a step costs: around each command that saves, and around a host's tool call, in projects of several sizes.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::measure::{median, medians, peak_memory, time};
use crate::report::{count_row, memory_row, row};
use crate::scene::{direct, given, workspace};
use crate::support::*;

const MANIFEST: &str =
    "  verify-cache: 1h\ngit: {policy: {destructive: allow, rules: {git.others-work: allow}}}\n";

/// Each command that saves, with what gives it something to do. `$A` and `$B` are tracked files, and `$N` is new each time.
const COMMANDS: &[(&str, &str)] = &[
    ("git reset -q --hard", "echo $N >$A"),
    ("git restore $A", "echo $N >$A"),
    ("git checkout -q -- .", "echo $N >$A"),
    ("git switch -q -", "echo $N >$A"),
    ("git clean -qf", "echo $N >litter"),
    ("git rm -qf $A", "git reset -q --hard; echo $N >$A"),
    ("git mv $A moved", "git reset -q --hard"),
    (
        "git apply ../patch",
        "git reset -q --hard; echo $N >$A; git diff >../patch; git restore $A",
    ),
    ("git stash -q", "git stash clear; echo $N >$A"),
    (
        "git stash pop -q",
        "git restore $A; echo $N >$A; git stash -q",
    ),
    (
        "git stash drop -q",
        "git restore $A; echo $N >$A; git stash -q",
    ),
    ("git commit -qa --amend --no-edit", "echo $N >$A"),
    ("git merge -q --no-edit side", SIDE),
    ("git cherry-pick side", SIDE),
    ("git rebase -q side", SIDE),
    (
        "git revert --no-edit HEAD",
        "echo $N >$A; git commit -qm next $A",
    ),
    ("git pull -q . HEAD", ""),
    (
        "git branch -qD gone",
        "git branch gone $(git commit-tree -p HEAD -m $N HEAD^{tree})",
    ),
];
/// The branch `side` and this one each get a commit.
const SIDE: &str = "git switch -qC side; echo $N >$B; git commit -qm side $B; git switch -q -; echo $N >$A; git commit -qm own $A";

struct Project {
    world: World,
    work: PathBuf,
    name: String,
    /// Two of its tracked files.
    files: [String; 2],
    rounds: usize,
}

pub fn generated() {
    for (tracked, shown, rounds) in [(1_000, "1,000", 21), (50_000, "50,000", 3)] {
        let world = World::new();
        let work = workspace(&world, tracked, MANIFEST);
        let mut project = Project::new(world, work, rounds);

        for (ignored, shown_ignored) in [(1_000, "1,000"), (200_000, "200,000")] {
            for number in 0..ignored {
                write(
                    project.work.join(format!("out/{}/{number}", number / 250)),
                    "built\n",
                );
            }
            project.name = format!("{shown} tracked, {shown_ignored} ignored");
            project.measure();
        }
    }
}

/// A copy of the checkout that `BENCH_PROJECT` names.
pub fn real() {
    let Some(checkout) = std::env::var_os("BENCH_PROJECT") else {
        return println!(
            "| a real project: not measured, since BENCH_PROJECT names none | | | | | |"
        );
    };
    let world = World::new();
    world
        .command("cp", &world.root)
        .arg("-a")
        .arg(&checkout)
        .arg("work")
        .finish()
        .ok();
    let work = world.root.join("work");
    world.install(&work, &format!("{BOT}{MANIFEST}"));
    world.sh(
        &work,
        "git config gc.auto 0; git switch -qC measured; sleep 1; git status",
    );

    let name = Path::new(&checkout)
        .file_name()
        .unwrap()
        .display()
        .to_string();
    Project {
        name,
        ..Project::new(world, work, 21)
    }
    .measure();
}

/// Against many refs and many commits.
pub fn history() {
    let world = World::new();
    let work = workspace(&world, 1_000, MANIFEST);
    let project = Project::new(world, work, 21);
    let added = || [0, 3].map(|at| project.added_to(COMMANDS[at]));
    let few = added();

    project.sh(
        r#"seq 50000 | awk '{ print "commit refs/heads/long\ncommitter A <a@example.com> " $1 " +0000\ndata 0\n" }' | git fast-import --quiet
        git reset -q --soft $(git commit-tree -p HEAD -p long -m long HEAD^{tree})
        git rev-list long | awk '{ print $1 " refs/tags/t" NR }' | sort -k 2 >>../tags; git pack-refs --all; cat ../tags >>.git/packed-refs
        sed -i 1d .git/packed-refs; git pack-refs --all"#,
    );
    for ((few, many), at) in few.into_iter().zip(added()).zip([0, 3]) {
        row(
            &format!("added to `{}`, 50,000 refs and commits", COMMANDS[at].0),
            "a few",
            [few, many],
            None,
        );
    }
}

impl Project {
    fn new(world: World, work: PathBuf, rounds: usize) -> Self {
        let listed = world.sh(&work, "git ls-files | grep -v '^[.]' | head -n 2");
        let files: Vec<String> = listed.lines().map(str::to_owned).collect();
        let project = Self {
            world,
            work,
            name: String::new(),
            files: files.try_into().unwrap(),
            rounds,
        };
        project.sh("echo /out/ >>.git/info/exclude; git switch -qc other; echo $N >$B; git commit -qm other $B; git switch -q -");
        project
    }

    fn filled_in(&self, text: &str) -> String {
        text.replace("$A", &self.files[0])
            .replace("$B", &self.files[1])
            .replace("$N", &fastrand::u64(..).to_string())
    }

    fn sh(&self, script: &str) {
        self.world.sh(&self.work, &self.filled_in(script));
    }

    fn status(&self) -> f64 {
        self.sh("git reset -q --hard; sleep 1; git status");
        medians(
            self.rounds,
            [direct(&self.world, &self.work, "git status")],
            None,
            || {},
        )[0]
    }

    fn measure(&self) {
        let (status, name) = (self.status(), &self.name);
        self.first_checkpoint(status);
        for command in COMMANDS {
            row(
                &format!("added to `{}`, {name}", command.0),
                "`git status`",
                [status, self.added_to(*command)],
                Some(3.0),
            );
        }
        self.tool_calls();
    }

    fn added_to(&self, (line, prepare): (&str, &str)) -> f64 {
        self.sh("git reset -q --hard; b=$(git branch --show-current); git switch -qC other; echo $N >$B; git commit -qm other $B; git switch -q $b");
        let line = self.filled_in(line);
        let pair = [
            direct(&self.world, &self.work, &line),
            self.world.shim(&self.work, &line),
        ];
        let [theirs, ours] = medians(self.rounds, pair, None, || self.sh(prepare));
        ours - theirs
    }

    fn first_checkpoint(&self, status: f64) {
        let forget = || {
            drop(std::fs::remove_dir_all(
                self.world.state.join("runtime/checkpoints"),
            ))
        };
        let run = || self.world.cli(&self.work, "run -- true");
        let [first] = medians(3, [run()], None, forget);
        let [later] = medians(self.rounds, [run()], None, || {});
        row(
            &format!("`run -- true` with a first checkpoint, {}", self.name),
            "`git status`",
            [status, first],
            None,
        );
        row(
            "the same with a later one",
            "`git status`",
            [status, later],
            None,
        );
        forget();
        memory_row(
            &format!("a first checkpoint, {}", self.name),
            peak_memory(&run(), ""),
            None,
        );
    }

    /// A file with one of Claude Code's events.
    fn event(&self, name: &str, tool: &str, input: &serde_json::Value) -> PathBuf {
        let event = json!({
            "hook_event_name": name, "session_id": "s", "tool_use_id": "t", "cwd": self.work, "tool_name": tool, "tool_input": input,
        });
        let file = self.world.root.join(format!("{name}.json"));
        write(&file, event.to_string());
        file
    }

    fn hook(&self) -> Command {
        self.world.cli(&self.work, "hook claude")
    }

    /// The hook's time before and after a call that changes one file, if `writes`.
    fn around(&self, tool: &str, input: serde_json::Value, writes: bool) -> [f64; 2] {
        let events = ["PreToolUse", "PostToolUse"].map(|name| self.event(name, tool, &input));
        let once = |_| {
            let before = time(&mut self.hook(), Some(&events[0]));
            if writes {
                write(self.work.join(&self.files[0]), self.filled_in("$N\n"));
            }
            (before, time(&mut self.hook(), Some(&events[1])))
        };
        let (before, after) = (0..2 * self.rounds).map(once).unzip();
        [median(before), median(after)]
    }

    fn tool_calls(&self) {
        self.status();
        let name = &self.name;
        let [read, _] = self.around("Bash", json!({"command": "ls | head"}), false);
        let edit = self.around(
            "Write",
            json!({"file_path": self.work.join(&self.files[0])}),
            true,
        );
        for (when, time) in ["before", "after"].into_iter().zip(edit) {
            row(
                &format!("the hook {when} an edit, {name}"),
                "before a read",
                [read, time],
                Some(2.0),
            );
        }

        let line = self.around("Bash", json!({"command": "make"}), true);
        self.count_syncs();
        let rival = self.jj_snapshot();
        for (when, time) in ["before", "after"].into_iter().zip(line) {
            row(
                &format!("the hook {when} a line that changes one file, {name}"),
                "`jj util snapshot`",
                [rival, time],
                Some(0.5),
            );
        }
    }

    fn count_syncs(&self) {
        for (what, prepare, goal) in [
            ("stores something", "echo $N >$A", 1),
            ("stores nothing", "", 0),
        ] {
            self.sh(prepare);
            let mut traced = self.world.command(tool("strace"), &self.work);
            traced
                .args(["-qq", "-e", "trace=fsync,fdatasync,sync_file_range,syncfs"])
                .arg(self.world.shims.join("git"));
            let trace = traced
                .args(["reset", "-q", "--hard"])
                .env("PATH", self.world.shimmed_path())
                .finish()
                .ok();
            count_row(
                &format!("syncs of a step that {what}"),
                trace.stderr.matches("sync(").count(),
                goal,
            );
        }
    }

    /// jj keeps a store of its own, so that git's is left as it is.
    fn jj_snapshot(&self) -> f64 {
        let jj = |words: &str| {
            let mut command = self.world.command(given("BENCH_JJ"), &self.work);
            command
                .args(words.split(' '))
                .env("JJ_USER", "A")
                .env("JJ_EMAIL", "a@example.com");
            command
        };
        self.sh("cp -R .git ../jj.git");
        jj("git init --git-repo ../jj.git").finish().ok();
        let edit = || write(self.work.join(&self.files[0]), self.filled_in("$N\n"));
        let [time] = medians(self.rounds, [jj("util snapshot")], None, edit);
        self.sh("rm -rf .jj ../jj.git");
        time
    }
}
