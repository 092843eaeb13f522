//! Whether the real tool will only reject a word that our tables lack.
//!
//! The tables cannot say: `git gc --dry-run` may be a mistake, or an option of a git newer than they are. So the
//! installed tool is asked for its own usage, and the word is a mistake only if that was printed and does not have it.

use super::RealFacts;
use crate::failure::Result;
use crate::model::{Location, Tool};
use crate::text;

/// The exit status with which git prints a usage.
const USAGE: Option<i32> = Some(129);

/// These are scripts and separate programs, which may do anything with an option that they do not expect.
const NOT_BUILT_IN: &[&str] = &[
    "fast-import",
    "http-push",
    "lfs",
    "submodule",
    "submodule--helper",
    "subtree",
];

fn words(usage: &str) -> impl Iterator<Item = &str> {
    usage.split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
}

/// Whether `given` could be an option in `usage`, or an abbreviation or the negation of one.
fn may_be_listed(given: &str, usage: &str) -> bool {
    let usage = usage.replace("[no-]", "");
    let Some(long) = given.strip_prefix("--") else {
        // Only the first of a cluster is sure to be an option rather than a value. A number can be one too.
        let short = given
            .get(..2)
            .filter(|short| short.ends_with(|c: char| c.is_ascii_alphabetic()));
        return short.is_none_or(|short| words(&usage).any(|word| word == short));
    };

    let name = long.split_once('=').map_or(long, |(name, _)| name);
    let mut listed = words(&usage).filter_map(|word| word.strip_prefix("--"));
    let positive = name.trim_start_matches("no-");
    "no-".starts_with(name) || listed.any(|it| it.trim_start_matches("no-").starts_with(positive))
}

impl RealFacts<'_> {
    pub(super) fn git_rejects(
        &self,
        location: &Location,
        command: &str,
        word: &str,
    ) -> Result<bool> {
        if command.is_empty() {
            let output = self
                .repo(&Location::default())?
                .output(&[word, "version"], "")?;
            return Ok(output.status.code() == USAGE);
        }
        if command.split(' ').any(|name| NOT_BUILT_IN.contains(&name)) {
            return Ok(false);
        }

        let is_option = word.starts_with('-');
        let mut question = vec!["-c", "help.autocorrect=0"];
        question.extend(command.split(' '));
        question.push(if is_option {
            "--help-all"
        } else {
            "--git-completion-helper-all"
        });

        // git cannot start in a directory that a line has yet to make, but its usage is the same anywhere.
        let here = Location::default();
        let location = if self.absolute(location, ".").exists() && !location.is_computed() {
            location
        } else {
            &here
        };
        let output = self.repo(location)?.output(&question, "")?;
        let printed = text::from_bytes(&[output.stdout, output.stderr].concat());

        if is_option {
            // Newer versions exit 0 when they are asked for their usage.
            let is_usage = printed.starts_with("usage: ")
                && (output.status.code() == USAGE || output.status.success());
            return Ok(is_usage && !may_be_listed(word, &printed));
        }
        let subcommands: Vec<&str> = printed
            .split_whitespace()
            .filter(|it| !it.starts_with('-'))
            .collect();
        Ok(output.status.success() && !subcommands.is_empty() && !subcommands.contains(&word))
    }

    pub(super) fn gh_rejects(&self, command: &str, word: &str) -> Result<bool> {
        let Ok(empty) = tempfile::tempdir() else {
            return Ok(false);
        };

        let mut gh = super::real_tool(self.context, self.agent, Tool::Gh)?;
        for name in [
            "GH_TOKEN",
            "GITHUB_TOKEN",
            "GH_ENTERPRISE_TOKEN",
            "GITHUB_ENTERPRISE_TOKEN",
            "GH_FORCE_TTY",
        ] {
            gh.unset(name);
        }
        for name in [
            "GH_CONFIG_DIR",
            "XDG_CACHE_HOME",
            "XDG_DATA_HOME",
            "XDG_STATE_HOME",
        ] {
            gh.set_path(name, empty.path());
        }
        gh.set("GH_NO_UPDATE_NOTIFIER", "1");
        gh.set("GH_TELEMETRY", "0");

        let question: Vec<&str> = command.split_whitespace().chain(["--help"]).collect();
        let mut asking = gh.with_args(&question).command();
        let output = asking
            .stdin(std::process::Stdio::null())
            .output()
            .map_err(|error| gh.cannot_run(&error))?;

        let usage = text::from_bytes(&output.stdout);
        let is_listed = if word.starts_with('-') {
            may_be_listed(word, &usage)
        } else if command.is_empty() {
            // The descriptions there are full of words such as "issues".
            usage.contains(&format!("  {word}:"))
        } else {
            words(&usage).any(|it| it == word)
        };
        Ok(output.status.success() && usage.contains("USAGE") && !is_listed)
    }
}
