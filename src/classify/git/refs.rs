//! The commands that create, move and delete local refs.

use super::rules::*;
use super::{Git, others};
use crate::argv::Parsed;
use crate::classify::stakes::commits_in_words;
use crate::classify::{Authorship, DYNAMIC, Finding, Rule, Swept, Taking, owned};
use crate::model::{Footprint, Stakes, Target, ref_in_words};
use crate::text;

/// For more refs than this, their commits are not listed.
const MAX_LOOKED_AT: usize = 10;

const FILTERS: &[&str] = &[
    "list",
    "contains",
    "no-contains",
    "with",
    "without",
    "merged",
    "no-merged",
    "points-at",
    "forked",
];

pub(super) fn is_null_object(name: &str) -> bool {
    matches!(name.len(), 40 | 64) && name.bytes().all(|digit| digit == b'0')
}

/// Reports that the command would `verb` these refs. Their tips are saved first, so at worst it can be undone.
fn report_loss_of(git: &mut Git, rule: &'static Rule, verb: &str, refs: &[String]) {
    git.changes_refs("", refs);
    let shown: Vec<String> = refs.iter().map(|name| ref_in_words(name)).collect();
    let mut finding = Finding::new(rule).on(Target::default().with_refs(refs));
    if !refs.is_empty() {
        finding = finding.because(format!("it would {verb} {}", text::some_of(&shown)));
    }

    let is_computed = git.location.is_computed() || refs.iter().any(|name| name.contains(DYNAMIC));
    if is_computed || refs.len() > MAX_LOOKED_AT {
        return git.report(finding.staking(Stakes::Saved));
    }

    let exclusions: Vec<String> = refs
        .iter()
        .map(|name| format!("--exclude={name}"))
        .collect();
    let mut stakes = Stakes::Nothing;
    for (name, shown) in refs.iter().zip(shown) {
        let Some(object) = git.object(name) else {
            continue;
        };

        let mut question = vec![object.as_str(), "--not"];
        question.extend(exclusions.iter().map(String::as_str));
        question.push("--glob=refs/*");
        // A broken ref, which may be just what is being deleted, keeps git from listing. The tip is saved all the same.
        let Ok(only_here) = git.facts.commits(&git.location, &question) else {
            stakes = Stakes::Saved;
            continue;
        };

        let commits = match only_here.is_empty() {
            true => "whose commits are all found elsewhere".to_owned(),
            false => commits_in_words(&only_here, "found nowhere else"),
        };
        finding = finding.describing([format!("{shown}, {commits}")]);
        // A merged branch holds nothing of its own, but a tag is a name worth keeping.
        if !only_here.is_empty() || !name.starts_with("refs/heads/") {
            stakes = Stakes::Saved;
        }
    }
    git.report(finding.staking(stakes));
}

/// `names` below `prefix`, with those such as `@{-1}` resolved.
fn full_names(git: &Git, prefix: &str, names: &[&str]) -> Vec<String> {
    let mut full = Vec::new();
    for name in names {
        let is_indirect = name.contains("@{") || *name == "HEAD";
        let resolved = is_indirect.then(|| git.full_name(name)).flatten();
        full.push(resolved.unwrap_or_else(|| format!("{prefix}{name}")));
    }
    full
}

fn delete(git: &mut Git, rule: &'static Rule, prefix: &str, names: &[&str]) {
    let refs = full_names(git, prefix, names);
    report_loss_of(git, rule, "delete", &refs);
}

/// For a write to a ref that is no hazard.
fn write(git: &mut Git, name: &str) {
    git.add(&WRITE);
    git.changes_ref(name);
}

/// Moving a branch forward loses nothing, and neither does creating a ref. `None` replaces the ref outright.
fn overwrite(git: &mut Git, name: &str, target: Option<&str>) {
    write(git, name);
    if git.object(name).is_none() {
        return;
    }
    if !name.starts_with("refs/tags/") && target.is_some_and(|target| git.is_ancestor(name, target))
    {
        return;
    }

    let name = git.full_name(name).unwrap_or_else(|| name.to_owned());
    report_loss_of(git, &REF_OVERWRITE, "overwrite", &[name]);
}

