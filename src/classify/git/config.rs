//! Configuration: `git config`, and what `-c` sets for one command.
//!
//! A key that merely arms a command, such as `remote.X.mirror` or an alias, is judged when that command runs.

use super::Git;
use super::programs::{self, RunBy};
use super::rules::*;
use crate::argv::Parsed;
use crate::argv::git::Globals;
use crate::classify::{Authorship, DYNAMIC, Finding, narrower};
use crate::model::{Footprint, Location, is_true};
use crate::url;

enum Key {
    /// Says how to authenticate, or whom to trust with the credential.
    Credential,
    /// Names a program that git runs unasked.
    Program(RunBy),
    /// Names a pager or an editor, which agents set all day.
    Interactive,
    Plain,
}

/// The section and the name of a key, in lowercase.
fn outline(key: &str) -> (String, String) {
    let section = key.split_once('.').map_or(key, |(section, _)| section);
    let name = key.rsplit_once('.').map_or(key, |(_, name)| name);
    (section.to_ascii_lowercase(), name.to_ascii_lowercase())
}

fn kind(key: &str, value: &str) -> Key {
    let (section, name) = outline(key);
    let lowercase = value.to_ascii_lowercase();
    match (section.as_str(), name.as_str()) {
        ("http", "extraheader")
            if ["authorization", "cookie", "\0"]
                .iter()
                .any(|header| lowercase.contains(header)) =>
        {
            Key::Credential
        }
        ("http", "sslverify") if !is_true(value) => Key::Credential,
        ("core", "sshcommand") if programs::is_cautious_ssh(value) => Key::Plain,
        ("credential", "helper" | "username" | "credential")
        | ("core", "askpass" | "sshcommand")
        | ("http", "cookiefile" | "sslcert" | "sslkey") => Key::Credential,
        ("core", "pager" | "editor")
        | ("sequence", "editor")
        | ("pager", _)
        | ("interactive", "difffilter") => Key::Interactive,
        ("core", "fsmonitor")
        | ("filter", "clean" | "smudge" | "process")
        | ("gpg", "program")
        | ("hook", "command") => Key::Program(RunBy::Most),
        ("browser" | "man", "cmd" | "path") => Key::Program(RunBy::Most),
        ("core", "gitproxy" | "alternaterefscommand")
        | ("diff", "external" | "command" | "textconv")
        | ("merge", "driver")
        | ("gpg", "defaultkeycommand")
        | ("remote", "uploadpack" | "receivepack" | "vcs")
        | ("difftool" | "mergetool" | "trailer", "cmd" | "path" | "command")
        | ("tar", "command")
        | ("uploadpack", "packobjectshook")
        | ("gc", "recentobjectshook") => Key::Program(RunBy::AllButInert),
        ("submodule", "update") if value.starts_with('!') => Key::Program(RunBy::AllButInert),
        _ => Key::Plain,
    }
}

/// Each `KEY=VALUE` that `-c` and `--config-env` give.
pub(super) fn given_settings(git: &Git, globals: &Globals) -> Vec<String> {
    let mut settings = Vec::new();
    for (option, given) in &globals.options {
        match (*option, *given) {
            ("-c", Some(setting)) => settings.push(setting.to_owned()),
            ("--config-env", Some(given)) => {
                let (key, name) = given.rsplit_once('=').unwrap_or((given, ""));
                settings.push(format!("{key}={}", git.variable(name).unwrap_or("")));
            }
            _ => {}
        }
    }
    settings
}

pub(super) fn refuse_credentials(git: &mut Git, settings: &[impl AsRef<str>]) {
    for setting in settings.iter().map(AsRef::as_ref) {
        let key = setting.split_once('=').map_or(setting, |(key, _)| key);
        if url::argument_has_credential(setting) && outline(key).1 != "proxy" {
            git.add(&URL_CREDENTIAL);
        }
    }
}

