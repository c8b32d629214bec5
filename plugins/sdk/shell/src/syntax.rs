//! As much of bash's syntax tree as tells what runs, where, and with which redirects.

use std::cell::OnceCell;
use std::rc::Rc;

pub type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
pub struct Chain {
    pub first: Pipeline,
    pub rest: Vec<(Link, Pipeline)>,
    pub background: bool,
}

pub enum Link {
    And,
    Or,
}

pub struct Pipeline {
    pub negated: bool,
    pub commands: Vec<Command>,
}

pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
}

pub enum Kind {
    Simple {
        assignments: Vec<RawWord>,
        words: Vec<RawWord>,
    },
    Group(List),
    Subshell(List),
    If {
        branches: Vec<Branch>,
        otherwise: List,
    },
    Case {
        words: Vec<RawWord>,
        arms: Vec<List>,
    },
    /// A `while` loop's condition is the start of its body.
    Loop {
        words: Vec<RawWord>,
        body: List,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
    /// `[[ ]]` or `(( ))`, which only expand their words.
    Test(Vec<RawWord>),
}

pub struct Branch {
    pub condition: List,
    pub body: List,
}

pub enum Redirect {
    Read(RawWord),
    Write(RawWord),
    /// `>&`, which takes a descriptor or a file.
    Duplicate(RawWord),
    HereString(RawWord),
    /// Filled in at the end of the line, where its body starts.
    HereDocument(Rc<OnceCell<RawWord>>),
}

/// A word before its expansion.
#[derive(Default)]
pub struct RawWord {
    pub parts: Vec<Part>,
    /// Whether it starts with a `~` that means the home folder.
    pub from_home: bool,
}

pub enum Part {
    Text(String),
    /// A variable, a sum or a pattern, and the commands inside it.
    Unknown {
        text: String,
        commands: Vec<List>,
    },
    /// `$( )` or backticks.
    Output(List),
    /// `<( )` or `>( )`.
    Process(List),
}

impl RawWord {
    pub fn push_text(&mut self, text: &str) {
        match self.parts.last_mut() {
            Some(Part::Text(last)) => last.push_str(text),
            _ => self.parts.push(Part::Text(text.into())),
        }
    }

    pub fn push_unknown(&mut self, text: &str) {
        self.parts.push(Part::Unknown { text: text.into(), commands: Vec::new() });
    }

    /// Its text without quotes, where the shell expands nothing.
    pub fn unexpanded(&self) -> String {
        let mut all = String::new();
        for part in &self.parts {
            if let Part::Text(text) | Part::Unknown { text, .. } = part {
                all.push_str(text);
            }
        }
        all
    }

    pub fn into_commands(self) -> Vec<List> {
        let mut all = Vec::new();
        for part in self.parts {
            match part {
                Part::Text(_) => {}
                Part::Unknown { commands, .. } => all.extend(commands),
                Part::Output(list) | Part::Process(list) => all.push(list),
            }
        }
        all
    }
}