pub(super) fn branch(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    let force = parsed.on("force");
    if parsed.any(&["delete", "D"]) {
        if parsed.on("remotes") {
            git.add(&WRITE);
            git.changes_refs("refs/remotes/", &parsed.operands);
        } else if force || parsed.on("D") {
            delete(git, &BRANCH_FORCE_DELETE, "refs/heads/", &parsed.operands);
        } else {
            git.add(&BRANCH_DELETE);
            git.changes_refs("", &full_names(git, "refs/heads/", &parsed.operands));
        }
    } else if parsed.on("delete-merged") {
        git.changes_ref("refs/heads/*");
        git.add(if parsed.on("dry-run") {
            &READ
        } else {
            &BRANCH_DELETE
        });
    } else if parsed.any(&["move", "M", "copy", "C"]) {
        rename_or_copy_branch(git, &parsed);
    } else if parsed.any(&["set-upstream-to", "unset-upstream", "edit-description"]) {
        git.add(&WRITE);
        git.only_adds();
    } else if let Some(name) = parsed.operand(0)
        && !parsed.any(FILTERS)
        && !parsed.on("show-current")
    {
        let name = format!("refs/heads/{name}");
        if force {
            overwrite(git, &name, parsed.operand(1).or(Some("HEAD")))
        } else {
            write(git, &name)
        }
    } else {
        git.inert();
    }
}

/// `branch -m [OLD] NEW` and `branch -c [OLD] NEW`. Only by force do they replace a branch.
fn rename_or_copy_branch(git: &mut Git, parsed: &Parsed) {
    // HEAD follows a branch that is renamed.
    write(git, "HEAD");
    git.changes_refs("", &full_names(git, "refs/heads/", &parsed.operands));
    if !parsed.any(&["force", "M", "C"]) {
        return;
    }

    let (old, new) = match parsed.operands[..] {
        [] => return,
        [new] => (git.current_branch(), new),
        [old, .., new] => (Some(old.to_owned()), new),
    };
    if old.as_deref() != Some(new) {
        overwrite(git, &format!("refs/heads/{new}"), None);
    }
}

pub(super) fn tag(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    let parsed = parsed.shared_with(&["branch"]);
    if parsed.on("delete") {
        return delete(git, &TAG_DELETE, "refs/tags/", &parsed.operands);
    }
    let Some(name) = parsed
        .operand(0)
        .filter(|_| !parsed.any(FILTERS) && !parsed.any(&["n", "verify"]))
    else {
        return git.add(&READ);
    };
    if parsed.any(&[
        "annotate",
        "message",
        "file",
        "sign",
        "local-user",
        "trailer",
    ]) {
        git.assessment.needs.annotated_tag = true;
        git.authors(Authorship::Certain, &parsed);
    }
    if parsed.on("force") {
        overwrite(git, &format!("refs/tags/{name}"), None)
    } else {
        write(git, &format!("refs/tags/{name}"))
    }
}

pub(super) fn update_ref(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    if parsed.on("stdin") {
        git.add(&UNSEEN_INPUT);
        git.changes_ref("*");
    } else {
        update(git, &parsed, parsed.on("d"))
    }
}

fn update(git: &mut Git, parsed: &Parsed, deletes: bool) {
    let (name, target) = (parsed.operand(0).unwrap_or(""), parsed.operand(1));
    if name.starts_with("refs/remotes/") {
        write(git, name);
    } else if deletes || target.is_some_and(|target| target.is_empty() || is_null_object(target)) {
        delete(git, &REF_DELETE, "", &[name]);
    } else {
        overwrite(git, name, target);
    }
}

