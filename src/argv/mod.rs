//! Table-driven option parsing, in git's dialect and in gh's.
//!
//! A table is text with one command a line, such as `git push: f|force repo= signed? D|`. There `=` marks a required
//! value, `?` an optional one, and `@` an alias of the command. Only the line that a call needs is ever read.
//! `scripts/regenerate` extends the tables from the installed tools.
//!
//! The parsers are our own because they must read a line exactly as the real tool will, and no option library does:
//! git takes `--h` for `--hard`, and `clean -e -n` is no dry run. They must also go on past an option that they do not know.

pub mod gh;
pub mod git;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Arity {
    Switch,
    Required,
    Optional,
}

#[derive(Debug, Clone, Copy)]
struct Spec {
    short: &'static str,
    long: &'static str,
    arity: Arity,
}

impl Spec {
    fn name(&self) -> &'static str {
        if self.long.is_empty() {
            self.short
        } else {
            self.long
        }
    }
}

fn spec(word: &'static str) -> Spec {
    let names = word.trim_end_matches(['=', '?']);
    let (short, long) = names.split_once('|').unwrap_or(("", names));
    let arity = match &word[names.len()..] {
        "=" => Arity::Required,
        "?" => Arity::Optional,
        _ => Arity::Switch,
    };
    Spec { short, long, arity }
}

fn specs(row: &'static str) -> Vec<Spec> {
    let options = row.split_whitespace().filter(|word| !word.starts_with('@'));
    options.map(spec).collect()
}

fn has_option(row: &str, name: &str) -> bool {
    row.match_indices(name).any(|(start, _)| {
        let (before, after) = (&row[..start], &row[start + name.len()..]);
        let after = after.trim_start_matches(['|', '=', '?']);
        (before.is_empty() || before.ends_with([' ', '|']))
            && (after.is_empty() || after.starts_with([' ', '\n']))
    })
}

fn find_short(specs: &[Spec], short: char) -> Option<&Spec> {
    specs.iter().find(|spec| spec.short.starts_with(short))
}

/// The rows of `table` that have options, as (command, options).
fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    table.lines().filter_map(|line| line.split_once(':'))
}

/// One occurrence of an option, under its long name where it has one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Use<'a> {
    pub name: &'static str,
    pub value: Option<&'a str>,
    /// False for `--no-force` and `--force=false`.
    pub on: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parsed<'a> {
    /// The rows whose options may be looked up.
    rows: Vec<&'static str>,
    pub uses: Vec<Use<'a>>,
    pub operands: Vec<&'a str>,
    /// How many operands came before `--`.
    pub separator: Option<usize>,
    /// Options that are unknown, ambiguous or malformed.
    pub unrecognised: Vec<&'a str>,
    /// The tool prints its usage and does nothing else.
    pub help: bool,
}

impl<'a> Parsed<'a> {
    fn new(row: &'static str) -> Self {
        Self {
            rows: vec![row],
            uses: Vec::new(),
            operands: Vec::new(),
            separator: None,
            unrecognised: Vec::new(),
            help: false,
        }
    }

    /// For code that serves several git commands, and so looks up options that only some of them have.
    pub fn shared_with(mut self, commands: &[&str]) -> Self {
        if cfg!(test) {
            self.rows
                .extend(commands.iter().map(|command| git::row(command)));
        }
        self
    }

    /// For code that serves every command of a tool.
    pub fn shared_with_all(&self) -> Self {
        let mut shared = self.clone();
        shared.rows = vec![git::TABLE, gh::TABLE];
        shared
    }

    /// A mistyped name would read as "not given" for ever. A test in `fuzz.rs` drives every command past this check.
    fn check(&self, name: &str) {
        if cfg!(test) {
            let is_known = self.rows.iter().any(|row| has_option(row, name));
            assert!(
                is_known || name == "help",
                "`{name}` is not among the options {:?}",
                self.rows
            );
        }
    }

    pub fn uses_of(&self, name: &str) -> impl DoubleEndedIterator<Item = &Use<'a>> {
        self.check(name);
        self.uses.iter().filter(move |used| used.name == name)
    }

    /// Whether the option is in force: the last occurrence wins.
    pub fn on(&self, name: &str) -> bool {
        self.setting(name) == Some(true)
    }

    pub fn setting(&self, name: &str) -> Option<bool> {
        self.uses_of(name).next_back().map(|used| used.on)
    }

    pub fn any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.on(name))
    }

    /// The last given of options that exclude each other.
    pub fn last_of(&self, names: &[&str]) -> Option<&'static str> {
        names.iter().for_each(|name| self.check(name));
        self.uses
            .iter()
            .rfind(|used| used.on && names.contains(&used.name))
            .map(|used| used.name)
    }

    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.uses_of(name).next_back()?.value
    }

    pub fn values(&self, name: &'static str) -> impl Iterator<Item = &'a str> {
        self.uses_of(name).filter_map(|used| used.value)
    }

    pub fn operand(&self, index: usize) -> Option<&'a str> {
        self.operands.get(index).copied()
    }

    pub fn operands_from(&self, index: usize) -> &[&'a str] {
        &self.operands[index.min(self.operands.len())..]
    }

    /// The operands before and after `--`.
    pub fn split(&self) -> (&[&'a str], &[&'a str]) {
        self.operands
            .split_at(self.separator.unwrap_or(self.operands.len()))
    }

    /// The options in force, as `--long` or `-s`.
    pub fn long_forms(&self) -> impl Iterator<Item = String> {
        self.uses.iter().filter(|used| used.on).map(|used| {
            format!(
                "{}{}",
                if used.name.len() == 1 { "-" } else { "--" },
                used.name
            )
        })
    }
}

#[cfg(test)]
mod tests;
