//! Follows a parsed line as the shell would, keeping track of what is known without running anything.
//!
//! What is known is kept in two places. A [`ShellState`] is what the shell is like at one command. It is cloned for a
//! subshell, so in `(cd a); git push` the push is judged where the line started. The [`Walker`] is one for the whole
//! line, and collects the results and the effects that outlast a subshell, such as a change of branch.
//!
//! A change here must keep to these rules:
//!
//! - Every command that may run is walked: each branch of an `if`, a loop's body, a function that is never called.
//! - A value that is not certain becomes [`DYNAMIC`]. A wrong value would have another command judged than the one that
//!   runs.
//! - Whatever may hide the shims on PATH must clear `keeps_path`, or a command is left to a shim that never sees it.
//! - Code that can lead to more code (a function, `eval`, a wrapper) is entered through [`Walker::deeper`], which ends
//!   the walk at its limits.
//!
//! This file walks the lists, pipelines and loops. `simple` walks one command, and `unseen` deals with code that cannot
//! be read.

mod simple;
mod unseen;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use self::unseen::mentions_path;
pub(super) use self::unseen::{is_computed_name, mentions_tool};
use super::commits::PendingCommits;
use super::directories::Directories;
use super::expand::MAX_EXPANSION;
use super::filters::passes_lines_on;
use super::find::Search;
use super::named::NamedFiles;
use super::syntax::*;
use super::tool::{Changes, Made};
use super::writes::MAX_LOOKS;
use super::{Command, Script, parser};
use crate::classify::stakes::without_computed_words;
use crate::classify::{Assessment, Canonical, Classifier, Finding};
use crate::model::{Footprint, Location};
use crate::text::last_name;

/// What is known of the shell at one command. Parameters of this type are named `scope`.
#[derive(Clone)]
pub(super) struct ShellState {
    /// The working directory, and the exported variables that bear on a verdict.
    pub location: Location,
    /// `$1` and so on, where they are known.
    pub parameters: Option<Rc<[String]>>,
    /// PATH is still the one that the shims are first on.
    pub keeps_path: bool,
    /// The text of the command's here-document or here-string, which a shell would run as its script.
    pub stdin: Option<Rc<str>>,
    /// An unquoted expansion in the current command may become several words.
    pub may_split: bool,
    /// A loop, `xargs` or `find` may run the command many times.
    pub repeats: bool,
    /// The command runs only if what comes before it succeeds, or in a copy of the shell.
    pub conditional: bool,
    /// The command may be skipped even if nothing fails: it follows `||`, or is in an `if`, a `case` or a loop.
    pub optional: bool,
    pub directories: Directories,
    /// The `find` whose paths the command is given, by `-exec` or through `xargs`.
    pub search: Option<Rc<Search>>,
    /// The `find` whose paths are piped to the command, if that is `xargs`.
    pub piped_search: Option<Rc<Search>>,
}

/// The walk of one line: what it has found so far, and what earlier commands mean for later ones.
pub(super) struct Walker<'a> {
    pub classifier: &'a Classifier<'a>,
    pub commands: Vec<Command>,
    /// The footprints of redirections, and of the programs that are not among `commands`.
    pub footprints: Vec<(Location, Footprint)>,
    /// The directories for which `footprints` already has [`Footprint::Everything`].
    pub changed_directories: BTreeSet<PathBuf>,
    /// Where the line starts.
    pub start: PathBuf,
    /// Besides git and gh, the line may so far have written a file or run a program that is more than a text filter.
    pub does_more: bool,
    /// The word `git` or `gh` is somewhere in the line or its parameters.
    mentions_tool: bool,
    /// The line has a path to git or gh in it, which computed code could run past the shim.
    mentions_path: bool,
    /// What the line has changed so far in each repository, by its `repository_key`.
    pub changes: BTreeMap<PathBuf, Changes>,
    /// The variables that the line sets. A value is `None` unless a single assignment, sure to run, accounts for it.
    pub variables: BTreeMap<String, Option<String>>,
    /// Variables whose value mentions git or gh.
    pub suspects: BTreeSet<String>,
    /// The variables with a known value, in the order of their assignments.
    pub assigned: Vec<String>,
    /// The `for` loops that the walk is in: each one's variable, and its list.
    pub loop_lists: Vec<(String, Vec<String>)>,
    pub pending_commits: PendingCommits,
    /// The last `find`, if it prints its paths and nothing else.
    pub printed_search: Option<Rc<Search>>,
    /// How many paths have been looked at on disk, to be held against [`MAX_LOOKS`].
    pub looks: usize,
    /// An earlier git or gh command writes or fetches.
    pub has_changed_repository: bool,
    pub made: Made,
    /// The functions that the line defines: each one's body, and whether it has been called.
    functions: BTreeMap<String, (Rc<[Node]>, bool)>,
    /// How many bytes its words have expanded to, to be held against [`MAX_EXPANSION`].
    pub expanded: usize,
    pub named_files: Vec<NamedFiles>,
    /// How many paths have been looked at for `named_files`, which has a limit of its own.
    pub named_paths: usize,
}

