//! Any command on any state loses nothing for good.
//!
//! Every piece of content has a mark of its own. After the command, each mark is still in the repository, or an undo
//! brings the whole state back exactly. Work that is done between the two survives.
//!
//! `TEST_CASES` and `TEST_SEED` choose a longer or another run, and `TEST_FIRST_CASE` where it begins.

mod states;

use std::collections::BTreeSet;
use std::path::PathBuf;

use fastrand::Rng;

use self::states::*;
use crate::support::snapshots::files_in;
use crate::support::*;

const MANIFEST: &str = "git:\n  policy: {destructive: allow, unknown: allow, rules: {git.others-work: allow}}\n";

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
each state; echo =; each content; true
"#;

/// What is done between the command and its undo.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Meanwhile {
    Nothing,
    Prune,
    Edits,
    Commit,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Route {
    Shim,
    /// The hook sees the line, and the real git runs it.
    Hook,
}

#[derive(Debug)]
struct Draw {
    number: u64,
    kind: &'static str,
    work: Vec<&'static str>,
    command: &'static str,
    route: Route,
    meanwhile: Meanwhile,
}

#[derive(PartialEq)]
struct Survey {
    state: String,
    marks: BTreeSet<String>,
}

/// A scratch machine with a template of each kind that this git can make.
struct Bench {
    world: World,
    kinds: Vec<&'static str>,
    case: PathBuf,
    work: PathBuf,
}

