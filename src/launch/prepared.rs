//! The last step of a call: becoming the real tool.

use std::io::{self, Write};
use std::process::{Command, ExitStatus};

use super::{Launch, TemporaryFiles};
use crate::failure::{Failure, Result};
use crate::secrets::Masker;
use crate::text;

/// A launch with all that has to last as long as it runs.
pub struct PreparedCommand {
    pub launch: Launch,
    pub temporary: TemporaryFiles,
    pub masker: Option<Masker>,
    /// What to do once the tool has ended.
    pub afterwards: Option<Box<dyn FnOnce(ExitStatus)>>,
}

impl From<Launch> for PreparedCommand {
    fn from(launch: Launch) -> Self {
        Self {
            launch,
            temporary: TemporaryFiles::default(),
            masker: None,
            afterwards: None,
        }
    }
}

impl PreparedCommand {
    /// Becomes the tool. Only when something is left to do afterwards does it run as a child, and we end as it ends.
    pub fn hand_over(self) -> Failure {
        if self.masker.is_none() && !self.temporary.is_used() && self.afterwards.is_none() {
            let error = shim::exec(&mut self.launch.command());
            return self.launch.cannot_run(&error);
        }

        match self.run() {
            Ok(status) => shim::exit_like(status),
            Err(failure) => failure,
        }
    }

    /// Runs the tool as a child that has our streams and gets our signals, and waits for it.
    pub fn run(self) -> Result<ExitStatus> {
        self.run_with(Printed::Untouched).map(|(status, _)| status)
    }

    /// The same, and returns what we have seen of its output.
    pub fn run_with(mut self, printed: Printed) -> Result<(ExitStatus, Vec<u8>)> {
        let mut command = self.launch.command();
        let unseen = |status| (status, Vec::new());
        let ended = match (&self.masker, printed) {
            (Some(masker), _) => run_masked(&mut command, masker).map(unseen),
            (None, Printed::Untouched) => shim::run_in_foreground(&mut command).map(unseen),
            (None, Printed::Copied) => shim::run_and_copy_output(command),
            (None, Printed::Withheld) => command
                .output()
                .map(|output| (output.status, [output.stdout, output.stderr].join(&b'\n'))),
        };

        let (status, output) = ended.map_err(|error| self.launch.cannot_run(&error))?;
        if let Some(afterwards) = self.afterwards.take() {
            afterwards(status);
        }
        Ok((status, output))
    }
}

/// What becomes of a tool's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Printed {
    Untouched,
    /// Our caller gets it, and so do we.
    Copied,
    /// Only we get it, stderr too.
    Withheld,
}

fn run_masked(command: &mut Command, masker: &Masker) -> io::Result<ExitStatus> {
    let output = command.output()?;
    let masked = |bytes: &[u8]| text::to_bytes(&masker.mask(&text::from_bytes(bytes)));

    // A reader that has gone does not change how the tool ended.
    let _ = io::stdout()
        .write_all(&masked(&output.stdout))
        .and_then(|()| io::stdout().flush());
    let _ = io::stderr().write_all(&masked(&output.stderr));
    Ok(output.status)
}
