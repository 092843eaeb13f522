//! Who will commit and sign here, in words, for the banner and `doctor`. It loads no credential.

use std::time::Duration;

use crate::agent::Agent;
use crate::agent::declaration::Declaration;
use crate::classify::{ConfigFacts, WorkTreeFacts};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::git::{MeansNo, RealFacts};
use crate::identity::PartialPerson;
use crate::launch;
use crate::model::{Config, Location};
use crate::text;

/// Long enough to type a passphrase, or to touch a security key.
const SIGNING_TIME_LIMIT: Duration = Duration::from_secs(30);

pub(super) fn describe(context: &Context, agent: &Agent) -> Result<String> {
    if let Some(declared) = Declaration::of(agent).describe(agent) {
        return Ok(declared);
    }
    let facts = RealFacts::new(context, agent);
    if agent.commits_as_operator() {
        return operators_author(&facts);
    }
    if agent.operator_login().is_some() {
        return Ok("the agent, with your own name or email where it declares none".to_owned());
    }

    let mut local = Config(facts.config(&Location::default())?.0.clone());
    local
        .0
        .retain(|entry| matches!(entry.scope.as_str(), "local" | "worktree"));
    let user = PartialPerson::in_config(&local, "user");
    match PartialPerson::in_config(&local, "author").or(&user).whole() {
        Some(person) => Ok(format!("{person}, as this repository sets")),
        None => Err(Failure::setup(
            "there is no author, and your global identity is never used unasked",
        )
        .fix("add --name NAME --email EMAIL, or --as-me to commit as yourself")),
    }
}

fn operators_author(facts: &RealFacts) -> Result<String> {
    let here = Location::default();
    if facts.top_level(&here)?.is_none() {
        return Ok("you, as your own git has it in each repository".to_owned());
    }

    // The answer is `NAME <EMAIL> TIME ZONE`.
    let question = ["var", "GIT_AUTHOR_IDENT"];
    let answer = facts
        .repo(&here)?
        .answer(&question, MeansNo::code(&[128]))?;
    match answer.as_deref().and_then(|ident| ident.rsplit_once("> ")) {
        Some((person, _)) => Ok(format!("{person}>, as your own git has it here")),
        None => Err(Failure::setup("your own git has no name or email here")
            .fix("set user.name and user.email with `git config --global`, or add --name and --email")),
    }
}

/// The `gpg.format` that commits are signed in here, if it is the operator's own configuration that has them signed.
pub(super) fn operators_signing(context: &Context, agent: &Agent) -> Result<Option<String>> {
    if agent.operator_login().is_none() || agent.manifest.git.signing.is_some() {
        return Ok(None);
    }

    let config = RealFacts::new(context, agent).config(&Location::default())?;
    let format = config.get("gpg.format").unwrap_or("openpgp");
    Ok((config.flag("commit.gpgsign") == Some(true)).then(|| format.to_owned()))
}

/// Has git sign a commit that nothing keeps, with whatever key and program the operator has set up.
pub(super) fn try_signing(context: &Context, agent: &Agent) -> Result<()> {
    let (facts, here) = (RealFacts::new(context, agent), Location::default());
    let temporary = launch::private_temporary_folder()?;
    let mut repository = facts.repo(&here)?;
    if facts.top_level(&here)?.is_some() {
        let launch = &mut repository.launch;
        launch.set_path("GIT_OBJECT_DIRECTORY", temporary.path());
    } else {
        repository = facts.repo(&Location::at(temporary.path()))?;
        repository.run(&["init", "--quiet"])?;
    }

    let tree = repository.run(&["mktree"])?;
    let commit = ["commit-tree", "--gpg-sign", "-m", "doctor", tree.trim()];
    let signing = repository.launch.with_args(&commit);
    let cause = match signing.output_within(SIGNING_TIME_LIMIT)? {
        Some(output) if output.status.success() => return Ok(()),
        Some(output) => {
            // The signing program's words come first, and git's own say only that it failed.
            let said = text::from_bytes(&output.stderr);
            let lines: Vec<&str> = said.lines().filter(|line| !line.is_empty()).collect();
            text::shortened(&lines.join("; "), 400)
        }
        None => "the signing program gave no answer".to_owned(),
    };
    Err(Failure::setup(format!(
        "your git signs its commits, and cannot here: {cause}"
    ))
    .fix("unlock the key, and let a host's sandbox reach it or its agent's socket"))
}
