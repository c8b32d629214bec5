//! Redirects, and the bodies of here-documents.

use std::cell::OnceCell;
use std::rc::Rc;

use super::{Parser, ignore_syntax_error, is_name_character};
use crate::Result;
use crate::syntax::{RawWord, Redirect};

/// Each comes before those that it starts with.
const OPERATORS: [&str; 12] = ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];

pub struct PendingDocument {
    delimiter: String,
    strips_tabs: bool,
    expands: bool,
    body: Rc<OnceCell<RawWord>>,
}

impl Parser<'_> {
    pub(super) fn redirect(&mut self) -> Result<Option<Redirect>> {
        self.skip_blanks();
        let start = after_descriptor(self.rest);
        let Some(operator) = OPERATORS.into_iter().find(|operator| start.starts_with(operator)) else {
            return Ok(None);
        };
        if start.starts_with("<(") || start.starts_with(">(") {
            return Ok(None);
        }
        self.rest = &start[operator.len()..];
        let target_start = self.rest;
        let target = self.required_word()?;
        Ok(Some(match operator {
            "<<" | "<<-" => {
                let body = Rc::new(OnceCell::new());
                self.pending.push(PendingDocument {
                    delimiter: target.unexpanded(),
                    strips_tabs: operator == "<<-",
                    expands: !self.read_since(target_start).replace("\\\n", "").contains(['\'', '"', '\\']),
                    body: body.clone(),
                });
                Redirect::HereDocument(body)
            }
            "<<<" => Redirect::HereString(target),
            "<" | "<&" => Redirect::Read(target),
            ">&" => Redirect::Duplicate(target),
            _ => Redirect::Write(target),
        }))
    }

    /// Reads the bodies that follow the line that has just ended.
    pub(super) fn read_documents(&mut self) -> Result<()> {
        for document in std::mem::take(&mut self.pending) {
            let text = self.document_text(&document);
            let mut body = RawWord::default();
            if document.expands {
                ignore_syntax_error(Parser::new(&text, self.depth).expanding_text(&mut body, None))?;
            } else {
                body.push_text(&text);
            }
            document.body.get_or_init(|| body);
        }
        Ok(())
    }

    /// The end of the script does for a missing delimiter.
    fn document_text(&mut self, document: &PendingDocument) -> String {
        let mut text = String::new();
        while !self.rest.is_empty() {
            if document.strips_tabs {
                self.take_until(|character| character != '\t');
            }
            let start = self.rest;
            let line = self.document_line(document.expands);
            if line == document.delimiter {
                break;
            }
            // Inside `$( )`, bash also takes `EOF)` for the end.
            if self.in_substitution
                && let Some(after) = start.strip_prefix(&document.delimiter)
                && line.strip_prefix(&document.delimiter).is_some_and(|after| after.contains(')'))
            {
                self.rest = after;
                break;
            }
            text.push_str(&line);
            text.push('\n');
        }
        text
    }

    fn document_line(&mut self, joins_lines: bool) -> String {
        let mut line = String::new();
        loop {
            let piece = self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
            self.eat("\n");
            line.push_str(piece);
            let backslashes = piece.len() - piece.trim_end_matches('\\').len();
            if !joins_lines || backslashes.is_multiple_of(2) {
                return line;
            }
            line.pop();
        }
    }
}

/// Skips the `2` of `2>`, or the `{name}` of `{name}>`.
fn after_descriptor(text: &str) -> &str {
    let after = match text.strip_prefix('{') {
        Some(name) => name.trim_start_matches(is_name_character).strip_prefix('}').unwrap_or(text),
        None => text.trim_start_matches(|character: char| character.is_ascii_digit()),
    };
    if after.starts_with(['<', '>']) { after } else { text }
}
