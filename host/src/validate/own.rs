//! Scenarios that run this binary on its own built-in programs.

use std::fs;
use std::time::Instant;

use super::{Finding, Run, pass_if};
use crate::demo::{ANSI_SAMPLE_TEXT, LARGE_OUTPUT_BYTES};
use crate::error::{Context, Error, Result};
use crate::process::{self, Command, Finished, Happening, Program, Status, Waiter};
use crate::terminal::Model;

const MAX_PEAK_MEMORY_MB: u64 = 64;

/// This binary, with the run's own configuration in place of the user's.
fn launcher(run: &Run, arguments: &[&str]) -> Command {
    let folder = Some(run.folder.to_string_lossy().into_owned());
    let variables = [("XDG_CONFIG_HOME".into(), folder.clone()), ("XDG_STATE_HOME".into(), folder)].into();
    Command { variables, ..Command::new(process::SELF, arguments, &std::env::temp_dir()) }
}

fn finish(run: &Run, arguments: &[&str], input: &str) -> Result<Finished> {
    let finished = process::run(&mut Waiter::new()?, &launcher(run, arguments), input, run.plan.timeout)?;
    if finished.succeeded() {
        Ok(finished)
    } else {
        Err(Error::failed(format!("launcher {}", finished.complaint(&run.redactor))))
    }
}

pub fn synthetic(run: &mut Run) -> Result<()> {
    let profiles = run.folder.join("launcher/cli.d");
    for name in ["ansi", "large"] {
        let profile = format!("command = ['@launcher', 'demo-agent', '--emit', '{name}']\nadapter = 'text'\n");
        let written =
            fs::create_dir_all(&profiles).and_then(|()| fs::write(profiles.join(format!("{name}.toml")), profile));
        written.or_fail(format_args!("cannot write to {}", profiles.display()))?;
    }
    run.check("synthetic ANSI", |run, log| {
        let answer = finish(run, &["cli", "--cli", "ansi", "--prompt", "go", "--bypass", "--log", log], "")?.stdout;
        let events = fs::read_to_string(log).or_fail("cannot read the log")?;
        let raw = events.lines().any(|line| line.contains(r#""stream":"raw""#) && line.contains("1b5b"));
        let stripped = events.contains(&format!(r#""stream":"line","content":"{ANSI_SAMPLE_TEXT}""#))
            && answer.trim_end() == ANSI_SAMPLE_TEXT;
        Ok(pass_if(
            raw && stripped,
            format!("raw bytes_hex contains 1b5b: {raw}; the line and the answer are stripped: {stripped}"),
        ))
    })?;
    run.check("synthetic large output", |run, log| {
        let finished = finish(run, &["cli", "--cli", "large", "--prompt", "go", "--log", log], "")?;
        let (log_bytes, peak_mb) =
            (fs::metadata(log).or_fail("cannot find the log")?.len(), finished.peak_memory_kb.div_ceil(1024));
        let detail = format!(
            "output size {} bytes; log size {log_bytes} bytes; peak memory {peak_mb} MB",
            finished.stdout_bytes
        );
        Ok(pass_if(finished.stdout_bytes == LARGE_OUTPUT_BYTES && peak_mb <= MAX_PEAK_MEMORY_MB, detail))
    })?;
    Ok(())
}

pub fn sessions(run: &mut Run) -> Result<()> {
    run.check("pipe session", |run, log| {
        let printed = finish(run, &["session", "--cli", "demo", "--log", log], "hello\n/dump\n/quit\n")?.stdout;
        let dump: Vec<_> = printed.lines().skip(1).collect();
        Ok(pass_if(
            printed.contains("hello") && dump.contains(&"classify: ok"),
            format!("/dump printed: {}", dump.join("; ")),
        ))
    })?;
    run.check("TUI session", terminal_session)?;
    Ok(())
}

/// Plays a person at `launcher session --executor pty`.
fn terminal_session(run: &Run, log: &str) -> Result<Finding> {
    let (size, deadline, mut waiter) = ((100, 30), Instant::now() + run.plan.timeout, Waiter::new()?);
    let command = launcher(run, &["session", "--cli", "demo", "--executor", process::TERMINAL, "--log", log]);
    let mut program = waiter.finish(Program::on_terminal(&command, size))?;
    let mut steps =
        [("demo>", "hello\r"), ("no model was called", "/help\r"), ("/quit ends", "/quit\r")].into_iter().peekable();
    let (mut model, mut printed) = (Model::new(size), Vec::new());
    loop {
        match waiter.wait(program.next(Some(deadline))).map_err(Error::cancelled)? {
            Happening::Stdout(bytes) => {
                program.write(model.feed(&bytes).into());
                printed.extend(bytes);
                if let Some((_, keys)) =
                    steps.next_if(|(awaited, _)| String::from_utf8_lossy(&printed).contains(awaited))
                {
                    program.write(keys.into());
                }
            }
            Happening::Ended(Status::Code(0)) if steps.peek().is_none() => {
                let restored = !model.screen().bracketed_paste() && !model.screen().alternate_screen();
                return Ok(pass_if(
                    restored,
                    format!("a prompt, /help and /quit worked through a PTY; the terminal was restored: {restored}"),
                ));
            }
            _ => {
                let missed = format!("never saw {}", steps.peek().map_or("a clean exit", |step| step.0));
                return Ok(pass_if(false, run.redactor.redact(&model.text(false)).last_lines_after(missed)));
            }
        }
    }
}
