//! Which agent a launch gets, and what the operator has chosen for its session.

use std::io::{self, IsTerminal};
use std::path::Path;

use super::args::AgentOptions;
use super::output::{Output, lines, print};
use super::{install, prompt};
use crate::agent::choices::Choices;
use crate::agent::installed::Accepted;
use crate::agent::session::{self, Approvals, Lookup, Session};
use crate::agent::{Agent, AgentKind, Choice, manifest_file, stricter};
use crate::context::Context;
use crate::credentials::operator;
use crate::failure::{AtPath, Failure, Result};
use crate::model::Person;
use crate::sessions::clones;
use crate::state::{Links, State, read_user_file};
use crate::{secrets, text};

/// Inside a session it is that session's agent, and no flag may widen its rights.
pub(super) fn chosen_agent(
    context: &Context,
    choice: &Choice,
    options: &AgentOptions,
) -> Result<(Agent, Choices)> {
    let (state, session) = session::current(context, Lookup::Thorough)?;
    if let Some(session) = session {
        let agent = Agent::find_or_default(context, choice)?;
        if let Some(flag) = widening_flag(context, &agent, &session, options)? {
            return Err(refused_in_session(flag));
        }
        return Ok((agent, Choices::default()));
    }

    let mut choices = Choices {
        observe: options.observe,
        author: author_of(options),
        ..Choices::default()
    };
    let agent = if let Some(file) = &options.manifest {
        let accepted = read_manifest(context, file)?;
        choices.manifest = Some(accepted.clone());
        Agent::accepted(accepted, &state)
    } else {
        if choice.follows_directory() {
            offer_manifest(context, &state)?;
        }
        Agent::find_or_default(context, choice)?
    };

    match agent.kind {
        AgentKind::Default => choices.preset = options.preset,
        _ => choices.stricter_preset = options.preset,
    }
    if options.as_me {
        choices.operator = Some(operator::find_login(context, &agent.github_host())?);
    }
    Ok((agent, choices))
}

fn author_of(options: &AgentOptions) -> Option<Person> {
    Some(Person::new(options.name.as_ref()?, options.email.as_ref()?))
}

fn read_manifest(context: &Context, file: &str) -> Result<Accepted> {
    let file = context.absolute(&text::to_path(file));
    let manifest = manifest_file::read(&file)?;
    Ok(Accepted::new(
        &file.canonicalize().at("read", &file)?,
        &manifest,
    ))
}

pub(super) fn refused_in_session(flag: &str) -> Failure {
    Failure::refused(format!(
        "`agent-system run {flag}` would change what the operator chose for this session, and is refused in it"
    ))
    .hint("instead", "leave it out, or ask the operator to run it in a terminal of their own")
}

/// The first flag that asks for something that `session` does not have already, and that is not stricter.
fn widening_flag(
    context: &Context,
    agent: &Agent,
    session: &Session,
    options: &AgentOptions,
) -> Result<Option<&'static str>> {
    let chosen = &session.choices;
    let is_same_manifest = match (&options.manifest, &agent.kind) {
        (None, _) => true,
        (Some(file), AgentKind::Installed(own)) => {
            read_manifest(context, file)?.agent.means_the_same_as(own)
        }
        (Some(_), _) => false,
    };
    let own_preset = chosen.stricter_preset.or(chosen.preset);

    let flags = [
        ("--as-me", options.as_me && chosen.operator.is_none()),
        (
            "--name",
            author_of(options).is_some_and(|author| chosen.author.as_ref() != Some(&author)),
        ),
        ("--manifest", !is_same_manifest),
        (
            "--preset",
            options.preset.is_some() && options.preset < own_preset,
        ),
        ("--observe", options.observe && !chosen.observe),
        (
            "--approvals full",
            options.approvals == Some(Approvals::Full) && session.approvals != Approvals::Full,
        ),
    ];
    Ok(flags
        .into_iter()
        .find(|(_, widens)| *widens)
        .map(|(flag, _)| flag))
}

/// The value of [`stricter::VARIABLE`] for a launch that joins `session`. `None` leaves it as it is.
pub(super) fn tightening(
    context: &Context,
    session: &Session,
    options: &AgentOptions,
) -> Option<String> {
    let own_preset = session.choices.stricter_preset.or(session.choices.preset);
    let mut added = Vec::from_iter(
        options
            .preset
            .filter(|it| Some(*it) != own_preset)
            .map(|it| it.as_str()),
    );
    if options.approvals == Some(Approvals::Guarded) && session.approvals == Approvals::Full {
        added.push(stricter::GUARDED);
    }

    let earlier = context.variable(stricter::VARIABLE);
    (!added.is_empty()).then(|| {
        earlier
            .into_iter()
            .chain(added)
            .collect::<Vec<_>>()
            .join(" ")
    })
}

/// Shows a person the manifest that a teammate has checked in, and installs it if they agree.
pub(super) fn offer_manifest(context: &Context, state: &State) -> Result<()> {
    let Some(file) = clones::unaccepted_manifest(context, state)? else {
        return Ok(());
    };
    if !prompt::has_person() || !io::stdout().is_terminal() {
        return Ok(());
    }

    let shown = shown_manifest(&file)?;
    print(&lines(&format!(
        "{} has yet to be accepted on this machine:\n\n{shown}\n",
        file.display()
    )))?;
    shim::discard_typed_input();
    if !prompt::confirm(
        "It decides what agents may do here, and which programs give them a token. Accept it?",
    )? {
        return Ok(());
    }

    if shown_manifest(&file)? != shown {
        return Err(
            Failure::failed(format!("{} has changed meanwhile", file.display())).fix("start again"),
        );
    }
    install::accept(
        context,
        state,
        &file,
        Output::for_stream(context, &io::stdout()),
        "",
    )
}

/// Its text, indented. It fails if that is no valid manifest.
fn shown_manifest(file: &Path) -> Result<String> {
    manifest_file::read(file)?;
    let content =
        read_user_file(file, manifest_schema::MAX_BYTES, Links::Refuse).at("read", file)?;
    let masker = secrets::Masker::default();
    Ok(content
        .lines()
        .map(|line| format!("    {}\n", masker.mask(line)))
        .collect())
}