impl Bench {
    fn new() -> Self {
        let world = World::new();
        world.real_git(&world.root, "config --global protocol.file.allow always");
        world.real_git(&world.root, "config --global maintenance.auto false");
        world.install(&world.root, &format!("{BOT}{MANIFEST}"));

        let usage = world.sh(&world.root, "git clone -h 2>&1 || true");
        let is_known = |kind: &&Kind| kind.name != "reftable" || usage.contains("ref-format");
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

    fn draw(&self, number: u64) -> Draw {
        let mut rng = Rng::with_seed(setting("TEST_SEED", 1) * 1_000_000 + number);
        let kind = *rng.choice(&self.kinds).unwrap();
        let mut pick = |usual: &[&'static str], with_submodule: &[&'static str]| {
            let is_special = kind == "submodule" && rng.bool();
            *rng.choice(if is_special { with_submodule } else { usual })
                .unwrap()
        };

        let steps = 2 + number % 5;
        let work = (0..steps).map(|_| pick(WORK, SUBMODULE_WORK)).collect();
        let command = pick(COMMANDS, SUBMODULE_COMMANDS);

        use Meanwhile::*;
        Draw {
            number,
            kind,
            work,
            command,
            route: if rng.u8(..6) == 0 {
                Route::Hook
            } else {
                Route::Shim
            },
            meanwhile: rng.choice([Nothing, Prune, Edits, Commit]).unwrap(),
        }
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
    fn attempt(&self, script: &str) -> Finished {
        let mut shell = self.world.command("sh", &self.world.root);
        shell.args(["-c", script]).finish()
    }

    fn set_up(&self, draw: &Draw) {
        let template = self.template(draw.kind);
        let mut script = format!(
            "rm -rf case state/snapshots state/runtime/steps state/runtime/checkpoints; cp -Rp {} case; cd case/work; git update-index -q --refresh\n",
            template.display()
        );
        for (at, step) in draw.work.iter().enumerate() {
            script += &format!("(M=MARK-{at}-a- M2=MARK-{at}-b-; {step})\n");
        }
        self.attempt(&script);
    }

    fn survey(&self) -> Survey {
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

    /// Returns whether a snapshot was kept.
    fn run_command(&self, draw: &Draw) -> Result<bool, String> {
        let line = format!("git {}", draw.command);
        if draw.route == Route::Hook {
            self.world.pass_hook(&self.work, &line);
            self.attempt(&format!("cd case/work; {line}"));
            return Ok(!self.world.snapshots(&self.work).is_empty());
        }

        let run = self.world.shim(&self.work, &line).finish();
        let is_stopped = matches!(run.status.code(), Some(75 | 77 | 78 | 101));
        if is_stopped || run.stderr.contains("not saved") || run.stderr.contains("cannot tell") {
            return Err(run.stderr);
        }
        Ok(run.stderr.contains("agent-system undo"))
    }

    fn undo(&self, arguments: &str) -> Result<Survey, String> {
        let undo = self.world.undo(&self.work, arguments);
        match undo.status.success() {
            true => Ok(self.survey()),
            false => Err(format!("undo {arguments}: {}", undo.both())),
        }
    }

    /// Returns whether there was anything to undo.
    fn check(&self, draw: &Draw) -> Result<bool, String> {
        self.set_up(draw);
        let before = self.survey();

        if !self.run_command(draw)? {
            keeps_marks("with no snapshot", &before.marks, &self.survey())?;
            return Ok(false);
        }

        match draw.meanwhile {
            Meanwhile::Nothing => self.check_there_and_back(draw, &before)?,
            Meanwhile::Prune => {
                self.attempt(
                    "cd case/work; git reflog expire --expire=now HEAD $(git for-each-ref --format='%(refname)' refs/heads)
                    git prune $(git rev-parse -q --verify MERGE_AUTOSTASH)",
                );
                is_as(
                    draw,
                    "after a prune and the undo",
                    &before,
                    &self.undo(draw.insistence())?,
                )?;
            }
            Meanwhile::Edits => self.check_with_edits(draw, &before)?,
            Meanwhile::Commit => self.check_with_commit(draw, &before)?,
        }
        Ok(true)
    }

    fn check_there_and_back(&self, draw: &Draw, before: &Survey) -> Result<(), String> {
        let after = self.survey();
        is_as(
            draw,
            "after the undo",
            before,
            &self.undo(draw.insistence())?,
        )?;
        keeps_marks("after undoing the undo", &after.marks, &self.undo("")?)
    }

    /// Edits to paths that the command did not touch stay where they are.
    fn check_with_edits(&self, draw: &Draw, before: &Survey) -> Result<(), String> {
        let files = ["newer.txt", "newer.log", "newer-staged.txt"].map(|it| self.work.join(it));
        files.iter().for_each(|file| write(file, "MARK-new"));
        self.attempt("cd case/work; git add --sparse newer-staged.txt");

        let found = self.undo(draw.insistence())?;
        keeps_marks("after edits and the undo", &before.marks, &found)?;
        match files.iter().find(|file| !file.exists()) {
            Some(file) => Err(format!("the undo removed {}", file.display())),
            None => Ok(()),
        }
    }

    /// A later commit stays, or the undo stops and names it.
    fn check_with_commit(&self, draw: &Draw, before: &Survey) -> Result<(), String> {
        let commit = self.attempt(
            "cd case/work; echo MARK-new >newer.txt; git add --sparse newer.txt; git commit -qm LATER newer.txt",
        );
        let later = self.survey();
        let newer = BTreeSet::from(["new".to_owned()]);

        let undo = self.world.undo(&self.work, "");
        if undo.status.success() {
            let found = self.survey();
            keeps_marks("after a commit and the undo", &newer, &found)?;
            if draw.route == Route::Shim {
                keeps_marks("after a commit and the undo", &before.marks, &found)?;
            }
            return Ok(());
        }

        // Past the shim, nobody saw which commits were the command's own.
        let is_expected = commit.status.success() && undo.stderr.contains("LATER");
        if !(is_expected || draw.route == Route::Hook) || self.survey() != later {
            return Err(format!("a stopped undo: {}", undo.both()));
        }
        keeps_marks("after a forced undo", &before.marks, &self.undo("--force")?)?;
        keeps_marks("after undoing a forced undo", &newer, &self.undo("")?)
    }
}

impl Draw {
    fn insistence(&self) -> &'static str {
        match self.route {
            Route::Shim => "",
            Route::Hook => "--force",
        }
    }
}

fn keeps_marks(when: &str, marks: &BTreeSet<String>, found: &Survey) -> Result<(), String> {
    match marks.is_subset(&found.marks) {
        true => Ok(()),
        false => Err(format!(
            "{when}, these are gone: {:?}",
            marks - &found.marks
        )),
    }
}

/// Past the shim, what the command changed cannot always be told from newer work. Only the marks are demanded there.
fn is_as(draw: &Draw, when: &str, expected: &Survey, found: &Survey) -> Result<(), String> {
    keeps_marks(when, &expected.marks, found)?;
    if draw.route == Route::Hook || expected.state == found.state {
        return Ok(());
    }

    let only_in = |one: &Survey, other: &Survey| -> Vec<String> {
        let lines = one
            .state
            .lines()
            .filter(|line| !other.state.lines().any(|it| it == *line));
        lines.map(|line| line.chars().take(160).collect()).collect()
    };
    Err(format!(
        "{when}, this is missing: {:#?}\nand this is new: {:#?}",
        only_in(expected, found),
        only_in(found, expected)
    ))
}

#[test]
fn any_command_on_any_state_loses_nothing_for_good() {
    let bench = Bench::new();
    let (first, count) = (setting("TEST_FIRST_CASE", 0), setting("TEST_CASES", 100));
    let (mut undone, mut faults) = (0, 0);

    for number in first..first + count {
        let draw = bench.draw(number);
        match bench.check(&draw) {
            Ok(was_undone) => undone += u64::from(was_undone),
            Err(fault) => {
                faults += 1;
                println!("FAULT {draw:?}\n{fault}\n");
            }
        }

        let done = draw.number + 1 - first;
        if done.is_multiple_of(100) {
            println!("{done} cases, {undone} undone, {faults} faults");
        }
    }

    assert_eq!(faults, 0);
    assert!(undone >= count / 5, "only {undone} cases lost anything");
}
