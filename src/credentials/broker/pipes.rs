//! How a call and its broker talk: through named pipes, which hosts' sandboxes allow where they block sockets.
//!
//! The broker reads the pipe `bell` in a directory of its own. A caller stores its question there as `NAME.question`,
//! makes the pipe `NAME.reply`, and writes NAME to the bell. That line is short, so callers' writes never mix. The
//! reply is one line too, and touches no disk.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::context;

const BELL: &str = "bell";
const MAX_QUESTION: u64 = 1024 * 1024;
const MAX_NAME: u64 = 64;
/// Several stores may be asked in turn, each with a minute for a person to unlock it.
const TIME_LIMIT: Duration = Duration::from_secs(180);
/// How often a waiting caller looks whether the broker is still there.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The two files of one question.
struct Files {
    question: PathBuf,
    reply: PathBuf,
}

impl Files {
    fn named(directory: &Path, name: &str) -> Self {
        Self {
            question: directory.join(format!("{name}.question")),
            reply: directory.join(format!("{name}.reply")),
        }
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.question);
        let _ = fs::remove_file(&self.reply);
    }
}

/// Makes a pipe, and opens both of its ends. A read then waits for a writer, and does not find the pipe ended.
fn new_pipe(path: &Path) -> io::Result<File> {
    shim::make_pipe(path)?;
    OpenOptions::new().read(true).write(true).open(path)
}

pub fn has_listener(directory: &Path) -> bool {
    shim::open_pipe_with_reader(&directory.join(BELL)).is_ok()
}

/// Puts `question` to the broker in `directory`, and returns its reply.
pub fn ask(directory: &Path, question: &[u8]) -> io::Result<Vec<u8>> {
    let mut bell = shim::open_pipe_with_reader(&directory.join(BELL))?;
    let name = context::random_hex(8).map_err(io::Error::other)?;
    let files = Files::named(directory, &name);
    fs::write(&files.question, question)?;
    let pipe = new_pipe(&files.reply)?;
    bell.write_all(format!("{name}\n").as_bytes())?;

    let (sender, replies) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut line = Vec::new();
        let read = BufReader::new(pipe).read_until(b'\n', &mut line);
        sender.send(read.map(|_| line))
    })?;

    let asked = Instant::now();
    loop {
        match replies.recv_timeout(POLL_INTERVAL) {
            Ok(reply) => return reply,
            Err(RecvTimeoutError::Timeout)
                if asked.elapsed() < TIME_LIMIT && has_listener(directory) => {}
            Err(_) => return Err(io::ErrorKind::TimedOut.into()),
        }
    }
}

/// The broker's end.
pub struct Listener {
    directory: PathBuf,
    bell: BufReader<File>,
}

/// A question that waits for its reply.
pub struct Asked {
    pub question: Vec<u8>,
    reply: File,
}

impl Listener {
    pub fn new(directory: &Path) -> io::Result<Self> {
        Ok(Self {
            directory: directory.to_owned(),
            bell: BufReader::new(new_pipe(&directory.join(BELL))?),
        })
    }

    /// Waits for the next question. One that is malformed, or whose caller has gone, is passed over.
    pub fn next_question(&mut self) -> io::Result<Asked> {
        loop {
            let mut line = Vec::new();
            (&mut self.bell)
                .take(MAX_NAME)
                .read_until(b'\n', &mut line)?;

            let name = line.trim_ascii_end();
            if name.iter().all(u8::is_ascii_hexdigit)
                && let Ok(asked) = self.open(&String::from_utf8_lossy(name))
            {
                return Ok(asked);
            }
        }
    }

    /// A sandboxed agent can write in the directory, so no link is followed.
    fn open(&self, name: &str) -> io::Result<Asked> {
        let files = Files::named(&self.directory, name);
        let file = shim::open_without_following(OpenOptions::new().read(true), &files.question)?;

        let mut question = Vec::new();
        file.take(MAX_QUESTION).read_to_end(&mut question)?;
        let reply = shim::open_pipe_with_reader(&files.reply)?;
        Ok(Asked { question, reply })
    }
}

impl Asked {
    /// It writes on a thread, so that a caller which does not read holds nobody up.
    pub fn answer(mut self, mut line: Vec<u8>) {
        line.push(b'\n');
        let _ = thread::Builder::new().spawn(move || self.reply.write_all(&line));
    }
}
