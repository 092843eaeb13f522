//! Turns words into arguments, as far as that can be done without running anything.
//!
//! With `B="x y"`, the word `pre$B"$(date)"` has three parts. Each gets its value, and the unquoted `$B` is split at
//! its space. That gives the arguments `prex` and `y…`, where `…` is [`DYNAMIC`] for what `date` will print.

use super::parser;
use super::syntax::*;
use super::walk::{ShellState, Walker};
use crate::classify::DYNAMIC;
use crate::text;

/// The most bytes that a line's words may expand to. It stops a line that doubles a value again and again, as by
/// `a=$a$a`.
pub(super) const MAX_EXPANSION: usize = 8 * parser::MAX_BYTES;

/// Stands for what `mktemp` prints: a path that is not known, but that holds nothing older than the line.
pub(super) const FROM_MKTEMP: &str = "/\0mktemp";

/// The arguments that one or more words expand to.
#[derive(Default)]
pub(super) struct Expansion {
    pub words: Vec<String>,
    /// Something unquoted is computed, and so there may be more words than these.
    pub may_split: bool,
}

/// Where a word stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Argument,
    /// In an assignment or a here-document, where nothing is split.
    Value,
}

/// What one part of a word stands for.
struct Expanded {
    /// Its values, of which `$@` and `{a,b}` have several. `None` if it is only known at run time.
    values: Option<Vec<String>>,
    is_split_at_spaces: bool,
}

/// The arguments of one word, as its parts add to them.
#[derive(Default)]
struct Fields {
    finished: Vec<String>,
    /// The argument being built. `None` until something has been added, since an empty `$A` is no argument and an empty
    /// `"$A"` is one.
    current: Option<String>,
}

impl Fields {
    fn add(&mut self, values: &[String], is_split_at_spaces: bool) {
        // `"$@"` with no parameters is no argument at all, in spite of its quotes.
        if values.is_empty() {
            self.current.take_if(|current| current.is_empty());
        }

        let pieces = values
            .iter()
            .flat_map(|value| value.split(|c: char| is_split_at_spaces && c.is_ascii_whitespace()));
        for (index, piece) in pieces.enumerate() {
            if index > 0 {
                self.finished.extend(self.current.take());
            }
            if !is_split_at_spaces || !piece.is_empty() {
                self.current.get_or_insert_default().push_str(piece);
            }
        }
    }
}

