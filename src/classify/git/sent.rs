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
        let patterns: Vec<&Refspec> = refspecs
            .iter()
            .filter(|it| it.source.contains('*'))
            .collect();
        let mut sources: Vec<String> = patterns.iter().map(|it| it.source.to_owned()).collect();
        let is_covered = |source: &&String| patterns.iter().any(|it| it.map(source).is_some());
        let named = updates.iter().filter_map(|it| it.source.as_ref());
        sources.extend(named.filter(|it| !is_covered(it)).cloned());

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

        let leads_here = |name: &String| {
            let urls = git.answer(git.facts.urls(&git.location, name, Direction::Fetch));
            let mut repositories = urls
                .iter()
                .map(|url| git.classifier.repository_at(&git.location, url));
            repositories.any(|it| Some(it) == self.target.repository)
        };
        let mut remotes = super::transfer::all_remotes(git);
        remotes.retain(leads_here);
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
