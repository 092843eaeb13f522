//! The real gh: a private configuration with no token in it, and an environment with only the agent's token.

use std::process::ExitStatus;

use manifest_schema::{GitProtocol, Switch, Transfers};
use secrecy::ExposeSecret;
use shim::{InheritedStderr, ProcessId};

use super::CallContext;
use crate::agent::declaration::Declaration;
use crate::agent::delegation::{self, Delegation};
use crate::agent::operators_gh::Alias;
use crate::agent::{Agent, AgentKind, shims};
use crate::classify::outgoing::Outgoing;
use crate::context::Context;
use crate::credentials::brokering;
use crate::credentials::{Credentials, Token, broker};
use crate::failure::{AtPath, Failure, FailureKind, Result};
use crate::launch::{self, Launch, PreparedCommand};
use crate::model::Tool;
use crate::secrets::Masker;
use crate::state::{self, State};
use crate::{classify, git, text};

fn git_protocol(agent: &Agent) -> GitProtocol {
    let manifest = &agent.manifest;
    match manifest.github.config.git_protocol {
        Some(protocol) => protocol,
        // Strict transfers would refuse the remote of every clone that gh made over ssh.
        None if manifest.git.transfers == Some(Transfers::Strict) => GitProtocol::Https,
        None => agent.operators_git_protocol().unwrap_or(GitProtocol::Ssh),
    }
}

/// The content of the agent's `config.yml` for gh.
pub fn config_text(agent: &Agent) -> String {
    let config = &agent.manifest.github.config;
    format!(
        "version: \"1\"\ngit_protocol: {}\ncolor_labels: {}\naccessible_colors: {}\nspinner: {}\ntelemetry: {}\n\
         prompt: disabled\nprefer_editor_prompt: disabled\npager: cat\naliases:\n    co: pr checkout\n",
        git_protocol(agent),
        config.color_labels.unwrap_or(Switch::Enabled),
        config.accessible_colors.unwrap_or(Switch::Disabled),
        config.spinner.unwrap_or(Switch::Enabled),
        config.telemetry.unwrap_or(Switch::Disabled),
    )
}

/// The agent's `GH_CONFIG_DIR`, relative to the state. Under `--as-me` the git protocol may come from the operator's
/// gh, and so differ between sessions of one agent: each protocol then has a directory of its own.
pub fn config_directory(agent: &Agent) -> String {
    match agent.operator_login() {
        Some(_) => format!("{}/gh-{}", agent.runtime_directory(), git_protocol(agent)),
        None => format!("{}/gh", agent.runtime_directory()),
    }
}

/// gh with no token, and with its private directories in `state`.
fn anonymous(context: &Context, agent: &Agent, state: &State) -> Result<Launch> {
    let mut gh = git::real_tool(context, agent, Tool::Gh)?;

    match &agent.kind {
        AgentKind::Account(account) if !agent.tool_site().is_here() => {
            launch::gh::make_unattended(&mut gh);
            gh.set("GH_CONFIG_DIR", &account.entry.gh_config_dir);
        }
        _ => {
            let directory = config_directory(agent);
            let config = config_text(agent);
            state.write_if_changed(&format!("{directory}/config.yml"), config.as_bytes())?;
            // Only someone running the real gh by hand in this directory could have left one.
            state.remove(&format!("{directory}/hosts.yml"));

            let files = state.path(&agent.runtime_directory());
            launch::gh::isolate(context, &mut gh, &state.folder(&directory)?, &files);
        }
    }

    let host = agent.github_host();
    if !host.is_public() {
        gh.set("GH_HOST", host.name());
    }
    if let Some(telemetry) = agent.manifest.github.config.telemetry {
        gh.set("GH_TELEMETRY", telemetry.as_str());
    }
    Ok(gh)
}

/// gh as the agent, with its login checked.
#[derive(Clone)]
pub struct SignedIn {
    pub gh: Launch,
    /// The token that `gh` has. `None` behind a command prefix, where the token stays where the account keeps it.
    pub token: Option<Token>,
}

