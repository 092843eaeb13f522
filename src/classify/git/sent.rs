//! What a push would send: its arguments, the names of the refs that it sets, and the commits behind them.

use super::Git;
use super::push::Push;
use super::refspec::{Refspec, Update};
use crate::classify::outgoing::{Outgoing, PushedCommits};
use crate::model::{Direction, Location};

impl Push<'_> {
    pub(super) fn record_what_is_sent(
        &self,
        git: &mut Git,
        refspecs: &[Refspec],
        updates: &[Update],
    ) {
        // `git push . feature:main` only moves a branch.
        if self.remote == "." {
            return;
        }

        let mut outgoing = Vec::new();
        for option in self.parsed.values("push-option") {
            outgoing.push(Outgoing::Text {
                name: "the argument of --push-option".to_owned(),
                text: option.to_owned(),
            });
        }
        for update in updates.iter().filter(|it| it.source.is_some()) {
            outgoing.push(Outgoing::Text {
                name: "the name of a branch or tag".to_owned(),
                text: update.name.clone(),
            });
        }

        // A pattern can cover more than the branches and tags that have been resolved, such as notes and the stash.
        let mut patterns: Vec<&Refspec> = refspecs.iter().collect();
        patterns.retain(|refspec| refspec.source.contains('*'));
        let mut sources = Vec::from_iter(patterns.iter().map(|pattern| pattern.source.to_owned()));
        for source in updates.iter().flat_map(|update| &update.source) {
            if patterns.iter().all(|pattern| pattern.map(source).is_none()) {
                sources.push(source.clone());
            }
        }

        if !sources.is_empty() {
            outgoing.push(Outgoing::Commits(PushedCommits {
                location: git.location.clone(),
                sources,
                follows_tags: self.follows_tags(git),
                remotes: self.tracked_as(git),
                remote_tips: Vec::new(),
            }));
            outgoing.extend(self.of_submodules(git));
        }
        git.assessment.outgoing.extend(outgoing);
    }

    /// The configured remotes that stand for this one: itself, or those that have its URL.
    fn tracked_as(&self, git: &Git) -> Vec<String> {
        let config = git.config();
        if config.get(&format!("remote.{}.url", self.remote)).is_some() {
            return vec![self.remote.to_owned()];
        }

        let mut remotes = super::transfer::all_remotes(git);
        remotes.retain(|name| {
            let urls = git.answer(git.facts.urls(&git.location, name, Direction::Fetch));
            urls.iter().any(|url| {
                Some(git.classifier.repository_at(&git.location, url)) == self.target.repository
            })
        });
        remotes
    }

    fn of_submodules(&self, git: &Git) -> Vec<Outgoing> {
        let config = git.config();
        let configured = config.get("push.recursesubmodules");
        let recurses = match self.parsed.value("recurse-submodules").or(configured) {
            Some(mode) => matches!(mode, "on-demand" | "only"),
            None => config.flag("submodule.recurse") == Some(true),
        };
        if !recurses || self.parsed.setting("recurse-submodules") == Some(false) {
            return Vec::new();
        }

        let of_submodule = |directory| {
            Outgoing::Commits(PushedCommits {
                location: Location::at(directory),
                sources: vec!["HEAD".to_owned()],
                follows_tags: false,
                remotes: vec!["*".to_owned()],
                remote_tips: Vec::new(),
            })
        };
        git.submodules(&[":/"])
            .into_iter()
            .map(of_submodule)
            .collect()
    }
}
