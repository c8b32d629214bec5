//! Piped or redirected input, which becomes part of a turn's prompt.

use std::io::{self, BufRead};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use clap::Args;

use super::console;
use super::options::PromptOptions;
use crate::error::{Context, Error, Result};
use crate::files::{self, Stdin};
use crate::process::Stopwatch;
use crate::text;
use crate::turn::{self, MAX_PROMPT_BYTES};

/// The vendors' own commands wait 3 s. This leaves time to start the turn within that.
const PATIENCE: Duration = Duration::from_millis(2900);
/// For input that has begun, where no `--timeout` is given.
const LONGEST_INPUT: Duration = Duration::from_secs(3600);
const UNREADABLE: &str = "cannot read the input on stdin";

#[derive(Args)]
pub struct StdinOptions {
    /// Wait for the input on stdin however long it takes [default: 3s for a pipe's first byte]
    #[arg(long)]
    stdin: bool,
    /// Add nothing from stdin to the prompt, and leave it unread
    #[arg(long, conflicts_with = "stdin")]
    no_stdin: bool,
}

#[derive(Default)]
pub struct Prompt {
    pub text: String,
    /// For a pipe that stayed open and silent: whether it has spoken since.
    pub late_input: Option<Arc<AtomicBool>>,
    left_file_alone: bool,
}

impl StdinOptions {
    /// The given prompt, and after a blank line the input.
    pub fn prompt(&self, given: &PromptOptions, timeout: Option<Duration>) -> Result<Prompt> {
        if self.no_stdin && given.is_on_stdin() {
            return Err(Error::refused("--no-stdin leaves `--prompt-file -` nothing to read").hint("leave one out"));
        }
        let text = given.text()?;
        let input = match files::stdin() {
            _ if self.no_stdin || given.is_on_stdin() => Prompt::default(),
            _ if self.stdin => read_all()?,
            Stdin::File { position: 0, .. } => read_all()?,
            Stdin::Pipe => read_pipe(timeout.unwrap_or(LONGEST_INPUT))?,
            // A file that is partly read belongs to the loop that we run in.
            Stdin::File { position, length } => Prompt { left_file_alone: position < length, ..Prompt::default() },
            Stdin::Device => Prompt::default(),
        };
        let text = match (text.trim(), input.text.trim()) {
            ("", "") if input.late_input.is_some() => {
                return Err(Error::refused("there is no prompt, and nothing came on stdin within 3s")
                    .hint("add --stdin to wait for it, or give --prompt TEXT"));
            }
            (_, "") => text,
            ("", _) => input.text,
            // `--prompt-file /dev/stdin` opens a redirected file a second time.
            (given, piped) if given == piped => text,
            _ => format!("{text}\n\n{}", input.text),
        };
        turn::check_prompt(&text)?;
        Ok(Prompt { text, ..input })
    }
}

fn read_all() -> Result<Prompt> {
    let text = files::read_text(io::stdin(), MAX_PROMPT_BYTES).or_refuse(UNREADABLE);
    let text = text.map_err(|error| error.hint("add --no-stdin to leave it out"))?;
    Ok(Prompt { text, ..Prompt::default() })
}

/// Waits briefly for the input to begin, and then for its end.
fn read_pipe(timeout: Duration) -> Result<Prompt> {
    let has_begun = Arc::new(AtomicBool::new(false));
    let (sender, whole) = mpsc::channel();
    let reports_beginning = has_begun.clone();
    thread::spawn(move || {
        let is_empty = io::stdin().lock().fill_buf().is_ok_and(<[u8]>::is_empty);
        reports_beginning.store(!is_empty, Ordering::SeqCst);
        let _ = sender.send(read_all());
    });
    let mut stopwatch = Stopwatch::start();
    let mut wait_until = |deadline: Duration| {
        while let Some(left) = deadline.checked_sub(stopwatch.elapsed()) {
            if let Ok(input) = whole.recv_timeout(left.min(Stopwatch::INTERVAL)) {
                return Some(input);
            }
        }
        None
    };
    if let Some(input) = wait_until(PATIENCE) {
        return input;
    }
    if !has_begun.load(Ordering::SeqCst) {
        return Ok(Prompt { late_input: Some(has_begun), ..Prompt::default() });
    }
    console::say("waiting for the end of the input on stdin");
    wait_until(timeout).unwrap_or_else(|| {
        Err(Error::refused(format!("the input on stdin did not end within {}", text::duration(timeout)))
            .hint("close the pipe, or add --stdin to wait longer, or --no-stdin to leave it out"))
    })
}

impl Prompt {
    /// Tells of input that the prompt may lack.
    pub fn warn_of_unread_input(&self, outcome: &mut turn::Outcome) {
        let warning = if self.left_file_alone {
            "stdin is a partly read file, so the prompt has nothing from it; --stdin adds the rest, and --no-stdin \
             leaves it without a word"
        } else if self.late_input.as_ref().is_some_and(|came| !came.load(Ordering::SeqCst)) {
            "stdin was open and silent for 3s, so the prompt has nothing from it; --stdin waits for it, and --no-stdin \
             skips the wait"
        } else {
            return;
        };
        console::explain("warning", warning, None);
        outcome.warnings.push(warning.into());
    }
}
