//! The `demo` profile's program: a scripted agent, for trying the product with nothing installed.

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
}

pub fn run(arguments: Arguments) -> Result<u8> {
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
        text::one_line(prompt, 200),
        text::counted(entries, "entry", "entries"),
    );
    for word in answer.split_inclusive(' ') {
        emit(json!({ "type": "text", "text": word }))?;
        pause(60);
    }
    emit(json!({ "type": "completed" }))?;
    Ok(0)
}
