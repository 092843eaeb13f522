//! `log`: the audit log, line by line.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use wildmatch::WildMatch;

use super::args::LogOptions;
use super::output::{Cell, Output, Tone, print, to_json};
use super::summary;
use crate::agent::known_sessions::liveness;
use crate::agent::session::{self, Lookup};
use crate::agent::{Agent, Choice, Search};
use crate::audit::{self, Entry};
use crate::context::{self, Context};
use crate::failure::{Failure, Result};
use crate::git::Repository;
use crate::launch::Launch;
use crate::launch::ToolSite;
use crate::model::Tool;
use crate::receipts::Confirmation;
use crate::report::{Records, render};
use crate::snapshots::{self, Catalog, Keeper};
use crate::state::State;
use crate::text;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub(super) fn run(
    context: &Context,
    agent: Option<&str>,
    options: &LogOptions,
    output: Output,
) -> Result<()> {
    let state = session::state(context)?;
    let session = match options.session.as_deref() {
        Some(wanted) => {
            let records = Records::read(&state, None)?;
            let name = Some(wanted).filter(|name| !name.is_empty());
            Some(chosen_session(context, &state, &records, name)?)
        }
        None => None,
    };
    let filter = Filter::new(agent, session.as_deref(), options);
    if options.summary {
        return summarise(context, &state, &filter, output);
    }

    let mut reader = audit::Reader::default();
    let entries = filter.apply(&state, &mut reader)?;
    if options.follow {
        return follow(&state, reader, entries, &filter, output);
    }
    output.report_styled(&entries, || table(&entries, output))
}

/// The id of the session that `--session` means. With no name, that is our own, or else this work tree's latest.
pub(super) fn chosen_session(
    context: &Context,
    state: &State,
    records: &Records,
    name: Option<&str>,
) -> Result<String> {
    if let Some(name) = name {
        return records.session_called(state, name);
    }
    if let (_, Some(own)) = session::current(context, Lookup::Thorough)? {
        return Ok(own.id);
    }

    let here = context.folder()?;
    let top = Repository::top_around(here).unwrap_or(here.to_owned());
    records
        .latest_session_in(&text::from_os(top))
        .ok_or_else(|| {
            Failure::failed("no session has changed anything here")
                .fix("`agent-system log --summary` names each")
        })
}

fn summarise(context: &Context, state: &State, filter: &Filter, output: Output) -> Result<()> {
    // What a session has changed since its last checkpoint is recorded first. If that fails, the rest is still true.
    if snapshots::has_open_steps(state)
        && let Ok(agent) = Agent::find(context, &Choice::Implicit, &Search::default())
        && let Ok(git) = Launch::real(context, Tool::Git, ToolSite::Here)
        && let Ok(keeper) = Keeper::new(context, &agent, &git)
    {
        Catalog::new(&keeper);
    }

    let mut records = Records::read(state, filter.options.since)?;
    records.retain(|session, agent| filter.passes_doer(session, agent));
    if filter.picks_calls() {
        let entries = filter.apply(state, &mut audit::Reader::default())?;
        let steps = Vec::from_iter(entries.iter().flat_map(|entry| &entry.snapshot));
        let requests = Vec::from_iter(entries.iter().flat_map(|entry| &entry.request));
        records.steps.retain(|step| steps.contains(&&step.id));
        records
            .requests
            .retain(|request| requests.contains(&&request.id));
        records.entries = entries.into_iter().map(|entry| (entry, 1)).collect();
    }

    let summaries = records.summaries(state, &|id| liveness(state, id));
    // In a session, it is the agent that asks. The job's summary gets that session's when it ends.
    if context.variable(session::VARIABLE).is_none() {
        render::add_to_job_summary(context, &summaries)?;
    }
    summary::show(&summaries, output)
}

/// `--follow`: prints `entries`, and then each new one. With `--json` that is one object to a line, since a list would
/// never be complete.
fn follow(
    state: &State,
    mut reader: audit::Reader,
    mut entries: Vec<Entry>,
    filter: &Filter,
    output: Output,
) -> Result<()> {
    let mut header_lines = 0;
    while !shim::is_stdout_closed() {
        if output.is_json() {
            for entry in &entries {
                print(&format!("{}\n", to_json(entry)))?;
            }
        } else {
            let table = table(&entries, output);
            print(&String::from_iter(
                table.split_inclusive('\n').skip(header_lines),
            ))?;
            header_lines = usize::from(output.is_terminal());
        }

        std::thread::sleep(POLL_INTERVAL);
        entries = reader.new_entries(state)?;
        entries.retain(|entry| filter.passes(entry));
    }
    Ok(())
}

struct Filter<'a> {
    agent: Option<&'a str>,
    session: Option<&'a str>,
    options: &'a LogOptions,
    rule: Option<WildMatch>,
    /// In the log's own form, which sorts as text.
    since: Option<String>,
}

