//! The gateway's copy of a repository on GitHub, in which the real git reads a push before anyone else gets it.
//!
//! It is a bare repository in the state, where no box can write, and it has none of the operator's configuration. To a
//! classifier it looks like a clone that has just fetched from `origin`. Its refs are all in `packed-refs`, which is
//! written whole from what GitHub has advertised, so no two names can clash as files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use secrecy::{ExposeSecret, SecretString};

use super::{RefFiles, Repo, failed};
use crate::context::{Context, random_hex};
use crate::failure::{AtPath, Failure, FailureKind, Result};
use crate::launch::{Launch, last_error_line};
use crate::model::Location;
use crate::state::{State, replace_file};
use crate::text;

const DIRECTORY: &str = "gateway/mirrors";
/// A mirror that has had no push for this long is deleted.
const KEPT_SECONDS: u64 = 30 * 24 * 3600;
/// Each pack has two files or three, and git joins them from 50 on.
const MAX_PACK_FILES: usize = 150;
/// For git to unpack and check one push.
const READING_TIME: Duration = Duration::from_secs(30 * 60);
pub const REMOTE: &str = "origin";
/// The pack of the push that is being judged.
const INCOMING: &str = "pack-incoming";

/// These keep git's memory flat, whatever the size of a push.
const CONFIG: &str = "[core]
    bare = true
    bigFileThreshold = 8m
    deltaBaseCacheLimit = 32m
    packedGitLimit = 16m
    packedGitWindowSize = 4m
[gc]
    autoDetach = false
    packRefs = false
[maintenance]
    auto = false
[fetch]
    unpackLimit = 1
[http]
    followRedirects = false
    lowSpeedLimit = 1
    lowSpeedTime = 900
";

/// One ref of a push. `None` stands for a ref that does not exist.
#[derive(Debug, Clone, PartialEq)]
pub struct RefUpdate {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// It is locked while this lives, so pushes to one repository take turns.
pub struct Mirror {
    directory: PathBuf,
    pub location: Location,
    repo: Repo,
    /// GitHub's refs, by the names that they have there.
    pub tips: BTreeMap<String, String>,
    _lock: File,
}

impl Mirror {
    /// Waits for its turn. `email` is the one by which the agent's commits are known, if it has none of its own.
    pub fn lock(state: &State, git: &Launch, url: &str, email: &str) -> Result<Self> {
        let lowercase = url.to_ascii_lowercase();
        let digest = text::digest([lowercase.strip_suffix(".git").unwrap_or(&lowercase)]);
        let name = format!("{DIRECTORY}/{}", &digest[..16]);
        let lock = state.lock(&format!("{name}/lock"))?;

        let directory = state.path(&name);
        let above = text::from_os(state.path(DIRECTORY));
        let variables = [
            ("GIT_CEILING_DIRECTORIES", above.as_str()),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_PARAMETERS", ""),
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "user.email"),
            ("GIT_CONFIG_VALUE_0", email),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            // A few bytes of a delta can stand for gigabytes. GitHub takes no file over 100 MB.
            ("GIT_ALLOC_LIMIT", "1g"),
        ];
        let location = Location {
            variables: Vec::from(variables.map(|(name, value)| (name.into(), value.into()))),
            ..Location::at(&directory)
        };

        let mirror = Self {
            repo: Repo::new(git, &location),
            directory,
            location,
            tips: BTreeMap::new(),
            _lock: lock,
        };
        mirror.discard_incoming();
        // An `undo` pushes from here, and git then writes a ref as a file.
        let _ = fs::remove_dir_all(mirror.directory.join("refs/remotes"));
        Ok(mirror)
    }

    /// Deletes those that are no longer used.
    pub fn sweep(state: &State) {
        for name in state.names(DIRECTORY) {
            let name = format!("{DIRECTORY}/{name}");
            if state.age(&name).is_some_and(|age| age > KEPT_SECONDS) {
                let _ = fs::remove_dir_all(state.path(&name));
            }
        }
    }

