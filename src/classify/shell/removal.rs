//! `rm` and `find -delete`, by what they would delete.
//!
//! Each operand is expanded as the shell would, and each path is looked at. `rm -rf node_modules /tmp/x` stakes
//! nothing. `rm -rf src` and `rm ~/photos.zip` are saved: a checkpoint holds all of a work tree, and a named file is
//! kept by itself. `rm -r ~/notes` and `rm -r "$DIR"` reach what nothing holds, so they are lost.
//!
//! To *weigh* a path is to add what its loss would mean to the command's [`Removal`], whose stakes are the worst of
//! them.

use super::expand::FROM_MKTEMP;
use super::find::{FOUND, Search};
use super::rules::{REMOVE, REMOVE_TREE};
use super::walk::{ShellState, Walker};
use super::writes::{MAX_LOOKS, MAX_MATCHES, is_pattern};
use crate::argv::git::{Order, parse_with};
use crate::classify::stakes::commits_in_words;
use crate::classify::{
    Assessment, DYNAMIC, Extent, Finding, Place, Swept, Taking, with_gaps_shown,
};
use crate::model::{Fate, Footprint, Location, Stakes, Target};
use crate::text;

/// What one command would delete.
struct Removal {
    /// It deletes directories, or what lies below them.
    is_recursive: bool,
    stakes: Stakes,
    /// What would be lost for good, in words for the refusal.
    at_stake: Vec<String>,
    /// It takes a file that is in no work tree.
    reaches_outside: bool,
    /// A target is only known at run time.
    has_unknown_target: bool,
    footprints: Vec<(Location, Footprint)>,
    /// As pathspecs: the paths in a work tree that it deletes whole.
    in_work_tree: Vec<String>,
}

impl Removal {
    fn new(is_recursive: bool) -> Self {
        Self {
            is_recursive,
            stakes: Stakes::Nothing,
            at_stake: Vec::new(),
            reaches_outside: false,
            has_unknown_target: false,
            footprints: Vec::new(),
            in_work_tree: Vec::new(),
        }
    }

    /// Records that the command discards its paths in the work tree, where others may have changes.
    fn record_sweep(&self, location: &Location, assessment: &mut Assessment) {
        let pathspecs: Vec<&str> = self.in_work_tree.iter().map(String::as_str).collect();
        if !pathspecs.is_empty() {
            let location = Location::at(&location.folder);
            assessment.sweeps_up(&location, Taking::Discard, Swept::All, &pathspecs);
        }
    }

    fn loses(&mut self, description: String) {
        self.stakes = Stakes::Lost;
        self.at_stake.push(description);
    }

