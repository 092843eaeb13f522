//! Giving a checkpoint's changes to the step that they belong to, and writing them down.
//!
//! Once a checkpoint is saved, its changes are never yielded again. So they are recorded first, under the root's lock:
//! in the other order, a kill in between would lose them.

use std::collections::HashMap;
use std::fs;

use super::authors::Authors;
use super::checkpoint::tree::{Kind, Node};
use super::checkpoint::{Checkpoint, Lock};
use super::content::Content;
use super::holders::{Holder, is_shared_without_hooks};
use super::keeper::Keeper;
use super::open::{self, OpenStep, Role};
use super::scope::{Root, Scope};
use super::slot::Slot;
use super::step::{Ending, LostGitDirectory, Origin, Part, Weight, is_within};
use super::store::Writer;
use super::weigh::Scales;
use crate::context;
use crate::failure::{AtPath, Result};
use crate::git::{RefFiles, Repository};
use crate::places;
use crate::text;

/// The open step that is given a part, and where that part is recorded.
pub struct Recipient<'a> {
    pub step: &'a OpenStep,
    pub scope: &'a Scope,
    /// The origin to record, which goes with `slot`. Both are the step's own, except for the role `Between`, where each
    /// part is recorded as a new step.
    origin: Origin,
    slot: Slot,
}

impl<'a> Recipient<'a> {
    pub fn new(step: &'a OpenStep, scope: &'a Scope, order: u64) -> Result<Self> {
        let (mut origin, mut slot) = (step.origin.clone(), step.slot.clone());
        if step.role == Role::Between {
            (origin.id, origin.time) = (context::random_hex(4)?, context::now());
            slot = Slot::new(&origin.id, &slot.agent, order);
        }
        Ok(Self {
            step,
            scope,
            origin,
            slot,
        })
    }
}

/// What a caller gets out of one checkpoint.
pub struct Taken {
    /// Where its changes were recorded, and those of the repositories inside it that are gone.
    pub recorded: Vec<Slot>,
    /// The checkpoint's [`Part::order`].
    pub order: u64,
}

