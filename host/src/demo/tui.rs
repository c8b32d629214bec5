//! The demo agent's terminal interface: a transcript, an input box, and one dialog.

use std::io::{self, Read, Write};

use serde_json::Value;

use super::Arguments;
use crate::terminal::keys::{Key, Scanner};
use crate::terminal::{self, RawMode};
use crate::text;

#[derive(Default)]
struct Interface {
    transcript: Vec<String>,
    draft: String,
    /// A prompt that waits for a person's approval.
    asking: Option<String>,
    working: bool,
}

pub fn run(arguments: &Arguments) -> io::Result<u8> {
    let _raw_mode = RawMode::enter()?;
    let (mut interface, mut scanner, mut buffer) = (Interface::default(), Scanner::default(), [0; 1 << 16]);
    print!("\x1b[?2004h");
    'session: loop {
        interface.draw(arguments)?;
        let length @ 1.. = io::stdin().read(&mut buffer)? else { break };
        for (key, bytes) in scanner.scan(&buffer[..length]) {
            match (key, interface.asking.take()) {
                (Key::Control(4), _) => break 'session,
                (Key::Enter | Key::Character('y'), Some(prompt)) => interface.turn(&prompt, arguments)?,
                (Key::Control(0x1b) | Key::Character('n'), Some(_)) => interface.transcript.push("Not allowed.".into()),
                (_, Some(prompt)) => interface.asking = Some(prompt),
                (Key::Enter, None) => interface.submit(arguments)?,
                (Key::Backspace, None) => drop(interface.draft.pop()),
                (Key::Control(3 | 21), None) => interface.draft.clear(),
                (Key::Character(_) | Key::Other, None) if bytes[0] != 0x1b => {
                    interface.draft += &String::from_utf8_lossy(bytes).replace('\r', "\n")
                }
                _ => {}
            }
        }
    }
    print!("\x1b[?2004l\r\n");
    Ok(0)
}

impl Interface {
    fn submit(&mut self, arguments: &Arguments) -> io::Result<()> {
        let prompt = std::mem::take(&mut self.draft);
        self.transcript.push(format!("you: {}", super::quoted(&prompt)));
        if prompt.contains("demo:ask") {
            self.asking = Some(prompt);
            return Ok(());
        }
        if prompt.trim().is_empty() { Ok(()) } else { self.turn(&prompt, arguments) }
    }

    fn turn(&mut self, prompt: &str, arguments: &Arguments) -> io::Result<()> {
        self.working = true;
        self.transcript.push(String::new());
        self.draw(arguments)?;
        super::play(prompt, arguments, &mut |event: Value| {
            self.transcript
                .last_mut()
                .into_iter()
                .for_each(|reply| reply.extend(event["text"].as_str().or(event["message"].as_str())));
            if prompt.contains("demo:slow") { self.draw(arguments) } else { Ok(()) }
        })?;
        self.working = false;
        Ok(())
    }

    fn draw(&self, arguments: &Arguments) -> io::Result<()> {
        let (columns, rows) =
            terminal::own_size().map_or((80, 24), |(columns, rows)| (usize::from(columns), usize::from(rows)));
        let width = columns.saturating_sub(8).max(1);
        let (state, box_row) = match (&self.asking, self.working) {
            (Some(_), _) => ("blocked", "Allow the scripted tool? (y/n)".to_owned()),
            (None, working) => {
                let fits = self.draft.chars().count() <= width / 2 && !self.draft.contains(char::is_control);
                let draft =
                    if fits { self.draft.clone() } else { format!("[{} characters]", self.draft.chars().count()) };
                (if working { "working" } else { "idle" }, format!("demo> {draft}"))
            }
        };
        let wrapped = self.transcript.iter().flat_map(|entry| {
            let characters: Vec<char> = entry.chars().collect();
            characters.chunks(width).map(|row| format!("  {}\r\n", String::from_iter(row))).collect::<Vec<_>>()
        });
        let wrapped: Vec<String> = wrapped.collect();
        let shown = wrapped[wrapped.len().saturating_sub(rows.saturating_sub(4))..].concat();
        let heading = text::single_line(&format!("scripted demo agent · model {} · {state}", arguments.model));
        let heading: String = heading.chars().take(width).collect();
        let rule = "─".repeat(columns);
        let mut stdout = io::stdout().lock();
        write!(
            stdout,
            "\x1b[?2026h\x1b[H\x1b[J{heading}\r\n{shown}{rule}\r\n{box_row}\x1b]7501;state={state}:app=demo\x07\x1b[?2026l"
        )?;
        stdout.flush()
    }
}
