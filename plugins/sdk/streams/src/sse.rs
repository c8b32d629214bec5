//! Server-sent events, as the HTML standard defines them, and the ways in which servers break off a stream.

use crate::{Lines, TooLong};

/// What came before a blank line.
#[derive(Debug, PartialEq, Eq)]
pub enum SseEvent<'a> {
    /// An event. Its name is empty if it has none.
    Data { name: &'a [u8], data: &'a [u8] },
    /// An `error:` field, as llama.cpp sends, or an event named `error` that has no data.
    Error(&'a [u8]),
    /// Lines that are no fields, such as the bare JSON with which Google reports an error in mid-stream.
    Stray(&'a [u8]),
}

/// Gives each server-sent event, as soon as its blank line arrives.
pub struct Sse {
    lines: Lines,
    block: Block,
    limit: usize,
    after_cr: bool,
}

/// The lines since the last blank one, each with its LF.
#[derive(Default)]
struct Block {
    name: Vec<u8>,
    data: Vec<u8>,
    error: Vec<u8>,
    stray: Vec<u8>,
}

impl Sse {
    /// Makes a decoder for events of at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { lines: Lines::new(limit), block: Block::default(), limit, after_cr: false }
    }

    /// Gives each completed event's data, and passes over all else.
    pub fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(Result<&[u8], TooLong>)) {
        self.feed_events(bytes, |event| match event {
            Ok(SseEvent::Data { data, .. }) => each(Ok(data)),
            Ok(SseEvent::Error(_) | SseEvent::Stray(_)) => {}
            Err(TooLong) => each(Err(TooLong)),
        });
    }

    /// Gives each completed event. Ids, comments and unknown fields are passed over.
    pub fn feed_events(&mut self, mut bytes: &[u8], mut each: impl FnMut(Result<SseEvent, TooLong>)) {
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

    fn feed_lf(&mut self, bytes: &[u8], each: &mut impl FnMut(Result<SseEvent, TooLong>)) {
        let Self { lines, block, limit, .. } = self;
        lines.feed(bytes, |line| {
            let Ok(line) = line else { return each(Err(TooLong)) };
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            if line.is_empty() {
                block.dispatch(each);
            } else if let Err(TooLong) = block.add(line, *limit) {
                each(Err(TooLong));
            }
        });
    }
}

impl Block {
    fn add(&mut self, line: &[u8], limit: usize) -> Result<(), TooLong> {
        let (held, value) = if let Some(value) = field(line, b"data:") {
            (&mut self.data, value)
        } else if let Some(value) = field(line, b"event:") {
            self.name.clear();
            (&mut self.name, value)
        } else if let Some(value) = field(line, b"error:") {
            (&mut self.error, value)
        } else if is_field_or_comment(line.trim_ascii_end()) {
            return Ok(());
        } else {
            (&mut self.stray, line)
        };
        if held.len() + value.len() > limit {
            held.clear();
            return Err(TooLong);
        }
        held.extend_from_slice(value);
        held.push(b'\n');
        Ok(())
    }

    fn dispatch(&mut self, each: &mut impl FnMut(Result<SseEvent, TooLong>)) {
        let name = self.name.trim_ascii();
        let data = self.data.strip_suffix(b"\n");
        if let Some(data) = data {
            each(Ok(SseEvent::Data { name, data }));
        }
        if !self.error.is_empty() || name == b"error" && data.is_none() {
            each(Ok(SseEvent::Error(self.error.trim_ascii())));
        }
        if !self.stray.is_empty() {
            each(Ok(SseEvent::Stray(self.stray.trim_ascii())));
        }
        for held in [&mut self.name, &mut self.data, &mut self.error, &mut self.stray] {
            held.clear();
        }
    }
}

fn field<'a>(line: &'a [u8], label: &[u8]) -> Option<&'a [u8]> {
    let value = line.strip_prefix(label)?;
    Some(value.strip_prefix(b" ").unwrap_or(value))
}

fn is_field_or_comment(line: &[u8]) -> bool {
    let mut name = line.iter().take_while(|&&byte| byte != b':');
    name.all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
}
