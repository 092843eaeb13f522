//! `before-removal`, which `install.sh --uninstall` runs while this binary is still there.
//!
//! Two things outlive the binary. A host's hook would then fail before every shell line, so the host is disabled. A session
//! goes on with no shims, and only its operator can end it, so they are told.

use super::output::{lines, print, print_to_stderr};
use crate::agent::session::{self, Session};
use crate::context::Context;
use crate::failure::Result;
use crate::hosts::{Host, enabling};
use crate::state::State;
use crate::text;

pub(super) fn prepare(context: &Context) -> Result<()> {
    let state = session::refuse_if_bound(context, "before-removal")?;

    for host in Host::all() {
        disable(context, &state, host)?;
    }

    let live = Session::live(&state);
    let leaders = live
        .iter()
        .filter_map(|it| session::processes(&state, &it.id).first().copied());
    let processes: Vec<String> = leaders.map(|it| it.pid().to_string()).collect();
    if !processes.is_empty() {
        warn(&format!(
            "{} still running, where git and gh are no longer guarded; end process {}",
            text::counted(processes.len(), "session"),
            processes.join(", ")
        ));
    }
    Ok(())
}

/// Another installation keeps its own hook. One host's broken settings must not keep the others' in place.
fn disable(context: &Context, state: &State, host: Host) -> Result<()> {
    if !enabling::calls_this_binary(context, state, host)? {
        return Ok(());
    }

    match enabling::disable(context, state, host) {
        Ok(files) => {
            let mut changed = files.iter().filter(|it| it.changed);
            changed.try_for_each(|it| print(&lines(&format!("took the hook out of {}", it.file))))
        }
        Err(failure) => {
            let name = host.name();
            warn(&format!(
                "{}; take out {name}'s hook by hand",
                failure.cause
            ));
            Ok(())
        }
    }
}

fn warn(message: &str) {
    print_to_stderr(&lines(&format!("warning: {message}")));
}
