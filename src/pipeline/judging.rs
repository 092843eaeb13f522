//! The calls into `classify` and `policy`: from words to a verdict.

use std::path::Path;
use std::rc::Rc;

use super::call::{Call, Caller, Line, LookedUp, Problem, Route, hides_arguments};
use crate::agent::session::Approvals;
use crate::agent::{AgentKind, stricter};
use crate::classify::{Assessment, Canonical, Classifier, Finding, git, shell};
use crate::model::{Location, Tool};
use crate::policy::{Policy, Verdict};

impl<'a> Caller<'a> {
    fn classifier(&self) -> Classifier<'_> {
        Classifier::new(&self.facts)
    }

    pub(super) fn policy(&self) -> Policy<'_> {
        let session = self.agent.session.as_ref();
        Policy {
            manifest: &self.agent.manifest,
            table: &self.table,
            source: self.agent.policy_source(),
            // While a file is broken, `Call::policy_problem` stops everything but reads.
            organisations: self.organisations.as_deref().unwrap_or(&[]),
            repositories: self.agent.repositories_in_scope(),
            full_approvals: session.is_some_and(|session| session.approvals == Approvals::Full)
                && !stricter::asked_for(self.context).any(|word| word == stricter::GUARDED),
            has_agent: !matches!(self.agent.kind, AgentKind::Nobody),
            facts: &self.facts,
        }
    }

    pub(super) fn decide(&self, assessment: &mut Assessment) -> Verdict {
        // Behind a prefix the files are out of a snapshot's reach.
        if !self.agent.tool_site().is_here() {
            assessment.goes_unsaved();
        }

        self.accept_other_hosts(assessment);

        let mut verdict = self.decide_strictly(assessment);
        verdict
            .rulings
            .retain(|ruling| self.asker.is_bound_by(ruling));
        verdict
    }

    pub(super) fn direct_call(
        self: Rc<Self>,
        program: &str,
        args: &[String],
        found: Assessment,
    ) -> Call<'a> {
        self.call_by(Route::Direct, program, args, found)
    }

    /// A call that is no part of a shell line.
    pub(super) fn call_by(
        self: Rc<Self>,
        route: Route,
        program: &str,
        args: &[String],
        mut found: Assessment,
    ) -> Call<'a> {
        let call = Call {
            program: program.to_owned(),
            args: args.to_vec(),
            location: Location::default(),
            verdict: self.decide(&mut found),
            assessment: found,
            route,
            mcp_tool: None,
            repeats: false,
            line: None,
            problem: None,
            looked_up: LookedUp::default(),
            caller: self,
        };

        let mut call = call.with_problem_found();
        if let Some(failure) = call.caller.facts.input_problem() {
            call.problem = Some(Problem::Policy(failure));
        }
        call
    }

    pub(super) fn classify(&self, tool: Tool, args: &[String]) -> Assessment {
        let mut assessment = self.classifier().command(tool, &Location::default(), args);
        if self.parent_gh().is_some() {
            // gh names itself as the credential helper of every transfer, and ours takes its place.
            assessment.remove(|finding| finding.rule == &git::rules::CREDENTIAL_SETUP);
        }
        assessment
    }

    pub fn judge_command(self: Rc<Self>, tool: Tool, args: &[String]) -> Call<'a> {
        let alias = match tool {
            Tool::Gh => self.written_out(&Location::default(), args),
            Tool::Git => None,
        };
        let (args, mut assessment) =
            alias.unwrap_or_else(|| (args.to_vec(), self.classify(tool, args)));

        self.inspector.inspect(&self.facts, &mut assessment);
        self.mind_neighbours(&mut assessment);
        self.direct_call(tool.name(), &args, assessment)
    }

    /// To an organisation's rules, it is an ordinary write.
    pub fn judge_own_write(self: Rc<Self>, words: &str) -> Call<'a> {
        let mut assessment = Assessment::default();
        assessment.push(
            Finding::new(&git::rules::WRITE)
                .because("it would change the repository or its snapshots"),
        );
        assessment.commands.push(Canonical::new(
            format!("agent-system {words}"),
            &[],
            &Location::default(),
        ));

        let args: Vec<String> = words.split(' ').map(str::to_owned).collect();
        self.direct_call("agent-system", &args, assessment)
    }

    pub fn judge_line(self: Rc<Self>, directory: &Path, text: &str) -> (Vec<Call<'a>>, Rc<Line>) {
        let script = shell::line(&self.classifier(), &Location::at(directory), text);
        let mut commands = script.commands;
        let mut verdicts = Vec::new();
        for command in &mut commands {
            self.write_out_alias_in_line(command);
            self.inspector.inspect(&self.facts, &mut command.assessment);
            self.mind_neighbours(&mut command.assessment);
            verdicts.push(self.decide(&mut command.assessment));
        }

        let has_secret = commands.iter().any(|command| {
            hides_arguments(&command.assessment) || !command.assessment.secret_values.is_empty()
        });
        let line = Rc::new(Line {
            text: text.to_owned(),
            has_secret,
            footprints: script.footprints,
        });

        let mut calls = Vec::new();
        for (command, verdict) in commands.into_iter().zip(verdicts) {
            // The policy may have had no use for its only finding.
            if command.assessment.findings.is_empty() {
                continue;
            }

            let call = Call {
                caller: self.clone(),
                program: command.program,
                args: command.args,
                location: command.location,
                verdict,
                assessment: command.assessment,
                route: if command.shimmed {
                    Route::ThroughShim
                } else {
                    Route::PastShim
                },
                repeats: command.repeats,
                line: Some(line.clone()),
                mcp_tool: None,
                problem: None,
                looked_up: LookedUp::default(),
            };
            calls.push(call.with_problem_found());
        }
        for named in script.named_files {
            calls.extend(self.clone().judge_reading(&named.words, &named.paths));
        }
        (calls, line)
    }
}
