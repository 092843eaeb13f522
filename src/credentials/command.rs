//! `github.token: {from-command: [...]}`: a token from any store.

use std::time::Duration;

use manifest_schema::Line;

use super::Credentials;
use super::source::{Access, Loaded, Need, TokenSource};
use crate::agent::variables;
use crate::context::now;
use crate::failure::{Failure, Result};
use crate::launch::{Launch, last_error_line};
use crate::secrets::Masker;
use crate::text;

/// Long enough for a person to unlock the store.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// An App's token lasts an hour, and says nowhere how much of that is left.
const INSTALLATION_TOKEN_SECONDS: u64 = 45 * 60;

pub(super) struct TokenCommand<'a>(pub &'a [Line]);

impl TokenCommand<'_> {
    fn launch(&self, credentials: &Credentials, need: &Need) -> Result<Launch> {
        let (context, agent) = (credentials.context, credentials.agent);
        let words: Vec<&str> = self.0.iter().map(|word| &**word).collect();
        let Some((program, args)) = words.split_first() else {
            return Err(Failure::setup("github.token.from-command names no program"));
        };

        let mut launch = Launch::program(agent.resolve_program(context, program)).with_args(args);
        launch.inherit_from(context);
        // It is the operator's own command, and a store such as pass may run git.
        launch.set(
            "PATH",
            text::from_os(crate::agent::shims::left_out_of(&context.search_path())),
        );

        launch.set("AGENT_SYSTEM_GITHUB_HOST", agent.github_host().name());
        launch.set(
            "AGENT_SYSTEM_REPOSITORIES",
            need.scope.as_deref().unwrap_or(&[]).join(" "),
        );
        launch.set("AGENT_SYSTEM_ACCESS", access_word(need));
        Ok(launch)
    }

    fn failure(&self, problem: &str) -> Failure {
        Failure::setup(format!("{} {problem}", self.describe()))
            .fix("run that command yourself; it must print the token, and need no input")
    }
}

impl TokenSource for TokenCommand<'_> {
    /// Its arguments are left out, since they may hold anything.
    fn describe(&self) -> String {
        let program = self.0.first().map_or("", |program| program);
        format!("the token command `{program}`")
    }

    fn load(&self, credentials: &Credentials, need: &Need) -> Result<Option<Loaded>> {
        let output = match self.launch(credentials, need)?.output_within(TIME_LIMIT) {
            Ok(Some(output)) => output,
            Ok(None) => return Err(self.failure("did not answer within a minute")),
            Err(failure) => return Err(self.failure(&format!("did not start: {}", failure.cause))),
        };

        let printed = text::from_bytes(&output.stdout);
        if !output.status.success() {
            let mut secrets = variables::secret_values(credentials.agent, credentials.context);
            secrets.extend(printed.lines());
            let last_words = Masker::new(secrets).mask(&last_error_line(&output));
            return Err(self.failure(&format!("failed: {last_words}")));
        }

        // pass keeps notes on the lines after the secret.
        let token = printed.trim_start_matches('\u{feff}').trim().lines().next();
        let Some(token) = token else {
            return Err(self.failure("printed nothing"));
        };
        Ok(Some(Loaded {
            renew_at: token
                .starts_with("ghs_")
                .then(|| now() + INSTALLATION_TOKEN_SECONDS),
            text: token.into(),
        }))
    }

    fn is_brokered(&self) -> bool {
        true
    }

    /// The command may give a weaker token for a read.
    fn sharing_key(&self, need: &Need) -> String {
        access_word(need).to_owned()
    }
}

fn access_word(need: &Need) -> &'static str {
    match need.access {
        Access::Read | Access::ReadReleases => "read",
        Access::Write => "write",
    }
}
