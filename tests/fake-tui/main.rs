//! A terminal interface that looks like Claude Code's, with the quirks that its arguments name.
//!
//! It appends what it is given to `received`: `submit TEXT`, `dialog KEYS` and `reply`, one a line.
//! A prompt with `work` in it runs until Escape, `ask` opens a dialog, and `die` exits.

use std::fs::OpenOptions;
use std::io::{Read, Write, stdin, stdout};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::termios::{self, OptionalActions};

#[derive(Default)]
struct Interface {
    quirks: Vec<String>,
    draft: String,
    dialog: bool,
    working: bool,
    turns: u32,
    ignored: u32,
    pasted_at: Option<Instant>,
}

fn record(line: String) {
    OpenOptions::new().create(true).append(true).open("received").unwrap().write_all((line + "\n").as_bytes()).unwrap();
}

fn print(text: &str) {
    stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush()).unwrap();
}

impl Interface {
    fn has(&self, quirk: &str) -> bool {
        self.quirks.iter().any(|given| given == quirk)
    }

    fn draw(&self) {
        let columns = termios::tcgetwinsize(stdout()).unwrap().ws_col;
        let (rule, state) = ("─".repeat(columns.into()), if self.working { "working" } else { "idle" });
        print(&format!("\x1b[?2026h\x1b[H\x1b[J\x1b[32mturns {}, columns {columns}\x1b[m\r\n", self.turns));
        if self.dialog {
            return print("Do you want to proceed?\r\n ❯ 1. Yes\r\n   2. No\r\n esc to cancel\x1b[?2026l");
        }
        let shown = if self.draft.len() > 40 || self.draft.contains('\n') { "[Pasted text #1]" } else { &self.draft };
        let ghost = if self.draft.is_empty() { "\x1b[2mrun the tests\x1b[m" } else { "" };
        let status = self.quirks.iter().find_map(|quirk| quirk.strip_prefix("status=")).unwrap_or_default();
        print(&format!(
            "{rule}\r\n❯\u{a0}{shown}\x1b7{ghost}\r\n{rule}\r\n  {status}\x1b8\x1b]7501;state={state}\x07\x1b[?2026l"
        ));
    }

    fn submit(&mut self) {
        let prompt = std::mem::take(&mut self.draft);
        record(format!("submit {prompt:?}"));
        if self.has("freezes") {
            sleep(Duration::from_secs(3));
        }
        if self.has("starts-late") {
            self.draw();
            sleep(Duration::from_secs(2));
        }
        self.working = true;
        self.draw();
        if prompt.contains("die") {
            std::process::exit(3);
        }
        (self.turns, self.working, self.dialog) = (self.turns + 1, prompt.contains("work"), prompt.contains("ask"));
    }

    /// Takes one key or paste from the input, unless it has not all come.
    fn take(&mut self, input: &mut String) -> Option<()> {
        let length = if input.starts_with("\x1b[200~") {
            input.find("\x1b[201~")? + 6
        } else if let Some(rest) = input.strip_prefix("\x1b[") {
            rest.find(|c: char| c.is_ascii_alphabetic() || c == '~')? + 3
        } else {
            input.chars().next()?.len_utf8()
        };
        let key: String = input.drain(..length).collect();
        let too_soon =
            self.has("drops-enter") && self.pasted_at.is_some_and(|at| at.elapsed() < Duration::from_millis(400));
        match key.as_str() {
            _ if key.starts_with("\x1b[") && key.ends_with('R') => record("reply".into()),
            _ if self.dialog => {
                record(format!("dialog {key:?}"));
                self.dialog = key != "\r";
            }
            "\r" if self.has("ignores-three-enters") && self.ignored < 3 => self.ignored += 1,
            "\r" if too_soon || self.draft.is_empty() => {}
            "\r" => self.submit(),
            "\x15" => self.draft.clear(),
            "\x1b" => self.working = false,
            "\x11" => ["\x1b[", "6n"].into_iter().for_each(|half| {
                print(half);
                sleep(Duration::from_millis(50));
            }),
            "\x06" => print(&format!("{}\r\n", "flood ".repeat(15)).repeat(100_000)),
            _ if key.starts_with("\x1b[200~") => {
                self.draft += &key[6..length - 6];
                self.pasted_at = Some(Instant::now());
                self.dialog = self.quirks.extract_if(.., |quirk| quirk == "asks-on-paste").count() > 0;
                if self.has("tells-of-paste") {
                    std::fs::write("pasted", "").unwrap();
                    std::fs::read("go").unwrap();
                }
            }
            _ => self.draft += &key,
        }
        Some(())
    }
}

fn main() {
    let mut interface = Interface { quirks: std::env::args().collect(), ..Interface::default() };
    let mut modes = termios::tcgetattr(stdin()).unwrap();
    modes.make_raw();
    termios::tcsetattr(stdin(), OptionalActions::Now, &modes).unwrap();
    if interface.has("asks-for-trust") {
        sleep(Duration::from_secs(3));
        interface.dialog = true;
    }
    print(if interface.has("every-mode") {
        "\x1b[?1049h\x1b[?2004h\x1b[?1003h\x1b[?1006h\x1b[>1u"
    } else {
        "\x1b[?2004h"
    });
    let (mut input, mut buffer) = (String::new(), [0; 4096]);
    loop {
        interface.draw();
        let Ok(length @ 1..) = stdin().read(&mut buffer) else { return };
        input += str::from_utf8(&buffer[..length]).unwrap();
        while interface.take(&mut input).is_some() {}
        if interface.has("reads-slowly") {
            sleep(Duration::from_millis(100));
        }
    }
}
