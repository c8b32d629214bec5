//! The `demo` profile's program: a scripted agent, for trying the product with nothing installed.

mod tui;

use std::io::{self, Write};
use std::time::Duration;
use std::{fs, thread};

use clap::Args;
use serde_json::{Value, json};

use crate::error::{Context, Result};
use crate::{files, text, turn};

/// The file that `demo:write` appends to.
const NOTES: &str = "demo-notes.txt";

#[derive(Args)]
#[command(version)]
pub struct Arguments {
    #[arg(long, default_value = "scripted")]
    model: String,
    #[arg(long)]
    resume: Option<String>,
    #[arg(long)]
    may_write: bool,
    #[arg(long)]
    interactive: bool,
    /// Print a fixed text for `validate`, and do nothing else
    #[arg(long, value_parser = ["ansi", "large"])]
    emit: Option<String>,
}

pub const ANSI_SAMPLE_TEXT: &str = "red and bold";
/// The size of the large text, without its escape sequences.
pub const LARGE_OUTPUT_BYTES: u64 = 64_000 * 820;

fn emit(sample: &str) -> io::Result<()> {
    if sample == "ansi" {
        return writeln!(io::stdout(), "\x1b[31mred\x1b[0m and \x1b[1mbold\x1b[0m");
    }
    let block = format!("\x1b[32m{}\x1b[0m\n", "x".repeat(79)).repeat(800);
    (0..LARGE_OUTPUT_BYTES / 64_000).try_for_each(|_| io::stdout().write_all(block.as_bytes()))
}

pub fn run(arguments: Arguments) -> Result<u8> {
    if let Some(sample) = &arguments.emit {
        return emit(sample).map(|()| 0).or_fail("cannot print");
    }
    if arguments.interactive {
        return tui::run(&arguments).or_fail("cannot use the terminal");
    }
    let prompt = files::read_text(io::stdin(), turn::MAX_PROMPT_BYTES).or_fail("cannot read the prompt")?;
    let id = arguments.resume.clone().unwrap_or_else(|| format!("demo-{:08x}", fastrand::u32(..)));
    let mut emit = |event: Value| writeln!(io::stdout(), "{event}");
    let played = emit(json!({ "type": "start", "id": id, "model": arguments.model }))
        .and_then(|()| play(&prompt, &arguments, &mut emit));
    played.or_fail("cannot play the script")
}

/// Plays one turn, and returns its exit code. A word such as `demo:slow` in the prompt changes the script.
fn play(prompt: &str, arguments: &Arguments, emit: &mut dyn FnMut(Value) -> io::Result<()>) -> io::Result<u8> {
    let cue = prompt.split_whitespace().find_map(|word| word.strip_prefix("demo:")).unwrap_or_default();
    if let Ok(status) = cue.parse::<u16>() {
        emit(
            json!({ "type": "failed", "status": status, "message": format!("a scripted failure with status {status}") }),
        )?;
        // As some real agents do.
        return Ok(0);
    }
    let pause = |milliseconds| thread::sleep(Duration::from_millis(if cue == "slow" { milliseconds } else { 0 }));
    let tool = |kind: &str, name: &str, summary: &str| json!({ "type": kind, "name": name, "summary": summary });
    emit(tool("tool_started", "list", "."))?;
    pause(2500);
    let entries = fs::read_dir(".")?.count();
    emit(tool("tool_completed", "list", "."))?;
    if cue == "write" && arguments.may_write {
        emit(tool("tool_started", "write", NOTES))?;
        writeln!(fs::OpenOptions::new().create(true).append(true).open(NOTES)?, "{prompt}")?;
        emit(tool("tool_completed", "write", NOTES))?;
    } else if cue == "write" {
        emit(tool("tool_denied", "write", NOTES))?;
    }
    let answer = format!(
        "This is a scripted reply from the demo agent; no model was called. You said: \"{}\". This folder has {}.",
        quoted(prompt),
        text::counted(entries, "entry", "entries"),
    );
    for word in answer.split_inclusive(' ') {
        emit(json!({ "type": "text", "text": word }))?;
        pause(60);
    }
    emit(json!({ "type": "completed" }))?;
    Ok(0)
}

/// The start of a prompt. It ends with a whole word, as a secret has to if it is to be recognised.
fn quoted(prompt: &str) -> String {
    let mut start = String::new();
    for word in prompt.split_whitespace() {
        if start.len() + word.len() > 200 {
            start.push('…');
            break;
        }
        start.extend([word, " "]);
    }
    text::single_line(&start)
}