pub(super) fn symbolic_ref(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    match parsed.operands[..] {
        _ if parsed.on("delete") => update(git, &parsed, true),
        [name, target] if name.starts_with("refs/heads/") || name.starts_with("refs/tags/") => {
            overwrite(git, name, Some(target))
        }
        [name, _, ..] => write(git, name),
        _ => git.inert(),
    }
}

pub(super) fn refs(git: &mut Git) {
    match git.subcommand() {
        ("list" | "exists" | "verify" | "", _) => git.inert(),
        ("create" | "rename" | "optimize", args) => {
            git.add(&WRITE);
            git.changes_refs("", args);
        }
        (subcommand @ ("delete" | "update"), args) => {
            if let Some(parsed) = git.parse_row(&format!("refs {subcommand}"), args) {
                update(git, &parsed, subcommand == "delete");
            }
        }
        ("migrate", args) => match git.parse_row("refs migrate", args) {
            Some(parsed) if parsed.on("no-reflog") && !parsed.on("dry-run") => {
                git.add(&REFLOG_EXPIRE);
                git.changes(Footprint::Reflogs);
            }
            Some(_) => git.add(&WRITE),
            None => {}
        },
        _ => git.unknown_subcommand(),
    }
}

pub(super) fn replace(git: &mut Git) {
    if let Some(parsed) = git.parse_harmless("replace", git.args) {
        git.changes_ref("refs/replace/*");
        git.write_if(
            parsed.on("convert-graft-file") || (!parsed.on("list") && !parsed.operands.is_empty()),
        );
    }
}

pub(super) fn stash(git: &mut Git) {
    // An option before the first word makes it `stash push`, whatever follows.
    let (subcommand, args) = if git.args.first().is_none_or(|first| first.starts_with('-')) {
        ("push", git.args)
    } else {
        git.subcommand()
    };
    if subcommand != "create" {
        git.changes_ref("refs/stash");
    }
    match subcommand {
        "list" | "show" => super::commands::walk(git),
        "drop" | "clear" => {
            if let Some(parsed) = git.parse_row("stash drop", args) {
                git.add(&STASH_DROP);
                let entry = (subcommand == "drop").then(|| parsed.operand(0).unwrap_or("0"));
                others::judge_stash(git, entry);
            }
        }
        "push" | "save" | "create" | "store" | "export" => {
            if let Some(parsed) = git.parse_harmless("stash push", args) {
                git.add(&WRITE);
                git.authors(Authorship::Stash, &parsed);
                match subcommand {
                    "push" => sets_aside(git, &parsed, &parsed.operands),
                    "save" => sets_aside(git, &parsed, &[]),
                    _ => git.only_adds(),
                }
            }
        }
        "pop" | "apply" | "branch" => {
            git.add(&WRITE);
            let mut operands = args.iter().filter(|arg| !arg.starts_with('-'));
            if subcommand == "branch" {
                git.changes_refs("refs/heads/", operands.next().as_slice());
            }
            let entry = operands.next().map_or("0", String::as_str);
            others::judge_stash(git, Some(entry));
            applies(git, entry);
        }
        "import" => git.add(&WRITE),
        _ => git.unknown_subcommand(),
    }
}

fn sets_aside(git: &mut Git, parsed: &Parsed, pathspecs: &[&str]) {
    git.checks_out(&[]);
    let files = match parsed.any(&["all", "include-untracked"]) {
        true => Swept::All,
        false if parsed.on("staged") => Swept::Staged,
        false => Swept::Tracked,
    };
    git.sweeps(Taking::Stash, files, pathspecs);

    if files == Swept::All {
        git.changes(Footprint::Untracked {
            with_ignored: parsed.on("all"),
            pathspecs: owned(pathspecs),
        });
    }
}

/// A stash entry's third parent holds its untracked files.
fn applies(git: &mut Git, entry: &str) {
    let entry = match entry.parse::<usize>() {
        Ok(number) => format!("stash@{{{number}}}"),
        Err(_) => entry.to_owned(),
    };
    git.checks_out(&[&entry, &format!("{entry}^3")]);
}
