//! Looks for secrets in what a write would send, before it is sent.
//!
//! A classifier lists what would leave as [`Outgoing`]: texts, files and commits. `known` gathers the secrets that can
//! be known here, `scanner` streams each item past them and past the known shapes, and `leak` turns the hits into findings.
//!
//! For ``gh issue create -b "run `env` to see it"``, the shell has put the agent's token into the argument of `--body`.
//! That is a known value, so the call gets `secret.credential`, with a reason that names the variable and the flag.

mod commits;
mod known;
mod leak;
mod masking;
mod operator;
mod reading;
mod remembered;
mod scanner;
mod uncommitted;
mod unignored;

use std::cell::{LazyCell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use known::variables_with_credentials;
use known::{Known, Secret, Sensitivity, SourceFile};
use leak::Leak;
use manifest_schema::Class;
pub use masking::masker;
use operator::HiddenTokens;
pub use reading::may_show_credential;
pub use remembered::RememberedSecrets;
use scanner::{Match, Scanner};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
pub use unignored::{UNIGNORED_FIX, unignored_secret_files};

use crate::agent::Agent;
use crate::classify::outgoing::{CREDENTIAL, Outgoing, PushedCommits, UNSCANNED};
use crate::classify::{Assessment, Finding};
use crate::context::Context;
use crate::credentials::dotenv;
use crate::failure::{AtPath, Failure, Result};
use crate::git::{PushedObjects, RealFacts, Repository};
use crate::launch::{Input, Inputs};
use crate::model::Location;
use crate::secrets::{self, shapes, values};
use crate::state::{Links, read_user_bytes};
use crate::text;

const GIB: u64 = 1024 * 1024 * 1024;
/// The most that is searched of one push, uncompressed, or of one file.
const MAX_BYTES: u64 = 4 * GIB;
/// The most that is copied from a pipe. GitHub takes no larger file.
const MAX_PIPED_BYTES: u64 = 2 * GIB;

fn too_large() -> Failure {
    Failure::failed(format!("it is past the limit of {} GiB", MAX_BYTES / GIB))
}

/// What the search of one call has dealt with, so that a later look at the same call need not ask about it again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Searched {
    /// A digest of the objects of each push.
    pushes: Vec<String>,
    /// A digest of each secret that was found.
    secrets: BTreeSet<String>,
    /// Something could not be searched.
    is_incomplete: bool,
}

impl Searched {
    /// Whether just these objects have been searched. This reads no content.
    pub fn covers(&self, facts: &RealFacts, pushed: &PushedCommits) -> bool {
        if self.pushes.is_empty() {
            return false;
        }
        let Ok(Some(objects)) = PushedObjects::of(facts, pushed) else {
            return false;
        };
        objects.digest().is_ok_and(|it| self.pushes.contains(&it))
    }
}

pub struct Inspector<'a> {
    context: &'a Context,
    agent: &'a Agent,
    of_machine: OnceCell<Known>,
    hidden_tokens: HiddenTokens<'a>,
    /// For each work tree that a command has run in.
    scanners: RefCell<BTreeMap<Option<PathBuf>, Result<Rc<Scanner>>>>,
    searched: RefCell<Searched>,
    /// The gateway's. They take the place of every work tree's own.
    pub remembered: OnceCell<std::sync::Arc<RememberedSecrets>>,
}

impl<'a> Inspector<'a> {
    pub fn new(context: &'a Context, agent: &'a Agent) -> Self {
        Self {
            context,
            agent,
            of_machine: OnceCell::new(),
            hidden_tokens: HiddenTokens::new(context, agent),
            scanners: RefCell::default(),
            searched: RefCell::default(),
            remembered: OnceCell::new(),
        }
    }

    pub fn searched(&self) -> Searched {
        self.searched.borrow().clone()
    }

    /// Like [`inspect`](Self::inspect), for what a push turns out to send after an `earlier` search let it through.
    pub fn inspect_again(
        &self,
        facts: &RealFacts,
        pushed: PushedCommits,
        earlier: &Searched,
    ) -> Assessment {
        let mut assessment = Assessment::default();
        assessment.outgoing.push(Outgoing::Commits(pushed));
        self.report_what_is_new(facts, &mut assessment, earlier);
        assessment
    }

    /// Adds a finding for each kind of secret that the command would send.
    pub fn inspect(&self, facts: &RealFacts, assessment: &mut Assessment) {
        self.report_what_is_new(facts, assessment, &Searched::default());
    }

