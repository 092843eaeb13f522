//! A scratch machine for random cases, and the survey of what its repositories hold.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fastrand::Rng;

use super::states::*;
use crate::support::snapshots::files_in;
use crate::support::*;

const MANIFEST: &str =
    "git:\n  policy: {destructive: allow, unknown: allow, rules: {git.others-work: allow}}\n";

/// Prints what git has in each repository of a case, and after a line of `=` all the content that it holds.
/// A reflog holds nothing: it expires, and goes with its branch or worktree.
const SURVEY: &str = r#"
export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1
each() { for top in work linked work/sub work/nested; do if [ -e $top/.git ]; then (cd $top; echo "in $top"; $1); fi; done; }
state() {
    git ls-files -s -v; git symbolic-ref -q HEAD || git rev-parse HEAD
    git for-each-ref refs/heads refs/tags refs/bisect; git log -g --format='%H %gs' refs/stash -- 2>/dev/null
    git config --local --get-regexp '^(branch|submodule|core.sparse)' | sort
    for name in MERGE_HEAD BISECT_LOG rebase-merge/done info/sparse-checkout; do
        if [ -f .git/$name ]; then echo $name; cat .git/$name; fi
    done
}
content() {
    { git log -g --format=%H refs/stash --; cat .git/rebase-merge/autostash; echo MERGE_AUTOSTASH; } 2>/dev/null |
        git rev-list --ignore-missing --missing=allow-any --objects --no-object-names --all --indexed-objects --stdin |
        git cat-file --batch
}
each state; echo; echo =; each content; true
"#;

#[derive(PartialEq)]
pub struct Survey {
    pub state: String,
    pub marks: BTreeSet<String>,
}

/// A scratch machine with a template of each kind that this git can make.
pub struct Bench {
    pub world: World,
    pub kinds: Vec<&'static str>,
    pub case: PathBuf,
    pub work: PathBuf,
}

impl Bench {
    pub fn new() -> Self {
        let world = World::new();
        world.real_git(&world.root, "config --global protocol.file.allow always");
        world.real_git(&world.root, "config --global maintenance.auto false");
        world.install(&world.root, &format!("{BOT}{MANIFEST}"));

        let usage = world.sh(&world.root, "git clone -h 2>&1 || true");
        let version = world.sh(&world.root, "git --version");
        let is_known = |kind: &&Kind| match kind.name {
            "reftable" => usage.contains("ref-format"),
            // Later versions of git write such an index too, and then cannot read it.
            "split-and-sparse-index" => version.contains(" 2.39."),
            _ => true,
        };
        let case = world.root.join("case");
        Self {
            kinds: KINDS
                .iter()
                .filter(is_known)
                .map(|kind| kind.name)
                .collect(),
            work: case.join("work"),
            case,
            world,
        }
    }

    /// The generator of case `number`.
    pub fn rng(number: u64) -> Rng {
        Rng::with_seed(setting("TEST_SEED", 1) * 1_000_000 + number)
    }

    fn template(&self, name: &str) -> PathBuf {
        let directory = self.world.folder(&format!("kinds/{name}"));
        if !directory.join("template").exists() {
            let kind = KINDS.iter().find(|kind| kind.name == name).unwrap();
            let mut shell = self.world.command("sh", &directory);
            shell.args(["-ec", &format!("{HISTORY}{CLONE}{}", kind.finish)]);
            shell.envs(kind.variables.iter().copied()).finish().ok();
        }
        directory.join("template")
    }

    /// Runs a script whose steps may fail.
    pub fn attempt(&self, script: &str) -> Finished {
        let mut shell = self.world.command("sh", &self.world.root);
        shell.args(["-c", script]).finish()
    }

    /// Returns whether git can read the index that it has written, as it may not if that is both split and sparse.
    pub fn set_up(&self, kind: &str, work: &[&str]) -> bool {
        let template = self.template(kind);
        let mut script = format!(
            "rm -rf case state/snapshots state/runtime/steps state/runtime/checkpoints; cp -Rp {} case; cd case/work; git update-index -q --refresh\n",
            template.display()
        );
        for (at, step) in work.iter().enumerate() {
            script += &format!("(M=MARK-{at}-a- M2=MARK-{at}-b-; {step})\n");
        }
        self.attempt(&format!("{script}git ls-files >/dev/null"))
            .status
            .success()
    }

    pub fn survey(&self) -> Survey {
        let printed = self.attempt(&format!("cd case\n{SURVEY}")).stdout;
        let (in_git, content) = printed.split_once("\n=\n").unwrap();
        let state = files_in(&self.case) + in_git;

        let after_each = state
            .split("MARK-")
            .skip(1)
            .chain(content.split("MARK-").skip(1));
        let marks = after_each
            .map(|rest| rest.chars().take(3).collect())
            .collect();
        Survey { state, marks }
    }

    pub fn undo(&self, arguments: &str) -> Result<Survey, String> {
        let undo = self.world.undo(&self.work, arguments);
        match undo.status.success() {
            true => Ok(self.survey()),
            false => Err(format!("undo {arguments}: {}", undo.both())),
        }
    }
}

pub fn keeps_marks(when: &str, marks: &BTreeSet<String>, found: &Survey) -> Result<(), String> {
    match marks.is_subset(&found.marks) {
        true => Ok(()),
        false => Err(format!(
            "{when}, these are gone: {:?}",
            marks - &found.marks
        )),
    }
}

pub fn is_same_state(kind: &str, when: &str, expected: &str, found: &str) -> Result<(), String> {
    // There git has the say over the line endings of a committed file.
    let [expected, found] = &[expected, found].map(|state| match kind {
        "autocrlf" => state.replace("\\r", ""),
        _ => state.to_owned(),
    });
    let only_in = |one: &str, other: &str| -> Vec<String> {
        let lines = one
            .lines()
            .filter(|line| !other.lines().any(|it| it == *line));
        lines.map(|line| line.chars().take(160).collect()).collect()
    };
    match expected == found {
        true => Ok(()),
        false => Err(format!(
            "{when}, this is missing: {:#?}\nand this is new: {:#?}",
            only_in(expected, found),
            only_in(found, expected)
        )),
    }
}

/// Runs the cases that the environment asks for. `check` says whether a case had anything to undo.
pub fn run_cases<D: std::fmt::Debug>(
    usual: u64,
    draw: impl Fn(u64) -> D,
    check: impl Fn(&D) -> Result<bool, String>,
) {
    let (first, count) = (setting("TEST_FIRST_CASE", 0), setting("TEST_CASES", usual));
    let (mut undone, mut faults) = (0, 0);

    for number in first..first + count {
        let draw = draw(number);
        match check(&draw) {
            Ok(was_undone) => undone += u64::from(was_undone),
            Err(fault) => {
                faults += 1;
                println!("FAULT in case {number}: {draw:?}\n{fault}\n");
            }
        }

        let done = number + 1 - first;
        if done.is_multiple_of(100) {
            println!("{done} cases, {undone} undone, {faults} faults");
        }
    }

    assert_eq!(faults, 0);
    assert!(undone >= count / 5, "only {undone} cases lost anything");
}
