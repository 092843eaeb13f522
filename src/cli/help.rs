//! The top of `--help`, with the commands grouped by task. clap itself can only list them.

use clap::CommandFactory;

use super::args::Cli;

const GROUPS: [(&str, &[&str]); 7] = [
    (
        "Start an agent",
        &[
            "enable", "disable", "run", "shellenv", "tool", "mcp", "gateway",
        ],
    ),
    (
        "Set one up",
        &[
            "init",
            "validate",
            "install",
            "uninstall",
            "agents",
            "doctor",
            "env",
        ],
    ),
    (
        "Answer it",
        &["requests", "approve", "deny", "wait", "approvals"],
    ),
    ("See what it did", &["status", "log", "explain", "rules"]),
    ("Put work back", &["snapshots", "undo"]),
    ("Review local work", &["task"]),
    (
        "Set up the machine",
        &["hook", "shims", "completions", "man"],
    ),
];

const EXAMPLES: &str = "Examples:
  agent-system enable                   guard every later launch of claude, codex and the others
  agent-system status                   see what is running, and what waits for you
  agent-system requests --watch         answer its requests as they come
  agent-system log --summary            see what it did
  agent-system undo                     put back what it last discarded

`agent-system help COMMAND` says more about each.";

pub(super) fn command() -> clap::Command {
    let command = Cli::command();

    let mut listing = String::new();
    for (heading, names) in GROUPS {
        listing += &format!("{heading}:\n");
        for subcommand in names
            .iter()
            .filter_map(|name| command.find_subcommand(name))
        {
            let about = subcommand.get_about().map(ToString::to_string);
            listing += &format!(
                "  {:<13}{}\n",
                subcommand.get_name(),
                about.unwrap_or_default()
            );
        }
        listing.push('\n');
    }

    let template =
        format!("{{about}}\n\nUsage: {{usage}}\n\n{listing}Options:\n{{options}}\n\n{EXAMPLES}\n");
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let command = Cli::command();
        let mut all: Vec<&str> = command.get_subcommands().map(|it| it.get_name()).collect();
        let mut grouped: Vec<&str> = GROUPS
            .iter()
            .flat_map(|(_, names)| *names)
            .copied()
            .collect();

        all.sort();
        grouped.sort();
        assert_eq!(all, grouped);
    }
}
