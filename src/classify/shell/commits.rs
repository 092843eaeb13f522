//! The commits that a line makes before it pushes. Past the shim, the push is judged before they exist.

use crate::argv::{self, DYNAMIC};
use crate::classify::outgoing::{Outgoing, Uncommitted};
use crate::classify::{Assessment, Canonical, owned};

#[derive(Default)]
pub(super) struct PendingCommits {
    staged: Vec<Outgoing>,
    committed: Vec<Outgoing>,
}

impl PendingCommits {
    pub fn note(&mut self, command: &Canonical) {
        match command.family.as_str() {
            "git add" | "git stage" => self.note_add(command),
            "git commit" => self.note_commit(command),
            _ => {}
        }
    }

    /// Adds them to what a push would send.
    pub fn add_to(&self, assessment: &mut Assessment) {
        let mut sent = assessment.outgoing.iter();
        if sent.any(|it| matches!(it, Outgoing::Commits(_))) {
            assessment.outgoing.extend(self.committed.iter().cloned());
        }
    }

    fn note_add(&mut self, command: &Canonical) {
        let parsed = argv::git::parse("add", &command.words);
        let options = match (parsed.on("update"), parsed.on("force")) {
            (true, _) => vec!["--modified"],
            (false, true) => vec!["--modified", "--others"],
            (false, false) => vec!["--modified", "--others", "--exclude-standard"],
        };
        self.staged.push(listed(command, options, &parsed.operands));
    }

    fn note_commit(&mut self, command: &Canonical) {
        let parsed = argv::git::parse("commit", &command.words);
        if parsed.on("all") || !parsed.operands.is_empty() {
            self.staged
                .push(listed(command, vec!["--modified"], &parsed.operands));
        }

        let already_staged = Outgoing::Uncommitted(command.location.clone(), Uncommitted::Staged);
        self.committed.push(already_staged);
        self.committed.append(&mut self.staged);
        self.committed
            .extend(parsed.values("message").map(|message| Outgoing::Text {
                name: "the message of a commit".to_owned(),
                text: message.to_owned(),
            }));
    }
}

/// With no path, or one that the shell has yet to compute, it may be any file.
fn listed(command: &Canonical, options: Vec<&'static str>, paths: &[&str]) -> Outgoing {
    let is_any = paths.is_empty() || paths.iter().any(|path| path.contains(DYNAMIC));
    let pathspecs = owned(if is_any { &[":/"] } else { paths });
    Outgoing::Uncommitted(
        command.location.clone(),
        Uncommitted::Listed { options, pathspecs },
    )
}