/// Loads the agent's token and checks its login. If that fails for a token that the broker kept, it tries a fresh one.
pub fn sign_in(credentials: &Credentials, state: &State) -> Result<SignedIn> {
    if !credentials.agent.tool_site().is_here() {
        return sign_in_with(credentials, state, None);
    }

    let token = credentials.token()?;
    match sign_in_with(credentials, state, Some(token.clone())) {
        // The broker may have kept a token that the store has since replaced.
        Err(failure) if failure.kind == FailureKind::Setup && credentials.forget(&token) => {
            let credentials = credentials.afresh();
            sign_in_with(&credentials, state, Some(credentials.token()?))
        }
        result => result,
    }
}

fn sign_in_with(
    credentials: &Credentials,
    state: &State,
    token: Option<Token>,
) -> Result<SignedIn> {
    let gh = with_token(credentials, state, token.as_ref())?;
    credentials.check_login(&gh, state, token.as_ref())?;
    Ok(SignedIn { gh, token })
}

/// gh with `token`, and with no check of whose login that is. Use it only for a read; [`sign_in`] is for the rest.
pub fn with_token(
    credentials: &Credentials,
    state: &State,
    token: Option<&Token>,
) -> Result<Launch> {
    let agent = credentials.agent;
    let mut gh = anonymous(credentials.context, agent, state)?;
    if let Some(token) = token {
        for name in agent.github_host().variables_for_gh() {
            gh.set_secret(name, token.secret());
        }
    }

    Ok(gh)
}

