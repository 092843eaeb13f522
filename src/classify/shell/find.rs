//! `find`: where it starts, and the commands that it runs.
//!
//! Nothing is searched, so what it deletes is judged by its starting points. The one exception is a search for nothing
//! but litter, such as `find ~ -name .DS_Store -delete`.

use std::rc::Rc;

use super::walk::{ShellState, Walker};
use crate::classify::DYNAMIC_WORD;
use crate::model::Location;

/// Stands for `{}`. A path that find fills in starts with a directory, so it can be no option.
pub(super) const FOUND: &str = "./\0";

/// Names of files that programs leave about, and make again.
const LITTER: [&str; 4] = ["*.pyc", "*.pyo", ".DS_Store", "Thumbs.db"];
/// What a killed git leaves in its directory.
const GITS_LITTER: [&str; 2] = ["*.lock", "tmp_*"];
const RUNS_A_COMMAND: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];
/// With these, what find prints is more than the paths that it has found.
const OTHER_OUTPUT: [&str; 4] = ["-printf", "-fprintf", "-ls", "-files0-from"];
const WRITES_A_FILE: [&str; 4] = ["-fprint", "-fprint0", "-fprintf", "-fls"];

/// What one `find` searches.
#[derive(Clone)]
pub(super) struct Search {
    pub location: Location,
    /// Its starting points, relative to `location`.
    pub starts: Vec<String>,
    pub finds_only_litter: bool,
    /// Its paths are split at spaces before they are used, as xargs does by default. That makes `./My` of `./My
    /// Notes/node_modules`.
    pub is_split_at_spaces: bool,
}

/// Skips the options that GNU's and BSD's find take before the starting points. The value of BSD's `-f` is a starting
/// point.
fn after_options(mut args: &[String]) -> &[String] {
    while let Some((option, rest)) = args.split_first() {
        args = match option.as_str() {
            "-H" | "-L" | "-P" | "-E" | "-X" | "-f" | "-s" | "-x" | "--" => rest,
            "-D" => rest.get(1..).unwrap_or(rest),
            _ if option.starts_with("-O") => rest,
            _ => break,
        };
    }
    args
}

/// Whether tests that are joined by "and" let only litter get as far as an action.
fn picks_only_litter(tests: &[String], is_litter: impl Fn(&str) -> bool) -> bool {
    let mut is_negated = false;
    for (at, word) in tests.iter().enumerate() {
        match word.as_str() {
            "-empty" if !is_negated => return true,
            "-name" if !is_negated && tests.get(at + 1).is_some_and(|name| is_litter(name)) => {
                return true;
            }
            "-delete" | "-print" | "-print0" => return false,
            action if RUNS_A_COMMAND.contains(&action) => return false,
            _ => is_negated = is_negation(word),
        }
    }
    false
}

fn is_negation(word: &str) -> bool {
    word == "!" || word == "-not"
}

impl Walker<'_> {
    /// Whether a name or a pattern stands only for what programs make again: one of [`LITTER`], or a regenerable
    /// directory.
    pub fn is_litter(&self, name: &str) -> bool {
        LITTER.contains(&name) || self.classifier.facts.is_build_output(name)
    }

    fn search(&self, args: &[String], scope: &ShellState) -> Search {
        let args = after_options(args);
        let start_count = args
            .iter()
            .take_while(|arg| !arg.starts_with('-') && *arg != "(" && *arg != "!")
            .count();
        let (starts, expression) = args.split_at(start_count);
        let here = [".".to_owned()];
        let starts = if starts.is_empty() { &here } else { starts };

        let is_in_git_directory = starts.iter().all(|start| {
            let path = scope.location.resolve(start);
            path.iter().any(|name| name == ".git")
        });
        let is_litter = |name: &str| {
            self.is_litter(name) || (is_in_git_directory && GITS_LITTER.contains(&name))
        };
        let negates_group = expression
            .windows(2)
            .any(|pair| is_negation(&pair[0]) && pair[1] == "(");
        let mut alternatives = expression.split(|word| matches!(word.as_str(), "-o" | "-or" | ","));

        Search {
            location: scope.location.clone(),
            starts: starts.to_vec(),
            finds_only_litter: !negates_group
                && alternatives.all(|tests| picks_only_litter(tests, is_litter)),
            is_split_at_spaces: false,
        }
    }

    /// Judges what a `find` deletes and the commands that it runs, and leaves its search for a later stage of the
    /// pipeline.
    pub fn find(&mut self, words: &[String], scope: &ShellState) {
        let search = Rc::new(self.search(&words[1..], scope));
        if words.iter().any(|word| word == "-delete") {
            self.find_delete(words, &search, scope);
        }
        if words
            .iter()
            .any(|word| WRITES_A_FILE.contains(&word.as_str()) || word == DYNAMIC_WORD)
        {
            self.may_change_anything(scope);
        }

        let mut rest = words.iter();
        while let Some(action) = rest.find(|arg| RUNS_A_COMMAND.contains(&arg.as_str())) {
            let command = rest.by_ref().take_while(|arg| *arg != ";" && *arg != "+");
            let command: Vec<String> = command.map(|arg| arg.replace("{}", FOUND)).collect();

            let mut scope = ShellState {
                repeats: true,
                search: Some(search.clone()),
                ..scope.clone()
            };
            if action.ends_with("dir") {
                scope.location.folder.push(DYNAMIC_WORD);
            }
            self.deeper(&mut scope, |walker, scope| walker.program(&command, scope));
        }

        let prints_more = words
            .iter()
            .map(String::as_str)
            .any(|word| RUNS_A_COMMAND.contains(&word) || OTHER_OUTPUT.contains(&word));
        self.printed_search = (!prints_more).then_some(search);
    }
}
