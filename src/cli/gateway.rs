//! `gateway`, which begins a session and serves a box; and the gateway of `run --gateway`, which is a child of its launch.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use shim::ProcessId;

use super::args::AgentOptions;
use super::output::print;
use super::run::chosen_agent;
use crate::agent::session::{self, Binding};
use crate::agent::{Agent, Choice, Search, variables};
use crate::classify::ConfigFacts;
use crate::context::{self, Context};
use crate::credentials::brokering;
use crate::credentials::{self, AllowedStep, Credentials, Step};
use crate::failure::{AtPath, Failure, Result, say};
use crate::gateway::share::{self, Share, Variables};
use crate::gateway::{self, Settings, Tunnels, distrust};
use crate::git::RealFacts;
use crate::identity::{PartialPerson, declared_author};
use crate::launch::{Launch, PreparedCommand};
use crate::model::{Location, Person};
use crate::sessions::{self, Bound, Start};
use crate::text;

#[derive(clap::Args)]
pub struct GatewayOptions {
    /// The directory for the box: it gets `env`, a CA bundle and a socket
    #[arg(long, value_name = "DIR", required_unless_present = "for_launch")]
    share: Option<String>,
    /// Where to listen besides the socket
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Also tunnel to these hosts, untouched and without the token, as in '*.npmjs.org' or db:5432
    #[arg(long, value_name = "PATTERN")]
    allow_host: Vec<String>,
    #[command(flatten)]
    chosen: AgentOptions,
    /// Serve the `run --gateway` that is its parent
    #[arg(long, hide = true, exclusive = true)]
    for_launch: bool,
}

pub(super) fn run(context: &Context, choice: &Choice, options: &GatewayOptions) -> Result<()> {
    // Its memory is about to hold the token.
    shim::forbid_inspection()
        .map_err(|error| Failure::failed(format!("cannot hide the gateway: {error}")))?;
    let mut context = context.clone();

    let agent = if options.for_launch {
        let secrets: BTreeMap<String, String> = serde_json::from_reader(io::stdin().lock())
            .map_err(|_| Failure::usage("--for-launch is only for `run` to give"))?;
        for (name, value) in secrets {
            context.replace_variable(&name, Some(value));
        }
        Agent::find_or_default(&context, &Choice::Implicit)?
    } else {
        start_again_with_safe_path(&context, choice, options)?;
        begin_session(&mut context, choice, &options.chosen)?
    };
    if agent
        .session
        .as_ref()
        .is_some_and(|it| it.choices.has_gateway)
    {
        brokering::serve_in_process(&mut context, &agent);
    }
    serve(&context, &agent, options)?;
    if !options.for_launch {
        super::summary::as_session_ends(&context, &agent);
    }
    Ok(())
}

/// Returns only if PATH is safe already. Every program that we start inherits it from this process.
fn start_again_with_safe_path(
    context: &Context,
    choice: &Choice,
    options: &GatewayOptions,
) -> Result<()> {
    let mut writable =
        distrust::work_trees(context, &Agent::find(context, choice, &Search::default())?);
    let shared = options
        .share
        .as_ref()
        .map(|it| context.absolute(&text::to_path(it)));
    writable.extend(shared.map(|it| it.canonicalize().unwrap_or(it)));

    let path = text::from_os(context.search_path());
    let safe = distrust::search_path(&path, &writable);
    if safe == path {
        return Ok(());
    }
    let args: Vec<String> = std::env::args_os().skip(1).map(text::from_os).collect();
    let mut again = Launch::program(context::own_path()?).with_args(&args);
    again.set("PATH", safe);
    Err(PreparedCommand::from(again).hand_over())
}

/// Makes this very process the first of a session, unless it is in one.
fn begin_session(context: &mut Context, choice: &Choice, options: &AgentOptions) -> Result<Agent> {
    let (agent, mut choices) = chosen_agent(context, choice, options)?;
    if agent.session.is_some() {
        return Err(Failure::refused(
            "`agent-system gateway` is for the operator, and is refused in a session",
        )
        .hint(
            "instead",
            "ask the operator to run it in a terminal of their own",
        ));
    }
    choices.has_gateway = true;
    let start = Start {
        approvals: options.approvals,
        choices,
        ..Start::plain(Binding::ProcessTree)
    };

    let Bound { agent, launch } = sessions::bind(context, agent, start, PathBuf::new())?;
    for name in [session::VARIABLE, session::PROOF_VARIABLE] {
        let value = launch.variable(context, name).map(str::to_owned);
        context.replace_variable(name, value);
    }
    Ok(agent)
}

fn serve(context: &Context, agent: &Agent, options: &GatewayOptions) -> Result<()> {
    if !agent.tool_site().is_here() {
        return Err(Failure::setup(
            "this account's token stays behind its command_prefix, out of a gateway's reach",
        )
        .fix("start the gateway where that account is logged in"));
    }
    credentials::check_without_loading(context, agent)?;
    distrust::check_origins(agent)?;

    // Without a repository or a git, the agent's commits are simply not known by their email.
    let config = RealFacts::new(context, agent).config(&Location::default());
    let operator = PartialPerson::in_config(&config.unwrap_or_default(), "user");
    let mut settings = Settings {
        listen: options.listen,
        tunnels: Tunnels::Named(options.allow_host.clone()),
        repository_email: operator.email.clone().unwrap_or_default(),
        owner: None,
    };

    let private = gateway::private_directory(agent.state()?)?;
    // Under `run` too, since an App's name is then remembered for the shims, which cannot ask for it.
    let author = author_for_box(context, agent, &operator);
    let served = match &options.share {
        Some(directory) => {
            let directory = context.absolute(&text::to_path(directory));
            serve_box(context, agent, (&directory, &private), settings, author)
        }
        None => {
            settings.tunnels = Tunnels::All;
            settings.owner = ProcessId::ancestry().nth(1);
            serve_launch(context, agent, &private, settings)
        }
    };
    let _ = std::fs::remove_dir_all(&private);
    served
}

