//! The vendor's own interface on the user's terminal, with two commands of ours.

use std::io::{self, IsTerminal, Write};

use serde_json::json;

use crate::error::{Context, Result};
use crate::event::{Capture, Kind, Tap};
use crate::files;
use crate::process::{Happening, Program, Status, Waiter};
use crate::terminal::keys::{Key, Scanner};
use crate::terminal::{self, Model, RawMode, Resizes, Size};
use crate::turn::{Host, Mode, Vendor};

const HELP: &str = "\r\nlauncher: /help shows this, and /quit ends the session. All other keys go to the agent.\r\n";
const SIZE_WITHOUT_TERMINAL: Size = (120, 40);
/// Keys are not read while the program is this far behind.
const MAX_UNWRITTEN_BYTES: usize = 1 << 20;

enum Next {
    Program(Happening),
    Keys(Option<Vec<u8>>),
    Resize(Size),
}

/// Runs until the program ends, the user types `/quit`, or a signal comes. Returns the exit code.
pub fn pass_through(host: &Host, mut vendor: Vendor, capture: Capture) -> Result<u8> {
    let mut waiter = Waiter::new()?;
    vendor.begin_session(host);
    let invocation = vendor.invoke(&mut waiter, Mode::Interactive, "")?;
    invocation.show_warnings(host);
    vendor.log_start(&host.log, &invocation, crate::process::TERMINAL, 0)?;
    let mut resizes = waiter.finish(async { Resizes::watch() }).or_fail("cannot watch the terminal's size")?;
    let size = terminal::own_size().unwrap_or(SIZE_WITHOUT_TERMINAL);
    let mut program = waiter.finish(Program::on_terminal(&invocation.command, size))?;
    host.log.emit(Kind::Spawn, || json!({ "pid": program.tree.program.pid }));
    let raw_mode = RawMode::enter().or_fail("cannot use the terminal")?;
    let (mut keyboard, mut stdout, mut tap) =
        (Some(terminal::keyboard()), files::raw_stdout(), Tap::new(&host.log, Kind::Stdout));
    let (mut model, mut line, mut unwritten) = (Model::new(size), Line::default(), 0);
    let real_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let code = loop {
        let next = waiter.wait(async {
            let reads_keys = keyboard.is_some() && unwritten < MAX_UNWRITTEN_BYTES;
            tokio::select! {
                happening = program.next(None) => Next::Program(happening),
                keys = async { keyboard.as_mut()?.recv().await }, if reads_keys => Next::Keys(keys),
                size = resizes.next() => Next::Resize(size),
            }
        });
        let mut typed = Vec::new();
        match next {
            Ok(Next::Program(Happening::Stdout(bytes))) => {
                tap.feed(capture, &bytes, |_| ());
                // A real terminal answers queries itself.
                typed = Some(model.feed(&bytes)).filter(|_| !real_terminal).unwrap_or_default().into();
                if stdout.write_all(&bytes).is_err() {
                    break 130;
                }
            }
            Ok(Next::Program(Happening::Ended(Status::Code(code)))) => break code as u8,
            Ok(Next::Program(Happening::Ended(Status::Signal(signal)))) => break 128 + signal as u8,
            Ok(Next::Program(_)) => {}
            Ok(Next::Keys(Some(keys))) => {
                if line.filter(&keys, &mut typed, || drop(stdout.write_all(HELP.as_bytes()))) {
                    break 0;
                }
            }
            Ok(Next::Keys(None)) => keyboard = None,
            Ok(Next::Resize(size)) => {
                model.resize(size);
                program.resize(size);
            }
            Err(_) => break 130,
        }
        unwritten = program.write(typed);
    };
    if io::stdout().is_terminal() {
        let _ = stdout.write_all((model.undo() + "\r\n\x1b[J").as_bytes());
    }
    drop(raw_mode);
    tap.finish(|_| ());
    crate::turn::end_program(&host.log, &waiter, program, false);
    Ok(code)
}

/// The line that the user is typing, as far as it could be one of our commands.
#[derive(Default)]
struct Line {
    scanner: Scanner,
    text: String,
    /// Whether it holds a paste, or was edited in a way that we cannot follow.
    lost: bool,
}

impl Line {
    /// Copies keys for the program, but takes our commands back out. Returns whether to quit.
    fn filter(&mut self, keys: &[u8], passed: &mut Vec<u8>, mut help: impl FnMut()) -> bool {
        // Keys pass as they are typed, so that the program's own commands complete as usual.
        let (mut line_start, mut passed_earlier) = (0, self.text.chars().count());
        for (key, bytes) in self.scanner.scan(keys) {
            match key {
                Key::Enter | Key::Control(b'\n') if !self.lost && self.text == "/quit" => return true,
                Key::Enter | Key::Control(b'\n') if !self.lost && self.text == "/help" => {
                    passed.truncate(line_start);
                    passed.extend(std::iter::repeat_n(0x7f, passed_earlier));
                    help();
                }
                _ => passed.extend(bytes),
            }
            match key {
                Key::Character(character) if self.text.len() < 100 => self.text.push(character),
                Key::Backspace => drop(self.text.pop()),
                // Ctrl-C and Ctrl-U clear a line.
                Key::Enter | Key::Control(b'\n' | 3 | 21) => {
                    (self.text, self.lost, line_start, passed_earlier) = (String::new(), false, passed.len(), 0)
                }
                Key::Report | Key::Control(0x1b) => {}
                _ => self.lost = true,
            }
        }
        false
    }
}
