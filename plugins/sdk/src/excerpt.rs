//! Parts of a long text. The host redacts after the plugin, and would not recognise half a secret, so a word that
//! does not fit is dropped whole.

/// The first words of a text, in at most `max_bytes`.
pub fn start(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let end = text.as_bytes()[..=max_bytes].iter().rposition(u8::is_ascii_whitespace).unwrap_or(0);
    text[..end].trim_end()
}

/// The last words of a stream.
pub struct Tail {
    /// One byte more than is given, which tells whether the first word is whole.
    bytes: Vec<u8>,
    max_bytes: usize,
}

impl Tail {
    /// Makes a tail of at most `max_bytes`.
    pub fn new(max_bytes: usize) -> Self {
        Self { bytes: Vec::new(), max_bytes }
    }

    /// Adds to the stream.
    pub fn push(&mut self, bytes: &[u8]) {
        let kept = self.max_bytes + 1;
        self.bytes.extend(&bytes[bytes.len().saturating_sub(kept)..]);
        self.bytes.drain(..self.bytes.len().saturating_sub(kept));
    }

    /// Whether the start of the stream is lost.
    pub fn is_cut(&self) -> bool {
        self.bytes.len() > self.max_bytes
    }

    /// Returns the words, and begins a new stream.
    pub fn take(&mut self) -> String {
        let mut start = 0;
        if self.is_cut() {
            start = self.bytes.iter().position(u8::is_ascii_whitespace).map_or(self.bytes.len(), |space| space + 1);
        }
        let text = String::from_utf8_lossy(&self.bytes[start..]).into_owned();
        self.bytes.clear();
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_limit_cuts_a_word() {
        let text = "one twö\nthree four";
        for limit in 0..=text.len() {
            let mut tail = Tail::new(limit);
            text.as_bytes().chunks(3).for_each(|piece| tail.push(piece));
            for part in [start(text, limit), &tail.take()] {
                assert!(part.len() <= limit);
                assert!(part.split_whitespace().all(|word| text.split_whitespace().any(|whole| whole == word)));
            }
        }
        assert_eq!(start(text, 8), "one twö");
    }
}
