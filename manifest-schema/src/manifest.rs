//! The types of `agent.yaml`.
//!
//! What a type serialises to is its meaning, and installed agents store a digest of it. Unset keys are therefore
//! left out, so that adding a key changes the digest of no existing manifest.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::scalars::*;
use crate::shapes::{MappingOnly, OneOrMany, Unread, scalar_or_mapping};
use crate::template::Template;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a strict mapping from its required keys, its optional keys, and the keys that it leaves unread.
macro_rules! section {
    (
        $(#[$meta:meta])* $name:ident
        $(required { $($(#[$required_doc:meta])* $required:ident: $required_type:ty,)* })?
        $(optional { $($(#[$optional_doc:meta])* $optional:ident: $optional_type:ty,)* })?
        $(unread { $($unread:ident)* })?
        $(completed by $complete:ident)?
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(remote = "Self", deny_unknown_fields, rename_all = "kebab-case")]
        #[non_exhaustive]
        pub struct $name {
            $($($(#[$required_doc])* pub $required: $required_type,)*)?
            $($(
                $(#[$optional_doc])*
                #[serde(default, skip_serializing_if = "is_default")]
                pub $optional: $optional_type,
            )*)?
            $($(#[serde(default, skip_serializing_if = "is_default")] $unread: Unread,)*)?
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, to)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let read = Self::deserialize(MappingOnly(from))?;
                $(let read = read.$complete().map_err(serde::de::Error::custom)?;)?
                Ok(read)
            }
        }

        $(impl $name {
            const UNREAD: &[&str] = &[$(stringify!($unread)),*];

            fn unread_here(&self, prefix: &'static str) -> impl Iterator<Item = String> {
                [$((stringify!($unread), self.$unread)),*]
                    .into_iter()
                    .filter(|(_, key)| key.present)
                    .map(move |(name, _)| format!("{prefix}{}", name.replace('_', "-")))
            }
        })?
    };
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident $text:literal),* })*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
        $(#[$doc])*
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant),*
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),*
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($text => Ok(Self::$variant),)*
                    _ => Err(concat!("expected one of:", $(" ", $text),*)),
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                scalar(from)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    )*};
}

choices! {
    /// Ordered from the most lenient to the strictest.
    Decision { Allow "allow", Ask "ask", Deny "deny" }
    /// Ordered from the mildest to the most severe.
    Class { Read "read", Write "write", Unknown "unknown", Admin "admin", Destructive "destructive", Blocked "blocked" }
    Host { GitHub "github.com" }
    Switch { Enabled "enabled", Disabled "disabled" }
    GitProtocol { Ssh "ssh", Https "https" }
    Transfers { Standard "standard", Strict "strict" }
    SigningFormat { Ssh "ssh", OpenPgp "openpgp", X509 "x509" }
    /// What to do when work that a command would lose cannot be saved first.
    Unsaved { Refuse "refuse", Proceed "proceed", Ask "ask" }
    #[derive(Default)]
    #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
    Preset {
        /// Works alone: asks only before what cannot be taken back
        #[default]
        Solo "solo",
        /// Works through pull requests in one repository, and never pushes to main
        Contributor "contributor",
        /// Reads, checks out and comments, and changes nothing else on GitHub
        Reviewer "reviewer"
    }
}

section! {
    /// An agent-system manifest, agent.yaml.
    Manifest
    required {
        schema_version: SchemaVersion,
        agent: Agent,
    }
    optional {
        /// The policy to start from. The manifest's own keys are exceptions to it.
        preset: Option<Preset>,
        environment: Environment,
        github: GitHub,
        git: Git,
        approvals: Approvals,
    }
    unread { debug definitions automations backup google memory models setup setup_host setup_agent storage tools }
}

/// Whether `key` is accepted in the mapping at `path` but has no effect here.
pub(crate) fn is_unread(path: &[String], key: &str) -> bool {
    let unread = match path.join(".").as_str() {
        "" => Manifest::UNREAD,
        "agent" => Agent::UNREAD,
        "github" => GitHub::UNREAD,
        "git" => Git::UNREAD,
        _ => &[],
    };
    unread.contains(&key.replace('-', "_").as_str())
}

impl Manifest {
    /// The paths of the keys that are present but have no effect here.
    pub fn unread_keys(&self) -> Vec<String> {
        (self.unread_here(""))
            .chain(self.agent.unread_here("agent."))
            .chain(self.github.unread_here("github."))
            .chain(self.git.unread_here("git."))
            .collect()
    }

    /// `github.repositories`, or what the preset has for it. `None` means anywhere.
    pub fn repositories(&self) -> Option<Vec<RepositoryPattern>> {
        match (&self.github.repositories, self.preset) {
            (Some(listed), _) => Some(listed.to_vec()),
            (None, Some(Preset::Contributor | Preset::Reviewer)) => {
                Some(vec![RepositoryPattern::origin()])
            }
            (None, Some(Preset::Solo) | None) => None,
        }
    }

    /// `github.verify-cache`, or what the preset has for it.
    pub fn verify_cache(&self) -> Duration {
        match (self.github.verify_cache, self.preset) {
            (Some(period), _) => period.0,
            (None, Some(_)) => Duration::from_secs(10 * 60),
            (None, None) => Duration::ZERO,
        }
    }

    /// `git.snapshots.unsaved`, or what the preset has for it.
    pub fn unsaved(&self) -> Unsaved {
        match (self.git.snapshots.unsaved, self.preset) {
            (Some(unsaved), _) => unsaved,
            (None, Some(_)) => Unsaved::Ask,
            (None, None) => Unsaved::Refuse,
        }
    }
}

section! {
    Agent
    required {
        id: Id,
    }
    optional {
        name: Option<Resolvable>,
        email: Option<Resolvable>,
    }
    unread { description avatar emoji runtime }
}

section! {
    /// Where the values that the manifest names come from. Lowest first: the process, dotenv, set, op.
    #[derive(Default)]
    Environment
    optional {
        dotenv: OneOrMany<Line>,
        set: BTreeMap<VariableName, SetValue>,
        op: OneOrMany<EnvironmentId>,
        required: OneOrMany<VariableName>,
        /// Folders that a bound session has on PATH, behind the shims.
        path_prepend: OneOrMany<Line>,
    }
}

section! {
    #[derive(Default)]
    GitHub
    optional {
        /// Set if `host_name` is github.com.
        #[serde(skip)]
        host: Option<Host>,
        /// github.com, NAME.ghe.com, or a GitHub Enterprise Server. Default: github.com.
        #[serde(rename = "host")]
        host_name: Option<HostName>,
        /// The login that the token must belong to.
        username: Option<Resolvable>,
        /// Set if `token_source` is a variable.
        #[serde(skip)]
        token: Option<TokenVariable>,
        /// Default: GH_TOKEN, then GITHUB_TOKEN; on a server, GH_ENTERPRISE_TOKEN, then GITHUB_ENTERPRISE_TOKEN.
        #[serde(rename = "token")]
        token_source: Option<TokenSource>,
        /// A GitHub App that mints its own tokens, instead of token.
        app: Option<App>,
        /// Decisions for the operator's installed gh extensions, by name.
        extensions: BTreeMap<Line, Decision>,
        /// How long a successful login check is remembered. Default: 10m under a preset, else not at all.
        verify_cache: Option<Period>,
        /// Where the agent may write. Default: origin for a contributor or a reviewer, else anywhere.
        repositories: Option<OneOrMany<RepositoryPattern>>,
        policy: GitHubPolicy,
        config: GhConfig,
        ssh_keys: OneOrMany<AccountKey>,
        ssh_signing_keys: OneOrMany<AccountKey>,
    }
    unread {
        notifications schema_version runtimes max_concurrent_items allowed_repository_owners issue_assignment
        review_request issue_pickup routing interval_minutes project_pickup
    }
    completed by with_short_forms
}

impl GitHub {
    fn with_short_forms(mut self) -> Result<Self, &'static str> {
        if self.app.is_some() && self.token_source.is_some() {
            return Err("expected at most one of `token` and `app`");
        }

        self.host = self.host_name.as_ref().and_then(|name| name.parse().ok());
        if let Some(TokenSource::Variable(name)) = &self.token_source {
            self.token = Some(name.clone());
        }
        Ok(self)
    }

    /// The program that prints the token, and its arguments.
    pub fn token_command(&self) -> Option<&[Line]> {
        match &self.token_source {
            Some(TokenSource::Command(command)) => command.from_command.as_deref(),
            _ => None,
        }
    }
}

/// The name of the variable that holds the token, or the command that prints it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum TokenSource {
    Variable(TokenVariable),
    Command(FromCommand),
}
scalar_or_mapping!(TokenSource: Variable, Command);

section! {
    FromCommand
    optional {
        /// A program and its arguments. No shell reads them.
        from_command: Option<Vec<Line>>,
    }
    completed by with_program
}

impl FromCommand {
    fn with_program(self) -> Result<Self, &'static str> {
        match self.from_command.as_deref() {
            // A `token:` with no value reads as an empty mapping.
            None => Err("expected text"),
            Some([]) => Err("expected {from-command: [PROGRAM, ARGUMENT]}"),
            Some(_) => Ok(self),
        }
    }
}

section! {
    App
    required {
        /// The App's id, or its client id.
        id: AppId,
        private_key: PrivateKey,
    }
}

section! {
    #[derive(Default)]
    Approvals
    optional {
        /// A program and its arguments, run for each new request with its summary as one more. No shell reads them.
        notify: Vec<Line>,
    }
}

section! {
    /// Decisions for gh, and for git where git.policy is silent.
    #[derive(Default)]
    GitHubPolicy
    optional {
        write: Option<Decision>,
        destructive: Option<Decision>,
        admin: Option<Decision>,
        unknown: Option<Decision>,
        /// By rule id; `agent-system rules` lists them.
        rules: BTreeMap<Line, Decision>,
        releases: Option<Decision>,
    }
}

section! {
    /// The settings of the agent's private gh configuration.
    #[derive(Default)]
    GhConfig
    optional {
        git_protocol: Option<GitProtocol>,
        color_labels: Option<Switch>,
        accessible_colors: Option<Switch>,
        spinner: Option<Switch>,
        telemetry: Option<Switch>,
    }
}

section! {
    #[derive(Default)]
    Git
    optional {
        /// Default: agent.name.
        name: Option<Resolvable>,
        /// Default: agent.email.
        email: Option<Resolvable>,
        policy: GitPolicy,
        /// Default: main, master and the remote's default branch.
        protected_branches: Option<OneOrMany<Line>>,
        /// Decisions for external git-NAME commands.
        extensions: BTreeMap<Line, Decision>,
        transfers: Option<Transfers>,
        ssh: Ssh,
        signing: Option<Signing>,
        snapshots: Snapshots,
    }
    unread { worktrees }
}

section! {
    #[derive(Default)]
    GitPolicy
    optional {
        write: Option<Decision>,
        destructive: Option<Decision>,
        admin: Option<Decision>,
        unknown: Option<Decision>,
        /// By rule id; `agent-system rules` lists them.
        rules: BTreeMap<Line, Decision>,
        force: Option<Decision>,
        rewrite: Option<Decision>,
        discard: Option<Decision>,
        delete: Option<Decision>,
        force_push: Option<Decision>,
        delete_remote_ref: Option<Decision>,
        /// For a destructive or unknown command that stakes nothing, can be undone, or touches only scratch repositories.
        recoverable: Option<Decision>,
    }
}

section! {
    #[derive(Default)]
    Ssh
    optional {
        private_keys: OneOrMany<PrivateKey>,
    }
}

section! {
    #[derive(Default)]
    Snapshots
    optional {
        /// Default: 14d.
        max_age: Option<Period>,
        /// For all of the agent's snapshots together. Default: 2GiB.
        max_total_size: Option<Size>,
        /// A larger ignored file is kept only when a command is about to delete or replace it. Default: 4MiB.
        max_ignored_size: Option<Size>,
        /// More names of directories that a build makes again, such as node_modules, which are never saved.
        regenerable: OneOrMany<Line>,
        /// Default: ask under a preset, else refuse.
        unsaved: Option<Unsaved>,
    }
}

section! {
    FromEnvironment
    required {
        from_environment: VariableName,
    }
}

section! {
    FromOp
    required {
        from_op: SecretReference,
    }
}

/// Text, or the variable that holds it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Resolvable {
    Literal(Line),
    Variable(FromEnvironment),
}
scalar_or_mapping!(Resolvable: Literal, Variable);

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum SetValue {
    Template(Template),
    Secret(FromOp),
}
scalar_or_mapping!(SetValue: Template, Secret);

/// A public key that the GitHub account should have.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum AccountKey {
    KeyOrPath(KeyText),
    Titled(Checked<TitledKey>),
}
scalar_or_mapping!(AccountKey: KeyOrPath, Titled);

section! {
    /// One of key and path.
    TitledKey
    optional {
        key: Option<KeyText>,
        path: Option<Line>,
        title: Option<Line>,
    }
}

impl Check for TitledKey {
    fn problem(&self) -> Option<&'static str> {
        (self.key.is_some() == self.path.is_some())
            .then_some("expected exactly one of `key` and `path`")
    }
}

