//! The commands that can overwrite or delete files.

use std::path::Path;

use super::Git;
use super::rules::*;
use crate::argv::Parsed;
use crate::classify::{DYNAMIC, Finding, Rule, Swept, Taking, narrower, owned};
use crate::model::{Fate, Footprint, Location, Target};
use crate::text;

const IGNORED: &[&str] = &[
    "--others",
    "--ignored",
    "--exclude-standard",
    "--directory",
    "--no-empty-directory",
];

/// Taking a side has its own rule only while that is all it does: a file with no conflict would lose its edits.
fn discard_paths(
    git: &mut Git,
    parsed: &Parsed,
    rule: &'static Rule,
    paths: &[&str],
    source: Option<&str>,
) {
    let may_take_side = parsed.any(&["ours", "theirs"])
        && source.is_none()
        && !parsed.any(&["pathspec-from-file", "patch"]);
    let rule = if may_take_side && !has_plain_edits(git, paths) {
        &TAKE_SIDE
    } else {
        rule
    };

    git.report(Finding::new(rule).on(Target::default().with_paths(paths.iter().copied())));
    git.checks_out(source.as_slice());
    git.replaces_tracked(paths);
    git.sweeps(Taking::Discard, Swept::Tracked, paths);
}

/// Whether one of `paths` is modified without being in conflict, which is what stage 0 means.
fn has_plain_edits(git: &Git, paths: &[&str]) -> bool {
    let modified = git.files(&["--modified", "--stage"], paths);
    let mut entries = modified.iter().filter_map(|entry| entry.split_once('\t'));
    entries.any(|(fields, _)| fields.ends_with(" 0"))
}

pub(super) fn checkout(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    let parsed = parsed.shared_with(&["switch"]);
    let (before, after) = parsed.split();
    let creates = parsed.any(&["b", "B", "orphan", "detach"]);
    let (source, paths) = match before.split_first() {
        _ if parsed.separator.is_some() => (before.first().copied(), after),
        // In `checkout $OPTIONS main`, the computed word is more likely an option than a source.
        Some((first, [name]))
            if first.contains(DYNAMIC)
                && !name.contains(DYNAMIC)
                && !is_path(git, &parsed, name) =>
        {
            (Some(*name), &[][..])
        }
        Some((first, rest)) if creates || !is_path(git, &parsed, first) => (Some(*first), rest),
        _ => (None, before),
    };
    if !paths.is_empty() || parsed.any(&["patch", "pathspec-from-file"]) {
        discard_paths(git, &parsed, &CHECKOUT_PATHS, paths, source);
    } else {
        change_branch(git, &parsed, source, parsed.value("B"));
    }
}

/// Whether `checkout` takes `name` for a path. A revision wins over a path of the same name. What is neither makes git
/// guess a remote branch, or fail.
fn is_path(git: &Git, parsed: &Parsed, name: &str) -> bool {
    if name == "-" || name.contains(DYNAMIC) {
        return false;
    }
    let kind = if parsed.operands.len() == 1 && !parsed.any(&["patch", "pathspec-from-file"]) {
        "commit"
    } else {
        "tree"
    };
    let revision = git
        .object(name)
        .and_then(|object| git.object(&format!("{object}^{{{kind}}}")));
    if revision.is_some() {
        return false;
    }
    let looks_like_path =
        name.starts_with('.') || name.ends_with('/') || name.contains(['*', '?', '[']);
    parsed.any(&["ours", "theirs"]) || looks_like_path || !git.files(&[], &[name]).is_empty()
}

pub(super) fn switch(git: &mut Git) {
    if let Some(parsed) = git.parse() {
        let parsed = parsed.shared_with(&["checkout"]);
        change_branch(
            git,
            &parsed,
            parsed.operand(0),
            parsed.value("force-create"),
        );
    }
}

fn change_branch(git: &mut Git, parsed: &Parsed, target: Option<&str>, reset_branch: Option<&str>) {
    git.add(&WRITE);
    if parsed.any(&["force", "discard-changes"]) {
        git.add(&CHECKOUT_FORCE);
        git.sweeps(Taking::Discard, Swept::Tracked, &[]);
    }
    reset_existing_branch(git, reset_branch);

    let target = target.map(|target| if target == "-" { "@{-1}" } else { target });
    let created = ["b", "create", "orphan"]
        .into_iter()
        .find_map(|option| parsed.value(option));
    let tracking = target
        .filter(|_| parsed.setting("track").is_some())
        .and_then(without_remote);
    let named = created.or(reset_branch).or(tracking);
    ends_on_branch(git, named.or(target));
    if parsed.on("detach") || named.or(target).is_some_and(|name| !stays_on(git, name)) {
        git.sweeps(Taking::SwitchAway, Swept::All, &[]);
    }

    git.changes_refs("refs/heads/", named.as_slice());
    let touches_files = parsed.any(&["force", "discard-changes", "merge", "orphan"]);
    match target {
        None if named.is_some() && !touches_files => git.changes_ref("HEAD"),
        None => git.checks_out(&[]),
        // git may make the branch from a remote's of that name.
        Some(name) => git.checks_out(&[name, &format!("origin/{name}")]),
    }
}