    fn report_what_is_new(
        &self,
        facts: &RealFacts,
        assessment: &mut Assessment,
        earlier: &Searched,
    ) {
        // The manifest may yet allow an extension.
        let is_refused = |it: &Finding| it.rule.class == Class::Blocked && it.extension.is_none();
        if assessment.outgoing.is_empty() || assessment.findings.iter().any(is_refused) {
            return;
        }

        // Finding the work tree takes several system calls, and a command can have thousands of arguments.
        let here = LazyCell::new(|| self.scanner_at(facts, &assessment.needs.location));

        let (mut leaks, mut failures) = (Vec::new(), Vec::new());
        for item in &assessment.outgoing {
            let scanner = match item {
                Outgoing::Commits(pushed) => self.scanner_at(facts, &pushed.location),
                Outgoing::Uncommitted(location, _) => self.scanner_at(facts, location),
                _ => (*here).clone(),
            };

            match scanner.and_then(|it| self.leaks_in(facts, &it, item)) {
                Ok(found) => leaks.extend(found),
                Err(failure) => failures.push(failure),
            }
        }
        drop(here);

        leaks.retain(|leak| !earlier.secrets.contains(&leak.digest()));
        failures.retain(|_| !earlier.is_incomplete);
        self.recognise_operators_tokens(&mut leaks);

        let mut searched = self.searched.borrow_mut();
        searched.secrets.extend(leaks.iter().map(Leak::digest));
        searched.is_incomplete |= !failures.is_empty();

        for failure in failures {
            let reason = format!("{}: {}", UNSCANNED.reason, failure.cause);
            assessment.push(Finding::new(&UNSCANNED).because(reason));
        }
        leak::report(&leaks, assessment);
    }

    /// Makes a credential of each GitHub token among `leaks` that turns out to be the operator's.
    fn recognise_operators_tokens(&self, leaks: &mut [Leak]) {
        // The call is refused as it is, and a keyring may ask its owner for a password.
        if leaks.iter().any(|leak| leak.rule == &CREDENTIAL) {
            return;
        }

        for leak in leaks {
            let token = leak.unknown_github_token();
            if let Some(name) = token.and_then(|token| self.hidden_tokens.name_of(token)) {
                leak.rule = &CREDENTIAL;
                leak.what = name;
            }
        }
    }

