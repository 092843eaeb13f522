//! The command line. Its comments are the help text and the man pages.

use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use manifest_schema::{Class, Decision, Line, Preset, TokenVariable};

use crate::agent::Choice;
use crate::agent::session::Approvals;
use crate::hosts::Host;
use crate::model::Tool;

/// Stands in for gh and git: judges each command by its effect, and runs it as the agent
#[derive(Parser)]
#[command(name = "agent-system", version, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Use this installed agent, whatever the directory
    #[arg(long, global = true, value_name = "ID")]
    pub agent: Option<String>,
    /// Use the account that $AGENT_HOME/github-accounts.json binds to this name
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "agent")]
    pub account: Option<String>,
    /// Report as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Cli {
    pub fn choice(&self) -> Choice {
        match (&self.agent, &self.account) {
            (Some(id), _) => Choice::Agent(id.clone()),
            (_, Some(name)) => Choice::Account(name.clone()),
            _ => Choice::Implicit,
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Guard every later launch of the agent hosts
    #[command(after_help = "Examples:
  agent-system enable
  agent-system enable claude codex --as-me --preset contributor --yes")]
    Enable(EnableOptions),
    /// Take back what `enable` changed
    Disable {
        /// [default: all that are enabled]
        #[arg(value_name = "HOST")]
        hosts: Vec<Host>,
    },
    /// Show the live sessions, the waiting requests and which hosts are guarded
    Status,
    /// Write a starting manifest in this directory
    #[command(
        after_help = "Example:\n  agent-system init --name Docsbot --token-variable GH_TOKEN_DOCSBOT --install"
    )]
    Init(InitOptions),
    /// Check a manifest
    Validate {
        /// [default: this workspace's]
        file: Option<String>,
    },
    /// Accept this workspace's manifest, and add its keys to the GitHub account
    #[command(after_help = "Example:\n  agent-system install    after each edit of the manifest")]
    Install,
    /// Forget an installed agent
    Uninstall {
        /// [default: this workspace's agent]
        id: Option<String>,
    },
    /// List the installed agents
    Agents,
    /// Check the set-up without changing it, and give the fix for each finding
    #[command(after_help = "Example:\n  agent-system doctor codex")]
    Doctor {
        /// Check what this host will do [default: those on PATH]
        host: Option<Host>,
    },
    /// Show the names and sources of the agent's environment variables
    Env,
    /// Create the gh and git links, and print their directory
    Shims {
        /// Create them here
        #[arg(long)]
        dir: Option<String>,
    },
    /// Run a host, a command or a shell in a guarded session
    #[command(after_help = "Examples:
  agent-system run --as-me -- claude
  agent-system run --name Docsbot --email docsbot@example.com -- codex exec 'fix the docs'")]
    Run(RunOptions),
    /// Print the commands that bind the current shell: eval "$(agent-system shellenv)"
    Shellenv,
    /// Make one guarded call, from any directory
    #[command(after_help = "Example:\n  agent-system tool gh --agent docsbot -- pr list")]
    Tool {
        tool: Tool,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Judge a command without running it
    #[command(after_help = "Examples:
  agent-system explain -- git push --force
  agent-system explain --shell 'cd app && git clean -fdx'")]
    Explain {
        /// Judge every command in a shell line
        #[arg(
            long,
            value_name = "LINE",
            allow_hyphen_values = true,
            conflicts_with = "command"
        )]
        shell: Option<String>,
        /// gh or git, and its arguments
        #[arg(trailing_var_arg = true, required_unless_present = "shell")]
        command: Vec<String>,
    },
    /// List the rules, or explain one
    #[command(after_help = "Example:\n  agent-system rules git.push.force")]
    Rules {
        /// Explain this rule, and how to change its decision
        id: Option<String>,
        /// Print the rule reference of the manual
        #[arg(long, conflicts_with = "id")]
        markdown: bool,
    },
    /// List the commands that wait for approval
    #[command(after_help = "Example:\n  agent-system requests --watch")]
    Requests {
        /// Stay open, and ask about each request as it comes
        #[arg(long)]
        watch: bool,
    },
    /// Approve a request, at a terminal
    #[command(
        after_help = "Examples:\n  agent-system approve\n  agent-system approve 0dd2 --always"
    )]
    Approve(ApproveOptions),
    /// End a request, or withdraw an approval
    #[command(
        after_help = "Example:\n  agent-system deny 0dd2 --reason 'open a pull request instead'"
    )]
    Deny(DenyOptions),
    /// Wait for the answer to a request: exits 0 if approved, 77 if denied, 75 if there is none yet
    #[command(after_help = "Example:\n  agent-system wait 0dd2f941f96c && git push --force")]
    Wait {
        id: String,
        /// How long to wait, such as 90s or 10m [default: 100s, which ends before a host's own limit]
        #[arg(long, value_name = "PERIOD", value_parser = parse_period)]
        timeout: Option<Duration>,
    },
    /// List the standing approvals, or withdraw one
    Approvals {
        /// Withdraw this one
        #[arg(long, value_name = "ID")]
        withdraw: Option<String>,
    },
    /// Show the audit log
    #[command(after_help = "Examples:
  agent-system log --summary --since today
  agent-system log --decision deny --follow")]
    Log(LogOptions),
    /// List the snapshots, show one as a diff, or delete one
    Snapshots(SnapshotsOptions),
    /// Put back what a command or a session changed, here and on GitHub
    #[command(
        after_help = "Examples:\n  agent-system undo --dry-run\n  agent-system undo b84c61aa -- src/main.rs"
    )]
    Undo(UndoOptions),
    /// Answer an agent host's hook, or add the hook to its settings
    #[command(after_help = "Example:\n  agent-system hook claude --install")]
    Hook(HookOptions),
    /// Serve GitHub to an agent in a box, which never holds the token
    #[command(after_help = "Example:\n  agent-system gateway --as-me --share /tmp/box")]
    Gateway(super::gateway::GatewayOptions),
    /// Serve gh and git as MCP tools over stdio
    Mcp,
    /// Local work with no pull request
    #[command(
        subcommand,
        after_help = "Example:\n  agent-system task start fix-typo --repo ."
    )]
    Task(TaskCommand),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a directory
    Man { dir: String },
}

