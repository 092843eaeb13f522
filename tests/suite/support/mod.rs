//! A scratch machine for each test: its own HOME and state, the binary installed outside the checkout, and a
//! proxy setting that leads only to loopback.

pub mod app;
mod emulator;
mod github;
pub mod hooks;
pub mod judging;
mod operator;
pub mod pages;
mod screen;
pub mod site;
pub mod snapshots;
pub mod tasks;
mod terminal;

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::{env, fs};

use assert_cmd::assert::Assert;
pub use github::{CLOUD_HOST, GitHub, Reply, Request, SERVER_HOST};
pub use operator::*;
pub use screen::Screen;
use serde_json::Value;
pub use terminal::on_terminal;

pub const AGENT_TOKEN: &str = "ghp_agentAGENTagentAGENTagentAGENT000001";
pub const OPERATOR_TOKEN: &str = "ghp_operatorOPERATORoperatorOPERATOR0002";
/// It has the shape of one. It is in pieces, so that this file has not.
pub const PRIVATE_KEY: &str = concat!(
    "-----BEGIN OPENSSH PRIVATE",
    " KEY-----\nb3BlbnNzaC1rZXktdjEAAAAAbWFkZSB1cCBmb3IgdGhlIHRlc3RzLCBhbmQgbm8ga2V5\n",
    "-----END OPENSSH PRIVATE KEY-----\n"
);
/// A manifest with an identity, to which a test appends keys of `github` or further sections.
pub const BOT: &str = "schema-version: 1\nagent: {id: bot, name: Bot, email: bot@example.com}\ngithub:\n  username: bot\n  token: BOT_TOKEN\n";

/// A file of the project. The root is read when the tests run, so that they can be run from a copy.
pub fn project_file(name: &str) -> PathBuf {
    Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join(name)
}

/// `TEST_GIT`, `TEST_GH` and so on name a program; otherwise it is the first on PATH that is no shim.
pub fn tool(name: &str) -> PathBuf {
    let named =
        env::var_os(format!("TEST_{}", name.to_uppercase().replace('-', "_"))).map(PathBuf::from);
    let path = format!("{}:/usr/sbin:/usr/lib/git-core", env::var("PATH").unwrap());
    let on_path = || {
        which::which_in_all(name, Some(path), "/")
            .ok()?
            .find(|found| !shim::is_own_binary(found))
    };
    named
        .or_else(on_path)
        .unwrap_or_else(|| panic!("this test needs {name}; run scripts/test"))
}

pub fn real_git() -> PathBuf {
    tool("git")
}

pub fn real_gh() -> PathBuf {
    tool("gh")
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

pub fn chmod(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// Written by a child: a descriptor of ours could leak into another test's fork and make the file "busy".
pub fn script(path: impl AsRef<Path>, body: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    let mut writer = Command::new("/bin/sh");
    writer
        .args(["-c", r#"cat >"$0" && chmod 755 "$0""#])
        .arg(path.as_ref());
    writer.feed(format!("#!/bin/sh\n{body}\n")).ok();
}

/// Every file and link below `folder`, without following links.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().unwrap().is_dir() {
            files.extend(files_below(&entry.path()))
        } else {
            files.push(entry.path())
        }
    }
    files.sort();
    files
}

/// The words that follow `marker` in `text`, up to the next space or backquote.
pub fn word_after(text: &str, marker: &str) -> String {
    let (_, rest) = text
        .split_once(marker)
        .unwrap_or_else(|| panic!("no {marker:?} in {text:?}"));
    rest.split([' ', '`', '\n']).next().unwrap().to_owned()
}

/// Maps `items` on a few threads, keeping their order.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    job: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let chunks = items.chunks(items.len().div_ceil(threads).max(1));
        let workers: Vec<_> = chunks
            .map(|chunk| scope.spawn(|| chunk.iter().map(&job).collect::<Vec<_>>()))
            .collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    })
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    fn assert(&self) -> Assert {
        Assert::new(Output {
            status: self.status,
            stdout: self.stdout.clone().into(),
            stderr: self.stderr.clone().into(),
        })
    }

    pub fn both(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        self.assert().code(code);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.code(0)
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        self.assert().failure();
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.both().contains(text),
            "no {text:?} in:\n{}",
            self.both()
        );
        self
    }

    #[track_caller]
    pub fn hides(self, text: &str) -> Self {
        assert!(!self.both().contains(text), "{text:?} in:\n{}", self.both());
        self
    }

    pub fn text(&self) -> &str {
        self.stdout.trim_end()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.both()))
    }
}

