//! The commits that a line makes before it pushes. Past the shim, the push is judged before they exist.

use crate::argv;
use crate::classify::outgoing::{Outgoing, Uncommitted};
use crate::classify::{Assessment, Canonical, DYNAMIC, Sweep, Swept, Taking, owned};

/// How many sweeps of `git add` are remembered. Each may cost a process.
const MAX_SWEEPS: usize = 16;

/// What the line's `git add` and `git commit` commands so far will have done by the time that a later command runs.
#[derive(Default)]
pub(super) struct PendingCommits {
    /// What has been staged since the line's last commit.
    staged: Vec<Outgoing>,
    /// The files and the messages of the line's commits, which a later push would send.
    committed: Vec<Outgoing>,
    /// The sweeps of its `git add` commands: the sets of files that they take, which the index does not have yet.
    sweeps: Vec<Sweep>,
}

impl PendingCommits {
    pub fn note(&mut self, command: &Canonical) {
        match command.family.as_str() {
            "git add" | "git stage" => self.note_add(command),
            "git commit" => self.note_commit(command),
            _ => {}
        }
    }

    /// Remembers the files that a command stages, as files that a later commit takes.
    pub fn note_sweeps(&mut self, assessment: &Assessment) {
        let staging = assessment
            .sweeps
            .iter()
            .filter(|it| it.taking == Taking::Stage);
        self.sweeps.extend(
            staging
                .take(MAX_SWEEPS - self.sweeps.len())
                .map(|sweep| Sweep {
                    taking: Taking::Commit,
                    ..sweep.clone()
                }),
        );
    }

    /// Completes the assessment of a later command: a push also sends the pending commits, and a commit also takes what
    /// is staged by then.
    pub fn add_to(&self, assessment: &mut Assessment) {
        let mut sweeps = assessment.sweeps.iter();
        if sweeps.any(|it| it.taking == Taking::Commit && it.files == Swept::Staged) {
            assessment.sweeps.extend(self.sweeps.iter().cloned());
        }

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

/// The files that `git ls-files OPTIONS` lists for `paths`, as content to be sent. With no path, or one that the shell
/// has yet to compute, it may be any file.
fn listed(command: &Canonical, options: Vec<&'static str>, paths: &[&str]) -> Outgoing {
    let is_any = paths.is_empty() || paths.iter().any(|path| path.contains(DYNAMIC));
    let pathspecs = owned(if is_any { &[":/"] } else { paths });
    Outgoing::Uncommitted(
        command.location.clone(),
        Uncommitted::Listed { options, pathspecs },
    )
}
