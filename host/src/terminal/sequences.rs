//! Escape sequences in a program's output: keeping them whole, and keeping queries from a second terminal.

pub const ESC: u8 = 0x1b;
/// A longer sequence, such as an image, is passed on in parts.
const MAX_HELD_BYTES: usize = 64 << 10;

/// The length of the sequence at the start, or `None` if it has not all come.
fn length(bytes: &[u8]) -> Option<usize> {
    let run = |from: usize, last_inner: u8| {
        bytes[from..].iter().position(|byte| !(0x20..=last_inner).contains(byte)).map(|at| from + at)
    };
    let end = match bytes.get(1)? {
        b'[' => run(2, 0x3f)?,
        b']' | b'P' | b'X' | b'^' | b'_' => {
            let end = 2 + memchr::memchr2(7, ESC, &bytes[2..])?;
            if bytes[end] == ESC && *bytes.get(end + 1)? == b'\\' { end + 1 } else { end }
        }
        _ => run(1, 0x2f)?,
    };
    // Another escape cuts a sequence short.
    Some(end + usize::from(bytes[end] != ESC))
}

/// Holds back the start of a sequence until its end has come.
#[derive(Default)]
pub struct WholeSequences(Vec<u8>);

impl WholeSequences {
    pub fn feed(&mut self, mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.splice(..0, self.0.drain(..));
        // The last escape may be the first half of a string's terminator.
        let last_two: Vec<usize> = memchr::memrchr_iter(ESC, &bytes).take(2).collect();
        let unfinished = last_two.into_iter().rev().find(|&start| length(&bytes[start..]).is_none());
        if let Some(start) = unfinished.filter(|start| bytes.len() - start <= MAX_HELD_BYTES) {
            self.0 = bytes.split_off(start);
        }
        bytes
    }
}

/// Output without the queries in it, which the model has answered or left unanswered for everyone.
pub fn without_queries(mut bytes: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(bytes.len());
    while let Some(start) = memchr::memchr(ESC, bytes) {
        let end = length(&bytes[start..]).map_or(bytes.len(), |length| start + length);
        kept.extend_from_slice(&bytes[..if is_query(&bytes[start + 1..end]) { start } else { end }]);
        bytes = &bytes[end..];
    }
    kept.extend_from_slice(bytes);
    kept
}

fn is_query(sequence: &[u8]) -> bool {
    match sequence {
        [b'[', .., b'c' | b'n']
        | [b'[', .., b'$', b'p']
        | [b'[', b'>', .., b'q']
        | [b'[', b'?', .., b'u' | b'm' | b'S']
        | [b'Z'] => true,
        [b'[', b'1', b'1'..=b'9', .., b't'] | [b'[', b'2', b'0' | b'1', b't'] | [b'P', b'+' | b'$', b'q', ..] => true,
        [b']', .., b';', b'?', 7] | [b']', .., b';', b'?', ESC, b'\\'] => true,
        [b']' | b'_', rest @ ..] => [&b"p=?"[..], b"a=q", b"1337;Capabilities"]
            .iter()
            .any(|mark| memchr::memmem::find(&rest[..rest.len().min(64)], mark).is_some()),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_are_removed_and_all_else_is_kept_however_the_output_is_cut() {
        let output = "a\x1b[6n\x1b[1mb\x1b]11;?\x1b\\\x1b]0;why?\x07\x1b[?2026$p\x1b[>1u\x1b[?u\x1bP+q54\x1b\\\x1b[c\x1b(B\x1b[14tc";
        for size in 1..output.len() {
            let mut whole = WholeSequences::default();
            let kept: Vec<u8> =
                output.as_bytes().chunks(size).flat_map(|piece| without_queries(&whole.feed(piece.to_vec()))).collect();
            assert_eq!(
                String::from_utf8(kept).unwrap(),
                "a\x1b[1mb\x1b]0;why?\x07\x1b[>1u\x1b(Bc",
                "in pieces of {size}"
            );
        }
    }
}