/// Whether `name` is the branch that is checked out.
fn stays_on(git: &Git, name: &str) -> bool {
    matches!(name, "HEAD" | "@") || git.facts.is_checked_out(&git.location, name)
}

/// `--track origin/main` makes `main`.
fn without_remote(name: &str) -> Option<&str> {
    let short = name
        .trim_start_matches("refs/")
        .trim_start_matches("remotes/");
    short.split_once('/').map(|(_, branch)| branch)
}

pub(super) fn ends_on_branch(git: &mut Git, branch: Option<&str>) {
    git.assessment.changes_for_later.branch = branch
        .filter(|name| !name.contains(DYNAMIC) && *name != "HEAD")
        .map(str::to_owned);
}

/// `-B NAME`. The old commits stay in the branch's reflog, as after `reset --soft`.
fn reset_existing_branch(git: &mut Git, branch: Option<&str>) {
    let Some(name) = branch.map(|branch| format!("refs/heads/{branch}")) else {
        return;
    };
    if git.object(&name).is_some() {
        git.report(Finding::new(&REWIND).on(Target::default().with_refs([name])));
    }
}

/// `git update-index`, whose `--add` never looks at `.gitignore`.
pub(super) fn update_index(git: &mut Git) {
    git.add(&WRITE);
    let parsed = crate::argv::git::parse("add", git.args);
    if git.args.iter().any(|arg| arg == "--add") && !parsed.operands.is_empty() {
        judge_forced_add(git, &parsed);
    }
    git.checks_out(&[]);
}

pub(super) fn add(git: &mut Git) {
    git.add(&WRITE);
    git.changes(Footprint::Staging);
    let parsed = crate::argv::git::parse("add", git.args);
    let names_paths = !parsed.operands.is_empty();

    if !parsed.on("dry-run") && (names_paths || parsed.any(&["all", "update"])) {
        let files = if parsed.on("update") {
            Swept::Tracked
        } else {
            Swept::All
        };
        git.sweeps(Taking::Stage, files, &parsed.operands);
    }
    if parsed.on("force") && (names_paths || parsed.any(&["all", "pathspec-from-file"])) {
        judge_forced_add(git, &parsed);
    }
}

/// Reports the ignored files that would be staged.
fn judge_forced_add(git: &mut Git, parsed: &Parsed) {
    if parsed.any(&["dry-run", "update"]) {
        return;
    }

    let pathspecs = if parsed.operands.is_empty() {
        &[":/"]
    } else {
        &parsed.operands[..]
    };
    let ignored = git.files(&["--others", "--ignored", "--exclude-standard"], pathspecs);
    if !ignored.is_empty() {
        let reason = format!("it would stage the ignored {}", text::some_of(&ignored));
        git.add_because(&narrower::ADD_IGNORED, reason);
    }
}

pub(super) fn restore(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    if parsed.on("worktree") || !parsed.on("staged") {
        let source = parsed
            .value("source")
            .or(parsed.on("staged").then_some("HEAD"));
        discard_paths(git, &parsed, &RESTORE, &parsed.operands, source);
    } else {
        git.add(&WRITE);
        git.checks_out(&[]);
    }
}

pub(super) fn reset(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    let (before, after) = parsed.split();
    let target = before
        .first()
        .copied()
        .filter(|first| matches!(*first, "HEAD" | "@") || git.object(first).is_some());
    let paths = if parsed.separator.is_some() {
        after
    } else {
        &before[usize::from(target.is_some())..]
    };
    let mode = parsed.last_of(&["hard", "merge", "keep", "mixed", "soft"]);
    match mode {
        // This is how a worktree that was added with `--no-checkout` gets its files.
        Some("hard") if git.answer(git.facts.is_unpopulated(&git.location)) => git.add(&WRITE),
        Some(mode @ ("hard" | "merge")) => {
            git.add(&RESET_HARD);
            let files = if mode == "hard" {
                Swept::Tracked
            } else {
                Swept::Staged
            };
            git.sweeps(Taking::Discard, files, &[]);
        }
        _ => git.add(&WRITE),
    }
    match mode {
        Some("soft") => git.changes_ref("HEAD"),
        Some("hard" | "merge" | "keep") => git.checks_out(before),
        _ => git.checks_out(&[]),
    }

    // Moving forward, as pip does in its checkouts, rewrites nothing.
    if paths.is_empty()
        && target.is_some_and(|target| target != "HEAD" && !git.is_ancestor("HEAD", target))
    {
        git.add(&REWIND);
    }
    if let (Some("soft"), Some(target)) = (mode, target) {
        super::others::judge_soft_reset(git, target);
    }
}

