//! Copies a program's output into the log.

use launcher_streams::{AnsiStripper, TextDecoder};

use super::log::timestamp;
use super::{Kind, Log, RedactedStream};

/// A longer line is logged in parts.
const MAX_LINE_BYTES: usize = 1 << 20;

/// How much of a program's output the log gets.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Capture {
    #[default]
    Nothing,
    /// Lines without escape sequences or secrets.
    Lines,
    /// Every byte, and the lines, with no redaction.
    Raw,
}

/// One output stream on its way into the log.
pub struct Tap {
    log: Log,
    kind: Kind,
    stripper: AnsiStripper,
    decoder: TextDecoder,
    redacted: RedactedStream,
    line: String,
}

impl Tap {
    pub fn new(log: &Log, kind: Kind) -> Self {
        let redacted = RedactedStream::new(log.redactor.clone());
        Self {
            log: log.clone(),
            kind,
            stripper: Default::default(),
            decoder: Default::default(),
            redacted,
            line: String::new(),
        }
    }

    /// Logs some output, and shows each completed line.
    pub fn feed(&mut self, capture: Capture, bytes: &[u8], show: impl FnMut(&str)) {
        if capture == Capture::Nothing {
            return;
        }
        let _batch = self.log.batch();
        let mut plain = Vec::new();
        self.stripper.feed(bytes, &mut plain);
        let text = self.decoder.feed(plain);
        if capture == Capture::Lines {
            let safe = self.redacted.feed(&text);
            return self.split(&safe, show);
        }
        self.log.emit_unredacted(self.kind, &timestamp(), |event| {
            event.extend_from_slice(b"\"stream\":\"raw\",\"bytes_hex\":\"");
            let start = event.len();
            event.resize(start + bytes.len() * 2, 0);
            let _ = faster_hex::hex_encode(bytes, &mut event[start..]);
            event.extend_from_slice(b"\",");
        });
        self.split(&text, show);
    }

    /// Logs a last line that has no line end.
    pub fn finish(&mut self, mut show: impl FnMut(&str)) {
        let rest = self.redacted.finish() + &self.decoder.finish();
        self.split(&rest, &mut show);
        if !self.line.is_empty() {
            self.split("\n", show);
        }
    }

    fn split(&mut self, text: &str, mut show: impl FnMut(&str)) {
        if text.is_empty() {
            return;
        }
        let arrived = timestamp();
        for piece in text.split_inclusive('\n') {
            self.line.push_str(piece);
            if piece.ends_with('\n') || self.line.len() >= MAX_LINE_BYTES {
                let content = self.line.trim_end_matches(['\r', '\n']);
                self.log.emit_unredacted(self.kind, &arrived, |event| {
                    event.extend_from_slice(b"\"stream\":\"line\",\"content\":");
                    let _ = serde_json::to_writer(&mut *event, content);
                    event.push(b',');
                });
                show(content);
                self.line.clear();
            }
        }
    }
}