impl Keeper<'_> {
    /// Takes a checkpoint of `root`, records its changes for the step that `asking` leads to, and lets `look` see it.
    pub(super) fn checkpoint(
        &self,
        root: &Root,
        scope: &Scope,
        asking: Asking,
        writer: &mut Writer,
        look: &mut dyn FnMut(&Checkpoint) -> Result<()>,
    ) -> Result<Taken> {
        let lock = Lock::on(self.state, root)?;
        let all_open = OpenStep::all(self.state);
        let owner = match asking {
            Asking::For(asking) | Asking::Before(_, asking) => {
                OpenStep::owner(&all_open, root, asking)
            }
            Asking::OnlyFor(step) => Some(step),
        };
        let owners_scope = owner
            .and_then(|owner| owner.scope_in(root))
            .unwrap_or(scope);
        let widest = Scope {
            expires: scope.expires || owners_scope.expires,
            ..scope.clone()
        };

        let mut checkpoint = Checkpoint::take(self, root, &lock, &widest, writer)?;
        writer.seal()?;
        let vanished = vanished_repositories(&checkpoint, root);
        let is_lost = checkpoint.lost_git_directory().is_some();

        let mut recorded = Vec::new();
        if !checkpoint.changes.is_empty() || is_lost || asking.begins_session() {
            let known = Authors::load(self.state, &lock.name);
            let mut authors = known.clone();
            let mut part = checkpoint.changes.clone();
            part.files
                .retain(|path, file| !authors.has_recorded(path, file));

            if let Some(owner) = owner {
                let recipient = Recipient::new(owner, owners_scope, part.order)?;
                self.prepare(&checkpoint, &recipient, &mut part)?;
                let holder = certain_holder(owner, &all_open, root);
                authors.holders.note(&part, holder.as_ref());
                recorded.extend(self.record(&recipient, part, Some(&checkpoint), &mut authors)?);
            } else {
                authors.holders.note(&part, asking.holder_of_unowned());
                authors.note_others(&part);
            }

            if let Some(tree) = checkpoint.tree() {
                authors.retain(|path| tree.find(path).is_none_or(|node| !node.is_committed()));
                if asking.begins_session()
                    && let Some(repository) = &checkpoint.changes.repository
                {
                    authors.holders.note_rest_as_operators(tree, repository);
                }
            }
            if authors != known {
                authors.save(self.state, &lock)?;
            }
        }
        checkpoint.save()?;

        let order = checkpoint.changes.order;
        // What the old repository held has to be stored now, or is another's to hold.
        if is_lost && root.top().exists() {
            checkpoint = Checkpoint::take(self, root, &lock, scope, writer)?;
            writer.seal()?;
            checkpoint.save()?;
        }
        look(&checkpoint)?;

        for root in &vanished {
            if let Some(owner) = owner.filter(|owner| owner.scope_in(root).is_none()) {
                let taken = self.checkpoint(
                    root,
                    &Scope::anything(),
                    Asking::OnlyFor(owner),
                    writer,
                    &mut |_| Ok(()),
                )?;
                recorded.extend(taken.recorded);
            }
        }
        Ok(Taken { recorded, order })
    }

    /// Readies `part` for the record, and moves the mirror of a lost git directory into the step's directory. Leaves in
    /// `part` what is the recipient's and can be undone.
    fn prepare(
        &self,
        checkpoint: &Checkpoint,
        recipient: &Recipient,
        part: &mut Part,
    ) -> Result<()> {
        open::leave_out_others_history(part, recipient.scope);
        if !recipient.scope.changes_files() {
            part.files.clear();
            part.index.clear();
        }
        leave_out_what_was_not_kept(checkpoint, recipient.step, part);

        let Some((mirror, head)) = checkpoint.lost_git_directory() else {
            return Ok(());
        };
        let is_linked = part.is_linked();
        if !checkpoint.has_whole_mirror() {
            part.left_out.push(".git".to_owned());
        }

        let saved = format!("git-{}", context::random_hex(4)?);
        let target = self.state.folder(&recipient.slot.name())?.join(&saved);
        move_directory(&mirror, &target).at("write", &target)?;
        if let Some(repository) = part.repository.as_ref().filter(|_| is_linked) {
            // It names the shared directory by a relative path, which holds only in its old place.
            let common = text::to_bytes(&format!("{}\n", repository.common_directory));
            crate::state::replace_file(&target.join("commondir"), &common, 0o644)
                .at("write", &target)?;
        }
        self.count_added(super::retention::bytes_only_in(&target));

        let now = Repository::at(&part.root_path())
            .filter(|repository| repository.git(self.git).is_whole().unwrap_or(false));
        part.lost_git_directory = Some(LostGitDirectory {
            saved,
            head,
            replaced_by: now.map(|repository| RefFiles::of(&repository).head()),
            weight: match recipient.origin.place.as_ref() {
                _ if is_linked => Weight::Routine,
                Some(place) if *place == part.root => Weight::Gone,
                _ => Weight::Loss,
            },
        });
        Ok(())
    }

    /// Weighs `part`, packs the objects that it needs, and adds it to the recipient's record.
    pub(super) fn record(
        &self,
        recipient: &Recipient,
        mut part: Part,
        checkpoint: Option<&Checkpoint>,
        authors: &mut Authors,
    ) -> Result<Option<Slot>> {
        if part.is_empty() {
            return Ok(None);
        }

        let Recipient {
            step,
            scope,
            origin,
            slot,
        } = recipient;
        let directory = slot.directory(self.state);
        let mut scales = Scales {
            store: &self.store,
            repo: match checkpoint {
                Some(checkpoint) => checkpoint.repo_with_old_objects(),
                None => part
                    .repository
                    .as_ref()
                    .filter(|repository| repository.has_objects())
                    .map(|repository| repository.git(self.git)),
            },
            checkpoint,
            scope,
            session: origin.session.as_deref(),
            directory: &directory,
            new_objects: Default::default(),
        };
        // What git can no longer answer for is recorded all the same, and taken to be lost.
        let objects = scales.weigh(&mut part, authors).or_else(|_| {
            scales.repo = None;
            scales.weigh(&mut part, authors)
        })?;
        if let Some(repo) = scales.repo.as_ref().filter(|_| !objects.is_empty()) {
            let name = format!("{}.pack", context::random_hex(8)?);
            let pack = self
                .state
                .open_for_locking(&format!("{}/{name}", slot.name()))?;
            repo.write_pack(objects.iter(), &pack)?;
            self.count_added(pack.metadata().map_or(0, |it| it.len()));
            part.objects.push(name);
        }

        part.was_told = step.role == Role::Command;
        self.count_added(slot.add_part(self.state, origin, &part)?);
        if step.role == Role::Between {
            slot.end(self.state, Ending::Succeeded)?;
        }
        Ok(Some(slot.clone()))
    }
}

