//! Code that the walk cannot read: it does not parse, is past a limit, is computed at run time, or lies in a file.
//!
//! Such code may change anything. The line is `shell.unreadable` only if that code could also run git or gh past the
//! shim, since the shim judges whatever reaches it.

use super::{ShellState, Walker};
use crate::classify::shell::parser::Unreadable;
use crate::classify::shell::rules;
use crate::classify::{DYNAMIC, DYNAMIC_WORD, Finding};
use crate::model::Tool;
use crate::text::last_name;

/// A script with none of these in it cannot go past the shim.
const WAYS_PAST_SHIM: [&str; 3] = ["/git", "/gh", "PATH"];

pub fn mentions_tool(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| word.eq_ignore_ascii_case("git") || word.eq_ignore_ascii_case("gh"))
}

pub fn is_computed_name(program: &str) -> bool {
    last_name(program).contains(DYNAMIC)
}

/// Whether `text` has a path to git or gh in it, such as `/usr/bin/git`.
pub(super) fn mentions_path(text: &str) -> bool {
    text.split(|c: char| c.is_whitespace() || "'\"();|&`".contains(c))
        .any(|word| word.contains("bin/") && Tool::from_program(word).is_some())
}

impl Walker<'_> {
    /// Notes that a part of `script` could not be parsed.
    pub(super) fn unparsed(&mut self, script: &str, problem: Unreadable, scope: &ShellState) {
        self.runs_unknown_code(scope);
        let stays_behind_shim =
            self.is_sure_of_shim(scope) && !WAYS_PAST_SHIM.iter().any(|mark| script.contains(mark));
        if stays_behind_shim || !mentions_tool(script) {
            return;
        }
        match problem {
            Unreadable::Syntax => {
                self.unreadable(scope, "it mentions git or gh, and is not valid shell")
            }
            Unreadable::PastLimit => self.past_limit(scope),
        }
    }

    fn runs_unknown_code(&mut self, scope: &ShellState) {
        self.does_more = true;
        self.may_change_anything(scope);
    }

    /// Notes that a limit cut the walk short, so that the rest of the line could do anything.
    pub(super) fn past_limit(&mut self, scope: &ShellState) {
        self.runs_unknown_code(scope);
        if self.mentions_tool {
            self.unreadable(
                scope,
                "it mentions git or gh, and is past the limits of 1 MiB, 64 levels and 20,000 commands",
            );
        }
    }

    /// Whether both `git` and `gh`, called by those bare names, would reach the shim.
    pub fn is_sure_of_shim(&self, scope: &ShellState) -> bool {
        scope.keeps_path
            && Tool::BOTH
                .iter()
                .all(|tool| self.classifier.facts.is_shimmed(tool.name()))
    }

    /// Notes a script or a command name that is only known at run time. The line is unreadable if that could be git or
    /// gh past the shim.
    pub fn computed_code(&mut self, scope: &ShellState) {
        self.runs_unknown_code(scope);
        if self.mentions_path || (self.mentions_tool && !self.is_sure_of_shim(scope)) {
            self.unreadable(
                scope,
                "it mentions git or gh, and runs code that is only known at run time",
            );
        }
    }

    /// Notes that a shell runs or sources `file`. A script file is another program, and is not read. Only one on stdin
    /// is walked, since this very line may supply its text.
    pub fn script_file(&mut self, file: &str, scope: &mut ShellState) {
        self.runs_unknown_code(scope);
        if matches!(file, "-" | "/dev/stdin" | "/dev/fd/0") {
            scope.parameters = None;
            let script = scope.stdin.take();
            self.code(script.as_deref().unwrap_or(DYNAMIC_WORD), scope);
        } else if file == DYNAMIC_WORD && self.mentions_path {
            self.computed_code(scope);
        }
    }

    /// Records `shell.unreadable` on a stand-in command `sh`, unless the last command is already that.
    pub(super) fn unreadable(&mut self, scope: &ShellState, why: &str) {
        if self.commands.last().is_none_or(|last| last.program != "sh") {
            let finding = Finding::new(&rules::UNREADABLE).because(why);
            self.flag(scope, &["sh".to_owned()], finding);
        }
    }
}
