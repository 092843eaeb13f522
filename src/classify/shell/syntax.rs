//! The tree that the parser builds: as much of a shell program as it takes to find its commands.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::text::last_name;

/// One word as it is written, before expansion. `a"$B"` has the text `a` and the quoted parameter `B` among its parts.
#[derive(Debug, Default, Clone)]
pub struct Word(pub Vec<Part>);

#[derive(Debug, Clone)]
pub enum Part {
    Text {
        text: String,
        quoted: bool,
    },
    /// `$name`, `${name}`, `$1` or `$@`.
    Parameter {
        name: String,
        quoted: bool,
    },
    /// `${name:-fallback}` or `${name-fallback}`.
    WithFallback {
        name: String,
        fallback: Word,
        quoted: bool,
    },
    /// Any other expansion, with the commands that it runs.
    Computed {
        commands: Vec<Node>,
        quoted: bool,
    },
}

impl Word {
    pub fn push_text(&mut self, c: char, quoted: bool) {
        match self.0.last_mut() {
            Some(Part::Text { text, quoted: last }) if *last == quoted => text.push(c),
            _ => self.0.push(Part::Text {
                text: c.into(),
                quoted,
            }),
        }
    }

    /// Whether the word has a plain `$variable` or `${variable}` in it.
    pub fn uses(&self, variable: &str) -> bool {
        let mut parts = self.0.iter();
        parts.any(|part| matches!(part, Part::Parameter { name, .. } if name == variable))
    }

    /// The word, if it is nothing but unquoted text, as a keyword is.
    pub fn bare(&self) -> Option<&str> {
        match &self.0[..] {
            [
                Part::Text {
                    text,
                    quoted: false,
                },
            ] => Some(text),
            _ => None,
        }
    }
}

/// A here-document's body. It comes only after the end of its line, so the parser fills the cell after it has built the
/// command.
pub type Body = Rc<OnceCell<Word>>;

/// A simple command, such as `A=1 git log >out`.
#[derive(Debug, Default, Clone)]
pub struct Simple {
    pub assignments: Vec<(String, Word)>,
    pub words: Vec<Word>,
    /// The files that redirections read.
    pub inputs: Vec<Word>,
    /// The files that redirections write.
    pub outputs: Vec<Word>,
    /// Here-documents and here-strings. The last is stdin.
    pub bodies: Vec<Body>,
}

impl Simple {
    /// `rm` for `/bin/rm -r x`. Nothing if the first word is not [bare](Word::bare).
    pub fn program_name(&self) -> Option<&str> {
        self.words.first()?.bare().map(last_name)
    }
}

/// One command of a list. Control flow is reduced to whether a command may be skipped or repeated: the condition and
/// all the branches of an `if` are one [`Node::Optional`].
#[derive(Debug, Clone)]
pub enum Node {
    Simple(Simple),
    /// Runs in a copy of the shell, so that its `cd` and its assignments end with it.
    Subshell(Vec<Node>),
    /// Each stage runs in a copy of the shell, and reads what the one before it prints.
    Pipeline(Vec<Vec<Node>>),
    /// Follows `&&`, so it runs unless something fails.
    Conditional(Vec<Node>),
    /// Follows `||`, or is part of an `if` or a `case`.
    Optional(Vec<Node>),
    /// May run never, once or many times.
    Loop(Vec<Node>),
    /// Words that are expanded but not run, such as the list of a `for`, with the variable that they set.
    Data(Option<String>, Vec<Word>),
    Function(String, Rc<[Node]>),
}
