//! What every command that talks to a remote has in common: which remote it takes, and where that leads.

use super::rules::*;
use super::{Git, config, programs};
use crate::argv::{self, Parsed, Use};
use crate::classify::{Authorship, Finding, Transfer, TransferCommand};
use crate::model::{Destination, Direction, RepositoryAddress, Target};
use crate::url;

pub(super) fn refuse_credentials(git: &mut Git) {
    if git.args.iter().any(|arg| url::argument_has_credential(arg)) {
        git.add(&URL_CREDENTIAL);
    }
}

/// Judges the options that transfers share, and records how the command was spelled.
pub(super) fn options(git: &mut Git, parsed: &Parsed) {
    refuse_credentials(git);

    let shared = parsed.shared_with_all();
    for option in ["upload-pack", "receive-pack", "exec"] {
        for program in shared.values(option) {
            programs::judge(git, program);
        }
    }

    let keeps_submodules_out =
        |used: &&Use| used.name == "recurse-submodules" && (!used.on || used.value == Some("no"));
    let options = parsed
        .uses
        .iter()
        .filter(|used| !keeps_submodules_out(used));
    git.assessment.transfer_commands.push(TransferCommand {
        name: git.name.to_owned(),
        location: git.location.clone(),
        options: options.map(|used| used.name).collect(),
        has_unknown_option: !parsed.unrecognised.is_empty(),
        remote: parsed.operand(0).map(str::to_owned),
    });
}

/// Records a transfer with `remote`, and judges where it leads. Returns the repository behind each of its URLs.
pub(super) fn to(git: &mut Git, remote: &str, direction: Direction) -> Vec<RepositoryAddress> {
    git.assessment.needs.network = true;
    // Even a question to git would put the credential in a process list.
    if git.assessment.has(&URL_CREDENTIAL) {
        return Vec::new();
    }

    let mut urls = git.answer(git.facts.urls(&git.location, remote, direction));
    if urls.is_empty() {
        urls.push(remote.to_owned());
    }

    let mut repositories = Vec::new();
    for url in &urls {
        let repository = git.classifier.repository_at(&git.location, url);
        match (git.classifier.host().destination(url), direction) {
            (Destination::Program, _) => git.add(&PROGRAM),
            (Destination::OtherHost, Direction::Push) => {
                let target = Target::repository(Some(repository.clone()));
                git.report(Finding::new(&PUSH_OTHER_HOST).on(target));
            }
            _ => {}
        }
        repositories.push(repository);
    }

    git.assessment.evidence.extend(urls.iter().cloned());
    git.assessment.needs.transfers.push(Transfer {
        location: git.location.clone(),
        remote: remote.to_owned(),
        direction,
        urls,
    });
    repositories
}

/// The remote that a command uses when it is given none.
pub(super) fn default_remote(git: &Git, direction: Direction) -> String {
    let config = git.config();
    let branch = git.current_branch();
    let of_branch = |key: &str| config.get(&format!("branch.{}.{key}", branch.as_ref()?));

    let for_push = match direction {
        Direction::Push => of_branch("pushremote").or(config.get("remote.pushdefault")),
        Direction::Fetch => None,
    };
    if let Some(configured) = for_push.or(of_branch("remote")) {
        return configured.to_owned();
    }

    match &all_remotes(git)[..] {
        [only] => only.clone(),
        _ => "origin".to_owned(),
    }
}

pub(super) fn all_remotes(git: &Git) -> Vec<String> {
    let names: std::collections::BTreeSet<String> = git
        .config()
        .each("remote", "url")
        .map(|(name, _)| name.to_owned())
        .collect();
    names.into_iter().collect()
}

/// The remotes that `name` stands for: the members of a group, and itself if it is a remote too or no group.
pub(super) fn members(git: &Git, name: &str) -> Vec<String> {
    let config = git.config();
    let mut members: Vec<String> = config
        .all(&format!("remotes.{name}"))
        .flat_map(str::split_whitespace)
        .map(str::to_owned)
        .collect();
    if members.is_empty() || config.get(&format!("remote.{name}.url")).is_some() {
        members.push(name.to_owned());
    }
    members
}

pub(super) fn clone(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.add(&CLONE);
    options(git, &parsed);
    let settings: Vec<&str> = parsed.values("config").collect();
    config::refuse_credentials(git, &settings);
    for setting in settings {
        config::for_one_command(git, setting);
    }

    if let Some(source) = parsed.operand(0) {
        let name = source
            .trim_end_matches('/')
            .rsplit(['/', ':'])
            .next()
            .unwrap_or(source);
        git.acts_on(&[parsed.operand(1).unwrap_or(name.trim_end_matches(".git"))]);
    }

    // A clone ignores the repository that it is started in, and has its own `-c` in force while it fetches.
    git.location.globals.push("--git-dir=/dev/null".to_owned());
    git.location.globals.extend(
        parsed
            .values("config")
            .flat_map(|setting| ["-c".to_owned(), setting.to_owned()]),
    );
    if let Some(source) = parsed.operand(0) {
        to(git, source, Direction::Fetch);
    }
}

pub(super) fn ls_remote(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    if parsed.on("get-url") {
        git.inert();
        return refuse_credentials(git);
    }
    git.add(&READ);
    options(git, &parsed);
    to(
        git,
        &parsed
            .operand(0)
            .map_or_else(|| default_remote(git, Direction::Fetch), str::to_owned),
        Direction::Fetch,
    );
}

/// `fetch-pack URL …` and `request-pull START URL …`, whose options all keep their values attached.
pub(super) fn unparsed_fetch(git: &mut Git) {
    let parsed = argv::git::parse_with("upload-pack= exec=", argv::git::Order::Anywhere, git.args);
    git.add(&READ);
    options(git, &parsed);
    if let Some(remote) = parsed.operand(usize::from(git.name == "request-pull")) {
        to(git, remote, Direction::Fetch);
    }
}

pub(super) fn subtree(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.add(&WRITE);
    git.authors(Authorship::Possible, &parsed);
    match parsed.operands[..] {
        ["push", remote, refspec] => {
            // It pushes a split commit to the named branch, and forces if the refspec starts with `+`.
            let branch = refspec
                .trim_start_matches('+')
                .rsplit(':')
                .next()
                .unwrap_or(refspec);
            let refspec = format!(
                "{}HEAD:refs/heads/{branch}",
                if refspec.starts_with('+') { "+" } else { "" }
            );
            git.run_git(
                &git.location.clone(),
                &[
                    "push".to_owned(),
                    "--".to_owned(),
                    remote.to_owned(),
                    refspec,
                ],
            );
        }
        ["add" | "pull", remote, _] => {
            options(git, &parsed);
            to(git, remote, Direction::Fetch);
        }
        _ => {}
    }
}
