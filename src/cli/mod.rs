//! The operator's commands, under the name `agent-system`.

mod account_keys;
mod answering;
mod args;
mod authorship;
mod banner;
mod doctor;
mod enable;
mod explain;
mod gateway;
mod help;
mod hook;
mod init;
mod install;
mod internal;
mod launching;
mod log;
mod manuals;
mod output;
mod prompt;
mod removal;
mod rules;
mod run;
mod snapshots;
mod status;
mod summary;
mod tasks;
mod undo;
mod undo_remote;
mod undo_selection;
mod variables;

use std::io;

use args::{Cli, Command};
use clap::Parser;
pub use output::print;
use output::{Output, lines};
pub use run::launch;

use crate::context::Context;
use crate::failure::Result;
use crate::{pipeline, text};

pub fn main(context: &Context, args: &[String]) -> Result<()> {
    if let Some(result) = internal::run(context, args.get(1..).unwrap_or(&[])) {
        return result;
    }

    let cli = parse(args);
    let (choice, agent) = (&cli.choice(), cli.agent.as_deref());
    let output = if cli.json {
        Output::Json
    } else {
        Output::for_stream(context, &io::stdout())
    };

    match &cli.command {
        Command::Enable(options) => enable::enable(context, choice, options, output),
        Command::Disable { hosts } => enable::disable(context, hosts, output),
        Command::Status => status::run(context, output),

        Command::Run(options) => run::run(context, choice, options),
        Command::Shellenv => run::shellenv(context, choice),
        Command::Tool { tool, args } => pipeline::run(context, choice, *tool, args),
        Command::Gateway(options) => gateway::run(context, choice, options),
        Command::Mcp => run::mcp(context, choice),

        Command::Init(options) => init::run(context, options, agent, output),
        Command::Validate { file } => install::validate(context, choice, file.as_deref(), output),
        Command::Install => install::install(context, choice, output),
        Command::Uninstall { id } => install::uninstall(context, id.clone().or(cli.agent), output),
        Command::Agents => install::agents(context, output),
        Command::Doctor { host } => doctor::run(context, choice, *host, output),
        Command::Env => variables::run(context, choice, output),

        Command::Requests { watch: true } => answering::watch(context, agent),
        Command::Requests { watch: false } => answering::requests(context, agent, output),
        Command::Approve(options) => answering::approve(context, agent, options),
        Command::Deny(options) => answering::deny(context, agent, options, output),
        Command::Wait { id, timeout } => answering::wait(context, id, *timeout, output),
        Command::Approvals { withdraw } => {
            answering::standing(context, withdraw.as_deref(), output)
        }

        Command::Log(options) => log::run(context, agent, options, output),
        Command::Explain { shell, command } => {
            explain::run(context, choice, shell.as_deref(), command, output)
        }
        Command::Rules { markdown: true, .. } => rules::reference(),
        Command::Rules { id: Some(id), .. } => rules::explain(id, output),
        Command::Rules { .. } => rules::list(output),

        Command::Snapshots(options) => snapshots::snapshots(context, choice, options, output),
        Command::Undo(options) => undo::undo(context, choice, options, output),
        Command::Task(command) => tasks::run(context, choice, command, output),

        Command::Hook(options) => hook::run(context, choice, options, output),
        Command::Shims { dir } => install::shims(context, dir.as_deref(), output),
        Command::Completions { shell } => manuals::completions(*shell),
        Command::Man { dir } => manuals::man_pages(&text::to_path(dir)),
    }
}

/// Ends the process where there is only help, or a mistake, to print.
fn parse(args: &[String]) -> Cli {
    let plain_error = match Cli::try_parse_from(args) {
        Ok(cli) => return cli,
        Err(error) => error,
    };

    // Laying out the help is left until it is needed, since the start of every session comes through here.
    let error = help::command().try_get_matches_from(args).err();
    let error = error.unwrap_or(plain_error);
    if !error.use_stderr() {
        error.exit()
    }

    // clap repeats what it could not parse, which may be a pasted token.
    output::print_to_stderr(&lines(&error.to_string()));
    std::process::exit(error.exit_code())
}
