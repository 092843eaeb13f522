//! The layout of `--help`. clap itself can only list the commands, and shows every global option under each of them.

use clap::CommandFactory;

use super::args::Cli;

/// The commands that a newcomer needs. Each gets a line that says what it does.
const EVERYDAY: [&str; 6] = ["enable", "run", "status", "approve", "undo", "log"];
const OTHERS: [(&str, &str); 6] = [
    ("Answer an agent", "requests deny wait approvals"),
    ("Look closer", "explain rules snapshots doctor"),
    ("Manifests", "init validate install uninstall agents env"),
    ("Other ways in", "gateway shellenv tool mcp hook"),
    ("Local review", "task"),
    ("This machine", "disable shims completions man"),
];

/// The options that every command takes, each with the commands that have a use for it.
const GLOBAL_OPTIONS: [(&str, &str); 3] = [
    (
        "agent",
        "enable run approve undo log requests deny explain snapshots doctor init validate install uninstall env gateway \
         shellenv tool mcp hook task",
    ),
    (
        "account",
        "enable run undo explain snapshots doctor env gateway shellenv tool mcp hook task",
    ),
    (
        "json",
        "enable status undo log requests deny wait approvals explain rules snapshots doctor init validate install \
         uninstall agents env hook task disable shims",
    ),
];

pub(super) fn command() -> clap::Command {
    let mut command = Cli::command();
    // This hands the global options down to each command.
    command.build();

    let mut listing = String::from("Commands:\n");
    for subcommand in EVERYDAY
        .iter()
        .filter_map(|name| command.find_subcommand(name))
    {
        let about = subcommand.get_about().map(ToString::to_string);
        listing += &format!(
            "  {:<9}{}\n",
            subcommand.get_name(),
            about.unwrap_or_default()
        );
    }
    listing += "\nMore commands:\n";
    for (heading, names) in OTHERS {
        listing += &format!("  {heading:<17}{}\n", names.replace(' ', ", "));
    }

    let template = format!(
        "{{about}}\n\nUsage: agent-system <COMMAND>\n\n{listing}\n\
         Start with `agent-system enable`. `agent-system help COMMAND` says more about each.\n"
    );
    command
        .help_template(template)
        .mut_subcommands(hide_unused_options)
}

fn hide_unused_options(subcommand: clap::Command) -> clap::Command {
    let name = subcommand.get_name().to_owned();
    subcommand.mut_args(|option| {
        let users = GLOBAL_OPTIONS.iter().find(|(id, _)| option.get_id() == id);
        match users.is_some_and(|(_, users)| !users.split(' ').any(|user| user == name)) {
            true => option.hide(true),
            false => option,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_listed_once() {
        let command = Cli::command();
        let mut all: Vec<&str> = command.get_subcommands().map(|it| it.get_name()).collect();
        let others = OTHERS.iter().flat_map(|(_, names)| names.split(' '));
        let mut listed: Vec<&str> = others.chain(EVERYDAY).collect();

        all.sort();
        listed.sort();
        assert_eq!(all, listed);
    }
}
