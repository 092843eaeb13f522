//! `rm -r` and `find -delete`, by what they would delete.
//!
//! Each operand is expanded as the shell would, and each path is looked at. `rm -rf node_modules /tmp/x` stakes nothing.
//! `rm -rf src` is saved first, like a discard. `rm -rf ~/notes` and `rm -rf "$DIR"` are lost. Without `-f`, and through
//! `find`, only HOME, the workspace and a `.git` are hazards, though what lies in a work tree is saved all the same.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::expand::FROM_MKTEMP;
use super::find::{FOUND, FoundDirectories, LITTER, Search};
use super::rules::{REMOVE, REMOVE_TREE};
use super::walk::{Scope, Walker};
use crate::argv::DYNAMIC;
use crate::argv::git::{Order, parse_with};
use crate::classify::stakes::commits_in_words;
use crate::classify::{Contents, Extent, Finding};
use crate::model::{Fate, Footprint, Location, Stakes, Target};
use crate::text;

/// Past this many, the matches of a pattern are judged by their directory.
const MAX_MATCHES: usize = 200;
/// How many paths one line may have looked at. Any more are not known.
const MAX_LOOKS: usize = 5000;

/// What one command would delete.
pub(super) struct Removal {
    stakes: Stakes,
    at_stake: Vec<String>,
    /// It takes HOME, the workspace or a repository's history.
    is_vital: bool,
    operands: Vec<String>,
    /// The paths to be saved, by their work tree.
    saved: BTreeMap<PathBuf, Vec<String>>,
}

/// An earlier `mv` of the line, which puts at `destination` what is not there yet.
pub(super) struct Move {
    location: Location,
    sources: Vec<String>,
    destination: PathBuf,
}

impl Removal {
    pub fn of(operands: &[&str]) -> Self {
        Self {
            stakes: Stakes::Nothing,
            at_stake: Vec::new(),
            is_vital: false,
            operands: operands.iter().map(|it| it.replace(DYNAMIC, "…")).collect(),
            saved: BTreeMap::new(),
        }
    }

    fn loses(&mut self, description: String) {
        self.stakes = Stakes::Lost;
        self.at_stake.push(description);
    }

    fn add(&mut self, shown: &str, contents: Contents) {
        self.is_vital |= matches!(
            contents,
            Contents::Home
                | Contents::Workspace
                | Contents::GitDirectory
                | Contents::Unpushed { .. }
        );
        match contents {
            Contents::Absent | Contents::Regenerable | Contents::Temporary => {}
            Contents::Scratch => self.stakes = self.stakes.max(Stakes::Scratch),
            Contents::InWorkTree { top, path } => {
                self.stakes = self.stakes.max(Stakes::Saved);
                self.saved.entry(top).or_default().push(text::from_os(path));
            }
            Contents::Home => self.loses(format!("{shown}, which holds the home directory")),
            Contents::Workspace => self.loses(format!("{shown}, which holds the workspace")),
            Contents::GitDirectory => {
                self.loses(format!("{shown}, which holds a repository's history"))
            }
            Contents::Elsewhere => self.loses(format!(
                "{shown}, which is in no work tree and so cannot be saved"
            )),
            Contents::Unpushed {
                top,
                commits,
                files,
            } => {
                let work = if commits.is_empty() {
                    format!("files that no commit holds: {}", text::some_of(&files))
                } else {
                    commits_in_words(&commits, "found on no remote")
                };
                self.loses(format!(
                    "the repository {}, with {work}",
                    text::from_os(top)
                ));
            }
        }
    }
}

