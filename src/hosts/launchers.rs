//! Launchers: links to our binary under a host's name, which start that host in a session.
//!
//! `enable` puts one on the operator's PATH for a host whose settings cannot reach its shell. And each session has one
//! for every host on its own PATH, so that a host which a manager or a wrapper starts there is adapted too.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::host::{Entry, Host};
use crate::agent::Agent;
use crate::context::{self, Context};
use crate::failure::{AtPath, Failure, FailureKind, Result};
use crate::launch::Launch;
use crate::text;

/// Counts the programs of a host's name that have led back to us, as a version manager's wrapper does.
const HOPS_VARIABLE: &str = "AGENT_SYSTEM_HOST_HOPS";
const MAX_HOPS: usize = 8;

/// Every program on PATH with this name, in order.
fn on_path(context: &Context, name: &str) -> Vec<PathBuf> {
    let found = which::which_in_all(name, Some(context.search_path()), "/");
    found.into_iter().flatten().collect()
}

/// The same, without our launchers.
fn real_programs(context: &Context, name: &str) -> Vec<PathBuf> {
    let mut programs = on_path(context, name);
    programs.retain(|program| !shim::is_own_binary(program));
    programs
}

pub fn is_installed(context: &Context, host: Host) -> bool {
    !real_programs(context, host.name()).is_empty()
}

/// Whether a plain launch of `host` would meet a launcher.
pub(super) fn is_first(context: &Context, host: Host) -> bool {
    on_path(context, host.name())
        .first()
        .is_some_and(|it| shim::is_own_binary(it))
}

/// Points `launch`, which starts a host by the bare name `name`, at the real program.
pub fn aim_at_real(context: &Context, name: &str, launch: &mut Launch) -> Result<()> {
    let hops = context
        .variable(HOPS_VARIABLE)
        .and_then(|it| it.parse().ok());
    let hops: usize = hops.unwrap_or(0);
    if hops >= MAX_HOPS {
        let cause = format!("each `{name}` on PATH leads back to agent-system");
        return Err(Failure::new(FailureKind::CannotRun, cause).fix(format!(
            "have the wrapper start the real {name} by its path"
        )));
    }

    let programs = real_programs(context, name);
    let Some(program) = programs.get(hops).or(programs.last()) else {
        let cause = format!("cannot run {name}: there is none on PATH");
        return Err(Failure::new(FailureKind::NotFound, cause).fix("install it"));
    };
    *launch = launch.for_program(program).with_args(&launch.args);
    launch.set(HOPS_VARIABLE, (hops + 1).to_string());
    Ok(())
}

/// Gives the agent's new session a launcher for each host that is installed.
pub fn add_to_session(context: &Context, agent: &Agent) -> Result<()> {
    let Some(session) = &agent.session else {
        return Ok(());
    };

    for host in Host::all().filter(|it| it.description().entry() != Entry::Unknown) {
        if is_installed(context, host) {
            let directory = agent.state()?.folder(&session.directory_on_path())?;
            create(&directory.join(host.name()))?;
        }
    }
    Ok(())
}

pub(super) fn create(link: &Path) -> Result<()> {
    remove(link);
    symlink(context::own_path()?, link).at("create", link)
}

fn is_launcher(link: &Path) -> bool {
    link.read_link()
        .is_ok_and(|target| target.ends_with("agent-system") || shim::is_own_binary(link))
}

/// Returns whether one was there. Whatever else has that name is left.
pub(super) fn remove(link: &Path) -> bool {
    is_launcher(link) && std::fs::remove_file(link).is_ok()
}

/// Where `enable` can put a launcher: a directory of the operator's that comes before the host on PATH. Our binary's
/// own is the first choice. `None` if there is none.
pub(super) fn place(context: &Context, host: Host) -> Option<PathBuf> {
    let real = real_programs(context, host.name()).into_iter().next();
    let home = context.path_variable("HOME");
    let own = which::which_in("agent-system", Some(context.search_path()), "/").ok();
    let own_directory = own.as_deref().and_then(Path::parent);

    let mut places = Vec::new();
    for directory in std::env::split_paths(&context.search_path()) {
        let link = directory.join(host.name());
        if Some(&link) == real.as_ref() {
            break;
        }

        let is_own = Some(directory.as_path()) == own_directory;
        // Other directories below HOME belong to a version manager, or to a project.
        let is_usual = home.iter().any(|home| {
            [".local/bin", "bin"]
                .iter()
                .any(|it| directory == home.join(it))
        });
        let is_free = link.symlink_metadata().is_err() || is_launcher(&link);
        let is_writable = rustix::fs::access(&directory, rustix::fs::Access::WRITE_OK).is_ok();
        if (is_own || is_usual) && is_free && is_writable && directory.is_absolute() {
            places.push((!is_own, link));
        }
    }
    places
        .into_iter()
        .min_by_key(|(is_other, _)| *is_other)
        .map(|(_, link)| link)
}

/// What to do where [`place`] finds none.
pub(super) fn advice(context: &Context, host: Host) -> String {
    let real = real_programs(context, host.name()).into_iter().next();
    let directory = real.as_deref().and_then(Path::parent).map(text::from_os);
    format!(
        "put ~/.local/bin or ~/bin before {} on PATH, then run `agent-system enable {}`",
        directory.as_deref().unwrap_or("its directory"),
        host.name()
    )
}
