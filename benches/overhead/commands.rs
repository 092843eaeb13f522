//! Each command of ours that ends by itself, with the state of one night and of a month; and a call through MCP.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::measure::{median, medians};
use crate::report::row;
use crate::scene::{direct, workspace};
use crate::support::*;
use crate::writes::{SESSIONS, after_nights};

/// `LOSS` stands for a snapshot's id. Each `undo` reverses the one before it.
const COMMANDS: [&str; 24] = [
    "status",
    "log",
    "log --summary",
    "log --summary --session",
    "requests",
    "approvals",
    "snapshots",
    "snapshots --all",
    "snapshots LOSS",
    "undo --dry-run",
    "undo --session --dry-run --force",
    "undo --force",
    "run -- true",
    "explain -- git push --force origin topic",
    "rules",
    "validate",
    "install",
    "agents",
    "env",
    "doctor",
    "task list",
    "enable claude --yes",
    "disable claude",
    "completions bash",
];

pub fn all() {
    let states = [0, SESSIONS].map(after_nights);
    for (world, github, _) in &states {
        github.answer("/comments?", 200, json!([]));
        script(world.bin.join("claude"), "true");
    }
    let losses = states
        .each_ref()
        .map(|(world, _, work)| world.latest_snapshot(work));

    for words in COMMANDS {
        let pair = [0, 1].map(|size| {
            let (world, _, work) = &states[size];
            world.cli(work, &words.replace("LOSS", &losses[size]))
        });
        let work = format!("`{words}` after a month");
        row(&work, "after a night", medians(11, pair, None, || ()), None);
    }
}

pub fn mcp() {
    let world = World::new();
    let work = workspace(&world, 1000, "");
    let [directly] = medians(200, [direct(&world, &work, "git status")], None, || ());
    let times = [directly, status_through_mcp(&world, &work)];
    row(
        "`git status` through MCP, 1,000 files",
        "direct",
        times,
        None,
    );
}

/// The median milliseconds from a request to its answer.
fn status_through_mcp(world: &World, work: &Path) -> f64 {
    let mut server = world.cli(work, "mcp");
    server.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let mut requests = server.stdin.take().unwrap();
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();

    let mut ask = |id: usize, method: &str, params: Value| -> Value {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        requests
            .write_all(format!("{request}\n").as_bytes())
            .unwrap();
        serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap()
    };
    let client = json!({"name": "benchmark", "version": "1"});
    ask(
        0,
        "initialize",
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
    );

    let mut times = Vec::new();
    for id in 1..=200 {
        let start = Instant::now();
        let answer = ask(
            id,
            "tools/call",
            json!({"name": "agent_system_git", "arguments": {"argv": ["status"]}}),
        );
        times.push(start.elapsed().as_secs_f64() * 1000.0);
        assert_eq!(
            answer["result"]["structuredContent"]["exit_code"], 0,
            "{answer}"
        );
    }
    drop(requests);
    server.wait().unwrap();
    median(times)
}
