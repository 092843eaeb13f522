//! `enable`, and the sessions of an enabled host. The host is played here, and real in `tests/hosts`.

mod files;
mod github_tools;
mod sessions;
mod team;
mod token;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

/// One session of Claude Code, as far as its hook and its shell can tell.
struct PlayedClaude<'a> {
    world: &'a World,
    work: &'a Path,
    id: &'a str,
}

impl PlayedClaude<'_> {
    fn send(&self, name: &str, tool: &str, input: Value) -> Value {
        let event = json!({
            "hook_event_name": name, "session_id": self.id, "cwd": self.work, "permission_mode": "auto",
            "tool_name": tool, "tool_input": input, "tool_use_id": "1",
        });
        let answer = self
            .world
            .cli(self.work, "hook claude")
            .feed(event.to_string())
            .ok();
        serde_json::from_str(&answer.stdout).unwrap_or(json!({}))
    }

    /// The reason, if the hook refuses the call.
    fn refusal(&self, tool: &str, input: Value) -> Option<String> {
        let answer = self.send("PreToolUse", tool, input);
        let reason = answer["hookSpecificOutput"]["permissionDecisionReason"].as_str();
        reason.map(str::to_owned)
    }

    /// Runs `line` in a shell that has read the file which the settings name. No hook is called.
    fn shell(&self, line: &str) -> Finished {
        let settings: Value =
            serde_json::from_str(&read(self.world.home.join(".claude/settings.json"))).unwrap();
        let script = read(settings["env"]["CLAUDE_ENV_FILE"].as_str().unwrap());
        let mut bash = self.world.command("bash", self.work);
        bash.env("CLAUDE_CODE_SESSION_ID", self.id);
        bash.args(["-c", &format!("{script}\nset -e; {line}")])
            .finish()
    }

    fn run(&self, line: &str) -> Finished {
        assert_eq!(self.refusal("Bash", json!({"command": line})), None);
        let finished = self.shell(line);
        self.send("PostToolUse", "Bash", json!({"command": line}));
        finished
    }
}

fn enable(world: &World, options: &str) -> Finished {
    world
        .cli(&world.home, &format!("enable --yes {options}"))
        .finish()
        .ok()
}

fn status(world: &World) -> Value {
    world.cli(&world.home, "status --json").finish().ok().json()
}
