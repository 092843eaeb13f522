//! The operator's own GitHub tokens. An agent with a token of its own never uses them, but it can come across them.
//!
//! Those in a variable or a file are known values, which are found in any encoding. The others are [`HiddenTokens`].

use std::cell::OnceCell;
use std::path::PathBuf;

use manifest_schema::MAX_BYTES;
use secrecy::{ExposeSecret, SecretString};

use crate::agent::Agent;
use crate::agent::variables::GH_TOKENS;
use crate::context::Context;
use crate::secrets::{self, values};
use crate::state::{Links, read_user_bytes};
use crate::text;

/// Where git keeps them in clear text, below the operator's home.
const IN_HOME: [&str; 3] = [".git-credentials", ".config/git/credentials", ".netrc"];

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
    let directories = gh_directories(context, agent).into_iter();
    let mut files: Vec<PathBuf> = directories.map(|it| it.join("hosts.yml")).collect();
    if let Some(home) = agent.operator_home(context) {
        files.extend(IN_HOME.map(|name| home.join(name)));
    }
    if let Some(directory) = context.path_variable("XDG_CONFIG_HOME") {
        files.push(directory.join("git/credentials"));
    }
    files
}

/// Each place where the operator's gh may have its configuration.
fn gh_directories(context: &Context, agent: &Agent) -> Vec<PathBuf> {
    let at_launch = agent
        .session
        .as_ref()
        .and_then(|it| it.gh_folder.as_deref());
    let candidates = [
        agent.operator_home(context).map(|it| it.join(".config/gh")),
        context
            .path_variable("XDG_CONFIG_HOME")
            .map(|it| it.join("gh")),
        context.path_variable("GH_CONFIG_DIR"),
        at_launch.map(text::to_path),
    ];

    let mut directories: Vec<PathBuf> = candidates.into_iter().flatten().collect();
    directories.sort();
    directories.dedup();
    directories
}

/// The tokens that are not at hand to search for. A token that was found by its shape can be held against them.
pub struct HiddenTokens<'a> {
    context: &'a Context,
    agent: &'a Agent,
    /// Reading these starts gh once for each login, so it waits for the first such token.
    in_keyring: OnceCell<Vec<SecretString>>,
}

impl<'a> HiddenTokens<'a> {
    pub fn new(context: &'a Context, agent: &'a Agent) -> Self {
        Self {
            context,
            agent,
            in_keyring: OnceCell::new(),
        }
    }

    /// What to call `token` in a message, if it is one of them.
    pub fn name_of(&self, token: &str) -> Option<String> {
        if let Some(session) = &self.agent.session
            && let Some(name) = session
                .launch_token_digests
                .get(&session.token_digest(token))
        {
            return Some(format!(
                "the GitHub token that {name} held when this session began"
            ));
        }

        let mut kept = self.in_keyring.get_or_init(|| self.read_keyring()).iter();
        kept.any(|it| it.expose_secret().trim() == token)
            .then(|| "the operator's own GitHub token, from gh's keyring".to_owned())
    }

    fn read_keyring(&self) -> Vec<SecretString> {
        let mut tokens = Vec::new();
        // Behind a prefix, gh is not the operator's.
        if self.agent.tool_site().is_here() {
            for directory in gh_directories(self.context, self.agent) {
                tokens.extend(self.agent.tokens_in_keyring(self.context, &directory));
            }
        }
        tokens
    }
}
