//! A running program, as one stream of happenings.

use std::collections::VecDeque;
use std::future::pending;
use std::time::{Duration, Instant};

use futures_util::FutureExt;

use super::{Command, Endpoint, LaunchError, Leftover, Status, Stdio, Supervisor, Tree, Waiter};

/// How long a descendant, such as a wrapper's `tee`, may go on printing after the program has ended.
const LAST_OUTPUT: Duration = Duration::from_millis(250);
/// More than any pipe holds, so whatever was in one at the exit has been read.
const LAST_OUTPUT_BYTES: usize = 2 << 20;

pub enum Happening {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// The time given to `next` has come.
    Alarm,
    /// The program has ended, and its output has been given.
    Ended(Status),
}

pub struct Program {
    pub tree: Tree,
    stdin: Option<Endpoint>,
    stdout: Option<Endpoint>,
    stderr: Option<Endpoint>,
    unwritten: VecDeque<u8>,
    /// Whether stdin is to be closed once everything is written.
    closing: bool,
    exit: Option<(Status, Instant)>,
    bytes_since_exit: usize,
}

impl Program {
    /// Starts a headless program.
    pub async fn start(command: &Command, terminal: bool) -> Result<Self, LaunchError> {
        let (stdio, ours) = Stdio::headless(terminal).map_err(|error| LaunchError::new("open its streams", &error))?;
        Ok(Self::new(Supervisor::start()?.launch(command, stdio).await?, ours.map(Some)))
    }

    /// Starts a program whose three streams are one terminal. All that it prints comes as stdout.
    pub async fn on_terminal(command: &Command, size: (u16, u16)) -> Result<Self, LaunchError> {
        let (stdio, [input, output]) =
            Stdio::terminal(size).map_err(|error| LaunchError::new("open its terminal", &error))?;
        Ok(Self::new(Supervisor::start()?.launch(command, stdio).await?, [Some(input), Some(output), None]))
    }

    fn new(tree: Tree, [stdin, stdout, stderr]: [Option<Endpoint>; 3]) -> Self {
        Self {
            tree,
            stdin,
            stdout,
            stderr,
            unwritten: VecDeque::new(),
            closing: false,
            exit: None,
            bytes_since_exit: 0,
        }
    }

    /// Gives its terminal a new size, in columns and rows.
    pub fn resize(&self, size: (u16, u16)) {
        self.stdout.iter().for_each(|terminal| terminal.resize(size));
    }

    pub fn terminal_name(&self) -> Option<String> {
        self.stdout.as_ref()?.terminal_name()
    }

    /// Whether its terminal gathers a line, of limited length, before the program sees any of it.
    pub fn edits_lines(&self) -> bool {
        self.stdout.as_ref().is_some_and(Endpoint::edits_lines)
    }

    /// How much of what was written to its terminal it has not read yet.
    pub fn unread_input(&self) -> usize {
        self.unwritten.len() + self.stdout.as_ref().map_or(0, Endpoint::unread_input)
    }

    /// Queues bytes for stdin, and returns how many are waiting.
    pub fn write(&mut self, bytes: Vec<u8>) -> usize {
        if self.takes_input() {
            self.unwritten.extend(bytes);
        }
        self.unwritten.len()
    }

    pub fn close_stdin(&mut self) {
        self.closing = true;
    }

    pub fn takes_input(&self) -> bool {
        self.stdin.is_some() && !self.closing && self.exit.is_none()
    }

    /// Feeds stdin until something happens. It is safe to cancel.
    pub async fn next(&mut self, alarm: Option<Instant>) -> Happening {
        loop {
            if self.closing && self.unwritten.is_empty() {
                self.stdin = None;
            }
            let last_output = self.exit.map(|(_, at)| at + LAST_OUTPUT);
            if let Some((status, at)) = self.exit {
                let chatty = self.bytes_since_exit > LAST_OUTPUT_BYTES && at.elapsed() > LAST_OUTPUT;
                if chatty || self.stdout.is_none() && self.stderr.is_none() {
                    return Happening::Ended(status);
                }
            }
            let output = async {
                tokio::select! {
                    bytes = read(&mut self.stdout) => bytes.map(|bytes| (bytes.len(), Happening::Stdout(bytes))),
                    bytes = read(&mut self.stderr) => bytes.map(|bytes| (bytes.len(), Happening::Stderr(bytes))),
                }
            };
            // Output comes before the clocks, so that nothing which has arrived is lost to them.
            tokio::select! {
                biased;
                written = write(self.stdin.as_ref(), self.unwritten.as_slices().0) => match written {
                    Ok(length) => drop(self.unwritten.drain(..length)),
                    // A program is free not to read its input.
                    Err(_) => (self.stdin, self.unwritten) = (None, VecDeque::new()),
                },
                exit = self.tree.exit(), if self.exit.is_none() => self.exit = Some((exit, Instant::now())),
                output = output => if let Some((length, happening)) = output {
                    self.bytes_since_exit += if self.exit.is_some() { length } else { 0 };
                    return happening;
                },
                () = at(last_output) => (self.stdout, self.stderr) = (None, None),
                () = at(alarm), if self.exit.is_none() => return Happening::Alarm,
            }
        }
    }

    /// Whether the program was seen to end by itself.
    pub fn has_exited(&self) -> bool {
        self.exit.is_some()
    }

    /// Whether the program has ended while nobody was looking.
    pub fn has_ended(&mut self, waiter: &mut Waiter) -> bool {
        waiter.finish(async {
            // That turns the driver, which notices what has happened meanwhile.
            tokio::task::yield_now().await;
            self.tree.exit().now_or_never().is_some()
        })
    }

    /// Ends the tree, or the program alone. Its streams stay open meanwhile, so that it can leave in good order.
    pub async fn end(self, spare_children: bool) -> (Status, Vec<Leftover>) {
        self.tree.end(spare_children).await
    }
}

/// The next bytes, or `None` once when the stream ends.
async fn read(stream: &mut Option<Endpoint>) -> Option<Vec<u8>> {
    let Some(endpoint) = stream else { return pending().await };
    let bytes = endpoint.read().await;
    if bytes.is_none() {
        *stream = None;
    }
    bytes
}

async fn write(stream: Option<&Endpoint>, bytes: &[u8]) -> std::io::Result<usize> {
    match stream.filter(|_| !bytes.is_empty()) {
        Some(endpoint) => endpoint.write(bytes).await,
        None => pending().await,
    }
}

async fn at(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => pending().await,
    }
}
