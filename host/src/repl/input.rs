//! Lines from a person, with editing and history, or from a pipe.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc as blocking;
use std::thread;

use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};
use tokio::sync::mpsc;

use crate::config::folders;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::Waiter;
use crate::terminal::RawMode;
use crate::turn::MAX_PROMPT_BYTES;

const HISTORY_LINES: usize = 1000;

/// Reads on a thread of its own, so that a signal is heard while it waits.
pub struct Input {
    wanted: blocking::Sender<()>,
    lines: mpsc::Receiver<io::Result<String>>,
    pub is_person: bool,
    editing: bool,
    _modes: RawMode,
}

impl Input {
    pub fn open(prompt: String) -> Result<Self> {
        let (is_person, modes) = (io::stdin().is_terminal(), RawMode::restore_only());
        let mut editor = is_person.then(editor).transpose().or_fail("cannot use the terminal")?;
        let history = is_person.then(|| folders::state("repl").ok()).flatten().map(|folder| folder.join("history"));
        let ((wanted, requests), (sender, lines)) = (blocking::channel(), mpsc::channel(1));
        thread::spawn(move || {
            if let Some((editor, history)) = editor.as_mut().zip(history.as_ref()) {
                let _ = editor.load_history(history);
            }
            for () in requests {
                let Some(line) = editor.as_mut().map_or_else(piped_line, |editor| edited_line(editor, &prompt)) else {
                    return;
                };
                if let Some((editor, history)) = editor.as_mut().zip(history.as_ref()) {
                    let _ = editor.append_history(history);
                }
                let _ = sender.blocking_send(line);
            }
        });
        Ok(Self { wanted, lines, is_person, editing: false, _modes: modes })
    }

    /// The next line, or `None` at the end of the input.
    pub fn line(&mut self, waiter: &mut Waiter) -> Result<Option<String>> {
        let _ = self.wanted.send(());
        self.editing = self.is_person;
        let line = waiter.wait(self.lines.recv()).map_err(Error::cancelled)?;
        self.editing = false;
        line.transpose().or_refuse("cannot read a line")
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        if self.editing {
            // The editor turned bracketed paste on, and will not get to turn it off.
            eprintln!("\x1b[?2004l");
        }
    }
}

fn editor() -> rustyline::Result<DefaultEditor> {
    let config = Config::builder().behavior(Behavior::PreferTerm).auto_add_history(true).history_ignore_space(true);
    DefaultEditor::with_config(config.max_history_size(HISTORY_LINES)?.build())
}

fn edited_line(editor: &mut DefaultEditor, prompt: &str) -> Option<io::Result<String>> {
    match editor.readline(prompt) {
        Ok(line) => Some(Ok(line)),
        Err(ReadlineError::Interrupted) => Some(Ok(String::new())),
        Err(ReadlineError::Eof) => None,
        Err(error) => Some(Err(io::Error::other(error))),
    }
}

fn piped_line() -> Option<io::Result<String>> {
    let mut line = Vec::new();
    match io::stdin().lock().take(MAX_PROMPT_BYTES + 1).read_until(b'\n', &mut line) {
        Ok(0) => None,
        read => Some(
            read.and_then(|_| files::read_text(&line[..], MAX_PROMPT_BYTES))
                .map(|line| line.trim_end_matches(['\r', '\n']).into()),
        ),
    }
}
