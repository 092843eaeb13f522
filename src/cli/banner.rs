//! What `run` says before its command starts: who the agent is, and what will fail.
//!
//! It makes no request and asks no secret store, so it never delays the start.

use std::time::Duration;

use clap::ValueEnum;
use manifest_schema::Resolvable;

use super::authorship;
use super::output::{Output, Tone, print_to_stderr};
use crate::agent::operator_login::OperatorLogin;
use crate::agent::session::Approvals;
use crate::agent::{Agent, AgentKind};
use crate::context::Context;
use crate::credentials;
use crate::failure::{Failure, Result};
use crate::hosts::{self, Note};
use crate::launch::Launch;
use crate::sessions::shells;
use crate::text;

/// On a terminal it shows everything. Elsewhere it keeps to `warnings` and a changed manifest, so that a script's
/// stderr stays its own.
pub(super) fn show(context: &Context, agent: &Agent, mut warnings: Vec<Note>, output: Output) {
    warnings.extend(changed_manifest(agent));
    warnings.extend(
        agent
            .session
            .as_ref()
            .and_then(|it| hosts::unaccepted_note(&it.choices)),
    );

    let mut banner = String::new();
    if output.is_terminal() {
        let author = authorship::describe(context, agent);
        let title = format!("agent-system: guarding {}", agent.id().unwrap_or("nobody"));
        banner += &format!("{}\n", output.paint(&title, Tone::Heading));

        for (label, text) in [
            ("login:", login(agent)),
            ("author:", author_and_signing(context, agent, &author)),
            ("policy:", policy(agent)),
        ] {
            banner += &format!("  {label:<8}{}\n", output.paint(&text, Tone::Normal));
        }

        if let Err(failure) = credentials::check_without_loading(context, agent) {
            warnings.push(will_fail("gh, pushes and private fetches", &failure));
        }
        if let Err(failure) = author {
            warnings.push(will_fail("commits", &failure));
        }
        warnings.extend(no_origin(agent));
    }

    let start = if output.is_terminal() {
        "  "
    } else {
        "agent-system: "
    };
    for note in warnings {
        let label = if note.is_gap() {
            output.paint("warning:", Tone::Warning)
        } else {
            output.paint("note:", Tone::Normal)
        };
        banner += &format!(
            "{start}{label} {}\n    fix: {}\n",
            output.paint(&note.text, Tone::Normal),
            output.paint(&note.fix, Tone::Normal)
        );
    }
    print_to_stderr(&banner);
}

fn author_and_signing(context: &Context, agent: &Agent, author: &Result<String>) -> String {
    match (author, authorship::operators_signing(context, agent)) {
        (Ok(author), Ok(Some(format))) => format!("{author}; signed with YOUR OWN {format} key"),
        (Ok(author), _) => author.clone(),
        (Err(_), _) => "none".to_owned(),
    }
}

fn will_fail(what: &str, failure: &Failure) -> Note {
    Note::gap(
        format!("{what} will fail: {}", failure.cause),
        every_fix(failure),
    )
}

/// Each of a failure's hints, on one line.
pub(super) fn every_fix(failure: &Failure) -> String {
    let fixes: Vec<&str> = failure.hints.iter().map(|(_, it)| it.as_str()).collect();
    fixes.join("; or ")
}

/// Without this, the first push would be the first sign that `origin` stood for nothing.
fn no_origin(agent: &Agent) -> Option<Note> {
    let listed = agent.manifest.repositories()?;
    if listed.is_empty() || !agent.repositories_in_scope()?.is_empty() {
        return None;
    }

    Some(Note::gap(
        "every write to GitHub will be stopped: the agent may write only to `origin`, and there is none on GitHub here",
        "start it in a clone of its repository, or name that under github.repositories",
    ))
}

fn login(agent: &Agent) -> String {
    let host = agent.github_host();
    if let Some(operator) = agent.operator_login() {
        let login = match operator {
            OperatorLogin::Stored {
                user: Some(user), ..
            } => user,
            _ => "your token's owner",
        };
        return format!("{login} on {}: YOUR OWN, since --as-me", host.name());
    }

    let source = credentials::describe_source(agent);
    match &agent.manifest.github.username {
        Some(Resolvable::Literal(login)) => format!("{login} on {}, from {source}", host.name()),
        _ => format!("on {}, from {source}", host.name()),
    }
}

fn policy(agent: &Agent) -> String {
    let mut policy = match &agent.kind {
        AgentKind::Installed(installed) => text::from_os(installed.path()),
        _ => agent.policy_source(),
    };

    if let Some(session) = &agent.session {
        let is_embedded = matches!(agent.kind, AgentKind::Default);
        let preset = is_embedded.then(|| session.choices.preset.unwrap_or_default());
        if let Some(preset) = preset.and_then(|it| it.to_possible_value()) {
            policy += &format!("; the preset {}", preset.get_name());
        }
        if let Some(preset) = session.choices.stricter_preset {
            policy += &format!("; the preset {preset} where that is stricter");
        }
        if session.approvals == Approvals::Full {
            policy += "; every `ask` is allowed";
        }
        if session.choices.observe {
            policy += "; only observing, so what it would stop runs and is logged";
        }
    }
    policy
}

pub(super) fn changed_manifest(agent: &Agent) -> Option<Note> {
    let AgentKind::Installed(installed) = &agent.kind else {
        return None;
    };

    let failure = installed.unchanged_manifest().err()?;
    let (_, fix) = failure.hints.first()?;
    Some(Note::gap(
        format!(
            "{}; the accepted copy is in force, with whatever a valid edit makes stricter",
            failure.cause
        ),
        fix,
    ))
}

/// A tmux server that is running already starts the command itself, outside the session.
pub(super) fn running_tmux(launch: &Launch) -> Option<Note> {
    if launch.path().file_name()? != "tmux" {
        return None;
    }

    // These choose the server.
    let socket = launch
        .args
        .windows(2)
        .find(|pair| pair[0] == "-L" || pair[0] == "-S");
    let question = Launch::program(launch.path())
        .with_args(socket.unwrap_or(&[]))
        .with_args(&["has-session"]);
    let answer = question.output_within(Duration::from_secs(5)).ok()??;
    answer.status.success().then(|| {
        Note::gap(
            "a tmux server is running already, and what it starts is outside this session",
            "run `agent-system enable`, or put `agent-system run` inside the tmux command",
        )
    })
}

/// A warning if the operator's shell, started as a login shell in this session, would lose the shims.
pub(super) fn login_shell(context: &Context, session: &Launch) -> Result<Option<Note>> {
    let Some(shell) = context.variable("SHELL") else {
        return Ok(None);
    };
    if shells::is_supported(shell) || !text::to_path(shell).is_file() {
        return Ok(None);
    }
    if shells::login_keeps_shims(&session.for_program(text::to_path(shell)))? {
        return Ok(None);
    }

    Ok(Some(Note::gap(
        format!(
            "as a login shell, {shell} loses the shims, and git and gh there get no credential"
        ),
        shells::PROFILE_FIX,
    )))
}
