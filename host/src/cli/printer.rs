//! Stdout: answers, results and tables.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::thread;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::console;
use crate::error::{Error, Result};
use crate::process::{self, Waiter};
use crate::text;
use crate::turn::{Class, Outcome};

/// Writes on a thread of its own, so that a stalled reader cannot hold off a timeout or Ctrl-C.
pub struct Printer {
    sender: mpsc::Sender<String>,
    finished: oneshot::Receiver<io::Result<()>>,
}

impl Printer {
    /// With `verbatim`, an answer that is not going to a terminal gets no final line end added.
    pub fn start(verbatim: bool) -> Self {
        let ((sender, mut receiver), (done, finished)) = (mpsc::channel::<String>(2), oneshot::channel());
        thread::spawn(move || {
            let mut print = || {
                let (terminal, mut mid_line) = (io::stdout().is_terminal(), false);
                let mut stdout = crate::files::raw_stdout();
                let mut print = |text: &str| match terminal {
                    true => console::share_terminal(text, |text| stdout.write_all(text.as_bytes())),
                    false => stdout.write_all(text.as_bytes()),
                };
                while let Some(text) = receiver.blocking_recv() {
                    if !text.is_empty() {
                        mid_line = !text.ends_with('\n');
                        print(&text)?;
                    }
                }
                if mid_line && (terminal || !verbatim) { print("\n") } else { Ok(()) }
            };
            let _ = done.send(print());
        });
        Self { sender, finished }
    }

    pub fn sender(&self) -> mpsc::Sender<String> {
        self.sender.clone()
    }

    /// Prints whatever text the outcome holds, and waits until all is written. A failure to do so changes the outcome.
    pub fn finish(self, waiter: &mut Waiter, outcome: &mut Outcome, print_held: bool) {
        let Self { sender, finished } = self;
        // After a cancel or a timeout, a reader that has stalled is given only a moment.
        let patience = match outcome.class {
            Class::Cancelled => Duration::from_millis(200),
            Class::Timeout => Duration::from_secs(2),
            _ => Duration::MAX,
        };
        let mut wait = |future: std::pin::Pin<&mut dyn Future<Output = io::Result<()>>>| match waiter
            .wait(async { tokio::time::timeout(patience, future).await })
        {
            Ok(result) => {
                result.unwrap_or_else(|_| Err(io::Error::new(io::ErrorKind::TimedOut, "it is not being read")))
            }
            Err(signal) => Err(io::Error::new(io::ErrorKind::Interrupted, format!("stopped by {signal}"))),
        };
        let mut sent = Ok(());
        if print_held {
            // If the thread has stopped taking text, it has the reason.
            sent = outcome.text.read(|piece| wait(std::pin::pin!(async { sender.send(piece).await.or(Ok(())) })));
        }
        drop(sender);
        if let Err(cause) = sent.and_then(|()| wait(std::pin::pin!(async { finished.await.unwrap_or(Ok(())) })))
            && matches!(outcome.class, Class::Ok | Class::Cancelled)
            && cause.kind() != io::ErrorKind::TimedOut
        {
            let stopped = matches!(cause.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::Interrupted);
            let Error { message, hint, .. } = stdout_error(&cause);
            (outcome.class, outcome.message, outcome.hint) =
                (if stopped { Class::Cancelled } else { Class::Unknown }, Some(message), hint);
        }
    }
}

fn stdout_error(cause: &io::Error) -> Error {
    Error::failed(format!("cannot write to stdout: {cause}")).hint("check the program or file that stdout goes to")
}

/// Writes through a buffer. A reader that has left is no error, as with `| head`.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    process::owe_json(false);
    let mut stdout = BufWriter::with_capacity(64 << 10, crate::files::raw_stdout());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(stdout_error(&cause)),
        _ => Ok(()),
    }
}

/// Prints a text and a line end. Nothing in it can drive the terminal.
pub fn line(text: impl std::fmt::Display) -> Result<()> {
    print(|stdout| writeln!(stdout, "{}", text::printable(&text.to_string())))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(|stdout| {
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut *stdout, Harmless))?;
        stdout.write_all(b"\n")
    })
}

struct Harmless;

impl serde_json::ser::Formatter for Harmless {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        writer.write_all(text::printable_json(fragment).as_bytes())
    }
}

/// Reports the error that ends a command, and returns its exit code.
pub fn fail(error: Error, json: bool) -> u8 {
    let error = console::redacted(error);
    console::error(&error);
    let class = Class::from(error.kind);
    if json {
        let _ = print_json(&serde_json::json!({ "class": class, "message": error.message, "hint": error.hint }));
    }
    class.exit_code()
}

/// Prints rows in columns, or a sentence if there are none. No cell can drive the terminal.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &str,
) -> Result<()> {
    let rows = rows.into_iter().map(|row| row.map(|cell| console::one_line(&cell, 200)));
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    print(|stdout| match rows.len() {
        1 => writeln!(stdout, "{if_empty}"),
        _ => rows.iter().try_for_each(|row| {
            let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}  ")).collect();
            writeln!(stdout, "{}", line.trim_end())
        }),
    })
}

/// Tells stderr what the answer does not say.
pub fn report(outcome: &Outcome) {
    console::end_turn();
    for denial in outcome.denials.iter().flatten() {
        match &*denial.tool {
            "sandbox" => {
                console::say(format_args!("blocked by the sandbox: {}", console::one_line(&denial.summary, 600)))
            }
            tool => console::say(format_args!("refused tool call: {tool} {}", console::one_line(&denial.summary, 200))),
        }
    }
    if outcome.class == Class::Ok && !outcome.attempts.is_empty() {
        console::say(format_args!("answered by {}", outcome.vendor));
    }
    if outcome.class != Class::Ok {
        let mut message = outcome.message.clone().unwrap_or_default();
        if let Some(source) =
            outcome.auth_source.as_ref().filter(|_| matches!(outcome.class, Class::Auth | Class::Quota))
        {
            message += &format!("\n  credentials: {source}");
        }
        if let Some(seconds) = outcome.retry_after_s {
            message += &format!("\n  retry after: {}", text::duration(Duration::from_secs(seconds)));
        }
        if outcome.partial {
            message += "\n  the answer is partial";
        }
        let label: &dyn std::fmt::Display = if outcome.class == Class::Refused { &"error" } else { &outcome.class };
        console::explain(label, &message, outcome.hint.as_deref());
    }
}
