//! Any git command on any state loses nothing for good.
//!
//! After the command, each mark is still in the repository, or an undo brings the whole state back exactly. Work that is
//! done between the two survives.

use std::collections::BTreeSet;

use super::bench::*;
use super::states::*;
use crate::support::*;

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
    kind: &'static str,
    work: Vec<&'static str>,
    command: &'static str,
    route: Route,
    meanwhile: Meanwhile,
}

impl Bench {
    fn draw(&self, number: u64) -> Draw {
        let mut rng = Self::rng(number);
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

    /// Returns whether there was anything to undo.
    fn check(&self, draw: &Draw) -> Result<bool, String> {
        if !self.set_up(draw.kind, &draw.work) {
            return Ok(false);
        }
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

/// Past the shim, what the command changed cannot always be told from newer work. Only the marks are demanded there.
fn is_as(draw: &Draw, when: &str, expected: &Survey, found: &Survey) -> Result<(), String> {
    keeps_marks(when, &expected.marks, found)?;
    match draw.route {
        Route::Hook => Ok(()),
        Route::Shim => is_same_state(draw.kind, when, &expected.state, &found.state),
    }
}

#[test]
#[ignore = "slow"]
fn any_command_on_any_state_loses_nothing_for_good() {
    let bench = Bench::new();
    run_cases(100, |number| bench.draw(number), |draw| bench.check(draw));
}
