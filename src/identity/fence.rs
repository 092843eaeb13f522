//! The fence: what gh and git meet in a session when they go past the shim.
//!
//! `/usr/bin/git push` would find the operator's credential helper, and `/usr/bin/gh` their login. So a session's
//! environment points both at a configuration of ours. There GitHub has no credential but a message that says to call
//! the tool by name, and the workspace has no author. Everything else, other hosts included, is as the operator has it.
//!
//! The shim [`lift`]s the fence before it does anything else, and then gives git the agent's identity instead.

use std::fs;
use std::path::PathBuf;

use super::delivery::{
    COUNTED_FILE, Delivery, SYSTEM_FILE, USUAL_SYSTEM_VARIABLE, usual_system_file,
};
use super::netrc::Outbid;
use super::plan::Plan;
use super::rewrites::{Rewrites, SshUrls};
use super::transport::Transport;
use super::{GitSettings, callbacks, git_settings};
use crate::agent::Agent;
use crate::context::Context;
use crate::failure::Result;
use crate::git::{self, RealFacts};
use crate::launch::Launch;
use crate::model::{Config, Location};
use crate::state::{self, State};
use crate::{secrets, text};

/// Advice in place of an email. git quotes the email when it fails for want of a name.
const NO_EMAIL: &str =
    "agent-system: this git went past the shim; call `git` by name, not by its path";
/// Advice in place of gh's HTTP socket. gh quotes the socket that it cannot reach. A socket's path has room for about
/// 100 bytes.
const NO_SOCKET: &str =
    "/agent-system: this gh went past the shim; call gh by name, not by its path";
/// A token that is none. With no token at all, gh would ask the operator's keyring.
const NO_TOKEN: &str = "agent-system--call-gh-by-name--not-by-its-path";

/// Fences the session that `launch` starts. Returns the file that it has added to git's counted settings.
pub fn raise(context: &Context, agent: &Agent, launch: &mut Launch) -> Result<PathBuf> {
    let state = agent.state()?;
    launch.set_path("GH_CONFIG_DIR", &gh_directory(state, agent)?);

    let plan = plan(context, agent)?;
    let repositories = own_repositories(context, agent)?;
    Delivery::new(context, launch).for_session(&plan, state, &repositories)
}

/// The fence's plan: no author, and no credential for any host that is known to be GitHub's.
fn plan(context: &Context, agent: &Agent) -> Result<Plan> {
    let mut plan = Plan {
        variables: callbacks::variables(context, None)?,
        author: git_settings(&[
            ("user.name", ""),
            ("user.email", NO_EMAIL),
            ("author.name", ""),
            ("author.email", ""),
            ("committer.name", ""),
            ("committer.email", ""),
        ]),
        // An empty `author.name` would fall back on `user.name`. git refuses a name that is all punctuation.
        roles: git_settings(&[("author.name", "<>"), ("committer.name", "<>")]),
        ..Plan::default()
    };

    let operators = operators_config(context, agent)?;
    for host in agent.github_host().with_known_others() {
        // A sandbox may put its own ssh command in place of ours.
        let rewrites = Rewrites {
            host,
            ssh: SshUrls::CarriedOverHttps,
            aliases: Vec::new(),
        };
        let mut transport = Transport::plain(rewrites, callbacks::credential_helper()?);
        transport.operators = Config(operators.0.clone());
        transport.netrc = Some(Outbid::Silence);
        transport.add_to(&mut plan);
    }
    Ok(plan)
}

