//! What the box can write, and what the gateway does as it starts so that it need rely on none of that.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::context::Context;
use crate::failure::{Failure, Result, say};
use crate::git::Repository;
use crate::text;

/// What `origin` stood for in a work tree, when a gateway last started there.
#[derive(Serialize, Deserialize)]
struct Origins {
    origins: Vec<String>,
}

/// The directories that a box is usually given. A home that is a repository of dotfiles is not among them.
pub fn work_trees(context: &Context, agent: &Agent) -> Vec<PathBuf> {
    let here = context.folder.as_deref();
    let here = here.map(|it| Repository::top_around(it).unwrap_or(it.to_owned()));
    let home = context.path_variable("HOME").unwrap_or_default();

    let mut tops: Vec<PathBuf> = here.into_iter().chain(agent.workspace()).collect();
    tops.retain(|top| !home.starts_with(top));
    tops.dedup();
    tops
}

/// `path` without the entries where a box could put a git of its own, as it could in a project's `.venv/bin`.
pub fn search_path(path: &str, writable: &[PathBuf]) -> String {
    let is_safe = |entry: &&str| {
        let entry = text::to_path(entry);
        // The box could yet make a part of it, or lead it elsewhere.
        let mut on_the_way = entry
            .ancestors()
            .map(|it| it.canonicalize().unwrap_or(it.to_owned()));
        entry.is_absolute() && !on_the_way.any(|it| writable.iter().any(|top| it.starts_with(top)))
    };
    match path.split(':').filter(is_safe).collect::<Vec<_>>()[..] {
        // An empty PATH stands for the working directory.
        [] => "/dev/null".to_owned(),
        ref entries => entries.join(":"),
    }
}

/// Fails if the shared directory holds what a box must not have, and warns if the work tree does.
pub fn check_files(context: &Context, agent: &Agent, shared: &Path) -> Result<()> {
    let manifest = &agent.manifest;
    let token_command = manifest.github.token_command().into_iter().flatten();
    let words = token_command.chain(manifest.approvals.notify.iter());

    let mut files = agent.secret_files(context);
    files.extend(
        words
            .map(|word| agent.resolve_path(context, word))
            .filter(|it| it.is_file()),
    );
    files.push(agent.state()?.root.clone());

    let shared = shared.canonicalize().unwrap_or(shared.to_owned());
    for file in files.iter().filter_map(|it| it.canonicalize().ok()) {
        if file.starts_with(&shared) {
            let cause = format!(
                "{} holds {}, which a box must not have",
                shared.display(),
                file.display()
            );
            return Err(Failure::usage(cause).fix("share an empty directory"));
        }
        if work_trees(context, agent)
            .iter()
            .any(|top| file.starts_with(top))
        {
            let file = file.display();
            say(&format!(
                "the gateway relies on {file}; move it out of the work tree before the box gets that"
            ));
        }
    }
    Ok(())
}

/// A box could widen its next session's scope with `git remote set-url`. So that has to be as it was the last time.
pub fn check_origins(agent: &Agent) -> Result<()> {
    let session = agent.session.as_ref();
    let Some((top, origins)) =
        session.and_then(|it| it.start_repository.as_ref().zip(it.origins.clone()))
    else {
        return Ok(());
    };

    let (state, record) = (
        agent.state()?,
        format!("gateway/origins/{}.json", &text::digest([top])[..16]),
    );
    match state.read::<Origins>(&record)? {
        None => state.write(&record, &Origins { origins }),
        Some(last) if origins.iter().all(|it| last.origins.contains(it)) => Ok(()),
        Some(last) => {
            let (now, then) = (origins.join(", "), last.origins.join(", "));
            let cause = format!(
                "`origin` is now {now}, and was {then} when a gateway last started in {top}"
            );
            let record = text::quoted(&text::from_os(state.path(&record)));
            Err(Failure::refused(cause)
                .fix(format!("if it was you who changed it, run: rm {record}")))
        }
    }
}
