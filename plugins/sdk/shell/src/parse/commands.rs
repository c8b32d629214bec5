//! Lists, pipelines, and simple and compound commands.

use std::rc::Rc;

use super::words::is_assignment;
use super::{Parser, is_name_character};
use crate::Result;
use crate::syntax::{Branch, Chain, Command, Kind, Link, List, Pipeline, RawWord};

const CLOSING_KEYWORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
const CASE_ARM_ENDS: [&str; 3] = [";;&", ";;", ";&"];

impl Parser<'_> {
    /// Reads the whole text. After an error, `list` has what came before it.
    pub(super) fn script(&mut self, list: &mut List) -> Result<()> {
        self.extend_list(list)?;
        if self.rest.is_empty() { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn list(&mut self) -> Result<List> {
        let mut list = List::new();
        self.extend_list(&mut list)?;
        Ok(list)
    }

    fn list_until(&mut self, keyword: &str) -> Result<List> {
        let list = self.list()?;
        self.expect_keyword(keyword)?;
        Ok(list)
    }

    fn extend_list(&mut self, list: &mut List) -> Result<()> {
        self.skip_lines()?;
        while !self.at_end_of_list() {
            let mut chain = self.chain()?;
            if !self.at_end_of_list() {
                chain.background = self.eat("&");
                if !chain.background && !self.eat(";") && self.peek() != Some('\n') {
                    return Err(self.unexpected());
                }
            }
            list.push(chain);
            self.skip_lines()?;
        }
        Ok(())
    }

    fn at_end_of_list(&self) -> bool {
        matches!(self.peek(), None | Some(')'))
            || CASE_ARM_ENDS.iter().any(|end| self.rest.starts_with(end))
            || CLOSING_KEYWORDS.iter().any(|keyword| self.at_keyword(keyword))
    }

    fn chain(&mut self) -> Result<Chain> {
        let mut chain = Chain { first: self.pipeline()?, rest: Vec::new(), background: false };
        loop {
            let link = if self.eat("&&") {
                Link::And
            } else if self.eat("||") {
                Link::Or
            } else {
                return Ok(chain);
            };
            self.skip_lines()?;
            chain.rest.push((link, self.pipeline()?));
        }
    }

    fn pipeline(&mut self) -> Result<Pipeline> {
        let mut negated = false;
        loop {
            if self.eat_keyword("!") {
                negated = !negated;
            } else if self.eat_keyword("time") {
                self.eat_keyword("-p");
            } else {
                break;
            }
        }
        let mut commands = vec![self.nested(Self::command)?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            commands.push(self.nested(Self::command)?);
        }
        Ok(Pipeline { negated, commands })
    }

    fn command(&mut self) -> Result<Command> {
        let Some(kind) = self.compound()? else { return self.simple() };
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Command { kind, redirects })
    }

    fn simple(&mut self) -> Result<Command> {
        let mut assignments = Vec::new();
        let mut words = Vec::new();
        let mut redirects = Vec::new();
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
                continue;
            }
            let start = self.rest;
            let Some(word) = self.word()? else { break };
            if words.is_empty() && is_assignment(self.read_since(start)) {
                assignments.push(word);
            } else {
                words.push(word);
            }
        }
        let kind = match &words[..] {
            [] if assignments.is_empty() && redirects.is_empty() => return Err(self.unexpected()),
            [name] if self.eat_empty_parentheses() => self.function(name)?,
            _ => Kind::Simple { assignments, words },
        };
        Ok(Command { kind, redirects })
    }

    fn compound(&mut self) -> Result<Option<Kind>> {
        self.skip_blanks();
        let kind = if let Some(sum) = self.arithmetic()? {
            Kind::Test(vec![sum])
        } else if self.eat("(") {
            let list = self.list()?;
            self.expect(")")?;
            Kind::Subshell(list)
        } else if self.eat_keyword("{") {
            Kind::Group(self.list_until("}")?)
        } else if self.eat_keyword("[[") {
            self.test()?
        } else if self.eat_keyword("if") {
            self.if_clause()?
        } else if self.eat_keyword("case") {
            self.case_clause()?
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.for_loop()?
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            let mut body = self.list_until("do")?;
            body.extend(self.list_until("done")?);
            Kind::Loop { words: Vec::new(), body }
        } else if self.eat_keyword("function") {
            let name = self.required_word()?;
            self.eat_empty_parentheses();
            self.function(&name)?
        } else if self.eat_keyword("coproc") {
            self.coprocess()?
        } else {
            return Ok(None);
        };
        Ok(Some(kind))
    }

    fn eat_empty_parentheses(&mut self) -> bool {
        self.skip_blanks();
        let inside = self.rest.strip_prefix('(').map(|inside| inside.trim_start_matches([' ', '\t']));
        let Some(after) = inside.and_then(|inside| inside.strip_prefix(')')) else { return false };
        self.rest = after;
        true
    }

    fn function(&mut self, name: &RawWord) -> Result<Kind> {
        self.skip_lines()?;
        Ok(Kind::Function { name: name.unexpanded(), body: Rc::new(self.nested(Self::command)?) })
    }

    fn coprocess(&mut self) -> Result<Kind> {
        self.skip_blanks();
        let after_name = self.rest.trim_start_matches(is_name_character);
        if after_name.starts_with(" { ") || after_name.starts_with(" (") {
            self.rest = after_name;
        }
        let first = Pipeline { negated: false, commands: vec![self.nested(Self::command)?] };
        Ok(Kind::Subshell(vec![Chain { first, rest: Vec::new(), background: true }]))
    }

    fn test(&mut self) -> Result<Kind> {
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_keyword("]]") {
                return Ok(Kind::Test(words));
            }
            if self.rest.is_empty() {
                return Err(self.missing("]]"));
            }
            match self.word()? {
                Some(word) => words.push(word),
                // An operator, or a part of a regular expression, in which `#` starts no comment.
                None => {
                    self.take_character();
                    self.take_until(|character| character != '#');
                }
            }
        }
    }

    fn if_clause(&mut self) -> Result<Kind> {
        let mut branches = Vec::new();
        loop {
            let condition = self.list_until("then")?;
            branches.push(Branch { condition, body: self.list()? });
            if !self.eat_keyword("elif") {
                break;
            }
        }
        let otherwise = if self.eat_keyword("else") { self.list()? } else { List::new() };
        self.expect_keyword("fi")?;
        Ok(Kind::If { branches, otherwise })
    }

    fn case_clause(&mut self) -> Result<Kind> {
        let mut words = vec![self.required_word()?];
        let mut arms = Vec::new();
        self.skip_lines()?;
        self.expect_keyword("in")?;
        self.skip_lines()?;
        while !self.eat_keyword("esac") {
            self.eat("(");
            loop {
                words.push(self.required_word()?);
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")")?;
            arms.push(self.list()?);
            if !CASE_ARM_ENDS.iter().any(|end| self.eat(end)) {
                self.expect_keyword("esac")?;
                break;
            }
            self.skip_lines()?;
        }
        Ok(Kind::Case { words, arms })
    }

    fn for_loop(&mut self) -> Result<Kind> {
        let mut words = Vec::new();
        self.skip_blanks();
        if let Some(sums) = self.arithmetic()? {
            words.push(sums);
        } else {
            self.required_word()?;
            self.skip_lines()?;
            if self.eat_keyword("in") {
                while let Some(word) = self.word()? {
                    words.push(word);
                }
            }
        }
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.eat_keyword("{") {
            return Ok(Kind::Loop { words, body: self.list_until("}")? });
        }
        self.expect_keyword("do")?;
        Ok(Kind::Loop { words, body: self.list_until("done")? })
    }
}
