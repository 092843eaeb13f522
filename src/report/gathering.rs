//! From one session's entries, steps and requests to its lines. What its receipts show is in `writes`.

use std::collections::BTreeSet;

use super::{Line, Summary, Topic, writes};
use crate::agent::known_sessions::short_id;
use crate::agent::session::Session;
use crate::approvals::Request;
use crate::audit::Entry;
use crate::receipts::{Confirmation, Receipt};
use crate::snapshots::Brief;
use crate::state::State;
use crate::{context, text};

/// A rule that makes a call which ran worth a line of its own.
const NOTABLE_RULES: [(&str, Topic); 6] = [
    ("git.hooks.skip", Topic::SkippedHooks),
    ("git.others-work", Topic::OthersWork),
    ("git.push.merged", Topic::Hazard),
    ("secret.exposed", Topic::SecretSent),
    ("secret.suspected", Topic::SecretSent),
    ("scope.repository", Topic::Hazard),
];

#[derive(Default)]
pub(super) struct Gathering<'a> {
    pub entries: Vec<(&'a Entry, usize)>,
    pub steps: Vec<&'a Brief>,
    pub requests: Vec<&'a Request>,
}

pub(super) fn quoted(command: &str) -> String {
    format!("`{}`", text::shortened(command, 100))
}

impl Gathering<'_> {
    /// `undone` has what each undo was given: an id, or `--session` and a session's.
    pub fn into_summary(
        self,
        state: &State,
        session: Option<&str>,
        is_live: Option<bool>,
        undone: &[&str],
    ) -> Summary {
        let mut summary = self.heading(state, session);
        summary.is_live = is_live;
        let whole = summary.session.as_ref().map(|id| format!("--session {id}"));
        let is_all_undone = whole.is_some_and(|whole| undone.contains(&whole.as_str()));

        for request in &self.requests {
            summary.lines.push(waiting(request, is_live));
        }
        for (index, (entry, _)) in self.entries.iter().enumerate() {
            self.add_entry(&mut summary, entry, &self.entries[index + 1..]);
        }
        writes::add(&mut summary, self.entries.iter().map(|(entry, _)| *entry));
        let mut standing = Vec::new();
        for &step in &self.steps {
            let is_undone = is_all_undone || undone.contains(&step.id.as_str());
            add_losses(&mut summary, step, is_undone);
            if !is_undone {
                standing.push(step);
            }
        }
        let session = summary.session.as_deref();
        summary.lines.extend(commits_line(&standing, session));
        summary.lines.extend(files_line(&standing, session));
        summary.lines.extend(settings_line(&standing, session));

        summary.lines.sort_by_key(|line| line.topic);
        summary.lines = with_repeats_counted(summary.lines);
        summary
    }

    fn heading(&self, state: &State, session: Option<&str>) -> Summary {
        let entry = self.entries.first().map(|(entry, _)| *entry);
        let (agent, place) = match (entry, self.steps.first(), self.requests.first()) {
            (Some(entry), ..) => (entry.agent.clone(), entry.directory()),
            (_, Some(step), _) => (step.agent.clone(), step.place.as_str()),
            (.., Some(request)) => (request.agent.clone(), request.folder.as_str()),
            (None, None, None) => (None, ""),
        };
        let name = match entry {
            Some(entry) => entry.name.clone(),
            None => session
                .and_then(|id| Session::find(state, id))
                .map(|found| found.name()),
        };
        let last_step = self.steps.last().map(|step| context::timestamp(step.time));
        let last_entry = self.entries.last().map(|(entry, _)| entry.time.clone());

        Summary {
            session: session.map(short_id),
            name: name.or(agent.clone()).unwrap_or("you".to_owned()),
            agent,
            repository: place.to_owned(),
            as_me: entry.is_some_and(|entry| entry.as_me),
            time: last_step.max(last_entry).unwrap_or_default(),
            calls: self.entries.iter().map(|(_, calls)| calls).sum(),
            ..Summary::default()
        }
    }

    /// The lines that come from a call's verdict and its exit status.
    fn add_entry(&self, summary: &mut Summary, entry: &Entry, later: &[(&Entry, usize)]) {
        let command = || quoted(&entry.command);

        if !entry.was_allowed() {
            summary
                .lists
                .stopped
                .push(format!("{} ({})", command(), entry.decision));
            let is_waiting = self
                .requests
                .iter()
                .any(|request| Some(&request.id) == entry.request.as_ref());
            let is_dealt_with =
                entry.decision == "ask" && (is_waiting || has_succeeded_in(later, entry));
            if !is_dealt_with {
                summary.lines.push(stopped(entry));
            }
            return;
        }
        if let Some(would) = &entry.would {
            summary
                .lists
                .would_stop
                .push(format!("{} ({would})", command()));
            let text = format!(
                "{} would get `{would}` ({})",
                command(),
                entry.rules.join(", ")
            );
            summary.lines.push(Line::new(Topic::WouldStop, text));
        }
        if entry.command.starts_with("agent-system undo") {
            let mut line = Line::new(Topic::Undo, command());
            line.command = entry
                .snapshot
                .as_ref()
                .map(|id| format!("agent-system undo {id}"));
            return summary.lines.push(line);
        }

        if entry.has_failed() {
            summary.lists.failed.push(command());
            summary
                .lines
                .push(failed(entry, has_succeeded_in(later, entry)));
            if entry.receipt.as_ref().is_none_or(Receipt::has_done_nothing) {
                return;
            }
        }

        if entry.is_hazard() && entry.leaves_the_machine() {
            summary.lists.hazards.push(command());
        }
        for (rule, topic) in NOTABLE_RULES {
            if entry.has_rule(rule) {
                let text = format!("{} was let through ({rule})", command());
                summary.lines.push(Line::new(topic, text));
            }
        }
        // A delete that cannot be saved, or a change to the operator's own set-up.
        if entry.is_for_good() && !entry.leaves_the_machine() {
            let text = format!("{} was let through ({})", command(), entry.rules.join(", "));
            summary.lines.push(Line::new(Topic::Hazard, text));
        }
    }
}