/// Judges `KEY=VALUE`.
pub(super) fn for_one_command(git: &mut Git, setting: &str) {
    let (key, value) = setting.split_once('=').unwrap_or((setting, "true"));
    git.assessment.rests_on_computed_word |= key.contains(DYNAMIC);
    match kind(key, value) {
        Key::Plain => {}
        // An empty value switches a helper off.
        Key::Credential if value.is_empty() => {}
        Key::Credential if programs::can_run(git, RunBy::AllButInert) => {
            credential_setup(git, value)
        }
        Key::Credential => keep_secret(git, value),
        Key::Program(run_by) if !programs::can_run(git, run_by) => {}
        Key::Program(_) if outline(key).1 == "vcs" => programs::judge_remote_helper(git, value),
        Key::Program(_) => programs::judge(git, value),
        Key::Interactive => git.run_here(value),
    }
}

fn credential_setup(git: &mut Git, value: &str) {
    git.add(&CREDENTIAL_SETUP);
    keep_secret(git, value);
}

fn keep_secret(git: &mut Git, value: &str) {
    // An inline helper or a header spells the secret out.
    if value.contains([' ', ':', '=']) {
        git.assessment.secret_values.push(value.to_owned());
    }
}

const READS: &[&str] = &[
    "get",
    "get-all",
    "get-regexp",
    "get-urlmatch",
    "get-color",
    "get-colorbool",
    "list",
];
const WRITES: &[&str] = &[
    "add",
    "replace-all",
    "unset",
    "unset-all",
    "rename-section",
    "remove-section",
    "edit",
];

pub(super) fn config(git: &mut Git) {
    let subcommands = [
        "get",
        "list",
        "set",
        "unset",
        "rename-section",
        "remove-section",
        "edit",
    ];
    let subcommand = git
        .args
        .first()
        .map(String::as_str)
        .filter(|first| subcommands.contains(first));
    let parsed = match subcommand {
        Some(subcommand) => git.parse_row(&format!("config {subcommand}"), &git.args[1..]),
        None => git.parse(),
    };
    let Some(parsed) = parsed else { return };
    let parsed = parsed.shared_with(&["config"]);
    git.assessment.rests_on_computed_word &=
        parsed.operand(0).is_some_and(|key| key.contains(DYNAMIC));
    let implied = if parsed.operands.len() > 1 {
        "set"
    } else {
        "get"
    };
    let action = subcommand
        .or(parsed.last_of(WRITES))
        .or(parsed.last_of(READS))
        .unwrap_or(implied);
    if READS.contains(&action) {
        read(git, &parsed)
    } else {
        write(git, &parsed, action)
    }
}

fn read(git: &mut Git, parsed: &Parsed) {
    let (section, name) = outline(parsed.operand(0).unwrap_or(""));
    if name.contains("extraheader") && !parsed.on("name-only") {
        return git.add(&CREDENTIAL_SHOW);
    }
    git.inert();
    if section == "user"
        && matches!(name.as_str(), "name" | "email")
        && !parsed.any(&["global", "system", "local", "file", "blob"])
    {
        git.assessment.needs.authorship = Authorship::Shown;
    }
}

