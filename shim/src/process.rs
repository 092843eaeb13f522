//! Naming processes in a way that survives `exec` and is not confused by a reused pid.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::str::FromStr;
use std::sync::LazyLock;

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid, getsid};

/// A pid with its start time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProcessId {
    pid: u32,
    started: u64,
}

impl ProcessId {
    pub fn current() -> Option<Self> {
        inspect(own_pid()).map(|(process, _)| process)
    }

    /// This process, its parent, and so on upwards.
    pub fn ancestry() -> impl Iterator<Item = Self> {
        std::iter::successors(inspect(own_pid()), |(_, parent)| inspect(*parent))
            .take(256)
            .map(|(process, _)| process)
    }

    pub fn pid(self) -> u32 {
        self.pid
    }

    /// The program's name, of which systems keep about 15 bytes.
    pub fn name(self) -> Option<String> {
        name(self.pid)
    }

    /// The name of the file that it executes, which for a script is its interpreter.
    pub fn program(self) -> Option<String> {
        let executable = std::fs::read_link(format!("/proc/{}/exe", self.pid)).ok();
        let file_name = executable.and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
        file_name.or_else(|| self.name())
    }

    pub fn is_running(self) -> bool {
        inspect(self.pid).is_some_and(|(process, _)| process == self)
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.pid, self.started)
    }
}

impl FromStr for ProcessId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (pid, started) = text.split_once('-').ok_or(())?;
        Ok(Self {
            pid: pid.parse().map_err(drop)?,
            started: started.parse().map_err(drop)?,
        })
    }
}

/// Our pid as `/proc` has it, which may belong to an outer PID namespace.
fn own_pid() -> u32 {
    let link = std::fs::read_link("/proc/self").ok();
    link.and_then(|pid| pid.to_str()?.parse().ok())
        .unwrap_or_else(std::process::id)
}

/// Names this boot and this PID namespace, outside which a [`ProcessId`] means nothing.
///
/// macOS has no namespaces, and its start times count from 1970, so there it is always the same.
pub fn process_scope() -> &'static str {
    static SCOPE: LazyLock<String> = LazyLock::new(|| {
        let namespace = std::fs::metadata("/proc/self/ns/pid").map_or(0, |it| it.ino());
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
        let boot = boot
            .as_deref()
            .unwrap_or("0")
            .split('-')
            .next()
            .unwrap_or("0");
        format!("n{namespace:x}b{boot}")
    });
    &SCOPE
}

/// The leader of the terminal session, which is usually the user's shell.
pub fn terminal_session() -> Option<ProcessId> {
    inspect(getsid(None).ok()?.as_raw().try_into().ok()?).map(|(process, _)| process)
}

pub fn user_id() -> u32 {
    geteuid().as_raw()
}

/// Ends the process group of `leader`: first politely, so that git removes its lock files, and soon after for good.
pub fn end_group(leader: u32) {
    if let Ok(leader @ 2..) = i32::try_from(leader)
        && killpg(Pid::from_raw(leader), Signal::SIGTERM).is_ok()
    {
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(std::time::Duration::from_secs(2));
            killpg(Pid::from_raw(leader), Signal::SIGKILL)
        });
    }
}

/// Keeps other processes of the same user from reading this one's memory and environment, and leaves no core file.
pub fn forbid_inspection() -> std::io::Result<()> {
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;

    #[cfg(not(target_os = "macos"))]
    nix::sys::prctl::set_dumpable(false)?;
    // SAFETY: this request takes no pointer.
    #[cfg(target_os = "macos")]
    nix::errno::Errno::result(unsafe {
        nix::libc::ptrace(nix::libc::PT_DENY_ATTACH, 0, std::ptr::null_mut(), 0)
    })?;
    Ok(())
}

/// A living process and its parent's pid.
#[cfg(not(target_os = "macos"))]
fn inspect(pid: u32) -> Option<(ProcessId, u32)> {
    // The kernel hands the whole line to one read, where `fs::read` would make six.
    let mut buffer = [0; 1024];
    let mut file = std::fs::File::open(format!("/proc/{pid}/stat")).ok()?;
    let length = std::io::Read::read(&mut file, &mut buffer).ok()?;

    // The program's name comes in parentheses and may hold anything.
    let after_name = buffer[..length].rsplit(|byte| *byte == b')').next()?;
    let mut fields = std::str::from_utf8(after_name)
        .ok()?
        .split_ascii_whitespace();
    let (state, parent) = (fields.next()?, fields.next()?.parse().ok()?);
    let started = fields.nth(17)?.parse().ok()?;

    (state != "Z").then_some((ProcessId { pid, started }, parent))
}

#[cfg(not(target_os = "macos"))]
fn name(pid: u32) -> Option<String> {
    Some(
        std::fs::read_to_string(format!("/proc/{pid}/comm"))
            .ok()?
            .trim_end()
            .to_owned(),
    )
}

#[cfg(target_os = "macos")]
fn inspect(pid: u32) -> Option<(ProcessId, u32)> {
    let process = crate::macos::process(pid)?;
    let started = process.started;
    Some((ProcessId { pid, started }, process.parent))
}

#[cfg(target_os = "macos")]
fn name(pid: u32) -> Option<String> {
    crate::macos::process(pid).map(|process| process.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Terminal's `login` belongs to root, and stands between a shell and the rest of the tree.
    #[test]
    fn the_first_process_can_be_seen_whoever_owns_it() {
        let (first, _) = inspect(1).unwrap();

        assert!(first.is_running());
        assert!(first.name().is_some_and(|name| !name.is_empty()));
    }

    #[test]
    fn a_child_that_has_ended_is_not_running_even_before_it_is_waited_for() {
        let mut child = std::process::Command::new("sleep")
            .arg("60")
            .spawn()
            .unwrap();
        let (process, parent) = inspect(child.id()).unwrap();
        assert_eq!(parent, own_pid());

        child.kill().unwrap();
        let has_ended = (0..3000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            !process.is_running()
        });
        child.wait().unwrap();
        assert!(has_ended);
    }
}
