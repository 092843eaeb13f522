//! Any session can be taken back whole, and nobody else's change goes with it.
//!
//! A session is a few tool calls: git, other programs and edits. Between them the operator edits files, and while they run
//! a watcher writes its log and an agent in a sibling worktree makes branches. Some calls are killed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::bench::*;
use super::states::*;
use crate::support::*;

#[derive(Debug, Clone)]
enum Action {
    Line {
        line: String,
        has_shim: bool,
    },
    /// A git command whose shim is killed after so many milliseconds.
    Killed(&'static str, u32),
    Edit(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operator {
    Rests,
    WritesOwnFile,
    /// The session may change that file too, in which case the undo may stop.
    EditsSharedFile,
}

#[derive(Debug)]
struct Draw {
    kind: &'static str,
    work: Vec<&'static str>,
    /// The operator acts after each call.
    calls: Vec<(Action, Operator)>,
    has_sibling: bool,
}

/// What others have done during a case.
#[derive(Default)]
struct Others {
    marks: BTreeSet<String>,
    branches: Vec<String>,
}

impl Bench {
    fn draw_session(&self, number: u64) -> Draw {
        let mut rng = Self::rng(number);
        let kind = *rng.choice(&self.kinds).unwrap();
        let work = (0..1 + number % 4)
            .map(|_| *rng.choice(WORK).unwrap())
            .collect();

        let call = |_| {
            let (command, has_shim) = (*rng.choice(COMMANDS).unwrap(), rng.bool());
            let action = match rng.u8(..12) {
                0 => Action::Killed(command, rng.u32(1..40)),
                1 | 2 => Action::Edit(rng.choice(EDITED).unwrap()),
                3..8 => Action::Line {
                    line: rng.choice(PROGRAMS).unwrap().to_string(),
                    has_shim,
                },
                _ => Action::Line {
                    line: format!("git {command}"),
                    has_shim,
                },
            };
            use Operator::*;
            (
                action,
                rng.choice([
                    Rests,
                    Rests,
                    Rests,
                    WritesOwnFile,
                    WritesOwnFile,
                    EditsSharedFile,
                ])
                .unwrap(),
            )
        };
        Draw {
            kind,
            work,
            calls: (0..1 + number % 3).map(call).collect(),
            has_sibling: rng.u8(..3) == 0,
        }
    }

    /// Sends one of Claude Code's events, and returns whether the hook lets the call run.
    fn send(&self, event: &str, call: usize, tool: &str, input: &Value) -> Result<bool, String> {
        let event = json!({
            "hook_event_name": event, "session_id": "s", "tool_use_id": format!("call-{call}"), "cwd": self.work,
            "tool_name": tool, "tool_input": input,
        });
        let answer = self
            .world
            .cli(&self.case, "hook claude")
            .feed(event.to_string());
        if answer.both().contains("not saved") || !answer.status.success() {
            return Err(format!("{event}: {}", answer.both()));
        }
        Ok(!answer.stdout.contains("permissionDecision"))
    }

    fn make_call(
        &self,
        number: usize,
        action: &Action,
        meanwhile: impl FnOnce(),
    ) -> Result<(), String> {
        let mark = format!("MARK-s{number}-");
        let (tool, input) = match action {
            Action::Line { line, .. } => ("Bash", json!({"command": line.replace("$M", &mark)})),
            Action::Killed(command, _) => ("Bash", json!({"command": format!("git {command}")})),
            Action::Edit(file) => (
                "Write",
                json!({"file_path": self.work.join(file), "content": mark}),
            ),
        };
        if !self.send("PreToolUse", number, tool, &input)? {
            return Ok(());
        }

        let (line, shims) = (
            input["command"].as_str().unwrap_or(""),
            self.world.shims.display(),
        );
        self.attempt(&match action {
            Action::Line { has_shim: true, .. } => format!("cd case/work || exit; PATH={shims}:$PATH; {line}"),
            Action::Line { .. } => format!("cd case/work || exit; {line}"),
            // The pipe stays open until all that the shim has started has ended.
            Action::Killed(_, delay) => format!(
                "cd case/work || exit; {{ {shims}/{line} & sleep 0.{delay:03}; kill -9 $!; }} 2>&1 | cat; find .git -name '*.lock' -delete"
            ),
            Action::Edit(file) => format!("cd case/work || exit; mkdir -p $(dirname {file}) && echo {mark} >{file}"),
        });
        meanwhile();
        self.send("PostToolUse", number, tool, &input).map(drop)
    }

    fn operator_acts(&self, number: usize, operator: Operator, others: &mut Others) {
        let file = match operator {
            Operator::Rests => return,
            Operator::WritesOwnFile => format!("others-{number}.txt"),
            Operator::EditsSharedFile => "dir/deep/e.txt".to_owned(),
        };
        if self
            .attempt(&format!(
                "cd case/work && test -f .gitignore && echo MARK-o{number}- >>{file}"
            ))
            .status
            .success()
        {
            others.marks.insert(format!("o{number}-"));
        }
    }

    /// The watcher has written its log twice before, so it is known to change by itself.
    fn start_others(&self, draw: &Draw) -> Result<(), String> {
        if draw.has_sibling {
            self.attempt("cd case/work; git worktree add -q --no-checkout -b others-desk ../others-desk plain");
        }
        for _ in 0..3 {
            self.attempt("echo tick >>case/work/others.log");
            self.send("SessionStart", 0, "", &Value::Null)?;
        }
        Ok(())
    }

    fn others_work(&self, draw: &Draw, number: usize, others: &mut Others) {
        let branch = format!("others-{number}");
        let script = format!(
            "test -f case/work/others.log && echo tick >>case/work/others.log; cd case/others-desk && git branch {branch}"
        );
        if self.attempt(&script).status.success() && draw.has_sibling {
            others.branches.push(branch);
        }
    }

    fn check_session(&self, draw: &Draw) -> Result<bool, String> {
        if !self.set_up(draw.kind, &draw.work) {
            return Ok(false);
        }
        self.start_others(draw)?;
        let (before, mut others) = (self.survey(), Others::default());

        for (number, (action, operator)) in draw.calls.iter().enumerate() {
            self.make_call(number, action, || {
                self.others_work(draw, number, &mut others)
            })?;
            self.operator_acts(number, *operator, &mut others);
        }
        let after = self.survey();
        let is_lost = !before.marks.is_subset(&after.marks);
        if is_lost
            && self
                .world
                .cli(&self.case, "snapshots --all --json")
                .finish()
                .ok()
                .json()
                == json!([])
        {
            return Err(format!(
                "there is no step, and these are gone: {:?}",
                &before.marks - &after.marks
            ));
        }

        self.attempt("mkdir -p case/work");
        let log = std::fs::read(self.work.join("others.log")).ok();
        let undo = self.world.undo(&self.work, "--session");
        if undo.stderr.contains("no session has changed anything") {
            return is_same_but_for_others(draw, "with no step", &before, &after).map(|()| false);
        }
        if !undo.status.success() {
            return self
                .check_stopped_undo(draw, &undo, &before, &after)
                .map(|()| true);
        }

        let found = self.survey();
        keeps_marks("after the undo", &(&before.marks | &others.marks), &found)?;
        is_same_but_for_others(draw, &format!("after `{}`", undo.stdout), &before, &found)?;
        if let Some(branch) = others.branches.iter().find(|branch| {
            after.state.contains(&format!("refs/heads/{branch}"))
                && !found.state.contains(&format!("refs/heads/{branch}"))
        }) {
            return Err(format!("the undo deleted {branch}"));
        }
        if log.is_some_and(|log| std::fs::read(self.work.join("others.log")).ok() != Some(log))
            && !draw.moves_the_log()
        {
            return Err("the undo changed the watcher's log".to_owned());
        }

        if undo.stdout.contains("reverses this") {
            keeps_marks("after undoing the undo", &after.marks, &self.undo("")?)?;
        }
        Ok(true)
    }

    fn check_stopped_undo(
        &self,
        draw: &Draw,
        undo: &Finished,
        before: &Survey,
        after: &Survey,
    ) -> Result<(), String> {
        let is_expected = draw.has_shared_edit()
            && ["later changes to dir", "/e.txt"]
                .iter()
                .any(|it| undo.stderr.contains(it));
        if !is_expected || self.survey() != *after {
            return Err(format!("a stopped undo: {}", undo.both()));
        }
        keeps_marks(
            "after a forced undo",
            &before.marks,
            &self.undo("--session --force")?,
        )?;
        keeps_marks("after undoing a forced undo", &after.marks, &self.undo("")?)
    }
}

impl Draw {
    fn has_shared_edit(&self) -> bool {
        self.calls
            .iter()
            .any(|(_, operator)| *operator == Operator::EditsSharedFile)
    }

    /// Whether the session may have taken the log away and put an older one in its place.
    fn moves_the_log(&self) -> bool {
        self.calls
            .iter()
            .any(|(action, _)| format!("{action:?}").contains("stash"))
    }
}

fn is_same_but_for_others(
    draw: &Draw,
    when: &str,
    expected: &Survey,
    found: &Survey,
) -> Result<(), String> {
    // A stash entry stays if it holds a version of the watcher's log that has not come back.
    let keeps_stash = when.contains("never been saved: others.log");
    let is_others = |line: &&str| {
        line.contains("others")
            || (draw.has_shared_edit() && line.contains("/e.txt\""))
            || (keeps_stash && line.contains(" WIP on "))
    };
    let [expected, found] = [expected, found].map(|it| {
        it.state
            .lines()
            .filter(|line| !is_others(line))
            .collect::<Vec<_>>()
            .join("\n")
    });
    is_same_state(draw.kind, when, &expected, &found)
}

#[test]
#[ignore = "slow"]
fn any_agents_session_can_be_taken_back_whole() {
    let bench = Bench::new();
    run_cases(
        60,
        |number| bench.draw_session(number),
        |draw| bench.check_session(draw),
    );
}