fn write(git: &mut Git, parsed: &Parsed, action: &str) {
    let file = parsed.value("file").or(git.variable("GIT_CONFIG"));
    let is_operators = |file: &str| {
        file.ends_with("gitconfig")
            || file.ends_with("/git/config")
            || git.variable("GIT_CONFIG_GLOBAL") == Some(file)
    };
    let outranks_others = file.map_or(!parsed.any(&["global", "system"]), |file| {
        file.ends_with(".git/config")
    });
    let is_global = parsed.on("global") && !git.facts.has_scratch_globals(&git.location);
    let is_operators = is_global || parsed.on("system") || file.is_some_and(is_operators);
    let is_in_scratch = |file: &str| {
        let directory = git.location.resolve(file).with_file_name("");
        git.facts.is_scratch(&Location::at(directory))
    };
    git.assessment.writes_elsewhere |= file.is_some_and(|file| !is_in_scratch(file));

    match parsed.operand(0) {
        // git takes this key from no repository's own configuration.
        Some(key) if is_operators && key.eq_ignore_ascii_case("safe.directory") => {
            git.report(
                Finding::new(&CONFIG_GLOBAL)
                    .advising("give it to each command: git -c safe.directory=DIRECTORY COMMAND"),
            );
        }
        _ if is_operators => git.add(&CONFIG_GLOBAL),
        _ => {
            git.changes(Footprint::Settings);
            git.add(&CONFIG_WRITE);
        }
    }
    super::transfer::refuse_credentials(git);
    let (key, value) = (
        parsed.operand(0).unwrap_or(""),
        parsed.operand(1).unwrap_or(""),
    );
    if key.eq_ignore_ascii_case("core.hooksPath") && !is_operators {
        super::hooks::judge_moving(
            git,
            parsed.operand(1).filter(|_| !action.starts_with("unset")),
        );
    }

    // Any other file is not one that git reads by itself.
    if outranks_others || is_operators {
        judge_identity(
            git,
            key,
            parsed.operand(1).filter(|_| !action.starts_with("unset")),
        );
    }

    match action {
        "edit" => git.add(&UNSEEN_INPUT),
        // The new name could turn harmless keys into any others.
        "rename-section"
            if ["credential", "http", "core", "url", "include"]
                .contains(&outline(value).0.as_str()) =>
        {
            git.add(&CREDENTIAL_SETUP)
        }
        _ if ["url", "include", "includeif", "credential"].contains(&outline(key).0.as_str()) => {
            credential_setup(git, value)
        }
        _ => match kind(key, value) {
            Key::Credential => credential_setup(git, value),
            Key::Program(_) | Key::Interactive => {
                // It does not run now, so there is nothing to save; but it would later run unjudged.
                git.run_here(value.trim_start_matches('!'));
                git.assessment.goes_unsaved();
                git.assessment.runs_after_changes();
            }
            Key::Plain
                if outranks_others
                    && matches!(action, "set" | "add" | "replace-all")
                    && is_plain_setting(key, value) =>
            {
                git.assessment
                    .changes_for_later
                    .settings
                    .push(format!("{key}={value}"))
            }
            Key::Plain => {}
        },
    }
}

/// Reports a write that would change who the operator is. `name` is a key or a whole section, and `value` is `None`
/// where it is removed.
fn judge_identity(git: &mut Git, name: &str, value: Option<&str>) {
    let name = name.to_ascii_lowercase();
    let (section, fields) = match name.split_once('.') {
        Some((section, "name")) => (section, &["name"][..]),
        Some((section, "email")) => (section, &["email"][..]),
        Some(_) => return,
        None => (name.as_str(), &["name", "email"][..]),
    };
    if !matches!(section, "user" | "author" | "committer") {
        return;
    }

    let config = git.config();
    for field in fields {
        // `author.name` and `committer.name` come before `user.name`. What a command or a session sets does not last.
        let keys = [format!("user.{field}"), format!("{section}.{field}")];
        let lasting = config.0.iter().filter(|entry| entry.scope != "command");
        let in_force = lasting.filter(|entry| keys.contains(&entry.key));
        let Some(current) = in_force.max_by_key(|entry| entry.key != keys[0]) else {
            continue;
        };

        let is_changed = match value {
            Some(value) => current.value.as_deref() != Some(value),
            None => current.key == keys[1] && current.scope != "global",
        };
        if is_changed {
            let reason = format!("it would change the {field} on the operator's own commits here");
            return git.add_because(&narrower::IDENTITY, reason);
        }
    }
}

/// Whether `-c` would take it. One that git rejects would make every later question fail.
fn is_plain_setting(key: &str, value: &str) -> bool {
    let (section, name) = outline(key);
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    key.contains('.')
        && is_word(&section)
        && is_word(&name)
        && !key.contains(['=', '\n', DYNAMIC])
        && !value.contains(DYNAMIC)
        && !url::argument_has_credential(value)
}
