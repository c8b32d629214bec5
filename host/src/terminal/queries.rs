//! What the screen model itself leaves out: answers to queries, further modes, and status sequences.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;

use vt100::{Callbacks, MouseProtocolEncoding, MouseProtocolMode, Parser, Screen};

const SYNCHRONIZED: u16 = 2026;
/// Focus reports, alternate scroll, pixel mouse, colour scheme reports.
const FURTHER_MODES: [u16; 4] = [1004, 1007, 1016, 2031];
const KEPT_STATUS_SEQUENCES: usize = 16;
const MAX_KEYBOARD_STACK: usize = 16;

#[derive(Default)]
pub struct Extras {
    /// What the terminal has to say back.
    pub replies: String,
    pub title: String,
    pub status_sequences: VecDeque<String>,
    /// How many there have been in all.
    pub status_count: u64,
    /// Whether a synchronized frame has begun and not ended.
    pub mid_frame: bool,
    pub modes: BTreeSet<u16>,
    /// The kitty keyboard flags of the main and the alternate screen.
    pub keyboard: [Vec<u16>; 2],
    pub modify_other_keys: u16,
    /// Lends the screen a parser, to play sequences that it knows under another name.
    synonyms: Option<Box<Parser>>,
}

impl Extras {
    fn reply(&mut self, reply: std::fmt::Arguments) {
        let _ = self.replies.write_fmt(reply);
    }

    fn play(&mut self, screen: &mut Screen, synonym: &str) {
        let one = std::num::NonZeroU16::MIN;
        let parser = self.synonyms.get_or_insert_with(|| Box::new(Parser::new(one, one, 0)));
        std::mem::swap(screen, parser.screen_mut());
        parser.process(synonym.as_bytes());
        std::mem::swap(screen, parser.screen_mut());
    }

    /// As DECRPM says it: 0 unknown, 1 set, 2 reset.
    fn mode(&self, screen: &Screen, mode: u16) -> u8 {
        let set = match mode {
            1 => screen.application_cursor(),
            25 => !screen.hide_cursor(),
            1000 | 1002 | 1003 => screen.mouse_protocol_mode() != MouseProtocolMode::None,
            1006 => screen.mouse_protocol_encoding() == MouseProtocolEncoding::Sgr,
            1049 => screen.alternate_screen(),
            2004 => screen.bracketed_paste(),
            SYNCHRONIZED => self.mid_frame,
            1004 => self.modes.contains(&mode),
            _ => return 0,
        };
        if set { 1 } else { 2 }
    }
}

impl Callbacks for Extras {
    fn set_window_title(&mut self, _: &mut Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into_owned();
    }

    fn unhandled_escape(&mut self, screen: &mut Screen, intermediate: Option<u8>, _: Option<u8>, last: u8) {
        match (intermediate, last) {
            (None, b'D') => self.play(screen, "\n"),
            (None, b'E') => self.play(screen, "\r\n"),
            _ => {}
        }
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut Screen,
        marker: Option<u8>,
        second: Option<u8>,
        parameters: &[&[u16]],
        last: char,
    ) {
        let parameter =
            |index: usize| parameters.get(index).and_then(|parameter| parameter.first().copied()).unwrap_or(0);
        let ((rows, columns), (row, column)) = (screen.size(), screen.cursor_position());
        let (row, column) = (row + 1, (column + 1).min(columns.get()));
        let keyboard = &mut self.keyboard[usize::from(screen.alternate_screen())];
        match (marker, second, last, parameter(0)) {
            (None, _, 'c', 0) => self.reply(format_args!("\x1b[?62;22c")),
            (Some(b'>'), _, 'c', 0) => self.reply(format_args!("\x1b[>1;0;0c")),
            (Some(b'>'), _, 'q', 0) => self.reply(format_args!("\x1bP>|launcher({})\x1b\\", env!("CARGO_PKG_VERSION"))),
            (None, _, 'n', 5) => self.reply(format_args!("\x1b[0n")),
            (None, _, 'n', 6) => self.reply(format_args!("\x1b[{row};{column}R")),
            (Some(b'?'), _, 'n', 6) => self.reply(format_args!("\x1b[?{row};{column}R")),
            (None, _, 't', 18) => self.reply(format_args!("\x1b[8;{rows};{columns}t")),
            (Some(b'?'), Some(b'$'), 'p', mode) => {
                let state = self.mode(screen, mode);
                self.reply(format_args!("\x1b[?{mode};{state}$y"));
            }
            (Some(b'?'), None, 'h' | 'l', _) => {
                for &mode in parameters.iter().filter_map(|parameter| parameter.first()) {
                    match mode {
                        SYNCHRONIZED => self.mid_frame = last == 'h',
                        _ if last == 'h' && FURTHER_MODES.contains(&mode) => drop(self.modes.insert(mode)),
                        _ => drop(self.modes.remove(&mode)),
                    }
                }
            }
            (Some(b'?'), _, 'u', _) => {
                let flags = keyboard.last().copied().unwrap_or(0);
                self.reply(format_args!("\x1b[?{flags}u"));
            }
            (Some(b'>'), _, 'u', flags) if keyboard.len() < MAX_KEYBOARD_STACK => keyboard.push(flags),
            (Some(b'<'), _, 'u', count) => keyboard.truncate(keyboard.len().saturating_sub(count.max(1).into())),
            (Some(b'='), _, 'u', flags) => {
                let current = keyboard.pop().unwrap_or(0);
                keyboard.push([flags, flags, current | flags, current & !flags][usize::from(parameter(1).min(3))]);
            }
            (Some(b'>'), _, 'm', 4) => self.modify_other_keys = parameter(1),
            (None, _, 's', _) => self.play(screen, "\x1b7"),
            (None, _, 'u', _) => self.play(screen, "\x1b8"),
            _ => {}
        }
    }

    fn unhandled_osc(&mut self, screen: &mut Screen, parameters: &[&[u8]]) {
        match parameters {
            [b"10", b"?"] => self.reply(format_args!("\x1b]10;rgb:ffff/ffff/ffff\x1b\\")),
            [b"11", b"?"] => self.reply(format_args!("\x1b]11;rgb:0000/0000/0000\x1b\\")),
            // An echo says that status sequences are understood.
            [b"7501", b"?"] => self.reply(format_args!("\x1b]7501;?\x1b\\")),
            [b"7501" | b"9" | b"777", ..] => {
                self.status_sequences.drain(..self.status_sequences.len().saturating_sub(KEPT_STATUS_SEQUENCES - 1));
                self.status_count += 1;
                self.status_sequences.push_back(String::from_utf8_lossy(&parameters.join(&b';')).into_owned());
            }
            [b"0" | b"2", title @ ..] => self.set_window_title(screen, &title.join(&b';')),
            _ => {}
        }
    }
}
