//! The operator's own GitHub tokens. An agent with a token of its own never uses them, but it can read their files.

use std::path::PathBuf;

use manifest_schema::MAX_BYTES;

use crate::agent::Agent;
use crate::agent::variables::GH_TOKENS;
use crate::context::Context;
use crate::secrets::{self, values};
use crate::state::{Links, read_user_bytes};
use crate::text;

/// Where gh and git keep them in clear text, below the operator's home.
const IN_HOME: [&str; 4] = [
    ".config/gh/hosts.yml",
    ".git-credentials",
    ".config/git/credentials",
    ".netrc",
];

/// Each token that is in a variable or a file, after the name of that.
pub fn tokens(context: &Context, agent: &Agent) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for name in GH_TOKENS {
        found.extend(
            context
                .variable(name)
                .map(|token| (name.to_owned(), token.to_owned())),
        );
    }

    for file in files(context, agent) {
        let Ok(bytes) = read_user_bytes(&file, MAX_BYTES, Links::Follow) else {
            continue;
        };
        let content = text::from_bytes(&bytes);

        // An old token has no prefix, and is known only by its key in `hosts.yml`.
        let by_key = content
            .lines()
            .filter_map(|line| line.trim().strip_prefix("oauth_token:"));
        let by_prefix = secrets::github_tokens_in(&content)
            .into_iter()
            .map(|place| &content[place]);
        for token in by_key.chain(by_prefix) {
            let token = token.trim().trim_matches(['"', '\'']);
            found.push((text::from_os(&file), token.to_owned()));
        }
    }

    found.retain(|(_, token)| values::can_be_secret(token.trim()));
    found
}

fn files(context: &Context, agent: &Agent) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if let Some(home) = agent.operator_home(context) {
        files.extend(IN_HOME.map(|name| home.join(name)));
    }
    if let Some(directory) = context.path_variable("XDG_CONFIG_HOME") {
        files.extend(["gh/hosts.yml", "git/credentials"].map(|name| directory.join(name)));
    }
    files.extend(
        context
            .path_variable("GH_CONFIG_DIR")
            .map(|it| it.join("hosts.yml")),
    );
    files
}