/// Whether `node` is `[ … ]`, `test …` or the end of a compound command such as `[[ … ]]`. Unlike other commands, a
/// test is not expected to succeed.
fn is_test(node: &Node) -> bool {
    match node {
        Node::Simple(simple) => {
            matches!(
                simple.words.first().and_then(Word::bare),
                // The redirections of `[[ … ]]` follow it as a command with no words.
                None | Some("[" | "test")
            ) && simple.assignments.is_empty()
        }
        _ => false,
    }
}

/// Who runs a script.
pub(super) enum Runner {
    AgentsShell,
    /// git puts its own directory first on PATH, and passes these as `$1` and so on.
    Git {
        parameters: Vec<String>,
    },
}

impl<'a> Walker<'a> {
    /// Walks all of `script`, which starts at `location`, and returns what was found.
    pub fn run(
        classifier: &'a Classifier<'a>,
        location: &Location,
        script: &str,
        runner: Runner,
    ) -> Script {
        let (parameters, keeps_path) = match runner {
            Runner::AgentsShell => (None, true),
            Runner::Git { parameters } => (Some(parameters), false),
        };

        let mut walker = Self {
            classifier,
            commands: Vec::new(),
            footprints: Vec::new(),
            changed_directories: BTreeSet::new(),
            start: location.effective_folder(),
            does_more: false,
            mentions_tool: mentions_tool(script)
                || parameters.iter().flatten().any(|word| mentions_tool(word)),
            mentions_path: mentions_path(script),
            changes: BTreeMap::new(),
            variables: BTreeMap::new(),
            suspects: BTreeSet::new(),
            assigned: Vec::new(),
            loop_lists: Vec::new(),
            pending_commits: PendingCommits::default(),
            printed_search: None,
            looks: 0,
            has_changed_repository: false,
            made: Made::Nothing,
            functions: BTreeMap::new(),
            expanded: 0,
            named_files: Vec::new(),
            named_paths: 0,
        };
        let parameters = parameters.map(Rc::from);
        let mut scope = ShellState {
            location: location.clone(),
            parameters,
            keeps_path,
            stdin: None,
            may_split: false,
            repeats: false,
            conditional: false,
            optional: false,
            directories: Directories::default(),
            search: None,
            piped_search: None,
        };
        walker.script(script, &mut scope);

        // A function that this line only defines may be called by a later one.
        let uncalled: Vec<_> = walker
            .functions
            .values()
            .filter(|(_, called)| !called)
            .map(|(body, _)| body.clone())
            .collect();
        for body in uncalled {
            walker.nodes(
                &body,
                &mut ShellState {
                    parameters: None,
                    conditional: true,
                    optional: true,
                    ..scope.clone()
                },
            );
        }

        let of_programs = walker.footprints.into_iter().map(without_computed_words);
        let mut footprints = Vec::from_iter(of_programs);
        for command in &walker.commands {
            footprints.extend(command.assessment.footprints());
        }
        footprints.retain(|(location, _)| !location.is_computed());
        Script {
            commands: walker.commands,
            footprints,
            does_more: walker.does_more,
            named_files: walker.named_files,
        }
    }

    /// Parses and walks `script`.
    pub fn script(&mut self, script: &str, scope: &mut ShellState) {
        let (nodes, problem) = parser::parse(script);
        self.nodes(&nodes, scope);
        if let Some(problem) = problem {
            self.unparsed(script, problem, scope);
        }
    }

    /// Records a command other than git and gh, with `finding`.
    pub fn flag(
        &mut self,
        scope: &ShellState,
        words: &[String],
        finding: Finding,
    ) -> &mut Assessment {
        let assessment = self.list(scope, words);
        assessment.push(finding);
        assessment
    }

    /// Lists a command that has no finding so far. It is dropped if it gets none.
    pub fn list(&mut self, scope: &ShellState, words: &[String]) -> &mut Assessment {
        let (program, args) = (words[0].clone(), words[1..].to_vec());
        let mut assessment = Assessment::default();
        assessment
            .commands
            .push(Canonical::new(last_name(&program), &args, &scope.location));

        let at = self.commands.len();
        self.commands.push(Command {
            program,
            args,
            location: scope.location.clone(),
            shimmed: false,
            repeats: scope.repeats,
            assessment,
        });
        &mut self.commands[at].assessment
    }

    /// Runs `job` one level deeper. Past the limits on depth, commands or expansion it notes that instead.
    pub fn deeper(&mut self, scope: &mut ShellState, job: impl FnOnce(&mut Self, &mut ShellState)) {
        let classifier = self.classifier;
        if self.expanded > MAX_EXPANSION || classifier.nested(|| job(self, scope)).is_none() {
            self.past_limit(scope);
        }
    }

    /// Whether an earlier command of the line may have changed what this one finds.
    pub fn has_changed_things(&self) -> bool {
        self.does_more || self.has_changed_repository
    }

    /// Walks `nodes` in a copy of the shell. Their `cd` ends with them, and what they assign is unknown afterwards.
    pub fn subshell(&mut self, nodes: &[Node], scope: &ShellState) {
        let assignments = self.assigned.len();
        self.nodes(
            nodes,
            &mut ShellState {
                conditional: true,
                ..scope.clone()
            },
        );
        self.forget_assignments_after(assignments);
    }

