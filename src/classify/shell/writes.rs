//! The footprints of programs other than git and gh, and of redirections.
//!
//! A program that is not known to only read may change everything in the work tree where it runs. A few say which files
//! they write. Naming those saves what no checkpoint holds: ignored bulk, and files outside every work tree.

use std::path::{Path, PathBuf};

use super::reads::{SED_OPTIONS, only_reads};
use super::walk::{ShellState, Walker};
use crate::argv::git::{Order, parse_with};
use crate::classify::DYNAMIC;
use crate::model::{Fate, Footprint, Location};
use crate::text;

/// Past this many, the matches of a pattern are not looked at one by one.
pub(super) const MAX_MATCHES: usize = 200;
/// How many paths one line may have looked at. Any more are not known.
pub(super) const MAX_LOOKS: usize = 5000;

/// A program elsewhere, such as `./test`, is not the one that its name suggests.
const SYSTEM_DIRECTORIES: [&str; 4] = ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

pub(super) fn is_pattern(word: &str) -> bool {
    word.contains(['*', '?', '['])
}

impl Walker<'_> {
    /// Notes that anything may change in the work tree of each directory that the shell may be in.
    pub fn may_change_anything(&mut self, scope: &ShellState) {
        self.may_change_anything_in(&scope.location.folder);
        let known = &scope.directories;
        for directory in known.if_cd_fails.iter().chain(&known.if_cd_is_skipped) {
            self.may_change_anything_in(directory);
        }
    }

    /// Notes that anything may change in the work tree around `directory`. One that the shell has yet to compute is
    /// taken to be where the line starts, which is the likeliest.
    pub fn may_change_anything_in(&mut self, directory: &Path) {
        let directory: PathBuf = match text::from_os(directory).contains(DYNAMIC) {
            true => self.start.clone(),
            false => directory.to_owned(),
        };
        if self.changed_directories.insert(directory.clone()) {
            self.footprints
                .push((Location::at(directory), Footprint::Everything));
        }
    }

    /// Notes the footprint of a program other than git and gh. `program` is as the line spells it.
    pub fn note_writes(&mut self, program: &str, args: &[String], scope: &ShellState) {
        let name = match program.rsplit_once('/') {
            Some((directory, name)) if SYSTEM_DIRECTORIES.contains(&directory) => name,
            _ => program,
        };
        if only_reads(name, args) {
            return;
        }

        let operands = |options| parse_with(options, Order::Anywhere, args).operands;
        let written = match name {
            "cp" | "install" | "ln" | "mv" => return self.note_copy(name, args, scope),
            "tee" => return self.writes_all(&operands(""), Fate::Overwritten, scope),
            "unlink" => return self.writes_all(&operands(""), Fate::Deleted, scope),
            "truncate" => operands("s|size= r|reference="),
            "shred" => operands("n|iterations= s|size="),
            "dd" => Vec::from_iter(args.iter().find_map(|arg| arg.strip_prefix("of="))),
            "sed" => edited_by_sed(args),
            "perl" => edited_by_perl(args),
            _ => Vec::new(),
        };
        self.writes_all(&written, Fate::Overwritten, scope);
        if written.is_empty() || name == "perl" {
            self.may_change_anything(scope);
        }
    }

    /// Notes what `cp` and its kin write: each source goes to the destination, or into it if that is a directory.
    fn note_copy(&mut self, name: &str, args: &[String], scope: &ShellState) {
        let options = "t|target-directory= S|suffix= m|mode= o|owner= g|group=";
        let parsed = parse_with(options, Order::Anywhere, args);
        let mut sources = parsed.operands.clone();
        let Some(destination) = parsed.value("target-directory").or_else(|| sources.pop()) else {
            return;
        };
        if sources.is_empty() || name == "install" {
            // `ln -s TARGET`, `install -d`, or one word that becomes several.
            self.may_change_anything(scope);
        }

        // Only cp writes into the file that is there.
        let fate = match name {
            "cp" => Fate::Overwritten,
            _ => Fate::Deleted,
        };
        if self.is_directory(&scope.location, destination) {
            for source in &sources {
                let name = text::last_name(source.trim_end_matches('/'));
                self.writes(&format!("{destination}/{name}"), fate, scope);
            }
        } else {
            self.writes(destination, fate, scope);
        }

        if name == "mv" {
            self.writes_all(&sources, Fate::Deleted, scope);
        }
    }

    fn writes_all(&mut self, operands: &[&str], fate: Fate, scope: &ShellState) {
        for operand in operands {
            self.writes(operand, fate, scope);
        }
    }

    /// Notes that the line writes to, or takes away, whatever `operand` expands to.
    pub fn writes(&mut self, operand: &str, fate: Fate, scope: &ShellState) {
        let (facts, location) = (self.classifier.facts, &scope.location);
        let whole = text::from_os(location.resolve(operand));
        let is_device = (whole.starts_with("/dev/") && !whole.starts_with("/dev/shm/"))
            || whole.starts_with("/proc/");
        if operand.is_empty() || is_device || self.is_throwaway(&whole) {
            return;
        }

        self.looks += 1;
        if whole.contains(DYNAMIC) || self.looks > MAX_LOOKS {
            return self.may_change_anything(scope);
        }
        if !is_pattern(operand) || facts.exists(location, operand) {
            return self.writes_path(operand, fate, location);
        }

        self.may_change_anything(scope);
        for path in facts.matching_paths(location, operand, MAX_MATCHES) {
            self.looks += 1;
            self.writes_path(&path, fate, location);
        }
    }

    fn writes_path(&mut self, path: &str, fate: Fate, location: &Location) {
        let facts = self.classifier.facts;
        let whole = location.resolve(path);
        if facts.is_temporary(&text::from_os(&whole)) {
            return;
        }

        // To copy into a directory loses too little to be worth a copy of all that it holds.
        if fate == Fate::Overwritten && self.is_directory(location, path) {
            return self.may_change_anything_in(&whole);
        }
        let footprint = Footprint::Paths(fate, vec![path.to_owned()]);
        self.footprints
            .push((Location::at(&location.folder), footprint));
    }

    pub fn is_directory(&self, location: &Location, path: &str) -> bool {
        self.classifier.facts.exists(location, &format!("{path}/."))
    }
}

fn edited_by_sed(args: &[String]) -> Vec<&str> {
    let parsed = parse_with(SED_OPTIONS, Order::Anywhere, args);
    if !parsed.any(&["in-place", "I"]) {
        return Vec::new();
    }

    // BSD's sed takes the empty word in `-i ''` as the suffix.
    let operands = parsed.operands.iter().filter(|word| !word.is_empty());
    let scripts = usize::from(!parsed.any(&["expression", "file"]));
    operands.skip(scripts).copied().collect()
}

fn edited_by_perl(args: &[String]) -> Vec<&str> {
    let parsed = parse_with("i|? e|= E|= p| n| l| w| 0|?", Order::OptionsFirst, args);
    match parsed.on("i") && parsed.any(&["e", "E"]) {
        true => parsed.operands,
        false => Vec::new(),
    }
}
