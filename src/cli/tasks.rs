//! `task …`

use serde::Serialize;

use super::args::TaskCommand;
use super::output::{Output, lines, print};
use super::prompt;
use crate::agent::session::{self, Lookup};
use crate::agent::{Agent, Choice, Search};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::git;
use crate::launch::Launch;
use crate::launch::ToolSite;
use crate::model::Tool;
use crate::tasks::{Landed, Stage, Task, Tasks};

#[derive(Serialize)]
struct TaskReport<'a> {
    slug: &'a str,
    state: Stage,
    agent: String,
    repo: &'a str,
    path: &'a str,
    plan: &'a str,
    branch: &'a str,
    base: &'a str,
    approved: Option<&'a str>,
    outcome: Option<Landed>,
    message: Option<&'a str>,
}

impl<'a> From<&'a Task> for TaskReport<'a> {
    fn from(task: &'a Task) -> Self {
        Self {
            slug: &task.slug,
            state: task.state,
            agent: task.agent.name(),
            repo: &task.repo,
            path: &task.path,
            plan: &task.plan,
            branch: &task.branch,
            base: &task.base,
            approved: task.approved.as_deref(),
            outcome: task.outcome,
            message: task.message.as_deref(),
        }
    }
}

#[derive(Serialize)]
struct AdoptReport {
    deny_current_branch: String,
    changed: bool,
}

#[derive(Serialize)]
struct AdvanceReport<'a> {
    #[serde(flatten)]
    task: TaskReport<'a>,
    /// The plan or the diff that was approved.
    shown: &'a str,
}

#[derive(Serialize)]
struct DropReport<'a> {
    #[serde(flatten)]
    task: TaskReport<'a>,
    /// The command that gets its commits back.
    recover: Option<String>,
}

pub(super) fn run(
    context: &Context,
    choice: &Choice,
    command: &TaskCommand,
    output: Output,
) -> Result<()> {
    let state = match command {
        TaskCommand::Advance { .. } => session::refuse_if_bound(context, "task advance")?,
        TaskCommand::Adopt { .. } => session::refuse_if_bound(context, "task adopt")?,
        _ => session::current(context, Lookup::Thorough)?.0,
    };
    let tasks = Tasks {
        state: &state,
        git: git::unlocated(&Launch::real(context, Tool::Git, ToolSite::Here)?),
    };

    match command {
        TaskCommand::Adopt { path } => adopt(&tasks, path, output),
        TaskCommand::Start { slug, repo } => {
            let task = tasks.start(&Agent::find_or_default(context, choice)?, slug, repo)?;
            output.report(&TaskReport::from(&task), || started(&task))
        }
        TaskCommand::Advance { slug } => advance(&tasks, slug, output),
        TaskCommand::Land { slug } => land(context, &tasks, slug, output),
        TaskCommand::Drop { slug } => drop_task(context, &tasks, slug, output),
        TaskCommand::List => list(&tasks, output),
    }
}

/// In a bound session this refuses another agent's task.
fn owner(context: &Context, task: &Task) -> Result<Agent> {
    let choice = Choice::Exactly(task.agent.clone());
    Agent::find(context, &choice, &Search::default())
}

fn adopt(tasks: &Tasks, path: &str, output: Output) -> Result<()> {
    let (deny_current_branch, changed) = tasks.adopt(path)?;
    let report = AdoptReport {
        deny_current_branch,
        changed,
    };

    output.report(&report, || {
        let how = if changed { "now" } else { "left as" };
        format!(
            "receive.denyCurrentBranch is {how} {}",
            report.deny_current_branch
        )
    })
}

fn started(task: &Task) -> String {
    format!(
        "work in:  {}\nplan in:  {}\nlands on: {}\n\
         next: the operator approves the plan with `agent-system task advance {}`",
        task.path, task.plan, task.base, task.slug
    )
}

/// On a terminal it shows, and then asks. In a script, running it is the answer.
fn advance(tasks: &Tasks, slug: &str, output: Output) -> Result<()> {
    let (mut task, _lock) = tasks.open(slug)?;
    let review = tasks.review(&task)?;

    if !output.is_json() {
        print(&lines(&format!("{}\n\n", review.shown.trim_end())))?;
        let question = format!("Approve this {}?", review.subject());
        if prompt::has_person() && !prompt::confirm(&question)? {
            let cause = format!("not approved; the task {slug} is still {}", task.state);
            return Err(Failure::failed(cause));
        }
    }
    tasks.approve(&mut task, &review)?;

    let report = AdvanceReport {
        task: (&task).into(),
        shown: &review.shown,
    };
    output.report(&report, || {
        let next = if task.state == Stage::Merging {
            "land"
        } else {
            "advance"
        };
        format!(
            "the task {slug} is now {}; next: `agent-system task {next} {slug}`",
            task.state
        )
    })
}

fn land(context: &Context, tasks: &Tasks, slug: &str, output: Output) -> Result<()> {
    let (mut task, _lock) = tasks.open(slug)?;
    tasks.land(context, &owner(context, &task)?, &mut task)?;

    let report = TaskReport::from(&task);
    let message = report.message.unwrap_or("").to_owned();
    if task.outcome == Some(Landed::Pushed) {
        return output.report(&report, || message);
    }

    output.report(&report, String::new)?;
    Err(Failure::failed(message))
}

fn drop_task(context: &Context, tasks: &Tasks, slug: &str, output: Output) -> Result<()> {
    let (mut task, _lock) = tasks.open(slug)?;
    // The operator can also drop the task of an agent that is no longer installed.
    if session::current(context, Lookup::Thorough)?.1.is_some() {
        owner(context, &task)?;
    }

    let recover = tasks.drop_task(&mut task)?;
    let report = DropReport {
        task: (&task).into(),
        recover,
    };
    output.report(&report, || match &report.recover {
        Some(command) => {
            let clone = &task.path;
            format!(
                "dropped {slug}; its clone is kept in {clone}, and `{command}` recovers its branch"
            )
        }
        None => format!("dropped {slug}"),
    })
}

fn list(tasks: &Tasks, output: Output) -> Result<()> {
    let all = tasks.list();
    let reports: Vec<TaskReport> = all.iter().map(Into::into).collect();

    output.report_styled(&reports, || {
        if reports.is_empty() {
            return "there is no task\n".to_owned();
        }
        let rows = reports.iter().map(|it| {
            [
                it.slug.into(),
                it.state.to_string().into(),
                it.repo.into(),
                it.message.unwrap_or("").into(),
            ]
        });
        output.table(["TASK", "STATE", "REPOSITORY", "LAST LANDING"], rows)
    })
}
