//! What a step holds, in words.

use super::step::{Step, Weight};
use crate::text;

/// Such as "3 files with uncommitted changes: a.txt, …".
pub fn of_files<T: AsRef<str>>(paths: &[T]) -> String {
    format!(
        "{} with uncommitted changes: {}",
        text::counted(paths.len(), "file"),
        text::some_of(paths)
    )
}

/// Such as "branch main" or "tag v1".
pub fn of_ref(name: &str) -> String {
    let kinds = [
        ("refs/heads/", "branch"),
        ("refs/tags/", "tag"),
        ("refs/remotes/", "remote-tracking branch"),
    ];
    let named = kinds
        .iter()
        .find_map(|(prefix, kind)| Some(format!("{kind} {}", name.strip_prefix(prefix)?)));
    named.unwrap_or(name.to_owned())
}

/// What it has lost, or else what it has changed.
pub fn of_step(step: &Step) -> String {
    if let Some(summary) = &step.old_summary {
        return summary.clone();
    }
    let losses = of_losses(step);
    if !losses.is_empty() {
        return losses.join("; ");
    }

    let (output, changed) = (step.paths(Weight::Output), step.paths(Weight::Routine));
    let refs: Vec<String> = step
        .parts
        .iter()
        .flat_map(|part| part.refs.keys())
        .map(|name| of_ref(name))
        .collect();
    match (&output[..], &changed[..], &refs[..]) {
        ([_, ..], ..) => format!(
            "{} of build output: {}",
            text::counted(output.len(), "file"),
            text::some_of(&output)
        ),
        (_, [_, ..], _) => format!(
            "changes to {}: {}",
            text::counted(changed.len(), "file"),
            text::some_of(&changed)
        ),
        (.., [_, ..]) => format!("changes to {}", text::some_of(&refs)),
        _ => "the state of the repository".to_owned(),
    }
}

fn of_losses(step: &Step) -> Vec<String> {
    let mut items = Vec::new();
    for part in &step.parts {
        let lost = part.lost_git_directory.as_ref();
        if lost.is_some_and(|lost| lost.weight.is_loss()) && part.has_own_repository() {
            items.push(format!("the repository {}", text::last_name(&part.root)));
        }
    }

    let files = step.paths(Weight::Loss);
    items.extend((!files.is_empty()).then(|| of_files(&files)));
    items.extend(of_history(step));

    let parts = || step.parts.iter();
    let remote_tips: Vec<&str> = parts()
        .flat_map(|part| &part.remote_tips)
        .filter_map(|tip| tip.name.splitn(3, '/').last())
        .collect();
    if !remote_tips.is_empty() {
        items.push(format!(
            "{}: {}",
            text::counted(remote_tips.len(), "remote tip"),
            text::some_of(&remote_tips)
        ));
    }
    match parts()
        .flat_map(|part| &part.stash_dropped)
        .filter(|dropped| dropped.is_loss)
        .count()
    {
        0 => {}
        1 => items.push("1 stash entry".to_owned()),
        count => items.push(format!("{count} stash entries")),
    }
    let expired = parts().map(|part| part.expired.len()).sum();
    items.extend(
        (expired > 0).then(|| format!("{} that no ref held", text::counted(expired, "commit"))),
    );
    items
}

/// Such as "branch fix, 2 commits found nowhere else".
fn of_history(step: &Step) -> Option<String> {
    let mut names = Vec::new();
    for part in &step.parts {
        names.extend(
            part.refs
                .iter()
                .filter(|(_, change)| change.weight >= Weight::Name)
                .map(|(name, _)| of_ref(name)),
        );
        names.extend(part.lost_head().map(|_| "a detached HEAD".to_owned()));
        names.extend(part.loses_autostash.then(|| "an autostash".to_owned()));
    }

    if names.is_empty() {
        return None;
    }
    let mut words = text::some_of(&names);
    let stranded = step.parts.iter().map(|part| part.stranded_commits).sum();
    if stranded > 0 {
        words += &format!(", {} found nowhere else", text::counted(stranded, "commit"));
    }
    Some(words)
}
