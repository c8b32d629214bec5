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

/// Is shown bytes as they come.
pub type Watcher<'a> = &'a mut dyn FnMut(&[u8]);

/// How to run a command.
pub struct Run<'a> {
    pub input: Vec<u8>,
    pub limit: Duration,
    /// Takes all of stdout, of which nothing is then kept.
    pub stdout: Option<&'a mut dyn FnMut(Vec<u8>)>,
    pub stderr: Option<Watcher<'a>>,
    /// Whether what it leaves running is to live on.
    pub spare_children: bool,
}

impl Run<'_> {
    pub fn within(limit: Duration) -> Self {
        Self { input: Vec::new(), limit, stdout: None, stderr: None, spare_children: false }
    }
}

/// Gives the command its input, and ends its whole tree when it exits or its time is up.
pub fn run(waiter: &mut Waiter, command: &Command, input: &str, limit: Duration) -> Result<Finished> {
    run_with(waiter, command, Run { input: input.into(), ..Run::within(limit) })
}

pub fn run_with(waiter: &mut Waiter, command: &Command, mut run: Run) -> Result<Finished> {
    let limit = run.limit;
    let mut program = waiter.finish(Program::start(command, false))?;
    program.write(run.input);
    program.close_stdin();
    let mut stopwatch = Stopwatch::start();
    let (mut stdout, mut stderr) = (Tail::default(), Tail::default());
    let status = loop {
        match waiter.wait(program.next(Some(stopwatch.next_reading(limit)))).map_err(Error::cancelled)? {
            Happening::Ended(status) => break status,
            Happening::Stdout(bytes) => match &mut run.stdout {
                Some(take) => take(bytes),
                None => stdout.push(bytes),
            },
            Happening::Stderr(bytes) => {
                if let Some(show) = &mut run.stderr {
                    show(&bytes);
                }
                stderr.push(bytes);
            }
            Happening::Alarm => {}
        }
        if stopwatch.elapsed() >= limit {
            return Err(Error::failed(format!("{} did not end within {}", command.program, text::duration(limit))));
        }
    };
    let peak_memory_kb = program.tree.peak_memory_kb;
    waiter.finish(program.end(run.spare_children));
    Ok(Finished {
        status,
        stdout: String::from_utf8_lossy(&stdout.kept).into_owned(),
        stderr: String::from_utf8_lossy(&stderr.kept).into_owned(),
        stdout_bytes: stdout.total_bytes,
        peak_memory_kb,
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