/// A bare number is seconds.
fn parse_period(text: &str) -> Result<Duration, humantime::DurationError> {
    match text.parse() {
        Ok(seconds) => Ok(Duration::from_secs(seconds)),
        Err(_) => humantime::parse_duration(text),
    }
}

/// What the operator chooses for every later launch of a host.
#[derive(Args)]
pub struct StandingOptions {
    /// Lend it your own gh login and commit identity
    #[arg(long, conflicts_with = "account")]
    pub as_me: bool,
    /// The policy wherever no manifest is installed [default: solo]
    #[arg(long, conflicts_with_all = ["agent", "account"])]
    pub preset: Option<Preset>,
}

#[derive(Args)]
pub struct EnableOptions {
    /// [default: all that are installed]
    #[arg(value_name = "HOST")]
    pub hosts: Vec<Host>,
    #[command(flatten)]
    pub chosen: StandingOptions,
    /// Ask nothing
    #[arg(long, short = 'y')]
    pub yes: bool,
}

#[derive(Args)]
pub struct InitOptions {
    /// The agent's id [default: the directory's name]
    #[arg(long)]
    pub id: Option<String>,
    /// The name on its commits
    #[arg(long)]
    pub name: Option<Line>,
    /// The email on its commits [default: its login's noreply address, or else ID@agent.invalid]
    #[arg(long, requires = "name")]
    pub email: Option<Line>,
    /// The GitHub login that its token must belong to
    #[arg(long, value_name = "LOGIN")]
    pub username: Option<Line>,
    /// The NAME of the environment variable that holds its token
    #[arg(long, value_name = "NAME")]
    pub token_variable: Option<TokenVariable>,
    /// The policy to start from [default: solo]
    #[arg(long)]
    pub preset: Option<Preset>,
    /// Install it at once
    #[arg(long)]
    pub install: bool,
    /// Do not offer to install it
    #[arg(long, conflicts_with = "install")]
    pub no_install: bool,
    /// Ask nothing, even on a terminal
    #[arg(long, short = 'y')]
    pub yes: bool,
}

