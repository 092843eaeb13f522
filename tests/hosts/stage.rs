//! One host, set up as its operator would have it, with a scripted model behind it.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Copilot,
}

pub struct Stage {
    pub world: World,
    pub github: GitHub,
    pub work: PathBuf,
    /// Those of `agent-system run`.
    pub run_options: &'static str,
    /// The host is then started plainly.
    pub is_enabled: bool,
    host: Host,
    model: Child,
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = self.model.kill().and_then(|()| self.model.wait());
    }
}

impl Stage {
    /// The workspace has `origin` on the mock, whose branch `old` holds a commit that exists nowhere else. In `steps`,
    /// `@WORK@` stands for its path.
    pub fn new(host: Host, steps: &[Value]) -> Self {
        let (world, github, work) =
            operators_machine("  policy: {destructive: ask}\ngit: {policy: {discard: allow}}");
        let remote = github.repositories.join("o/r.git");
        world.sh(
            &remote,
            "git branch old $(git commit-tree -m theirs main^{tree})",
        );

        // Codex fetches its plugins with a git that it starts by path and without `GIT_CONFIG_COUNT`. What is left
        // of the fence then cannot outrank a header that the operator's own file gives to all of GitHub.
        world.real_git(
            &work,
            "config --global --unset http.https://github.com/.extraHeader",
        );

        Self::on_machine((world, github, work), host, steps)
    }

    /// The operator has only what the README asks for, and nothing of ours is installed.
    pub fn of_newcomer(host: Host, steps: &[Value]) -> Self {
        Self::on_machine(newcomer(), host, steps)
    }