impl<'a> Filter<'a> {
    fn new(agent: Option<&'a str>, session: Option<&'a str>, options: &'a LogOptions) -> Self {
        Self {
            agent,
            session,
            options,
            rule: options.rule.as_deref().map(WildMatch::new),
            since: options.since.map(context::timestamp),
        }
    }

    /// The entries that pass. A write that is under way is left to `--follow`, which shows it when it has ended.
    fn apply(&self, state: &State, reader: &mut audit::Reader) -> Result<Vec<Entry>> {
        let mut entries = reader.new_entries(state)?;
        if !self.options.follow {
            entries.extend(audit::Pending::all(state));
            entries.sort_by_key(|entry| entry.order);
        }

        entries.retain(|entry| self.passes(entry));
        if let Some(limit) = self.options.limit {
            entries.drain(..entries.len().saturating_sub(limit));
        }
        Ok(entries)
    }

    /// Whether it goes by more than who made a call, and when.
    fn picks_calls(&self) -> bool {
        let options = self.options;
        options.decision.is_some()
            || options.class.is_some()
            || options.rule.is_some()
            || options.limit.is_some()
    }

    fn passes_doer(&self, session: Option<&str>, agent: Option<&str>) -> bool {
        (self.session.is_none() || session == self.session)
            && (self.agent.is_none() || agent == self.agent)
    }

    fn passes(&self, entry: &Entry) -> bool {
        let options = self.options;
        let has_rule = |rule: &WildMatch| entry.rules.iter().any(|id| rule.matches(id));

        self.passes_doer(entry.session.as_deref(), entry.agent.as_deref())
            && options
                .decision
                .is_none_or(|decision| entry.decision == decision.as_str())
            && options
                .class
                .is_none_or(|class| entry.class == class.as_str())
            && self.rule.as_ref().is_none_or(has_rule)
            && self.since.as_ref().is_none_or(|since| entry.time >= *since)
    }
}

fn in_local_zone(time: DateTime) -> std::result::Result<Timestamp, jiff::Error> {
    Ok(time.to_zoned_datetime(TimeZone::system())?.timestamp())
}

/// `--since`, as seconds since 1970. Days and times without a zone are local ones.
pub(super) fn parse_since(text: &str) -> std::result::Result<u64, String> {
    if let Ok(period) = humantime::parse_duration(text) {
        return Ok(context::now().saturating_sub(period.as_secs()));
    }

    let today = ZonedDateTime::now().date();
    let time = match text {
        "today" => in_local_zone(today.into()),
        "yesterday" => today.yesterday().and_then(|day| in_local_zone(day.into())),
        _ => text
            .parse()
            .or_else(|_| text.parse().and_then(in_local_zone)),
    };

    let time = time.map_err(
        |_| "expected a period such as 2h, today, yesterday, or a date such as 2026-12-24",
    )?;
    Ok(u64::try_from(time.as_second()).unwrap_or(0))
}

fn table(entries: &[Entry], output: Output) -> String {
    let rows = entries.iter().map(|entry| {
        let tone = match entry.decision.as_str() {
            "deny" => Tone::Bad,
            "ask" => Tone::Warning,
            _ if entry.would.is_some() => Tone::Warning,
            _ => Tone::Normal,
        };
        let command = format!(
            "{}  ({})",
            text::shortened(&entry.command, 200),
            notes(entry)
        );

        [
            output.time(&entry.time).into(),
            entry
                .name
                .as_deref()
                .or(entry.agent.as_deref())
                .unwrap_or("-")
                .into(),
            Cell(entry.decision.clone(), tone),
            entry.folder.as_str().into(),
            command.into(),
        ]
    });
    output.table(["TIME", "AGENT", "DECISION", "DIRECTORY", "COMMAND"], rows)
}

fn notes(entry: &Entry) -> String {
    let mut notes = Vec::new();
    if !entry.rules.is_empty() {
        notes.push(entry.rules.join(", "));
    }
    if entry.as_me {
        notes.push("with your login".to_owned());
    }

    if let Some(receipt) = &entry.receipt {
        let urls = receipt.items.iter().filter_map(|it| it.url.as_ref());
        notes.extend(urls.chain(&receipt.url).take(3).cloned());
        notes.push(match receipt.result {
            Confirmation::Unseen => format!("receipt {}, result not seen", receipt.id),
            _ => format!("receipt {}", receipt.id),
        });
    }
    for (label, value) in [
        ("would", &entry.would),
        ("request", &entry.request),
        ("reason:", &entry.reason),
        ("grant", &entry.grant),
        ("snapshot", &entry.snapshot),
        ("not run:", &entry.error),
        ("exit", &entry.status.map(|status| status.to_string())),
    ] {
        notes.extend(value.as_ref().map(|value| format!("{label} {value}")));
    }
    notes.join("; ")
}
