//! Keeping the shims first in a login shell.
//!
//! Debian's `/etc/profile` builds PATH anew, and macOS's puts `/usr/bin` in front. bash and zsh can be told through
//! the environment to read one more file after those, and the files in `shell/` then put the shims back. No other
//! shell can.

use std::path::Path;
use std::time::Duration;

use crate::agent::shims;
use crate::context::Context;
use crate::failure::Result;
use crate::launch::Launch;
use crate::model::Tool;
use crate::state::State;
use crate::text;

/// Names the script that puts a host's line into its session.
pub const LINE_VARIABLE: &str = "AGENT_SYSTEM_LINE";
/// Holds the id of the process that has read it.
pub const ENTERED_VARIABLE: &str = "AGENT_SYSTEM_ENTERED";

pub(super) const DIRECTORY: &str = "shell";
const SCRIPTS: [(&str, &str); 7] = [
    ("enter.sh", include_str!("shell/enter.sh")),
    ("host-line.sh", include_str!("shell/host-line.sh")),
    ("shims-first.sh", include_str!("shell/shims-first.sh")),
    ("prompt.sh", include_str!("shell/prompt.sh")),
    ("bash-env.sh", include_str!("shell/bash-env.sh")),
    ("bash-prompt.sh", include_str!("shell/bash-prompt.sh")),
    ("bashrc.sh", include_str!("shell/bashrc.sh")),
];
const ZSH_FILES: [&str; 4] = [".zshenv", ".zprofile", ".zshrc", ".zlogin"];
const ZSH_SCRIPT: &str = include_str!("shell/zsh-startup.sh");

const PROBE_TIME_LIMIT: Duration = Duration::from_secs(10);

pub fn write_files(state: &State) -> Result<()> {
    for (name, script) in SCRIPTS {
        state.write_if_changed(&format!("{DIRECTORY}/{name}"), script.as_bytes())?;
    }
    for name in ZSH_FILES {
        let script = format!("agent_system_file={name}\n{ZSH_SCRIPT}");
        state.write_if_changed(&format!("{DIRECTORY}/{name}"), script.as_bytes())?;
    }
    Ok(())
}

/// Our `BASH_ENV`. bash expands it as if it stood in double quotes.
pub(super) fn bash_env(state: &State) -> String {
    let mut value = text::from_os(state.path(DIRECTORY).join("bash-env.sh"));
    for special in ['\\', '$', '`'] {
        value = value.replace(special, &format!("\\{special}"));
    }
    value
}

/// The variables that make bash and zsh read those files.
pub fn start_up_variables(state: &State) -> [(&'static str, String); 2] {
    let directory = text::from_os(state.path(DIRECTORY));
    [("BASH_ENV", bash_env(state)), ("ZDOTDIR", directory)]
}

pub(super) fn keep_shims_first(
    context: &Context,
    state: &State,
    shims: &Path,
    launch: &mut Launch,
) -> Result<()> {
    write_files(state)?;
    let directory = text::from_os(state.path(DIRECTORY));
    launch.set_path("AGENT_SYSTEM_SHIMS", shims);

    for (name, ours) in start_up_variables(state) {
        let usual = context.variable(name);
        if usual != Some(&ours) {
            launch.set_or_unset(&format!("AGENT_SYSTEM_USUAL_{name}"), usual);
            launch.set(name, ours);
        }
    }

    if context.variable("PROMPT_COMMAND").is_none() {
        let script = text::quoted(&format!("{directory}/bash-prompt.sh"));
        launch.set("PROMPT_COMMAND", format!(". {script}"));
    }
    Ok(())
}

/// What the operator had in these variables most likely came from a start-up file, which each new shell reads again.
/// The files in `shell/` then run this code, which puts back what `launch` has in their place. It also removes
/// those of the variables `credentials` that `launch` has removed.
pub(super) fn keep_out_of_start_up_files<'a>(
    context: &Context,
    names: impl Iterator<Item = &'a str>,
    credentials: &[&str],
    launch: &mut Launch,
) {
    let mut code = String::new();
    for name in names {
        let Some(operators) = context.variable(name).map(text::always_quoted) else {
            continue;
        };

        let ours = launch.changes().find(|(changed, _)| *changed == name);
        let put_back = match ours.and_then(|(_, value)| value) {
            Some(value) => format!("export {name}={}", text::always_quoted(value)),
            None => format!("unset {name}"),
        };
        code += &format!("[ \"${{{name}-}}\" != {operators} ] || {put_back}; ");
    }

    // A token that a shell is started with is the caller's choice, and is checked where it is used.
    let mut before = String::new();
    for (name, _) in launch
        .changes()
        .filter(|(name, value)| value.is_none() && credentials.contains(name))
    {
        before += &format!("agent_system_had_{name}=${{{name}+1}}; ");
        code += &format!("[ -n \"${{agent_system_had_{name}-}}\" ] || unset {name}; ");
    }
    launch.set("AGENT_SYSTEM_BEFORE_START_UP", before);

    let code = Some(code.as_str()).filter(|code| !code.is_empty());
    launch.set_or_unset("AGENT_SYSTEM_AFTER_START_UP", code);
}

/// Makes `launch`, the operator's shell, an interactive one whose prompt shows `agent`.
pub fn show_agent_in_prompt(state: &State, agent: &str, launch: &mut Launch) {
    let name = agent.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "-");
    launch.set("AGENT_SYSTEM_PROMPT", &name);

    match launch.path().file_name().and_then(|name| name.to_str()) {
        Some("bash") => {
            let file = text::from_os(state.path(DIRECTORY).join("bashrc.sh"));
            launch.args = vec!["--rcfile".to_owned(), file];
        }
        Some("zsh") => {}
        _ => launch.set("PS1", format!("({name}) $ ")),
    }
}

/// Whether [`keep_shims_first`] works for this shell.
pub fn is_supported(shell: &str) -> bool {
    matches!(text::last_name(shell), "bash" | "zsh")
}

/// Starts `shell` as a login shell, and says whether both shims are still first on its PATH.
pub fn login_keeps_shims(shell: &Launch) -> Result<bool> {
    const MARK: &str = "agent-system-path=";
    // Through sh, since other shells spell a variable differently.
    let script = format!("/bin/sh -c 'echo \"{MARK}$PATH\"'");

    let probe = shell.with_args(&["-l", "-c", &script]);
    let Some(output) = probe.output_within(PROBE_TIME_LIMIT)? else {
        return Ok(false);
    };
    let printed = text::from_bytes(&output.stdout);
    let Some((_, path)) = printed.lines().find_map(|line| line.split_once(MARK)) else {
        return Ok(false);
    };

    let path = text::to_os(path);
    Ok(Tool::BOTH
        .iter()
        .all(|tool| shims::is_first_on(&path, tool.name())))
}

/// What to do about a shell that [`is_supported`] does not cover.
pub const PROFILE_FIX: &str = "end that shell's profile with a line that puts $AGENT_SYSTEM_SHIMS first on PATH \
     where it is set, such as: PATH=\"${AGENT_SYSTEM_SHIMS:+$AGENT_SYSTEM_SHIMS:}$PATH\"";
