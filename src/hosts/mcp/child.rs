//! One tool call, as a process of its own. That takes the same pipeline as a shim, and can be ended as a whole.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, io};

use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::time::timeout;

use super::{Arguments, DEFAULT_SECONDS, MAX_SECONDS, Server};
use crate::agent::Choice;
use crate::agent::session::{self, Lookup};
use crate::context::Context;
use crate::failure::{AtPath, Failure, FailureKind, Result};
use crate::hosts::own_sessions;
use crate::model::Tool;
use crate::secrets::Masker;
use crate::sessions;
use crate::{pipeline, text};

/// Set by a server that an enabled host has started, to the directory where it did. Each call then joins that host's session.
pub const SERVER_START_VARIABLE: &str = "AGENT_SYSTEM_SERVER_START";

const MAX_OUTPUT: usize = 32 * 1024;
/// How long output is still read after the command has ended. What a hook leaves running may hold the pipes for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
/// How long a command that is told to end has for keeping its snapshot.
const LAST_WORDS: Duration = Duration::from_secs(3);

/// What the model gets.
#[derive(Serialize)]
pub(super) struct CallResult {
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub truncated: bool,
    /// The id of the request for approval that the call made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

/// The child's side: makes the call, and leaves the id of any request in `report`.
pub fn make_call(context: &Context, report: &Path, tool: Tool, args: &[String]) -> Result<()> {
    let mut context = context.clone();
    if let Some(directory) = context.path_variable(SERVER_START_VARIABLE)
        && let (state, None) = session::current(&context, Lookup::Thorough)?
    {
        let host = own_sessions::host_above(&state).map(|(host, _)| host);
        let found =
            host.map(|host| own_sessions::for_server_call(&context, &state, host, &directory));
        let Some(session) = found.transpose()?.flatten() else {
            return Err(Failure::setup("this host is no longer enabled").fix("restart it"));
        };
        sessions::assume_environment(&mut context, &state, &session)?;
    }
    let result = pipeline::run(&context, &Choice::Implicit, tool, args);

    if let Err(failure) = &result
        && let Some(id) = &failure.request
    {
        fs::write(report, id).at("write", report)?;
    }
    result
}

/// Ends a call's whole process group when the call is given up.
struct ProcessGroup(Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            shim::end_group(leader);
        }
    }
}

/// The start of a stream.
#[derive(Default)]
struct Captured {
    start: Vec<u8>,
    has_more: bool,
}

impl Captured {
    /// What it has read stays if it is given up.
    async fn read(&mut self, stream: &mut Option<impl AsyncRead + Unpin>) {
        let Some(stream) = stream else { return };

        let mut piece = vec![0; MAX_OUTPUT];
        while let Ok(length @ 1..) = stream.read(&mut piece).await {
            if self.start.len() < 2 * MAX_OUTPUT {
                self.start.extend(&piece[..length]);
            } else {
                self.has_more = true;
            }
        }
    }

    /// It is masked before it is cut, so that no half token shows.
    fn text(&mut self, masker: &Masker) -> String {
        let masked = masker.mask(&String::from_utf8_lossy(&self.start));
        let fitting = masked
            .char_indices()
            .take_while(|(at, c)| at + c.len_utf8() <= MAX_OUTPUT)
            .count();

        let text = text::shortened(&masked, fitting);
        self.has_more |= text != masked;
        text
    }
}

/// `None` if it was still running after `limit`, and has been ended.
async fn wait_within(child: &mut Child, limit: Duration) -> Option<io::Result<ExitStatus>> {
    let mut group = ProcessGroup(child.id());
    if let Ok(status) = timeout(limit, child.wait()).await {
        group.0 = None;
        return Some(status);
    }

    drop(group);
    let _ = timeout(LAST_WORDS, child.wait()).await;
    None
}

impl Server {
    pub(super) async fn run(&self, tool: Tool, arguments: &Arguments) -> Result<CallResult> {
        let report = tempfile::NamedTempFile::new().at("write to", &std::env::temp_dir())?;
        let launch = self
            .own
            .with_args(&["mcp-call", &text::from_os(report.path()), tool.name()])
            .with_args(&arguments.argv);

        let mut child = tokio::process::Command::from(launch.command())
            .current_dir(self.directory(tool, arguments)?)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| launch.cannot_run(&error))?;

        let (stdin, mut out, mut err) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            if let (Some(mut stdin), Some(input)) = (stdin, &arguments.stdin) {
                // The command need not read it.
                let _ = stdin.write_all(input.as_bytes()).await;
            }
        };
        let seconds = arguments.timeout_seconds.unwrap_or(DEFAULT_SECONDS);
        let seconds = seconds.clamp(1, MAX_SECONDS);

        let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
        let ending = {
            let mut ending = pin!(wait_within(&mut child, Duration::from_secs(seconds)));
            let mut streams =
                pin!(async { tokio::join!(feed, stdout.read(&mut out), stderr.read(&mut err)) });
            tokio::select! {
                biased;
                ending = &mut ending => {
                    let _ = timeout(LAST_OUTPUT, streams).await;
                    ending
                }
                _ = &mut streams => ending.await,
            }
        };

        // A job that a hook has left running would die of a closed pipe.
        tokio::spawn(async move {
            let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
            tokio::join!(stdout.read(&mut out), stderr.read(&mut err));
        });

        let request = fs::read_to_string(report.path()).at("read", report.path())?;
        let mut result = CallResult {
            exit_code: Some(FailureKind::Failed as i32),
            stdout: stdout.text(&self.masker),
            stderr: stderr.text(&self.masker),
            truncated: stdout.has_more || stderr.has_more,
            request: Some(request).filter(|id| !id.is_empty()),
        };
        match ending {
            Some(status) => {
                let status = status.map_err(|error| launch.cannot_run(&error))?;
                result.exit_code = status.code().or(status.signal().map(|signal| 128 + signal));
            }
            None => {
                let cause = format!("the command timed out after {seconds} seconds, and was ended");
                result.stderr += &Failure::failed(cause).to_string();
            }
        }
        Ok(result)
    }
}