    /// Makes it a repository whose remote is `url`, if it is not that yet.
    pub fn set_up(&self, url: &str, is_sha256: bool) -> Result<()> {
        let format = match is_sha256 {
            true => "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n",
            false => "[core]\nrepositoryFormatVersion = 0\n",
        };
        let fetch = format!("+refs/heads/*:refs/remotes/{REMOTE}/*");
        let config =
            format!("{format}{CONFIG}[remote \"{REMOTE}\"]\nurl = {url}\nfetch = {fetch}\n");
        if fs::read(self.directory.join("config")).is_ok_and(|it| it == config.as_bytes()) {
            return Ok(());
        }

        for name in ["objects/pack", "refs"] {
            let path = self.directory.join(name);
            fs::create_dir_all(&path).at("create", &path)?;
        }
        if self.default_branch().is_none() {
            self.write("HEAD", "ref: refs/unknown/default\n")?;
        }
        self.write("config", &config)
    }

    fn write(&self, name: &str, content: &str) -> Result<()> {
        let path = self.directory.join(name);
        replace_file(&path, &text::to_bytes(content), 0o600).at("write", &path)
    }

    /// As GitHub had it at the last [`ask_default_branch`](Self::ask_default_branch).
    pub fn default_branch(&self) -> Option<String> {
        let head = text::from_bytes(&fs::read(self.directory.join("HEAD")).ok()?);
        Some(head.strip_prefix("ref: refs/heads/")?.trim_end().to_owned())
    }

