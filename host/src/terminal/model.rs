//! A program's screen, as a terminal would show it.

use std::num::NonZeroU16;

use vt100::{Parser, Screen};

use super::Size;
use super::queries::Extras;

/// Rows kept above the screen. Each takes about 4 KB at 120 columns.
pub const SCROLLBACK_ROWS: usize = 300;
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

    pub fn size(&self) -> Size {
        let (rows, columns) = self.screen().size();
        (columns.get(), rows.get())
    }

    pub fn title(&self) -> &str {
        &self.0.callbacks().title
    }

    /// The latest status sequences, oldest first.
    pub fn status_sequences(&self) -> impl Iterator<Item = &str> {
        self.0.callbacks().status_sequences.iter().map(String::as_str)
    }

    pub fn status_count(&self) -> u64 {
        self.0.callbacks().status_count
    }

    pub fn is_mid_frame(&self) -> bool {
        self.0.callbacks().mid_frame
    }

    /// The rows as plain text, after those that have scrolled off if they are wanted.
    pub fn text(&mut self, with_history: bool) -> String {
        let (columns, screen) = (self.size().0, self.0.screen_mut());
        let mut rows = Vec::new();
        for above in (1..=if with_history { screen.scrollback_len() } else { 0 }).rev() {
            screen.set_scrollback(above);
            rows.extend(screen.rows(0, columns).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, columns));
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    /// What gives a real terminal this screen, and all the modes that the program has turned on.
    pub fn dump(&self) -> String {
        let (screen, extras) = (self.screen(), self.0.callbacks());
        let push = |stack: &Vec<u16>| stack.iter().map(|flags| format!("\x1b[>{flags}u")).collect::<String>();
        let mut dump = push(&extras.keyboard[0]);
        if screen.alternate_screen() {
            dump += &format!("\x1b[?1049h{}", push(&extras.keyboard[1]));
        }
        dump += &screen.state_formatted();
        dump.extend(extras.modes.iter().map(|mode| format!("\x1b[?{mode}h")));
        if extras.modify_other_keys != 0 {
            dump += &format!("\x1b[>4;{}m", extras.modify_other_keys);
        }
        dump
    }

    /// What gives another model all that a plugin can see of this one.
    pub fn recording(&self) -> String {
        let title = format!("2;{}", self.title());
        let sequences = self.status_sequences().chain([title.as_str()]);
        sequences.fold(self.dump(), |all, sequence| all + "\x1b]" + sequence + "\x07")
    }

    /// What puts the cursor on a new row under the screen's text, after `undo`.
    pub fn leave(&self) -> String {
        let (screen, used) = (
            self.screen(),
            self.screen().rows(0, self.size().0).enumerate().filter(|(_, row)| !row.trim().is_empty()).last(),
        );
        used.filter(|_| !screen.alternate_screen()).map(|(row, _)| format!("\x1b[{}H\r\n", row + 1)).unwrap_or_default()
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PIECES: &str = "a|word |日本|e\u{301}|😀|\r\n|\r|\x08|\t|\x1b[1;31m|\x1b[2;7m|\x1b[48;2;1;2;3m|\x1b[m|\x1b[H|\x1b[3;9H|\
        \x1b[K|\x1b[1J|\x1b[2P|\x1b[L|\x1b[2;3r|\x1bM|\x1b7|\x1b8|\x1b[?1049h|\x1b[?1049l|\x1b[?25l|\x1b[?2004h|\x1b[?1004h|\
        \x1b[?1000h|\x1b[>1u|\x1b[<u|\x1b[>4;2m|\x1b]2;a;title\x07|\x1b]7501;state=idle\x07";

    /// All that a plugin or an attached person can tell.
    fn seen(model: &Model) -> impl PartialEq + std::fmt::Debug {
        let (screen, extras, (columns, rows)) = (model.screen(), model.0.callbacks(), model.size());
        let cells = (0..rows).flat_map(|row| (0..columns).filter_map(move |column| screen.cell(row, column)));
        let cells =
            cells.map(|it| (it.contents().trim(), it.fgcolor(), it.bgcolor(), it.bold(), it.dim(), it.inverse()));
        let modes = (screen.alternate_screen(), screen.hide_cursor(), screen.input_mode_formatted(), &extras.modes);
        let keys = (&extras.keyboard[usize::from(screen.alternate_screen())], extras.modify_other_keys);
        (cells.collect::<Vec<_>>(), screen.cursor_position(), modes, keys, model.title(), &extras.status_sequences)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn replaying_a_recording_gives_the_same_screen(
            pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split('|'))), 0..40),
        ) {
            let (mut original, mut copy) = (Model::new((10, 4)), Model::new((10, 4)));
            original.feed(pieces.concat().as_bytes());
            prop_assert_eq!(copy.feed(original.recording().as_bytes()), "");
            prop_assert_eq!(seen(&copy), seen(&original));
        }
    }
}
