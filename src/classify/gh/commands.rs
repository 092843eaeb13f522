//! What each gh command does, and which flags change that.

use super::rules::*;
use super::{Gh, api};
use crate::argv::Parsed;
use crate::classify::{BranchChange, Finding, Rule, narrower, owned};
use crate::model::Tool;

pub(super) fn works_without_account(command: &str) -> bool {
    is_help_topic(command)
        || matches!(
            command,
            "completion" | "config get" | "config list" | "alias list"
        )
}

fn is_help_topic(command: &str) -> bool {
    [
        "accessibility",
        "actions",
        "environment",
        "exit-codes",
        "formatting",
        "licenses",
        "mintty",
        "reference",
        "telemetry",
        "version",
    ]
    .contains(&command)
}

/// The rules that a command has whatever its flags.
fn base_rules(command: &str) -> &'static [&'static Rule] {
    macro_rules! these {
        ($($rule:ident),*) => {{
            static RULES: &[&Rule] = &[$(&$rule),*];
            RULES
        }};
    }
    let (group, verb) = command.rsplit_once(' ').unwrap_or(("", command));
    match (group, verb) {
        ("auth", "status") => these!(READ),
        ("auth", "token" | "git-credential") => these!(TOKEN),
        ("auth", _) => these!(AUTH),
        (_, "list" | "view" | "status" | "get" | "search") | ("search" | "preview", _) => {
            these!(READ)
        }
        ("config", _) => these!(CONFIG),
        ("alias" | "extension", _) => these!(EXTENSION),
        ("", "browse" | "completion" | "credits") => these!(READ),
        _ if is_help_topic(command) => these!(READ),
        ("attestation", "verify" | "inspect" | "trusted-root")
        | ("codespace", "logs" | "ports")
        | ("pr", "checks" | "diff")
        | ("project", "field-list" | "item-list")
        | ("release", "verify" | "verify-asset")
        | ("repo", "credits" | "garden" | "read-dir" | "read-file")
        | ("ruleset", "check")
        | ("run", "watch")
        | ("skill", "preview") => these!(READ),
        ("codespace", "code" | "jupyter") => these!(INTERACTIVE),
        (_, "download")
        | ("pr", "checkout")
        | ("repo" | "gist", "clone")
        | ("repo", "set-default")
        | ("skill", "install" | "update") => {
            these!(LOCAL_WRITE)
        }
        ("repo", "delete") => these!(REPO_DELETE),
        ("issue", "delete") => these!(ISSUE_DELETE),
        ("release", "delete" | "delete-asset") => these!(RELEASE_DELETE),
        ("secret", "delete") => these!(ACCESS_DELETE, SECRET),
        ("secret", "set") => these!(SECRET),
        ("ssh-key" | "gpg-key" | "repo deploy-key", "delete") => these!(ACCESS_DELETE, KEY),
        ("ssh-key" | "gpg-key" | "repo deploy-key", "add") => these!(KEY),
        ("repo autolink", "delete") => these!(ACCESS_DELETE, REPO_EDIT),
        ("repo", "edit" | "rename" | "archive" | "unarchive") | ("repo autolink", "create") => {
            these!(REPO_EDIT)
        }
        (_, "delete" | "field-delete" | "item-delete") => these!(DELETE),
        ("codespace", "rebuild") => these!(CODESPACE_REBUILD),
        ("codespace ports", "visibility") => these!(ADMIN),
        ("workflow", "enable" | "disable") => these!(WORKFLOW_TOGGLE),
        ("workflow", "run") | ("run", "cancel" | "rerun") => these!(WORKFLOW_RUN),
        ("variable", "set") => these!(VARIABLE),
        ("repo", "create" | "fork") => these!(REPO_CREATE),
        ("release", "create" | "edit" | "upload") | ("skill", "publish") => these!(RELEASE),
        ("pr", "create" | "revert") => these!(PR_CREATE),
        ("pr", "merge") => these!(PR_MERGE),
        ("pr", "review") => these!(PR_REVIEW),
        ("pr", "close" | "edit" | "ready" | "reopen" | "update-branch") => these!(PR_WRITE),
        ("pr" | "issue", "comment" | "lock" | "unlock")
        | (
            "issue",
            "close" | "create" | "develop" | "edit" | "pin" | "reopen" | "transfer" | "unpin",
        ) => these!(ISSUE),
        (
            "agent-task" | "codespace" | "discussion" | "gist" | "label" | "project",
            "create" | "edit",
        )
        | ("codespace", "cp" | "select" | "stop")
        | ("codespace ports", "forward")
        | ("discussion", "comment")
        | ("gist", "rename")
        | ("label", "clone")
        | ("project", "close" | "copy" | "field-create" | "link" | "mark-template" | "unlink")
        | ("project", "item-add" | "item-archive" | "item-create" | "item-edit")
        | ("repo", "sync") => these!(WRITE),
        _ => these!(UNKNOWN_COMMAND),
    }
}