impl Walker<'_> {
    pub fn rm(&mut self, words: &[String], scope: &Scope) {
        let parsed = parse_with("r|recursive R| f|force", Order::Anywhere, &words[1..]);
        let is_recursive = parsed.any(&["recursive", "R"]);
        let directories = if is_recursive {
            FoundDirectories::GoWithTheirContents
        } else {
            FoundDirectories::StayUnlessEmpty
        };

        let mut removal = Removal::of(&parsed.operands);
        for operand in &parsed.operands {
            match &scope.search {
                Some(search) if *operand == FOUND => {
                    let may_take_more = is_recursive && search.is_split_at_spaces;
                    if may_take_more || !search.finds_only_build_output {
                        self.weigh_search(search, directories, &mut removal);
                    }
                }
                _ if is_recursive => self.weigh_operand(operand, scope, &mut removal),
                _ => {}
            }
        }

        let is_hazard = (is_recursive && parsed.on("force")) || removal.is_vital;
        self.report_removal(words, scope, removal, is_hazard);
    }

    pub fn find_delete(&mut self, words: &[String], search: &Search, scope: &Scope) {
        let starts: Vec<&str> = search.starts.iter().map(|it| it.path.as_str()).collect();
        let mut removal = Removal::of(&starts);
        if !search.finds_only_build_output {
            self.weigh_search(search, FoundDirectories::StayUnlessEmpty, &mut removal);
        }

        let is_hazard = removal.is_vital;
        self.report_removal(words, scope, removal, is_hazard);
    }

    pub fn note_move(&mut self, args: &[String], scope: &Scope) {
        let parsed = parse_with("t|target-directory= S|suffix=", Order::Anywhere, args);
        let mut sources = crate::classify::owned(&parsed.operands);
        let named = parsed.value("target-directory").map(str::to_owned);

        if let Some(destination) = named.or_else(|| sources.pop()) {
            self.moves.push(Move {
                location: scope.location.clone(),
                sources,
                destination: scope.location.resolve(destination.trim_start_matches("./")),
            });
        }
    }

    fn report_removal(
        &mut self,
        words: &[String],
        scope: &Scope,
        removal: Removal,
        is_hazard: bool,
    ) {
        let finding = if is_hazard {
            Finding::new(&REMOVE_TREE)
                .staking(removal.stakes)
                .describing(removal.at_stake)
        } else if !removal.saved.is_empty() {
            Finding::new(&REMOVE)
        } else {
            return;
        };

        let target = Target::default().with_paths(removal.operands);
        let assessment = self.flag(scope, words, finding.on(target));
        assessment.touches_only_scratch = removal.stakes == Stakes::Scratch;
        for (top, paths) in removal.saved {
            assessment.may_change(&Location::at(top), Footprint::Paths(Fate::Deleted, paths));
        }
    }

    fn weigh_search(
        &mut self,
        search: &Search,
        directories: FoundDirectories,
        removal: &mut Removal,
    ) {
        for start in &search.starts {
            let extent = start.extent(directories);
            self.weigh(&search.location, &start.path, extent, removal);
        }
    }

    fn weigh_operand(&mut self, operand: &str, scope: &Scope, removal: &mut Removal) {
        self.weigh(&scope.location, operand, Extent::Whole, removal);

        // In `cd missing; rm -rf *`, it is the directory before the `cd` that is emptied.
        let known = &scope.directories;
        let if_cd_fails = known.if_cd_fails.iter().filter(|_| !scope.conditional);
        for directory in if_cd_fails.chain(&known.if_cd_is_skipped) {
            self.weigh(&Location::at(directory), operand, Extent::Whole, removal);
        }

        let path = scope.location.resolve(operand.trim_start_matches("./"));
        let is_related =
            |it: &&Move| it.destination.starts_with(&path) || path.starts_with(&it.destination);
        let mut moved = Vec::new();
        for earlier in self.moves.iter().rev().take(MAX_MATCHES).filter(is_related) {
            moved.extend(
                earlier
                    .sources
                    .iter()
                    .map(|it| (earlier.location.clone(), it.clone())),
            );
        }
        for (location, source) in moved {
            self.weigh(&location, &source, Extent::Whole, removal);
        }
    }

    fn weigh(&mut self, location: &Location, operand: &str, extent: Extent, removal: &mut Removal) {
        let facts = self.classifier.facts;
        let whole = text::from_os(location.resolve(operand));
        let here = Location::default();
        if operand.is_empty() || self.is_throwaway(&whole) {
            return;
        }

        self.looks += 1;
        if whole.contains(DYNAMIC) || self.looks > MAX_LOOKS {
            return self.weigh_unknown(location, operand, removal);
        }
        if !operand.contains(['*', '?', '[']) || facts.exists(&here, &whole) {
            return self.look_at(location, operand, extent, removal);
        }
        self.weigh_pattern(location, operand, extent, removal);
    }

    fn weigh_unknown(&self, location: &Location, operand: &str, removal: &mut Removal) {
        let shown = operand.replace(DYNAMIC, "…");
        removal.loses(format!(
            "whatever {shown} turns out to be, which is not known before the line runs"
        ));
        removal.is_vital |= text::to_path(operand).ends_with(".git");

        // It may run all the same, without `-f` or once it is approved, and then most likely deletes files here.
        if !location.is_computed()
            && let Ok(Contents::InWorkTree { top, .. }) =
                self.classifier.facts.contents(location, ".", Extent::Part)
        {
            let whole = text::from_os(&top);
            removal.saved.entry(top).or_default().push(whole);
        }
    }

    fn weigh_pattern(
        &mut self,
        location: &Location,
        operand: &str,
        extent: Extent,
        removal: &mut Removal,
    ) {
        let facts = self.classifier.facts;
        let (directory, name) = operand
            .rsplit_once('/')
            .map_or((".", operand), |(it, name)| {
                (if it.is_empty() { "/" } else { it }, name)
            });
        if name == "*"
            && matches!(
                facts.contents(location, directory, Extent::Part),
                Ok(Contents::Home)
            )
        {
            return removal.add(operand, Contents::Home);
        }

        if self.patterns_match_hidden && name.starts_with('*') {
            self.weigh(location, &format!("{directory}/.{name}"), extent, removal);
        }
        // In zsh, and in bash with `globstar`, `**/` stands for any number of directories.
        if let Some((above, below)) = operand.split_once("**/")
            && !(facts.is_build_output(below) || LITTER.contains(&below))
        {
            self.weigh(location, &format!("{above}."), Extent::Part, removal);
        }

        let matches = facts.matching_paths(location, operand, MAX_MATCHES);
        if matches.len() <= MAX_MATCHES {
            for path in matches {
                self.look_at(location, &path, extent, removal);
            }
        } else if directory.contains(['*', '?', '['])
            || (name.starts_with('.') && extent == Extent::Whole)
        {
            removal.loses(format!(
                "{operand}, which matches too many paths to look at"
            ));
        } else {
            self.look_at(location, directory, Extent::Part, removal);
        }
    }

    fn look_at(&mut self, location: &Location, path: &str, extent: Extent, removal: &mut Removal) {
        self.looks += 1;
        match self.classifier.facts.contents(location, path, extent) {
            Ok(contents) => removal.add(path, contents),
            Err(failure) => removal.loses(format!(
                "{path}, which could not be looked at: {}",
                failure.cause
            )),
        }
    }

    /// Whether a path that is partly computed is of no value, whatever the rest of it turns out to be.
    pub fn is_throwaway(&self, path: &str) -> bool {
        let Some((start, rest)) = path.split_once(DYNAMIC) else {
            return false;
        };
        if rest.contains("..") {
            return false;
        }

        // `/tmp/build-$$` is temporary, but `/tmp/$NAME` could be all of `/tmp`.
        let facts = self.classifier.facts;
        path.starts_with(FROM_MKTEMP)
            || facts.is_temporary(start)
            || rest
                .split('/')
                .skip(1)
                .any(|name| facts.is_build_output(name))
    }
}
