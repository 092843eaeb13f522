//! The entry points of the targets in `.fuzz/`, which reach parsers that are otherwise private.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::classify::{
    self, Classifier, Commit, ConfigFacts, Extent, HistoryFacts, Hook, Place, PlaceFacts, Ref,
    Reset, Surroundings, ToolFacts, WorkTreeFacts,
};
use crate::failure::Result;
use crate::model::{Config, Direction, GitHubHost, Location, Tool};
use crate::{credentials, secrets, text};

/// A repository in which every name exists, so that the classifiers take their longest paths.
#[derive(Default)]
pub(crate) struct Imagined {
    host: GitHubHost,
}

impl Surroundings for Imagined {
    fn github_host(&self) -> &GitHubHost {
        &self.host
    }
    fn variable(&self, _: &str) -> Option<&str> {
        None
    }
    fn is_secret_variable(&self, name: &str) -> bool {
        secrets::is_secret_name(name)
    }
    fn is_shimmed(&self, _: &str) -> bool {
        false
    }
    fn content(&self, _: &Location, path: &str) -> Option<Rc<[u8]>> {
        Some(path.as_bytes().into())
    }
    /// Each is a file.
    fn exists(&self, _: &Location, path: &str) -> bool {
        !path.ends_with("/.")
    }
    fn absolute_directory(&self, _: &Location) -> Option<PathBuf> {
        None
    }
    fn matching_paths(&self, _: &Location, pattern: &str, _: usize) -> Vec<String> {
        vec![pattern.to_owned()]
    }
}

impl ToolFacts for Imagined {
    fn has_command(&self, _: &Location, _: &str) -> Result<bool> {
        Ok(true)
    }
    fn autocorrection(&self, _: &Location, _: &str) -> Result<Option<String>> {
        Ok(None)
    }
    fn rejects(&self, _: Tool, _: &Location, _: &str, _: &str) -> bool {
        false
    }
    fn is_recent(&self, _: &str) -> Result<bool> {
        Ok(true)
    }
}

impl ConfigFacts for Imagined {
    fn config(&self, _: &Location) -> Result<Rc<Config>> {
        Ok(Rc::default())
    }
    fn has_scratch_globals(&self, _: &Location) -> bool {
        false
    }
    fn urls(&self, _: &Location, remote: &str, _: Direction) -> Result<Vec<String>> {
        Ok(vec![remote.to_owned()])
    }
    fn refspecs(&self, _: &Location, _: &str, _: Direction) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    fn hooks(&self, _: &Location, _: &[&str]) -> Result<Vec<Hook>> {
        Ok(Vec::new())
    }
    fn may_run_hooks(&self, _: &Location) -> bool {
        false
    }
}

