//! `explain`: what a command would come to, without running it.

use std::path::PathBuf;

use manifest_schema::{Class, Decision};
use serde::Serialize;

use super::output::Output;
use crate::agent::Choice;
use crate::classify::{Finding, Rule, narrower};
use crate::context::Context;
use crate::failure::{Failure, Result, displayable};
use crate::model::{Stakes, Tool};
use crate::pipeline::{self, Agents, Call, Evaluation, Input, StdinOwner};
use crate::policy::Verdict;
use crate::text;

#[derive(Serialize)]
struct Report<'a> {
    class: Class,
    decision: Decision,
    findings: Vec<FindingReport>,
    agent: Option<&'a str>,
    /// What would stop it whatever the policy says.
    problem: Option<String>,
}

#[derive(Serialize)]
struct FindingReport {
    rule: &'static str,
    class: Class,
    reason: String,
    decision: Decision,
    basis: String,
    instead: Option<String>,
    command: String,
    /// Its kind, and the hazards that come with it. Each hazard is a finding of its own too.
    narrower: Vec<&'static str>,
    target: TargetReport,
    stakes: Option<Stakes>,
    at_stake: Vec<String>,
    #[serde(skip)]
    for_operator: String,
}

#[derive(Serialize)]
struct TargetReport {
    repository: Option<String>,
    refs: Vec<String>,
    paths: Vec<String>,
}

pub(super) fn run(
    context: &Context,
    choice: &Choice,
    line: Option<&str>,
    command: &[String],
    output: Output,
) -> Result<()> {
    let input = match line {
        Some(text) => Input::Line {
            directory: PathBuf::new(),
            text,
        },
        None => command_input(command)?,
    };
    let agents = Agents::new();
    let evaluation = pipeline::evaluate(context, &agents, choice, input)?;

    let report = Report::of(&evaluation);
    output.report(&report, || report.readable())
}

fn command_input(command: &[String]) -> Result<Input<'_>> {
    if let Some((program, args)) = command.split_first()
        && let Some(tool) = Tool::from_program(program)
    {
        return Ok(Input::Command {
            tool,
            args,
            stdin: StdinOwner::SomeoneElse,
        });
    }

    Err(Failure::usage("explain takes a gh or git command")
        .fix("for anything else, use `agent-system explain --shell LINE`"))
}

/// A command's hazards are listed with its mildest finding: with `git.push`, and not with `git.push.force`.
fn narrower_ids(finding: &Finding, verdict: &Verdict) -> Vec<&'static str> {
    let rules = verdict.rulings.iter().map(|ruling| ruling.finding.rule);
    let (hazards, others): (Vec<&Rule>, Vec<&Rule>) = rules.partition(|it| narrower::is_hazard(it));
    let classes = others.iter().map(|rule| rule.class);
    let mildest = classes.filter(|class| *class != Class::Read).min();

    let mut ids = Vec::from_iter(finding.narrower);
    if others.contains(&finding.rule) && Some(finding.rule.class) == mildest {
        ids.extend(hazards);
    }
    ids.iter().map(|rule| rule.id).collect()
}

impl<'a> Report<'a> {
    fn of(evaluation: &Evaluation<'a>) -> Self {
        let mut findings = Vec::new();
        for call in &evaluation.calls {
            let masker = call.masker();
            let command = text::shortened(&call.shown(), 200);
            let shown =
                |text: &str| displayable(&masker.mask(&crate::classify::with_gaps_shown(text)));
            let all_shown = |list: &[String]| list.iter().map(|it| shown(it)).collect();

            for ruling in &call.verdict().rulings {
                let (finding, rule) = (&ruling.finding, ruling.finding.rule);
                findings.push(FindingReport {
                    rule: rule.id,
                    class: rule.class,
                    reason: shown(ruling.reason()),
                    decision: ruling.decision,
                    basis: ruling.basis.clone(),
                    instead: ruling.instead().map(str::to_owned),
                    command: command.clone(),
                    narrower: narrower_ids(finding, call.verdict()),
                    target: TargetReport {
                        repository: finding
                            .target
                            .repository
                            .as_ref()
                            .map(|it| shown(&it.to_string())),
                        refs: all_shown(&finding.target.refs),
                        paths: all_shown(&finding.target.paths),
                    },
                    stakes: finding.stakes,
                    at_stake: all_shown(&finding.at_stake),
                    for_operator: displayable(&ruling.for_operator()),
                });
            }
        }

        let problem = evaluation.calls.iter().find_map(Call::problem);
        Self {
            class: evaluation.class(),
            decision: evaluation.decision(),
            findings,
            agent: evaluation.agent.id(),
            problem: problem.map(|failure| displayable(&failure.cause)),
        }
    }

    fn readable(&self) -> String {
        let mut text = format!("{}: {}\n", self.class, self.decision);
        for finding in &self.findings {
            text += &format!(
                "  `{}`: {} ({}, {})\n",
                finding.command, finding.reason, finding.rule, finding.class
            );
            if finding.decision == Decision::Allow {
                continue;
            }

            for at_stake in &finding.at_stake {
                text += &format!("    at stake: {at_stake}\n");
            }
            if let Some(instead) = &finding.instead {
                text += &format!("    instead: {instead}\n");
            }
            text += &format!("    operator: {}\n", finding.for_operator);
        }

        if let Some(problem) = &self.problem {
            text += &format!("  {problem}\n");
        }
        text
    }
}
