//! Reads the organisation's policy files.

use std::io::ErrorKind;
use std::path::PathBuf;

use manifest_schema::{MAX_BYTES, OrganisationPolicy};

use crate::agent::{Agent, manifest_file};
use crate::failure::{AtPath, Failure, Result};
use crate::policy::Organisation;
use crate::state::{Links, read_user_file};
use crate::{classify, text};

const SYSTEM_POLICY: &str = "/etc/agent-system/policy.yaml";

pub fn organisations(agent: &Agent) -> Result<Vec<Organisation>> {
    let mut found = Vec::new();
    for file in [
        Some(PathBuf::from(SYSTEM_POLICY)),
        agent
            .operator_config_folder()
            .map(|folder| folder.join("policy.yaml")),
    ]
    .into_iter()
    .flatten()
    {
        let text = match read_user_file(&file, MAX_BYTES, Links::Follow) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                    && !file.is_symlink() =>
            {
                continue;
            }
            read => read.at("read", &file)?,
        };
        let OrganisationPolicy {
            deny, repositories, ..
        } = manifest_schema::from_yaml(&text)
            .map_err(|error| manifest_file::located(&file, &error))?;
        let denies_nothing =
            deny.classes.is_empty() && deny.rules.is_empty() && deny.commands.is_empty();
        // That is what a failed download or a bad template leaves, and whoever put it there meant to deny something.
        if denies_nothing && repositories.is_none() && !mentions_deny(&text) {
            let cause = format!("{} is empty, and so denies nothing", file.display());
            return Err(
                Failure::setup(cause).fix("give it its rules, write `deny: {}`, or delete it")
            );
        }
        // A mistyped id would deny nothing, silently.
        if let Some(id) = deny.rules.iter().find(|id| {
            !classify::all_rules().any(|rule| wildmatch::WildMatch::new(id).matches(rule.id))
        }) {
            return Err(Failure::setup(format!(
                "{}: deny.rules: `{id}` matches no rule; the nearest is `{}`",
                file.display(),
                manifest_file::nearest_rule(id)
            )));
        }
        if repositories
            .iter()
            .flat_map(|it| it.iter())
            .any(|it| it.is_origin())
        {
            let cause = format!(
                "{}: repositories: `origin` means nothing here",
                file.display()
            );
            return Err(Failure::setup(cause).fix("name them, as OWNER/NAME or OWNER/*"));
        }

        found.push(Organisation {
            file: text::from_os(file),
            deny,
            repositories: repositories
                .map(|it| it.iter().map(|it| it.to_ascii_lowercase()).collect()),
        });
    }
    Ok(found)
}

/// Whether the key stands in `text` outside a comment.
fn mentions_deny(text: &str) -> bool {
    let mut uncommented = text.lines().filter_map(|line| line.split('#').next());
    uncommented.any(|line| line.contains("deny"))
}
