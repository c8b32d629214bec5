//! Words: their quotes, and the expansions inside them.

use std::mem;

use super::{Parser, ignore_syntax_error, is_name_character, is_separator};
use crate::Result;
use crate::syntax::{List, Part, RawWord};

/// How far to look for the `))` that tells a sum from two subshells. Without a limit, the time could be quadratic.
const MAX_SUM_BYTES: usize = 4096;

/// Whether a word, as it was written, sets a variable.
pub fn is_assignment(source: &str) -> bool {
    let after_name = source.trim_start_matches(is_name_character);
    let sets_an_element = after_name.starts_with('[') && (after_name.contains("]=") || after_name.contains("]+="));
    after_name.len() < source.len() && (after_name.starts_with('=') || after_name.starts_with("+=") || sets_an_element)
}

fn starts_quote_or_expansion(character: char) -> bool {
    matches!(character, '\\' | '\'' | '"' | '`' | '$')
}

/// Whether the text after a `((` is a sum. In `((cd a; ls) | wc)` it is not: the two close apart.
fn closes_as_sum(text: &str) -> bool {
    let mut open = 0;
    let mut quote = None;
    let mut bytes = text.bytes().take(MAX_SUM_BYTES);
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', None | Some(b'"')) => _ = bytes.next(),
            (_, Some(closing)) if byte == closing => quote = None,
            (b'\'' | b'"', None) => quote = Some(byte),
            (b'(', None) => open += 1,
            (b')', None) if open == 0 => return bytes.next() == Some(b')'),
            (b')', None) => open -= 1,
            _ => {}
        }
    }
    false
}

