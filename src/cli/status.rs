//! `status`: one screen of what is running, what waits, and what is guarded.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::Serialize;

use super::enable;
use super::output::{Output, Tone};
use crate::agent::known_sessions::short_id;
use crate::agent::session::{self, Session};
use crate::approvals::Request;
use crate::context::{self, Context};
use crate::failure::Result;
use crate::hosts::{Host, Layers, Note, enabling};
use crate::state::State;
use crate::text;

/// A longer list is cut off, to keep to one screen.
const MAX_SHOWN: usize = 8;

#[derive(Serialize)]
struct StatusReport {
    sessions: Vec<SessionReport>,
    requests: Vec<RequestReport>,
    hosts: Vec<HostReport>,
    state: String,
    state_bytes: u64,
}

#[derive(Serialize)]
struct SessionReport {
    id: String,
    name: String,
    hosts: Vec<&'static str>,
    work_tree: String,
    started: Option<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct RequestReport {
    id: String,
    command: String,
    folder: String,
}

#[derive(Serialize)]
struct HostReport {
    host: &'static str,
    enabled: bool,
    guarded: String,
    warnings: Vec<String>,
}

pub(super) fn run(context: &Context, output: Output) -> Result<()> {
    let state = session::state(context)?;
    let requests = Request::pending(&state)
        .into_iter()
        .map(|request| RequestReport {
            id: request.id,
            command: request.command,
            folder: request.folder,
        });

    let report = StatusReport {
        sessions: Session::live(&state)
            .iter()
            .map(|it| describe_session(&state, it))
            .collect(),
        requests: requests.collect(),
        hosts: Host::all()
            .filter_map(|host| describe_host(context, &state, host))
            .collect(),
        state: text::from_os(&state.root),
        state_bytes: size_of(&state.root),
    };
    output.report_styled(&report, || report.readable(output))
}

fn describe_session(state: &State, session: &Session) -> SessionReport {
    let (mut hosts, mut warnings) = (Vec::new(), Vec::new());
    for host in Host::all() {
        let layers = Layers::of(state, session, host);
        let gaps = layers.gaps();
        hosts.extend((layers.has_any() || !gaps.is_empty()).then_some(host.name()));
        warnings.extend(gaps.iter().map(Note::in_words));
    }

    SessionReport {
        id: short_id(&session.id),
        name: session.name(),
        hosts,
        work_tree: session.start_place().unwrap_or_default().to_owned(),
        started: session.start_seconds().map(context::timestamp),
        warnings,
    }
}

/// `None` for a host that is neither here nor enabled.
fn describe_host(context: &Context, state: &State, host: Host) -> Option<HostReport> {
    let is_enabled = enabling::has_changes(context, state, host);
    if !is_enabled && !host.is_on_machine(context) {
        return None;
    }

    let mut report = HostReport {
        host: host.name(),
        enabled: is_enabled,
        guarded: "not known".to_owned(),
        warnings: Vec::new(),
    };
    match enabling::coverage(context, state, host) {
        Ok(coverage) => {
            report.enabled = coverage.enabled.is_some();
            report.warnings = coverage.notes.iter().map(Note::in_words).collect();
            report.guarded = match &coverage.enabled {
                Some(enabled) => format!("{}; {}", coverage.summary, enable::describe(enabled)),
                None => coverage.summary,
            };
        }
        Err(failure) => report.warnings.push(failure.cause),
    }
    Some(report)
}

/// What a directory takes on the disk.
fn size_of(path: &Path) -> u64 {
    let (mut bytes, mut pending) = (0, vec![path.to_owned()]);
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            bytes += metadata.blocks() * 512;
            pending.extend(metadata.is_dir().then(|| entry.path()));
        }
    }
    bytes
}

impl StatusReport {
    fn readable(&self, output: Output) -> String {
        let sessions = self.sessions.iter().map(|it| {
            let since = it
                .started
                .as_deref()
                .map_or(String::new(), |time| output.time(time));
            let host = it.hosts.first().unwrap_or(&"a program");
            let line = format!(
                "{} ({}): {host} in {}, since {since}",
                it.name, it.id, it.work_tree
            );
            (line, &it.warnings[..])
        });
        let requests = self.requests.iter().map(|it| {
            let command = text::shortened(&it.command, 80);
            (
                format!(
                    "agent-system approve {}: `{command}` in {}",
                    it.id, it.folder
                ),
                &[][..],
            )
        });
        let hosts = self
            .hosts
            .iter()
            .map(|it| (format!("{}: {}", it.host, it.guarded), &it.warnings[..]));

        let state = format!(
            "{} in {}",
            super::snapshots::in_units(self.state_bytes),
            self.state
        );
        [
            section(output, "Live sessions", sessions.collect()),
            section(output, "Waiting for you", requests.collect()),
            section(output, "Hosts", hosts.collect()),
            section(output, "State", vec![(state, &[])]),
        ]
        .concat()
    }
}

/// Each row is a line and its warnings.
fn section(output: Output, title: &str, rows: Vec<(String, &[String])>) -> String {
    let mut text = format!("{}\n", output.paint(title, Tone::Heading));
    for (line, warnings) in rows.iter().take(MAX_SHOWN) {
        text += &format!("  {}\n", output.paint(line, Tone::Normal));
        for warning in *warnings {
            text += &format!(
                "    {}\n",
                output.paint(&format!("warning: {warning}"), Tone::Warning)
            );
        }
    }

    match rows.len() {
        0 => text + "  none\n",
        1..=MAX_SHOWN => text,
        all => text + &format!("  and {} more, which --json lists\n", all - MAX_SHOWN),
    }
}