impl WorkTreeFacts for Imagined {
    fn repository_key(&self, location: &Location) -> PathBuf {
        location.effective_folder()
    }
    fn top_level(&self, _: &Location) -> Result<Option<PathBuf>> {
        Ok(None)
    }
    fn files(&self, _: &Location, _: &[&str], paths: &[&str]) -> Result<Vec<String>> {
        Ok(paths.iter().map(|path| (*path).to_owned()).collect())
    }
    fn worktree(&self, _: &Location, name: &str) -> Result<Option<PathBuf>> {
        Ok(Some(name.into()))
    }
    fn has_linked_worktrees(&self, _: &Location) -> Result<bool> {
        Ok(true)
    }
    fn submodules(&self, _: &Location, _: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }
    fn is_unpopulated(&self, _: &Location) -> Result<bool> {
        Ok(false)
    }
    fn is_dirty(&self, _: &Location) -> Result<bool> {
        Ok(true)
    }
    fn sparse_cone(&self, _: &Location) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl HistoryFacts for Imagined {
    fn object(&self, _: &Location, revision: &str) -> Result<Option<String>> {
        Ok(Some(revision.to_owned()))
    }
    fn full_name(&self, _: &Location, _: &str) -> Result<Option<String>> {
        Ok(Some("refs/heads/main".to_owned()))
    }
    fn refs(&self, _: &Location, patterns: &[&str]) -> Result<Vec<Ref>> {
        let main_below = |pattern| Ref {
            name: format!("{pattern}/main"),
            points_to: None,
        };
        Ok(patterns.iter().map(main_below).collect())
    }
    fn is_ancestor(&self, _: &Location, _: &str, _: &str) -> Result<bool> {
        Ok(false)
    }
    fn commits(&self, _: &Location, _: &[&str]) -> Result<Vec<Commit>> {
        Ok(Vec::new())
    }
    fn is_agents_own(&self, _: &Location, _: &Commit) -> Result<bool> {
        Ok(false)
    }
    fn commit_email(&self, _: &Location) -> Result<Option<String>> {
        Ok(None)
    }
    fn branches_in_other_worktrees(&self, _: &Location) -> Result<Vec<String>> {
        Ok(vec!["other".to_owned()])
    }
    fn resets(&self, _: &Location) -> Result<Vec<Reset>> {
        Ok(Vec::new())
    }
}

impl PlaceFacts for Imagined {
    fn place(&self, _: &Location, _: &str, _: Extent) -> Result<Place> {
        Ok(Place::Elsewhere)
    }
    fn is_scratch(&self, _: &Location) -> bool {
        false
    }
    fn is_scratch_remote(&self, _: &Path) -> bool {
        false
    }
    fn may_be_scratch(&self, _: &Location, _: &str) -> bool {
        false
    }
    fn is_temporary(&self, _: &str) -> bool {
        false
    }
    fn is_build_output(&self, _: &str) -> bool {
        false
    }
}

fn judge(tool: Tool, args: &[String]) {
    let assessment =
        Classifier::new(&Imagined::default()).command(tool, &Location::default(), args);
    assert!(!assessment.findings.is_empty(), "no finding for {args:?}");
    assert!(
        !secrets::Masker::default()
            .command(tool.name(), args, &assessment.secret_values)
            .contains(char::is_control)
    );
}

/// Arguments are separated by tabs.
pub fn argv(data: &[u8]) {
    let args: Vec<String> = text::from_bytes(data)
        .split('\t')
        .map(str::to_owned)
        .collect();
    Tool::BOTH.into_iter().for_each(|tool| judge(tool, &args));
}

pub fn api(data: &[u8]) {
    let input = text::from_bytes(data);
    for args in [
        ["api", "-XDELETE", "--", &input],
        ["api", "-XPATCH", "--", &input],
        ["api", "graphql", "-f", &format!("query={input}")],
    ] {
        judge(Tool::Gh, &args.map(str::to_owned));
    }
}

pub fn jq(data: &[u8]) {
    let filter = text::from_bytes(data);
    let reveals = classify::gh::jq::reveals_secret(&filter, &|_| true);
    assert!(!reveals || filter.contains("env") || filter.contains("ENV"));
}

pub fn dotenv(data: &[u8]) {
    let assignments = credentials::dotenv::parse(&text::from_bytes(data)).unwrap_or_default();
    assert!(
        assignments
            .iter()
            .all(|(name, _)| manifest_schema::is_variable_name(name))
    );
}

pub fn shell(data: &[u8]) {
    let commands = classify::shell::line(
        &Classifier::new(&Imagined::default()),
        &Location::default(),
        &text::from_bytes(data),
    )
    .commands;
    assert!(
        commands
            .iter()
            .all(|command| !command.assessment.findings.is_empty())
    );
}

/// The path and the query of a request to the gateway.
pub fn address(data: &[u8]) {
    crate::gateway::check_address(&String::from_utf8_lossy(data));
}

/// Each of the three messages of a push.
pub fn push(data: &[u8]) {
    crate::gateway::check_push(data);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::model::Tool;

    /// `Parsed` panics, in tests, when asked for an option that is not in the command's table.
    #[test]
    fn no_classifier_looks_up_an_option_that_its_command_lacks() {
        for (tool, table) in [
            (Tool::Git, include_str!("argv/git.table")),
            (Tool::Gh, include_str!("argv/gh.table")),
        ] {
            for line in table.lines() {
                let (command, row) = line.split_once(':').unwrap_or((line, ""));
                let command = command.replace("submodule--helper", "submodule");
                let options: Vec<String> = row.split_whitespace().map(spelled).collect();

                // gh's classifiers look their flags up whichever are given, and git's branch on them.
                let mut endings = vec![String::new(), "a".to_owned(), "a b".to_owned()];
                if tool == Tool::Git {
                    endings.extend(options.iter().map(|option| format!("{option} a")));
                }
                for ending in endings {
                    let line = format!("{command} {ending}");
                    let args: Vec<String> = line.split_whitespace().map(str::to_owned).collect();
                    super::judge(tool, &args[1..]);
                }
            }
        }
    }

    #[test]
    #[should_panic(expected = "`froce` is not among the options")]
    fn looking_up_a_mistyped_option_fails() {
        crate::argv::git::parse("push", &[]).on("froce");
    }

    /// An option of a table, as it is typed.
    fn spelled(option: &str) -> String {
        let names = option.trim_end_matches(['=', '?']);
        let value = if option.ends_with('=') { " value" } else { "" };
        match names.split_once('|').unwrap_or(("", names)) {
            (short, "") => format!("-{short}{value}"),
            (_, long) => format!("--{long}{value}"),
        }
    }

    const PIECES: &[&str] = &[
        "git ", "gh ", "rm -rf ", "find ", " -delete", "${1:-", "push", "api", " ", "\t", "-f",
        "--", "-c", "=", ":", "+", "$(", ")", "(", "`", "'", "\"", "\\", "\n", "<<E", "E", ";",
        "|", "&", "{", "}", "${", "((", "case ", " in ", "esac", "if ", "eval ", "sh -c ", "env",
        "é", "#", "*", "mutation", "%", "/", "..", "\0",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

        #[test]
        fn no_parser_panics(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24)) {
            for target in [super::argv, super::api, super::jq, super::dotenv, super::shell, super::address, super::push] {
                target(pieces.concat().as_bytes());
            }
        }
    }
}
