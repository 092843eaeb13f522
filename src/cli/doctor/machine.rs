//! The checks that hold for any agent on this machine: PATH, the hosts, the real tools and the state.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::Check;
use crate::agent::{Agent, shims};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::hosts::{self, Enabled, Host, enabling, launchers};
use crate::launch::{self, Launch};
use crate::model::Tool;
use crate::sessions::shells;
use crate::{git, pipeline, text};

const OLDEST_GIT: (u32, u32) = (2, 39);
const OLDEST_GH: (u32, u32) = (2, 23);

pub(super) fn checks(context: &Context, agent: &Agent, named: Option<Host>) -> Vec<Check> {
    let hosts: Vec<Host> = match named {
        Some(host) => vec![host],
        None => Host::all()
            .filter(|host| is_on_path(context, *host) || is_enabled(agent, *host))
            .collect(),
    };
    let organisations = pipeline::organisations(agent);

    let mut checks = vec![
        ("path", path(context, agent, &hosts)),
        ("login-shell", login_shell(context, agent, &hosts)),
    ];
    checks.extend(
        hosts
            .iter()
            .map(|it| (it.name(), host(context, agent, *it, named.is_some()))),
    );
    checks.extend([
        ("git", version(context, agent, Tool::Git, OLDEST_GIT)),
        ("gh", version(context, agent, Tool::Gh, OLDEST_GH)),
        ("file-modes", modes(context, agent)),
        (
            "organisation",
            organisations.map(|it| text::counted(it.len(), "policy file")),
        ),
    ]);
    checks
}

fn is_on_path(context: &Context, host: Host) -> bool {
    launchers::is_installed(context, host)
}

fn is_enabled(agent: &Agent, host: Host) -> bool {
    agent
        .state()
        .is_ok_and(|state| matches!(Enabled::read(state, host), Ok(Some(_))))
}

fn path(context: &Context, agent: &Agent, hosts: &[Host]) -> Result<String> {
    let path = context.search_path();
    let Some(tool) = Tool::BOTH
        .iter()
        .find(|tool| !shims::is_first_on(&path, tool.name()))
    else {
        return Ok("the shims come first on this PATH".into());
    };

    // The operator's own shell is not meant to have them.
    if let (None, Some(host)) = (&agent.session, hosts.first()) {
        return Ok(match is_enabled(agent, *host) {
            true => "an enabled host's shell has the shims first".to_owned(),
            false => format!("`agent-system run -- {}` puts the shims first", host.name()),
        });
    }
    Err(Failure::setup(format!("`{}` on this PATH is not the shim", tool.name())).fix(
        "start the agent with `agent-system run`; to check such a session, run `agent-system run -- agent-system doctor`",
    ))
}

fn login_shell(context: &Context, agent: &Agent, hosts: &[Host]) -> Result<String> {
    let shell = context.variable("SHELL").unwrap_or("/bin/sh");
    if agent.session.is_none() && shells::is_supported(shell) {
        return Ok(format!("in a session, {shell} keeps the shims first"));
    }
    // Nothing is known about Cursor's shell.
    if !hosts.is_empty() && !hosts.contains(&Host::Cursor) {
        return Ok("a guarded host puts the shims first after its profiles".into());
    }

    if shells::login_keeps_shims(&Launch::program(text::to_path(shell)))? {
        return Ok("the shims come first on a login shell's PATH".into());
    }
    Err(
        Failure::setup(format!("as a login shell, {shell} loses the shims"))
            .fix(shells::PROFILE_FIX),
    )
}

/// What might go wrong with a host fails only one that was asked about, since it may never be used. What has gone wrong
/// with it always fails.
fn host(context: &Context, agent: &Agent, host: Host, is_named: bool) -> Result<String> {
    let coverage = enabling::coverage(context, agent.state()?, host)?;
    if coverage.enabled.is_none() && !is_on_path(context, host) {
        return Err(Failure::setup(format!("`{}` is not on PATH", host.name())).fix("install it"));
    }

    let foreseen = hosts::inspect(context, agent, host, &[]);
    let mut failing = coverage
        .notes
        .iter()
        .chain(foreseen.iter().filter(|_| is_named));
    if let Some(gap) = failing.find(|note| note.is_gap()) {
        return Err(Failure::setup(&gap.text).fix(&gap.fix));
    }

    let mut detail = coverage.summary;
    for note in coverage.notes.iter().chain(&foreseen) {
        detail += &format!("; {} ({})", note.text, note.fix);
    }
    Ok(detail)
}

fn version(context: &Context, agent: &Agent, tool: Tool, oldest: (u32, u32)) -> Result<String> {
    let mut real = git::real_tool(context, agent, tool)?;
    // Even `gh --version` writes to its state.
    let temporary = launch::private_temporary_folder()?;
    if tool == Tool::Gh {
        launch::gh::isolate(context, &mut real, temporary.path(), temporary.path());
    }

    let (major, minor) = real.version()?;
    let found = format!("{} is {major}.{minor}", real.path().display());
    if (major, minor) >= oldest {
        return Ok(found);
    }

    let fix = format!("install {} {}.{} or later", tool.name(), oldest.0, oldest.1);
    Err(Failure::setup(found).fix(fix))
}

fn modes(context: &Context, agent: &Agent) -> Result<String> {
    let state = agent.state()?;
    let mut private = vec![state.root.clone()];

    let own = format!("agents/{}", agent.key());
    for directory in ["", "agents", "workspaces", "requests", "grants", &own] {
        let names = state.names(directory).into_iter();
        private.extend(names.map(|name| state.path(directory).join(name)));
    }
    // On macOS the organisation's policy, which is no secret, shares our directory.
    private.retain(|path| *path != state.path("policy.yaml"));
    private.extend(agent.secret_files(context));

    let is_loose = |path: &PathBuf| path.metadata().is_ok_and(|it| it.mode() & 0o077 != 0);
    let loose: Vec<String> = private
        .into_iter()
        .filter(is_loose)
        .map(|path| text::quoted(&text::from_os(path)))
        .collect();
    if loose.is_empty() {
        return Ok("state, dotenv and key files are private".into());
    }

    Err(
        Failure::setup(format!("other users can read {}", text::some_of(&loose)))
            .fix(format!("chmod go-rwx {}", loose.join(" "))),
    )
}
