//! The commands that can remove the means of recovery: reflogs and unreachable objects.

use super::Git;
use super::rules::*;
use crate::argv::Parsed;
use crate::model::Footprint;

pub(super) fn gc(git: &mut Git) {
    if let Some(parsed) = git.parse() {
        collect(git, &parsed);
    }
}

fn collect(git: &mut Git, parsed: &Parsed) {
    git.add(&WRITE);
    git.changes(Footprint::Reflogs);
    let config = git.config();
    let expiry = parsed.value("prune").or(config.get("gc.pruneexpire"));
    if parsed.setting("prune") != Some(false)
        && expiry.is_some_and(|expiry| git.answer(git.facts.is_recent(expiry)))
    {
        git.add(&PRUNE);
    }
    let mut reflog_expiries = config
        .0
        .iter()
        .filter(|entry| entry.key.starts_with("gc.") && entry.key.contains(".reflogexpire"));
    if reflog_expiries.any(|entry| {
        entry
            .value
            .as_deref()
            .is_some_and(|expiry| git.answer(git.facts.is_recent(expiry)))
    }) {
        git.add(&REFLOG_EXPIRE);
    }
}

pub(super) fn maintenance(git: &mut Git) {
    match git.subcommand() {
        ("run", args) => {
            if let Some(parsed) = git.parse_row("maintenance run", args) {
                git.assessment.needs.network = true;
                collect(git, &parsed.shared_with(&["gc"]));
            }
        }
        ("is-needed" | "", _) => git.inert(),
        ("start" | "stop" | "register" | "unregister", _) => git.add(&CONFIG_GLOBAL),
        _ => git.unknown_subcommand(),
    }
}

pub(super) fn prune(git: &mut Git) {
    git.changes(Footprint::Reflogs);
    match git.parse() {
        Some(parsed) if parsed.on("dry-run") => git.add(&READ),
        Some(parsed)
            if parsed
                .value("expire")
                .is_some_and(|expiry| !git.answer(git.facts.is_recent(expiry))) =>
        {
            git.add(&WRITE)
        }
        Some(_) => git.add(&PRUNE),
        None => {}
    }
}

pub(super) fn repack(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.changes(Footprint::Reflogs);
    let expiry = parsed
        .value("cruft-expiration")
        .or(parsed.value("unpack-unreachable"));
    let drops_unreachable = match expiry {
        Some(expiry) => git.answer(git.facts.is_recent(expiry)),
        None => parsed.on("a") && !parsed.any(&["A", "keep-unreachable", "cruft"]),
    };
    git.add(if parsed.on("d") && drops_unreachable {
        &PRUNE
    } else {
        &WRITE
    });
}

pub(super) fn reflog(git: &mut Git) {
    match git.args.first().map(String::as_str) {
        Some("expire" | "delete" | "drop") => {
            let (subcommand, args) = git.subcommand();
            git.changes(Footprint::Reflogs);
            match git.parse_row(&format!("reflog {subcommand}"), args) {
                Some(parsed) if subcommand == "drop" || !parsed.on("dry-run") => {
                    git.add(&REFLOG_EXPIRE)
                }
                _ => git.add(&READ),
            }
        }
        Some("write") => {
            git.add(&WRITE);
            git.only_adds();
        }
        first => {
            git.assessment.rests_on_computed_word |=
                first.is_some_and(|first| first.starts_with(crate::classify::DYNAMIC));
            super::commands::walk(git);
        }
    }
}
