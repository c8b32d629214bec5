//! Reads a log back, in bounded memory.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;
use serde_json::value::RawValue;

/// Far above the longest line that we write.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// One event.
#[derive(Deserialize)]
pub struct Entry<'a> {
    pub seq: u64,
    #[serde(borrow)]
    pub ts: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow)]
    pub payload: &'a RawValue,
}

impl<'a> Entry<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let line = str::from_utf8(line).ok()?;
        serde_json::from_str(line.trim_start_matches('\u{feff}')).ok()
    }

    /// The kind of a line as we write it, found without reading its payload.
    pub fn kind_of(line: &[u8]) -> Option<&[u8]> {
        let mut words = line.strip_prefix(b"{\"seq\":")?.splitn(9, |&byte| byte == b'"');
        (words.nth(5)? == b"kind").then(|| words.nth(1))?
    }
}

/// Gives a log's lines, and can go on after more are appended.
pub struct Reader<R> {
    source: BufReader<R>,
    line: Vec<u8>,
    /// The number of the line that was last given.
    pub number: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Self {
        Self { source: BufReader::with_capacity(256 << 10, source), line: Vec::new(), number: 0 }
    }

    /// The next line with its line end, or `None` if no whole line is there yet.
    pub fn next_line(&mut self) -> io::Result<Option<&[u8]>> {
        if self.line.ends_with(b"\n") {
            self.line.clear();
        }
        let room = MAX_LINE_BYTES - self.line.len() as u64;
        (&mut self.source).take(room).read_until(b'\n', &mut self.line)?;
        if self.line.ends_with(b"\n") {
            self.number += 1;
            Ok(Some(&self.line))
        } else if self.line.len() as u64 == MAX_LINE_BYTES {
            Err(io::Error::other(format!("line {} is longer than {} MiB", self.number + 1, MAX_LINE_BYTES >> 20)))
        } else {
            Ok(None)
        }
    }

    /// What follows the last line end.
    pub fn rest(&self) -> &[u8] {
        &self.line
    }
}
