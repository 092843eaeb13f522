//! `snapshots`: listing, showing and deleting steps.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, BufWriter, Write};

use serde::{Serialize, Serializer};

use super::args::SnapshotsOptions;
use super::output::{Cell, Output, lines, to_json};
use crate::agent::known_sessions::short_id;
use crate::agent::{Agent, Choice, Search};
use crate::context::{self, Context};
use crate::failure::{Failure, Result};
use crate::launch::Launch;
use crate::launch::ToolSite;
use crate::model::Tool;
use crate::secrets::Masker;
use crate::snapshots::{Catalog, Keeper, Origin, Step, Weight, summary};
use crate::{pipeline, text};

#[derive(Serialize)]
pub(super) struct SnapshotReport {
    id: String,
    time: String,
    agent: Option<String>,
    session: Option<String>,
    repository: String,
    command: String,
    summary: String,
    files: Vec<String>,
    left_out: Vec<String>,
    remote_commands: Vec<String>,
    /// Whether it has lost something.
    is_snapshot: bool,
    /// The bytes that it keeps.
    size: u64,
}

#[derive(Serialize)]
struct DiffReport<'a> {
    #[serde(flatten)]
    snapshot: serde_json::Value,
    diff: StreamedDiff<'a>,
}

#[derive(Serialize)]
struct DeleteReport<'a> {
    deleted: &'a str,
}

/// A file or a branch may be named after a token. JSON does not pass through what masks text for a terminal.
pub(super) fn masked(names: &[String]) -> Vec<String> {
    let masker = Masker::default();
    names.iter().map(|name| masker.mask(name)).collect()
}

impl SnapshotReport {
    pub(super) fn of(keeper: &Keeper, snapshot: &Step) -> Self {
        let origin = &snapshot.origin;
        Self {
            id: origin.id.clone(),
            time: context::timestamp(origin.time),
            agent: origin.agent.clone(),
            session: origin.session.as_deref().map(short_id),
            repository: snapshot.root().to_owned(),
            command: origin.command.clone(),
            summary: Masker::default().mask(&summary::of_step(snapshot)),
            files: masked(&snapshot.paths(if snapshot.is_snapshot() {
                Weight::Loss
            } else {
                Weight::Routine
            })),
            left_out: masked(&snapshot.left_out()),
            remote_commands: masked(&snapshot.remote_commands()),
            is_snapshot: snapshot.is_snapshot(),
            size: keeper.size_of(snapshot),
        }
    }

    fn row(&self, output: Output) -> [Cell; 8] {
        [
            self.id.clone(),
            output.time(&self.time),
            self.agent.as_deref().unwrap_or("-").to_owned(),
            self.session.as_deref().unwrap_or("-").to_owned(),
            self.repository.clone(),
            in_units(self.size),
            text::shortened(&self.command, 80),
            self.summary.clone(),
        ]
        .map(Cell::from)
    }
}

pub(super) fn snapshots(
    context: &Context,
    choice: &Choice,
    options: &SnapshotsOptions,
    output: Output,
) -> Result<()> {
    let agent = Agent::find(context, choice, &Search::default())?;
    let git = Launch::real(context, Tool::Git, ToolSite::Here)?;
    let keeper = Keeper::new(context, &agent, &git)?;
    let catalog = Catalog::new(&keeper);

    let Some(id) = &options.id else {
        return list(&keeper, &catalog, options.all, output);
    };
    catalog
        .origin(id)?
        .iter()
        .try_for_each(|origin| refuse_anothers(&agent, origin))?;

    if options.delete {
        pipeline::allow_own_write(context, choice, "snapshots --delete")?;
        catalog.delete(id)?;
        let report = DeleteReport { deleted: id };
        return output.report(&report, || format!("deleted the snapshot {id}"));
    }
    show(&keeper, &catalog.find(id)?.shown, output)
}

pub(super) fn in_units(bytes: u64) -> String {
    match bytes {
        ..1_048_576 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}

fn list(keeper: &Keeper, catalog: &Catalog, all: bool, output: Output) -> Result<()> {
    let (mut here, mut elsewhere) = (Vec::new(), Vec::new());
    for step in catalog.all().filter(|step| all || step.is_snapshot()) {
        let list = if catalog.is_of_this_repository(&step) {
            &mut here
        } else {
            &mut elsewhere
        };
        list.push(SnapshotReport::of(keeper, &step));
    }

    here.append(&mut elsewhere);
    let headers = [
        "ID",
        "TIME",
        "AGENT",
        "SESSION",
        "REPOSITORY",
        "SIZE",
        "COMMAND",
        "SAVED",
    ];
    output.report_styled(&here, || {
        if here.is_empty() {
            "there is no snapshot\n".to_owned()
        } else {
            output.table(headers, here.iter().map(|it| it.row(output)))
        }
    })
}

pub(super) fn refuse_anothers(agent: &Agent, origin: &Origin) -> Result<()> {
    let is_anothers = origin.agent.is_some() && origin.agent.as_deref() != agent.id();
    if agent.session.is_some() && is_anothers {
        let cause = format!("the snapshot {} is another agent's", origin.id);
        return Err(Failure::refused(cause).hint("instead", "ask the operator to do this"));
    }
    Ok(())
}

/// A diff that is written while it is worked out, since it may be larger than memory.
struct StreamedDiff<'a> {
    keeper: &'a Keeper<'a>,
    snapshot: &'a Step,
    as_json: bool,
    /// A formatter cannot carry one of our failures.
    failure: &'a RefCell<Option<Failure>>,
}

impl fmt::Display for StreamedDiff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let masker = Masker::default();
        let mut written = Ok(());

        let outcome = self.keeper.write_diff(self.snapshot, &mut |line| {
            written = if self.as_json {
                writeln!(f, "{}", text::with_stray_bytes_escaped(&masker.mask(line)))
            } else {
                f.write_str(&lines(&format!("{line}\n")))
            };
            written.map_err(|_| Failure::failed("cannot write to stdout"))
        });

        written?;
        self.failure.replace(outcome.err());
        Ok(())
    }
}

impl Serialize for StreamedDiff<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn show(keeper: &Keeper, snapshot: &Step, output: Output) -> Result<()> {
    let failure = RefCell::new(None);
    let heading = SnapshotReport::of(keeper, snapshot);
    let report = DiffReport {
        snapshot: to_json(&heading),
        diff: StreamedDiff {
            keeper,
            snapshot,
            as_json: output.is_json(),
            failure: &failure,
        },
    };

    let mut stdout = BufWriter::new(io::stdout().lock());
    let written = if output.is_json() {
        let json = serde_json::to_writer_pretty(&mut stdout, &report);
        json.map_err(io::Error::from)
            .and_then(|()| writeln!(stdout))
    } else {
        let SnapshotReport {
            time,
            command,
            summary,
            ..
        } = &heading;
        let title = text::printable(&format!("# {time} before `{command}`: {summary}"));
        write!(stdout, "{}{}", lines(&title), report.diff)
    };

    match written.and_then(|()| stdout.flush()) {
        // A reader that has gone, as after `| head`, is no error.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write to stdout: {error}")))
        }
        _ => failure.take().map_or(Ok(()), Err),
    }
}
