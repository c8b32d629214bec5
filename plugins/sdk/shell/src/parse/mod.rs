//! Parses bash by recursive descent. It never backtracks, so its time is linear in the text.
//!
//! The parser crates that build for WebAssembly misread here-documents inside `$( )` or leave nested commands
//! unparsed, and their size is a cost on every tool call.

mod commands;
mod redirects;
mod words;

use crate::syntax::List;
use crate::{Result, TOO_DEEP};

/// Far beyond what people write, and well within the plugin's stack.
const MAX_DEPTH: usize = 40;

pub fn parse(script: &str) -> Result<List> {
    let mut list = List::new();
    Parser::new(script, 0).script(&mut list)?;
    Ok(list)
}

struct Parser<'a> {
    /// What has not been read yet.
    rest: &'a str,
    depth: usize,
    in_substitution: bool,
    /// Here-documents whose bodies start after this line.
    pending: Vec<redirects::PendingDocument>,
}

/// Whether a character ends a word unless it is quoted.
fn is_separator(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Bash parses backticks and here-documents only as it expands them. An error there ends just that expansion.
fn ignore_syntax_error(result: Result<()>) -> Result<()> {
    match result {
        Err(cause) if cause == TOO_DEEP => Err(cause),
        _ => Ok(()),
    }
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, depth: usize) -> Self {
        Self { rest: text, depth, in_substitution: false, pending: Vec::new() }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(TOO_DEEP.into());
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    /// Empty at the end of the text.
    fn take_character(&mut self) -> &'a str {
        self.take(self.peek().map_or(0, char::len_utf8))
    }

    fn take_until(&mut self, stops: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(stops).unwrap_or(self.rest.len()))
    }

    /// What has been read since `rest` was `start`.
    fn read_since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.rest.starts_with(text);
        if found {
            self.take(text.len());
        }
        found
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        let Some(after) = self.rest.strip_prefix(keyword) else { return false };
        after.is_empty() || after.starts_with(is_separator) || after.starts_with("\\\n")
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.at_keyword(keyword) && self.eat(keyword)
    }

    fn expect_keyword(&mut self, keyword: &str) -> Result<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.missing(keyword)) }
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.missing(text)) }
    }

    /// Skips spaces and a comment, up to the end of the line.
    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_until(|character| character == '\n');
        }
    }

    fn skip_lines(&mut self) -> Result<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_documents()?;
            self.skip_blanks();
        }
        Ok(())
    }

    fn missing(&self, text: &str) -> String {
        format!("a `{text}` is missing")
    }

    fn unexpected(&self) -> String {
        match self.peek() {
            None | Some('\n') => "a line ends too soon".into(),
            Some(_) => {
                let start: String = self.rest.chars().take_while(|&character| character != '\n').take(20).collect();
                format!("it has a syntax error at `{start}`")
            }
        }
    }
}
