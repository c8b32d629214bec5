//! Looking at a screen by rows and cells.

use std::ops::Range;

use super::{AgentState, Attributes, Color, Observation, Screen};

/// One character on the screen.
#[derive(Clone, Copy)]
pub struct Cell {
    pub column: usize,
    pub character: char,
    pub foreground: Color,
    pub background: Color,
    pub attributes: Attributes,
}

impl Cell {
    pub fn is_blank(&self) -> bool {
        self.character.is_whitespace()
    }

    pub fn is(&self, attributes: Attributes) -> bool {
        self.attributes.contains(attributes)
    }
}

/// The latest OSC 7501 report.
#[derive(Clone, Copy, PartialEq)]
pub struct Status<'a>(&'a str);

impl<'a> Status<'a> {
    fn parse(sequence: &'a str) -> Option<Self> {
        sequence.strip_prefix("7501;").map(Self)
    }

    /// A field, such as `state` or `kind`.
    pub fn field(self, name: &str) -> &'a str {
        self.0.split(':').find_map(|field| field.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
    }

    pub fn state(self) -> Option<AgentState> {
        match self.field("state") {
            "idle" | "done" | "error" => Some(AgentState::Idle),
            "working" => Some(AgentState::Working),
            "blocked" => Some(AgentState::Blocked),
            _ => None,
        }
    }
}

impl Screen {
    /// The cursor's row and column.
    pub fn caret(&self) -> (usize, usize) {
        (self.cursor.row.into(), self.cursor.column.into())
    }

    /// A row's characters, from the left. A row past the last has none.
    pub fn cells(&self, row: usize) -> impl Iterator<Item = Cell> {
        self.rows.get(row).into_iter().flatten().flat_map(|run| {
            let step = usize::from(run.width) / run.text.chars().count().max(1);
            run.text.chars().enumerate().map(move |(index, character)| Cell {
                column: usize::from(run.column) + index * step,
                character,
                foreground: run.foreground,
                background: run.background,
                attributes: run.attributes,
            })
        })
    }

    pub fn cell(&self, row: usize, column: usize) -> Option<Cell> {
        self.cells(row).find(|cell| cell.column == column)
    }

    /// A row's text, without the spaces at its end.
    pub fn line(&self, row: usize) -> String {
        let mut line: String = self.rows.get(row).into_iter().flatten().map(|run| run.text.as_str()).collect();
        line.truncate(line.trim_end_matches(' ').len());
        line
    }

    /// The text of some rows, in lower case and with single spaces, for finding a phrase that may wrap.
    pub fn words(&self, rows: Range<usize>) -> String {
        let lines: Vec<String> = rows.take_while(|&row| row < self.rows.len()).map(|row| self.line(row)).collect();
        lines.iter().flat_map(|line| line.split_whitespace()).collect::<Vec<_>>().join(" ").to_ascii_lowercase()
    }

    /// The first of these lower-case phrases that some rows hold.
    pub fn phrase<'p>(&self, rows: Range<usize>, phrases: &[&'p str]) -> Option<&'p str> {
        let words = self.words(rows);
        phrases.iter().copied().find(|phrase| words.contains(phrase))
    }

    /// The rows from the top to the last that holds anything.
    pub fn used(&self) -> Range<usize> {
        0..(0..self.rows.len()).rfind(|&row| !self.line(row).is_empty()).map_or(0, |row| row + 1)
    }

    /// The last few rows that hold anything.
    pub fn bottom(&self, count: usize) -> Range<usize> {
        let end = self.used().end;
        end.saturating_sub(count)..end
    }

    /// Whether a row is a line of this character from edge to edge, although it may carry a label.
    pub fn is_rule(&self, row: usize, character: char) -> bool {
        let line = self.line(row);
        let reaches_edge =
            self.cells(row).any(|cell| cell.character == character && cell.column + 2 >= usize::from(self.columns));
        line.starts_with(character) && line.ends_with(character) && reaches_edge
    }

    /// The agent's own latest report. One about a subtask counts only while it blocks.
    pub fn status(&self) -> Option<Status<'_>> {
        let mut reports = self.status_sequences.iter().rev().filter_map(|sequence| Status::parse(sequence)).peekable();
        reports
            .next_if(|latest| latest.state() == Some(AgentState::Blocked))
            .or_else(|| reports.find(|report| report.field("id").is_empty()))
    }
}

impl Observation {
    /// Whether the agent has reported work since the last submit, however briefly.
    pub fn reported_work(&self) -> bool {
        let recent = self.screen.status_sequences.iter().rev().take(self.new_sequences as usize);
        recent.filter_map(|sequence| Status::parse(sequence)?.state()).any(|state| state == AgentState::Working)
    }
}
