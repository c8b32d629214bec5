//! What a shell command would run and write, as far as its text tells.

mod parse;
mod paths;
mod places;
mod streams;
mod syntax;
mod walk;
mod wrappers;

use std::collections::BTreeSet;

pub use paths::is_device;

const TOO_DEEP: &str = "it is nested too deeply";

/// The error says why a command cannot be read.
type Result<T> = std::result::Result<T, String>;

/// The folders in which something may happen, or `None` if they cannot be told.
pub type Folders = Option<Vec<String>>;

#[derive(Default)]
pub struct Survey {
    /// The targets of redirects that write.
    pub writes: Vec<(Word, Folders)>,
    /// Each program and its arguments, also inside a wrapper such as `env`.
    pub runs: Vec<(Vec<Word>, Folders)>,
}

/// A word with its quotes removed.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word {
    /// A variable is left as it was written, and a command's unknown output is `$(…)`.
    pub text: String,
    /// Whether the shell would use the text as it is.
    pub literal: bool,
    from_home: bool,
}

/// Parses a command, and whatever it gives to another shell. The error says why that failed.
pub fn survey(command: &str, cwd: &str) -> Result<Survey> {
    let survey = walk::survey(command, cwd)?;
    Ok(Survey { writes: distinct(survey.writes), runs: distinct(survey.runs) })
}

/// Each costs a guard a question to the host.
fn distinct<T: Clone + Ord>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}

impl Word {
    /// The real path that it names from each folder, or `None` if that cannot be told. A device keeps its name.
    pub fn paths(&self, folders: &Folders) -> Option<Vec<String>> {
        if !self.literal {
            return None;
        }
        if is_device(&self.text) {
            return Some(vec![self.text.clone()]);
        }
        if self.is_absolute() {
            return Some(vec![paths::real(&self.text)?]);
        }
        folders.as_ref()?.iter().map(|folder| paths::real(&format!("{folder}/{}", self.text))).collect()
    }

    /// What follows its last slash.
    pub fn name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }

    fn is_absolute(&self) -> bool {
        self.from_home || launcher_sdk::hook::is_absolute(&self.text)
    }
}
