//! The one branch for scratch repositories, which `places/scratch.rs` defines.
//!
//! A test suite makes thousands of calls in them, and compares what git prints. So an allowed call that touches nothing
//! else leaves the pipeline as soon as it has its identity. It gets no line in the log, no receipt, no check at the
//! transfer and no notice. What it loses is saved if that can be done, and it runs either way.

use std::process::ExitStatus;

use super::call::Call;
use super::saving;
use crate::failure::Result;
use crate::launch::PreparedCommand;

impl Call<'_> {
    /// A call that is stopped, or that needs an approval, is on record wherever it runs.
    pub(super) fn is_left_alone(&self) -> bool {
        self.assessment.touches_only_scratch && self.verdict.obstacles().next().is_none()
    }
}

/// Becomes the tool, unless there is a step to end after it.
pub(super) fn run<'a>(call: &'a Call<'a>, tool: PreparedCommand) -> Result<ExitStatus> {
    let saving = saving::if_possible(call);
    if !saving.has_step() {
        return Err(tool.hand_over());
    }

    let status = tool.run()?;
    saving.end(status.success(), None);
    Ok(status)
}