/// Takes git's part of the fence out of `context`, and so out of the real tools' environment.
pub fn lift(context: &mut Context) {
    let is_ours = |path: &str, name: &str| text::last_name(path) == name;

    if let Some(file) = context.variable("GIT_CONFIG_SYSTEM")
        && is_ours(file, SYSTEM_FILE)
    {
        let usual = context.variable(USUAL_SYSTEM_VARIABLE).map(str::to_owned);
        context.replace_variable("GIT_CONFIG_SYSTEM", usual);
    }

    let counted = crate::model::counted_settings(|name| context.variable(name));
    let entries = git_settings(&counted.unwrap_or_default());
    let (ours, others): (GitSettings, GitSettings) = entries
        .iter()
        .cloned()
        .partition(|(_, value)| is_ours(value, COUNTED_FILE));
    let Some((_, file)) = ours.first() else {
        return;
    };

    // A host that passes on only a few variables still passes the counted settings. Our file is
    // `STATE/fence/DIGEST/NAME`, so its path says where the state is.
    if context.variable(state::HOME_VARIABLE).is_none() {
        let root = text::to_path(file).ancestors().nth(3).map(text::from_os);
        context.replace_variable(state::HOME_VARIABLE, root);
    }

    for index in 0..entries.len() {
        let (key, value) = others.get(index).cloned().unzip();
        context.replace_variable(&format!("GIT_CONFIG_KEY_{index}"), key);
        context.replace_variable(&format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    let count = (!others.is_empty()).then(|| others.len().to_string());
    context.replace_variable("GIT_CONFIG_COUNT", count);
}

/// Writes the fence's `GH_CONFIG_DIR`, with which every request of gh's fails, and returns its path.
fn gh_directory(state: &State, agent: &Agent) -> Result<PathBuf> {
    let host = agent.github_host();
    let directory = format!("fence/gh-{}", host.name());

    let config = format!("version: \"1\"\nhttp_unix_socket: \"{NO_SOCKET}\"\n");
    let hosts = format!(
        "{}:\n    user: nobody\n    oauth_token: {NO_TOKEN}\n    users:\n        nobody:\n            oauth_token: {NO_TOKEN}\n",
        host.name()
    );
    state.write_if_changed(&format!("{directory}/config.yml"), config.as_bytes())?;
    state.write_if_changed(&format!("{directory}/hosts.yml"), hosts.as_bytes())?;
    Ok(state.path(&directory))
}

/// The operator's configuration, as far as it could hold a credential. Asking git costs more than all the rest of
/// starting a session, so that is done only if a look at the files says that it might.
fn operators_config(context: &Context, agent: &Agent) -> Result<Config> {
    let mut files = git::global_files(context);
    match usual_system_file(context) {
        Some(file) => files.push(text::to_path(file)),
        None => files.extend(git::SYSTEM_FILES.iter().map(PathBuf::from)),
    }
    if let Some(repository) = context.folder.as_deref().and_then(git::Repository::around) {
        files.push(repository.common_path().join("config"));
    }

    let may_hold_credential = |content: &str| {
        let lowercase = content.to_ascii_lowercase();
        let marks = ["extraheader", "cookiefile", "insteadof", "[include"];
        marks.iter().any(|mark| lowercase.contains(mark)) || secrets::has_url_credential(content)
    };
    let mut contents = files.iter().filter_map(|file| fs::read(file).ok());
    let is_in_variables = ["GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"]
        .iter()
        .any(|name| context.variable(name).is_some());
    if !is_in_variables && !contents.any(|bytes| may_hold_credential(&text::from_bytes(&bytes))) {
        return Ok(Config::default());
    }

    let repository = RealFacts::new(context, agent).repo(&Location::default())?;
    let mut entries = repository.read_config()?.0;
    entries.extend(repository.conditional_config()?);
    Ok(Config(entries))
}

/// The directories whose repositories are the agent's to commit in. A repository that a test suite makes inside a
/// work tree is none of them.
fn own_repositories(context: &Context, agent: &Agent) -> Result<Vec<PathBuf>> {
    let start = context
        .folder
        .as_deref()
        .and_then(git::Repository::of_work_tree_around);

    let mut directories = vec![agent.state()?.path("tasks")];
    directories.extend(start.map(|repository| repository.common_path()));
    if let Some(workspace) = agent.workspace() {
        let repository = git::Repository::with_top(&workspace);
        directories.push(repository.map_or(workspace, |it| it.common_path()));
    }
    directories.dedup();
    Ok(directories)
}
