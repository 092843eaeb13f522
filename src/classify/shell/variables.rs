//! The variables of a line: which values are known, and which reach git and gh.
//!
//! A value is known while a single assignment, sure to have run, accounts for it. In `cd x && D=/tmp/d && rm -rf $D` it
//! is known to the end of the `&&` chain, and no further, since a failed `cd` would skip the assignment.

use super::expand::FROM_MKTEMP;
use super::syntax::*;
use super::walk::{ShellState, Walker, mentions_tool};
use crate::classify::DYNAMIC;
use crate::classify::git::is_hook_switch;
use crate::model::Tool;

impl Walker<'_> {
    /// Forgets the values that were assigned after the first `count` assignments.
    pub fn forget_assignments_after(&mut self, count: usize) {
        for name in self.assigned.drain(count.min(self.assigned.len())..) {
            self.variables.insert(name, None);
        }
    }

    /// Whether `word` may expand to the name of git or gh: it mentions one, or a variable whose value does.
    pub fn may_name_tool(&self, word: &Word) -> bool {
        // The inside of `${list[@]}` is text.
        let has_suspect = |text: &str| {
            text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .any(|name| self.suspects.contains(name))
        };
        word.0.iter().any(|part| match part {
            Part::Text { text, .. } | Part::Parameter { name: text, .. } => {
                mentions_tool(text) || has_suspect(text)
            }
            Part::WithFallback { name, fallback, .. } => {
                mentions_tool(name) || has_suspect(name) || self.may_name_tool(fallback)
            }
            Part::Computed { commands, .. } => self.may_print_tool(commands),
        })
    }

    fn may_print_tool(&self, nodes: &[Node]) -> bool {
        nodes.iter().any(|node| match node {
            // `$(git rev-parse --show-toplevel)/run` uses git, but does not name it.
            Node::Simple(Simple { words, .. }) => {
                words.iter().skip(1).any(|word| self.may_name_tool(word))
            }
            Node::Data(_, words) => words.iter().any(|word| self.may_name_tool(word)),
            Node::Subshell(nodes)
            | Node::Conditional(nodes)
            | Node::Optional(nodes)
            | Node::Loop(nodes) => self.may_print_tool(nodes),
            Node::Pipeline(stages) => stages.iter().any(|stage| self.may_print_tool(stage)),
            Node::Function(..) => false,
        })
    }

    /// Follows the assignment `name=value`. `name` may end in `+` or `[i]`, and `source` is the value before expansion.
    pub fn assign(
        &mut self,
        name: String,
        value: String,
        source: &Word,
        exported: bool,
        scope: &mut ShellState,
    ) {
        let variable = name.split(['[', '+']).next().unwrap_or(&name).to_owned();
        if self.may_name_tool(source) {
            self.suspects.insert(variable.clone());
        }

        self.loop_lists.retain(|(looped, _)| *looped != variable);
        let earlier = self.variables.get(&variable);
        // If `T=$(mktemp -d)` is skipped, T is empty or is an earlier such path.
        let is_temporary =
            value == FROM_MKTEMP && earlier.is_none_or(|it| it.as_deref() == Some(FROM_MKTEMP));
        let is_known = variable == name && (is_temporary || (!scope.optional && earlier.is_none()));
        self.variables
            .insert(variable.clone(), is_known.then(|| value.clone()));
        if is_known && !is_temporary {
            self.assigned.push(variable.clone());
        }

        if exported || variable == "PATH" || self.classifier.facts.variable(&variable).is_some() {
            let appends_to_path = name == "PATH+" && value.starts_with(':');
            if !appends_to_path {
                self.export(variable, value, scope);
            }
        }
    }

    /// Notes that later commands get this variable in their environment. A PATH that may hide the shims clears
    /// `keeps_path`.
    pub fn export(&self, name: String, value: String, scope: &mut ShellState) {
        scope.keeps_path &= name != "PATH" || self.leads_to_shims(&value, scope);
        // Only these bear on a verdict. Others, such as LD_PRELOAD, must not reach the git that answers our questions.
        let steers = [
            "GIT_CONFIG",
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GH_HOST",
            "GH_REPO",
            "HOME",
            "XDG_CONFIG_HOME",
        ];
        let is_hook_switch = is_hook_switch(&name) && !value.contains(DYNAMIC);
        if (is_hook_switch || steers.iter().any(|start| name.starts_with(start)))
            && scope.location.variables.len() < 256
        {
            scope.location.variables.push((name, value));
        }
    }

    /// Whether `path` is the PATH we know, with neither git nor gh in the folders put before it.
    fn leads_to_shims(&self, path: &str, scope: &ShellState) -> bool {
        let Some(known) = self.classifier.facts.variable("PATH") else {
            return false;
        };
        let lacks_tools = |folder: &str| {
            !folder.contains(DYNAMIC)
                && !Tool::BOTH.iter().any(|tool| {
                    self.classifier
                        .facts
                        .exists(&scope.location, &format!("{folder}/{}", tool.name()))
                })
        };
        format!(":{path}:")
            .split_once(&format!(":{known}:"))
            .is_some_and(|(before, _)| before.split(':').skip(1).all(lacks_tools))
    }
}
