//! An agent for systems with no `sh`. Its first argument says what it does.

use std::io::{self, Write};
use std::process::{Command, Stdio};

fn main() -> io::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let start = |role: &str| Command::new(std::env::current_exe()?).arg(role).stderr(Stdio::null()).spawn();
    let mut stdout = io::stdout();
    match arguments.first().map_or("", String::as_str) {
        "cat" => drop(io::copy(&mut io::stdin(), &mut stdout)?),
        "play" => {
            let case = std::path::Path::new(&arguments[1]);
            io::stderr().write_all(&std::fs::read(case.join("stderr")).unwrap_or_default())?;
            stdout.write_all(&std::fs::read(case.join("stdout")).unwrap_or_default()).and_then(|()| stdout.flush())?;
            std::process::exit(std::fs::read_to_string(case.join("exit"))?.trim().parse().unwrap_or(1));
        }
        "sleep" => loop {
            std::thread::park();
        },
        // Each prints the id of a process that will not end by itself.
        "leave" => writeln!(stdout, "{}", start("sleep")?.id())?,
        "family" => {
            writeln!(stdout, "{}", std::process::id())?;
            start("leave")?.wait()?;
            start("sleep")?.wait()?;
        }
        _ => writeln!(stdout, "{}", serde_json::to_string(&arguments)?)?,
    }
    Ok(())
}