    /// Like [`inspect`](Self::inspect), for tokens that have come from a secret store since. Returns whether one
    /// would be sent.
    pub fn inspect_for_tokens<'b>(
        &self,
        facts: &RealFacts,
        assessment: &mut Assessment,
        tokens: impl Iterator<Item = &'b SecretString>,
    ) -> Result<bool> {
        if assessment.outgoing.is_empty() {
            return Ok(false);
        }

        let was_known = |token: &str| {
            let mut secrets = self.of_machine().secrets.iter();
            secrets.any(|it| {
                it.sensitivity == Sensitivity::Credential && it.value.expose_secret() == token
            })
        };
        let new = tokens
            .map(ExposeSecret::expose_secret)
            .filter(|it| !was_known(it) && values::can_be_secret(it));
        let secrets: Vec<Secret> = new
            .map(|token| Secret::new("the agent's token".into(), token, Sensitivity::Credential))
            .collect();
        if secrets.is_empty() {
            return Ok(false);
        }

        // What cannot be searched has been asked about already, and so have the shapes.
        let scanner = Scanner::new(secrets)?;
        let found = assessment
            .outgoing
            .iter()
            .filter_map(|item| self.leaks_in(facts, &scanner, item).ok());
        let leaks: Vec<Leak> = found
            .flatten()
            .filter(|it| it.rule.class == Class::Blocked)
            .collect();

        leak::report(&leaks, assessment);
        Ok(!leaks.is_empty())
    }

    fn of_machine(&self) -> &Known {
        self.of_machine
            .get_or_init(|| Known::of_machine(self.context, self.agent))
    }

    fn work_tree_at(&self, directory: &Path) -> Option<PathBuf> {
        self.repository_at(directory)?.top_path()
    }

    fn repository_at(&self, directory: &Path) -> Option<Repository> {
        Repository::of_work_tree_around(&self.context.absolute(directory).canonicalize().ok()?)
    }

    fn scanner_at(&self, facts: &RealFacts, location: &Location) -> Result<Rc<Scanner>> {
        let here = self.work_tree_at(&location.effective_folder());

        let build = || {
            if let Some(remembered) = self.remembered.get() {
                return Scanner::new(
                    [self.of_machine().secrets.clone(), remembered.now()].concat(),
                )
                .map(Rc::new);
            }
            // A linked worktree has no ignored files of its own, and its agent reads those of the main one.
            let main = here
                .as_deref()
                .and_then(Repository::with_top)
                .and_then(|it| self.work_tree_at(&it.common_path()));
            let workspace = self.agent.workspace().and_then(|it| self.work_tree_at(&it));
            let mut tops: Vec<PathBuf> = [here.clone(), main, workspace]
                .into_iter()
                .flatten()
                .collect();
            tops.sort();
            tops.dedup();

            let mut known = self.of_machine().clone();
            for top in tops.iter().filter(|_| self.agent.tool_site().is_here()) {
                known.add_work_tree(facts, top)?;
            }
            Scanner::new(known.secrets).map(Rc::new)
        };
        self.scanners
            .borrow_mut()
            .entry(here.clone())
            .or_insert_with(build)
            .clone()
    }

    fn leaks_in(&self, facts: &RealFacts, scanner: &Scanner, item: &Outgoing) -> Result<Vec<Leak>> {
        match item {
            Outgoing::Text { name, text } => leaks_in_text(scanner, name, text),
            Outgoing::File { location, path } => self.leaks_in_file(facts, scanner, location, path),
            Outgoing::Commits(pushed) => {
                let Some(objects) = PushedObjects::of(facts, pushed)? else {
                    return Ok(Vec::new());
                };
                let searched = commits::search(&objects, scanner, &self.source_files_in(pushed))?;
                self.searched.borrow_mut().pushes.push(searched.digest);
                Ok(searched.leaks)
            }
            Outgoing::Messages(copied) => match PushedObjects::of(facts, copied)? {
                Some(objects) => {
                    Ok(commits::search(&objects.only_commits_and_tags(), scanner, &[])?.leaks)
                }
                None => Ok(Vec::new()),
            },
            Outgoing::Uncommitted(location, which) => {
                let mut leaks = Vec::new();
                for (top, path) in uncommitted::files(facts, location, which)? {
                    leaks.extend(self.leaks_in_file(facts, scanner, &top, &path)?);
                }
                Ok(uncommitted::not_yet_in_head(facts, location, leaks))
            }
        }
    }

    fn leaks_in_file(
        &self,
        facts: &RealFacts,
        scanner: &Scanner,
        location: &Location,
        path: &str,
    ) -> Result<Vec<Leak>> {
        let shown = match Inputs::descriptor(path) {
            Some(0) => "stdin",
            _ => path,
        };
        let file = match facts.open_input(location, path, MAX_PIPED_BYTES) {
            Input::Readable(file) => file,
            Input::Nothing => return Ok(Vec::new()),
            Input::Stream => return Err(Failure::failed(format!("{shown} is no regular file"))),
        };

        let absolute = facts.absolute(location, path);
        if file.metadata().at("read", &absolute)?.len() > MAX_BYTES {
            return Err(too_large());
        }
        let hits = scanner
            .scan(&mut BufReader::new(file.take(MAX_BYTES)))
            .at("read", &absolute)?;

        let real = absolute.canonicalize().ok();
        let mut declared = self.of_machine().source_files.iter();
        let whole = declared.find(|it| Some(&it.path) == real.as_ref());
        let of_hits = hits
            .iter()
            .map(|hit| Leak::of_match(scanner, &hit.what, format!("{shown}:{}", hit.line)));
        let mut leaks: Vec<Leak> = of_hits.collect();
        leaks.extend(whole.map(|it| Leak::of_source_file(it, shown)));

        // One from elsewhere has values that are not known here.
        if leaks.is_empty()
            && secrets::is_dotenv(path)
            && let Ok(content) = read_user_bytes(&absolute, dotenv::MAX_BYTES, Links::Follow)
        {
            return Ok(Leak::of_dotenv_file(shown, &content));
        }
        Ok(leaks)
    }

    /// The declared files that lie in a work tree of the pushed repository, each with its path there.
    fn source_files_in(&self, pushed: &PushedCommits) -> Vec<(PathBuf, &SourceFile)> {
        let Some(pushed) = self.repository_at(&pushed.location.effective_folder()) else {
            return Vec::new();
        };

        let mut files = Vec::new();
        for file in &self.of_machine().source_files {
            if let Some(repository) = Repository::of_work_tree_around(&file.path)
                && repository.includes(&pushed)
                && pushed.includes(&repository)
                && let Ok(path) = file.path.strip_prefix(text::to_path(repository.name()))
            {
                files.push((path.to_owned(), file));
            }
        }
        files
    }
}

fn leaks_in_text(scanner: &Scanner, name: &str, text: &str) -> Result<Vec<Leak>> {
    let hits = scanner
        .scan(&mut &text::to_bytes(text)[..])
        .map_err(|error| Failure::failed(error.to_string()))?;

    let mut leaks = Vec::new();
    for hit in hits {
        let mut leak = Leak::of_match(scanner, &hit.what, name.to_owned());
        // Masking finds only the value itself. Of a key, only the start is known.
        let is_key = matches!(&hit.what, Match::Shape(shape) if shape.name == shapes::PRIVATE_KEY);
        if is_key || !text.contains(&leak.hidden[0]) {
            let ref_name = text.strip_prefix("refs/").and_then(|it| it.split_once('/'));
            leak.hidden
                .push(ref_name.map_or(text, |(_, name)| name).to_owned());
        }
        leaks.push(leak);
    }
    Ok(leaks)
}
