//! What the gateway has received, as the command that would have sent it.
//!
//! `PUT /repos/o/r/pulls/1/merge` is `gh api --method PUT /repos/o/r/pulls/1/merge`, and a push is a `git push` from the
//! gateway's mirror. The classifiers of those commands then judge it, so the shim and the gateway cannot drift apart.
//! Their questions are put to the mirror or to no repository, and not to the work tree, which is the box's to write.

use std::path::Path;

use crate::classify::api::Route;
use crate::classify::outgoing::Outgoing;
use crate::classify::{Assessment, Canonical, Classifier, Finding, Transfer, gh, git};
use crate::git::mirror::{Mirror, REMOTE, RefUpdate};
use crate::model::{Direction, GitHubHost, Location, RepositoryAddress, Target, Tool};

/// The name of the file that holds a request's body, in a directory of its own.
pub const BODY: &str = "body";

pub enum Wire<'a> {
    Api(ApiCall<'a>),
    /// A page or a download, for which no token is sent.
    Download {
        url: &'a str,
    },
    /// Anything of git's or of LFS but a push's own commands.
    Transfer {
        remote: &'a str,
        step: TransferStep<'a>,
    },
    Push(PushCall<'a>),
    /// A request that could not be read, or that brings a credential of its own.
    Unreadable {
        method: &'a str,
        url: &'a str,
    },
}

pub struct ApiCall<'a> {
    pub method: &'a str,
    pub route: &'a str,
    /// Those that bear on the verdict, as `NAME: VALUE`.
    pub headers: &'a [String],
    pub body: Option<Body<'a>>,
    /// That member of its body.
    pub query: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct Body<'a> {
    /// It holds the file [`BODY`].
    pub directory: &'a Path,
    pub digest: &'a str,
}

pub enum TransferStep<'a> {
    Fetch,
    /// It changes nothing, but takes a token that may push.
    PreparePush,
    /// What every push of these refs does, whatever they get.
    AnyPush(Vec<&'a str>),
    LfsPush,
    /// One file of an `LfsPush` that has been let through.
    LfsFile(Body<'a>),
    LfsLock,
    LfsUnlock {
        is_forced: bool,
    },
}

/// An update, and whether it only adds to its ref.
pub type Measured<'a> = (&'a RefUpdate, bool);

pub struct PushCall<'a> {
    pub remote: &'a str,
    pub mirror: &'a Mirror,
    pub updates: &'a [Measured<'a>],
    pub options: &'a [String],
}

/// A command that stands for a request, and what it would do.
pub(super) struct Equivalent {
    pub tool: Tool,
    /// As they are shown, and as an approval is bound to them.
    pub args: Vec<String>,
    pub assessment: Assessment,
}

impl Wire<'_> {
    pub(super) fn equivalent(&self, classifier: &Classifier, host: &GitHubHost) -> Equivalent {
        match self {
            Self::Api(call) => call.equivalent(classifier),
            Self::Push(call) => call.equivalent(classifier),
            Self::Transfer { remote, step } => step.equivalent(host, remote),
            Self::Download { url } => of_request("GET", url, Finding::new(&gh::rules::READ)),
            Self::Unreadable { method, url } => {
                of_request(method, url, Finding::new(&gh::rules::UNKNOWN_API))
            }
        }
    }
}

/// Where git finds no repository.
pub(super) fn nowhere(directory: &Path) -> Location {
    Location {
        globals: vec!["--git-dir=/dev/null".to_owned()],
        ..Location::at(directory)
    }
}

fn words(line: &[&str]) -> Vec<String> {
    line.iter().map(|word| (*word).to_owned()).collect()
}

fn of_request(method: &str, url: &str, finding: Finding) -> Equivalent {
    let args = words(&["api", "--method", method, url]);
    let mut assessment = Assessment::default();
    assessment.push(finding);
    let command = Canonical::new("gh api", &args[1..], &nowhere(Path::new("/")));
    assessment.commands.push(command);
    Equivalent {
        tool: Tool::Gh,
        args,
        assessment,
    }
}

impl ApiCall<'_> {
    fn equivalent(&self, classifier: &Classifier) -> Equivalent {
        let mut args = words(&["api", "--method", self.method, self.route]);
        for header in self.headers {
            args.extend(words(&["--header", header]));
        }
        if self.body.is_some() {
            args.extend(words(&["--input", BODY]));
        }

        let directory = self.body.map_or(Path::new(""), |body| body.directory);
        let mut assessment = classifier.command(Tool::Gh, &nowhere(directory), &args);
        let digest = self.body.map(|body| body.digest.to_owned());
        assessment.evidence.extend(digest);

        if self.reveals_credential() {
            let finding = Finding::new(&gh::rules::TOKEN)
                .because("its answer would hold a credential")
                .advising("ask the operator for what you need it for");
            assessment.push(finding);
        }
        Equivalent {
            tool: Tool::Gh,
            args,
            assessment,
        }
    }

    /// Whether any pull request that it merges is merged at once, and not when that has become possible.
    pub(super) fn merges_now(&self) -> bool {
        !Route::parse(self.route).is_graphql() || self.query_mentions("mergePullRequest")
    }

    /// A name in GraphQL has only one spelling.
    pub(super) fn query_mentions(&self, name: &str) -> bool {
        let route = Route::parse(self.route);
        let mut queries = [self.query, route.parameter("query")].into_iter().flatten();
        queries.any(|query| query.contains(name))
    }
}

