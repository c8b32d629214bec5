//! The bytes that a terminal sends, as keys.

/// One thing that a terminal sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Character(char),
    /// Ctrl and a letter or sign, as its control byte.
    Control(u8),
    Enter,
    Backspace,
    /// Any other key, or part of a paste.
    Other,
    /// A reply, a focus or mouse report, or a key's release: nothing that was typed.
    Report,
}

/// Splits input into keys. Only a paste is followed from one read into the next, since terminals send each key whole.
#[derive(Default)]
pub struct Scanner {
    pasting: bool,
}

impl Scanner {
    pub fn scan<'a>(&mut self, mut bytes: &'a [u8]) -> Vec<(Key, &'a [u8])> {
        let mut keys = Vec::new();
        while !bytes.is_empty() {
            let (key, length) = first_key(bytes);
            let (taken, rest) = bytes.split_at(length.min(bytes.len()));
            self.pasting = taken == b"\x1b[200~" || self.pasting && taken != b"\x1b[201~";
            keys.push((if self.pasting { Key::Other } else { key }, taken));
            bytes = rest;
        }
        keys
    }
}

fn first_key(bytes: &[u8]) -> (Key, usize) {
    match bytes {
        [0x1b, b'[', rest @ ..] => {
            let length = rest.iter().position(|byte| !(0x20..0x40).contains(byte)).unwrap_or(rest.len());
            let parameters = str::from_utf8(&rest[..length]).unwrap_or_default();
            (csi_key(parameters, rest.get(length).copied().unwrap_or(0)), length + 3)
        }
        [0x1b, b']' | b'P' | b'_', _, ..] => {
            let end = bytes.windows(2).position(|pair| pair[1] == 7 || pair == b"\x1b\\");
            end.map_or((Key::Other, 2), |end| (Key::Report, end + 2))
        }
        [0x1b, b'O', _, ..] => (Key::Other, 3),
        [0x1b, next, ..] if *next != 0x1b => (Key::Other, 2),
        [byte, ..] if byte.is_ascii() => (plain_key(char::from(*byte)), 1),
        _ => {
            let character =
                bytes[..bytes.len().min(4)].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
            character.map_or((Key::Other, 1), |character| (Key::Character(character), character.len_utf8()))
        }
    }
}

fn plain_key(character: char) -> Key {
    match character {
        '\r' => Key::Enter,
        '\x7f' | '\x08' => Key::Backspace,
        '\0'..='\x1f' => Key::Control(character as u8),
        _ => Key::Character(character),
    }
}

/// Reads the kitty keyboard protocol and xterm's `modifyOtherKeys`, which programs turn on behind our back.
fn csi_key(parameters: &str, last: u8) -> Key {
    const CONTROL: u32 = 4;
    const LOCKS: u32 = 64 | 128;
    const MODIFIER_KEYS: std::ops::RangeInclusive<u32> = 57441..=57454;
    let fields: Vec<Vec<u32>> =
        parameters.split(';').map(|field| field.split(':').map(|part| part.parse().unwrap_or(1)).collect()).collect();
    let part = |field: usize, index: usize| fields.get(field).and_then(|field| field.get(index)).copied().unwrap_or(1);
    let code = match last {
        _ if parameters.starts_with(['?', '>', '<']) || part(1, 1) == 3 => return Key::Report,
        b'I' | b'O' | b'R' | b'c' | b'n' | b't' | b'y' => return Key::Report,
        b'u' if MODIFIER_KEYS.contains(&part(0, 0)) => return Key::Report,
        b'u' => part(0, 0),
        b'~' if part(0, 0) == 27 => part(2, 0),
        _ => return Key::Other,
    };
    match (part(1, 0).saturating_sub(1) & !LOCKS, char::from_u32(code)) {
        (0, Some(character)) => plain_key(character),
        (CONTROL, Some(character @ '@'..='z')) => Key::Control(character as u8 & 0x1f),
        _ => Key::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(input: &str) -> Vec<Key> {
        Scanner::default().scan(input.as_bytes()).into_iter().map(|(key, _)| key).collect()
    }

    #[test]
    fn a_key_is_the_same_in_every_encoding() {
        assert_eq!(keys("\x1d\x1b[93;5u\x1b[27;5;93~\x1b[93;133:1u"), [Key::Control(0x1d); 4]);
        assert_eq!(
            keys("é\r\x1b[13u\x1b[13;2u\x1b[A"),
            [Key::Character('é'), Key::Enter, Key::Enter, Key::Other, Key::Other]
        );
    }

    #[test]
    fn reports_and_pasted_keys_are_not_typed() {
        assert_eq!(
            keys("\x1b[I\x1b[?62;22c\x1b[3;4R\x1b]11;rgb:0/0/0\x1b\\\x1b[<0;1;1M\x1b[97;1:3u"),
            [Key::Report; 6]
        );
        assert_eq!(keys("\x1b[200~\r\x1d\x1b[201~\r"), [Key::Other, Key::Other, Key::Other, Key::Other, Key::Enter]);
    }
}
