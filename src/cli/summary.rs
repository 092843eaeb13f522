//! The report on a terminal: `log --summary`, and what `run` says at each end of a session.

use std::io::{self, IsTerminal};

use super::output::{Output, Tone, print_to_stderr};
use crate::agent::Agent;
use crate::agent::known_sessions::{mark_as_ended, others_here};
use crate::context::Context;
use crate::failure::{Result, say};
use crate::report::render::JOB_SUMMARY_VARIABLE;
use crate::report::{self, Summary, Topic};

pub(super) fn show(summaries: &[Summary], output: Output) -> Result<()> {
    output.report_styled(&summaries, || {
        if summaries.is_empty() {
            return "the log has nothing for that time\n".to_owned();
        }
        let texts: Vec<String> = summaries.iter().map(|it| readable(it, output)).collect();
        texts.join("\n")
    })
}

fn readable(summary: &Summary, output: Output) -> String {
    let mut text = output.paint(&summary.title(), Tone::Heading) + "\n";
    let lines = summary.shown_lines();

    for part in lines.chunk_by(|one, other| one.topic.needs_you() == other.topic.needs_you()) {
        let needs_you = part[0].topic.needs_you();
        text += if needs_you {
            "  needs you\n"
        } else {
            "  done\n"
        };

        for line in part {
            let tone = match line.topic {
                Topic::Waiting | Topic::Lost | Topic::Failed => Tone::Bad,
                _ if needs_you => Tone::Warning,
                _ => Tone::Normal,
            };
            let label = output.paint(&format!("{:<15}", line.topic.label()), tone);
            text += &format!(
                "    {label}{}\n",
                output.paint(&line.with_url(), Tone::Normal)
            );
            if let Some(command) = &line.command {
                text += &format!("{:19}{}\n", "", output.paint(command, Tone::Good));
            }
        }
    }
    text
}

pub(super) fn as_session_begins(agent: &Agent) {
    if let (Ok(state), Some(session)) = (agent.state(), &agent.session)
        && let Some(notice) = others_here(state, session)
    {
        say(&notice);
    }
}

/// A script's stderr stays its own.
pub(super) fn as_session_ends(context: &Context, agent: &Agent) {
    let (Ok(state), Some(session)) = (agent.state(), &agent.session) else {
        return;
    };
    // Without the mark, its files are only guarded for longer.
    let _ = mark_as_ended(state, session);

    let is_terminal = io::stderr().is_terminal();
    if (is_terminal || context.variable(JOB_SUMMARY_VARIABLE).is_some())
        && let Some(lines) = report::at_end(context, state, session)
        && is_terminal
    {
        print_to_stderr(&lines);
    }
}