impl CallContext<'_> {
    /// Fails if a call that needs the agent's account is aimed at another host, or cannot be made with the agent's
    /// token.
    pub(super) fn check_gh(&self) -> Result<()> {
        if !self.assessment.needs.account {
            return Ok(());
        }

        // Clearing GH_REPO or GH_HOST would quietly turn a call that is meant for another host into one to ours.
        let host = self.agent.github_host();
        let mut words = self.assessment.commands.iter().flat_map(|it| &it.words);
        if self.gh_repo_is_elsewhere() && !words.any(|word| word == "--repo") {
            let cause = format!("GH_REPO names a host other than {}", host.name());
            return Err(Failure::refused(cause)
                .hint("instead", "unset it, or name a repository with --repo"));
        }
        if self
            .variable("GH_HOST")
            .is_some_and(|name| !host.is_named_by(name))
        {
            let cause = format!(
                "GH_HOST names a host other than {}, which is the agent's",
                host.name()
            );
            return Err(Failure::refused(cause).hint("instead", "unset it").hint(
                "operator",
                "github.host in the manifest sets an agent's one host",
            ));
        }

        if self.assessment.family().starts_with("gh agent-task") {
            return Err(Failure::setup(
                "`gh agent-task` works only for a login that gh has stored itself, and an agent's gh stores none",
            )
            .hint("instead", "ask the operator to run it, or assign the issue with `gh issue edit`"));
        }
        self.agent.manifest_for_credentials().map(drop)
    }

    fn gh_repo_is_elsewhere(&self) -> bool {
        let host = self.agent.github_host();
        self.variable("GH_REPO")
            .is_some_and(|repository| classify::gh::names_other_host(&host, repository))
    }

    pub(super) fn prepare_gh(
        &self,
        credentials: &Credentials,
        args: &[String],
    ) -> Result<PreparedCommand> {
        let needs = &self.assessment.needs;
        if let Some(Alias::Script { text, args }) = self.agent.operators_gh_alias(args) {
            let shell = Launch::program("/bin/sh").with_args(&["-c", &text, "--"]);
            return Ok(shell.with_args(&args).into());
        }
        if !needs.account {
            return self.prepare_anonymous_gh(args);
        }

        let state = self.agent.state()?;
        let SignedIn { mut gh, token } = sign_in(credentials, state)?;
        // The command names its own repository.
        if self.gh_repo_is_elsewhere() {
            gh.unset("GH_REPO");
        }
        if needs.runs_git && self.agent.tool_site().is_here() {
            self.route_git_through_shim(&mut gh, state)?;
        }
        if needs.runs_extension || self.assessment.family() == "gh extension list" {
            self.offer_extensions(&mut gh, state)?;
        }

        let mut prepared = PreparedCommand::from(gh.with_args(args));
        if let Some(token) = &token
            && brokering::has_store(self.agent)
            && broker::is_expected(self.context)
        {
            prepared.afterwards = Some(forget_if_rejected(self.context, gh, token));
        }
        if needs.masked_output {
            prepared.masker = token.as_ref().and_then(mask_for_status);
        }
        Ok(prepared)
    }

    /// gh for a command that needs no account, such as help or the version. These need nothing that lasts, so they also
    /// work where the state cannot be written.
    fn prepare_anonymous_gh(&self, args: &[String]) -> Result<PreparedCommand> {
        let in_state = self
            .agent
            .state()
            .and_then(|state| anonymous(self.context, self.agent, state));
        if let Ok(gh) = in_state {
            return Ok(gh.with_args(args).into());
        }

        let mut gh = git::real_tool(self.context, self.agent, Tool::Gh)?;
        // gh reads a missing directory as an empty one, and not even root can make this.
        let nowhere = text::to_path("/proc/nowhere");
        launch::gh::isolate(self.context, &mut gh, &nowhere, &nowhere);
        Ok(gh.with_args(args).into())
    }

    /// Lets `gh` find the extensions that the manifest lists, and puts the shims first on their PATH.
    fn offer_extensions(&self, gh: &mut Launch, state: &State) -> Result<()> {
        if !self.agent.tool_site().is_here() {
            return Ok(());
        }

        let data = state.path(&format!("{}/extensions", self.agent.runtime_directory()));
        let names = self
            .agent
            .manifest
            .github
            .extensions
            .keys()
            .map(|name| &**name);
        launch::gh::offer_extensions(self.context, gh, &data, names)
            .at("link extensions in", &data)?;

        // Nobody has judged what an extension will do. So its gh and git calls meet the shims, or else the fence.
        let shims = shims::ensure(state)?;
        let path = text::from_os(self.context.search_path());
        gh.inherit_from_process(self.context);
        gh.set("PATH", format!("{}:{path}", text::from_os(&shims)));
        gh.set_path("GH_PATH", &shims.join("gh"));
        gh.set_path(state::HOME_VARIABLE, &state.root);
        Ok(())
    }

    /// Makes the git commands that `gh` runs go through the shim, which gives them the agent's identity and saves what
    /// they discard.
    fn route_git_through_shim(&self, gh: &mut Launch, state: &State) -> Result<()> {
        let Some(agent) = self.agent.reference() else {
            return Ok(());
        };

        let before = |name: &str| self.context.variable(name).map(str::to_owned);
        let restore = launch::gh::DIRECTORIES.map(|(name, _)| (name.to_owned(), before(name)));
        let delegation = Delegation {
            agent,
            stderr: InheritedStderr::pass_down().ok(),
            restore: restore.into(),
            was_push_judged: self
                .assessment
                .outgoing
                .iter()
                .any(|it| matches!(it, Outgoing::Commits(_))),
        };
        delegation.record(state)?;
        gh.set(delegation::VARIABLE, "1");
        gh.set_path(state::HOME_VARIABLE, &state.root);

        let path = gh.variable(self.context, "PATH").unwrap_or("").to_owned();
        if !shims::is_first_on(&text::to_os(&path), "git") {
            let git_shim = shim::path_without_shim(&shims::ensure(state)?, "gh");
            gh.set("PATH", format!("{}:{path}", text::from_os(git_shim)));
        }

        // gh's children do not get 1Password's own credential, and may need the agent's name from it.
        if !broker::is_expected(self.context)
            && !Declaration::of(self.agent).is_literal()
            && let Some(planned) = brokering::Planned::for_agent(self.agent, Vec::new())?
        {
            gh.set(broker::VARIABLE, planned.address(state));
            planned.start(self.context, self.agent, ProcessId::current())?;
        }
        Ok(())
    }
}

/// A follow-up that makes the broker drop `token` if gh failed and GitHub rejects the token, so that the next call gets
/// a fresh one. gh's exit status does not say why it failed, so GitHub is asked.
fn forget_if_rejected(context: &Context, gh: Launch, token: &Token) -> Box<dyn FnOnce(ExitStatus)> {
    let (context, token) = (context.clone(), token.clone());
    Box::new(move |status| {
        if status.code().is_some_and(|code| code != 0) && Credentials::is_rejected(&gh) {
            broker::forget(&context, &token);
        }
    })
}

/// A masker for what `gh auth status` shows of a token: all before its last underscore. `None` if that is no more than
/// a prefix such as `ghp`.
fn mask_for_status(token: &Token) -> Option<Masker> {
    let (shown, _) = token.secret().expose_secret().rsplit_once('_')?;
    (shown.len() > "ghp".len()).then(|| Masker::new([shown]))
}
