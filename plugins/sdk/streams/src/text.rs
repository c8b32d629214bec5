//! Turns a stream of bytes into text.

/// Decodes UTF-8 whose characters may span two feeds. Other bytes become U+FFFD.
#[derive(Default)]
pub struct TextDecoder {
    /// The start of a character whose end has not come yet.
    partial: Vec<u8>,
    replaced: bool,
}

impl TextDecoder {
    /// Returns the text that `bytes` completes.
    pub fn feed(&mut self, mut bytes: Vec<u8>) -> String {
        bytes.splice(..0, self.partial.drain(..));
        let unfinished = (1..=bytes.len().min(3)).map(|length| bytes.len() - length).find(|&start| {
            str::from_utf8(&bytes[start..]).is_err_and(|e| e.valid_up_to() == 0 && e.error_len().is_none())
        });
        self.partial = bytes.split_off(unfinished.unwrap_or(bytes.len()));
        self.decode(bytes)
    }

    /// Returns what is left when the stream ends.
    pub fn finish(&mut self) -> String {
        let partial = std::mem::take(&mut self.partial);
        self.decode(partial)
    }

    /// Whether any byte was replaced so far.
    pub fn replaced(&self) -> bool {
        self.replaced
    }

    fn decode(&mut self, bytes: Vec<u8>) -> String {
        String::from_utf8(bytes).unwrap_or_else(|error| {
            self.replaced = true;
            String::from_utf8_lossy(error.as_bytes()).into_owned()
        })
    }
}
