//! A session's environment as a script, which a host's shell reads before each line.
//!
//! What a line inherits has passed through a daemon, the host's filters, the shell's profiles and other hooks. The
//! script comes after all of those, and `shell/enter.sh` then keeps the shims first for the rest of the line.

use std::path::PathBuf;

use super::shells;
use crate::agent::session::Session;
use crate::agent::variables::{GATEWAY, GH_TOKENS};
use crate::failure::Result;
use crate::launch::Launch;
use crate::state::State;
use crate::text;

const NAME: &str = "enter.sh";
/// `shell/enter.sh` fits these to what the shell has. Each is a name, or the start of one.
const FITTED: [&str; 9] = [
    "PATH",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_KEY_",
    "GIT_CONFIG_VALUE_",
    "BASH_ENV",
    "ZDOTDIR",
    "PROMPT_COMMAND",
    "AGENT_SYSTEM_USUAL_BASH_ENV",
    "AGENT_SYSTEM_USUAL_ZDOTDIR",
];

pub fn path(state: &State, session: &Session) -> PathBuf {
    state.path(&session.file(NAME))
}

/// The command that makes a shell read it.
pub fn command(state: &State, session: &Session) -> String {
    format!(". {}", text::quoted(&text::from_os(path(state, session))))
}

/// `line` without a [`command`] and a `;` before it.
pub fn without_command(line: &str) -> &str {
    match line
        .strip_prefix(". ")
        .and_then(|line| line.split_once("; "))
    {
        Some((file, rest)) if file.trim_end_matches('\'').ends_with(NAME) => rest,
        _ => line,
    }
}

/// A shell command that sets or removes a variable. It is empty for a name that no shell can have.
pub fn assignment(name: &str, value: Option<&str>) -> String {
    let is_word = name
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || it == b'_');
    match value {
        _ if !is_word || name.starts_with(|c: char| c.is_ascii_digit()) => String::new(),
        Some(value) => format!("export {name}={};\n", text::always_quoted(value)),
        None => format!("unset {name};\n"),
    }
}

/// What `shell/enter.sh` has to know.
pub(super) struct Fitting {
    /// The directories that stay first on PATH, with `:` between.
    pub first: String,
    /// Those of `environment.path-prepend`, likewise.
    pub prepended: String,
    /// Where our binary is.
    pub own_directory: String,
    /// The fence's entry among git's counted settings.
    pub counted_file: String,
}

pub(super) fn write(
    state: &State,
    session: &Session,
    launch: &Launch,
    fitting: &Fitting,
) -> Result<()> {
    let mut script = String::new();
    for (name, value) in launch.changes() {
        let is_fitted = |it: &&str| name == *it || (it.ends_with('_') && name.starts_with(it));
        let is_kept = session.choices.keeps_token && GH_TOKENS.contains(&name);
        if !FITTED.iter().any(is_fitted) && !is_kept {
            script += &assignment(name, value);
        }
    }

    if session.choices.has_gateway {
        for name in GH_TOKENS {
            script += &format!("export {name}=\"${{{GATEWAY}-}}\";\n");
        }
    }

    let files = text::from_os(state.path(shells::DIRECTORY));
    for (name, value) in [
        ("first", &fitting.first),
        ("prepended", &fitting.prepended),
        ("own_directory", &fitting.own_directory),
        ("counted_file", &fitting.counted_file),
        ("files", &files),
        ("bash_env", &shells::bash_env(state)),
    ] {
        script += &format!("agent_system_{name}={}\n", text::always_quoted(value));
    }
    script += ". \"$agent_system_files/enter.sh\"\n";
    state.write_bytes(&session.file(NAME), &text::to_bytes(&script))
}