    fn on_machine(machine: (World, GitHub, PathBuf), host: Host, steps: &[Value]) -> Self {
        let routes = read("/proc/net/route");
        assert_eq!(
            routes.lines().count().max(1),
            1,
            "hosts run only through scripts/test-hosts"
        );

        let (mut world, github, work) = machine;
        let script = json!(steps).to_string();
        let script = script.replace("@WORK@", &work.to_string_lossy());
        write(world.root.join("script.json"), script);
        let mut model = world
            .command(tool("python3"), &world.root)
            .arg(project_file("tests/hosts/mock_model.py"))
            .args([
                "--script",
                "script.json",
                "--log",
                "results.jsonl",
                "--requests",
                "sent.jsonl",
            ])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let url = BufReader::new(model.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();

        world.provide("node");
        let hosts = env::var("TEST_HOSTS").unwrap();
        world.set(
            "PATH",
            format!("{}:{hosts}:/usr/bin:/bin", world.bin.display()),
        );
        world.set("NO_PROXY", "127.0.0.1,localhost");
        world.set("no_proxy", "127.0.0.1,localhost");
        world.set("SHELL", "/bin/bash");
        world.set("LANG", "C.UTF-8");
        // As on Debian, a login shell builds PATH anew.
        write(world.home.join(".profile"), "PATH=/usr/bin:/bin\n");

        let mut stage = Self {
            world,
            github,
            work,
            run_options: "",
            is_enabled: false,
            host,
            model,
        };
        stage.point_at_model(&url);
        stage
    }

    pub fn set(&mut self, assignments: &str) {
        for assignment in assignments.split_whitespace() {
            let (name, value) = assignment.split_once('=').unwrap();
            self.world.set(name, value);
        }
    }

    pub fn settings_file(&self) -> PathBuf {
        self.world.home.join(match self.host {
            Host::Claude => ".claude/settings.json",
            Host::Codex => ".codex/config.toml",
            Host::Gemini => ".gemini/settings.json",
            Host::OpenCode => ".config/opencode/opencode.json",
            Host::Copilot => ".copilot/settings.json",
        })
    }

    pub fn operators_settings(&self) -> String {
        read(self.settings_file())
    }

    pub fn add_setting(&self, key: &str, value: Value) {
        let mut settings: Value = serde_json::from_str(&self.operators_settings()).unwrap();
        settings[key] = value;
        write(self.settings_file(), settings.to_string());
    }

    fn point_at_model(&mut self, url: &str) {
        let work = self.work.display().to_string();
        let settings = match self.host {
            Host::Claude => {
                self.set(&format!(
                    "ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=sk-ant-made-up ENABLE_TOOL_SEARCH=false \
                     CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1 DISABLE_TELEMETRY=1"
                ));
                let first_run = json!({
                    "hasCompletedOnboarding": true,
                    "theme": "dark",
                    "customApiKeyResponses": {"approved": ["sk-ant-made-up"], "rejected": []},
                    "projects": {&work: {"hasTrustDialogAccepted": true}},
                });
                write(self.world.home.join(".claude.json"), first_run.to_string());
                "{}".to_owned()
            }
            Host::Codex => {
                self.set("MOCK_API_KEY=made-up");
                format!(
                    "model = 'mock'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\
                     sandbox_mode = 'workspace-write'\n\
                     [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nenv_key = 'MOCK_API_KEY'\nwire_api = 'responses'\n\
                     [analytics]\nenabled = false\n[features]\ndaemon_updates = false\n[feedback]\nenabled = false\n\
                     [sandbox_workspace_write]\nnetwork_access = true\nwritable_roots = ['{work}/.git']\n\
                     [projects.'{work}']\ntrust_level = 'trusted'\n"
                )
            }
            Host::Gemini => {
                self.set(&format!(
                    "GOOGLE_GEMINI_BASE_URL={url} GEMINI_API_KEY=made-up"
                ));
                json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "telemetry": {"enabled": false},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                })
                .to_string()
            }
            Host::OpenCode => {
                for feature in [
                    "AUTOUPDATE",
                    "MODELS_FETCH",
                    "DEFAULT_PLUGINS",
                    "LSP_DOWNLOAD",
                ] {
                    self.set(&format!("OPENCODE_DISABLE_{feature}=1"));
                }
                json!({
                    "$schema": "https://opencode.ai/config.json",
                    "model": "mock/mock",
                    "share": "disabled",
                    "provider": {"mock": {
                        "npm": "@ai-sdk/openai-compatible",
                        "options": {"baseURL": format!("{url}/v1"), "apiKey": "made-up"},
                        "models": {"mock": {}},
                    }},
                })
                .to_string()
            }
            Host::Copilot => {
                self.set(&format!(
                    "COPILOT_PROVIDER_BASE_URL={url}/v1 COPILOT_PROVIDER_API_KEY=made-up COPILOT_MODEL=mock \
                     COPILOT_OFFLINE=true COPILOT_AUTO_UPDATE=false"
                ));
                "{}".to_owned()
            }
        };
        write(self.settings_file(), settings);
    }

    /// From now on the host is started without `run`. Codex's hook is not trusted yet.
    pub fn enable(&mut self, options: &str) -> Finished {
        let name = match self.host {
            Host::Claude => "claude",
            Host::Codex => "codex",
            Host::Gemini => "gemini",
            Host::OpenCode => "opencode",
            Host::Copilot => "copilot",
        };
        self.is_enabled = true;
        let words = format!("enable {name} --yes {options}");
        self.world.cli(&self.world.home, &words).finish().ok()
    }

    /// What stands before the host's name on the operator's command line.
    fn starter(&self) -> String {
        match self.is_enabled {
            true => String::new(),
            false => format!("agent-system run {} --", self.run_options),
        }
    }

    /// Gives the model another script, and forgets the results so far.
    pub fn play(&self, steps: &[Value]) {
        write(
            self.world.root.join("script.json"),
            json!(steps).to_string(),
        );
        write(self.world.root.join("results.jsonl"), "");
    }

    /// Codex's is on from the start.
    pub fn switch_sandbox_on(&self) {
        if self.host == Host::Claude {
            self.add_setting(
                "sandbox",
                json!({"enabled": true, "failIfUnavailable": true}),
            );
        }
    }

    /// Leaves OpenCode's directory as its first start with a network does, as far as it looks at that again.
    pub fn install_opencodes_package(&self) {
        let directory = self.world.home.join(".config/opencode");
        let root = json!({"dependencies": {"@opencode-ai/plugin": "*"}});
        write(
            directory.join("node_modules/@opencode-ai/plugin/package.json"),
            "{}",
        );
        write(
            directory.join("package-lock.json"),
            json!({"packages": {"": root}}).to_string(),
        );
    }

    /// Follows the manual's recipe, and returns the options that the host then needs.
    pub fn add_mcp_server(&self) -> String {
        self.add_server("agent-system", &["agent-system".into(), "mcp".into()])
    }

    /// The same, for any MCP server.
    pub fn add_server(&self, name: &str, words: &[PathBuf]) -> String {
        // The mock needs these.
        let passed = [
            "HTTPS_PROXY",
            "https_proxy",
            "SSL_CERT_FILE",
            "GIT_SSL_CAINFO",
            "AGENT_SYSTEM_HOME",
        ];
        let mut server = json!({"command": words[0], "args": words[1..]});

        match self.host {
            Host::Claude => {
                let mut add = self.world.command("claude", &self.work);
                add.args(["mcp", "add", "-s", "user", name, "--"])
                    .args(words)
                    .finish()
                    .ok();
                return format!("--allowedTools mcp__{name}");
            }
            Host::Codex => {
                let table = format!(
                    "[mcp_servers.{name}]\ncommand = {}\nargs = {}\nenv_vars = {}\n\
                     default_tools_approval_mode = 'approve'\n",
                    server["command"],
                    server["args"],
                    json!(passed)
                );
                write(self.settings_file(), self.operators_settings() + &table);
            }
            Host::Gemini => {
                server["env"] = passed
                    .iter()
                    .map(|name| (*name, format!("${name}")))
                    .collect();
                self.add_setting("mcpServers", json!({name: server}));
            }
            Host::OpenCode => {
                self.add_setting("mcp", json!({name: {"type": "local", "command": words}}))
            }
            Host::Copilot => {
                let servers = json!({"mcpServers": {name: server}});
                write(
                    self.world.home.join(".copilot/mcp-config.json"),
                    servers.to_string(),
                );
            }
        }
        String::new()
    }

    pub fn run_headless(&self, options: &str) -> Finished {
        let host = match self.host {
            Host::Claude => "claude -p go --allowedTools Bash",
            Host::Codex => "codex exec go",
            Host::Gemini => "gemini -p go -m gemini-2.5-pro --yolo --skip-trust",
            Host::OpenCode => "opencode run go",
            Host::Copilot => "copilot -p go --allow-all-tools --allow-all-paths",
        };
        let line = format!("timeout 180 {} {host} {options} </dev/null", self.starter());

        let mut shell = self.world.command("/bin/sh", &self.work);
        shell.args(["-c", &line]).finish().ok()
    }

    /// Starts it with a first prompt, and answers its first screen as a person would.
    pub fn start_on_terminal(&self, options: &str) -> Screen<'_> {
        let host = match self.host {
            Host::Claude => "claude go --allowedTools Bash",
            Host::Codex => "codex go",
            Host::Gemini => "gemini -i go -m gemini-2.5-pro --yolo --skip-trust",
            Host::OpenCode => "opencode --prompt go",
            Host::Copilot => "copilot --allow-all-tools --allow-all-paths -i go",
        };
        let screen = Screen::start(
            &self.world,
            &self.work,
            &format!("{} {host} {options}", self.starter()),
        );

        match self.host {
            Host::Codex => self.trust_at(&screen),
            Host::Copilot => answer(&screen, "Confirm folder trust", &["Enter"]),
            _ => {}
        }
        screen
    }

    fn trust_at(&self, screen: &Screen) {
        answer(screen, "Trust all and continue", &["Down", "Enter"]);
        screen.until(|| self.operators_settings().contains("trusted_hash"));
    }

    /// Only Codex wants that, and only a person can give it.
    pub fn trust_hook(&self) {
        if self.host == Host::Codex {
            self.trust_at(&Screen::start(
                &self.world,
                &self.work,
                &format!("{} codex", self.starter()),
            ));
        }
    }

    /// Runs `work` while the operator, at a terminal of their own, approves what the model was told to wait for.
    pub fn while_approving<T>(&self, work: impl FnOnce() -> T) {
        struct Done<'a>(&'a AtomicBool);
        impl Drop for Done<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }

        let is_done = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    // No sooner, so that a host cannot pass by answering for the operator.
                    if self.results().concat().contains("agent-system approve") {
                        on_terminal(self.world.cli(&self.world.home, "approve"), "y\n").ok();
                    }
                    std::thread::sleep(Duration::from_millis(300));
                }
            });
            let _done = Done(&is_done);
            work();
        });
    }

    /// What the model was told about each of its steps so far.
    pub fn results(&self) -> Vec<String> {
        let log = fs::read_to_string(self.world.root.join("results.jsonl")).unwrap_or_default();

        let mut results = Vec::new();
        for entry in log
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        {
            // A host may send the same turn twice.
            if entry["step"] == results.len() {
                results.push(entry["output"].as_str().unwrap().to_owned());
            }
        }
        results
    }

    pub fn sent_to_model(&self) -> String {
        read(self.world.root.join("sent.jsonl"))
    }
}

/// At a person's pace, since a host may draw a dialog before it takes any key.
#[track_caller]
pub fn answer(screen: &Screen, dialog: &str, keys: &[&str]) {
    screen.shows(dialog);
    for key in keys {
        std::thread::sleep(Duration::from_secs(1));
        screen.press(&[key]);
    }
}
