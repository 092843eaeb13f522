//! The calls that an undo makes on GitHub and on remotes. Each is an ordinary `gh api` or `git push` with a receipt.

use std::collections::BTreeMap;

use super::StdinOwner;
use super::call::{Asker, Call, Caller};
use super::execute::Authorized;
use super::logging::PartOfUndo;
use super::remote::LISTING_LIMIT;
use crate::agent::Agent;
use crate::context::{self, Context};
use crate::failure::{Failure, Result};
use crate::git::remotes;
use crate::github::GitHub;
use crate::model::Tool;
use crate::text;

pub struct Undoer<'a> {
    pub context: &'a Context,
    /// The one who made the writes.
    pub agent: &'a Agent,
    /// Only an organisation's rules bind the operator. An agent's own undo is judged like any write.
    pub is_operator: bool,
}

impl<'a> Undoer<'a> {
    fn judge(&self, tool: Tool, args: &[String]) -> Call<'a> {
        let origin = match self.is_operator {
            true => Asker::OwnWrite,
            false => Asker::Agent,
        };
        Caller::new(self.context, self.agent, origin, StdinOwner::SomeoneElse)
            .judge_command(tool, args)
    }

    /// GitHub as the agent sees `repository`, and a way to ask for the agent's login.
    pub fn reader(&self, repository: &str) -> Result<(GitHub, impl Fn() -> Result<String>)> {
        let read = self.judge(
            Tool::Gh,
            &["api".to_owned(), format!("repos/{repository}/releases")],
        );
        if let Some(problem) = read.problem() {
            return Err(problem.clone());
        }
        Ok((read.github()?, move || read.login()))
    }

    /// The refs at `url`, as git in `directory` reaches it.
    pub fn tips(&self, directory: &str, url: &str) -> Result<BTreeMap<String, String>> {
        let args = [
            vec!["-C".to_owned(), directory.to_owned()],
            remotes::listing(url),
        ]
        .concat();
        let listing = self.judge(Tool::Git, &args).read_within(LISTING_LIMIT)?;
        Ok(remotes::listed_tips(&listing))
    }

    /// Makes `calls` in order, but only if all of them may run. Returns the id of their receipts.
    pub fn make(&self, calls: &[(Tool, Vec<String>)], undoes: &str) -> Result<String> {
        let mut judged: Vec<Result<Authorized>> = Vec::new();
        for (tool, args) in calls {
            let mut call = self.judge(*tool, args);
            call.look_up();
            // Each that needs an approval makes its request now, so that the operator can answer them all.
            judged.push(call.authorize());
        }
        let authorized: Vec<Authorized> = judged.into_iter().collect::<Result<_>>()?;

        let undo = PartOfUndo {
            id: context::random_hex(4)?,
            undoes: undoes.to_owned(),
        };
        for (done, call) in authorized.into_iter().enumerate() {
            let cut_off = |failure: Failure| {
                let next = format!(
                    "{done} of {} writes were made; the same undo goes on from there",
                    calls.len()
                );
                failure.hint("next", next)
            };
            let (status, printed) = call.start(Some(&undo)).map_err(cut_off)?;
            if !status.success() {
                let printed = text::from_bytes(&printed);
                let said = printed.lines().filter(|line| {
                    !line.is_empty() && !line.starts_with('{') && !line.starts_with("hint:")
                });
                let cause = format!(
                    "the undo was cut off: {}",
                    text::shortened(&Vec::from_iter(said).join("; "), 400)
                );
                return Err(cut_off(Failure::failed(cause)));
            }
        }
        Ok(undo.id)
    }
}
