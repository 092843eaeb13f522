//! A running gateway, and a box that has only its directory.
//!
//! On Linux the box is a network namespace with nothing but loopback, and socat leads from there to the socket. Where
//! the tests run as root, its user is `nobody`; otherwise it is the root of a user namespace.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::support::*;

/// Run as the namespace's root. `$0` is what becomes the box's user, and `$1` the script.
const ENTER: &str = r#"ip link set lo up
$0 socat TCP-LISTEN:$AGENT_SYSTEM_GATEWAY_PORT,bind=127.0.0.1,fork,nodelay,backlog=128 UNIX-CONNECT:$AGENT_SYSTEM_GATEWAY_SOCKET >/dev/null 2>&1 &
until grep -q ' 0A ' /proc/net/tcp; do sleep 0.005; done
umask 0; $0 sh -ec "$1""#;

pub struct Gateway {
    pub process: Child,
    pub share: PathBuf,
    /// What it has printed.
    pub output: PathBuf,
    pub variables: Vec<(String, String)>,
}

impl Gateway {
    /// `options` are those of `gateway`, besides `--share`.
    pub fn start(world: &World, directory: &Path, options: &str) -> Self {
        let (share, output) = (world.root.join("share"), world.root.join("gateway.out"));
        let _ = std::fs::remove_file(share.join("env"));
        let mut process = world
            .cli(
                directory,
                &format!("gateway --share {} {options}", share.display()),
            )
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(&output).unwrap())
            .spawn()
            .unwrap();
        while !share.join("env").exists() {
            assert!(process.try_wait().unwrap().is_none(), "{}", read(&output));
            std::thread::sleep(std::time::Duration::from_millis(5));
        }

        let lines = read(share.join("env"));
        let pairs = lines.lines().map(|line| line.split_once('=').unwrap());
        Self {
            variables: pairs
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            process,
            share,
            output,
        }
    }

    pub fn variable(&self, name: &str) -> &str {
        let found = self.variables.iter().find(|(known, _)| known == name);
        &found.unwrap_or_else(|| panic!("no {name} in env")).1
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Scene {
    pub gateway: Gateway,
    pub world: World,
    pub github: GitHub,
    /// The operator's workspace, where the gateway runs.
    pub work: PathBuf,
    /// The box's own directory, and its HOME.
    pub inside: PathBuf,
}

impl Scene {
    /// `more` is appended to the agent's manifest.
    pub fn new(more: &str) -> Self {
        Self::on(operators_machine(more), "")
    }

    pub fn on((world, github, work): (World, GitHub, PathBuf), options: &str) -> Self {
        let inside = world.folder("box");
        let programs = world.folder("box/bin");
        symlink(real_git(), programs.join("git")).unwrap();
        symlink(real_gh(), programs.join("gh")).unwrap();
        write(
            inside.join(".gitconfig"),
            "[safe]\ndirectory = *\n[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n",
        );

        for (directory, mode) in [(&world.root, 0o755), (&world.home, 0o700), (&inside, 0o777)] {
            chmod(directory, mode);
        }
        chmod(inside.join(".gitconfig"), 0o666);
        Self {
            gateway: Gateway::start(&world, &work, options),
            world,
            github,
            work,
            inside,
        }
    }

    /// The same, with a clone of `o/r` in the box's `r`.
    pub fn with_clone(self) -> Self {
        self.sh("git clone -q https://github.com/o/r.git").ok();
        self.github.take();
        self
    }

    /// A shell script in the box.
    pub fn command(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        if cfg!(target_os = "linux") {
            let is_root = shim::user_id() == 0;
            command = Command::new(tool("unshare"));
            command.args((!is_root).then_some("--map-root-user"));
            command.args([
                "--net",
                "--pid",
                "--fork",
                "--kill-child",
                "--mount-proc",
                "sh",
                "-ec",
                ENTER,
            ]);
            command.arg(if is_root {
                "setpriv --reuid=65534 --regid=65534 --clear-groups"
            } else {
                "env"
            });
        } else {
            command.arg("-ec");
        }

        command.arg(script).current_dir(&self.inside).env_clear();
        command.envs(self.gateway.variables.iter().cloned());
        command
            .env("HOME", &self.inside)
            .env("GIT_TERMINAL_PROMPT", "0");
        command
            .env("GH_TELEMETRY", "disabled")
            .env("GH_NO_UPDATE_NOTIFIER", "1");
        command.env(
            "PATH",
            format!(
                "{}/bin:/usr/bin:/bin:/usr/sbin:/sbin",
                self.inside.display()
            ),
        );
        command
    }

    pub fn sh(&self, script: &str) -> Finished {
        self.command(script).finish()
    }

    /// In the box's clone. `commit FILE TEXT` is a command there.
    pub fn in_clone(&self, script: &str) -> Finished {
        self.sh(&format!("cd r; commit() {{ echo \"$2\" >\"$1\"; git add -f \"$1\"; git commit -qm \"$1\"; }}; {script}"))
    }

    /// The status, then the body.
    pub fn curl(&self, words: &str) -> Finished {
        self.sh(&format!(
            "curl -sS --path-as-is -w '%{{stderr}}status %{{http_code}}\n' {words}"
        ))
    }

    /// Runs a script in GitHub's `o/r`, as the operator.
    pub fn on_github(&self, script: &str) -> String {
        self.world
            .sh(&self.github.repositories.join("o/r.git"), script)
    }

    /// The lines of the requests since the last call that could change something.
    pub fn writes(&self) -> Vec<String> {
        let mut requests = self.github.take();
        requests.retain(is_write);
        requests.iter().map(Request::line).collect()
    }

    pub fn logged(&self) -> Vec<String> {
        logged(&self.world)
    }
}

/// The decision and the rules of each line of the log, as in `ask git.push git.push.force`.
pub fn logged(world: &World) -> Vec<String> {
    let entry = |it: &serde_json::Value| {
        let rules = judging::strings(&it["rules"]).join(" ");
        format!("{} {rules}", it["decision"].as_str().unwrap())
    };
    world.list("log").iter().map(entry).collect()
}

pub fn is_write(request: &Request) -> bool {
    let is_query = request.path.starts_with("/graphql") && !request.text().contains("mutation");
    !["GET", "HEAD"].contains(&request.method.as_str())
        && !is_query
        && !request.path.ends_with("git-upload-pack")
}
