//! The words of a shell program: quotes, expansions and here-documents.

use super::parser::{Parser, PendingBody, Result, Unreadable, ends_word};
use super::syntax::*;

impl Parser<'_> {
    fn next_char(&mut self) -> Result<char> {
        let c = self.rest.chars().next().ok_or(Unreadable::Syntax)?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    pub fn word(&mut self) -> Result<Word> {
        let mut word = Word::default();
        loop {
            let extended_glob = ["?(", "*(", "+(", "@(", "!("]
                .iter()
                .any(|start| self.rest.starts_with(start));
            if self.eat("<(") || self.eat(">(") {
                word.0.push(self.substitution(true)?);
            } else if extended_glob {
                self.rest = &self.rest[2..];
                word.0.push(self.computed_up_to('(', ')', false)?);
            } else if self.rest.starts_with(|c| !ends_word(c)) {
                self.unquoted_piece(&mut word)?;
            } else {
                return Ok(word);
            }
        }
    }

    fn unquoted_piece(&mut self, word: &mut Word) -> Result<()> {
        if self.eat("$'") {
            return self.escaped_string(word);
        }
        if self.eat("\"") || self.eat("$\"") {
            return self.expanding_text(word, Some('"'));
        }
        match self.next_char()? {
            '\\' if self.eat("\n") || self.rest.is_empty() => {}
            '\\' => word.push_text(self.next_char()?, true),
            '\'' => {
                let (text, rest) = self.rest.split_once('\'').ok_or(Unreadable::Syntax)?;
                word.0.push(Part::Text {
                    text: text.to_owned(),
                    quoted: true,
                });
                self.rest = rest;
            }
            c => self.expansion_or_text(c, word, false)?,
        }
        Ok(())
    }

    /// The inside of double quotes, or with no `closer` the body of a here-document.
    fn expanding_text(&mut self, word: &mut Word, closer: Option<char>) -> Result<()> {
        word.0.push(Part::Text {
            text: String::new(),
            quoted: true,
        });
        while closer.is_some() || !self.rest.is_empty() {
            match self.next_char()? {
                c if Some(c) == closer => break,
                '\\' if self.eat("\n") => {}
                '\\' if self
                    .rest
                    .starts_with(|c| matches!(c, '$' | '`' | '\\') || Some(c) == closer) =>
                {
                    word.push_text(self.next_char()?, true)
                }
                c => self.expansion_or_text(c, word, true)?,
            }
        }
        Ok(())
    }

    fn expansion_or_text(&mut self, c: char, word: &mut Word, quoted: bool) -> Result<()> {
        let part = match c {
            '`' => Some(self.backquoted(quoted)?),
            '$' => self.dollar(quoted)?,
            _ => None,
        };
        match part {
            Some(part) => word.0.push(part),
            None => word.push_text(c, quoted),
        }
        Ok(())
    }

    /// Parses the expansion after a `$`. `None` if the `$` is only text.
    fn dollar(&mut self, quoted: bool) -> Result<Option<Part>> {
        if let Some(arithmetic) = self.arithmetic()? {
            return Ok(Some(Part::Computed {
                commands: vec![Node::Data(None, vec![arithmetic])],
                quoted: true,
            }));
        }
        if self.eat("(") {
            return self.substitution(quoted).map(Some);
        }
        let braced = self.eat("{");
        let length = match self.rest.chars().next() {
            Some(c) if c.is_ascii_digit() || "@*#?$!-".contains(c) => 1,
            _ => self
                .rest
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(self.rest.len()),
        };
        let (name, rest) = self.rest.split_at(length);
        if braced
            && !name.is_empty()
            && let Some(rest) = rest.strip_prefix(":-").or(rest.strip_prefix('-'))
        {
            self.rest = rest;
            let fallback = self.word_up_to('{', '}', quoted)?;
            return Ok(Some(Part::WithFallback {
                name: name.to_owned(),
                fallback,
                quoted,
            }));
        }

        match (braced, rest.strip_prefix('}')) {
            (true, Some(rest)) => self.rest = rest,
            (true, None) => return self.computed_up_to('{', '}', quoted).map(Some),
            (false, _) if name.is_empty() => return Ok(None),
            (false, _) => self.rest = rest,
        }
        Ok(Some(Part::Parameter {
            name: name.to_owned(),
            quoted,
        }))
    }

    /// Parses the commands after `$(`, `<(` or `>(`, and their closing parenthesis.
    fn substitution(&mut self, quoted: bool) -> Result<Part> {
        // A here-document that is pending outside starts only after the outer line.
        let outer = std::mem::take(&mut self.pending);
        let commands = self.list()?;
        self.pending.splice(..0, outer);
        self.expect(")")
            .map(|()| Part::Computed { commands, quoted })
    }

    fn computed_up_to(&mut self, open: char, close: char, quoted: bool) -> Result<Part> {
        let inner = self.word_up_to(open, close, quoted)?;
        Ok(Part::Computed {
            commands: vec![Node::Data(None, vec![inner])],
            quoted,
        })
    }

    /// Reads to the `close` that ends an expansion, keeping the substitutions on the way.
    fn word_up_to(&mut self, open: char, close: char, quoted: bool) -> Result<Word> {
        self.nested(|parser| {
            let (mut inner, mut depth) = (Word::default(), 0_usize);
            loop {
                match parser.rest.chars().next() {
                    Some(c) if c == close && depth == 0 => break,
                    Some(c) if c == close => depth -= 1,
                    Some(c) if c == open && open != '{' => depth += 1,
                    _ => {}
                }
                // Within double quotes, single quotes do not stop a substitution.
                if !(quoted && parser.eat("'")) {
                    parser.unquoted_piece(&mut inner)?;
                }
            }
            parser.next_char()?;
            Ok(inner)
        })
    }

    /// Parses `((…))`, if it comes next. As in bash, `((a) )` and `((a); b)` are subshells instead, since their
    /// parentheses do not close together.
    pub fn arithmetic(&mut self) -> Result<Option<Word>> {
        let Some(inside) = self.rest.strip_prefix("((") else {
            return Ok(None);
        };
        let mut depth = 1;
        let closes = |c: char| {
            match c {
                '(' => depth += 1,
                ')' => depth -= 1,
                _ => {}
            }
            depth == 0
        };
        let Some(end) = inside
            .find(closes)
            .filter(|end| inside[end + 1..].starts_with(')'))
        else {
            return Ok(None);
        };
        let mut word = Word::default();
        Parser::new(&inside[..end], self.depth)
            .nested(|parser| parser.expanding_text(&mut word, None))?;
        self.rest = &inside[end + 2..];
        Ok(Some(word))
    }

    fn backquoted(&mut self, quoted: bool) -> Result<Part> {
        let mut script = String::new();
        loop {
            match self.next_char()? {
                '`' => break,
                '\\' if self
                    .rest
                    .starts_with(|c| matches!(c, '$' | '`' | '\\') || (quoted && c == '"')) =>
                {
                    script.push(self.next_char()?)
                }
                c => script.push(c),
            }
        }
        let mut commands = Vec::new();
        Parser::new(&script, self.depth).nested(|parser| parser.whole(&mut commands))?;
        Ok(Part::Computed { commands, quoted })
    }

    /// Parses the rest of a `$'…'` string.
    fn escaped_string(&mut self, word: &mut Word) -> Result<()> {
        word.0.push(Part::Text {
            text: String::new(),
            quoted: true,
        });
        loop {
            let c = match self.next_char()? {
                '\'' => return Ok(()),
                '\\' if self.rest.starts_with(|c: char| c.is_digit(8)) => self.code_point(8, 3),
                '\\' => match self.next_char()? {
                    'x' => self.code_point(16, 2),
                    'u' => self.code_point(16, 4),
                    'U' => self.code_point(16, 8),
                    'n' => '\n',
                    't' => '\t',
                    'r' => '\r',
                    escaped => escaped,
                },
                c => c,
            };
            word.push_text(c, true);
        }
    }

    /// Reads the character that up to `most` digits encode. One that is not valid counts as computed.
    fn code_point(&mut self, radix: u32, most: usize) -> char {
        let digits = self
            .rest
            .chars()
            .take(most)
            .take_while(|c| c.is_digit(radix));
        let (digits, rest) = self.rest.split_at(digits.count());
        self.rest = rest;
        u32::from_str_radix(digits, radix)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or(crate::classify::DYNAMIC)
    }

    /// Reads the bodies of the here-documents of the line that has just ended.
    pub fn bodies(&mut self) -> Result<()> {
        for pending in std::mem::take(&mut self.pending) {
            let text = self.body_text(&pending);
            let mut word = Word::default();
            if pending.expands {
                Parser::new(&text, self.depth)
                    .nested(|parser| parser.expanding_text(&mut word, None))?;
            } else {
                word.0.push(Part::Text { text, quoted: true });
            }
            pending.body.get_or_init(|| word);
        }
        Ok(())
    }

    /// Reads the lines of one here-document, and the line that ends it.
    fn body_text(&mut self, pending: &PendingBody) -> String {
        let mut text = String::new();
        // bash lets `EOF)` end both the document and its substitution, if no proper end follows. This is the length of
        // the text before the first such line, and what comes after its delimiter.
        let mut loose_end = None;
        while !self.rest.is_empty() {
            let start = if pending.strips_tabs {
                self.rest.trim_start_matches('\t')
            } else {
                self.rest
            };
            let (line, rest) = start.split_once('\n').unwrap_or((start, ""));
            if self.depth > 0
                && let Some(tail) = line.strip_prefix(&pending.delimiter)
                && tail.starts_with(')')
            {
                loose_end.get_or_insert((text.len(), &start[pending.delimiter.len()..]));
            }
            self.rest = rest;
            if line == pending.delimiter {
                return text;
            }
            text.extend([line, "\n"]);
        }

        if let Some((length, rest)) = loose_end {
            text.truncate(length);
            self.rest = rest;
        }
        text
    }
}
