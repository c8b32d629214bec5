//! Runs a short command to its end.

use std::time::{Duration, Instant};

use super::{Command, Happening, Program, Status, Waiter};
use crate::error::{Error, Result};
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
    pub fn complaint(&self) -> String {
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        text::with_last_lines(self.status.to_string(), said)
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
    waiter.newly_paused();
    let (mut deadline, mut streams, mut stdout_bytes) = (Instant::now() + limit, [Vec::new(), Vec::new()], 0);
    let status = loop {
        let (stream, bytes) = match waiter.wait(program.next(Some(deadline))).map_err(Error::cancelled)? {
            Happening::Ended(status) => break status,
            Happening::Stdout(bytes) => (0, bytes),
            Happening::Stderr(bytes) => {
                show(&bytes);
                (1, bytes)
            }
            Happening::Alarm => (1, Vec::new()),
        };
        if Instant::now() >= deadline {
            deadline += waiter.newly_paused();
        }
        if Instant::now() >= deadline {
            return Err(Error::failed(format!("{} did not end within {}", command.program, text::duration(limit))));
        }
        stdout_bytes += if stream == 0 { bytes.len() as u64 } else { 0 };
        let kept = &mut streams[stream];
        if kept.len() > 2 * KEPT_BYTES {
            kept.drain(..kept.len() - KEPT_BYTES);
        }
        kept.extend(bytes);
    };
    let [stdout, stderr] = streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Finished { status, stdout, stderr, stdout_bytes, peak_memory_kb: program.tree.peak_memory_kb })
}