    /// Raises the stakes to those of deleting `place`. `shown` is its path, for messages.
    fn add(&mut self, shown: &str, place: Place) {
        match place {
            Place::Absent | Place::Regenerable | Place::Temporary => {}
            Place::Scratch => self.stakes = self.stakes.max(Stakes::Scratch),
            Place::InWorkTree => self.stakes = self.stakes.max(Stakes::Saved),
            Place::LooseFile => {
                self.stakes = self.stakes.max(Stakes::Saved);
                self.reaches_outside = true;
            }
            Place::Home => self.loses(format!("{shown}, which holds the home directory")),
            Place::Workspace => self.loses(format!("{shown}, which holds the workspace")),
            Place::GitDirectory => {
                self.loses(format!("{shown}, which holds a repository's history"))
            }
            Place::Elsewhere => self.loses(format!(
                "{shown}, which is in no work tree and so cannot be saved"
            )),
            Place::Unpushed {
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

    /// The finding for this removal, if it deserves one. An `rm -rf` always gets `shell.rm-rf`, since that is also what
    /// a manifest names to stop every `rm -rf`, whatever is at stake.
    fn finding(&self, is_rm_rf: bool) -> Option<Finding> {
        if is_rm_rf || self.stakes == Stakes::Lost {
            let finding = Finding::new(&REMOVE_TREE).staking(self.stakes);
            return Some(finding.describing(self.at_stake.clone()));
        }

        // To delete a file in a work tree is an edit like any other.
        let is_notable = self.is_recursive || self.reaches_outside;
        (self.stakes == Stakes::Saved && is_notable).then(|| Finding::new(&REMOVE))
    }
}

impl Walker<'_> {
    pub fn rm(&mut self, words: &[String], scope: &ShellState) {
        let parsed = parse_with("r|recursive R| f|force", Order::Anywhere, &words[1..]);
        let is_recursive = parsed.any(&["recursive", "R"]);

        let mut removal = Removal::new(is_recursive);
        for operand in &parsed.operands {
            match &scope.search {
                Some(search) if *operand == FOUND => {
                    let may_take_more = is_recursive && search.is_split_at_spaces;
                    self.weigh_search(search, may_take_more, &mut removal);
                }
                _ => self.weigh_operand(operand, scope, &mut removal),
            }
        }

        let is_rm_rf = is_recursive && parsed.on("force");
        self.report_removal(words, &parsed.operands, scope, removal, is_rm_rf);
    }

    pub fn find_delete(&mut self, words: &[String], search: &Search, scope: &ShellState) {
        let mut removal = Removal::new(true);
        self.weigh_search(search, false, &mut removal);

        let starts: Vec<&str> = search.starts.iter().map(String::as_str).collect();
        self.report_removal(words, &starts, scope, removal, false);
    }

    fn report_removal(
        &mut self,
        words: &[String],
        operands: &[&str],
        scope: &ShellState,
        mut removal: Removal,
        is_rm_rf: bool,
    ) {
        if removal.has_unknown_target || removal.stakes == Stakes::Lost {
            self.may_change_anything(scope);
        }
        let Some(finding) = removal.finding(is_rm_rf) else {
            if !removal.in_work_tree.is_empty() {
                removal.record_sweep(&scope.location, self.list(scope, words));
            }
            return self.footprints.append(&mut removal.footprints);
        };

        let shown = operands.iter().map(|operand| with_gaps_shown(operand));
        let target = Target::default().with_paths(shown);
        let assessment = self.flag(scope, words, finding.on(target));
        assessment.touches_only_scratch = removal.stakes == Stakes::Scratch;
        removal.record_sweep(&scope.location, assessment);
        assessment.footprints = removal.footprints;
        assessment.derive_saved();
    }

    /// Weighs what a `find` picks, by its starting points. `may_take_more` says that the command may delete other paths
    /// than those that are found, so that even a search for litter is not harmless.
    fn weigh_search(&mut self, search: &Search, may_take_more: bool, removal: &mut Removal) {
        removal.is_recursive = true;
        for start in &search.starts {
            if search.finds_only_litter && !may_take_more {
                self.may_change_anything_in(&search.location.resolve(start));
            } else {
                self.weigh(&search.location, start, Extent::Part, removal);
            }
        }
    }

    /// Weighs an operand of `rm` in each directory that the shell may be in.
    fn weigh_operand(&mut self, operand: &str, scope: &ShellState, removal: &mut Removal) {
        self.weigh(&scope.location, operand, Extent::Whole, removal);

        // In `cd missing; rm -rf *`, it is the directory before the `cd` that is emptied.
        let known = &scope.directories;
        let if_cd_fails = known.if_cd_fails.iter().filter(|_| !scope.conditional);
        for directory in if_cd_fails.chain(&known.if_cd_is_skipped) {
            self.weigh(&Location::at(directory), operand, Extent::Whole, removal);
        }
    }

    /// Weighs one operand at `location`, be it a path, a pattern or partly computed.
    fn weigh(&mut self, location: &Location, operand: &str, extent: Extent, removal: &mut Removal) {
        let whole = text::from_os(location.resolve(operand));
        if operand.is_empty() || self.is_throwaway(&whole) {
            return;
        }

        self.looks += 1;
        if whole.contains(DYNAMIC) || self.looks > MAX_LOOKS {
            removal.has_unknown_target = true;
            // `rm "$file"` is everyday work, and most likely deletes a file of this work tree.
            if removal.is_recursive {
                let shown = with_gaps_shown(operand);
                removal.loses(format!(
                    "whatever {shown} turns out to be, which is not known before the line runs"
                ));
            }
        } else if is_pattern(operand) && !self.classifier.facts.exists(location, operand) {
            self.weigh_pattern(location, operand, extent, removal);
        } else {
            self.look_at(location, operand, extent, removal);
        }
    }

    /// Weighs each match of a pattern, or its directory where the matches cannot be taken one by one.
    fn weigh_pattern(
        &mut self,
        location: &Location,
        pattern: &str,
        extent: Extent,
        removal: &mut Removal,
    ) {
        let facts = self.classifier.facts;
        let (directory, rest) = split_at_first_wildcard(pattern);
        let matches = facts.matching_paths(location, pattern, MAX_MATCHES);

        // In zsh, and in bash with `globstar`, `**/` stands for any number of directories.
        let goes_deeper =
            rest.contains("**/") && !self.is_litter(text::last_name(rest.trim_end_matches('/')));
        let empties_home = rest == "*"
            && matches!(
                facts.place(location, directory, Extent::Part),
                Ok(Place::Home)
            );
        if goes_deeper || empties_home || matches.len() > MAX_MATCHES {
            return self.look_at(location, directory, Extent::Part, removal);
        }
        for path in matches {
            self.look_at(location, &path, extent, removal);
        }
    }

    /// Weighs one literal path by what is on disk there, and notes it as a footprint if it is to be saved.
    fn look_at(&mut self, location: &Location, path: &str, extent: Extent, removal: &mut Removal) {
        let facts = self.classifier.facts;
        self.looks += 1;

        // Without `-r`, rm leaves a directory alone. It does take a link to one.
        if !removal.is_recursive && extent == Extent::Whole && self.is_directory(location, path) {
            return self.may_change_anything_in(&location.folder);
        }
        let place = match facts.place(location, path, extent) {
            Ok(place) => place,
            Err(failure) => {
                let cause = failure.cause;
                return removal.loses(format!("{path}, which could not be looked at: {cause}"));
            }
        };

        // A repository is kept too, for the case that a person approves.
        let is_kept = match place {
            Place::InWorkTree | Place::LooseFile | Place::Scratch | Place::GitDirectory => true,
            Place::Workspace | Place::Unpushed { .. } => {
                facts.exists(location, &format!("{path}/.git"))
            }
            // A link or an empty directory holds nothing, and is put back all the same.
            Place::Absent => {
                facts.exists(location, path)
                    && !facts.is_temporary(&text::from_os(location.resolve(path)))
            }
            _ => false,
        };
        if is_kept {
            let footprint = Footprint::Paths(Fate::Deleted, vec![path.to_owned()]);
            removal
                .footprints
                .push((Location::at(&location.folder), footprint));
        }
        if matches!(place, Place::InWorkTree) && extent == Extent::Whole {
            removal.in_work_tree.push(format!(":(literal){path}"));
        }
        removal.add(path, place);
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

/// `src/*/old` is `src/` and `*/old`.
fn split_at_first_wildcard(pattern: &str) -> (&str, &str) {
    let wildcard = pattern.find(['*', '?', '[']).unwrap_or(0);
    match pattern[..wildcard].rfind('/') {
        Some(slash) => pattern.split_at(slash + 1),
        None => (".", pattern),
    }
}
