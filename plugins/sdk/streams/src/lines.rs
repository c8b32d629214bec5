//! Splits a stream into lines.

/// A line or an event is longer than its limit.
#[derive(Debug, PartialEq, Eq)]
pub struct TooLong;

/// Splits a stream at LF, copying only a line that spans two feeds.
pub struct Lines {
    partial: Vec<u8>,
    limit: usize,
    /// Inside a line that was too long.
    skipping: bool,
}

impl Lines {
    /// Makes a splitter for lines of at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { partial: Vec::new(), limit, skipping: false }
    }

    /// Gives each completed line, without its LF or CRLF. A line past the limit is dropped and reported once.
    pub fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(Result<&[u8], TooLong>)) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            let piece = &bytes[start..end];
            start = end + 1;
            if self.partial.is_empty() && !self.skipping && piece.len() <= self.limit {
                each(Ok(without_cr(piece)));
            } else {
                self.hold(piece, &mut each);
                self.finish(|line| each(Ok(line)));
            }
        }
        self.hold(&bytes[start..], &mut each);
    }

    /// Gives the last line, if the stream did not end with a line end.
    pub fn finish(&mut self, each: impl FnOnce(&[u8])) {
        self.skipping = false;
        let line = std::mem::take(&mut self.partial);
        if !line.is_empty() {
            each(without_cr(&line));
        }
    }

    fn hold(&mut self, piece: &[u8], each: &mut impl FnMut(Result<&[u8], TooLong>)) {
        if self.skipping {
            return;
        }
        if self.partial.len() + piece.len() > self.limit {
            self.partial = Vec::new();
            self.skipping = true;
            each(Err(TooLong));
        } else {
            self.partial.extend_from_slice(piece);
        }
    }
}

fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}
