//! `find`: the commands that it runs, and how much of its starting points it can reach.
//!
//! Nothing is searched. All that matters is whether the expression picks some files, as `-name '*.orig'` does, or may
//! take a repository's history too, as `-type f` and `-not -name keep` do.

mod expression;
mod history;

use std::rc::Rc;

use self::expression::{RUNS_A_COMMAND, Test, Truth, ends_command, evaluate};
use self::history::Reach;
use super::walk::{Scope, Walker};
use crate::argv::DYNAMIC_WORD;
use crate::classify::Extent;
use crate::model::Location;

/// Stands for `{}`. A path that find fills in starts with a directory, so it can be no option.
pub(super) const FOUND: &str = "./\0";

/// Names of files that programs leave about, and make again.
pub(super) const LITTER: [&str; 4] = ["*.pyc", "*.pyo", ".DS_Store", "Thumbs.db"];
/// With these, what find prints is more than the paths that it has found.
const OTHER_OUTPUT: [&str; 4] = ["-printf", "-fprintf", "-ls", "-files0-from"];
/// The expression is tried once for each starting point. Past this product of their sizes in bytes, it is taken to reach
/// everything.
const MAX_TRIED: usize = 200_000;

#[derive(Clone)]
pub(super) struct Search {
    pub location: Location,
    pub starts: Vec<Start>,
    pub finds_only_build_output: bool,
    /// As xargs does by default, which makes `./My` of `./My Notes/node_modules`.
    pub is_split_at_spaces: bool,
}

#[derive(Clone)]
pub(super) struct Start {
    pub path: String,
    reach: Reach,
}

/// What becomes of a directory that is found.
#[derive(Clone, Copy)]
pub(super) enum FoundDirectories {
    /// As with `-delete` and a plain `rm`.
    StayUnlessEmpty,
    /// As with `rm -r`.
    GoWithTheirContents,
}

impl Start {
    /// How much of it goes when what is found there is deleted.
    pub fn extent(&self, directories: FoundDirectories) -> Extent {
        match (self.reach, directories) {
            (Reach::File, _) | (Reach::Directory, FoundDirectories::GoWithTheirContents) => {
                Extent::Whole
            }
            _ => Extent::Part,
        }
    }
}

/// Skips the options that GNU's and BSD's find take before the starting points. The value of BSD's `-f` is one of those.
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

impl Walker<'_> {
    fn search(&self, args: &[String], scope: &Scope) -> Search {
        let args = after_options(args);
        let is_start = |arg: &&String| !arg.starts_with('-') && *arg != "(" && *arg != "!";
        let (paths, expression) = args.split_at(args.iter().take_while(is_start).count());
        let here = [".".to_owned()];
        let paths = if paths.is_empty() { &here } else { paths };

        let size = |words: &[String]| words.iter().map(|word| word.len() + 1).sum::<usize>();
        let is_too_large = size(paths).saturating_mul(size(expression)) > MAX_TRIED;
        let starts = paths.iter().map(|path| Start {
            path: path.clone(),
            reach: if is_too_large {
                Reach::File
            } else {
                history::reach(&scope.location, path, expression)
            },
        });

        Search {
            location: scope.location.clone(),
            starts: starts.collect(),
            finds_only_build_output: self.finds_only_build_output(expression),
            is_split_at_spaces: false,
        }
    }

    /// Tries the expression on a file of which only one thing is known: it does not have the name of build output.
    fn finds_only_build_output(&self, expression: &[String]) -> bool {
        let facts = self.classifier.facts;
        let is_build_output = |name: &str| LITTER.contains(&name) || facts.is_build_output(name);

        let outcome = evaluate(expression, |test| match test {
            Test::Name(pattern) if is_build_output(pattern.text) => Truth::No,
            _ => Truth::Maybe,
        });
        !outcome.may_act
    }

    pub fn find(&mut self, words: &[String], scope: &Scope) {
        let search = Rc::new(self.search(&words[1..], scope));
        if words.iter().any(|word| word == "-delete") {
            self.find_delete(words, &search, scope);
        }
        let may_write = |word: &String| {
            ["-delete", "-fpr", "-fls", DYNAMIC_WORD]
                .iter()
                .any(|it| word.starts_with(it))
        };
        if words.iter().any(may_write) {
            self.may_change_anything(scope);
        }

        let mut rest = words.iter();
        while let Some(action) = rest.find(|arg| RUNS_A_COMMAND.contains(&arg.as_str())) {
            let command = rest.by_ref().take_while(|arg| !ends_command(arg));
            let command: Vec<String> = command.map(|arg| arg.replace("{}", FOUND)).collect();

            let mut scope = Scope {
                repeats: true,
                search: Some(search.clone()),
                ..scope.clone()
            };
            if action.ends_with("dir") {
                scope.location.folder.push(DYNAMIC_WORD);
            }
            self.deeper(&mut scope, |walker, scope| walker.program(&command, scope));
        }

        let prints_more = |word: &String| {
            RUNS_A_COMMAND.contains(&word.as_str()) || OTHER_OUTPUT.contains(&word.as_str())
        };
        self.printed_search = (!words.iter().any(prints_more)).then_some(search);
    }
}