/// Runs a command to its end, and so uses it up.
pub trait Finish {
    fn feed(&mut self, stdin: impl AsRef<[u8]>) -> Finished;

    fn finish(&mut self) -> Finished {
        self.feed("")
    }
}

impl Finish for Command {
    fn feed(&mut self, stdin: impl AsRef<[u8]>) -> Finished {
        let command = std::mem::replace(self, Command::new(self.get_program()));
        let output = assert_cmd::Command::from_std(command)
            .write_stdin(stdin.as_ref())
            .output()
            .unwrap();
        let text = |bytes: &[u8]| {
            bytes
                .utf8_chunks()
                .map(|c| format!("{}{}", c.valid(), c.invalid().escape_ascii()))
                .collect()
        };
        Finished {
            status: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

pub struct World {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub state: PathBuf,
    /// Holds `agent-system`, the real git and gh, and a test's stand-ins.
    pub bin: PathBuf,
    pub shims: PathBuf,
    env: Vec<(String, OsString)>,
}

/// So that no test sees "today" end.
fn zone_where_it_is_noon() -> String {
    let hour = jiff::Timestamp::now().as_second() / 3600 % 24;
    format!("NOON{}", hour - 12)
}

impl World {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("as-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, state, bin, temporary] =
            ["home", "state", "bin", "tmp"].map(|name| root.join(name));
        for folder in [&home, &bin, &temporary] {
            fs::create_dir(folder).unwrap();
        }
        let built = env::var_os("TEST_AGENT_SYSTEM")
            .unwrap_or(assert_cmd::cargo::cargo_bin!("agent-system").into());
        if fs::hard_link(&built, bin.join("agent-system")).is_err() {
            Command::new("cp")
                .arg(&built)
                .arg(bin.join("agent-system"))
                .finish()
                .ok();
        }
        symlink(real_git(), bin.join("git")).unwrap();
        let shims = state.join("shims");
        let mut world = Self {
            _folder: folder,
            root,
            home,
            state,
            bin,
            shims,
            env: Vec::new(),
        };
        world.set("HOME", world.home.clone());
        world.set("TMPDIR", temporary);
        world.set("AGENT_SYSTEM_HOME", world.state.clone());
        world.set("PATH", format!("{}:/usr/bin:/bin", world.bin.display()));
        world.set("GIT_CONFIG_NOSYSTEM", "1");
        world.set("GIT_CEILING_DIRECTORIES", world.root.clone());
        world.set("GIT_EDITOR", "true");
        world.set("GIT_TERMINAL_PROMPT", "0");
        world.set("TZ", zone_where_it_is_noon());
        world.set("BOT_TOKEN", AGENT_TOKEN);
        // Until a test starts the mock, nothing can leave the machine: nothing listens on this port.
        world.proxy("http://127.0.0.1:1");
        write(
            world.home.join(".gitconfig"),
            // git's maintenance would go on in the background, while a test copies or lists the repository.
            "[user]\nname = Operator\nemail = operator@example.com\n[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n",
        );
        world.cli(&world.home, "shims").finish().ok();
        world
    }

    /// A world with real gh, and the mock that it talks to.
    pub fn with_github() -> (Self, GitHub) {
        let mut world = Self::new();
        world.provide("gh");
        let github = GitHub::start(&world.root.join("github"));
        world.proxy(&github.proxy);
        world.set("SSL_CERT_FILE", &github.certificate);
        world.set("GIT_SSL_CAINFO", &github.certificate);
        (world, github)
    }

    /// Where the operator keeps their organisation's policy.
    pub fn organisation_file(&self) -> PathBuf {
        let directory = match cfg!(target_os = "macos") {
            true => "Library/Application Support",
            false => ".config",
        };
        self.home.join(directory).join("agent-system/policy.yaml")
    }

    pub fn provide(&self, program: &str) {
        symlink(tool(program), self.bin.join(program)).unwrap();
    }

    fn proxy(&mut self, url: &str) {
        for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
            self.set(name, url);
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.to_owned(), value.into()));
    }

    /// A command in the operator's environment, which has no shims.
    pub fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env.iter().cloned())
            .current_dir(folder);
        command
    }

    pub fn cli(&self, folder: &Path, words: &str) -> Command {
        let mut command = self.command(self.bin.join("agent-system"), folder);
        command.args(shlex::split(words).unwrap());
        command
    }

    pub fn shimmed_path(&self) -> String {
        format!(
            "{}:{}:/usr/bin:/bin",
            self.shims.display(),
            self.bin.display()
        )
    }

    /// A `git …` or `gh …` line, through the shim.
    pub fn shim(&self, folder: &Path, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = self.command(self.shims.join(&words[0]), folder);
        command.args(&words[1..]).env("PATH", self.shimmed_path());
        command
    }

    /// A shell script in a bound session; `options` are those of `run`.
    pub fn session(&self, folder: &Path, options: &str, script: &str) -> Command {
        // What a test has just made must be older than the session, and file times advance in ticks of up to 10 ms.
        std::thread::sleep(std::time::Duration::from_millis(20));

        let mut command = self.cli(folder, &format!("run {options} -- sh -ec"));
        command.arg(script);
        command
    }

    /// Runs a script as the operator.
    #[track_caller]
    pub fn sh(&self, folder: &Path, script: &str) -> String {
        self.command("/bin/sh", folder)
            .args(["-ec", script])
            .finish()
            .ok()
            .text()
            .to_owned()
    }

    #[track_caller]
    pub fn real_git(&self, folder: &Path, words: &str) -> String {
        self.sh(folder, &format!("git {words}"))
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        let folder = self.root.join(name);
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    /// A repository with `a.txt` and `b.txt` in one commit.
    pub fn repository(&self, name: &str) -> PathBuf {
        let folder = self.folder(name);
        self.sh(
            &folder,
            "git init -q; echo a >a.txt; echo b >b.txt; git add .; git commit -qm first",
        );
        folder
    }

    /// The repository that the cases assume, in `name/work`, with its remote beside it.
    pub fn fixture(&self, name: &str) -> PathBuf {
        let folder = self.folder(name);
        self.sh(&folder, &read(project_file("tests/data/fixture.sh")));
        folder.join("work")
    }

    pub fn install(&self, workspace: &Path, manifest: &str) {
        write(workspace.join(".agent-system/agent.yaml"), manifest);
        if workspace.join(".git").is_dir() {
            write(workspace.join(".git/info/exclude"), ".agent-system\n");
        }
        self.cli(workspace, "install").finish().ok();
    }

    /// A repository that is the workspace of [`BOT`], with `more` appended to the manifest.
    pub fn workspace(&self, more: &str) -> PathBuf {
        let folder = self.repository("work");
        self.install(&folder, &format!("{BOT}{more}"));
        folder
    }

    pub fn explain(&self, folder: &Path, line: &str) -> Value {
        self.cli(folder, &format!("explain --json -- {line}"))
            .finish()
            .ok()
            .json()
    }

    /// Fails if any file of the state holds `secret`.
    #[track_caller]
    pub fn assert_not_stored(&self, secret: &str) {
        for file in files_below(&self.state)
            .into_iter()
            .filter(|file| !file.is_symlink() && file.is_file())
        {
            assert!(
                !read(&file).contains(secret),
                "{} holds a secret",
                file.display()
            );
        }
    }
}

/// The rule ids of a verdict.
pub fn rules_of(verdict: &Value) -> Vec<&str> {
    verdict["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap())
        .collect()
}

/// A number that a variable can override, for a longer or a different random run.
pub fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Waits for something that another process brings about.
#[track_caller]
pub fn eventually(condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("it never happened");
}
