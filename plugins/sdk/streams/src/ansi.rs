//! Removes terminal escape sequences.

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Escape,
    /// After `ESC` and an intermediate byte, as in `ESC ( B`.
    Intermediate,
    Csi,
    /// Inside OSC, DCS, SOS, PM or APC.
    ControlString,
}

/// Removes escape sequences from a stream, and keeps every other byte.
#[derive(Default)]
pub struct AnsiStripper {
    state: State,
}

impl AnsiStripper {
    /// Appends the text of `bytes` to `text`.
    pub fn feed(&mut self, mut bytes: &[u8], text: &mut Vec<u8>) {
        text.reserve(bytes.len());
        let mut state = self.state;
        while !bytes.is_empty() {
            let (next, used) = match state {
                State::Text => {
                    let end = memchr::memchr(ESC, bytes).unwrap_or(bytes.len());
                    text.extend_from_slice(&bytes[..end]);
                    match bytes[end..] {
                        [] => (State::Text, end),
                        [_, b'[', ..] => (State::Csi, end + 2),
                        _ => (State::Escape, end + 1),
                    }
                }
                State::Escape => match bytes[0] {
                    b'[' => (State::Csi, 1),
                    b']' | b'P' | b'X' | b'^' | b'_' => (State::ControlString, 1),
                    _ => (State::Intermediate, 0),
                },
                State::Intermediate => skip_to_final(bytes, state, 0x2f),
                State::Csi => skip_to_final(bytes, state, 0x3f),
                // A line end also closes the string, so that a stray opener cannot swallow the answer.
                State::ControlString => match memchr::memchr3(BEL, ESC, b'\n', bytes) {
                    Some(end) => (State::Text, end + usize::from(bytes[end] == BEL)),
                    None => (state, bytes.len()),
                },
            };
            state = next;
            bytes = &bytes[used..];
        }
        self.state = state;
    }
}

/// Skips a sequence's inner bytes and its final one. A byte that cannot be either is left as text.
#[inline]
fn skip_to_final(bytes: &[u8], state: State, last_inner: u8) -> (State, usize) {
    match bytes.iter().position(|byte| !(0x20..=last_inner).contains(byte)) {
        Some(end) => (State::Text, end + usize::from(bytes[end].is_ascii_graphic())),
        None => (state, bytes.len()),
    }
}

/// Returns a whole text without its escape sequences.
pub fn strip_ansi(bytes: &[u8]) -> String {
    let mut text = Vec::new();
    AnsiStripper::default().feed(bytes, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}