    /// The objects among `tips` that it may not have.
    pub fn lacks<'a>(&self, tips: &'a BTreeMap<String, String>) -> BTreeSet<&'a str> {
        let had = RefFiles::at(&self.directory, &self.directory).all_packed();
        let had: BTreeSet<&String> = had.values().collect();
        let lacking = tips.values().filter(|id| !had.contains(id));
        lacking.map(String::as_str).collect()
    }

    /// The same git, with the way to GitHub open. `authorization` is the value of that header.
    pub fn online(&self, context: &Context, authorization: &SecretString) -> Online {
        let mut repo = self.repo.clone();
        let git = &mut repo.launch;
        let header = format!("Authorization: {}", authorization.expose_secret());
        git.set("GIT_CONFIG_KEY_0", "http.extraHeader");
        git.set_secret("GIT_CONFIG_VALUE_0", &header.into());
        git.set("GIT_ALLOW_PROTOCOL", "https");

        // Nothing of the operator's may answer a 401, and no trace may print the header.
        git.set_path("HOME", &self.directory);
        git.set("GIT_TERMINAL_PROMPT", "0");
        git.set("GIT_ASKPASS", "");
        for name in [
            "NETRC",
            "GIT_TRACE_CURL",
            "GIT_CURL_VERBOSE",
            "GIT_TRACE2_ENV_VARS",
        ] {
            git.unset(name);
        }
        // It goes the gateway's way. gh has a SOCKS proxy look names up under either scheme.
        if let Some(proxy) = context
            .variable("HTTPS_PROXY")
            .or(context.variable("https_proxy"))
        {
            git.set_secret(
                "https_proxy",
                &proxy.replacen("socks5://", "socks5h://", 1).into(),
            );
        }
        // It trusts what the gateway does.
        if let (None, Some(file)) = (
            context.variable("GIT_SSL_CAINFO"),
            context.variable("SSL_CERT_FILE"),
        ) {
            git.set("GIT_SSL_CAINFO", file);
        }
        Online(repo)
    }

    pub fn ask_default_branch(&self, github: &Online) -> Result<()> {
        let listing = github.run(&["ls-remote", "--symref", REMOTE, "HEAD"], "")?;
        match listing.lines().find_map(|line| line.strip_suffix("\tHEAD")) {
            Some(head) if head.starts_with("ref: refs/heads/") => {
                self.write("HEAD", &format!("{head}\n"))
            }
            // An empty repository has none yet.
            _ => Ok(()),
        }
    }

    /// Takes these for GitHub's refs. It must have their objects.
    pub fn set_tips(&mut self, tips: BTreeMap<String, String>) -> Result<()> {
        let mut listing = String::new();
        for (name, id) in &tips {
            let here = match name.strip_prefix("refs/heads/") {
                Some(branch) if branch != "HEAD" => format!("refs/remotes/{REMOTE}/{branch}"),
                _ if name.starts_with("refs/tags/") => name.clone(),
                _ => format!("refs/others/{name}"),
            };
            listing += &format!("{id} {here}\n");
        }
        self.tips = tips;

        let stored = fs::read(self.directory.join("packed-refs"));
        if stored.is_ok_and(|it| it == *text::as_bytes(&listing)) {
            return Ok(());
        }
        self.write("packed-refs", &listing)
    }

    /// Reads the pack that `input` is at. Its objects are there until this is dropped, unless they are [kept](Self::keep).
    pub fn receive(&self, input: File) -> Result<()> {
        let pack = format!("objects/pack/{INCOMING}.pack");
        let args = ["index-pack", "--stdin", "--fix-thin", &pack];
        let mut git = self.repo.command(&args);
        git.stdin(input)
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        match git
            .spawn()
            .and_then(output_in_time)
            .map_err(|error| self.repo.launch.cannot_run(&error))?
        {
            output if output.status.success() => Ok(()),
            output => Err(Failure::usage(failed(&args, &output).cause)),
        }
    }

    /// Whether `update` only adds to what its ref holds.
    pub fn only_adds(&self, update: &RefUpdate) -> Result<bool> {
        match (&update.old, &update.new) {
            (_, None) => Ok(false),
            (None, _) => Ok(true),
            (Some(_), _) if update.name.starts_with("refs/tags/") => Ok(false),
            (Some(old), Some(new)) => self.repo.leads_to(old, new),
        }
    }

    /// As revisions for git's stdin.
    fn what_is_new(&self, updates: &[RefUpdate]) -> String {
        let wanted = updates.iter().filter_map(|it| it.new.as_ref());
        let mut revisions: String = wanted.map(|id| format!("{id}\n")).collect();
        revisions.extend(self.tips.values().map(|id| format!("^{id}\n")));
        revisions
    }

    /// A line for each commit that `updates` bring and that was committed after `time`.
    pub fn commits_since(&self, updates: &[RefUpdate], time: u64) -> Result<String> {
        let question = ["rev-list", &format!("--max-age={time}"), "--stdin"];
        self.repo.feed(&question, &self.what_is_new(updates))
    }

    /// Begins a pack of all that `updates` lead to and GitHub lacks. Whatever else the client's pack held stays here.
    pub fn start_packing(&self, updates: &[RefUpdate]) -> Result<Packing> {
        let revisions = self.what_is_new(updates);
        let start = || {
            let mut input = tempfile::tempfile_in(&self.directory)?;
            input.write_all(revisions.as_bytes())?;
            input.rewind()?;
            let pack = tempfile::tempfile_in(&self.directory)?;

            // With no window it looks for no new deltas, and copies those that the client made.
            let mut git = self.repo.command(&PACK_OBJECTS);
            git.stdin(input).stdout(pack.try_clone()?);
            Ok((git.stderr(Stdio::piped()).spawn()?, pack))
        };
        let (git, pack) = start().at("make a pack in", &self.directory)?;
        Ok(Packing(Some((git, pack))))
    }

    /// Takes in the updates that GitHub has accepted, so that the next push need not fetch them.
    pub fn keep(&mut self, accepted: &[RefUpdate]) -> Result<()> {
        let packs = self.directory.join("objects/pack");
        let name = random_hex(20)?;
        // git takes a pack to be there once its index is.
        for extension in ["pack", "idx"] {
            let incoming = packs.join(format!("{INCOMING}.{extension}"));
            if incoming.exists() {
                let kept = packs.join(format!("pack-{name}.{extension}"));
                fs::rename(&incoming, kept).at("keep", &incoming)?;
            }
        }

        let mut tips = std::mem::take(&mut self.tips);
        for update in accepted {
            match &update.new {
                Some(id) => tips.insert(update.name.clone(), id.clone()),
                None => tips.remove(&update.name),
            };
        }
        self.set_tips(tips)
    }

    /// Joins its packs once there are many. It may take long, so no client should be waiting.
    pub fn tidy(self) {
        let files = fs::read_dir(self.directory.join("objects/pack"));
        if files.is_ok_and(|files| files.count() > MAX_PACK_FILES) {
            self.discard_incoming();
            let _ = self.repo.run(&["gc", "--auto", "--quiet"]);
        }
    }

    /// Also what a gateway left that was killed. A refused push may hold a secret.
    fn discard_incoming(&self) {
        let entries = fs::read_dir(self.directory.join("objects/pack"));
        for entry in entries.into_iter().flatten().flatten() {
            let name = text::from_os(entry.file_name());
            if name.starts_with(INCOMING) || name.starts_with("tmp_") {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.discard_incoming();
    }
}

/// Kills `git` once it has taken [`READING_TIME`].
fn output_in_time(git: Child) -> std::io::Result<Output> {
    let (process, (running, has_ended)) = (Pid::from_child(&git), mpsc::channel::<()>());
    std::thread::Builder::new().spawn(move || {
        if has_ended.recv_timeout(READING_TIME) == Err(mpsc::RecvTimeoutError::Timeout) {
            let _ = kill_process(process, Signal::KILL);
        }
    })?;
    let output = git.wait_with_output();
    drop(running);
    output
}

/// A mirror's git that can reach GitHub as the agent.
pub struct Online(Repo);

impl Online {
    pub fn fetch(&self, objects: &BTreeSet<&str>) -> Result<()> {
        let wanted: String = objects.iter().map(|id| format!("{id}\n")).collect();
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--stdin",
            REMOTE,
        ];
        self.run(&fetch, &wanted).map(drop)
    }

    fn run(&self, args: &[&str], input: &str) -> Result<String> {
        let output = self.0.output(args, input)?;
        if output.status.success() {
            return Ok(text::from_bytes(&output.stdout));
        }
        let said = last_error_line(&output);
        let cause = format!("the gateway cannot fetch what the push builds on: {said}");
        Err(Failure::new(FailureKind::Unreachable, cause).fix("try again"))
    }
}

const PACK_OBJECTS: [&str; 7] = [
    "pack-objects",
    "--revs",
    "--stdout",
    "--thin",
    "--delta-base-offset",
    "--window=0",
    "--quiet",
];

/// A `git pack-objects` that runs while its push is judged, and the file that it writes.
pub struct Packing(Option<(Child, File)>);

impl Packing {
    /// The pack, at its start. Fails if the push lacks an object that it leads to.
    pub fn finish(mut self) -> Result<File> {
        let mut finish = || {
            let (git, mut pack) = self.0.take().ok_or(std::io::ErrorKind::NotFound)?;
            let output = git.wait_with_output()?;
            pack.rewind().map(|()| (output, pack))
        };
        match finish() {
            Ok((output, pack)) if output.status.success() => Ok(pack),
            Ok((output, _)) => Err(Failure::usage(failed(&PACK_OBJECTS, &output).cause)),
            Err(error) => Err(Failure::failed(format!("git pack-objects failed: {error}"))),
        }
    }
}

impl Drop for Packing {
    fn drop(&mut self) {
        if let Some((git, _)) = &mut self.0 {
            let _ = git.kill().and_then(|()| git.wait());
        }
    }
}
