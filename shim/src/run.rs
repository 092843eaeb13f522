//! Handing over to the real tool: by becoming it, or by standing in for it as its parent.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use nix::libc;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{
    SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal, raise, sigaction,
};

/// The signals that are meant for the tool.
const FORWARDED: [Signal; 12] = [
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGTSTP,
    Signal::SIGTTIN,
    Signal::SIGTTOU,
    Signal::SIGCONT,
    Signal::SIGWINCH,
];

static CHILD: AtomicI32 = AtomicI32::new(0);
static WAS_SIGCHLD_IGNORED: AtomicBool = AtomicBool::new(false);

/// Makes sure that this process can wait for its children. Where a parent has left SIGCHLD ignored, the system discards
/// their exit statuses. The tool that we hand over to still finds it ignored.
pub fn keep_exit_statuses() {
    let previous = set_disposition(Signal::SIGCHLD, SigHandler::SigDfl);
    let was_ignored = previous.is_ok_and(|it| matches!(it.handler(), SigHandler::SigIgn));
    WAS_SIGCHLD_IGNORED.store(was_ignored, Ordering::Relaxed);
}

fn restore_sigchld() {
    if WAS_SIGCHLD_IGNORED.load(Ordering::Relaxed) {
        let _ = set_disposition(Signal::SIGCHLD, SigHandler::SigIgn);
    }
}

/// `handler` is the default, or to ignore it. Returns the action that was in force.
fn set_disposition(signal: Signal, handler: SigHandler) -> nix::Result<SigAction> {
    let action = SigAction::new(handler, SaFlags::empty(), SigSet::empty());
    // SAFETY: neither disposition installs any code.
    unsafe { sigaction(signal, &action) }
}

/// Replaces this process, and returns only if that fails. Unlike a raw `execv`, this restores SIGPIPE.
pub fn exec(command: &mut Command) -> io::Error {
    restore_sigchld();
    command.exec()
}

extern "C" fn forward(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: with `SA_SIGINFO`, the system passes a valid `siginfo_t`.
    let sender = unsafe { (*info).si_pid() };
    let child = CHILD.load(Ordering::Relaxed);

    // A terminal signals the whole process group, and so does a child that suspends its job. Neither must reach it twice.
    let has_reached_child = match signal {
        libc::SIGINT | libc::SIGQUIT => is_terminal(sender) && is_foreground(),
        libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU | libc::SIGWINCH => {
            is_terminal(sender) || sender == child
        }
        _ => false,
    };
    if child > 0 && !has_reached_child {
        // SAFETY: `kill` is async-signal-safe and takes no pointer.
        unsafe { libc::kill(child, signal) };
    }
}

/// Linux names no sender for a signal from a terminal. macOS names the program that draws the terminal, which is in
/// another session than ours.
fn is_terminal(sender: libc::pid_t) -> bool {
    // SAFETY: `getsid` is a plain system call, and takes no pointer.
    sender == 0 || (cfg!(target_os = "macos") && unsafe { libc::getsid(sender) != libc::getsid(0) })
}

/// A standard stream that is our controlling terminal, and the process group that has that terminal.
fn foreground() -> Option<(libc::c_int, libc::pid_t)> {
    // SAFETY: the call is async-signal-safe, takes no pointer, and fails harmlessly on a closed descriptor.
    let mut groups = (0..=2).map(|descriptor| (descriptor, unsafe { libc::tcgetpgrp(descriptor) }));
    groups.find(|(_, group)| *group > 0)
}

/// Whether our process group has the terminal. A signal from outside a container has no sender either.
fn is_foreground() -> bool {
    foreground().is_some_and(|(_, group)| group == nix::unistd::getpgrp().as_raw())
}

/// Runs `command` as if it were this process, for a caller that has more to do after it.
pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    // A signal that comes before there is a child to pass it to waits until there is one.
    let signals: SigSet = FORWARDED.into_iter().collect();
    let mask = signals.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;

    // SAFETY: the closure makes only async-signal-safe calls, and does not allocate.
    unsafe {
        command.pre_exec(move || {
            // Nothing can forward SIGKILL, so the system has to.
            #[cfg(target_os = "linux")]
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            restore_sigchld();
            Ok(mask.thread_set_mask()?)
        });
    }
    let child = command.spawn().inspect_err(|_| {
        let _ = mask.thread_set_mask();
    })?;
    let child = child.id().cast_signed();
    CHILD.store(child, Ordering::Relaxed);

    let handler = SigHandler::SigAction(forward);
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    let mut previous = Vec::new();
    for signal in FORWARDED {
        // SAFETY: the handler only reads an atomic and makes async-signal-safe calls.
        previous.push((signal, unsafe { sigaction(signal, &action) }?));
    }
    mask.thread_set_mask()?;

    let status = wait_for_end(child);
    CHILD.store(0, Ordering::Relaxed);
    for (signal, action) in previous {
        // SAFETY: this puts back the action that was in force before.
        let _ = unsafe { sigaction(signal, &action) };
    }
    status
}

fn wait_for_end(child: libc::pid_t) -> io::Result<ExitStatus> {
    loop {
        let mut status = 0;
        // SAFETY: `status` is valid for the write.
        if unsafe { libc::waitpid(child, &mut status, libc::WUNTRACED) } < 0 {
            match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => continue,
                error => return Err(error),
            }
        }

        let status = ExitStatus::from_raw(status);
        match status.stopped_signal() {
            Some(signal) => stop_like(child, Signal::try_from(signal)?)?,
            None => return Ok(status),
        }
    }
}

/// Stops this process as `child` has stopped, since a shell watches only us. Returns once we are continued.
fn stop_like(child: libc::pid_t, signal: Signal) -> io::Result<()> {
    let terminal = foreground();
    // With no terminal this is no job control. Whoever has stopped the child will continue it, and not us.
    if signal == Signal::SIGSTOP && terminal.is_none() {
        return Ok(());
    }

    // The child is to continue only once it has its terminal back.
    let mask = SigSet::from(Signal::SIGCONT).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let forwarding = set_disposition(signal, SigHandler::SigDfl);
    raise(signal)?;
    if let Ok(action) = forwarding {
        // SAFETY: this puts back the action that was in force before.
        unsafe { sigaction(signal, &action) }?;
    }

    // An interactive shell leads a process group of its own, and `fg` gives the terminal to ours.
    if let Some((descriptor, group)) = terminal
        && group == child
        && is_foreground()
    {
        // SAFETY: the call takes no pointer.
        unsafe { libc::tcsetpgrp(descriptor, group) };
    }
    Ok(mask.thread_set_mask()?)
}

/// Ends this process the way a child ended: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status
        .signal()
        .and_then(|signal| Signal::try_from(signal).ok())
    {
        // A core file of ours would replace the child's.
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        let _ = set_disposition(signal, SigHandler::SigDfl);
        let _ = raise(signal);
    }
    std::process::exit(
        status
            .code()
            .unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
    )
}

/// The path that this process was started by, with no link followed. `argv[0]` is often only its last part.
pub fn started_as() -> Option<std::path::PathBuf> {
    #[cfg(target_os = "linux")]
    {
        use std::ffi::{CStr, OsStr};
        use std::os::unix::ffi::OsStrExt;

        // SAFETY: the kernel's AT_EXECFN is absent, which gives 0, or points to a C string that lasts as long as we do.
        let path = unsafe {
            let start = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
            (!start.is_null()).then(|| CStr::from_ptr(start))
        };
        Some(OsStr::from_bytes(path?.to_bytes()).into())
    }
    // There, this follows no link.
    #[cfg(not(target_os = "linux"))]
    std::env::current_exe().ok()
}
