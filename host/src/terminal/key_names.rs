//! Keys by name, as tmux and people write them.

const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CONTROL: u8 = 4;

enum Named {
    Text(&'static str),
    /// `CSI 1 ; modifiers X`, or without modifiers `CSI X` or `SS3 X`.
    Letter(char),
    /// `CSI number ; modifiers ~`.
    Number(u8),
}

fn named(name: &str) -> Option<Named> {
    let function = name.strip_prefix('f').and_then(|number| number.parse::<usize>().ok());
    Some(match name {
        "enter" | "return" | "cr" => Named::Text("\r"),
        "escape" | "esc" => Named::Text("\x1b"),
        "tab" => Named::Text("\t"),
        "btab" | "backtab" => Named::Text("\x1b[Z"),
        "bspace" | "backspace" | "bs" => Named::Text("\x7f"),
        "space" => Named::Text(" "),
        "up" | "arrowup" => Named::Letter('A'),
        "down" | "arrowdown" => Named::Letter('B'),
        "right" | "arrowright" => Named::Letter('C'),
        "left" | "arrowleft" => Named::Letter('D'),
        "home" => Named::Letter('H'),
        "end" => Named::Letter('F'),
        "ic" | "insert" => Named::Number(2),
        "dc" | "delete" | "del" => Named::Number(3),
        "ppage" | "pageup" | "pgup" => Named::Number(5),
        "npage" | "pagedown" | "pgdn" => Named::Number(6),
        _ => match function? {
            number @ 1..=4 => Named::Letter(['P', 'Q', 'R', 'S'][number - 1]),
            number => Named::Number(*[15, 17, 18, 19, 20, 21, 23, 24].get(number.checked_sub(5)?)?),
        },
    })
}

/// The bytes of a key such as `Enter`, `C-u` or `Ctrl+Left`. `None` if the word names no key.
pub fn encode(word: &str, application_cursor: bool) -> Option<String> {
    let prefixes = [
        ("c-", CONTROL),
        ("ctrl-", CONTROL),
        ("ctrl+", CONTROL),
        ("^", CONTROL),
        ("m-", ALT),
        ("alt-", ALT),
        ("alt+", ALT),
        ("s-", SHIFT),
        ("shift-", SHIFT),
        ("shift+", SHIFT),
    ];
    let (mut rest, mut modifiers) = (word, 0);
    while let Some((prefix, modifier)) =
        prefixes.iter().find(|(prefix, _)| rest.len() > prefix.len() && rest.to_ascii_lowercase().starts_with(prefix))
    {
        (rest, modifiers) = (&rest[prefix.len()..], modifiers | modifier);
    }
    let text = match (named(&rest.to_ascii_lowercase()), modifiers) {
        (Some(Named::Letter(letter)), 0) if application_cursor || letter >= 'P' => {
            return Some(format!("\x1bO{letter}"));
        }
        (Some(Named::Letter(letter)), 0) => return Some(format!("\x1b[{letter}")),
        (Some(Named::Letter(letter)), _) => return Some(format!("\x1b[1;{}{letter}", modifiers + 1)),
        (Some(Named::Number(number)), 0) => return Some(format!("\x1b[{number}~")),
        (Some(Named::Number(number)), _) => return Some(format!("\x1b[{number};{}~", modifiers + 1)),
        (Some(Named::Text("\t")), SHIFT) => "\x1b[Z",
        (Some(Named::Text(text)), _) => text,
        (None, 1..) if rest.chars().count() == 1 => rest,
        (None, _) => return None,
    };
    let key = match (modifiers & !ALT, text.as_bytes()) {
        (CONTROL, [byte @ (b' ' | b'@'..=b'z')]) => char::from(byte & 0x1f).to_string(),
        (SHIFT | CONTROL, [byte @ (b'\r' | b'\t' | 0x7f)]) => format!("\x1b[{byte};{}u", (modifiers & !ALT) + 1),
        (SHIFT, [_]) => text.to_uppercase(),
        _ => text.to_owned(),
    };
    Some(if modifiers & ALT == 0 { key } else { format!("\x1b{key}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_have_tmuxs_names_and_the_usual_ones() {
        for (names, bytes) in [
            (&["BSpace", "Backspace", "backspace"][..], "\x7f"),
            (&["C-u", "Ctrl+U", "^U"], "\x15"),
            (&["BTab", "S-Tab"], "\x1b[Z"),
            (&["M-Enter"], "\x1b\r"),
            (&["C-Left"], "\x1b[1;5D"),
            (&["F1"], "\x1bOP"),
            (&["F12"], "\x1b[24~"),
            (&["Up"], "\x1b[A"),
        ] {
            names.iter().for_each(|name| assert_eq!(encode(name, false).as_deref(), Some(bytes), "{name}"));
        }
        assert_eq!(encode("Up", true).as_deref(), Some("\x1bOA"));
        assert_eq!(["hello", "y", "c-section", "F0", "^"].map(|word| encode(word, false)), [const { None }; 5]);
    }
}
