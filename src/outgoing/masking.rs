//! The secrets that are kept out of what we store and show: the log, the steps, requests and the report.
//!
//! Every write is logged, so this starts no process. Of the dotenv files that the search of a push knows, it reads only
//! those in the working directory and at the top of its work tree.

use std::fs;
use std::path::Path;

use super::known;
use crate::agent::{Agent, variables};
use crate::context::Context;
use crate::credentials::{broker, dotenv};
use crate::git::Repository;
use crate::secrets::{Masker, is_dotenv};
use crate::state::{Links, read_user_bytes};
use crate::text;

/// Masks the secret variables of this process and of its session's broker, and the values of the dotenv files nearby.
pub fn masker(context: &Context, agent: &Agent) -> Masker {
    let masker = variables::masker(agent, &broker::with_held_variables(context, agent));

    let mut directories = Vec::from_iter(context.folder.clone());
    directories.extend(context.folder.as_deref().and_then(Repository::top_around));
    directories.dedup();
    masker.with(directories.iter().flat_map(|it| dotenv_secrets_in(it)))
}

fn dotenv_secrets_in(directory: &Path) -> Vec<String> {
    let mut secrets = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if is_dotenv(&text::from_os(entry.file_name()))
            && let Ok(content) = read_user_bytes(&entry.path(), dotenv::MAX_BYTES, Links::Follow)
        {
            secrets.extend(known::secrets_in(&content).map(|(_, secret)| secret));
        }
    }
    secrets
}
