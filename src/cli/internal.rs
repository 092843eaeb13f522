//! The commands that only programs call: git, a host, the installer, and we ourselves. Their arguments are not ours to parse.

use super::output::print;
use super::{removal, run};
use crate::agent::Choice;
use crate::context::Context;
use crate::credentials::brokering;
use crate::failure::Result;
use crate::hosts::{Host, guarded_shell, hook, lines, mcp};
use crate::identity::callbacks;
use crate::model::Tool;
use crate::text;

/// `None` if `args` are no such command.
pub(super) fn run(context: &Context, args: &[String]) -> Option<Result<()>> {
    let (name, args) = args.split_first()?;

    Some(match (name.as_str(), args) {
        // A host calls this around every tool call, and setting clap up takes longer than judging most of them.
        ("hook", [host]) => {
            let host = Host::all().find(|it| it.name() == host)?;
            hook::answer(context, &Choice::Implicit, host).and_then(|answer| print(&answer))
        }
        (run::LEAD, [program, args @ ..]) => run::lead(context, program, args),
        ("enter", [host]) => {
            let host = Host::all().find(|it| it.name() == host)?;
            lines::enter(context, host).and_then(|commands| print(&commands))
        }
        ("credential-helper", [action]) => print(&callbacks::credential(context, action)),
        ("ssh-helper", args) => callbacks::ssh(context, args),
        ("guarded-shell", [shell, args @ ..]) => guarded_shell::run(context, shell, args),
        ("mcp-call", [report, tool, args @ ..]) => {
            let tool = Tool::from_program(tool)?;
            mcp::make_call(context, &text::to_path(report), tool, args)
        }
        ("broker", []) => brokering::serve(context),
        ("before-removal", []) => removal::prepare(context),
        _ => return None,
    })
}