    /// Walks each stage as a subshell, and carries the search of a `find` along to an `xargs`.
    fn pipeline(&mut self, stages: &[Vec<Node>], scope: &ShellState) {
        let mut piped_search = None;
        for stage in stages {
            // In a longer stage, other commands may print or read too.
            let only_command = match &stage[..] {
                [Node::Simple(simple)] => Some(simple),
                _ => None,
            };
            let program = only_command.and_then(Simple::program_name);
            if only_command.is_some_and(passes_lines_on) {
                self.subshell(stage, scope);
                continue;
            }
            let scope = ShellState {
                piped_search: piped_search.filter(|_| program == Some("xargs")),
                ..scope.clone()
            };

            self.printed_search = None;
            self.subshell(stage, &scope);
            piped_search = self.printed_search.take();
            piped_search.take_if(|_| program != Some("find"));
        }
    }

    /// Walks a list of commands, one `&&` chain at a time. What a chain assigns after its first command is known only
    /// to the chain's end.
    pub fn nodes(&mut self, nodes: &[Node], scope: &mut ShellState) {
        for chain in nodes.chunk_by(|_, next| matches!(next, Node::Conditional(_))) {
            self.node(&chain[0], scope);

            let assignments = self.assigned.len();
            let after_test = is_test(&chain[0]).then(|| scope.clone());
            for node in &chain[1..] {
                self.node(node, scope);
            }
            // A test may well fail, and skip a `cd` in its chain. Other commands are expected to succeed.
            if let Some(before) = after_test {
                scope.may_still_be_as(&before);
            }
            self.forget_assignments_after(assignments);
        }
    }

    fn node(&mut self, node: &Node, scope: &mut ShellState) {
        match node {
            Node::Simple(simple) if simple.program_name() == Some("rm") => {
                self.rm_for_each_item(simple, scope)
            }
            Node::Simple(simple) => self.simple(simple, scope),
            Node::Subshell(nodes) => self.subshell(nodes, scope),
            Node::Pipeline(stages) => self.pipeline(stages, scope),
            Node::Conditional(nodes) | Node::Optional(nodes) | Node::Loop(nodes) => {
                let outer = scope.clone();
                let may_be_skipped = !matches!(node, Node::Conditional(_));
                scope.conditional = true;
                scope.optional |= may_be_skipped;
                scope.repeats |= matches!(node, Node::Loop(_));
                match node {
                    Node::Loop(_) => self.walk_loop(nodes, scope),
                    _ => self.nodes(nodes, scope),
                }

                scope.conditional = outer.conditional;
                scope.optional = outer.optional;
                scope.repeats = outer.repeats;
                if may_be_skipped {
                    scope.may_still_be_as(&outer);
                }
            }
            Node::Data(_, words) => drop(self.expand_all(words, scope)),
            Node::Function(name, body) => {
                // A function that is redefined may have run in between, through a loop or a trap.
                if let Some((earlier, false)) =
                    self.functions.insert(name.clone(), (body.clone(), false))
                {
                    self.deeper(&mut scope.clone(), |walker, scope| {
                        walker.nodes(&earlier, scope)
                    });
                }
            }
        }
    }

    /// Walks a loop's body once, with its variable unknown. The list of a `for` is kept for [`Self::rm_for_each_item`].
    fn walk_loop(&mut self, nodes: &[Node], scope: &mut ShellState) {
        let [Node::Data(Some(variable), list), body @ ..] = nodes else {
            return self.nodes(nodes, scope);
        };
        if list.iter().any(|word| self.may_name_tool(word)) {
            self.suspects.insert(variable.clone());
        }

        // With no list, a loop runs over the script's arguments.
        let items = self.expand_all(list, scope).words;
        if !items.is_empty() {
            self.loop_lists.push((variable.clone(), items));
        }
        self.variables.insert(variable.clone(), None);
        self.nodes(body, scope);
        self.loop_lists.retain(|(looped, _)| looped != variable);
    }

    /// Judges an `rm` once for each item of the `for` loops whose variables it uses. Otherwise `for d in dist /tmp/x;
    /// do rm -r "$d"; done` would be stopped for its unknown target.
    fn rm_for_each_item(&mut self, rm: &Simple, scope: &mut ShellState) {
        let used = self
            .loop_lists
            .iter()
            .position(|(variable, _)| rm.words.iter().any(|word| word.uses(variable)));
        let Some(at) = used else {
            return self.simple(rm, scope);
        };

        let (variable, items) = self.loop_lists.remove(at);
        for item in &items {
            if self.looks > MAX_LOOKS {
                // With the variable unknown, this stands for all the rest.
                self.variables.insert(variable.clone(), None);
                self.simple(rm, scope);
                break;
            }
            self.looks += 1;
            self.variables.insert(variable.clone(), Some(item.clone()));
            self.rm_for_each_item(rm, scope);
        }
        self.variables.insert(variable.clone(), None);
        self.loop_lists.push((variable, items));
    }
}