section! {
    /// One of path and from-environment.
    PrivateKeySource
    optional {
        path: Option<Line>,
        from_environment: Option<VariableName>,
    }
}

impl Check for PrivateKeySource {
    fn problem(&self) -> Option<&'static str> {
        (self.path.is_some() == self.from_environment.is_some())
            .then_some("expected exactly one of `path` and `from-environment`")
    }
}

pub type PrivateKey = Checked<PrivateKeySource>;

section! {
    /// One of key and path.
    SigningKey
    optional {
        /// The variable that holds the private key (ssh), or the key's id (openpgp, x509).
        key: Option<VariableName>,
        /// The private key's file (ssh), or the key's id (openpgp, x509).
        path: Option<Line>,
        /// Default: ssh.
        format: Option<SigningFormat>,
        allowed_signers_file: Option<Line>,
    }
}

impl Check for SigningKey {
    fn problem(&self) -> Option<&'static str> {
        (self.key.is_some() == self.path.is_some())
            .then_some("expected exactly one of `key` and `path`")
    }
}

pub type Signing = Checked<SigningKey>;

trait Check {
    fn problem(&self) -> Option<&'static str>;
}

/// A mapping whose keys are known to fit together.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Checked<T>(T);

impl<T> std::ops::Deref for Checked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Check + Deserialize<'de>> Deserialize<'de> for Checked<T> {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = T::deserialize(from)?;
        value.problem().map_or(Ok(Self(value)), |problem| {
            Err(serde::de::Error::custom(problem))
        })
    }
}
