//! `enable` and `disable`.

use manifest_schema::Preset;
use serde::Serialize;

use super::args::{EnableOptions, StandingOptions};
use super::output::{Output, lines, print};
use super::prompt;
use crate::agent::{Agent, Choice, session};
use crate::context::Context;
use crate::credentials::operator;
use crate::failure::{Failure, Result};
use crate::hosts::enabling::{self, FileReport, Plan};
use crate::hosts::{self, Enabled, Host};
use crate::state::State;

const PRESETS: &str = "Which policy, wherever no manifest is installed?
  solo         asks only before what cannot be taken back
  contributor  works through pull requests in one repository, and never pushes to main
  reviewer     reads, checks out and comments
";
const LOGINS: &str = "Whose GitHub login do agents use, wherever no manifest names one?
  me     your own gh login, and your name on commits
  agent  a token of their own, in GH_TOKEN where you start them
";

#[derive(Serialize)]
struct HostReport {
    host: &'static str,
    files: Vec<FileReport>,
    /// What is left for the operator to know or to do.
    notes: Vec<String>,
}

pub(super) fn enable(
    context: &Context,
    choice: &Choice,
    options: &EnableOptions,
    output: Output,
) -> Result<()> {
    let state = session::refuse_if_bound(context, "enable")?;
    let hosts = match &options.hosts[..] {
        [] => installed_hosts(context)?,
        named => named.to_vec(),
    };

    let mut chosen = chosen_by_flags(context, choice, &options.chosen)?;
    let asks = !options.yes && prompt::has_person() && !output.is_json();
    if asks {
        chosen = ask_for_the_rest(context, &state, chosen, &hosts)?;
    }

    // Nothing is changed unless every host's files can be read.
    let mut plans = Vec::new();
    for host in hosts {
        let earlier = Enabled::read(&state, host)?.filter(|_| !asks);
        plans.push(Plan::new(
            context,
            &state,
            host,
            &or_earlier(chosen.clone(), earlier),
        )?);
    }
    let mut reports: Vec<HostReport> = plans.iter().map(planned).collect();
    if !output.is_json() {
        print(&lines(&changes(&reports)))?;
    }
    if !options.yes && !asks {
        return Err(
            Failure::usage("nothing was changed, since there is nobody here to ask")
                .fix("add --yes"),
        );
    }
    if asks && !prompt::confirm("Make these changes?")? {
        return Err(Failure::failed("nothing was changed"));
    }

    let mut summary = String::new();
    for (plan, report) in plans.iter().zip(&mut reports) {
        plan.carry_out(context, &state)?;
        let coverage = enabling::coverage(context, &state, plan.host)?;
        let mut notes = coverage.notes;
        notes.extend(hosts::inspect(
            context,
            &Agent::embedded(&state),
            plan.host,
            &[],
        ));
        report.notes = notes.iter().map(|note| note.in_words()).collect();

        summary += &format!("{} is guarded: {}\n", plan.host.title(), coverage.summary);
        summary += &format!("  {}\n", describe(&coverage.enabled.unwrap_or_default()));
        summary.extend(report.notes.iter().map(|note| format!("  note: {note}\n")));
    }
    output.report(&reports, || {
        summary + "next: start a host as you always do; `agent-system status` shows it, and `agent-system disable` takes this back"
    })
}

fn installed_hosts(context: &Context) -> Result<Vec<Host>> {
    let hosts: Vec<Host> = Host::all()
        .filter(|host| host.is_on_machine(context))
        .collect();
    if hosts.is_empty() {
        let names: Vec<&str> = Host::all().map(Host::name).collect();
        return Err(Failure::setup("no agent host was found on this machine")
            .fix(format!("install one, or name it: {}", names.join(", "))));
    }
    Ok(hosts)
}

pub(super) fn chosen_by_flags(
    context: &Context,
    choice: &Choice,
    options: &StandingOptions,
) -> Result<Enabled> {
    let agent = match choice.follows_directory() {
        true => Agent::embedded(&session::state(context)?),
        false => Agent::find_or_default(context, choice)?,
    };
    if options.as_me {
        operator::find_login(context, &agent.github_host())?;
    }

    Ok(Enabled {
        as_me: options.as_me,
        preset: options.preset,
        agent: agent.reference().filter(|_| !choice.follows_directory()),
    })
}

