//! Turns a raw log or a live screen into a case, without secrets.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::scaffold::write;
use crate::conformance::ScreenCase;
use crate::error::{Context, Error, Result};
use crate::event::{Entry, Reader, Redactor};
use crate::files;
use crate::session::Session;
use crate::terminal::Model;

#[derive(Default)]
struct Turn {
    run: Value,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    exit: i64,
    class: String,
}

fn cleaned(redactor: &Redactor, text: &str) -> String {
    let home = std::env::home_dir().map(|home| home.to_string_lossy().into_owned()).filter(|home| home.len() > 1);
    let text = redactor.redact(text);
    home.map_or_else(|| text.to_string(), |home| text.replace(&home, "/home/user"))
}

fn unused(path: PathBuf) -> Result<PathBuf> {
    match path.exists() {
        true => Err(Error::refused(format!("{} exists", path.display())).hint("choose another name, or delete it")),
        false => Ok(path),
    }
}

/// Records the last turn of a `--bypass` log. Returns the case's folder.
pub fn record_turn(redactor: &Redactor, log: &Path, cases: &Path, name: &str) -> Result<PathBuf> {
    let folder = unused(cases.join("turns").join(name))?;
    let unreadable = format_args!("cannot read {}", log.display());
    let (mut reader, mut turn) = (Reader::new(File::open(log).or_refuse(unreadable)?), Turn::default());
    while let Some(line) = reader.next_line().or_refuse(unreadable)? {
        let Some(entry) = Entry::parse(line) else { continue };
        let payload: Value = serde_json::from_str(entry.payload.get()).unwrap_or_default();
        let hex = payload["bytes_hex"].as_str().unwrap_or_default();
        let mut bytes = vec![0; hex.len() / 2];
        faster_hex::hex_decode(hex.as_bytes(), &mut bytes).or_refuse(unreadable)?;
        match &*entry.kind {
            "spawn_args" => turn = Turn { run: payload["run"].clone(), ..Turn::default() },
            _ if payload["run"] != turn.run => {}
            "stdout" => turn.stdout.extend(bytes),
            "stderr" => turn.stderr.extend(bytes),
            "exit" => turn.exit = payload["exit_code"].as_i64().unwrap_or(1),
            "classify" => turn.class = payload["class"].as_str().unwrap_or_default().into(),
            _ => {}
        }
    }
    if turn.stdout.is_empty() && turn.stderr.is_empty() {
        return Err(Error::refused(format!("the last turn in {} has no raw output", log.display()))
            .hint("run it with --bypass --log FILE"));
    }
    for (file, bytes) in [("stdout", &turn.stdout), ("stderr", &turn.stderr)] {
        write(&folder.join(file), &cleaned(redactor, &String::from_utf8_lossy(bytes)))?;
    }
    write(&folder.join("exit"), &format!("{}\n", turn.exit))?;
    write(&folder.join("class"), &format!("{}\n", turn.class))?;
    Ok(folder)
}

/// Records a session's screen, labelled as it is now read. Returns the case's file.
pub fn record_screen(redactor: &Redactor, task: &str, cases: &Path, name: &str) -> Result<PathBuf> {
    let (file, mut session) = (format!("{name}.ansi"), Session::find(task)?);
    let path = unused(cases.join("screens").join(&file))?;
    let ((dump, size), look) = (session.dump()?, session.look());
    let (dump, mut model) = (cleaned(redactor, &dump), Model::new(size));
    model.feed(dump.as_bytes());
    let shown = model.screen().contents();
    if *redactor.redact(&shown) != shown {
        return Err(Error::refused("the screen shows a secret that cannot be cut out").hint("clear it first"));
    }
    write(&path, &dump)?;
    let case = ScreenCase { file, cols: size.0, rows: size.1, state: look.state, input_box: look.input_box };
    let index = cases.join("screens/index.jsonl");
    let earlier = files::if_found(fs::read_to_string(&index)).or_fail("cannot read the index")?.unwrap_or_default();
    let line = serde_json::to_string(&case).or_fail("cannot write the case")?;
    write(&index, format!("{}\n{line}\n", earlier.trim_end()).trim_start())?;
    Ok(path)
}