impl Walker<'_> {
    /// Expands `word` to one string, as in an assignment or a here-document.
    pub fn joined(&mut self, word: &Word, scope: &ShellState) -> String {
        self.expand(word, scope, Position::Value).words.join(" ")
    }

    pub fn expand_all(&mut self, words: &[Word], scope: &ShellState) -> Expansion {
        let mut all = Expansion::default();
        for word in words {
            let expansion = self.expand(word, scope, Position::Argument);
            all.words.extend(expansion.words);
            all.may_split |= expansion.may_split;
        }
        all
    }

    /// Expands one word. The commands in its substitutions are judged on the way.
    fn expand(&mut self, word: &Word, scope: &ShellState, position: Position) -> Expansion {
        let mut fields = Fields::default();
        let mut may_split = false;

        for (index, part) in word.0.iter().enumerate() {
            let expanded = match part {
                Part::Text {
                    text,
                    quoted: false,
                } if index == 0 && starts_at_home(text) => self.below_home(&text[1..]),
                _ => self.expand_part(part, scope, position),
            };
            may_split |= expanded.values.is_none() && expanded.is_split_at_spaces;

            let lengths = expanded
                .values
                .iter()
                .flatten()
                .map(|value| value.len() + 1);
            self.expanded += lengths.sum::<usize>();
            match expanded.values {
                Some(values) if self.expanded <= MAX_EXPANSION => {
                    fields.add(&values, expanded.is_split_at_spaces)
                }
                _ => fields.add(&[DYNAMIC.to_string()], expanded.is_split_at_spaces),
            }
        }

        let mut words = fields.finished;
        words.extend(fields.current);
        Expansion { words, may_split }
    }

    fn below_home(&self, rest: &str) -> Expanded {
        let home = self.classifier.facts.variable("HOME");
        Expanded {
            values: home.map(|home| vec![format!("{home}{rest}")]),
            is_split_at_spaces: false,
        }
    }

    fn expand_part(&mut self, part: &Part, scope: &ShellState, position: Position) -> Expanded {
        let is_argument = position == Position::Argument;

        let (values, is_split_at_spaces) = match part {
            Part::Text {
                text,
                quoted: false,
            } if is_argument => (braces(text), false),
            Part::Text { text, .. } => (Some(vec![text.clone()]), false),
            Part::Parameter { name, quoted } => {
                (self.parameter(name, scope), is_argument && !quoted)
            }
            Part::WithFallback {
                name,
                fallback,
                quoted,
            } => {
                let fallback = self.joined(fallback, scope);
                let values = match self.parameter(name, scope) {
                    Some(values) if values.concat().is_empty() => Some(vec![fallback]),
                    values => values,
                };
                (values, is_argument && !quoted)
            }
            Part::Computed { commands, quoted } => {
                self.subshell(commands, scope);
                (
                    self.well_known(commands, scope).map(|value| vec![value]),
                    !quoted,
                )
            }
        };
        Expanded {
            values,
            is_split_at_spaces,
        }
    }

    /// The values of `$name`. `None` if they are only known at run time.
    fn parameter(&self, name: &str, scope: &ShellState) -> Option<Vec<String>> {
        if matches!(name, "@" | "*") {
            return scope.parameters.as_deref().map(<[String]>::to_vec);
        }
        if let Ok(number @ 1..) = name.parse::<usize>() {
            let given = scope.parameters.as_ref()?.get(number - 1);
            return Some(vec![given.map_or(String::new(), String::clone)]);
        }

        let inherited = || self.classifier.facts.variable(name).map(str::to_owned);
        let value = match (name, self.variables.get(name)) {
            ("PATH", _) if scope.keeps_path => inherited(),
            (_, Some(assigned)) => assigned.clone(),
            ("PWD", None) => self.working_directory(scope),
            ("TMPDIR", None) => inherited().or(Some(String::new())),
            ("HOME", None) => inherited(),
            // The host's shell may have variables that our process has not.
            (_, None) => None,
        };
        value.map(|value| vec![value])
    }

    fn working_directory(&self, scope: &ShellState) -> Option<String> {
        let directory = self.classifier.facts.absolute_directory(&scope.location)?;
        Some(text::from_os(directory))
    }

    /// What a command substitution prints, for the few that aliases and scripts use all the time: `mktemp`, `pwd`, and
    /// git asked for its top level or its branch. `None` for any other.
    fn well_known(&self, commands: &[Node], scope: &ShellState) -> Option<String> {
        let [
            Node::Simple(Simple {
                words, assignments, ..
            }),
        ] = commands
        else {
            return None;
        };
        let program = words.first()?.bare().filter(|_| assignments.is_empty())?;
        let args: Option<Vec<&str>> = words[1..].iter().map(Word::bare).collect();

        match (program, args) {
            ("mktemp", _) => Some(FROM_MKTEMP.to_owned()),
            ("pwd", _) => self.working_directory(scope),
            ("git", Some(question)) => self.printed_by_git(&question, scope),
            _ => None,
        }
    }

    fn printed_by_git(&self, question: &[&str], scope: &ShellState) -> Option<String> {
        let facts = self.classifier.facts;
        if question == ["rev-parse", "--show-toplevel"] {
            return facts
                .top_level(&self.location(scope))
                .ok()?
                .map(text::from_os);
        }
        // The branch is not worth asking for where the shim will be told it.
        if self.is_sure_of_shim(scope) {
            return None;
        }

        let location = self.location(scope);
        let prints_branch = match question {
            [name] if !facts.has_command(&location, name).ok()? => {
                let config = facts.config(&location).ok()?;
                let alias = config.get(&format!("alias.{name}"))?;
                let words: Vec<&str> = alias
                    .trim_start_matches("!git ")
                    .split_whitespace()
                    .collect();
                prints_current_branch(&words)
            }
            _ => prints_current_branch(question),
        };
        if !prints_branch {
            return None;
        }
        facts.current_branch(&location).ok()?
    }
}

fn prints_current_branch(question: &[&str]) -> bool {
    let mut words = question.to_vec();
    words.retain(|word| !matches!(*word, "-q" | "--quiet" | "--verify"));
    words.sort_unstable();

    matches!(
        words[..],
        ["--show-current", "branch"]
            | ["--abbrev-ref", "HEAD", "rev-parse"]
            | ["--short", "HEAD", "symbolic-ref"]
    )
}

fn starts_at_home(text: &str) -> bool {
    text == "~" || text.starts_with("~/")
}

/// Expands `a{b,c}d`. With more than one list, the result is left unknown.
fn braces(text: &str) -> Option<Vec<String>> {
    const MAX_BYTES: usize = 4096;
    let lists = text
        .split_once('{')
        .and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let Some((before, (list, after))) = lists else {
        return Some(vec![text.to_owned()]);
    };
    let has_later_list = after.contains(',') && after.contains('}');
    if !list.contains(',') && !has_later_list {
        return Some(vec![text.to_owned()]);
    }

    if list.contains('{') || after.contains('{') || text.len() > MAX_BYTES {
        return None;
    }
    Some(
        list.split(',')
            .map(|item| format!("{before}{item}{after}"))
            .collect(),
    )
}