/// To enable a host again with no flag mends its settings, and keeps what was chosen.
pub(super) fn or_earlier(chosen: Enabled, earlier: Option<Enabled>) -> Enabled {
    earlier
        .filter(|_| chosen == Enabled::default())
        .unwrap_or(chosen)
}

fn ask_for_the_rest(
    context: &Context,
    state: &State,
    mut chosen: Enabled,
    hosts: &[Host],
) -> Result<Enabled> {
    let titles: Vec<&str> = hosts.iter().map(|host| host.title()).collect();
    print(&format!(
        "This guards every later launch of: {}.\n\n",
        titles.join(", ")
    ))?;
    if chosen.agent.is_some() {
        return Ok(chosen);
    }
    let earlier = hosts
        .iter()
        .find_map(|host| Enabled::read(state, *host).ok()?);

    if !chosen.as_me {
        let login = operator::find_login(context, &Agent::embedded(state).github_host());
        let was_lent = earlier.as_ref().is_none_or(|it| it.as_me);
        let default = if login.is_ok() && was_lent {
            "me"
        } else {
            "agent"
        };
        print(LOGINS)?;
        chosen.as_me = prompt::ask_for("Login", default, |answer| match (answer, &login) {
            ("me", Ok(_)) => Ok(true),
            ("me", Err(_)) => Err("gh is not logged in; run `gh auth login` first".to_owned()),
            ("agent", _) => Ok(false),
            _ => Err("answer me or agent".to_owned()),
        })?;
    }
    if chosen.preset.is_none() {
        let default = earlier.and_then(|it| it.preset).unwrap_or_default();
        print(&format!("\n{PRESETS}"))?;
        let parse = |answer: &str| answer.parse::<Preset>().map_err(str::to_owned);
        chosen.preset = Some(prompt::ask_for("Preset", default.as_str(), parse)?);
    }
    print("\n")?;
    Ok(chosen)
}

/// Whose login and which policy, in words.
pub(super) fn describe(enabled: &Enabled) -> String {
    let login = match (enabled.as_me, &enabled.agent) {
        (true, _) => "YOUR OWN login",
        (false, Some(_)) => "its own login",
        (false, None) => "the token in GH_TOKEN (--as-me would lend yours)",
    };
    match &enabled.agent {
        Some(agent) => format!("as the agent {}, with {login}", agent.name()),
        None => format!(
            "with {login}, and the preset {}",
            enabled.preset.unwrap_or_default()
        ),
    }
}

fn planned(plan: &Plan) -> HostReport {
    HostReport {
        host: plan.host.name(),
        files: plan.files(),
        notes: Vec::new(),
    }
}

fn changes(reports: &[HostReport]) -> String {
    let mut text = String::new();
    for file in reports
        .iter()
        .flat_map(|report| &report.files)
        .filter(|file| file.changed)
    {
        text += &format!("{}\n", file.file);
        match &file.changes[..] {
            [] => text += "  take our earlier changes out\n",
            changes => text.extend(changes.iter().map(|change| format!("  {change}\n"))),
        }
    }
    text
}

/// One host's broken settings do not keep the others enabled.
pub(super) fn disable(context: &Context, named: &[Host], output: Output) -> Result<()> {
    let state = session::refuse_if_bound(context, "disable")?;
    let hosts = Host::all().filter(|host| named.is_empty() || named.contains(host));

    let (mut reports, mut failures) = (Vec::new(), Vec::new());
    for host in hosts.filter(|host| enabling::has_changes(context, &state, *host)) {
        match enabling::disable(context, &state, host) {
            Ok(files) => reports.push(HostReport {
                host: host.name(),
                files,
                notes: Vec::new(),
            }),
            Err(failure) => failures.push(failure),
        }
    }

    output.report(&reports, || {
        let mut text = String::new();
        for report in &reports {
            text += &format!("disabled {}\n", report.host);
            let changed = report.files.iter().filter(|file| file.changed);
            text.extend(changed.map(|file| format!("  took our changes out of {}\n", file.file)));
        }
        match reports.is_empty() && failures.is_empty() {
            true => "no such host is enabled".to_owned(),
            false => text,
        }
    })?;

    let last = failures.pop();
    for failure in &failures {
        failure.report();
    }
    last.map_or(Ok(()), Err)
}
