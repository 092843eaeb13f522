//! What the hook adds to each shell line of an agent, beside cc-safety-net. Both only judge a line: none is run.

use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::measure::{median, time};
use crate::report::row;
use crate::scene::{given, session_variables};
use crate::support::*;

/// Those of `BENCH_LINES`, where each line is JSON with a `line`, or else the tests' own.
fn shell_lines() -> Vec<String> {
    let Some(file) = env::var_os("BENCH_LINES") else {
        let cases = read(project_file("tests/data/further.txt"));
        let cases = cases.lines().filter(|case| !case.starts_with('#'));
        let lines = cases.filter_map(|case| Some(case.split_once(' ')?.1.replace('¶', "\n")));
        return lines.collect();
    };

    let line_of = |case: &str| {
        let case: Value = serde_json::from_str(case).unwrap();
        case["line"].as_str().unwrap().to_owned()
    };
    read(file).lines().map(line_of).collect()
}

pub fn lines() {
    let world = World::new();
    world.provide("node");
    let work = world.fixture("hook");
    let session = session_variables(&world, &work, "claude");

    let ours = || {
        let mut hook = world.cli(&work, "hook claude");
        hook.envs(session.clone());
        hook
    };
    let theirs = || {
        let mut hook = world.command(given("BENCH_RIVAL"), &work);
        hook.args(["hook", "--coding-cli"]);
        hook
    };
    let event_at = |moment: &str, line: &str| {
        let input = json!({"command": line});
        json!({"hook_event_name": moment, "tool_name": "Bash", "cwd": work, "tool_input": input})
            .to_string()
    };
    let event = |line: &str| event_at("PreToolUse", line);
    // No line is run, so none leaves the mark by which the hook knows that the host's shell has the shims.
    let mut shell = world.command("bash", &work);
    shell
        .envs(session.clone())
        .args(["-c", r#". "$CLAUDE_ENV_FILE""#])
        .finish()
        .ok();

    // Neither is quick by doing nothing.
    for hook in [&ours as &dyn Fn() -> Command, &theirs] {
        let answer = hook().feed(event("git push --force origin main"));
        answer.ok().says("permissionDecision");
    }

    let lines = shell_lines();
    let needs_repository = which_start_git(&world, &lines, |line| {
        ours().feed(event(line)).ok();
        ours().feed(event_at("PostToolUse", line)).ok();
    });

    let input = world.root.join("input.json");
    let (mut times, mut whole_calls) = (Vec::new(), Vec::new());
    for line in &lines {
        write(&input, event(line));
        let [rival, before] = [theirs(), ours()].map(|mut hook| time(&mut hook, Some(&input)));
        write(&input, event_at("PostToolUse", line));
        times.push([rival, before]);
        whole_calls.push([rival, before + time(&mut ours(), Some(&input))]);
    }

    let all = format!("the hook, median of {} lines", times.len());
    row(&all, "cc-safety-net", medians_of(&times), Some(0.02));
    let both = "the hook, before and after each of them";
    row(both, "cc-safety-net", medians_of(&whole_calls), None);

    let mut needs_repository = needs_repository.into_iter();
    times.retain(|_| needs_repository.next().unwrap());
    let some = format!("the hook, median of the {} that start git", times.len());
    row(&some, "cc-safety-net", medians_of(&times), Some(0.1));

    times.sort_by(|[_, a], [_, b]| a.total_cmp(b));
    let slow = [medians_of(&times)[0], times[times.len() * 9 / 10][1]];
    row("the 90th percentile of those", "its median", slow, None);
}

/// For each line, whether judging it starts git. The git that tells is gone again before anything is timed.
fn which_start_git(world: &World, lines: &[String], judge: impl Fn(&str)) -> Vec<bool> {
    let (git, aside) = (world.bin.join("git"), world.bin.join("git.aside"));
    let marker = world.root.join("started");
    fs::rename(&git, &aside).unwrap();
    let telling = format!(
        ": >{}; exec {} \"$@\"",
        marker.display(),
        real_git().display()
    );
    script(&git, &telling);

    let starts_git = |line: &String| {
        judge(line);
        fs::remove_file(&marker).is_ok()
    };
    let answers = lines.iter().map(starts_git).collect();

    fs::rename(aside, git).unwrap();
    answers
}

fn medians_of(times: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|side| median(times.iter().map(|pair| pair[side]).collect()))
}
