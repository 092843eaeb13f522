//! A recursive-descent parser for bash's grammar of commands. `words.rs` reads the words.
//!
//! It is our own because agents commit with `-m "$(cat <<'EOF' … EOF)"`, and any message must parse. It must also give
//! the commands before a syntax error, since a shell runs those, and stay within fixed limits on any input.
//! A test holds it to `bash -n`.

use std::cell::OnceCell;
use std::rc::Rc;

use super::syntax::*;

pub const MAX_BYTES: usize = 1024 * 1024;
pub const MAX_NESTING: u32 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    Syntax,
    PastLimit,
}

pub type Result<T> = std::result::Result<T, Unreadable>;

/// A here-document whose `<<` has been read, and whose body starts after the end of the line.
pub(super) struct PendingBody {
    pub delimiter: String,
    /// The delimiter is unquoted, so the body's `$` and backquotes are expanded.
    pub expands: bool,
    pub strips_tabs: bool,
    pub body: Body,
}

pub(super) struct Parser<'a> {
    /// The text that has yet to be read.
    pub rest: &'a str,
    pub depth: u32,
    pub pending: Vec<PendingBody>,
}

/// The commands of `script`. If part of it cannot be read, those before that part: a shell runs them all the same.
pub fn parse(script: &str) -> (Vec<Node>, Option<Unreadable>) {
    let mut nodes = Vec::new();
    let mut parser = Parser::new(script, 0);
    let problem = if script.len() > MAX_BYTES {
        Err(Unreadable::PastLimit)
    } else {
        parser.whole(&mut nodes)
    };
    (nodes, problem.err())
}

pub(super) fn ends_word(c: char) -> bool {
    matches!(
        c,
        ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>'
    )
}

/// Whether `word` is a builtin whose arguments are assignments, as in `export A=1`.
pub(super) fn is_declaration(word: &str) -> bool {
    matches!(
        word,
        "export" | "local" | "declare" | "readonly" | "typeset"
    )
}

/// The word that ends a here-document. `source` is `target` as it was written: nothing in a delimiter is expanded, so
/// one that looks like an expansion is taken from there.
fn delimiter(target: &Word, source: &str) -> String {
    let mut delimiter = String::new();
    for part in &target.0 {
        match part {
            Part::Text { text, .. } => delimiter.push_str(text),
            _ => return source.replace(['"', '\''], ""),
        }
    }
    delimiter
}

/// The keywords that end a list of commands.
const CLOSERS: &[&str] = &["then", "elif", "else", "fi", "do", "done", "esac", "}"];
/// The redirection operators. The first that matches is taken, so each comes before those that it starts with.
const REDIRECTIONS: &[&str] = &[
    "<<<", "<<-", "<<", "&>>", "&>", ">>", ">|", ">&", "<&", "<>", ">", "<",
];

impl<'a> Parser<'a> {
    pub fn new(rest: &'a str, depth: u32) -> Self {
        Self {
            rest,
            depth,
            pending: Vec::new(),
        }
    }

    /// Parses all the rest of the text. On an error, `nodes` keeps the commands before it.
    pub fn whole(&mut self, nodes: &mut Vec<Node>) -> Result<()> {
        self.list_into(nodes)?;
        if self.rest.is_empty() {
            Ok(())
        } else {
            Err(Unreadable::Syntax)
        }
    }

