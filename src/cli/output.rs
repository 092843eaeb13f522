//! How reports are printed: as JSON, as plain text, or dressed up for a terminal.
//!
//! Everything goes through [`displayable`] first, so text from a command or a file can never steer the terminal.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::context::Context;
use crate::failure::{Failure, Result, displayable};
use crate::text;

/// One long cell should not push every other row's later columns off the screen.
const MAX_COLUMN_WIDTH: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Json,
    /// For a pipe or a file: no headers, no colour, and times in UTC.
    Plain,
    Terminal,
    TerminalWithoutColour,
}

/// What a piece of text means, which decides its colour.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Normal,
    Heading,
    Good,
    Warning,
    Bad,
}

pub struct Cell(pub String, pub Tone);

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self(text.into(), Tone::Normal)
    }
}

impl Output {
    /// For text that goes to `stream`.
    pub fn for_stream(context: &Context, stream: &impl IsTerminal) -> Self {
        if !stream.is_terminal() {
            Self::Plain
        } else if context.variable("NO_COLOR").is_some() || context.variable("TERM") == Some("dumb")
        {
            Self::TerminalWithoutColour
        } else {
            Self::Terminal
        }
    }

    pub fn is_json(self) -> bool {
        self == Self::Json
    }

    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Terminal | Self::TerminalWithoutColour)
    }

    /// Prints `data` as JSON, or else the text that `readable` makes.
    pub fn report(self, data: &impl Serialize, readable: impl FnOnce() -> String) -> Result<()> {
        self.report_styled(data, || lines(&readable()))
    }

    /// The same, for text that is already safe, since it was made by [`Output::paint`] or [`Output::table`].
    pub fn report_styled(self, data: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.is_json() {
            print(&format!("{:#}\n", to_json(data)))
        } else {
            print(&text())
        }
    }

    pub fn paint(self, text: &str, tone: Tone) -> String {
        let style = self.style(tone);
        format!("{style}{}{style:#}", displayable(text))
    }

    fn style(self, tone: Tone) -> Style {
        match tone {
            _ if self != Self::Terminal => Style::new(),
            Tone::Normal => Style::new(),
            Tone::Heading => Style::new().bold(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
        }
    }

    /// Rows as columns, under `headers` on a terminal.
    pub fn table<const N: usize>(
        self,
        headers: [&str; N],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> String {
        let mut all = Vec::new();
        if self.is_terminal() {
            all.push(headers.map(|header| Cell(header.to_owned(), Tone::Heading)));
        }
        all.extend(rows);

        for Cell(text, _) in all.iter_mut().flatten() {
            *text = displayable(text);
        }

        let widths: [usize; N] = std::array::from_fn(|column| {
            let widest = all.iter().map(|row| row[column].0.width()).max();
            widest.unwrap_or(0).min(MAX_COLUMN_WIDTH)
        });

        let mut table = String::new();
        for row in &all {
            let mut line = String::new();
            for (Cell(text, tone), width) in row.iter().zip(widths) {
                let (style, padding) = (self.style(*tone), width.saturating_sub(text.width()) + 2);
                line += &format!("{style}{text}{style:#}{:padding$}", "");
            }
            table += line.trim_end();
            table.push('\n');
        }
        table
    }

    /// A stored time, which is in RFC 3339. A terminal gets it as local time.
    pub fn time(self, stored: &str) -> String {
        match stored.parse::<Timestamp>() {
            Ok(time) if self.is_terminal() => {
                let local = time.to_zoned_datetime(TimeZone::system());
                local.strftime("%Y-%m-%d %H:%M:%S").to_string()
            }
            _ => stored.to_owned(),
        }
    }
}

/// `data` as JSON that any reader accepts: a byte that is no UTF-8 stands in it as `\xNN`.
pub fn to_json(data: &impl Serialize) -> Value {
    fn mend(value: &mut Value) {
        match value {
            Value::String(text) => *text = text::with_stray_bytes_escaped(text),
            Value::Array(items) => items.iter_mut().for_each(mend),
            Value::Object(fields) => fields.values_mut().for_each(mend),
            _ => {}
        }
    }

    let mut value = serde_json::json!(data);
    mend(&mut value);
    value
}

/// A reader that has gone, as after `| head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout();
    let written = stdout.write_all(&text::to_bytes(text));

    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// With stderr closed there is no one left to tell.
pub fn print_to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Text of several lines that is safe for a terminal. Tabs stay, since diffs have them.
pub fn lines(text: &str) -> String {
    let mut safe = String::new();
    for line in text.lines() {
        let fields: Vec<String> = line.split('\t').map(displayable).collect();
        safe += &fields.join("\t");
        safe.push('\n');
    }
    safe
}
