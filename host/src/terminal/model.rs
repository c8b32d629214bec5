//! A program's screen, as a terminal would show it.

use std::num::NonZeroU16;

use vt100::{Parser, Screen};

use super::Size;
use super::queries::Extras;

/// Rows kept above the screen. Each takes about 4 KB at 120 columns.
const SCROLLBACK_ROWS: usize = 300;
/// A screen that is smaller trips up programs and the model; one that is larger only takes memory.
const SIDES: std::ops::RangeInclusive<u16> = 2..=1000;

pub struct Model(Parser<Extras>);

fn side(length: u16) -> NonZeroU16 {
    NonZeroU16::new(length.clamp(*SIDES.start(), *SIDES.end())).unwrap_or(NonZeroU16::MIN)
}

impl Model {
    pub fn new((columns, rows): Size) -> Self {
        Self(Parser::new_with_callbacks(side(rows), side(columns), SCROLLBACK_ROWS, Extras::default()))
    }

    /// Takes the program's output, and returns the answers to any queries in it.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        self.0.process(bytes);
        std::mem::take(&mut self.0.callbacks_mut().replies)
    }

    pub fn resize(&mut self, (columns, rows): Size) {
        self.0.set_size(side(rows), side(columns));
    }

    pub fn screen(&self) -> &Screen {
        self.0.screen()
    }

    /// What turns off, in a real terminal, all that the program has turned on.
    pub fn undo(&self) -> String {
        let (screen, extras) = (self.screen(), self.0.callbacks());
        let pop = |stack: &Vec<u16>| if stack.is_empty() { String::new() } else { format!("\x1b[<{}u", stack.len()) };
        let mut undo = String::from("\x18\x1b[?2026l");
        if screen.alternate_screen() {
            undo += &(pop(&extras.keyboard[1]) + "\x1b[?1049l");
        }
        undo += &pop(&extras.keyboard[0]);
        let input_modes = [1, 9, 1000, 1002, 1003, 1005, 1006, 2004].iter().chain(&extras.modes);
        undo.extend(input_modes.map(|mode| format!("\x1b[?{mode}l")));
        if extras.modify_other_keys != 0 {
            undo += "\x1b[>4m";
        }
        // The keypad, the scrolling region (which moves the cursor), wrapping, and the cursor's own looks.
        undo + "\x1b>\x1b7\x1b[r\x1b8\x1b[?7h\x1b[m\x1b[0 q\x1b[?25h"
    }
}