/// Whose a checkpoint's changes may be.
#[derive(Clone, Copy)]
pub enum Asking<'a> {
    /// Any open step's. On a tie they go to this step, or to one of this session.
    For(&'a str),
    /// Any open step's, as with `For`, when a step of this role is about to begin. A session begins with one of the
    /// role `Between`.
    Before(Role, &'a str),
    /// This step's, although the root is none of its own: a nested repository that has vanished.
    OnlyFor(&'a OpenStep),
}

impl Asking<'_> {
    fn begins_session(self) -> bool {
        matches!(self, Self::Before(Role::Between, _))
    }

    /// Who made the changes that no open step owns. Before a session or a tool call, that is the operator. Before a
    /// command of the shim it is not known, since they may as well be those of an agent that is in no session.
    fn holder_of_unowned(self) -> Option<&'static Holder> {
        matches!(self, Self::Before(Role::Between | Role::ToolCall, _)).then_some(&Holder::Operator)
    }
}

/// The session that made the changes given to `owner`. `None` if another with no hook may have made them instead.
fn certain_holder(owner: &OpenStep, all_open: &[OpenStep], root: &Root) -> Option<Holder> {
    let session = owner.origin.session.as_deref();
    if owner.role == Role::Between && is_shared_without_hooks(all_open, root, session) {
        return None;
    }
    session.map(|id| Holder::Session(id.to_owned()))
}

/// What a file or a directory is known by after it has been moved: its inode, and when it was last modified.
fn identity(node: &Node) -> (u64, i64) {
    (node.stamp.inode, node.stamp.modified)
}

/// Takes out of `part` the changes to files that had not been saved, which cannot be undone. Those that may have been
/// someone's work are named in `left_out`.
fn leave_out_what_was_not_kept(checkpoint: &Checkpoint, step: &OpenStep, part: &mut Part) {
    let old_node = |path: &str| checkpoint.last_tree()?.find(path);
    let mut unsaved = Vec::new();
    for (path, file) in &part.files {
        if !file.before().is_kept() || old_node(path).is_some_and(|node| node.kind == Kind::Bulk) {
            unsaved.push(path.clone());
        }
    }
    if unsaved.is_empty() {
        return;
    }

    let mut arrived: HashMap<(u64, i64), Content> = HashMap::new();
    for (path, file) in &part.files {
        if let Some(node) = checkpoint.tree().and_then(|tree| tree.find(path)) {
            arrived.insert(identity(node), file.after().clone());
        }
    }

    for path in unsaved {
        let Some(mut file) = part.files.remove(&path) else {
            continue;
        };
        // A file that has only moved may have been stored at its new place.
        let moved = old_node(&path).and_then(|node| arrived.get(&identity(node)));
        if let Some(stored) = moved.filter(|content| content.digest().is_some()) {
            file.change.before = stored.clone();
            part.files.insert(path, file);
            continue;
        }

        let whole = format!("{}/{path}", part.root);
        let was_kept_by_itself = step.kept.iter().any(|kept| is_within(&whole, kept));
        let only_grew = file.is_ignored && file.after().is_file_or_link() && !file.is_committed;
        let is_hidden = checkpoint.hidden().covers(&text::to_path(&whole));
        let is_output = file.is_ignored && places::is_build_output(&format!("{path}/"));
        let is_no_loss = was_kept_by_itself || is_output || moved.is_some() || only_grew;
        if !is_no_loss && !is_hidden {
            part.left_out.push(path);
        }
    }
}

/// The repositories inside `root` that the last checkpoint had, and this one lacks.
fn vanished_repositories(checkpoint: &Checkpoint, root: &Root) -> Vec<Root> {
    let Some((old, new)) = checkpoint.last_tree().zip(checkpoint.tree()) else {
        return Vec::new();
    };
    let mut repositories = old.all(|node| node.kind == Kind::Repository);
    repositories.retain(|(path, _)| {
        new.find(path)
            .is_none_or(|node| node.kind != Kind::Repository)
    });
    repositories
        .iter()
        .map(|(path, _)| Root::at(&root.top().join(text::to_path(path))))
        .collect()
}

/// Renames a directory, or else copies it. In a sandbox, each of our directories is a mount of its own, and nothing can
/// be renamed from one to another.
fn move_directory(source: &std::path::Path, target: &std::path::Path) -> std::io::Result<()> {
    fs::rename(source, target).or_else(|_| super::checkpoint::mirror::lay_over(source, target))
}
