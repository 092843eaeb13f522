//! One simple command: its redirections, its assignments, and then what its expanded words run.

use super::{ShellState, Walker, is_computed_name};
use crate::classify::DYNAMIC;
use crate::classify::shell::expand::Expansion;
use crate::classify::shell::parser::is_declaration;
use crate::classify::shell::syntax::Simple;
use crate::model::{Fate, Tool};

impl Walker<'_> {
    pub(super) fn simple(&mut self, simple: &Simple, scope: &mut ShellState) {
        let inputs = self.redirect(simple, scope);
        let bodies: Vec<String> = simple
            .bodies
            .iter()
            .filter_map(|body| body.get())
            .map(|body| self.joined(body, scope))
            .collect();
        let assigned: Vec<(String, String)> = simple
            .assignments
            .iter()
            .map(|(name, value)| (name.clone(), self.joined(value, scope)))
            .collect();
        let Expansion { words, may_split } = self.expand_all(&simple.words, scope);
        self.note_named_files(&words, &inputs, scope);

        let Some(first) = words.first().filter(|first| !is_declaration(first)) else {
            return self.declare(simple, assigned, &words, scope);
        };
        if is_computed_name(first) {
            if self.may_name_tool(&simple.words[0]) {
                self.unreadable(
                    scope,
                    "the name of its program is only known at run time, and may be git or gh",
                );
            }
            self.may_change_anything(scope);
            let inner = ShellState {
                may_split,
                ..scope.clone()
            };
            return self.other_program(first, &words[1..], &inner);
        }

        // The assignments before a command hold only for that command.
        let mut inner = ShellState {
            stdin: bodies.last().map(|body| body.as_str().into()),
            may_split,
            ..scope.clone()
        };
        for (name, value) in assigned {
            self.export(name, value, &mut inner);
        }
        let has_kept_path = inner.keeps_path;
        let exported_before = inner.location.variables.len();
        self.deeper(&mut inner, |walker, scope| walker.command(&words, scope));

        // Only functions and the shell's own commands, such as `cd` and `eval`, change these.
        let exported = inner.location.variables.into_iter().skip(exported_before);
        scope.location.variables.extend(exported);
        (scope.location.folder, scope.parameters) = (inner.location.folder, inner.parameters);
        scope.directories = inner.directories;
        // A PATH that was assigned for this command alone is gone again.
        scope.keeps_path &= inner.keeps_path || !has_kept_path;
    }

    /// Notes what the redirections of `simple` write, and returns the files that they read.
    fn redirect(&mut self, simple: &Simple, scope: &mut ShellState) -> Vec<String> {
        let inputs = self.expand_all(&simple.inputs, scope).words;
        let outputs = self.expand_all(&simple.outputs, scope).words;
        for file in &outputs {
            self.writes(file, Fate::Overwritten, scope);
        }
        let has_file = inputs
            .iter()
            .chain(&outputs)
            .any(|file| file != "/dev/null");
        self.does_more |= has_file;
        if has_file || !simple.bodies.is_empty() {
            // Its input may come from there instead.
            scope.piped_search = None;
        }
        inputs
    }

    /// Walks a command that only sets variables: `A=1`, with no `words`, or a declaration such as `export A=1 B`.
    /// `assigned` are its assignments, expanded.
    fn declare(
        &mut self,
        simple: &Simple,
        assigned: Vec<(String, String)>,
        words: &[String],
        scope: &mut ShellState,
    ) {
        for ((name, value), (_, source)) in assigned.into_iter().zip(&simple.assignments) {
            self.assign(name, value, source, !words.is_empty(), scope);
        }
        for name in words.iter().skip(1).filter(|name| *name != "PATH") {
            if let Some(value) = self.variables.get(name).cloned() {
                self.export(name.clone(), value.unwrap_or(DYNAMIC.into()), scope);
            }
        }
    }

    /// Runs expanded `words` as a function of the line's, as a builtin that changes the shell, or else as a program.
    fn command(&mut self, words: &[String], scope: &mut ShellState) {
        if let Some((body, called)) = self.functions.get_mut(&words[0]) {
            *called = true;
            let body = body.clone();
            let outer = scope.parameters.replace(words[1..].into());
            self.nodes(&body, scope);
            scope.parameters = outer;
            // The definition may have been conditional, which would leave the program of that name in force.
            if Tool::from_program(&words[0]).is_none() {
                return;
            }
        }
        match words[0].as_str() {
            "cd" | "pushd" | "popd" => self.change_directory(words, scope),
            "shift" | "set" => scope.parameters = None,
            "read" | "unset" | "mapfile" | "getopts" | "printf" => {
                for name in &words[1..] {
                    self.variables.insert(name.clone(), None);
                    self.loop_lists.retain(|(looped, _)| looped != name);
                }
                scope.keeps_path &= !words.iter().any(|word| word == "PATH");
            }
            _ => self.program(words, scope),
        }
    }
}
