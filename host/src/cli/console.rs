//! Stderr: messages, and on a terminal one line of progress below them.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use super::stderr::write;
use crate::config::Config;
use crate::error::Error;
use crate::event::Redactor;
use crate::text;
use crate::turn::{Audience, Notice};

#[derive(Default)]
struct Console {
    progress_shown: bool,
    /// Whether the answer has left the terminal's cursor inside a line.
    mid_line: bool,
    tool: Option<String>,
    retries: u32,
}

fn console() -> MutexGuard<'static, Console> {
    static CONSOLE: Mutex<Console> =
        Mutex::new(Console { progress_shown: false, mid_line: false, tool: None, retries: 0 });
    CONSOLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Console {
    fn erase_progress(&mut self) {
        if std::mem::take(&mut self.progress_shown) {
            write("\r\x1b[K");
        }
    }
}

/// An audience that is told of a turn here.
pub fn audience() -> Audience {
    Audience { notify: Box::new(notify), ticks: shows_progress(), ..Audience::default() }
}

fn shows_progress() -> bool {
    io::stderr().is_terminal() && crate::terminal::takes_sequences()
}

/// Prints a message, in which nothing can drive the terminal.
pub fn say(message: impl Display) {
    let mut console = console();
    console.erase_progress();
    let gap = if std::mem::take(&mut console.mid_line) && io::stderr().is_terminal() { "\n" } else { "" };
    write(&format!("{gap}launcher: {}\n", text::printable(&message.to_string())));
}

pub fn explain(label: impl Display, message: &str, hint: Option<&str>) {
    say(format_args!("{label}: {message}{}", hint.map(|hint| format!("\n  hint: {hint}")).unwrap_or_default()));
}

/// Asks a person, unless `--yes` was given. Anything but a yes is a refusal.
pub fn confirm(question: &str, yes: bool) -> Result<(), Error> {
    let mut answer = String::new();
    if !yes && io::stdin().is_terminal() {
        write(&format!("{question} [y/N] "));
        let _ = io::stdin().read_line(&mut answer);
    }
    let agreed = yes || ["y", "yes"].contains(&answer.trim().to_lowercase().as_str());
    agreed
        .then_some(())
        .ok_or_else(|| Error::refused("nothing was changed").hint("answer y at a terminal, or add --yes"))
}

/// For text that no host has seen, such as an early error, which may quote what the user typed.
pub fn redactor() -> &'static Redactor {
    static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
        let config = Config::load(None).or_else(|_| Config::of_plugin("", None));
        Redactor::new(&config.map(|config| config.settings.redact).unwrap_or_default())
    });
    &REDACTOR
}

pub fn redacted(error: Error) -> Error {
    redactor().redact_error(error)
}

/// The start of a text, printable and on one line.
pub fn one_line(text: &str, max_chars: usize) -> String {
    // Most texts fit, and then the configuration need not be read.
    if text.len() <= max_chars { text::single_line(text) } else { redactor().redact(text).one_line(max_chars) }
}

pub fn error(error: &Error) {
    explain("error", &error.message, error.hint.as_deref());
}

pub fn warning(error: &Error) {
    explain("warning", &error.message, error.hint.as_deref());
}

/// Writes part of an answer to the terminal that the progress line is on.
pub fn share_terminal(text: &str, write: impl FnOnce(&str) -> io::Result<()>) -> io::Result<()> {
    let mut before = console();
    before.erase_progress();
    // That keeps the progress line away, and the lock is not held while a stopped terminal blocks the write.
    before.mid_line = true;
    drop(before);
    let written = write(&text::printable(text));
    console().mid_line = !text.ends_with('\n');
    written
}

pub fn end_turn() {
    let mut console = console();
    console.erase_progress();
    *console = Console { mid_line: console.mid_line, ..Console::default() };
}

fn notify(notice: Notice) {
    match notice {
        Notice::Tool(tool) => console().tool = tool.map(String::from),
        Notice::Retry(message) => {
            console().retries += 1;
            say(message);
        }
        Notice::Warning(message) => explain("warning", message, None),
        Notice::Progress { .. } => {}
        Notice::Diagnostic(message) => say(message),
        Notice::Elapsed(elapsed) => {
            let mut console = console();
            if !console.mid_line {
                let mut parts = vec![format!("working {}:{:02}", elapsed.as_secs() / 60, elapsed.as_secs() % 60)];
                parts
                    .extend((console.retries > 0).then(|| text::counted(console.retries as usize, "retry", "retries")));
                parts.extend(console.tool.clone());
                // Wrapping is off meanwhile, so the terminal cuts the line at its own width.
                write(&format!("\r\x1b[K\x1b[?7l{}\x1b[?7h", parts.join(" · ")));
                console.progress_shown = true;
            }
        }
    }
}
