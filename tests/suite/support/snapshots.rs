//! Helpers for tests of snapshots.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Finish, Finished, World, files_below, read};

/// A manifest's `git` section that lets every discard through. A test may append keys to it.
pub const ALLOWED: &str = "git:\n  policy: {destructive: allow, rules: {git.others-work: allow}}\n";

/// Every file below `directory` that is not git's own, with its mode and content.
pub fn files_in(directory: &Path) -> String {
    let describe = |file: &PathBuf| match std::fs::read_link(file) {
        Ok(target) => format!("{file:?} -> {target:?}\n"),
        Err(_) => {
            let mode = file.metadata().unwrap().mode();
            format!("{file:?} {mode:o} {:?}\n", read(file))
        }
    };

    let files = files_below(directory);
    let is_gits = |file: &&PathBuf| file.iter().any(|part| part == ".git");
    files
        .iter()
        .filter(|it| !is_gits(it))
        .map(describe)
        .collect()
}

impl World {
    /// The work tree byte for byte, the index, HEAD, the refs, the stash and the branches' settings.
    pub fn checkout_state(&self, work: &Path) -> String {
        let script = "git ls-files -s -v; git --no-optional-locks status --porcelain
            git symbolic-ref -q HEAD || git rev-parse HEAD; git for-each-ref
            git stash list --format='%H %gs'; git config --get-regexp ^branch | sort
            cat .git/MERGE_HEAD 2>/dev/null || true";
        files_in(work) + &self.sh(work, script)
    }

    /// As `snapshots --json` lists them in `directory`.
    pub fn snapshots(&self, directory: &Path) -> Vec<Value> {
        let listed = self.cli(directory, "snapshots --json").finish().ok().json();
        listed.as_array().unwrap().clone()
    }

    pub fn latest_snapshot(&self, directory: &Path) -> String {
        self.snapshots(directory)[0]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn undo(&self, work: &Path, arguments: &str) -> Finished {
        self.cli(work, &format!("undo {arguments}")).finish()
    }

    /// Deletes every object that no ref or stash entry holds.
    pub fn prune(&self, work: &Path) {
        self.sh(
            work,
            "git reflog expire --expire=now HEAD $(git for-each-ref --format='%(refname)' refs/heads) || true
            git gc -q --prune=now",
        );
    }

    /// The bytes that the snapshots take, counting a file once however many links it has.
    pub fn snapshot_bytes(&self) -> u64 {
        let files = files_below(&self.state.join("snapshots"));
        let metadata = files.iter().map(|file| file.metadata().unwrap());
        let sizes: std::collections::HashMap<u64, u64> =
            metadata.map(|it| (it.ino(), it.len())).collect();
        sizes.values().sum()
    }

    /// Puts `line` to a host's hook, which must let it pass. It is not run.
    pub fn pass_hook(&self, work: &Path, line: &str) {
        let event = json!({
            "hook_event_name": "PreToolUse", "tool_name": "Bash", "cwd": work, "tool_input": {"command": line},
        });
        self.cli(work, "hook codex")
            .feed(event.to_string())
            .ok()
            .hides("deny");
    }
}

/// A workspace in which every discard is allowed.
pub struct Desk {
    pub world: World,
    pub work: PathBuf,
}

impl Desk {
    /// With `a.txt` and `b.txt` in one commit, and then what `script` makes of it.
    pub fn new(script: &str) -> Self {
        Self::with_settings("{}", script)
    }

    /// `settings` is the manifest's `git.snapshots`.
    pub fn with_settings(settings: &str, script: &str) -> Self {
        let world = World::new();
        let work = world.workspace(&format!("{ALLOWED}  snapshots: {settings}"));
        world.sh(&work, script);
        Self { world, work }
    }

    /// Runs a script as the operator.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.world.sh(&self.work, script)
    }

    /// Runs git through the shim.
    pub fn git(&self, arguments: &str) -> Finished {
        self.world
            .shim(&self.work, &format!("git {arguments}"))
            .finish()
    }

    pub fn session(&self, script: &str) -> Finished {
        self.world.session(&self.work, "", script).finish()
    }

    pub fn cli(&self, words: &str) -> Finished {
        self.world.cli(&self.work, words).finish()
    }

    pub fn undo(&self, arguments: &str) -> Finished {
        self.world.undo(&self.work, arguments)
    }

    pub fn read(&self, path: &str) -> String {
        read(self.work.join(path))
    }

    pub fn state(&self) -> String {
        self.world.checkout_state(&self.work)
    }

    pub fn count(&self) -> usize {
        self.world.snapshots(&self.work).len()
    }

    pub fn latest(&self) -> String {
        self.world.latest_snapshot(&self.work)
    }

    /// Runs git, which must leave a snapshot, and demands that its undo restores everything.
    #[track_caller]
    pub fn assert_undone_exactly(&self, arguments: &str) {
        let before = self.state();
        self.git(arguments).says("agent-system undo");
        self.undo("").ok();
        assert_eq!(self.state(), before, "{arguments}");
    }
}
