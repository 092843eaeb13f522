//! The option tables against the installed git and gh. With `REGENERATE` set, what is missing is added instead.
//!
//! Nothing is ever removed, so the tables are the union of every version that they have met.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::support::*;

/// A command's words; `None` for a git command whose options we have no need to read.
type Table = BTreeMap<String, Option<BTreeSet<String>>>;

fn table_path(tool: &str) -> std::path::PathBuf {
    project_file(&format!("src/argv/{tool}.table"))
}

pub fn load(tool: &str) -> Table {
    let row = |line: &str| match line.split_once(':') {
        Some((command, words)) => (
            command.to_owned(),
            Some(words.split_whitespace().map(str::to_owned).collect()),
        ),
        None => (line.to_owned(), None),
    };
    fs::read_to_string(table_path(tool))
        .unwrap()
        .lines()
        .map(row)
        .collect()
}

/// The short name, long name and arity of `f|force=`.
pub fn parts(word: &str) -> (&str, &str, &str) {
    let names = word.trim_end_matches(['=', '?']);
    let (short, long) = names.split_once('|').unwrap_or(("", names));
    (short, long, &word[names.len()..])
}

fn reconcile(tool: &str, mut table: Table, installed: Table) {
    let mut missing = Vec::new();
    for (command, words) in installed {
        let known = table.entry(command.clone()).or_insert_with(|| {
            missing.push(command.clone());
            words.as_ref().map(|_| BTreeSet::new())
        });
        let (Some(known), Some(words)) = (known, words) else {
            continue;
        };
        for word in words {
            let (short, long, arity) = parts(&word);
            let knows = |test: &dyn Fn((&str, &str, &str)) -> bool| {
                known.iter().any(|word| test(parts(word)))
            };
            let has_short = short.is_empty() || knows(&|(known, ..)| known == short);
            let has_long = long.is_empty() || knows(&|(_, known, _)| known == long);
            let now_takes_a_value = arity == "="
                && knows(&|known| known.1 == long && known.0 == short && known.2.is_empty());
            if !has_short || !has_long || now_takes_a_value {
                missing.push(format!("{command} {word}"));
                // A short option that has since gained a long name, or the reverse, stays one entry.
                known.retain(|old| {
                    let (old_short, old_long, _) = parts(old);
                    ![(short, ""), ("", long), (short, long)].contains(&(old_short, old_long))
                });
                known.insert(word);
            }
        }
    }
    if std::env::var_os("REGENERATE").is_none() {
        return assert!(
            missing.is_empty(),
            "{tool}.table lacks {missing:#?}; run scripts/regenerate"
        );
    }
    let row = |(command, words): (&String, &Option<BTreeSet<String>>)| match words {
        Some(words) => format!(
            "{command}:{}\n",
            words
                .iter()
                .flat_map(|word| [" ", word])
                .collect::<String>()
        ),
        None => format!("{command}\n"),
    };
    fs::write(table_path(tool), table.iter().map(row).collect::<String>()).unwrap();
}

/// Reads a line of usage such as `    -o, --[no-]push-option <server-specific>`.
fn option_in(line: &str) -> Option<String> {
    let text = line.trim_start();
    if !text.starts_with('-')
        || !(2..=6).contains(&(line.len() - text.len()))
        || text.contains("opposite of --no-")
    {
        return None;
    }
    let text = text.replace("[no-]", "");
    let head = text.split("  ").next()?;
    let (short, rest) = if head.starts_with("--") {
        ("", head)
    } else {
        (head.get(1..2)?, &head[2..])
    };
    let rest = rest.trim_start_matches(", ");
    let long = rest
        .strip_prefix("--")
        .and_then(|name| name.split([' ', '[', '=']).next())
        .unwrap_or("");
    let after = rest.trim_start_matches("--").strip_prefix(long)?;
    let arity = match after.chars().next() {
        None => "",
        Some(_) if after.starts_with('[') || after.contains("[=\"") => "?",
        // git lets a description follow a name of just the right length after a single space.
        Some(' ')
            if line.starts_with("    -")
                && line.find(after) == Some(25)
                && after[1..].contains(' ') =>
        {
            ""
        }
        // gh shows a flag that the description quotes as if it were the name of a value.
        Some(' ') if after.starts_with(" --") => "",
        Some(' ' | '=') => "=",
        Some(_) => return None,
    };
    Some(if short.is_empty() || short.contains(char::is_control) {
        format!("{long}{arity}")
    } else {
        format!("{short}|{long}{arity}")
    })
}

#[test]
fn the_git_table_has_every_installed_command_and_option() {
    let world = World::new();
    let repo = world.repository("repo");
    let table = load("git");
    let builtins = world.real_git(&repo, "--list-cmds=builtins");
    let mut installed: Table = builtins
        .lines()
        .map(|name| (format!("git {name}"), None))
        .collect();
    for (command, _) in table
        .iter()
        .filter(|(command, words)| words.is_some() && !command.starts_with("git lfs"))
    {
        let words: Vec<&str> = command.split(' ').skip(1).collect();
        let usage = world
            .command(real_git(), &repo)
            .args(&words)
            .arg("--help-all")
            .finish()
            .both();
        // A version without this subcommand prints the usage of its parent, or of another subcommand.
        let first_line = usage
            .lines()
            .find(|line| line.starts_with("usage:"))
            .unwrap_or_default();
        if first_line.contains(words.last().unwrap()) || words[0] == "stash" {
            // The parser knows this one for every command.
            let options = usage
                .lines()
                .filter_map(option_in)
                .filter(|word| word != "h|help");
            installed.insert(command.clone(), Some(options.collect()));
        }
    }
    assert!(
        installed["git push"]
            .as_ref()
            .unwrap()
            .contains("o|push-option=")
    );
    reconcile("git", table, installed);
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_gh_table_has_every_installed_command_and_flag() {
    let world = World::new();
    let mut installed = Table::new();
    let mut pending = vec!["gh".to_owned()];
    while let Some(command) = pending.pop() {
        let help = world
            .command(real_gh(), &world.home)
            .arg("help")
            .args(command.split(' ').skip(1))
            .finish()
            .both();
        let mut words = BTreeSet::new();
        let mut section = "";
        for line in help.lines().filter(|line| !line.is_empty()) {
            if !line.starts_with(' ') {
                section = line;
            } else if section.ends_with("FLAGS") {
                words.extend(option_in(line).filter(|word| word != "help"));
            } else if section == "ALIASES" {
                let aliases = line
                    .split(',')
                    .filter_map(|alias| alias.split_whitespace().last());
                words.extend(
                    aliases
                        .filter(|alias| command.split(' ').next_back() != Some(alias))
                        .map(|a| format!("@{a}")),
                );
            } else if section.ends_with("COMMANDS")
                && !line.contains("Alias for")
                && !line.contains("Shortcut for")
            {
                pending.extend(
                    line.trim()
                        .split_once(':')
                        .map(|(name, _)| format!("{command} {name}")),
                );
            }
        }
        installed.insert(command, Some(words));
    }
    assert!(
        installed["gh pr merge"]
            .as_ref()
            .unwrap()
            .contains("d|delete-branch")
    );
    reconcile("gh", load("gh"), installed);
}