/// Whether the command of `entry` has run again among the `later` ones, and succeeded.
fn has_succeeded_in(later: &[(&Entry, usize)], entry: &Entry) -> bool {
    later.iter().any(|(again, _)| {
        again.command == entry.command && again.was_allowed() && !again.has_failed()
    })
}

fn failed(entry: &Entry, has_succeeded_since: bool) -> Line {
    let how = match (&entry.error, entry.status) {
        (Some(error), _) => format!("did not run: {}", text::shortened(error, 200)),
        (None, Some(status)) => format!("exited {status}"),
        (None, None) => "was not accepted".to_owned(),
    };
    let mut text = format!("{} {how}", quoted(&entry.command));
    if has_succeeded_since {
        text += ", and succeeded later";
    }
    Line::new(Topic::Failed, text)
}

/// The command that takes back `steps`, or else lists them.
fn way_back(steps: &[&Brief], session: Option<&str>) -> String {
    match (steps, session) {
        ([only], _) => format!("agent-system undo {}", only.id),
        (_, Some(session)) => format!("agent-system undo --session {session}"),
        (_, None) => "agent-system snapshots --all".to_owned(),
    }
}

/// One line for all the commits that `steps` have made, the latest first.
fn commits_line(steps: &[&Brief], session: Option<&str>) -> Option<Line> {
    let mut steps = steps.to_vec();
    steps.retain(|step| !step.commits.is_empty());
    if steps.is_empty() {
        return None;
    }

    let commits = steps.iter().flat_map(|step| &step.commits).rev();
    let count = commits.clone().count();
    let subjects: Vec<String> = commits
        .take(6)
        .map(|commit| format!("{:.7} \"{}\"", commit.id, commit.subject))
        .collect();
    Some(Line {
        command: Some(way_back(&steps, session)),
        ..Line::new(
            Topic::Commits,
            format!("{count}: {}", text::some_of(&subjects)),
        )
    })
}