/// A flag that adds a finding to a command.
static FLAGS: &[(&str, &str, &Rule)] = &[
    ("auth status", "show-token", &TOKEN),
    ("discussion comment", "delete", &COMMENT_DELETE),
    ("gist edit", "remove", &DELETE),
    ("issue comment", "delete-last", &COMMENT_DELETE),
    ("pr checkout", "force", &LOCAL_FORCE),
    ("pr close", "delete-branch", &CLOSE_DELETE_BRANCH),
    ("pr comment", "delete-last", &COMMENT_DELETE),
    ("pr merge", "admin", &MERGE_ADMIN),
    ("pr merge", "delete-branch", &MERGE_DELETE_BRANCH),
    ("pr update-branch", "rebase", &REF_FORCE),
    ("project edit", "visibility", &ADMIN),
    ("release delete", "cleanup-tag", &REF_DELETE),
    ("release upload", "clobber", &RELEASE_DELETE),
    ("repo read-file", "output", &LOCAL_WRITE),
];

const RUN_GIT: &[&str] = &[
    "gist clone",
    "issue develop",
    "pr checkout",
    "pr close",
    "pr create",
    "pr merge",
    "release create",
    "release delete",
    "repo clone",
    "repo create",
    "repo fork",
    "repo rename",
    "repo set-default",
    "repo sync",
    "skill publish",
];

pub(super) fn classify(gh: &mut Gh) {
    let (command, parsed) = (gh.command, gh.parsed);
    gh.assessment.needs.runs_git = RUN_GIT.contains(&command);
    match command {
        "api" => return api::classify(gh),
        "repo set-default" if parsed.on("view") => gh.assessment.add(&READ),
        "issue develop" if parsed.on("list") => gh.assessment.add(&READ),
        "pr merge" if parsed.on("disable-auto") => gh.assessment.add(&PR_WRITE),
        _ => {
            for rule in base_rules(command) {
                gh.assessment
                    .push(Finding::new(rule).narrowed(narrower_id(command, parsed)));
            }
        }
    }
    for (_, flag, rule) in FLAGS.iter().filter(|(name, ..)| *name == command) {
        gh.assessment.can_be_hazardous = true;
        if parsed.on(flag) {
            gh.assessment.add(rule);
        }
    }
    match command {
        "auth status" => gh.assessment.needs.masked_output = true,
        "browse" if !parsed.on("no-browser") => gh.assessment.add(&INTERACTIVE),
        "gist edit" if !parsed.any(&["add", "remove"]) && parsed.operands.len() < 2 => {
            gh.assessment.add(&INTERACTIVE)
        }
        "config get"
            if parsed
                .operands
                .iter()
                .any(|key| key.to_ascii_lowercase().contains("token")) =>
        {
            gh.assessment.add(&TOKEN)
        }
        "secret set" => gh
            .assessment
            .secret_values
            .extend(parsed.values("body").map(str::to_owned)),
        "issue close" | "issue reopen" | "pr close" | "pr reopen" if parsed.on("comment") => {
            for rule in base_rules(command) {
                gh.assessment
                    .push(Finding::new(rule).narrowed(Some(&narrower::COMMENT)));
            }
        }
        "repo sync" => sync(gh),
        "repo clone" | "gist clone" | "repo fork" => clone_flags(gh),
        _ => {}
    }
}

/// With a destination it syncs a repository on GitHub, and without one the local branch.
fn sync(gh: &mut Gh) {
    gh.assessment.can_be_hazardous = true;
    let branch = gh.parsed.value("branch");
    match (gh.parsed.operand(0), gh.parsed.on("force")) {
        (None, false) => {}
        (None, true) => gh.assessment.add(&LOCAL_FORCE),
        (Some(_), false) => gh.changes_branch(branch, BranchChange::Advance),
        (Some(_), true) => {
            gh.assessment.add(&REF_FORCE);
            gh.changes_branch(branch, BranchChange::Replace);
        }
    }
}

fn narrower_id(command: &str, parsed: &Parsed) -> Option<&'static Rule> {
    match command {
        "pr review" if parsed.on("approve") => Some(&narrower::APPROVE),
        "pr review" | "pr comment" | "issue comment" | "discussion comment" => {
            Some(&narrower::COMMENT)
        }
        "gist create" | "repo create" if parsed.on("public") => Some(&narrower::PUBLISH),
        _ => None,
    }
}

/// gh hands everything after the repository to `git clone`, unchecked.
fn clone_flags(gh: &mut Gh) {
    let handed_on = if gh.parsed.separator == Some(0) && gh.command == "repo fork" {
        &gh.parsed.operands
    } else {
        gh.parsed.operands_from(1)
    };
    let Some(first_flag) = handed_on.iter().position(|word| word.starts_with('-')) else {
        return;
    };
    let args = [
        &["clone"],
        &handed_on[first_flag..],
        &["https://github.com/owner/name"],
    ]
    .concat();
    let mut inner = gh.classifier.command(Tool::Git, gh.location, &owned(&args));
    inner.needs = Default::default();
    gh.assessment.absorb(inner);
    // A clone's configuration outlives it, so even an editor must not be set in passing.
    let clone = owned(&args[1..]);
    if crate::argv::git::parse("clone", &clone)
        .values("config")
        .any(names_program)
    {
        gh.assessment.add(&crate::classify::git::rules::PROGRAM);
    }
}

/// Whether `setting`, a `KEY=VALUE` of git's, sets an editor, a pager or where the hooks are.
fn names_program(setting: &str) -> bool {
    let setting = setting.to_ascii_lowercase();
    ["editor=", "pager=", "hookspath="]
        .iter()
        .any(|key| setting.contains(key))
}
