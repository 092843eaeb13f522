//! The paths that a host hides from its agent. Our store can be read in a sandbox, so they have to stay out of it.
//!
//! Each host reads its own settings for them. The hook cannot see the flags that its host was started with, so a
//! session's launch passes on what it found.

use std::path::Path;

use super::Host;
use crate::context::Context;
use crate::launch::Launch;
use crate::text;

/// Holds what was hidden at launch, as a JSON list.
const VARIABLE: &str = "AGENT_SYSTEM_HIDDEN";

/// For `launch`, which starts `host` here. `None` for a host whose settings do not say.
pub fn at_launch(context: &Context, host: Host, launch: &mut Launch) -> Option<Vec<String>> {
    let hidden = find(context, host, context.folder.as_deref()?, &launch.args)?;
    if !hidden.is_empty() {
        launch.set(VARIABLE, serde_json::json!(hidden).to_string());
    }
    Some(hidden)
}

pub(super) fn in_hook(context: &Context, host: Host, project: &Path) -> Option<Vec<String>> {
    find(context, host, project, &[])
}

fn find(context: &Context, host: Host, project: &Path, args: &[String]) -> Option<Vec<String>> {
    let mut hidden = host.description().hidden(context, project, args)?;
    let passed_on = context.variable(VARIABLE).unwrap_or("[]");
    hidden.extend(serde_json::from_str::<Vec<String>>(passed_on).unwrap_or_default());

    // A setting that hides all of the project, as `~/` does, comes with another that opens the project again.
    let project = pattern_below(project, "");
    hidden.retain(|pattern| !Path::new(&project).starts_with(pattern));
    hidden.sort();
    hidden.dedup();
    Some(hidden)
}

/// The pattern for a path in a host's settings: absolute, below `~`, or else below `base`.
pub(super) fn pattern(context: &Context, base: &Path, path: &str) -> String {
    match (path.strip_prefix('~'), context.path_variable("HOME")) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
            pattern_below(&home, rest)
        }
        _ if path.starts_with('/') => pattern_below(Path::new("/"), path),
        _ => pattern_below(base, path),
    }
}

/// Checkpoints know a file by its real path, so the names before the first wildcard are resolved.
pub(super) fn pattern_below(base: &Path, relative: &str) -> String {
    let is_wildcard = |c: char| "*?[\\".contains(c);
    let relative = relative.trim_end_matches("/**");
    let names: Vec<&str> = relative.split('/').filter(|it| !it.is_empty()).collect();
    let plain = names.iter().take_while(|it| !it.contains(is_wildcard));

    let mut path = base.canonicalize().unwrap_or(base.to_owned());
    let mut resolved = 0;
    for name in plain {
        path.push(name);
        path = path.canonicalize().unwrap_or(path);
        resolved += 1;
    }

    let mut pattern = String::new();
    for character in text::from_os(path).trim_end_matches('/').chars() {
        pattern.extend(is_wildcard(character).then_some('\\'));
        pattern.push(character);
    }
    for name in &names[resolved..] {
        pattern = format!("{pattern}/{name}");
    }
    pattern
}
