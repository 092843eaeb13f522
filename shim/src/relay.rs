//! Running a tool so that we can read what it prints, while its caller gets the same bytes.
//!
//! The tool's stdout becomes a pipe, or a terminal of the same size where ours is a terminal. If stderr goes to the same
//! place as stdout, it takes the same way, so that the two stay in order.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};
use nix::sys::stat::fstat;
use nix::sys::termios::{OutputFlags, tcgetattr};

/// How much of the output is returned. The caller gets all of it.
const MAX_KEPT: usize = 4 << 20;

/// A daemon that the tool has left behind may hold its stdout for good. This is how soon we notice that the tool is gone.
const POLL_MILLISECONDS: u8 = 20;

/// As [`run_in_foreground`](crate::run_in_foreground), and also returns the start of what was printed.
pub fn run_and_copy_output(mut command: Command) -> io::Result<(ExitStatus, Vec<u8>)> {
    let (ours, tools) = match terminal_like_stdout() {
        Some(ends) => ends,
        None => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
    };
    if is_same_file(io::stdout().as_fd(), io::stderr().as_fd()) {
        command.stderr(tools.try_clone()?);
    }
    command.stdout(tools);
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);

    let has_ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let copy = || copy(File::from(ours), stdout, &has_ended);
        let copier = std::thread::Builder::new().spawn_scoped(scope, copy)?;

        let status = crate::run_in_foreground(&mut command);
        drop(command);
        has_ended.store(true, Ordering::SeqCst);
        Ok((status?, copier.join().unwrap_or_default()))
    })
}

fn is_same_file(one: BorrowedFd, other: BorrowedFd) -> bool {
    match (fstat(one), fstat(other)) {
        (Ok(one), Ok(other)) => (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino),
        _ => false,
    }
}

/// Our end and the tool's. `None` if stdout is no terminal, or if a sandbox lets us open none.
fn terminal_like_stdout() -> Option<(OwnedFd, OwnedFd)> {
    if !io::stdout().is_terminal() {
        return None;
    }

    let mut size = Winsize {
        ws_row: 0,
        ws_col: 0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: `size` is valid for the write that this request makes.
    unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &raw mut size) };

    // The real terminal translates line ends, which must not happen twice.
    let mut settings = tcgetattr(io::stdout()).ok()?;
    settings.output_flags.remove(OutputFlags::OPOST);

    // `openpty` leaves both ends open across an exec. Their clones are not.
    let pair = openpty(&size, &settings).ok()?;
    Some((pair.master.try_clone().ok()?, pair.slave.try_clone().ok()?))
}

/// Ends once nobody writes to `source` any longer. If nobody reads `stdout`, it closes `source`, so that the tool notices.
fn copy(mut source: File, mut stdout: File, has_ended: &AtomicBool) -> Vec<u8> {
    let (mut kept, mut buffer) = (Vec::new(), [0; 8192]);
    loop {
        let had_ended = has_ended.load(Ordering::SeqCst);
        let mut watched = [PollFd::new(source.as_fd(), PollFlags::POLLIN)];
        match poll(&mut watched, POLL_MILLISECONDS) {
            Ok(0) if had_ended => return kept,
            Ok(0) | Err(nix::Error::EINTR) => continue,
            _ => {}
        }

        let Ok(length @ 1..) = source.read(&mut buffer) else {
            return kept;
        };
        kept.extend(&buffer[..length.min(MAX_KEPT - kept.len())]);
        if write_all(&mut stdout, &buffer[..length]).is_err() {
            return kept;
        }
    }
}

/// A host may have made its pipe non-blocking.
fn write_all(stdout: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match stdout.write(bytes) {
            Ok(length) => bytes = &bytes[length..],
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) =>
            {
                let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::POLLOUT)];
                let _ = poll(&mut watched, POLL_MILLISECONDS);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