pub(super) fn clean(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    let is_forced = parsed.any(&["force", "interactive"]);
    if parsed.on("dry-run")
        || (!is_forced && git.config().flag("clean.requireforce") != Some(false))
    {
        return git.add(&READ);
    }

    // An `--exclude` that starts with `!` takes a file out of the ignored ones, and a computed word may be `-x`.
    let is_computed = git.args.iter().any(|arg| arg.contains(DYNAMIC));
    git.changes(Footprint::Untracked {
        with_ignored: is_computed || parsed.any(&["x", "X", "exclude"]),
        pathspecs: owned(&parsed.operands),
    });
    if !parsed.on("X") {
        let pathspecs = if parsed.operands.is_empty() {
            &["."]
        } else {
            &parsed.operands[..]
        };
        git.sweeps(Taking::Discard, Swept::Untracked, pathspecs);
    }
    git.report(
        Finding::new(&CLEAN).on(Target::default().with_paths(parsed.operands.iter().copied())),
    );
}

pub(super) fn remove(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.checks_out(&[]);
    if parsed.any(&["dry-run", "cached"]) {
        return git.write_if(!parsed.on("dry-run"));
    }

    let rule = if parsed.on("force") {
        &REMOVE_FORCE
    } else {
        &WRITE
    };
    git.report(
        Finding::new(rule).on(Target::default().with_paths(parsed.operands.iter().copied())),
    );
    git.replaces_tracked(&parsed.operands);
    if parsed.on("force") && !parsed.operands.is_empty() {
        git.sweeps(Taking::Discard, Swept::Tracked, &parsed.operands);
    }
    // Even without --force, a submodule's ignored files go with it.
    super::submodule::may_lose_work_trees(git, &parsed.operands);
}

pub(super) fn rename(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.write_if(!parsed.on("dry-run"));
    git.checks_out(&[]);
    let Some((destination, sources)) = parsed
        .operands
        .split_last()
        .filter(|_| parsed.on("force") && !parsed.on("dry-run"))
    else {
        return;
    };
    let into_folder = git.exists(&format!("{destination}/."));
    let targets = sources.iter().map(|source| match into_folder {
        true => format!(
            "{destination}/{}",
            text::last_name(source.trim_end_matches('/'))
        ),
        false => (*destination).to_owned(),
    });
    overwrites(git, targets.collect());
}

/// Reports that the command replaces those of `paths` that exist.
fn overwrites(git: &mut Git, mut paths: Vec<String>) {
    paths.retain(|path| git.exists(path));
    if !paths.is_empty() {
        git.add_for_paths(&OVERWRITE, "overwrite", &paths);
        git.changes(Footprint::Paths(Fate::Deleted, paths));
    }
}

pub(super) fn read_tree(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.checks_out(&parsed.operands);
    if parsed.on("dry-run") {
        git.add(&READ);
    } else if parsed.on("reset") && parsed.on("u") {
        git.add(&OVERWRITE);
        git.sweeps(Taking::Discard, Swept::Tracked, &[]);
    } else {
        git.add(&WRITE);
    }
}

pub(super) fn checkout_index(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.add(&WRITE);
    git.checks_out(&[]);
    if !parsed.on("force") || parsed.on("temp") {
        return;
    }
    let Some(top) = git.top_level() else { return };
    let prefix = parsed.value("prefix").unwrap_or("");
    let start = text::from_os(top.join(text::to_path(prefix)));
    if text::to_path(&start) == top {
        git.add(&OVERWRITE);
        git.sweeps(Taking::Discard, Swept::Tracked, &parsed.operands);
    } else if text::to_path(&start).starts_with(&top) && !prefix.starts_with("..") {
        // Only inside the work tree: exporting twice to a folder outside it is ordinary work.
        let files = git.files(&["--full-name"], &parsed.operands);
        overwrites(
            git,
            files.iter().map(|file| format!("{start}{file}")).collect(),
        );
    }
}

