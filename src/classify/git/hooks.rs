//! Whether a command skips a hook that would have checked it.
//!
//! There are three ways: `--no-verify`, configuration that moves or disables the hooks, and the environment variables
//! that husky, lefthook and pre-commit obey. Each counts only if the hook is there. So `HUSKY=0 git commit` skips
//! nothing in a repository without husky.

use super::Git;
use crate::argv::Parsed;
use crate::classify::{Hook, narrower};

/// The hooks that can stop each command.
const CHECKS: &[(&str, &[&str])] = &[
    ("commit", &["pre-commit", "commit-msg"]),
    ("merge", &["pre-merge-commit", "commit-msg"]),
    ("pull", &["pre-merge-commit", "commit-msg"]),
    ("push", &["pre-push"]),
    ("rebase", &["pre-rebase"]),
    ("am", &["pre-applypatch", "applypatch-msg"]),
];

/// A variable, whether a value of it switches hooks off, and the word by which its manager's hooks are known.
struct Switch {
    variable: &'static str,
    is_off: fn(&str) -> bool,
    manager: &'static str,
}

const SWITCHES: [Switch; 5] = [
    Switch {
        variable: "HUSKY",
        is_off: |value| value == "0",
        manager: "husky",
    },
    Switch {
        variable: "HUSKY_SKIP_HOOKS",
        is_off: |value| matches!(value, "1" | "true"),
        manager: "husky",
    },
    Switch {
        variable: "LEFTHOOK",
        is_off: |value| matches!(value, "0" | "false"),
        manager: "lefthook",
    },
    Switch {
        variable: "LEFTHOOK_EXCLUDE",
        is_off: |_| true,
        manager: "lefthook",
    },
    Switch {
        variable: "SKIP",
        is_off: |_| true,
        manager: "hook-impl",
    },
];

pub fn is_hook_switch(variable: &str) -> bool {
    SWITCHES.iter().any(|switch| switch.variable == variable)
}

pub(super) fn judge(git: &mut Git, parsed: &Parsed) {
    let Some((_, names)) = CHECKS.iter().find(|(command, _)| *command == git.name) else {
        return;
    };

    let any = parsed.shared_with_all();
    let is_not_verified = any.on("no-verify") || any.setting("verify") == Some(false);
    let is_thrown = |switch: &&Switch| git.variable(switch.variable).is_some_and(switch.is_off);
    let managers: Vec<&str> = SWITCHES
        .iter()
        .filter(is_thrown)
        .map(|it| it.manager)
        .collect();
    if !is_not_verified && managers.is_empty() && !may_configure_hooks(git) {
        return;
    }

    let is_skipped = |hook: &Hook| {
        is_not_verified || hook.is_overridden || managers.iter().any(|it| hook.text.contains(it))
    };
    let hooks = git.answer(git.facts.hooks(&git.location, names));
    if let Some(hook) = hooks.into_iter().find(is_skipped) {
        git.add_because(
            &narrower::HOOKS_SKIP,
            format!("it would skip the {} hook", hook.name),
        );
    }
}

/// `git config` that sets or unsets `core.hooksPath` takes every hook away from later commands.
pub(super) fn judge_moving(git: &mut Git, new_path: Option<&str>) {
    let names: Vec<&str> = CHECKS
        .iter()
        .flat_map(|(_, names)| names.iter().copied())
        .collect();
    let current = git.config();
    let mut lasting = current
        .0
        .iter()
        .filter(|it| it.key == "core.hookspath" && it.scope != "command");
    if lasting.next_back().and_then(|it| it.value.as_deref()) == new_path {
        return;
    }

    let mut location = git.location.clone();
    location
        .earlier
        .settings
        .extend(new_path.map(|path| format!("core.hooksPath={path}")));
    let hooks = git.answer(git.facts.hooks(&location, &names));
    if let Some(hook) = hooks
        .iter()
        .find(|it| it.is_overridden || new_path.is_none())
    {
        git.add_because(
            &narrower::HOOKS_SKIP,
            format!("it would switch the {} hook off", hook.name),
        );
    }
}

/// Spares an ordinary commit the question.
fn may_configure_hooks(git: &Git) -> bool {
    let counted = crate::model::counted_settings(|name| git.variable(name));
    let keys = counted.into_iter().flatten().map(|(key, _)| key);
    let options = git
        .location
        .globals
        .iter()
        .chain(&git.location.earlier.settings);

    let mut texts = options
        .map(String::as_str)
        .chain(keys)
        .chain(git.variable("GIT_CONFIG_PARAMETERS"));
    texts.any(|text| text.to_ascii_lowercase().contains("hook"))
        || git.variable("GIT_CONFIG_GLOBAL").is_some()
}