impl Parser<'_> {
    pub(super) fn required_word(&mut self) -> Result<RawWord> {
        self.word()?.ok_or_else(|| self.unexpected())
    }

    pub(super) fn word(&mut self) -> Result<Option<RawWord>> {
        self.skip_blanks();
        let start = self.rest;
        let mut word = RawWord { parts: Vec::new(), from_home: self.at_keyword("~") || start.starts_with("~/") };
        if !word.from_home && self.eat("~") {
            word.push_unknown("~");
        }
        while let Some(next) = self.peek() {
            if self.eat("<(") || self.eat(">(") {
                word.parts.push(Part::Process(self.substitution()?));
            } else if next == '(' && self.read_since(start).ends_with('=') {
                word.parts.push(self.array()?);
            } else if next == '(' && self.read_since(start).ends_with(['?', '*', '+', '@', '!']) {
                word.parts.push(self.enclosed("(", ")")?);
            } else if is_separator(next) {
                break;
            } else if starts_quote_or_expansion(next) {
                self.quote_or_expansion(&mut word)?;
            } else {
                let text = self.take_until(|character| is_separator(character) || starts_quote_or_expansion(character));
                if text.contains(['*', '?', '[', '{']) { word.push_unknown(text) } else { word.push_text(text) }
            }
        }
        Ok(if self.rest.len() < start.len() { Some(word) } else { None })
    }

    fn quote_or_expansion(&mut self, word: &mut RawWord) -> Result<()> {
        if self.eat("\\") {
            if !self.eat("\n") {
                word.push_text(self.take_character());
            }
            Ok(())
        } else if self.eat("'") {
            word.push_text(self.take_until(|character| character == '\''));
            self.expect("'")
        } else if self.eat("$'") {
            self.c_string(word)
        } else if self.eat("\"") || self.eat("$\"") {
            self.expanding_text(word, Some('"'))?;
            self.expect("\"")
        } else {
            self.expansion(word, false)
        }
    }

    /// The inside of double quotes, or with no closing quote a here-document's body.
    pub(super) fn expanding_text(&mut self, word: &mut RawWord, quote: Option<char>) -> Result<()> {
        let is_special = |character: char| matches!(character, '\\' | '$' | '`') || Some(character) == quote;
        loop {
            word.push_text(self.take_until(is_special));
            if self.rest.is_empty() || self.peek() == quote {
                return Ok(());
            }
            if !self.eat("\\") {
                self.expansion(word, quote.is_some())?;
            } else if self.rest.starts_with(is_special) {
                word.push_text(self.take_character());
            } else if !self.eat("\n") {
                word.push_text("\\");
            }
        }
    }

    /// The inside of `$' '`.
    fn c_string(&mut self, word: &mut RawWord) -> Result<()> {
        loop {
            word.push_text(self.take_until(|character| matches!(character, '\\' | '\'')));
            if !self.eat("\\") {
                return self.expect("'");
            }
            match self.take_character() {
                "n" => word.push_text("\n"),
                "t" => word.push_text("\t"),
                same @ ("\\" | "'" | "\"") => word.push_text(same),
                other => word.push_unknown(&format!("\\{other}")),
            }
        }
    }

    /// Reads what starts with a backtick or `$`.
    fn expansion(&mut self, word: &mut RawWord, in_double_quotes: bool) -> Result<()> {
        let start = self.rest;
        if self.eat("`") {
            word.parts.push(Part::Output(self.backticks(in_double_quotes)?));
            return Ok(());
        }
        self.expect("$")?;
        if let Some(sum) = self.arithmetic()? {
            word.parts.push(Part::Unknown { text: "$((…))".into(), commands: sum.into_commands() });
        } else if self.eat("(") {
            word.parts.push(Part::Output(self.substitution()?));
        } else if self.rest.starts_with("{ ") || self.rest.starts_with("{\n") {
            // Bash 5.3 has `${ command; }`.
            self.take_character();
            word.parts.push(Part::Output(self.list()?));
            self.expect("}")?;
        } else if self.rest.starts_with(['{', '[']) {
            let (open, close) = if self.peek() == Some('{') { ("{", "}") } else { ("[", "]") };
            word.push_unknown("$");
            word.parts.push(self.enclosed(open, close)?);
        } else if self.rest.starts_with(['$', '?', '!', '#', '*', '@', '-']) {
            self.take_character();
            word.push_unknown(self.read_since(start));
        } else if self.take_until(|character| !is_name_character(character)).is_empty() {
            word.push_text("$");
        } else {
            word.push_unknown(self.read_since(start));
        }
        Ok(())
    }

    /// The commands after `$(` or `<(`. Here-documents from before it wait for the end of the outer line.
    fn substitution(&mut self) -> Result<List> {
        let outer_documents = mem::take(&mut self.pending);
        let was_in_substitution = mem::replace(&mut self.in_substitution, true);
        let list = self.list()?;
        self.expect(")")?;
        self.in_substitution = was_in_substitution;
        let unfinished = mem::replace(&mut self.pending, outer_documents);
        self.pending.extend(unfinished);
        Ok(list)
    }

    fn backticks(&mut self, in_double_quotes: bool) -> Result<List> {
        let mut script = String::new();
        loop {
            script.push_str(self.take_until(|character| matches!(character, '\\' | '`')));
            if !self.eat("\\") {
                break;
            }
            let escaped = self.take_character();
            let loses_backslash = matches!(escaped, "\\" | "`" | "$") || in_double_quotes && escaped == "\"";
            if !loses_backslash {
                script.push('\\');
            }
            script.push_str(escaped);
        }
        self.expect("`")?;
        let mut list = List::new();
        ignore_syntax_error(Parser::new(&script, self.depth).script(&mut list))?;
        Ok(list)
    }

    /// Reads `(( ))`, if that is what comes next.
    pub(super) fn arithmetic(&mut self) -> Result<Option<RawWord>> {
        if !self.rest.strip_prefix("((").is_some_and(closes_as_sum) {
            return Ok(None);
        }
        Ok(Some(RawWord { parts: vec![self.enclosed("(", ")")?], from_home: false }))
    }

    /// Reads a pair of brackets, within which only quotes and expansions mean anything.
    fn enclosed(&mut self, open: &str, close: &str) -> Result<Part> {
        let start = self.rest;
        let mut inside = RawWord::default();
        let mut unclosed = 1;
        self.expect(open)?;
        while unclosed > 0 {
            if self.rest.starts_with(starts_quote_or_expansion) {
                self.nested(|parser| parser.quote_or_expansion(&mut inside))?;
                continue;
            }
            match self.take_character() {
                "" => return Err(self.missing(close)),
                // The first `}` ends a `${`.
                character if character == open && open != "{" => unclosed += 1,
                character if character == close => unclosed -= 1,
                _ => {}
            }
        }
        // A shell that is given this word gets the commands' output, and does not run them again.
        let commands = inside.into_commands();
        let text = if commands.is_empty() { self.read_since(start).into() } else { format!("{open}…{close}") };
        Ok(Part::Unknown { text, commands })
    }

    /// The `(a b)` of `name=(a b)`.
    fn array(&mut self) -> Result<Part> {
        let mut commands = Vec::new();
        self.expect("(")?;
        loop {
            self.skip_lines()?;
            let Some(element) = self.nested(Self::word)? else { break };
            commands.extend(element.into_commands());
        }
        self.expect(")")?;
        Ok(Part::Unknown { text: "(…)".into(), commands })
    }
}
