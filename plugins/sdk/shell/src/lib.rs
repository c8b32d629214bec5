//! What a shell command would run and write, as far as its text tells.

mod syntax;
mod walk;
mod words;
mod wrappers;

use launcher_sdk::hook::is_absolute;
use launcher_sdk::questions;
pub use words::Word;

/// The folders in which something may happen, or `None` if they cannot be told.
pub type Folders = Option<Vec<String>>;

#[derive(Default)]
pub struct Survey {
    /// The targets of redirects that write to a file.
    pub writes: Vec<(Word, Folders)>,
    /// Each program and its arguments, also inside a wrapper such as `env`.
    pub runs: Vec<(Vec<Word>, Folders)>,
}

/// Parses a command, and whatever it gives to another shell. The error says why that failed.
pub fn survey(command: &str, cwd: &str) -> Result<Survey, String> {
    let mut walker = walk::Walker::new(cwd);
    walker.script(command)?;
    Ok(Survey { writes: distinct(walker.survey.writes), runs: distinct(walker.survey.runs) })
}

/// Each costs a guard a question to the host.
fn distinct<T: Clone + Ord>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}

impl Word {
    /// The real path that it names from each folder, or `None` if that cannot be told.
    pub fn paths(&self, folders: &Folders) -> Option<Vec<String>> {
        match (self.literal, is_absolute(&self.text) || self.from_home) {
            (false, _) => None,
            // It is the shell's own on Windows, where no such path resolves.
            _ if self.text == "/dev/null" => Some(vec![self.text.clone()]),
            (true, true) => Some(vec![questions::resolve_path(&self.text).ok()?]),
            (true, false) => folders
                .as_ref()?
                .iter()
                .map(|folder| questions::resolve_path(&format!("{folder}/{}", self.text)).ok())
                .collect(),
        }
    }

    /// What follows its last slash.
    pub fn name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }
}
