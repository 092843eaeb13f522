//! A host that the test plays: it sends the hook what the real one was seen to send.

use std::cell::Cell;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

pub struct Played {
    pub world: World,
    pub work: PathBuf,
    host: &'static str,
    calls: Cell<u32>,
}

#[derive(Clone, Copy)]
pub enum Moment {
    Start,
    Before,
    After,
    Failed,
    TurnEnd,
}

impl Played {
    /// In a repository with `a.txt` and `b.txt` in one commit, and then what the operator's `script` makes of it.
    pub fn new(host: &'static str, script: &str) -> Self {
        let world = World::new();
        let work = world.repository("work");
        Self::in_directory(host, world, work, script)
    }

    pub fn in_directory(host: &'static str, world: World, work: PathBuf, script: &str) -> Self {
        world.sh(&work, script);
        let played = Self {
            world,
            work,
            host,
            calls: Cell::new(0),
        };
        assert_eq!(played.send(Moment::Start, "", &Value::Null), "");
        played
    }

    fn event(&self, moment: Moment, tool: &str, arguments: &Value) -> Value {
        let names = match self.host {
            "claude" => [
                "SessionStart",
                "PreToolUse",
                "PostToolUse",
                "PostToolUseFailure",
                "Stop",
            ],
            "codex" => [
                "SessionStart",
                "PreToolUse",
                "PostToolUse",
                "PostToolUse",
                "Stop",
            ],
            "gemini" => [
                "SessionStart",
                "BeforeTool",
                "AfterTool",
                "AfterTool",
                "AfterAgent",
            ],
            "cursor" => [
                "sessionStart",
                "preToolUse",
                "postToolUse",
                "postToolUseFailure",
                "stop",
            ],
            // Copilot names no event. These are the fields that only that event has.
            _ => ["source", "timestamp", "toolResult", "error", "stopReason"],
        };
        let name = names[moment as usize];
        let mut event = match self.host {
            "copilot" => json!({"sessionId": "s", name: "x"}),
            "cursor" => {
                json!({"conversation_id": "s", "hook_event_name": name, "workspace_roots": [self.work]})
            }
            _ => json!({"session_id": "s", "hook_event_name": name}),
        };
        event["cwd"] = json!(self.work);

        match (self.host, tool, moment) {
            (_, "", _) => {}
            ("copilot", ..) => {
                (event["toolName"], event["toolArgs"]) = (json!(tool), arguments.clone())
            }
            ("cursor", "Shell", Moment::Before) => {
                event["hook_event_name"] = json!("beforeShellExecution");
                event["command"] = arguments["command"].clone();
            }
            _ => {
                (event["tool_name"], event["tool_input"]) = (json!(tool), arguments.clone());
                if self.host != "gemini" {
                    event["tool_use_id"] = json!(format!("call-{}", self.calls.get()));
                }
            }
        }
        event
    }

    /// Returns all that the hook prints, but for Cursor's word that a line may run.
    pub fn send(&self, moment: Moment, tool: &str, arguments: &Value) -> String {
        if matches!(moment, Moment::Before) {
            self.calls.set(self.calls.get() + 1);
        }
        self.feed(&self.event(moment, tool, arguments))
    }

    pub fn feed(&self, event: &Value) -> String {
        let mut hook = self
            .world
            .cli(&self.world.home, &format!("hook {}", self.host));
        let printed = hook.feed(event.to_string()).ok().both();
        printed
            .replace("{\"permission\":\"allow\"}", "")
            .trim()
            .to_owned()
    }

    /// One call of `tool`, which has the effect of `script`. Returns what the hook prints afterwards.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value, script: &str) -> String {
        assert_eq!(
            self.send(Moment::Before, tool, &arguments),
            "",
            "{}",
            self.host
        );
        let mut shell = self.world.command("sh", &self.work);
        let moment = match shell.args(["-c", script]).finish().status.success() {
            true => Moment::After,
            false => Moment::Failed,
        };
        self.send(moment, tool, &arguments)
    }

    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        let tool = match self.host {
            "gemini" => "run_shell_command",
            "cursor" => "Shell",
            "copilot" => "bash",
            _ => "Bash",
        };
        self.call(tool, json!({"command": line}), line)
    }

    /// Has the host's own tool write a line to `file`.
    #[track_caller]
    pub fn write(&self, file: &str, line: &str) -> String {
        let path = self.work.join(file);
        let patch = format!("*** Begin Patch\n*** Add File: {file}\n+{line}\n*** End Patch\n");
        let (tool, arguments) = match self.host {
            "codex" => ("apply_patch", json!({"command": patch})),
            "gemini" => ("write_file", json!({"file_path": file, "content": line})),
            "copilot" => ("create", json!({"path": path, "file_text": line})),
            _ => ("Write", json!({"file_path": path, "content": line})),
        };
        self.call(
            tool,
            arguments,
            &format!("mkdir -p $(dirname {file}); echo {line} >{file}"),
        )
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.world.sh(&self.work, script)
    }

    pub fn cli(&self, words: &str) -> Finished {
        self.world.cli(&self.work, words).finish()
    }
}
