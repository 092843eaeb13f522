//! `git lfs`.

use super::rules::*;
use super::{Git, history, transfer};
use crate::argv::git::{Order, parse_with};
use crate::model::Direction;

const OPTIONS: &str = "f|force d|dry-run p|prune I|include= X|exclude= r|remote= i|id= l|local w|worktree system file= no-rewrite";

pub(super) fn lfs(git: &mut Git) {
    let (subcommand, args) = git.subcommand();
    let parsed = parse_with(OPTIONS, Order::Anywhere, args);
    transfer::refuse_credentials(git);
    let scoped = parsed.any(&["local", "worktree"]);
    if matches!(
        subcommand,
        "install" | "fetch" | "clone" | "push" | "pre-push" | "lock" | "unlock"
    ) {
        git.only_adds();
    }
    match subcommand {
        _ if parsed.help => git.inert(),
        "" | "help" | "version" | "env" | "ext" | "ls-files" | "status" | "pointer" | "logs"
        | "completion" => git.add(&READ),
        "track" => git.write_if(!parsed.operands.is_empty()),
        "untrack" | "checkout" | "update" | "fsck" | "dedup" | "clean" | "smudge"
        | "filter-process" | "merge-driver" | "post-checkout" | "post-commit" | "post-merge" => {
            git.add(&WRITE)
        }
        "install" | "uninstall" if parsed.any(&["system", "file"]) => git.add(&CONFIG_GLOBAL),
        "install" if !scoped && git.facts.has_scratch_globals(&git.location) => git.add(&WRITE),
        "install" if !scoped && git.config().0.iter().all(|entry| entry.scope != "local") => git
            .add_because(
                &CONFIG_GLOBAL,
                "outside a repository it would change the operator's own git set-up".into(),
            ),
        "install" => {
            git.add(&WRITE);
            git.assessment.needs.extra_argument = (!scoped).then_some("--local");
        }
        "uninstall" => git.add(if scoped || parsed.operand(0) == Some("hooks") {
            &WRITE
        } else {
            &CONFIG_GLOBAL
        }),
        "prune" => {
            if let Some(parsed) = git.parse_row("lfs prune", args) {
                git.add(if parsed.on("dry-run") { &READ } else { &PRUNE });
                git.assessment.needs.network = true;
            }
        }
        "migrate" if parsed.operand(0) == Some("info") => git.add(&READ),
        "migrate" if parsed.on("no-rewrite") => {
            git.add(&COMMIT);
            git.authors(crate::classify::Authorship::Certain, &parsed);
        }
        "migrate" => history::rewrite_everything(git),
        "fetch" | "pull" | "clone" | "locks" | "push" | "pre-push" | "lock" | "unlock" => {
            let locking = subcommand.contains("lock");
            let direction = if matches!(subcommand, "fetch" | "pull" | "clone" | "locks") {
                Direction::Fetch
            } else {
                Direction::Push
            };
            let rule = match subcommand {
                "fetch" if parsed.on("prune") => &PRUNE,
                "unlock" if parsed.on("force") => &LFS_UNLOCK,
                "fetch" | "locks" => &READ,
                "push" | "pre-push" => &PUSH,
                _ => &WRITE,
            };
            git.add(rule);
            transfer::options(git, &parsed);

            let named = if locking {
                parsed.value("remote")
            } else {
                parsed.operand(0)
            };
            let remote =
                named.map_or_else(|| transfer::default_remote(git, direction), str::to_owned);
            let repositories = transfer::to(git, &remote, direction);
            if direction == Direction::Push {
                git.assessment
                    .also_writes_to
                    .extend(repositories.into_iter().map(Some));
            }
        }
        _ => git.add(&UNKNOWN_COMMAND),
    }
}
