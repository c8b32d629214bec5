//! `launcher replay`.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde_json::Value;

use super::options::Common;
use super::{console, printer};
use crate::error::{Context, Error, Result};
use crate::event::{Entry, Kind, Reader};
use crate::text;

/// How often `--follow` looks for more, as `tail` does where it cannot be notified.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);
const DAMAGED_LINES_NAMED: u64 = 5;

#[derive(Args)]
#[command(after_help = "Example:\n  launcher replay --log turn.jsonl --filter tool,retry,classify")]
pub struct Arguments {
    /// The log to read
    #[arg(long, value_name = "FILE")]
    log: PathBuf,
    #[command(flatten)]
    view: View,
}

#[derive(Args)]
pub struct View {
    /// Show only these kinds of event, separated by commas
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    filter: Vec<String>,
    /// Print the lines as they are, byte for byte
    #[arg(long)]
    raw: bool,
    /// Keep printing events as they are appended
    #[arg(long)]
    follow: bool,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<u8> {
    show(&arguments.log, &arguments.view, common.json)
}

pub fn show(log: &Path, view: &View, json: bool) -> Result<u8> {
    let kinds: Vec<&str> = view.filter.iter().map(|kind| kind.trim()).filter(|kind| !kind.is_empty()).collect();
    if let Some(unknown) = kinds.iter().find(|kind| !Kind::NAMES.contains(kind)) {
        return Err(Error::unknown("kind of event", unknown, Kind::NAMES));
    }
    let reading = format!("cannot read the log {}", log.display());
    let file = File::open(log).or_refuse(&reading)?;
    let mut replay = Replay { kinds, raw: view.raw, json, events: 0, damaged: 0 };
    let mut reader = Reader::new(&file);
    let mut read = Ok(());
    printer::print(|stdout| {
        loop {
            let number = reader.number + 1;
            match reader.next_line() {
                Ok(Some(line)) => replay.show(line, number, stdout)?,
                Ok(None) if view.follow => {
                    stdout.flush()?;
                    std::thread::sleep(FOLLOW_INTERVAL);
                    if was_emptied(&file) {
                        console::say("warning: the log was truncated; reading it from the start");
                        (&file).rewind()?;
                        reader = Reader::new(&file);
                    }
                }
                Ok(None) => return replay.show_last(reader.rest(), number, stdout),
                Err(error) => {
                    read = Err(error);
                    return Ok(());
                }
            }
        }
    })?;
    read.or_refuse(&reading)?;
    if replay.events == 0 && replay.damaged > 0 {
        return Err(Error::refused(format!("{reading}: it holds no events"))
            .hint("give a file as --log wrote it: UTF-8, with LF or CRLF after each event"));
    }
    if replay.damaged > DAMAGED_LINES_NAMED {
        console::say(format_args!("warning: {} lines in all were skipped", replay.damaged));
    }
    Ok(0)
}

fn was_emptied(mut file: &File) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && file.stream_position().is_ok_and(|read| read > found.len()))
}

struct Replay<'a> {
    kinds: Vec<&'a str>,
    raw: bool,
    json: bool,
    events: u64,
    damaged: u64,
}

impl Replay<'_> {
    fn wants(&self, kind: &[u8]) -> bool {
        self.kinds.is_empty() || self.kinds.iter().any(|wanted| wanted.as_bytes() == kind)
    }

    /// Shows what follows the last line end, unless it is the start of an event.
    fn show_last(&mut self, rest: &[u8], number: u64, stdout: &mut dyn Write) -> io::Result<()> {
        let is_cut = serde_json::from_slice::<serde::de::IgnoredAny>(rest).is_err_and(|error| error.is_eof());
        if !rest.starts_with(b"{") || !is_cut {
            return self.show(rest, number, stdout);
        }
        stdout.flush()?;
        console::say(format_args!("warning: the last line ({number}) is cut short, as after a kill, and was skipped"));
        Ok(())
    }

    fn show(&mut self, line: &[u8], number: u64, stdout: &mut dyn Write) -> io::Result<()> {
        if Entry::kind_of(line).is_some_and(|kind| !self.wants(kind)) {
            self.events += 1;
            return Ok(());
        }
        let everything = self.raw && !self.json && self.kinds.is_empty();
        let Some(entry) = Entry::parse(line) else {
            if !line.trim_ascii().is_empty() {
                self.damaged += 1;
                if self.damaged <= DAMAGED_LINES_NAMED {
                    console::say(format_args!("warning: line {number} is not an event"));
                }
            }
            return if everything { stdout.write_all(line) } else { Ok(()) };
        };
        self.events += 1;
        match self.wants(entry.kind.as_bytes()) {
            true if self.json => {
                let line = String::from_utf8_lossy(line);
                writeln!(stdout, "{}", text::printable_json(line.trim_start_matches('\u{feff}').trim_end()))
            }
            true if self.raw => stdout.write_all(line),
            true => writeln!(stdout, "{}", text::printable(&readable(&entry))),
            false => Ok(()),
        }
    }
}

/// One line: number, time, kind, and the payload's fields that say something.
fn readable(entry: &Entry) -> String {
    let mut line =
        format!("{:>4} {} {:<14}", entry.seq, entry.ts.escape_debug(), entry.kind.escape_debug().to_string());
    let payload: Value = serde_json::from_str(entry.payload.get()).unwrap_or_default();
    for (key, value) in payload.as_object().into_iter().flatten().filter(|(key, _)| *key != "run") {
        let key = key.escape_debug();
        match value {
            Value::Null => {}
            Value::Array(items) if items.is_empty() => {}
            Value::String(word) if !word.is_empty() && word.chars().all(|c| c.is_ascii_graphic() && c != '"') => {
                line += &format!(" {key}={word}")
            }
            value => line += &format!(" {key}={value}"),
        }
    }
    line
}
