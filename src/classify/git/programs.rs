//! Programs that git is told to run in the course of some other job.
//!
//! `git -c core.fsmonitor=./watch status` is no read, since `./watch` could do anything. But agent hosts harden their
//! own calls with just such settings, so a program is no hazard if the command cannot run it, or if the shell reader
//! finds nothing in it but git's reads and text filters. `git -c diff.external=./x status` passes for the first reason,
//! and `git -c core.alternateRefsCommand='git for-each-ref' fetch` for the second.

use manifest_schema::Class;

use super::Git;
use super::rules::PROGRAM;
use crate::classify::{Assessment, DYNAMIC, shell};

/// Which commands can come to run a configured program.
#[derive(Clone, Copy)]
pub(super) enum RunBy {
    /// All that look at the index or the work tree, even `status`.
    Most,
    /// Only those that read content, write, or reach the network.
    AllButInert,
}

/// Values that switch a program off, or name the one that git would run anyway.
const USUAL: &[&str] = &[
    "",
    "yes",
    "no",
    "on",
    "off",
    "0",
    "1",
    "git-upload-pack",
    "git-receive-pack",
    "ssh-keygen",
    "gpg",
    "gpgsm",
];

/// The options of ssh that choose no key, no host and no program, and that loosen no check.
const CAUTIOUS_SSH_OPTIONS: &[&str] = &[
    "batchmode=yes",
    "stricthostkeychecking=yes",
    "connecttimeout=",
    "loglevel=",
];

/// Call this only once the command itself has been judged.
pub(super) fn can_run(git: &Git, run_by: RunBy) -> bool {
    if !git.assessment.needs.inert {
        return true;
    }

    match run_by {
        RunBy::Most => !matches!(
            git.name,
            "config" | "remote" | "version" | "--version" | "-v"
        ),
        RunBy::AllButInert => false,
    }
}

pub(super) fn judge(git: &mut Git, command: &str) {
    let is_lfs =
        command.starts_with("git-lfs ") && !command.contains([';', '&', '|', '$', '`', '\n']);
    let script = command.trim_start_matches('!');
    if is_lfs || USUAL.contains(&command) || is_harmless(git, script, is_local_read) {
        return;
    }

    git.add(&PROGRAM);
    git.run_here(script);
}

/// `remote.NAME.vcs=X` has git run `git remote-X`. That may be an alias which only wraps git's own helper.
pub(super) fn judge_remote_helper(git: &mut Git, name: &str) {
    let is_own_helper = |name: &str| matches!(name, "git remote-https" | "git remote-http");
    let is_part_of_transfer = |it: &Assessment| is_local_read(it) || is_own_helper(it.family());

    let helper = format!("remote-{name}");
    let alias = git.alias(&helper);
    let script = alias.as_deref().and_then(|alias| alias.strip_prefix('!'));
    if !name.is_empty()
        && !script.is_some_and(|script| is_harmless(git, script, is_part_of_transfer))
    {
        git.add(&PROGRAM);
    }
}

fn is_local_read(command: &Assessment) -> bool {
    command.class() == Class::Read && command.family().starts_with("git ") && !command.needs.network
}

fn is_harmless(git: &Git, script: &str, accepts: impl Fn(&Assessment) -> bool) -> bool {
    // git appends arguments of its own.
    let args = [DYNAMIC.to_string(), DYNAMIC.to_string()];
    let line = format!("{script} \"$@\"");
    let read = shell::past_the_shim(git.classifier, &git.child_location(None), &line, &args);

    !read.does_more
        && read
            .commands
            .iter()
            .all(|command| accepts(&command.assessment))
}

/// Whether an ssh command only makes ssh more careful, and leaves whom it logs in as alone.
pub(super) fn is_cautious_ssh(command: &str) -> bool {
    let Some(options) = command.strip_prefix("ssh -o") else {
        return command == "ssh";
    };

    options.split(" -o").all(|option| {
        let option = option.trim().to_ascii_lowercase();
        let mut values = CAUTIOUS_SSH_OPTIONS
            .iter()
            .filter_map(|it| option.strip_prefix(it));
        values.any(|value| value.chars().all(|c| c.is_ascii_alphanumeric()))
    })
}
