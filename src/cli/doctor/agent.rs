//! The checks of one agent: its manifest, its credentials and its account.

use std::time::Duration;

use manifest_schema::SigningFormat;

use super::Check;
use crate::agent::Agent;
use crate::agent::declaration::Declaration;
use crate::cli::{account_keys, authorship, banner};
use crate::context::Context;
use crate::credentials::{AllowedStep, Credentials, Step};
use crate::failure::{Failure, Result};
use crate::identity::{self, gh, signing, ssh};
use crate::launch::{self, Launch, TemporaryFiles};
use crate::state::State;
use crate::{outgoing, text};

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub(super) fn checks(context: &Context, agent: &Agent) -> Vec<Check> {
    if let Err(failure) = agent.manifest_for_credentials() {
        return vec![("manifest", Err(failure))];
    }

    let credentials = Credentials::of(&AllowedStep::new(Step::CheckingSetup, context, agent));
    let mut checks = vec![
        ("manifest", manifest(agent)),
        ("gh-config", gh_config(agent)),
        ("variables", variables(&credentials)),
        ("secret-files", secret_files(context, agent)),
        ("signing", signing(&credentials)),
    ];
    checks.extend(account(&credentials));
    checks
}

fn manifest(agent: &Agent) -> Result<String> {
    match banner::changed_manifest(agent) {
        Some(note) => Err(Failure::setup(note.text).fix(note.fix)),
        None => Ok(format!("agent {}", agent.id().unwrap_or("none"))),
    }
}

fn secret_files(context: &Context, agent: &Agent) -> Result<String> {
    let unignored = outgoing::unignored_secret_files(context, agent)?;
    if unignored.is_empty() {
        return Ok("git would add no dotenv file or key".into());
    }

    let cause = format!(
        "git would add {}, which is for secrets",
        text::some_of(&unignored)
    );
    Err(Failure::setup(cause).fix(outgoing::UNIGNORED_FIX))
}

fn gh_config(agent: &Agent) -> Result<String> {
    let state = agent.state()?;
    let directory = gh::config_directory(agent);
    let name = format!("{directory}/config.yml");

    let wanted = gh::config_text(agent);
    let differs = state
        .read_bytes(&name)?
        .is_some_and(|it| it != wanted.as_bytes());
    if differs || state.path(&directory).join("hosts.yml").exists() {
        let cause = format!(
            "{} is not as the manifest has it",
            state.path(&name).display()
        );
        return Err(
            Failure::setup(cause).fix("run `agent-system tool gh -- --version`, which rewrites it")
        );
    }
    Ok("as the manifest has it".into())
}

fn variables(credentials: &Credentials) -> Result<String> {
    let environment = credentials.environment()?;
    for name in environment.declared_names() {
        environment.get(name)?;
    }
    environment.check_required()?;
    ssh::private_keys(credentials, &mut TemporaryFiles::default())?;

    if let Some(app) = &credentials.agent.manifest.github.app
        && Declaration::of(credentials.agent).app.is_some()
    {
        return Ok(format!(
            "all are set; commits are by the bot of the App {}",
            app.id
        ));
    }
    if credentials.agent.operator_login().is_some() {
        let author = authorship::describe(credentials.context, credentials.agent)?;
        return Ok(format!("all are set; commits are by {author}"));
    }
    let author = identity::declared_author(credentials)?;
    match (author.whole(), author.name.or(author.email)) {
        (Some(person), _) => Ok(format!("all are set; commits are by {person}")),
        (None, None) => Ok("all are set; commits are by each repository's own identity".into()),
        (None, Some(_)) => Err(Failure::setup("the agent declares half an identity")
            .fix("declare both agent.name and agent.email")),
    }
}

fn signing(credentials: &Credentials) -> Result<String> {
    let agent = credentials.agent;
    if let Some(format) = authorship::operators_signing(credentials.context, agent)? {
        authorship::try_signing(credentials.context, agent)?;
        return Ok(format!("your own {format} key signs"));
    }
    let Some(declared) = &agent.manifest.git.signing else {
        return Ok("not declared".into());
    };
    if !agent.tool_site().is_here() {
        return Ok("not checked behind a command prefix".into());
    }

    let mut temporary = TemporaryFiles::default();
    let signing::Key { format, name } = signing::Key::load(credentials, declared, &mut temporary)?;
    let probe = match format {
        SigningFormat::Ssh => {
            Launch::program("ssh-keygen").with_args(&["-y", "-P", "", "-f", &name])
        }
        SigningFormat::OpenPgp => {
            Launch::program("gpg").with_args(&["--list-secret-keys", "--", &name])
        }
        SigningFormat::X509 => {
            Launch::program("gpgsm").with_args(&["--list-secret-keys", "--", &name])
        }
    };

    let output = probe.output_within(TIME_LIMIT)?;
    let Some(output) = output.filter(|it| it.status.success() && !it.stdout.is_empty()) else {
        return Err(
            Failure::setup(format!("the {format} signing key cannot be used"))
                .fix("give git.signing a private key with no passphrase and mode 0600"),
        );
    };

    if let Some(file) = &declared.allowed_signers_file {
        let file = agent.resolve_path(credentials.context, file);
        let printed = text::from_bytes(&output.stdout);
        let public_key = printed.split_whitespace().nth(1).unwrap_or(&printed);

        if !std::fs::read_to_string(&file).is_ok_and(|signers| signers.contains(public_key)) {
            return Err(Failure::setup(format!(
                "{} does not list the signing key",
                file.display()
            ))
            .fix("add a line to it: the agent's email, then its public key"));
        }
    }
    Ok(format!("the {format} key is usable"))
}

/// gh gets a scratch configuration, and no remembered login is read or written.
fn account(credentials: &Credentials) -> [Check; 2] {
    let signed_in = launch::private_temporary_folder().and_then(|temporary| {
        let state = State::at(temporary.path().to_owned())?;
        Ok((gh::sign_in(credentials, &state)?.gh, temporary))
    });

    let keys = missing_keys(credentials, signed_in.as_ref().ok().map(|(gh, _)| gh));
    let login = signed_in.map(|_| match credentials.agent.manifest.github.username {
        _ if credentials.agent.operator_login().is_some() => {
            "your own, which --as-me lends".to_owned()
        }
        Some(_) => "the token is the agent's".to_owned(),
        None => "there is a token; declare github.username to have it checked".to_owned(),
    });
    [("login", login), ("keys", keys)]
}

fn missing_keys(credentials: &Credentials, gh: Option<&Launch>) -> Result<String> {
    let declared = account_keys::declared(credentials.context, credentials.agent)?;
    let Some(gh) = gh else {
        return Ok("not compared with the account".into());
    };

    match account_keys::missing(gh, declared)?.first() {
        None => Ok("the account lacks none".into()),
        Some(key) => {
            let cause = format!(
                "the account lacks the key {} of {}",
                key.fingerprint(),
                key.setting
            );
            Err(Failure::setup(cause).fix("run `agent-system install`"))
        }
    }
}
