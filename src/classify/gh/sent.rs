//! What a gh command would send to GitHub: its arguments, the files that they name, stdin, and commits.

use super::rules::*;
use super::{Gh, changes_github};
use crate::classify::outgoing::{Outgoing, PushedCommits};
use crate::model::Location;

/// GitHub takes no more assets for one release.
const MAX_ASSETS: usize = 1000;

pub(super) fn record(gh: &mut Gh) {
    let may_write = |rule| changes_github(rule) || [&UNKNOWN_COMMAND, &UNSEEN_BODY].contains(&rule);
    let findings = &gh.assessment.findings;
    // Storing a secret is what `gh secret set` is for.
    if !findings.iter().any(|it| may_write(it.rule)) || gh.assessment.has(&SECRET) {
        return;
    }

    record_arguments(gh);

    let mut outgoing = Vec::new();
    let files = named_files(gh).into_iter().chain(operand_files(gh));
    outgoing.extend(files.map(|path| Outgoing::File {
        location: gh.location.clone(),
        path,
    }));
    outgoing.extend(pushed_commits(gh).map(Outgoing::Commits));
    outgoing.extend(copied_messages(gh).map(Outgoing::Messages));
    gh.assessment.outgoing.extend(outgoing);
}

pub(super) fn record_arguments(gh: &mut Gh) {
    let mut texts = Vec::new();
    for used in &gh.parsed.uses {
        texts.extend(used.value.map(|text| Outgoing::Text {
            name: format!("the argument of --{}", used.name),
            text: text.to_owned(),
        }));
    }

    let others = gh.parsed.operands.iter().chain(&gh.parsed.unrecognised);
    texts.extend(others.map(|text| Outgoing::Text {
        name: "an argument".to_owned(),
        text: (*text).to_owned(),
    }));
    gh.assessment.outgoing.extend(texts);
}

/// The files that its flags name.
fn named_files(gh: &Gh) -> Vec<String> {
    let mut files = Vec::new();
    for used in &gh.parsed.uses {
        let Some(value) = used.value else { continue };

        match (gh.command, used.name) {
            (_, "body-file" | "notes-file" | "from-file" | "env-file" | "input" | "recover")
            | ("pr create", "template")
            | ("gist edit", "add") => files.push(value),
            ("api" | "workflow run", "field") => {
                let (_, text) = value.split_once('=').unwrap_or((value, ""));
                files.extend(text.strip_prefix('@'));
            }
            // `shot.png#description`, unless that is the name of a file.
            (_, "attach") => {
                files.push(value);
                files.extend(value.match_indices('#').map(|(end, _)| &value[..end]));
            }
            _ => {}
        }
    }
    files.into_iter().map(str::to_owned).collect()
}

/// The files that its operands name, or stdin where it reads that for want of any.
fn operand_files(gh: &Gh) -> Vec<String> {
    let parsed = gh.parsed;
    let stdin = || vec!["-".to_owned()];

    match gh.command {
        "gist create" | "ssh-key add" | "gpg-key add" if parsed.operands.is_empty() => stdin(),
        "variable set"
            if !parsed.on("env-file") && parsed.value("body").is_none_or(str::is_empty) =>
        {
            stdin()
        }
        "workflow run" if parsed.on("json") => stdin(),

        "gist create" | "ssh-key add" | "gpg-key add" | "repo deploy-key add" => {
            with_patterns_matched(gh, parsed.operands.iter().copied())
        }
        "gist edit" => crate::classify::owned(parsed.operands_from(1)),
        // `dist/app.zip#label`
        "release create" | "release upload" => {
            let assets = parsed.operands_from(1).iter();
            with_patterns_matched(gh, assets.filter_map(|asset| asset.split('#').next()))
        }
        _ => Vec::new(),
    }
}

/// gh matches patterns itself, where the shell has not.
fn with_patterns_matched<'a>(gh: &Gh, operands: impl Iterator<Item = &'a str>) -> Vec<String> {
    let facts = gh.classifier.facts;

    let mut paths = Vec::new();
    for operand in operands {
        paths.push(operand.to_owned());
        if operand.contains(['*', '?', '[']) {
            // To gh, unlike the shell, `*` also matches a name that starts with a dot.
            let (directory, name) = operand.split_at(operand.rfind('/').map_or(0, |it| it + 1));
            paths.extend(facts.matching_paths(gh.location, operand, MAX_ASSETS));
            if name.starts_with('*') {
                paths.extend(facts.matching_paths(
                    gh.location,
                    &format!("{directory}.{name}"),
                    MAX_ASSETS,
                ));
            }
        }
    }
    paths
}

/// The git that gh runs is judged too. But by then the repository has been created, so an `ask` must come before.
fn pushed_commits(gh: &Gh) -> Option<PushedCommits> {
    let (directory, remotes) = match gh.command {
        "repo create" if gh.parsed.on("push") => (gh.parsed.value("source")?, Vec::new()),
        "skill publish" => (gh.parsed.operand(0).unwrap_or("."), vec!["*".to_owned()]),
        _ => return None,
    };

    let location = Location {
        folder: gh.location.resolve(directory),
        ..gh.location.clone()
    };
    let config = gh.classifier.answer(gh.classifier.facts.config(&location));
    let is_mirrored = config.flag("core.bare") == Some(true);

    Some(PushedCommits {
        sources: vec![if is_mirrored { "refs/*" } else { "HEAD" }.to_owned()],
        follows_tags: config.flag("push.followtags") == Some(true),
        location,
        remotes,
        remote_tips: Vec::new(),
    })
}

/// gh takes these from the local repository, whether or not they have been pushed.
fn copied_messages(gh: &Gh) -> Option<PushedCommits> {
    let parsed = gh.parsed;
    let source = match gh.command {
        "release create" if parsed.on("notes-from-tag") => {
            format!("refs/tags/{}", parsed.operand(0)?)
        }
        "pr create" if parsed.any(&["fill", "fill-first", "fill-verbose"]) => {
            // `owner:branch`
            let head = parsed.value("head").and_then(|it| it.rsplit(':').next());
            head.unwrap_or("HEAD").to_owned()
        }
        _ => return None,
    };

    Some(PushedCommits {
        location: gh.location.clone(),
        sources: vec![source],
        follows_tags: false,
        remotes: vec!["*".to_owned()],
        remote_tips: Vec::new(),
    })
}
