//! git configuration as a file, for what has to outlast git's own environment variables.
//!
//! The files in the state outlive the call, so they must hold no secret: write them only through [`storable`].

use std::path::{Path, PathBuf};

use super::GitSettings;
use crate::failure::Result;
use crate::state::State;
use crate::{secrets, text};

const DIRECTORY: &str = "runtime/git-config";
/// How long a call's file is kept: long enough for whatever a hook has left running in the background.
const KEPT_SECONDS: u64 = 7 * 24 * 3600;

/// `settings` in the syntax of a git configuration file. Each gets a section of its own, so that their order is kept.
pub(super) fn render(settings: &[(String, String)]) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");

    let mut file = String::new();
    for (key, value) in settings {
        let Some((section, name)) = key.rsplit_once('.') else {
            continue;
        };
        match section.split_once('.') {
            None => file += &format!("[{section}]\n"),
            // No file can have such a subsection, so there is nothing of the operator's for it to override.
            Some((_, subsection)) if subsection.contains('\n') => continue,
            Some((section, subsection)) => {
                file += &format!("[{section} \"{}\"]\n", escaped(subsection));
            }
        }
        file += &format!("\t{name} = \"{}\"\n", escaped(value).replace('\n', "\\n"));
    }
    file
}

/// `settings` as they may be stored. A rewrite that spells out the operator's password becomes one that matches only
/// its first characters, and that leads to a transport which git will say it does not have.
fn without_passwords(settings: &[(String, String)]) -> GitSettings {
    const KEPT_CHARS: usize = "https://".len() + 6;

    let mut safe = GitSettings::new();
    for (key, value) in settings {
        if secrets::has_url_credential(key) {
            continue;
        }
        if !secrets::has_url_credential(value) {
            safe.push((key.clone(), value.clone()));
            continue;
        }

        let (scheme, rest) = value.split_once("://").unwrap_or(("https", value));
        let user = rest.split([':', '@']).next().unwrap_or(rest);
        let start = format!("{scheme}://{user}:")
            .chars()
            .take(KEPT_CHARS)
            .collect();
        safe.push(("url.call-git-by-name::.insteadof".to_owned(), start));
    }
    safe
}

/// The content of a file that outlasts the call: `settings` without the passwords in their URLs.
pub(super) fn storable(settings: &[(String, String)]) -> Vec<u8> {
    text::to_bytes(&render(&without_passwords(settings)))
}

/// Stores `settings` for the fence, and returns the file's path. Its directory is named after the content, so sessions
/// share it. It is never removed, since one may be using it. `fence::lift` finds the state's root from the path's
/// depth.
pub(super) fn for_session(state: &State, name: &str, settings: &GitSettings) -> Result<PathBuf> {
    let content = storable(settings);
    let name = format!("fence/{}/{name}", &text::digest([&content])[..16]);

    state.write_if_changed(&name, &content)?;
    Ok(state.path(&name))
}

/// Stores `settings` for one call's programs, and returns the file's path. It is named after its content, so calls
/// share it. It is swept a week after it was last written, and a call that uses it writes it anew after half of that.
pub(super) fn for_call(state: &State, settings: &GitSettings) -> Result<PathBuf> {
    let content = storable(settings);
    let name = format!("{DIRECTORY}/{}", &text::digest([&content])[..32]);

    if state.age(&name).is_none_or(|age| age > KEPT_SECONDS / 2) {
        state.sweep(DIRECTORY, KEPT_SECONDS);
        state.write_bytes(&name, &content)?;
    } else {
        state.write_if_changed(&name, &content)?;
    }
    Ok(state.path(&name))
}

pub(super) fn include(file: &Path) -> (String, String) {
    ("include.path".to_owned(), text::from_os(file))
}

/// Includes `file` in every repository at or below one of `directories`.
pub(super) fn include_below(directories: &[PathBuf], file: &Path) -> GitSettings {
    let mut settings = GitSettings::new();
    for directory in directories {
        let mut pattern = String::new();
        for c in text::from_os(directory).trim_end_matches('/').chars() {
            match c {
                '*' | '?' | '[' | '\\' => pattern.extend(['\\', c]),
                '\n' => pattern.push('?'),
                _ => pattern.push(c),
            }
        }

        // With a slash at its end, a pattern matches only what is below.
        for end in ["", "/"] {
            let key = format!("includeIf.gitdir:{pattern}{end}.path");
            settings.push((key, text::from_os(file)));
        }
    }
    settings
}