pub(super) fn worktree(git: &mut Git) {
    match git.subcommand() {
        ("list" | "", _) => git.inert(),
        ("add", args) => {
            let Some(parsed) = git.parse_harmless("worktree add", args) else {
                return;
            };
            git.add(&WRITE);
            reset_existing_branch(git, parsed.value("B"));
            git.changes_refs("refs/heads/", branch_of_new_worktree(&parsed).as_slice());
        }
        ("prune", args) => {
            let Some(parsed) = git.parse_harmless("worktree prune", args) else {
                return;
            };
            git.write_if(!parsed.on("dry-run"));
            git.changes(Footprint::Reflogs);
        }
        ("remove", args) => {
            let Some(parsed) = git.parse_row("worktree remove", args) else {
                return;
            };
            remove_worktree(git, &parsed);
        }
        ("move" | "lock" | "unlock" | "repair", _) => {
            git.add(&WRITE);
            git.only_adds();
        }
        _ => git.unknown_subcommand(),
    }
}

/// Unless it is told of one, git makes a branch from a remote's, or names one after the directory.
fn branch_of_new_worktree<'a>(parsed: &Parsed<'a>) -> Option<&'a str> {
    let directory = parsed.operand(0)?.trim_end_matches('/');
    let named = parsed.value("b").or(parsed.value("B"));
    let branch = named
        .or(parsed.operand(1))
        .unwrap_or(text::last_name(directory));
    (!parsed.on("detach")).then_some(branch)
}

fn remove_worktree(git: &mut Git, parsed: &Parsed) {
    let name = parsed.operand(0);
    let directory = name.and_then(|name| git.answer(git.facts.worktree(&git.location, name)));

    // Even without --force, git deletes ignored files.
    let loses_files = parsed.on("force")
        || directory
            .as_ref()
            .is_some_and(|it| has_ignored_files(git, it));
    let rule = if loses_files {
        &WORKTREE_REMOVE
    } else {
        &WRITE
    };
    git.report(Finding::new(rule).on(Target::default().with_paths(name)));

    if let Some(directory) = directory {
        if parsed.on("force") {
            let there = Location::at(&directory);
            git.assessment
                .sweeps_up(&there, Taking::Discard, Swept::All, &[]);
        }
        git.changes(Footprint::Paths(
            Fate::Deleted,
            vec![text::from_os(directory)],
        ));
    }
}

fn has_ignored_files(git: &Git, worktree: &Path) -> bool {
    !git.answer(git.facts.files(&Location::at(worktree), IGNORED, &[]))
        .is_empty()
}

pub(super) fn sparse_checkout(git: &mut Git) {
    git.checks_out(&["HEAD"]);
    match git.subcommand() {
        ("list" | "check-rules" | "", _) => git.inert(),
        ("add" | "disable", _) => git.add(&WRITE),
        ("clean", args) => match git.parse_row("sparse-checkout clean", args) {
            Some(parsed) if !parsed.on("dry-run") => {
                git.add(&SPARSE_REMOVE);
                git.changes(Footprint::Untracked {
                    with_ignored: true,
                    pathspecs: owned(&[":/"]),
                });
            }
            _ => git.add(&READ),
        },
        (subcommand @ ("set" | "init" | "reapply"), args) => {
            let Some(parsed) = git.parse_row("sparse-checkout set", args) else {
                return;
            };
            git.add(&WRITE);
            if parsed.setting("cone") != Some(false) {
                let cone = if subcommand == "set" {
                    owned(&parsed.operands)
                } else {
                    git.answer(git.facts.sparse_cone(&git.location))
                };
                narrow_cone(git, &cone);
            }
        }
        _ => git.unknown_subcommand(),
    }
}

/// Whether `path` lies in a folder that is neither in `cone` nor above a part of it.
fn leaves_cone(path: &str, cone: &[String]) -> bool {
    let Some((folder, _)) = path.trim_end_matches('/').rsplit_once('/') else {
        return false;
    };
    let folder = Path::new(folder);
    let stays = cone
        .iter()
        .any(|kept| folder.starts_with(kept) || Path::new(kept).starts_with(folder));
    !stays && !folder.starts_with("..")
}

/// git removes a tracked folder that leaves the cone, and its ignored files with it.
fn narrow_cone(git: &mut Git, cone: &[String]) {
    let mut lost = git.files(IGNORED, &[]);
    lost.retain(|path| leaves_cone(path, cone));
    if !lost.is_empty() {
        git.add_for_paths(&SPARSE_REMOVE, "delete the ignored", &lost);
        git.changes(Footprint::Paths(Fate::Deleted, lost));
    }
}