fn serve_box(
    context: &Context,
    agent: &Agent,
    (directory, private): (&Path, &Path),
    settings: Settings,
    author: Option<Person>,
) -> Result<()> {
    distrust::check_files(context, agent, directory)?;
    let share = Share::open(directory)?;
    let socket = share.listen()?;
    let listening = gateway::listen(context, agent, &share, private, settings)?;
    let address = listening.address;
    let mut variables = listening.variables.clone();
    variables.extend(share.variables_for_box(
        &agent.github_host(),
        address.port(),
        author.as_ref(),
    ));

    listening.serve(Some(socket), || {
        share.write_variables(&variables)?;
        let (id, github, directory) = (
            agent.id().unwrap_or("none"),
            agent.github_host(),
            directory.display(),
        );
        say(&format!(
            "serving {} as the agent {id} on {address}; give the box {directory}",
            github.name()
        ));
        if let Some(repositories) = agent.repositories_in_scope() {
            say(&format!(
                "its repositories are: {}",
                repositories.join(", ")
            ));
        }
        if !address.ip().is_loopback() {
            say("other machines can reach this address, and the secret travels to it unencrypted");
        }
        Ok(())
    })
}

/// Prints the launch's variables, and ends with it.
fn serve_launch(
    context: &Context,
    agent: &Agent,
    private: &Path,
    settings: Settings,
) -> Result<()> {
    let share = Share::open(private)?;
    let listening = gateway::listen(context, agent, &share, private, settings)?;
    let line = serde_json::json!(listening.variables);
    listening.serve(None, || print(&format!("{line}\n")))
}

/// A box has no shim to name the author of its commits.
fn author_for_box(context: &Context, agent: &Agent, operator: &PartialPerson) -> Option<Person> {
    if agent.commits_as_operator() {
        return operator.whole();
    }
    let step = AllowedStep::new(Step::CheckingSetup, context, agent);
    let declared = declared_author(&Credentials::of(&step));
    let declared =
        declared.inspect_err(|failure| say(&format!("the box gets no author: {}", failure.cause)));
    declared.ok()?.whole()
}

/// For `run --gateway`: starts a gateway that ends with this process, and returns the variables that lead to it.
///
/// They are to be set last. In a host's settings, they would take the place of its sandbox's own proxy.
pub(super) fn start_beside(
    context: &Context,
    agent: &Agent,
    launch: &mut Launch,
) -> Result<Variables> {
    if !agent
        .session
        .as_ref()
        .is_some_and(|it| it.choices.has_gateway)
    {
        return Ok(Vec::new());
    }
    let github = agent.github_host();
    // A launch from inside the session has its gateway, and only the token's variables have been taken away.
    if let Some(placeholder) = variables::gateway_placeholder(context) {
        return Ok(vec![(
            github.token_variable().to_owned(),
            placeholder.to_owned(),
        )]);
    }

    let mut variables = start_for(context, agent, launch)?;
    let exempt = context
        .variable("NO_PROXY")
        .or(context.variable("no_proxy"));
    variables.extend(share::exemptions(&github, exempt.unwrap_or("")));
    for setting in share::rewrites(&github) {
        launch.count_in_config(context, &setting);
    }
    Ok(variables)
}

fn start_for(context: &Context, agent: &Agent, launch: &Launch) -> Result<Variables> {
    let own = context::own_path()?;
    let mut command = launch
        .for_program(&own)
        .with_args(&["gateway", "--for-launch"])
        .command();
    let path = launch.variable(context, "PATH").unwrap_or("");
    command.env(
        "PATH",
        text::to_os(&distrust::search_path(
            path,
            &distrust::work_trees(context, agent),
        )),
    );
    // A Ctrl-C is meant for the host, which goes on.
    command.process_group(0).stdin(Stdio::piped());
    let mut gateway = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .at("run", &own)?;

    // What the session must not have goes by a pipe. If the gateway has ended instead, it says why below.
    let removed = launch.changes().filter(|(_, value)| value.is_none());
    let secrets: BTreeMap<_, _> = removed
        .filter_map(|(name, _)| Some((name, context.variable(name)?)))
        .collect();
    if let Some(stdin) = gateway.stdin.take() {
        let _ = serde_json::to_writer(stdin, &secrets);
    }

    let mut line = String::new();
    if let Some(stdout) = gateway.stdout.take() {
        BufReader::new(stdout)
            .read_line(&mut line)
            .at("run", &own)?;
    }
    serde_json::from_str(&line).or_else(|_| {
        let said = text::from_bytes(&gateway.wait_with_output().at("run", &own)?.stderr);
        let lines: Vec<&str> = said
            .lines()
            .map(|it| it.trim().trim_start_matches("agent-system: "))
            .collect();
        Err(Failure::setup(format!(
            "the gateway did not start: {}",
            lines.join("; ")
        )))
    })
}
