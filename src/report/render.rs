//! A report as a few lines for the end of a session, and as Markdown for GitHub Actions.

use std::fs::OpenOptions;
use std::io::Write;

use super::{Line, Summary, Topic};
use crate::context::Context;
use crate::failure::{AtPath, Result, displayable};
use crate::text;

/// GitHub Actions names a file here, whose Markdown it shows on the page of the job.
pub const JOB_SUMMARY_VARIABLE: &str = "GITHUB_STEP_SUMMARY";

/// How many lines of one routine topic are shown, the latest ones. The rest are counted.
const MAX_ROUTINE: usize = 20;

/// How many lines the end of a session shows.
const FEW: usize = 6;

impl Summary {
    /// Such as `Docsbot (3f9a1c) in /srv/app: ended, 12 calls`.
    pub fn title(&self) -> String {
        let id = self
            .session
            .as_ref()
            .map_or(String::new(), |id| format!(" ({id})"));
        let mut facts = Vec::new();
        if let Some(is_live) = self.is_live {
            facts.push(if is_live { "live" } else { "ended" }.to_owned());
        }
        facts.push(text::counted(self.calls, "call"));
        facts.extend(self.as_me.then(|| "with your login".to_owned()));
        format!(
            "{}{id} in {}: {}",
            self.name,
            self.repository,
            facts.join(", ")
        )
    }

    /// Its lines, with the routine counted where there is much of it.
    pub fn shown_lines(&self) -> Vec<Line> {
        let mut shown = Vec::new();
        for lines in self.lines.chunk_by(|one, other| one.topic == other.topic) {
            let topic = lines[0].topic;
            let is_routine = matches!(topic, Topic::PullRequest | Topic::Issue | Topic::Push);
            let earlier = if is_routine {
                lines.len().saturating_sub(MAX_ROUTINE)
            } else {
                0
            };
            if earlier > 0 {
                shown.push(Line::new(
                    topic,
                    format!("{earlier} earlier ones, which `--json` lists"),
                ));
            }
            shown.extend_from_slice(&lines[earlier..]);
        }
        shown
    }
}

impl Line {
    /// Its text and its link.
    pub fn with_url(&self) -> String {
        match &self.url {
            Some(url) => format!("{}  {url}", self.text),
            None => self.text.clone(),
        }
    }
}

pub(super) fn few_lines(summary: &Summary) -> String {
    let mut text = format!("agent-system: {}\n", displayable(&summary.title()));
    for line in summary.lines.iter().take(FEW) {
        let short = Line {
            text: text::shortened(&line.text, 120),
            ..line.clone()
        };
        text += &format!(
            "  {:<14}{}\n",
            line.topic.label(),
            displayable(&short.with_url())
        );
    }

    let rest = summary.lines.get(FEW..).unwrap_or_default();
    let serious = rest.iter().filter(|line| line.topic.needs_you()).count();
    let more = match (rest.len(), serious) {
        (0, _) => String::new(),
        (all, 0) => format!("{all} more; "),
        (all, serious) => format!("{all} more, of which {serious} need you; "),
    };
    let session = summary.session.as_deref().unwrap_or_default();
    text + &format!(
        "  {more}`agent-system log --summary --session {session}` has it all, with the ways back\n"
    )
}

/// Does nothing outside GitHub Actions.
pub fn add_to_job_summary(context: &Context, summaries: &[Summary]) -> Result<()> {
    let Some(file) = context.path_variable(JOB_SUMMARY_VARIABLE) else {
        return Ok(());
    };
    let markdown: String = summaries.iter().map(markdown).collect();
    let opened = OpenOptions::new().append(true).create(true).open(&file);
    opened
        .and_then(|mut file| file.write_all(markdown.as_bytes()))
        .at("write the job's summary to", &file)
}

fn markdown(summary: &Summary) -> String {
    let mut text = format!("\n### {}\n", as_text(&summary.title()));
    for part in summary
        .shown_lines()
        .chunk_by(|one, other| one.topic.needs_you() == other.topic.needs_you())
    {
        text += if part[0].topic.needs_you() {
            "\n**Needs you**\n\n"
        } else {
            "\n**Done**\n\n"
        };
        for line in part {
            text += &format!("- {}: {}", line.topic.label(), as_text(&line.text));
            text.extend(line.url.as_ref().map(|url| format!(" <{url}>")));
            text.extend(
                line.command
                    .as_ref()
                    .map(|command| format!(" → {}", as_text(command))),
            );
            text.push('\n');
        }
    }
    text
}

/// A code span, in which nothing is markup, a link or a mention. No backquote is left inside that could end it.
fn as_text(text: &str) -> String {
    format!("`{}`", displayable(text).replace('`', "'"))
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_stays_inside_one_span_on_one_line(text in "(`|\\n|\\r|<b>|\\]\\(|\\PC){1,12}") {
            let span = super::as_text(&text);
            assert!(span.matches('`').count() == 2 && !span.contains(['\n', '\r']));
        }
    }
}
