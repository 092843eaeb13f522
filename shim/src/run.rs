//! Handing over to the real tool.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

use nix::libc;
use nix::sys::signal::{
    SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal, raise, sigaction,
};

/// Replaces this process, and returns only if that fails. Unlike a raw `execv`, this restores SIGPIPE.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// The signals that would end us, and that are meant for the tool.
const FORWARDED: [Signal; 7] = [
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

static CHILD: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: with `SA_SIGINFO`, the system passes a valid `siginfo_t`.
    let has_sender = unsafe { (*info).si_pid() } != 0;
    // What is typed at the terminal reaches the child by itself, and must not reach it twice.
    let is_typed = !has_sender && matches!(signal, libc::SIGINT | libc::SIGQUIT) && is_foreground();

    let child = CHILD.load(Ordering::Relaxed);
    if child > 0 && !is_typed {
        // SAFETY: `kill` is async-signal-safe and takes no pointer.
        unsafe { libc::kill(child, signal) };
    }
}

/// Whether our process group has the terminal. A signal from outside a container has no sender either.
fn is_foreground() -> bool {
    // SAFETY: both calls are async-signal-safe, take no pointer, and fail harmlessly on a closed descriptor.
    (0..=2).any(|descriptor| unsafe { libc::tcgetpgrp(descriptor) == libc::getpgrp() })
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
            Ok(mask.thread_set_mask()?)
        });
    }
    let mut child = command.spawn().inspect_err(|_| {
        let _ = mask.thread_set_mask();
    })?;
    CHILD.store(child.id().try_into().unwrap_or(0), Ordering::Relaxed);

    let handler = SigHandler::SigAction(forward);
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    let mut previous = Vec::new();
    for signal in FORWARDED {
        // SAFETY: the handler only reads an atomic and makes async-signal-safe calls.
        previous.push((signal, unsafe { sigaction(signal, &action) }?));
    }
    mask.thread_set_mask()?;

    let status = child.wait();
    CHILD.store(0, Ordering::Relaxed);
    for (signal, action) in previous {
        // SAFETY: this puts back the action that was in force before.
        let _ = unsafe { sigaction(signal, &action) };
    }
    status
}

/// Ends this process the way a child ended: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status
        .signal()
        .and_then(|signal| Signal::try_from(signal).ok())
    {
        // SAFETY: restoring the default action installs no code of ours.
        let _ = unsafe {
            sigaction(
                signal,
                &SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty()),
            )
        };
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