/// One line for all the files that `steps` have changed. A brief names only its first few, so the count may be too low.
fn files_line(steps: &[&Brief], session: Option<&str>) -> Option<Line> {
    let mut steps = steps.to_vec();
    steps.retain(|step| !step.files.is_empty());
    let most = steps
        .iter()
        .map(|step| step.files.len() + step.more_files)
        .max()?;

    let files = BTreeSet::from_iter(steps.iter().flat_map(|step| &step.files));
    let names = text::some_of(&Vec::from_iter(files.iter().take(6)));
    let mut text = format!("{} changed: {names}", files.len().max(most));
    if steps.iter().any(|step| step.more_files > 0) {
        text.insert_str(0, "at least ");
    }
    Some(Line {
        command: Some(way_back(&steps, session)),
        ..Line::new(Topic::Files, text)
    })
}

/// One line for all the settings that `steps` have changed.
fn settings_line(steps: &[&Brief], session: Option<&str>) -> Option<Line> {
    let mut steps = steps.to_vec();
    steps.retain(|step| !step.settings.is_empty());
    let keys = BTreeSet::from_iter(steps.iter().flat_map(|step| &step.settings));

    (!keys.is_empty()).then(|| Line {
        command: Some(way_back(&steps, session)),
        ..Line::new(Topic::Settings, text::some_of(&Vec::from_iter(keys)))
    })
}

fn waiting(request: &Request, is_live: Option<bool>) -> Line {
    let text = format!(
        "{}: {}",
        quoted(&request.command),
        request.reasons.join("; ")
    );
    let run = if is_live == Some(false) && request.rerun.is_some() {
        " --run"
    } else {
        ""
    };
    Line {
        command: Some(format!("agent-system approve {}{run}", request.id)),
        ..Line::new(Topic::Waiting, text)
    }
}

fn stopped(entry: &Entry) -> Line {
    let how = match (&entry.reason, entry.decision.as_str()) {
        (Some(reason), _) => format!("was denied by you: {reason}"),
        // It was put to a person at the host's own prompt, and the host has not reported that it ran.
        (None, "ask") if entry.request.is_none() => {
            "was asked about at the host's prompt".to_owned()
        }
        (None, "ask") => "needed approval, and did not run".to_owned(),
        (None, _) => "was refused".to_owned(),
    };
    let advice = entry.advice.as_ref().filter(|_| entry.decision != "ask");
    let advice = advice.map_or(String::new(), |advice| format!("; {advice}"));
    let text = format!(
        "{} {how} ({}){advice}",
        quoted(&entry.command),
        entry.rules.join(", ")
    );
    Line::new(Topic::Stopped, text)
}

fn add_losses(summary: &mut Summary, step: &Brief, is_undone: bool) {
    let command = || quoted(&step.command);
    if let Some(loss) = step.loss.as_ref().filter(|_| !is_undone) {
        summary
            .lists
            .can_undo
            .push(format!("{} ({})", step.id, command()));
        summary.lines.push(Line {
            command: Some(format!("agent-system undo {}", step.id)),
            ..Line::new(Topic::Lost, format!("{loss}, by {}", command()))
        });
    }
    if !step.unsaved.is_empty() {
        let text = format!(
            "{}, by {}, and not saved",
            text::some_of(&step.unsaved),
            command()
        );
        summary.lines.push(Line::new(Topic::Lost, text));
    }
}

/// An agent that tries one refused command fifty times gets one line.
fn with_repeats_counted(lines: Vec<Line>) -> Vec<Line> {
    let mut counted: Vec<(Line, usize)> = Vec::new();
    for line in lines {
        let mut same_topic = counted
            .iter_mut()
            .rev()
            .take_while(|(it, _)| it.topic == line.topic)
            .take(100);
        match same_topic.find(|(known, _)| *known == line) {
            Some((_, count)) => *count += 1,
            None => counted.push((line, 1)),
        }
    }

    let mut lines = Vec::new();
    for (mut line, count) in counted {
        if count > 1 {
            line.text += &format!(" ({count} times)");
        }
        lines.push(line);
    }
    lines
}

impl Entry {
    fn has_failed(&self) -> bool {
        let was_rejected = self
            .receipt
            .as_ref()
            .is_some_and(|it| it.result == Confirmation::Failed);
        was_rejected || self.error.is_some() || self.status.is_some_and(|status| status != 0)
    }
}
