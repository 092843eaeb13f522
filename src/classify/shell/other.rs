//! Programs that have no grammar here.
//!
//! Runners are too many to list: `mise x --`, `direnv exec .`, `nix develop -c`, `uv run`, `rtk`. So one rule covers
//! them. Where the words of any other program hold a git or gh command, or a shell with its script, that is judged as
//! if it ran. Such a program may well put another git first on PATH, so the command is never sure to reach the shim.

use super::walk::{ShellState, Walker};
use super::wrappers::SHELLS;
use crate::classify::{Assessment, DYNAMIC, DYNAMIC_WORD, gh, git};
use crate::model::Tool;
use crate::text::last_name;

/// These only pass text on, or change nothing but the shell that they run in.
const FILTERS: &str = ": [ basename break cat continue cut dirname echo exit false grep head pwd return sed tail test tr true wc";

/// Programs whose arguments are never a command. For these, `git reset` is two names or a piece of text.
const TAKE_NAMES: &str = "ag apk apt apt-get awk brew chmod cp diff dnf egrep fgrep file help info jq less ln ls man mkdir mv \
    pacman rg rmdir stat tar tee tldr touch type whatis whereis which yum";

/// These run their command on another machine, whose repository is not the one that we would judge it by.
const RUN_ELSEWHERE: &str = "docker kubectl podman ssh";

/// The options after which runners take a whole script.
const SCRIPT_OPTIONS: [&str; 3] = ["-c", "--command", "--run"];

/// Whether `name` is in `list`, whose entries are separated by spaces.
pub(super) fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

fn starts_with_tool(script: &str) -> bool {
    let first = script.trim_start().split_once(' ');
    first.is_some_and(|(program, _)| Tool::from_program(program).is_some())
}

/// Whether nothing was found but that git or gh does not know these words. They are then taken for no command at all,
/// as in `pip install git gh`.
fn is_no_command(assessment: &Assessment) -> bool {
    let not_understood = [
        &git::rules::UNKNOWN_COMMAND,
        &git::rules::UNKNOWN_OPTION,
        &gh::rules::EXTENSION,
    ];
    assessment
        .findings
        .iter()
        .all(|it| not_understood.contains(&it.rule))
}

impl Walker<'_> {
    /// Judges any git or gh command among the arguments of a program that has no grammar here. `name` is the last part
    /// of the program's path, and may be computed.
    pub fn other_program(&mut self, name: &str, args: &[String], scope: &ShellState) {
        let edits_in_place = |arg: &String| arg.starts_with("-i") || arg.starts_with("--in");
        let is_filter = is_among(FILTERS, name);
        self.does_more |= !is_filter || (name == "sed" && args.iter().any(edits_in_place));
        if is_filter || is_among(TAKE_NAMES, name) || is_among(RUN_ELSEWHERE, name) {
            return;
        }

        let mut scope = ShellState {
            keeps_path: false,
            ..scope.clone()
        };
        if name == "parallel" {
            scope.repeats = true;
            return self.parallel(args, &mut scope);
        }
        // `$SHELL -c SCRIPT`
        let is_script_option =
            |arg: &String| arg.starts_with('-') && arg.len() <= 4 && arg.ends_with('c');
        if name.contains(DYNAMIC) && args.iter().take(2).any(is_script_option) {
            return self.shell(args, &mut scope);
        }
        self.command_among(args, &mut scope);
    }

    /// Judges the first command that `words` hold.
    pub fn command_among(&mut self, words: &[String], scope: &mut ShellState) {
        for (at, pair) in words.windows(2).enumerate() {
            let (word, next) = (pair[0].as_str(), &pair[1]);
            let name = last_name(word);

            if SCRIPT_OPTIONS.contains(&word) && starts_with_tool(next) {
                return self.code(next, scope);
            }
            if SHELLS.contains(&name) && next.starts_with('-') {
                return self.shell(&words[at + 1..], scope);
            }

            // `./vendor/git` is more likely a directory than the program, and `Git` a word of prose.
            let is_program = matches!(word, "git" | "gh") || word.contains("bin/");
            if let Some(tool) = Tool::from_program(word).filter(|_| is_program) {
                let judged = self.commands.len();
                self.deeper(scope, |walker, scope| {
                    walker.tool(tool, &words[at..], scope)
                });
                if !self.commands[judged..]
                    .iter()
                    .all(|it| is_no_command(&it.assessment))
                {
                    return;
                }
                self.commands.truncate(judged);
            }
        }
    }

    /// Judges what GNU parallel runs. It hands its words to a shell, with each input in place of `{}` or at the end.
    fn parallel(&mut self, args: &[String], scope: &mut ShellState) {
        let own = args.iter().take_while(|arg| !arg.starts_with(":::"));
        let mut words: Vec<String> = own.map(|word| word.replace("{}", DYNAMIC_WORD)).collect();
        if !words.iter().any(|word| word.contains(DYNAMIC)) {
            words.push(DYNAMIC.to_string());
        }

        match words.iter().position(|word| starts_with_tool(word)) {
            Some(at) => self.code(&words[at..].join(" "), scope),
            None => self.command_among(&words, scope),
        }
        // With no command of its own, each input is one.
        let inputs = args.iter().skip_while(|arg| *arg != ":::");
        for script in inputs.filter(|input| starts_with_tool(input)) {
            self.code(script, scope);
        }
    }
}
