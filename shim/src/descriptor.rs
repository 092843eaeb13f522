//! File descriptors that need more than the standard library offers.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::sys::stat::Mode;

/// Opens `path` unless it is a symlink, and without waiting if it is a FIFO.
pub fn open_without_following(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)
}

/// Makes a named pipe that only our user can open.
pub fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?)
}

/// Opens a named pipe for writing. It fails at once if nobody reads it, and if `path` is anything else.
pub fn open_pipe_with_reader(path: &Path) -> io::Result<File> {
    let pipe = open_without_following(OpenOptions::new().write(true), path)?;
    if !pipe.metadata()?.file_type().is_fifo() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::empty()))?;
    Ok(pipe)
}

/// Our stderr, passed down through a program that captures the stderr of its own children.
pub struct InheritedStderr;

impl InheritedStderr {
    const LOWEST: RawFd = 100;

    /// Makes a copy of stderr that stays open across `exec`, and returns its number.
    pub fn pass_down() -> io::Result<RawFd> {
        Ok(fcntl(io::stderr(), FcntlArg::F_DUPFD(Self::LOWEST))?)
    }

    /// Takes the copy over, so that it is closed again. Call it once.
    pub fn take(number: RawFd) -> Option<File> {
        // SAFETY: `fcntl` fails harmlessly on a closed number. Everything that this process opens is close-on-exec,
        // so an open number without that flag was inherited, and nothing else here owns it.
        unsafe {
            (number >= Self::LOWEST && libc::fcntl(number, libc::F_GETFD) == 0).then(|| {
                libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC);
                File::from_raw_fd(number)
            })
        }
    }
}

/// An input that this process inherited and that the real tool will read: stdin, or the pipe behind `<(command)`.
pub struct InheritedInput(RawFd);

impl InheritedInput {
    /// `None` unless `number` is open and was inherited.
    pub fn find(number: RawFd) -> Option<Self> {
        // SAFETY: `fcntl` fails harmlessly on a closed number. Everything that this process opens is close-on-exec.
        (unsafe { libc::fcntl(number, libc::F_GETFD) } == 0).then_some(Self(number))
    }

    /// What is read from this is taken from the tool.
    pub fn open(&self) -> io::Result<File> {
        // SAFETY: it is open, and nothing here closes an inherited input.
        let borrowed = unsafe { BorrowedFd::borrow_raw(self.0) };
        Ok(borrowed.try_clone_to_owned()?.into())
    }

    /// Puts `file` in its place.
    pub fn replace(self, file: &File) -> io::Result<()> {
        // SAFETY: both are open, and nothing here owns the inherited one.
        if unsafe { libc::dup2(file.as_raw_fd(), self.0) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    }
}
