//! Runs a short command to its end.

use std::time::Duration;

use super::{Command, Happening, Program, Status, Stopwatch, Waiter};
use crate::error::{Error, Result};
use crate::event::Redactor;
use crate::text;

/// How much of the end of each stream is kept.
const KEPT_BYTES: usize = 8 << 20;

pub struct Finished {
    pub status: Status,
    pub stdout: String,
    pub stderr: String,
    pub stdout_bytes: u64,
    pub peak_memory_kb: u64,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status == Status::Code(0)
    }

    /// How it ended, and its last words.
    pub fn complaint(&self, redactor: &Redactor) -> String {
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        redactor.redact(said).last_lines_after(self.status)
    }
}

/// Gives the command its input, and ends its whole tree when it exits or its time is up.
pub fn run(waiter: &mut Waiter, command: &Command, input: &str, limit: Duration) -> Result<Finished> {
    run_aloud(waiter, command, input, limit, |_| ())
}

/// The same, while `show` is given its stderr.
pub fn run_aloud(
    waiter: &mut Waiter,
    command: &Command,
    input: &str,
    limit: Duration,
    mut show: impl FnMut(&[u8]),
) -> Result<Finished> {
    let mut program = waiter.finish(Program::start(command, false))?;
    program.write(input.into());
    program.close_stdin();
    let mut stopwatch = Stopwatch::start();
    let (mut stdout, mut stderr) = (Tail::default(), Tail::default());
    let status = loop {
        match waiter.wait(program.next(Some(stopwatch.next_reading(limit)))).map_err(Error::cancelled)? {
            Happening::Ended(status) => break status,
            Happening::Stdout(bytes) => stdout.push(bytes),
            Happening::Stderr(bytes) => {
                show(&bytes);
                stderr.push(bytes);
            }
            Happening::Alarm => {}
        }
        if stopwatch.elapsed() >= limit {
            return Err(Error::failed(format!("{} did not end within {}", command.program, text::duration(limit))));
        }
    };
    Ok(Finished {
        status,
        stdout: String::from_utf8_lossy(&stdout.kept).into_owned(),
        stderr: String::from_utf8_lossy(&stderr.kept).into_owned(),
        stdout_bytes: stdout.total_bytes,
        peak_memory_kb: program.tree.peak_memory_kb,
    })
}

#[derive(Default)]
struct Tail {
    kept: Vec<u8>,
    total_bytes: u64,
}

impl Tail {
    fn push(&mut self, bytes: Vec<u8>) {
        self.total_bytes += bytes.len() as u64;
        if self.kept.len() > 2 * KEPT_BYTES {
            text::keep_end(&mut self.kept, KEPT_BYTES);
        }
        self.kept.extend(bytes);
    }
}