    /// Consumes `text` if it comes next, and says whether it did.
    pub fn eat(&mut self, text: &str) -> bool {
        self.rest
            .strip_prefix(text)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(Unreadable::Syntax)
        }
    }

    pub fn nested<T>(&mut self, job: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(Unreadable::PastLimit);
        }
        self.depth += 1;
        let result = job(self);
        self.depth -= 1;
        result
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest
            .strip_prefix(keyword)
            .is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.blanks();
        self.at_keyword(keyword) && self.eat(keyword)
    }

    fn expect_keyword(&mut self, keyword: &str) -> Result<()> {
        if self.keyword(keyword) {
            Ok(())
        } else {
            Err(Unreadable::Syntax)
        }
    }

    /// Skips spaces, continued lines and a comment.
    fn blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
    }

    /// Skips blanks and newlines, and reads the pending here-documents after a newline.
    fn blank_lines(&mut self) -> Result<()> {
        self.blanks();
        while self.eat("\n") {
            self.bodies()?;
            self.blanks();
        }
        Ok(())
    }

    /// Parses commands up to whatever closes them, such as `)` or `fi`, which is left unread.
    pub fn list(&mut self) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        self.nested(|parser| parser.list_into(&mut nodes))?;
        Ok(nodes)
    }

    fn list_into(&mut self, nodes: &mut Vec<Node>) -> Result<()> {
        loop {
            self.blank_lines()?;
            let closes = [")", ";;", ";&"]
                .iter()
                .any(|text| self.rest.starts_with(text))
                || CLOSERS.iter().any(|word| self.at_keyword(word));
            if self.rest.is_empty() || closes {
                return Ok(());
            }
            let start = nodes.len();
            nodes.extend(self.pipeline()?);
            while let Some(operator) = ["&&", "||"].into_iter().find(|operator| self.eat(operator))
            {
                self.blank_lines()?;
                let next = self.pipeline()?;
                nodes.push(if operator == "&&" {
                    Node::Conditional(next)
                } else {
                    Node::Optional(next)
                });
            }
            if self.eat("&") {
                let background = nodes.split_off(start);
                nodes.push(Node::Subshell(background));
            } else if !self.rest.starts_with(";;") && !self.rest.starts_with(";&") {
                self.eat(";");
            }
        }
    }

    fn pipeline(&mut self) -> Result<Vec<Node>> {
        while self.keyword("!") || self.keyword("coproc") || self.bare_time() {}
        let mut stages = vec![self.command()?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.blank_lines()?;
            stages.push(self.command()?);
        }
        Ok(if stages.len() == 1 {
            stages.remove(0)
        } else {
            vec![Node::Pipeline(stages)]
        })
    }

    /// Consumes the keyword `time`, if it comes next. With options it is left to be read as the program of that name.
    fn bare_time(&mut self) -> bool {
        let has_options = self
            .rest
            .strip_prefix("time")
            .is_some_and(|rest| rest.trim_start_matches([' ', '\t']).starts_with('-'));
        !has_options && self.keyword("time")
    }

    /// Parses one command. The redirections of a compound one follow it as a [`Simple`] with no words.
    fn command(&mut self) -> Result<Vec<Node>> {
        let Some(mut nodes) = self.compound()? else {
            return self.simple();
        };
        let mut redirected = Simple::default();
        while self.redirection(&mut redirected)? {}
        nodes.push(Node::Simple(redirected));
        Ok(nodes)
    }

    fn compound(&mut self) -> Result<Option<Vec<Node>>> {
        self.blanks();
        let node = if let Some(arithmetic) = self.arithmetic()? {
            Node::Data(None, vec![arithmetic])
        } else if self.eat("(") {
            let nodes = self.list()?;
            self.expect(")")?;
            Node::Subshell(nodes)
        } else if self.keyword("{") {
            let nodes = self.list()?;
            return self.expect_keyword("}").map(|()| Some(nodes));
        } else if self.keyword("if") {
            let mut nodes = self.list()?;
            while self.keyword("then") || self.keyword("elif") || self.keyword("else") {
                nodes.extend(self.list()?);
            }
            self.expect_keyword("fi")?;
            Node::Optional(nodes)
        } else if self.keyword("while") || self.keyword("until") {
            let condition = self.list()?;
            self.loop_body(condition)?
        } else if self.keyword("for") || self.keyword("select") {
            self.for_loop()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("[[") {
            self.test()?
        } else if self.keyword("function") {
            self.blanks();
            let name = self.word()?;
            self.blanks();
            self.eat("()");
            self.function(&name)?
        } else {
            return Ok(None);
        };
        Ok(Some(vec![node]))
    }

    fn loop_body(&mut self, mut nodes: Vec<Node>) -> Result<Node> {
        self.blank_lines()?;
        let closer = if self.keyword("{") {
            "}"
        } else {
            self.expect_keyword("do").map(|()| "done")?
        };
        nodes.extend(self.list()?);
        self.expect_keyword(closer)?;
        Ok(Node::Loop(nodes))
    }

    fn for_loop(&mut self) -> Result<Node> {
        self.blanks();
        let head = match self.arithmetic()? {
            Some(arithmetic) => Node::Data(None, vec![arithmetic]),
            None => {
                let variable = self.word()?.bare().map(str::to_owned);
                self.blank_lines()?;
                let items = match self.keyword("in") {
                    true => self.words()?,
                    false => Vec::new(),
                };
                Node::Data(variable, items)
            }
        };
        self.blanks();
        self.eat(";");
        self.loop_body(vec![head])
    }

    fn words(&mut self) -> Result<Vec<Word>> {
        let mut words = Vec::new();
        while self.at_word() {
            words.push(self.word()?);
        }
        Ok(words)
    }

    fn at_word(&mut self) -> bool {
        self.blanks();
        self.rest.starts_with(|c| !ends_word(c))
            || self.rest.starts_with("<(")
            || self.rest.starts_with(">(")
    }

    fn case(&mut self) -> Result<Node> {
        self.blanks();
        let mut nodes = vec![Node::Data(None, vec![self.word()?])];
        self.blank_lines()?;
        self.expect_keyword("in")?;
        loop {
            self.blank_lines()?;
            if self.keyword("esac") {
                return Ok(Node::Optional(nodes));
            }
            self.eat("(");
            nodes.push(Node::Data(None, self.words()?));
            while self.eat("|") {
                nodes.push(Node::Data(None, self.words()?));
            }
            self.expect(")")?;
            nodes.extend(self.list()?);
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
        }
    }

    /// Parses the rest of `[[ … ]]`, inside which the shell's operators are only data.
    fn test(&mut self) -> Result<Node> {
        let mut words = Vec::new();
        while !self.keyword("]]") {
            if self.at_word() {
                words.push(self.word()?);
            } else {
                self.rest = self.rest.get(1..).ok_or(Unreadable::Syntax)?;
            }
        }
        Ok(Node::Data(None, words))
    }

    fn function(&mut self, name: &Word) -> Result<Node> {
        self.blank_lines()?;
        let body = self.nested(Self::command)?;
        Ok(Node::Function(
            name.bare().unwrap_or_default().to_owned(),
            body.into(),
        ))
    }

    fn simple(&mut self) -> Result<Vec<Node>> {
        let (mut simple, before) = (Simple::default(), self.rest.len());
        loop {
            if self.redirection(&mut simple)? {
                continue;
            }
            if !self.at_word() {
                break;
            }
            // Assignments come before the program's name, or after that of a builtin such as `export`.
            let may_assign = simple
                .words
                .first()
                .is_none_or(|first| first.bare().is_some_and(is_declaration));
            match self.assignment_name().filter(|_| may_assign) {
                Some((name, rest)) => {
                    self.rest = rest;
                    simple.assignments.push((name, self.assigned_value()?));
                }
                None => simple.words.push(self.word()?),
            }
        }
        if let ([name], true) = (&simple.words[..], self.rest.starts_with('(')) {
            self.eat("(");
            self.blanks();
            self.expect(")")?;
            return Ok(vec![self.function(name)?]);
        }
        if self.rest.len() == before || self.rest.starts_with('(') {
            Err(Unreadable::Syntax)
        } else {
            Ok(vec![Node::Simple(simple)])
        }
    }

    /// If `NAME=`, `NAME+=` or `NAME[i]=` comes next, the text before and after its `=`. The name keeps its `+` or
    /// `[i]`, by which `assign` knows that the value is not the variable's whole one.
    fn assignment_name(&self) -> Option<(String, &'a str)> {
        let end = self
            .rest
            .find(|c: char| !c.is_ascii_alphanumeric() && !"_[]+".contains(c))?;
        let (name, rest) = self.rest.split_at(end);
        if !manifest_schema::is_variable_name(name.split(['[', '+']).next()?) {
            return None;
        }
        Some((name.to_owned(), rest.strip_prefix('=')?))
    }

    /// Parses the value after an assignment's `=`. An array, `(a b)`, counts as computed.
    fn assigned_value(&mut self) -> Result<Word> {
        if !self.eat("(") {
            return if self.rest.starts_with(|c| !ends_word(c)) {
                self.word()
            } else {
                Ok(Word::default())
            };
        }
        let mut items = Vec::new();
        while !self.eat(")") {
            let before = self.rest.len();
            items.extend(self.words()?);
            self.blank_lines()?;
            if self.rest.len() == before {
                return Err(Unreadable::Syntax);
            }
        }
        Ok(Word(vec![Part::Computed {
            commands: vec![Node::Data(None, items)],
            quoted: false,
        }]))
    }

    /// Parses a redirection into `simple`, if one comes next, and says whether it did.
    fn redirection(&mut self, simple: &mut Simple) -> Result<bool> {
        self.blanks();
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let operator = REDIRECTIONS
            .iter()
            .find(|operator| rest.starts_with(**operator));
        let Some(&operator) =
            operator.filter(|_| !rest.starts_with("<(") && !rest.starts_with(">("))
        else {
            return Ok(false);
        };
        self.rest = &rest[operator.len()..];
        if !self.at_word() {
            return Err(Unreadable::Syntax);
        }
        let start = self.rest;
        let target = self.word()?;
        match operator {
            "<<<" => simple.bodies.push(Rc::new(OnceCell::from(target))),
            "<<" | "<<-" => {
                let source = &start[..start.len() - self.rest.len()];
                let body = Body::default();
                simple.bodies.push(body.clone());
                self.pending.push(PendingBody {
                    delimiter: delimiter(&target, source),
                    expands: !source.contains(['\'', '"', '\\']),
                    strips_tabs: operator == "<<-",
                    body,
                });
            }
            // `>&2` and `>&-` are about a descriptor.
            ">&" | "<&"
                if target
                    .bare()
                    .is_some_and(|it| it == "-" || it.parse::<u8>().is_ok()) => {}
            "<" | "<&" => simple.inputs.push(target),
            _ => simple.outputs.push(target),
        }
        Ok(true)
    }
}
