//! Server-sent events, as the HTML standard defines them.

use crate::{Lines, TooLong};

/// Gives the data of each server-sent event, as soon as its blank line arrives.
pub struct Sse {
    lines: Lines,
    data: Vec<u8>,
    limit: usize,
    after_cr: bool,
}

impl Sse {
    /// Makes a decoder for events of at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { lines: Lines::new(limit), data: Vec::new(), limit, after_cr: false }
    }

    /// Gives each completed event's data. Names, ids and comments are passed over.
    pub fn feed(&mut self, mut bytes: &[u8], mut each: impl FnMut(Result<&[u8], TooLong>)) {
        // A CR ends its line at once; an LF right after it is part of the same line end.
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_cr) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let Some(end) = memchr::memchr(b'\r', bytes) else {
                return self.feed_lf(bytes, &mut each);
            };
            self.feed_lf(&bytes[..end], &mut each);
            self.feed_lf(b"\n", &mut each);
            self.after_cr = true;
            bytes = &bytes[end + 1..];
        }
    }

    fn feed_lf(&mut self, bytes: &[u8], each: &mut impl FnMut(Result<&[u8], TooLong>)) {
        let Self { lines, data, limit, .. } = self;
        lines.feed(bytes, |line| {
            let Ok(line) = line else { return each(Err(TooLong)) };
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            if line.is_empty() {
                if data.pop().is_some() {
                    each(Ok(data));
                }
                data.clear();
            } else if let Some(value) = line.strip_prefix(b"data:") {
                if data.len() + value.len() > *limit {
                    data.clear();
                    return each(Err(TooLong));
                }
                data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
                data.push(b'\n');
            }
        });
    }
}
