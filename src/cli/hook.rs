//! `hook HOST`. Its `--install` and `--uninstall` are `enable` and `disable` for that host, with nothing asked.

use serde::Serialize;

use super::args::HookOptions;
use super::enable;
use super::output::{Output, print};
use crate::agent::{Choice, session};
use crate::context::Context;
use crate::failure::Result;
use crate::hosts::enabling::{self, FileReport, Plan};
use crate::hosts::{Enabled, hook};

#[derive(Serialize)]
struct HookReport {
    file: String,
    changed: bool,
}

impl HookReport {
    /// The first of `files` has the hook.
    fn of(files: &[FileReport]) -> Self {
        Self {
            file: files.first().map_or(String::new(), |it| it.file.clone()),
            changed: files.iter().any(|it| it.changed),
        }
    }
}

pub(super) fn run(
    context: &Context,
    choice: &Choice,
    options: &HookOptions,
    output: Output,
) -> Result<()> {
    let host = options.host;
    if options.install {
        let state = session::refuse_if_bound(context, "hook --install")?;
        let chosen = enable::chosen_by_flags(context, choice, &options.chosen)?;
        let enabled = enable::or_earlier(chosen, Enabled::read(&state, host)?);
        let plan = Plan::new(context, &state, host, &enabled)?;

        let report = HookReport::of(&plan.files());
        plan.carry_out(context, &state)?;
        let place = if report.changed {
            "now in"
        } else {
            "already in"
        };
        return output.report(&report, || {
            format!(
                "the hook is {place} {}\n{}",
                report.file,
                enable::describe(&enabled)
            )
        });
    }

    if options.uninstall {
        let state = session::refuse_if_bound(context, "hook --uninstall")?;
        let report = HookReport::of(&enabling::disable(context, &state, host)?);
        let place = if report.changed {
            "no longer in"
        } else {
            "not in"
        };
        return output.report(&report, || format!("the hook is {place} {}", report.file));
    }

    print(&hook::answer(context, choice, host)?)
}
