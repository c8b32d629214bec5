//! Processes of ours that outlive the command which started them. Each takes one order, and gives one answer.

use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;
use std::thread;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::platform;
use crate::error::{Context, Result};

/// Starts this binary again with this first argument, and returns its answer.
pub fn start<T: DeserializeOwned>(command: &str, order: &impl Serialize) -> io::Result<T> {
    let order = serde_json::to_vec(order)?;
    let mut detached = platform::own_detached()?;
    detached.arg(command).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, mut line) = (detached.spawn()?, String::new());
    child.stdin.take().map(|mut stdin| stdin.write_all(&order)).transpose()?;
    child.stdout.take().map(|stdout| BufReader::new(stdout).read_line(&mut line)).transpose()?;
    // If it ends before we do, it must not linger as a zombie.
    thread::spawn(move || child.wait());
    serde_json::from_str(&line).map_err(|_| io::Error::other("it ended at once"))
}

/// Cuts this process loose from its parent's terminal and open files. Call it first, before anything is opened.
pub fn take_order<T: DeserializeOwned>() -> Result<T> {
    platform::leave_parent().or_fail("cannot detach")?;
    serde_json::from_reader(io::stdin().lock()).or_fail("cannot read the order")
}

/// The parent may have died, which is no reason to stop.
pub fn answer(answer: &impl Serialize) {
    let _ = writeln!(io::stdout(), "{}", serde_json::to_string(answer).unwrap_or_default());
}