impl TransferStep<'_> {
    /// A fetch must cost no process, so this asks no classifier.
    fn equivalent(&self, host: &GitHubHost, remote: &str) -> Equivalent {
        use git::rules::{LFS_UNLOCK, PUSH, READ, WRITE};
        let (command, options, rule): (_, &[&str], _) = match self {
            Self::Fetch => ("fetch", &[], &READ),
            Self::PreparePush => ("push", &["--dry-run"], &READ),
            Self::AnyPush(_) => ("push", &[], &PUSH),
            Self::LfsPush => ("lfs push", &[], &PUSH),
            Self::LfsFile(_) => ("lfs push", &["--object-id"], &READ),
            Self::LfsLock => ("lfs lock", &[], &WRITE),
            Self::LfsUnlock { is_forced: false } => ("lfs unlock", &[], &WRITE),
            Self::LfsUnlock { is_forced: true } => ("lfs unlock", &["--force"], &LFS_UNLOCK),
        };
        let refs = match self {
            Self::AnyPush(refs) => &refs[..],
            _ => &[],
        };
        let operands = words(&[options, &[remote], refs].concat());

        let location = nowhere(Path::new("/"));
        let repository = RepositoryAddress::at_url(host, remote);
        let mut assessment = Assessment::default();
        let target = Target::repository(Some(repository.clone())).with_refs(refs.iter().copied());
        assessment.push(Finding::new(rule).on(target));
        if rule != &READ {
            assessment.also_writes_to.push(Some(repository));
        }
        if let Self::LfsFile(body) = self {
            assessment.evidence.push(body.digest.to_owned());
            assessment.outgoing.push(Outgoing::File {
                location: nowhere(body.directory),
                path: BODY.to_owned(),
            });
        }

        assessment.needs.location = nowhere(Path::new(""));
        let canonical = Canonical::new(format!("git {command}"), &operands, &location);
        assessment.commands.push(canonical);
        assessment.needs.transfers.push(Transfer {
            location,
            remote: remote.to_owned(),
            direction: match self {
                Self::Fetch => Direction::Fetch,
                _ => Direction::Push,
            },
            urls: vec![remote.to_owned()],
        });
        let command: Vec<&str> = command.split(' ').collect();
        Equivalent {
            tool: Tool::Git,
            args: [words(&command), operands].concat(),
            assessment,
        }
    }
}

impl PushCall<'_> {
    fn words(&self, remote: &str) -> Vec<String> {
        let mut args = words(&["push", remote]);
        for (update, only_adds) in self.updates {
            let new = update.new.as_deref().unwrap_or("");
            args.push(format!("{new}:{}", update.name));
            // GitHub replaces a ref only if it is where the client said, which is just what a lease means.
            if let (Some(old), Some(_), false) = (&update.old, &update.new, only_adds) {
                args.push(format!("--force-with-lease={}:{old}", update.name));
            }
        }
        args.extend(self.options.iter().map(|it| format!("--push-option={it}")));
        args
    }

    fn equivalent(&self, classifier: &Classifier) -> Equivalent {
        let mut assessment =
            classifier.command(Tool::Git, &self.mirror.location, &self.words(REMOTE));

        // The wire does not show whether the client had a lease, so the stricter of the two rules decides.
        let mut findings = assessment.findings.iter();
        if let Some(at) = findings.position(|it| it.rule == &git::rules::PUSH_LEASE) {
            let lease = &assessment.findings[at];
            let mut forced = lease.clone().advising(lease.instead().unwrap_or_default());
            forced.rule = &git::rules::PUSH_FORCE;
            assessment.findings.insert(at, forced);
        }

        // Settling a push by these takes further questions to git, which more commits on a branch can do without.
        let is_plain =
            |(update, only_adds): &Measured| *only_adds && update.name.starts_with("refs/heads/");
        if !self.updates.iter().all(is_plain) {
            for push in &mut assessment.pushes {
                push.remote_tips = Some(self.mirror.tips.clone());
            }
        }
        for item in &mut assessment.outgoing {
            if let Outgoing::Commits(pushed) = item {
                pushed.remote_tips = self.mirror.tips.values().cloned().collect();
            }
        }
        let default = self.mirror.default_branch();
        for branch in &mut assessment.remote_branches {
            branch.known_default.clone_from(&default);
        }
        // An approval to delete a ref is none to delete what it has got since.
        let old_tips = self
            .updates
            .iter()
            .filter_map(|(update, _)| update.old.clone());
        assessment.evidence.extend(old_tips);
        // `git.transfers: strict` is about how a command is spelled, and the wire is plain HTTPS to GitHub.
        assessment.transfer_commands.clear();

        Equivalent {
            tool: Tool::Git,
            args: self.words(self.remote),
            assessment,
        }
    }
}
