//! Output that nobody is looking at. It is drawn later and in bulk, without the lines that will have scrolled away.

use memchr::memmem;

use super::Model;
use super::model::SCROLLBACK_ROWS;
use super::sequences::ESC;

/// Enough frames for the screen to stay in the processor's cache while they are drawn.
const DRAWN_AT_BYTES: usize = 32 << 10;
/// Many times what a screen and its history hold.
const THINNED_AT_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Backlog {
    bytes: Vec<u8>,
    /// Whether it does more than write lines, so that none of it can be skipped.
    moves: bool,
}

impl Backlog {
    /// Takes whole sequences of output, unless they may need an answer.
    pub fn take(&mut self, model: &mut Model, bytes: &[u8]) -> bool {
        if !is_plain(bytes) {
            if may_ask(bytes) {
                return false;
            }
            self.moves = true;
        }
        self.bytes.extend_from_slice(bytes);
        match self.bytes.len() {
            DRAWN_AT_BYTES.. if self.moves => self.draw(model),
            THINNED_AT_BYTES.. => self.thin(model),
            _ => {}
        }
        true
    }

    /// Brings the model up to date.
    pub fn draw(&mut self, model: &mut Model) {
        model.feed(&std::mem::take(self).bytes);
    }

    fn thin(&mut self, model: &mut Model) {
        let rows = usize::from(model.size().1);
        // The first lines take the cursor to where it scrolls. The last fill the screen and its history.
        let first = memmem::find_iter(&self.bytes, "\r\n").nth(rows);
        let last = memmem::rfind_iter(&self.bytes, "\r\n").nth(rows + SCROLLBACK_ROWS);
        let Some((first, last)) = first.zip(last).filter(|(first, last)| first < last && *last > self.bytes.len() / 2)
        else {
            return self.draw(model);
        };
        model.feed(&self.bytes[..first + 2]);
        let (screen, between) = (model.screen(), &self.bytes[first + 2..last + 2]);
        // Below a scrolling region a line stays where it is, and the next is written over it.
        let fresh_row = screen.rows(0, model.size().0).nth(screen.cursor_position().0.into());
        if fresh_row.is_some_and(|row| row.is_empty()) {
            let reset = memchr::memrchr_iter(ESC, between).find(|&at| is_reset(&between[at..]));
            let styles = between[reset.unwrap_or(0)..].split(|&byte| byte == ESC).skip(1).filter_map(sequence);
            styles.filter(|it| it.ends_with(b"m")).for_each(|style| drop(model.feed(&[&[ESC], style].concat())));
        } else {
            model.feed(between);
        }
        self.bytes.drain(..last + 2);
    }
}

/// Anything but a control sequence that only draws or sets a mode.
fn may_ask(bytes: &[u8]) -> bool {
    let last = |at: usize| bytes[at + 1..].strip_prefix(b"[")?.iter().find(|byte| !(0x20..0x40).contains(*byte));
    memchr::memchr_iter(ESC, bytes).any(|at| last(at).is_none_or(|last| !b"ABCDEFGHJKLMPSTXdfhlmr@".contains(last)))
}

fn is_reset(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x1b[m") || bytes.starts_with(b"\x1b[0m")
}

/// What follows an escape, if it sets a style or erases within the line.
fn sequence(bytes: &[u8]) -> Option<&[u8]> {
    let last = 1 + bytes.strip_prefix(b"[")?.iter().position(|byte| !(b'0'..=b';').contains(byte))?;
    b"mK".contains(&bytes[last]).then(|| &bytes[..=last])
}

fn is_plain(bytes: &[u8]) -> bool {
    // With no early exit, many bytes are compared at once.
    let is_text = |byte: u8| (byte >= b' ') | (byte == b'\r') | (byte == b'\n') | (byte == b'\t') | (byte == ESC);
    memchr::memchr_iter(ESC, bytes).all(|at| sequence(&bytes[at + 1..]).is_some())
        && bytes.iter().fold(true, |plain, &byte| plain & is_text(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_screen_and_its_history_are_as_if_every_line_had_been_drawn() {
        let settings = ["", "\x1b[?1049h", "\x1b[2;4r", "\x1b[1;3r\x1b[6H", "\x1b[3;6r\x1b[H", "old\x1b[4;5H\x1b[4m"];
        let pieces = [
            "word ",
            "日本",
            "e\u{301}",
            "\r\n",
            "\r\n",
            "\n",
            "\r",
            "\t",
            "\x1b[1;32m",
            "\x1b[44m",
            "\x1b[K",
            "\x1b[m",
        ];
        for (seed, setting) in (0..).zip(settings.repeat(2)) {
            let (mut random, mut backlog) = (fastrand::Rng::with_seed(seed), Backlog::default());
            let [mut eager, mut lazy] = [(); 2].map(|()| Model::new((20, 6)));
            // Half of the time, only the start sets a style.
            let pieces = &pieces[..if seed < 6 { 12 } else { 8 }];
            let mut lines = |count| (0..count).filter_map(|_| random.choice(pieces).copied()).collect::<String>();
            let output = lines(100) + "\x1b[7m" + &lines(THINNED_AT_BYTES / 2);
            eager.feed([setting, &output].concat().as_bytes());
            lazy.feed(setting.as_bytes());
            assert!(backlog.take(&mut lazy, output.as_bytes()) && backlog.bytes.len() < THINNED_AT_BYTES / 2);
            backlog.draw(&mut lazy);
            assert_eq!((lazy.dump(), lazy.text(true)), (eager.dump(), eager.text(true)), "{setting:?}");
        }
    }

    #[test]
    fn a_query_is_never_put_off() {
        for output in
            ["a\x1b[6n", "\x1b[c", "\x1b[?2026$p", "\x1b[?u", "\x1b[>q", "\x1b[18t", "\x1b]11;?\x07", "\x1b[1"]
        {
            assert!(!Backlog::default().take(&mut Model::new((20, 6)), output.as_bytes()), "{output:?}");
        }
    }

    #[test]
    fn nothing_is_skipped_of_output_that_moves() {
        let (mut backlog, mut model) = (Backlog::default(), Model::new((20, 6)));
        let lines = "line\r\n".repeat(THINNED_AT_BYTES / 5);
        assert!(backlog.take(&mut model, ["a\r\n".repeat(50), "\x1b[?2004h".into()].concat().as_bytes()));
        assert!(backlog.take(&mut model, lines.as_bytes()));
        backlog.draw(&mut model);
        assert!(model.screen().bracketed_paste());
    }
}