/// What the operator chooses for one session: whose login, which name, which policy.
#[derive(Args, Default)]
pub struct AgentOptions {
    /// Use your own gh login and commit identity
    #[arg(long, conflicts_with = "account")]
    pub as_me: bool,
    /// The name on this session's commits
    #[arg(long, requires = "email")]
    pub name: Option<Line>,
    /// The email on this session's commits
    #[arg(long, requires = "name")]
    pub email: Option<Line>,
    /// Use this manifest for this session, without installing it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["agent", "account"])]
    pub manifest: Option<String>,
    /// The policy, which can only tighten a manifest's [default: solo]
    #[arg(long)]
    pub preset: Option<Preset>,
    /// Let what the policy would stop run, and log it
    #[arg(long)]
    pub observe: bool,
    /// [default: guarded]
    #[arg(long, value_name = "MODE")]
    pub approvals: Option<Approvals>,
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub chosen: AgentOptions,
    /// Leave the token in the session's environment, for a tool that needs it there
    #[arg(long)]
    pub keep_token: bool,
    /// Reach GitHub through a gateway, so that the session never holds the token
    #[arg(long, conflicts_with = "keep_token")]
    pub gateway: bool,
    /// Start a host without adapting its shell, its hook or its sandbox
    #[arg(long)]
    pub plain: bool,
    /// [default: $SHELL]
    #[arg(trailing_var_arg = true)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct ApproveOptions {
    /// Or its first characters [default: go through all that are waiting]
    pub id: Option<String>,
    /// For an ordinary write: approve its command family for the rest of its session
    #[arg(long, requires = "id")]
    pub session: bool,
    /// Never ask about its rule again, for its agent
    #[arg(long, requires = "id", conflicts_with = "session")]
    pub always: bool,
    /// Also run it now, as its agent: for a session that has ended
    #[arg(long, requires = "id")]
    pub run: bool,
}

#[derive(Args)]
pub struct DenyOptions {
    /// Or its first characters
    #[arg(required_unless_present = "all")]
    pub id: Option<String>,
    /// End every request that is waiting
    #[arg(long, conflicts_with = "id")]
    pub all: bool,
    /// Tell the agent why. For a day, the same command is then refused with these words
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(Args)]
pub struct HookOptions {
    pub host: Host,
    /// The same as `enable HOST --yes`
    #[arg(long)]
    pub install: bool,
    #[command(flatten)]
    pub chosen: StandingOptions,
    /// The same as `disable HOST`
    #[arg(long, conflicts_with = "install")]
    pub uninstall: bool,
}

#[derive(Args)]
pub struct LogOptions {
    /// Say what each session did: first what needs you, then the rest, each with its way back
    #[arg(long)]
    pub summary: bool,
    /// Only this session, by its name or the start of its id [default: this work tree's latest]
    #[arg(long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    pub session: Option<String>,
    /// Keep printing entries as they come
    #[arg(long, short = 'f', conflicts_with = "summary")]
    pub follow: bool,
    /// Only allow, ask or deny
    #[arg(long)]
    pub decision: Option<Decision>,
    /// Only this class, such as destructive
    #[arg(long)]
    pub class: Option<Class>,
    /// Only this rule id, in which * stands for anything
    #[arg(long)]
    pub rule: Option<String>,
    /// Only from then on: a period such as 2h, today, yesterday, or a date
    #[arg(long, value_name = "WHEN", value_parser = super::log::parse_since)]
    pub since: Option<u64>,
    /// Only the last N entries
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<usize>,
}

#[derive(Subcommand)]
pub enum TaskCommand {
    /// Let tasks land on the branch that a repository has checked out
    Adopt { path: String },
    /// Clone a repository for a new task
    Start {
        slug: String,
        /// The local repository that the task will land in
        #[arg(long, value_name = "PATH")]
        repo: String,
    },
    /// Approve the plan or the diff, as the operator
    Advance { slug: String },
    /// Merge an approved task and push it back
    Land { slug: String },
    /// End a task, keeping whatever has not landed
    Drop { slug: String },
    /// List the tasks and their states
    List,
}

#[derive(clap::Args)]
pub struct SnapshotsOptions {
    /// Show this one
    pub id: Option<String>,
    /// List every step that changed something, and not only those that lost something
    #[arg(long, conflicts_with = "id")]
    pub all: bool,
    /// Delete it for good
    #[arg(long, requires = "id")]
    pub delete: bool,
}

#[derive(clap::Args)]
pub struct UndoOptions {
    /// A step or a receipt [default: the latest loss in this work tree; with paths, the latest step that changed each]
    pub id: Option<String>,
    /// Take back a whole session: the one with this name or id, or else the latest here
    #[arg(long)]
    pub session: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead over later edits and commits, which are saved first
    #[arg(long)]
    pub force: bool,
    /// Write the saved files to this directory, and leave the repository alone
    #[arg(long, value_name = "DIRECTORY", conflicts_with = "force")]
    pub into: Option<String>,
    /// Put back only these files, and no ref
    #[arg(last = true, value_name = "PATH")]
    pub paths: Vec<String>,
}
